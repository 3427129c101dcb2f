"""Each search for holes in turn, until what is left could be chance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import COARSE, Column, Design
from shiftcert.weights.groupings import crossed, repeated_values
from shiftcert.weights.logistic import logit
from shiftcert.weights.overlap.edges import Profile, Region
from shiftcert.weights.overlap.levels import lone_rows, missed_values, unseen_rows
from shiftcert.weights.overlap.scan import Box, Scan, surprise
from shiftcert.weights.overlap.shapes import Shape, ShapeSearch
from shiftcert.weights.overlap.smooth import smooth_log_weights, source_chance, supple_log_weights
from shiftcert.weights.overlap.suspects import suspects

ROUNDS, SHAPE_ROUNDS = 8, 3
SEEDS = 3
"""The boxes from which a shape is sought."""
HIDDEN = 0.55
"""The largest box that chance leaves empty outdoes most holes that it could hide. This is a typical one."""
MISFIT = 0.35
"""The interquartile range, over source rows, of the gap between two models' log weights."""
DOUBT = 3.5
"""In standard errors. Numbers and pairs of categories form many groupings, and some look short by chance."""


@dataclass(frozen=True)
class Overlap:
    uncovered: Bools
    """For each target row."""
    columns: tuple[str, ...]
    """The columns that set those rows apart, the one with the most rows first."""
    thin: Ints
    """For each row of both tables, 0 or the number of a region where the source is surprisingly rare."""
    hidden: float
    """The target share of a hole that would have passed for chance."""


def check_overlap(design: Design, weights: Floats | None = None, *, strict: bool = False) -> Overlap:
    """Find unseen categories, empty boxes, and holes of other shapes.

    `weights`, if known, say how many source rows to expect. Otherwise a logistic regression does. A doubtful
    hole counts as a hole, unless the check is `strict`: it takes more to overrule known weights.
    """
    search = _Search(design, weights, strict)
    search.take_levels()
    search.refit()
    for done in range(ROUNDS):
        if search.uncovered[design.n_source :].all() or not search.take_regions(shapes=done < SHAPE_ROUNDS):
            break
    n_source, n_target = design.n_source, design.n_target
    # This many target rows make a hole that surprising. Chance may have thinned them.
    unnoticed = max(search.passed_over.values(), default=0) / np.log1p(n_source / n_target)
    hidden = HIDDEN * unnoticed + 2 * np.sqrt(unnoticed)
    least = 0.1 * search.uncovered.sum()
    columns = tuple(name for name, count in search.blame.most_common() if count > least)
    return Overlap(search.uncovered[n_source:], columns, search.thin, float(min(hidden / n_target, 1)))


