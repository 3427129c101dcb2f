"""A search for boxes, in up to three columns, that hold implausibly few source rows.

Under a smooth model of the shift, row i is a source row with chance π_i. A box of N rows, s of them from the
source, has the *surprise* N·KL(s/N ‖ mean π): the chance of so few source rows is at most exp(−surprise).
Boxes are first sought on a coarse grid, and the best few then have their edges moved to exact values.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import rel_entr

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import COARSE, Column

THIN = 0.4
"""Only boxes with less than this share of their expected source rows count."""
MAX_PAIRED, MAX_FINE, MAX_TRIPLED = 100, 16, 12
SEEDS = 4
GRID_ROWS = 5_000
"""The coarse search needs only about this many rows of the smaller table."""

Sides = dict[int, tuple[int, int]]
"""For each column of a box, its first rank and the rank after its last."""


@dataclass(frozen=True)
class Box:
    sides: Sides
    surprise: float = 0.0
    empty: bool = False
    rows: int = 0


def surprise(rows: Floats, sources: Floats, expected: Floats) -> Floats:
    thin = np.flatnonzero((sources < THIN * expected) & (expected - sources > 1))
    n, s, e = rows.take(thin), sources.take(thin), expected.take(thin)
    found = np.zeros(rows.shape)
    found.put(thin, rel_entr(s, e) + rel_entr(n - s, np.maximum(n - e, 1e-6 * n)))
    return found


class Scan:
    """Searches the rows that are not yet set aside. Source rows come first."""

    def __init__(self, columns: tuple[Column, ...], is_source: Bools, chance: Floats) -> None:
        self.columns, self.is_source, self.chance = columns, is_source.astype(float), chance
        self.rows: Ints = np.arange(len(chance))

    def members(self, sides: Sides) -> Ints:
        rows = self.rows
        for index, (first, end) in sides.items():
            ranks = self.columns[index].ranks.take(rows)
            rows = rows[(ranks >= first) & (ranks < end)]
        return rows

    def depths(self, sides: Sides) -> tuple[Ints, Floats]:
        """The rows that share the box's categories, and how far inside its numeric sides each one is."""
        columns = {index: self.columns[index] for index in sides}
        held = {i: sides[i] for i, c in columns.items() if c.categorical or len(c.counts) <= COARSE}
        rows = self.members(held)
        depth = np.ones(len(rows))
        for index in sides.keys() - held.keys():
            (first, end), counts = sides[index], columns[index].counts
            before = np.append(0, counts.cumsum())
            place = (before[1:] - counts / 2 - before[first]) / (before[end] - before[first])
            inward = np.minimum(place if first else 1, 1 - place if end < len(counts) else 1)
            depth = np.minimum(depth, np.broadcast_to(inward, place.shape)[columns[index].ranks[rows]])
        return rows, depth

    @property
    def n_source(self) -> int:
        """The source rows that are not yet set aside."""
        return int(np.count_nonzero(self.is_source[self.rows]))

    def set_aside(self, rows: Ints) -> None:
        self.rows = self.rows[np.isin(self.rows, rows, invert=True, kind="table")]

    def boxes(self) -> list[Box]:
        """The most surprising stretch of each column, and the best boxes in two and in three."""
        singles = [self._narrow({}, index) for index in range(len(self.columns))]
        ranked = sorted(range(len(singles)), key=lambda index: -singles[index].surprise)
        pairs, ranked = self._on_grid(ranked[:MAX_PAIRED], 2, COARSE * (2 if len(ranked) <= MAX_FINE else 1))
        triples, _ = self._on_grid(ranked[:MAX_TRIPLED], 3, COARSE // 2)
        return singles + [self._polish(sides) for sides in pairs + triples]

    def _narrow(self, sides: Sides, index: int) -> Box:
        """Within `sides`, the best stretch of one more column, between two values that the source has."""
        rows, size = self.members(sides), len(self.columns[index].counts)
        ranks = self.columns[index].ranks.take(rows)
        parts = (None, self.is_source.take(rows), self.chance.take(rows))
        tallies = np.array([np.bincount(ranks + 1, part, size + 1) for part in parts])
        posts = np.concatenate([[0], np.flatnonzero(tallies[1]), [size + 1]])
        tallies = tallies.cumsum(axis=1)
        after, before = tallies[:, posts[:-1]], tallies[:, posts[1:] - 1]
        best, first, last = 0.0, 0, len(posts) - 2
        for skipped in (k for k in (0, 1, 2, 4, 8, 16, 48, 160, 640) if k < len(posts) - 1):
            found = surprise(*(before[:, skipped:] - after[:, : after.shape[1] - skipped]))
            if found.max() > best:
                best, first, last = found.max(), int(found.argmax()), int(found.argmax()) + skipped
        if best > 0 and last > first:
            last = first + int(surprise(*(before[:, first:] - after[:, [first]])).argmax())
            found = surprise(*(before[:, [last]] - after[:, : last + 1]))
            best, first = found.max(), int(found.argmax())
        side = (int(posts[first]), int(posts[last + 1]) - 1)
        held = int(before[0, last] - after[0, first])
        return Box(sides | {index: side}, float(best), bool(best > 0 and first == last), held)

    def _polish(self, sides: Sides) -> Box:
        """Move each column's two edges in turn, with the others held."""
        best = Box(sides)
        for index in [*sides, *sides]:
            box = self._narrow({other: side for other, side in best.sides.items() if other != index}, index)
            best = box if box.surprise > best.surprise else best
        return best

    def _on_grid(self, indices: list[int], order: int, size: int) -> tuple[list[Sides], list[int]]:
        """The best few boxes in `order` columns of `size` bins, and the columns by largest shortfall."""
        if not (groups := list(combinations(indices, order))):
            return [], indices
        bins = {index: self.columns[index].bins(size) for index in indices}
        tallies = self._tally(groups, bins, size).reshape(3, *[size] * order, len(groups))
        for axis in range(order):
            tallies, spans = _windows(tallies, 1 + axis)
        rows, sources, expected = tallies.reshape(3, -1, len(groups))
        found, seeds = surprise(rows, sources, expected), []
        for group in np.argsort(-found.max(axis=0), kind="stable")[:SEEDS]:
            places = np.unravel_index(found[:, group].argmax(), tallies.shape[1:-1])
            edges = (np.searchsorted(bins[i], spans[at]) for i, at in zip(groups[group], places, strict=True))
            seeds.append({i: (int(a), int(b)) for i, (a, b) in zip(groups[group], edges, strict=True)})
        shortfall = ((expected - sources) / np.sqrt(expected + 1)).max(axis=0)
        ranked = [index for group in np.argsort(-shortfall, kind="stable") for index in groups[group]]
        return seeds, list(dict.fromkeys(ranked))

    def _tally(self, groups: list[tuple[int, ...]], bins: dict[int, Ints], size: int) -> Floats:
        """Rows, source rows and expected source rows, by cell and by group of columns."""
        sources = int(self.is_source.sum())
        rows = self.rows[:: max(min(sources, len(self.is_source) - sources) // GRID_ROWS, 1)]
        codes = {index: each.take(self.columns[index].ranks.take(rows)) for index, each in bins.items()}
        n_source, cells = int(self.is_source.take(rows).sum()), size ** len(groups[0])
        # One weighted count carries both the number of rows, in its high digits, and their summed chance.
        unit = len(rows) + 1.0
        packed, counts = self.chance.take(rows) + unit, np.empty((2, len(groups), cells))
        prefix: tuple[int, ...] = ()
        for place, group in enumerate(groups):
            if group[:-1] != prefix:
                prefix = group[:-1]
                base = size * np.ravel_multi_index([codes[index] for index in prefix], [size] * len(prefix))
            cell = base + codes[group[-1]]
            counts[:, place] = np.bincount(cell, packed, cells), np.bincount(cell[:n_source], minlength=cells)
        number, expected = np.divmod(counts[0] + 1e-2, unit)
        return np.array([number.T, counts[1].T, expected.T], dtype=np.float32)


def best_window(candidates: Floats, is_source: Bools, chance: Floats) -> int:
    """Which of these would-be columns has the most surprising short stretch."""
    size, n_source, found = 256, int(is_source.sum()), []
    for values in candidates:
        z = (values - values.mean()) / (values.std() + 1e-6)
        bins = (size / 2 * (1 + z / np.sqrt(2 + z * z))).astype(np.intp)
        found.append(
            [np.bincount(b, w, size + 1) for b, w in ((bins, None), (bins[:n_source], None), (bins, chance))]
        )
    return int(surprise(*_windows(np.transpose(found, (1, 2, 0)), 1, 32)[0]).max(axis=0).argmax())


def _windows(tallies: Floats, axis: int, widest: int = 8) -> tuple[Floats, list[tuple[int, int]]]:
    """Sums over every run of 1, 2, 4, ... bins along an axis, and each run's first and end bin."""
    size, sums, widths = tallies.shape[axis], [np.moveaxis(tallies, axis, 0)], [1]
    while 2 * widths[-1] < min(size, widest + 1):
        sums.append(sums[-1][: -widths[-1]] + sums[-1][widths[-1] :])
        widths.append(2 * widths[-1])
    spans = [(first, first + width) for width in widths for first in range(size - width + 1)]
    return np.concatenate([np.moveaxis(part, 0, axis) for part in sums], axis=axis), spans
