"""How far a hole reaches beyond the region in which it was found.

A region fits a hole only roughly. The source rows near its edge lie outside the true hole, so weighing them
up would let them speak for target rows inside it. But the hole's mass can be read off without its shape: it
is the shortfall of source rows in any larger region. That many target rows count as uncovered.

*Coverage* is the number of source rows found, over the number that the smooth model expects.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.overlap.scan import surprise

RIM, SURROUNDINGS = 4, 8
"""The rim ends, and then the surroundings do, at these multiples of the region's expected source rows."""
ALL_BUT_EMPTY, NEARLY_EMPTY, RECOVERED, SHORT = 0.03, 0.09, 0.6, 0.8
"""Levels of coverage."""
LEAST_EMPTY, MOST_EDGE = 0.25, 0.2
"""Shares of the shortfall: what is nearly empty in a hole, and what lies on the edge of a plateau."""
SPARE = 0.1
"""A rough hole counts as this much more than its shortfall, and up to thrice that if intricate."""
STRAYS = 4
"""Even the best edge of a plateau takes in about so many source rows from outside."""
FEWEST_INSIDE, SMALL = 8, 0.06
"""To be weighed, a rough region needs so many source rows deep inside, and this share of the target."""


@dataclass(frozen=True)
class Region:
    """What becomes of a region where the source is rare: a hole, or a thin place that can be weighed."""

    rows: Ints
    uncovered: Ints
    is_hole: bool
    rough: bool = False


@dataclass(frozen=True)
class Ranking:
    """Rows by falling depth. The first `inside` of them are a region."""

    rows: Ints
    depth: Floats
    inside: int

    @classmethod
    def positive(cls, rows: Ints, depth: Floats) -> "Ranking":
        order = np.argsort(-depth, kind="stable")
        return cls(rows[order], depth[order], int(np.count_nonzero(depth > 0)))

    @classmethod
    def tail(cls, rows: Ints, depths: Floats, n_source: int, chance: Floats) -> "Ranking":
        """The region is the most surprising tail of `depths`, which is given for all rows."""
        rows = rows[np.argsort(-depths[rows], kind="stable")]
        tallies = np.cumsum([np.ones(len(rows)), rows < n_source, chance[rows]], axis=1)
        found = surprise(*tallies) * (np.diff(depths[rows], append=-np.inf) < 0)
        return cls(rows, depths[rows], int(found.argmax()) + 1)


