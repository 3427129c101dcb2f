"""A search for boxes, in up to three columns, that hold implausibly few source rows.

Under a smooth model of the shift, row i is a source row with chance π_i. A box of N rows, s of them from the
source, has the *surprise* N·KL(s/N ‖ mean π): the chance of so few source rows is at most exp(−surprise).
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import rel_entr

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import COARSE, Column

THIN = 0.4
"""Only boxes with less than this share of their expected source rows count."""
MAX_PAIRED = 60
WIDTHS = (1, 2, 4, 8)
SEEDS = 6
PAIR_ROWS = 200_000

Sides = dict[int, tuple[int, int]]
"""For each column of a box, its first rank and the rank after its last."""


@dataclass(frozen=True)
class Box:
    sides: Sides
    surprise: float
    empty: bool


def surprise(rows: Floats, sources: Floats, expected: Floats) -> Floats:
    thin = np.flatnonzero((sources < THIN * expected) & (expected - sources > 1))
    n, s, e = rows.take(thin), sources.take(thin), expected.take(thin)
    found = np.zeros(rows.shape)
    found.put(thin, rel_entr(s, e) + rel_entr(n - s, np.maximum(n - e, 1e-6 * n)))
    return found


class Scan:
    """Searches the rows that are not yet set aside."""

    def __init__(self, columns: tuple[Column, ...], is_source: Bools, chance: Floats) -> None:
        self.columns, self.is_source, self.chance = columns, is_source.astype(float), chance
        self.rows = np.arange(len(chance))

    def members(self, sides: Sides) -> Ints:
        rows = self.rows
        for index, (first, end) in sides.items():
            ranks = self.columns[index].ranks.take(rows)
            rows = rows[(ranks >= first) & (ranks < end)]
        return rows

    def set_aside(self, rows: Ints) -> None:
        self.rows = np.setdiff1d(self.rows, rows, assume_unique=True)

    def boxes(self) -> list[Box]:
        """The most surprising stretch of each column, and the best boxes in several columns."""
        singles = [self._narrow({}, index, self.rows) for index in range(len(self.columns))]
        ranked = np.argsort([-box.surprise for box in singles], kind="stable")[:MAX_PAIRED]
        pairs = sorted((self._polish(sides) for sides in self._coarse(ranked)), key=lambda box: -box.surprise)
        triples = [self._deepen(box.sides, ranked) for box in pairs[:2] if len(ranked) > 2]
        return singles + pairs + triples

    def _narrow(self, sides: Sides, index: int, rows: Ints) -> Box:
        """Among `rows`, the best stretch of one column between two values that the source has."""
        ranks, size = self.columns[index].ranks.take(rows), len(self.columns[index].counts)
        sources = np.bincount(ranks, self.is_source.take(rows), size)
        tallies = np.zeros((3, size + 1))
        tallies[:, 1:] = (
            np.bincount(ranks, minlength=size),
            sources,
            np.bincount(ranks, self.chance.take(rows), size),
        )
        posts = np.concatenate([[-1], np.flatnonzero(sources), [size]])
        tallies = tallies.cumsum(axis=1)
        after, before = tallies[:, posts[:-1] + 1], tallies[:, posts[1:]]
        best = Box(sides | {index: (0, size)}, 0.0, False)
        for skipped in (k for k in (0, 1, 2, 4, 8, 16, 32, 64) if k < len(posts) - 1):
            inside = before[:, skipped:] - after[:, : after.shape[1] - skipped]
            found = surprise(*inside)
            if found[at := found.argmax()] > best.surprise:
                side = (int(posts[at]) + 1, int(posts[at + skipped + 1]))
                best = Box(sides | {index: side}, float(found[at]), skipped == 0)
        return best

    def _polish(self, sides: Sides) -> Box:
        """Move each column's two edges in turn, with the others held."""
        best = Box(sides, 0.0, False)
        for index in [*sides, *sides]:
            others = {other: side for other, side in best.sides.items() if other != index}
            box = self._narrow(others, index, self.members(others))
            best = box if box.surprise >= best.surprise and box.surprise > 0 else best
        return best

    def _deepen(self, sides: Sides, candidates: Ints) -> Box:
        rows = self.members(sides)
        others = [int(index) for index in candidates if index not in sides]
        tallies = self._tally([self._bins(index, rows) for index in others], rows, COARSE)
        third = others[int(np.argmax(surprise(*_windows(tallies, axis=2)[0]).max(axis=1)))]
        return self._polish(self._narrow(sides, third, rows).sides)

    def _bins(self, index: int, rows: Ints) -> Ints:
        return self.columns[index].bins.take(self.columns[index].ranks.take(rows))

    def _tally(self, cells: "list[Ints] | map[Ints]", rows: Ints, size: int) -> Floats:
        """Rows, source rows and expected source rows in each cell. One complex sum would serve, were it fast."""
        n_source, chance = int(self.is_source.take(rows).sum()), self.chance.take(rows)
        # A single weighted count carries both the number of rows (high digits) and the sum of chances.
        unit = float(len(rows) + 1)
        packed = chance + unit
        counts = np.array(
            [(np.bincount(c, packed, size), np.bincount(c[:n_source], minlength=size)) for c in cells]
        ).reshape(-1, 2, size)
        number, expected = np.divmod(counts[:, 0] + 1e-3, unit)
        return np.array([number, counts[:, 1], expected], dtype=np.float32)

    def _coarse(self, indices: Ints) -> list[Sides]:
        """The best box on a coarse grid in each of the few best pairs of columns."""
        rows = self.rows[:: 1 + len(self.rows) // PAIR_ROWS]
        bins = {int(index): self._bins(index, rows) for index in indices}
        scaled = {index: COARSE * values for index, values in bins.items()}
        if not (pairs := list(combinations(bins, 2))):
            return []
        cells = map(lambda pair: scaled[pair[0]] + bins[pair[1]], pairs)  # noqa: C417
        tallies = self._tally(cells, rows, COARSE**2).reshape(3, -1, COARSE, COARSE)
        tallies, spans = _windows(_windows(np.ascontiguousarray(tallies.transpose(0, 2, 3, 1)), 1)[0], 2)
        found = surprise(*tallies).reshape(-1, len(pairs))
        seeds = []
        for pair in np.argsort(-found.max(axis=0), kind="stable")[:SEEDS]:
            places = divmod(int(found[:, pair].argmax()), len(spans))
            edges = [
                np.searchsorted(self.columns[i].bins, spans[at])
                for i, at in zip(pairs[pair], places, strict=True)
            ]
            seeds.append(
                {i: (int(first), int(end)) for i, (first, end) in zip(pairs[pair], edges, strict=True)}
            )
        return seeds


def _windows(tallies: Floats, axis: int) -> tuple[Floats, list[tuple[int, int]]]:
    """Sums over every run of 1, 2, 4 or 8 bins along an axis, and each run's first and end bin."""
    sums = [np.moveaxis(tallies, axis, 0)]
    for width in WIDTHS[:-1]:
        sums.append(sums[-1][:-width] + sums[-1][width:])
    spans = [(first, first + width) for width in WIDTHS for first in range(COARSE - width + 1)]
    return np.concatenate([np.moveaxis(part, 0, axis) for part in sums], axis=axis), spans