class _Search:
    """What has been found so far. `passed_over` holds the surprise that each kind of search let go."""

    def __init__(self, design: Design, weights: Floats | None, strict: bool) -> None:
        self.design, self.strict, self.blame = design, strict, Counter[str]()
        self.uncovered = np.zeros(design.n_rows, dtype=bool)
        self.thin = np.zeros(design.n_rows, dtype=np.intp)
        self.passed_over: dict[str, float] = {}
        self.shapes = None
        if weights is None:
            log_weights, slopes = smooth_log_weights(design)
            self.shapes = None if strict else ShapeSearch(design, slopes)
        else:
            log_weights = np.log(np.maximum(weights, 1e-300))
        chance = source_chance(design, log_weights)
        is_source = np.arange(design.n_rows) < design.n_source
        sought = [] if strict else suspects(design, is_source, chance)
        self.scan = Scan((*design.columns, *(column for column, _ in sought)), is_source, chance)
        self.freedom = [0.0] * len(design.columns) + [freedom for _, freedom in sought]

    def _mark(self, rows: Ints, columns: list[Column]) -> None:
        if len(rows):
            self.uncovered[rows] = True
            self.scan.set_aside(rows)
            names = [each.name for each in columns] if _named(columns) else self.design.telling_apart(rows)
            self.blame.update(dict.fromkeys(names, len(rows)))

    def take_levels(self) -> None:
        """Categories, recurring numbers and pairs of categories that the source lacks."""
        n_source, chance = self.design.n_source, self.scan.chance
        for column in self.design.columns:
            if column.categorical or len(column.counts) <= COARSE:
                self._mark(missed_values(column.ranks, n_source, chance), [column])
            if column.categorical and not self.strict:
                self._mark(unseen_rows(column.ranks, n_source, chance, self.uncovered, 0), [column])
                noise = 2 * np.sqrt(lone_rows(column.ranks, n_source))
                self.passed_over["levels"] = max(self.passed_over.get("levels", 0), noise)
            elif not self.strict and (groups := repeated_values(column)) is not None:
                self._mark(unseen_rows(groups, n_source, chance, self.uncovered, DOUBT), [column])
        for cells in crossed([each for each in self.design.columns if each.categorical and not self.strict]):
            self._mark(unseen_rows(cells, n_source, chance, self.uncovered, DOUBT), [])

    def refit(self) -> None:
        """Trade the linear model for a supple one, if it is wrong for most of the source or in a thin region.

        Otherwise it stays, since a supple model would explain part of a hole away.
        """
        design, covered = self.design, np.flatnonzero(~self.uncovered)
        if self.shapes and len(covered) > design.n_source:
            chance = source_chance(design, supple_log_weights(design, covered, self.thin))
            low, high = np.quantile(
                (logit(chance) - logit(self.scan.chance))[: design.n_source], [0.25, 0.75]
            )
            if high - low > MISFIT or self.thin.any():
                self.scan.chance = chance

    def take_regions(self, *, shapes: bool) -> bool:
        """Deal with the regions that chance does not explain, and say whether there were any.

        A thin region shows that the smooth model is wrong. Lesser holes then wait until it has been refitted.
        """
        taken, thin = np.zeros(self.design.n_rows, dtype=bool), False
        for region, columns in self._regions(shapes):
            if taken[region.rows].mean() > 0.1 or (thin and region.is_hole and self.shapes):
                continue
            self._mark(region.uncovered[~self.uncovered[region.uncovered]], columns)
            if region.is_hole or not self.shapes:
                self.scan.set_aside(region.rows)
            if not region.is_hole:
                self.thin[region.rows], thin = self.thin.max() + 1, True
            taken[region.rows] = True
        if thin:
            self.refit()
        return bool(taken.any())

    def _regions(self, shapes: bool) -> Iterator[tuple[Region, list[Column]]]:
        """Those that pass their bar, the most evident first."""
        scan = self.scan
        boxes = sorted(scan.boxes(), key=lambda box: self._bar(box) - box.surprise)
        plain = (box for box in boxes if box.empty and not self._freedom(box))
        self.passed_over["boxes"] = max((min(box.surprise, self._bar(box)) for box in plain), default=0.0)
        if shapes and self.shapes and boxes:
            seeds = [scan.members(box.sides) for box in boxes[:SEEDS]]
            shape = self.shapes.best(scan.rows, scan.chance, seeds)
            if shape and shape.excess > boxes[0].surprise - self._bar(boxes[0]):
                yield self._shaped(shape), []
        for box in boxes:
            # A box that overlaps an earlier hole waits for the next round, which weighs what is left of it.
            if box.surprise > self._bar(box) and len(scan.members(box.sides)) > 0.9 * box.rows:
                columns = [scan.columns[index] for index in box.sides]
                yield self._boxed(box, columns), columns

    def _shaped(self, shape: Shape) -> Region:
        """A shape's region is its most surprising tail."""
        rows = self.scan.rows[np.argsort(-shape.depth[self.scan.rows], kind="stable")]
        depth = shape.depth[rows]
        tallies = np.cumsum([np.ones(len(rows)), self.scan.is_source[rows], self.scan.chance[rows]], axis=1)
        found = surprise(*tallies) * (np.diff(depth, append=-np.inf) < 0)
        profile = self._profile(rows, depth, int(found.argmax()) + 1)
        return profile.judge(self.design.n_target, exact=False, empty=False)

    def _boxed(self, box: Box, columns: list[Column]) -> Region:
        rows, depth = self.scan.depths(box.sides)
        order = np.argsort(-depth, kind="stable")
        profile = self._profile(rows[order], depth[order], int(np.count_nonzero(depth > 0)))
        if self.strict:
            return profile.empty() if box.empty else profile.thin()
        # Where the source is rarer all around than the smooth model says, an empty box surprises less.
        if box.empty and 1.15 * profile.around * box.surprise < self._bar(box):
            return profile.thin()
        return profile.judge(self.design.n_target, exact=_named(columns), empty=box.empty)

    def _profile(self, rows: Ints, depth: Floats, inside: int) -> Profile:
        return Profile.of(rows, depth, inside, self.design.n_source, self.scan.chance)

    def _freedom(self, box: Box) -> float:
        """The surprise that the search for the box's own columns can produce from nothing."""
        return sum(self.freedom[index] for index in box.sides)

    def _bar(self, box: Box) -> float:
        """About the logarithm of the number of such boxes, plus enough that chance seldom passes it."""
        places, sides = np.log(self.design.n_source), len(box.sides)
        choices = np.log(len(self.scan.columns)) * min(sides, 2) + self._freedom(box)
        margin = 2 + (sides > 2) if box.empty else 6
        return float(places + choices + 1.5 * sides + margin + 10 * self.strict)


def _named(columns: list[Column]) -> bool:
    return bool(columns) and all(column.name for column in columns)
