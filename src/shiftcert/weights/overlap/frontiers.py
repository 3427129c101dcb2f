"""Many small cuts: a limit on the amount for each kind of merchant, or outliers trimmed from every column.

Each cut may be too small to show. But under overlap, the source rows expected beyond the last one are an
Exp(1) variable, so their sum over the cuts has a gamma law.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import betainc, gammaincc

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.design import COARSE, Column, Design

MOST_GROUPINGS, MOST_CUT, MOST_LEVELS = 8, 24, 100
INNER = 4
"""The gaps among so many of the last source rows show how rare the source has become there."""
BAR, TRIMMED = 5.0, 3.0
"""The surprise that a frontier needs beyond the cost of choosing it, and that one trimmed end needs."""
ROWS = 200_000


@dataclass(frozen=True)
class Frontier:
    """The edge of the source along `column`, at its high or low `side`, in each level of `grouping`."""

    column: Column
    side: int
    grouping: Column | None = None

    def steps(self, rows: Ints, n_source: int) -> tuple[Ints, int]:
        """For each target row, how many source rows lie as far out, up to INNER + 1. And the number of cuts.

        A level with too few source rows is no cut, and its target rows get the largest number.
        """
        ranks, size = self.column.ranks.take(rows), len(self.column.counts)
        values = np.where(ranks < size - self.column.missing, self.side * ranks, -size)
        groups = (self.grouping.ranks.take(rows) if self.grouping else np.zeros_like(ranks)).astype(np.intp)
        # One sort of a joint key puts each level's source values in falling order.
        span = 2 * size + 1
        falling = size - np.sort(groups[:n_source] * span + size - values[:n_source]) % span
        sizes = np.bincount(groups[:n_source], minlength=groups.max() + 1)
        is_cut, firsts = sizes > 2 * INNER, sizes.cumsum() - sizes
        edges = np.where(is_cut, falling.take(firsts + np.arange(INNER + 1)[:, None], mode="clip"), size)
        values, groups, steps = values[n_source:], groups[n_source:], np.full(len(rows) - n_source, INNER + 1)
        near = np.flatnonzero(values > edges[-1].take(groups))
        steps[near] = (values[near] <= edges[:, groups[near]]).sum(axis=0)
        return steps, int(is_cut.sum())


def surprising_frontiers(design: Design, rows: Ints, chance: Floats) -> list[Frontier]:
    """The best cut-off by category, or the trimmed ends of all columns, if chance does not explain it."""
    rows = rows[:: 1 + len(rows) // ROWS]
    n_source = int(np.searchsorted(rows, design.n_source))
    if not 0 < n_source < len(rows):
        return []
    hazard, found = -np.log1p(-chance[rows[n_source:]]), []
    nearest, ends, trimmed = np.full(len(hazard), INNER + 1), 0, []
    for frontier in _frontiers(design):
        steps, cuts = frontier.steps(rows, n_source)
        if frontier.grouping:
            found.append((_pooled(steps, cuts, hazard), [frontier]))
        else:
            nearest, ends = np.minimum(nearest, steps), ends + cuts
            trimmed += [frontier] * bool(hazard[steps == 0].sum() > TRIMMED)
    found = [(surprise - np.log(len(found)), frontiers) for surprise, frontiers in found]
    excess, frontiers = max([*found, (_pooled(nearest, ends, hazard), trimmed)], key=lambda pair: pair[0])
    return frontiers if excess > BAR else []


def _frontiers(design: Design) -> Iterator[Frontier]:
    named = [column for column in design.columns if column.name]
    numeric = [column for column in named if not column.categorical and len(column.counts) > 2 * COARSE]
    groupings = [c for c in named if 2 < len(c.counts) <= (MOST_LEVELS if c.categorical else 2 * COARSE)]
    for column, side in product(numeric[: 4 * MOST_CUT], (1, -1)):
        yield Frontier(column, side)
    for column, side, grouping in product(numeric[:MOST_CUT], (1, -1), groupings[:MOST_GROUPINGS]):
        yield Frontier(column, side, grouping)


def _pooled(steps: Ints, cuts: int, hazard: Floats) -> float:
    """The outer gaps must surprise both against the smooth model and against the inner ones."""
    if cuts < 3:
        return 0.0
    gaps = np.bincount(steps, hazard, INNER + 2)[: INNER + 1]
    inner_share = gaps[1:].sum() / max(gaps.sum(), 1e-300)
    return float(-np.log(max(gammaincc(cuts, gaps[0]), betainc(INNER * cuts, cuts, inner_share), 1e-300)))