@dataclass(frozen=True)
class Profile:
    """A region and its rim, from the deepest row outward."""

    rows: Ints
    is_source: Bools
    expected: Floats
    """The source rows that each target row leads one to expect, and 0 for a source row."""
    coverage: Floats
    """As a rising step function."""
    inside: int
    """The number of rows in the region itself."""
    around: float
    """The coverage beyond the rim."""

    @classmethod
    def of(cls, ranking: Ranking, n_source: int, chance: Floats, least: float = 0) -> "Profile":
        """The region and its rim are taken to expect at `least` so many source rows."""
        rows, depth, inside = ranking.rows, ranking.depth, ranking.inside
        is_source, expected = _expected(rows, n_source, chance)
        total = expected.cumsum()
        own = total[inside - 1]
        rim, end = np.searchsorted(total, [min(RIM * own, (own + total[-1]) / 2), SURROUNDINGS * own])
        rim = max(int(np.searchsorted(-depth, -depth[min(rim, len(rows) - 1)])), inside)
        around = (is_source[rim:end].sum() + 3) / (expected[rim:end].sum() + 3)
        rows, is_source, expected = rows[:rim], is_source[:rim], expected[:rim]
        expected *= max(np.clip(around, 1, 1.15), least / max(expected.sum(), 1e-9))
        return cls(rows, is_source, expected, _coverage(depth[:rim], is_source, expected), inside, around)

    def thin(self) -> Region:
        return Region(self.rows[: self.inside], self.rows[:0], is_hole=False)

    def empty(self) -> Region:
        return Region(self.rows[: self.inside], self.rows[: self.inside], is_hole=True)

    @cached_property
    def shortfall(self) -> Floats:
        """For each target row, the share of such rows that the source does not account for."""
        return (1 - self.coverage) * (self.coverage < SHORT) * ~self.is_source

    def judge(self, n_target: int, *, exact: bool, empty: bool, smooth: bool = False) -> Region:
        """A hole is where the source all but ends and soon recovers. A smooth shift does not do both.

        A region may be `exact` if it is a box in the user's own columns. Then its source rows do lie inside.
        It is `smooth` if some smooth model accounts for it.
        """
        total, small = self.shortfall.sum(), self.shortfall.sum() < SMALL * n_target
        sharp = self.shortfall[self.coverage < NEARLY_EMPTY].sum() > LEAST_EMPTY * total
        if self.around < RECOVERED or not sharp:
            return self.empty() if empty else self.thin()
        deep = slice(self.inside if exact else 2 * self.inside // 3)
        found = self.is_source[deep].sum()
        floor = found / max(self.expected[deep].sum(), found, 1)
        # Where the coverage is r, only a share floor/r of the source rows belong to the plateau at the floor.
        edge = self.shortfall * (1 - floor / np.maximum(self.coverage, 1e-9)) * (self.coverage > 2 * floor)
        blurred = edge.sum() > MOST_EDGE * total
        if exact and empty and not self._rim_is_short():
            return self.empty()
        if exact and blurred:
            return self.judge(n_target, exact=False, empty=empty, smooth=smooth)
        if exact:
            is_hole = found == 0 or (small and found < FEWEST_INSIDE)
        else:
            is_hole = not smooth and (small or found < FEWEST_INSIDE or (blurred and floor < ALL_BUT_EMPTY))
        if is_hole:
            return self.hole(rough=not exact)
        if blurred or floor > NEARLY_EMPTY or (found < FEWEST_INSIDE and not exact):
            return self.thin()
        if len(self.rows) > self.inside:
            edge += (self.shortfall - edge) * min(STRAYS / found, 1)
        return Region(self.rows[self.coverage <= 2 * floor], _spread(self.rows, edge), is_hole=False)

    def _rim_is_short(self) -> bool:
        """Whether the shortfall outside the region is more than the noise of the two counts behind it."""
        rows = self.inside + np.flatnonzero(self.shortfall[self.inside :])
        return bool(self.shortfall[rows].sum() > 1.75 * np.sqrt(np.sum(1 + 1 / self.expected[rows])))

    def hole(self, *, rough: bool, intricacy: int = 0) -> Region:
        rest, spare = ~self.is_source - self.shortfall, SPARE * rough * np.clip(intricacy / 2, 1, 3)
        shares = self.shortfall + rest * min(spare * self.shortfall.sum() / max(rest.sum(), 1), 1)
        return Region(self.rows[: self.inside], _spread(self.rows, shares), is_hole=True, rough=rough)


def scattered(ranking: Ranking, n_source: int, chance: Floats, lucky: float) -> Region:
    """A hole with no edge to be found: all the shortfall among the ranked rows, less `lucky` source rows."""
    is_source, expected = _expected(ranking.rows, n_source, chance)
    shortfall = np.maximum(1 - _coverage(ranking.depth, is_source, expected), 0) * ~is_source
    shortfall *= (1 + 1.5 * SPARE) * max(1 - lucky / max(shortfall @ expected, lucky), 0.5)
    return Region(ranking.rows, _spread(ranking.rows, np.minimum(shortfall, 1)), is_hole=True, rough=True)


def _expected(rows: Ints, n_source: int, chance: Floats) -> tuple[Bools, Floats]:
    is_source = rows < n_source
    return is_source, np.where(is_source, 0, chance[rows] / (1 - chance[rows]))


def _coverage(depth: Floats, is_source: Bools, expected: Floats) -> Floats:
    step = np.append(0, np.diff(depth) != 0).cumsum()
    found, weight = np.bincount(step, is_source), np.bincount(step, is_source + expected)
    share = isotonic_regression(found / weight, weights=weight).x
    return (share / np.maximum(1 - share, 1e-9))[step]


def _spread(rows: Ints, shares: Floats) -> Ints:
    """Evenly spaced rows, which make up these shares of each stretch."""
    return rows[np.diff(np.floor(shares.cumsum() + 0.5), prepend=0) > 0]
