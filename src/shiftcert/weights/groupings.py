"""Ways to split the rows into many small groups, each of which may have shifted in its own way."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.design import COARSE, MAX_LEVELS, Column

MAX_CROSSED = 14
LEVELS, STEPS = 32, 6
"""The bins of a categorical and of a numeric column, when two are crossed."""


def repeated_values(column: Column) -> Ints | None:
    """Numbers that recur may be codes or rounded values. Each is a group, and all other values are one."""
    recurs = column.counts >= 5
    if column.categorical or recurs.sum() <= COARSE or column.counts[recurs].sum() < 0.1 * len(column.ranks):
        return None
    return (recurs.cumsum() * recurs).take(column.ranks)


def crossed(columns: Sequence[Column]) -> Iterator[Ints]:
    """The cells of each pair among the first columns."""
    sizes = [LEVELS if c.categorical or len(c.counts) <= LEVELS else STEPS for c in columns[:MAX_CROSSED]]
    codes = [column.bins(size).take(column.ranks) for column, size in zip(columns, sizes, strict=False)]
    for first, second in combinations(range(len(codes)), 2):
        yield codes[first] * sizes[second] + codes[second]


def groupings(columns: Sequence[Column]) -> Iterator[Ints]:
    """Categories with too many levels for terms, recurring numbers, and pairs of columns."""
    for column in columns:
        if column.categorical and len(column.counts) > MAX_LEVELS:
            yield column.ranks
        elif (groups := repeated_values(column)) is not None:
            yield groups
    coded = [column for column in columns if column.categorical][: MAX_CROSSED // 2]
    yield from crossed([*coded, *(column for column in columns if all(column is not each for each in coded))])


def dispersion(groups: Ints, residual: Floats, variance: Floats) -> float:
    """By how many standard errors the groups' summed residuals vary more than chance explains."""
    noise = np.bincount(groups, variance)
    excess = (np.bincount(groups, residual) ** 2 - np.bincount(groups, residual**2)) / (noise + 1)
    return float(excess.sum() / np.sqrt(2 * np.sum((noise / (noise + 1)) ** 2) + 2))


def group_effects(groups: Ints, rows: Ints, response: Floats, chance: Floats) -> Floats:
    """For every row, one shrunk Newton step on its group's log-odds, from the `response` at `rows`."""
    parts = (response - chance, chance * (1 - chance))
    pull, noise = (np.bincount(groups[rows], part, groups.max() + 1) for part in parts)
    return (pull / (noise + 1))[groups]
