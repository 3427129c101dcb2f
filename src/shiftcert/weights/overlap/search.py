"""Each search for holes in turn, until what is left could be chance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import COARSE, Column, Design
from shiftcert.weights.groupings import crossed, repeated_values
from shiftcert.weights.overlap.additive import additive_cut
from shiftcert.weights.overlap.edges import Profile, Ranking, Region
from shiftcert.weights.overlap.frontiers import surprising_frontiers
from shiftcert.weights.overlap.levels import lone_rows, missed_values, unseen_rows
from shiftcert.weights.overlap.scan import Box, Scan
from shiftcert.weights.overlap.shapes import best_shape
from shiftcert.weights.overlap.smooth import Smooth
from shiftcert.weights.overlap.suspects import suspects
from shiftcert.weights.terms import Terms

ROUNDS, SHAPE_ROUNDS = 8, 3
SEEDS = 3
"""The boxes from which a shape is sought."""
HIDDEN = 0.55
"""The largest box that chance leaves empty outdoes most holes that it could hide. This is a typical one."""
DOUBT = 3.5
"""In standard errors. Numbers and pairs of categories form many groupings, and some look short by chance."""
SIZEABLE = 0.02
"""A hole with this share of the target has bent the smooth model, which is then fitted again without it."""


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
    terms: Terms | None = None
    """The terms last chosen to tell the tables apart, which spare the weight model that work."""


def check_overlap(design: Design, weights: Floats | None = None, *, strict: bool = False) -> Overlap:
    """Find unseen categories, empty boxes, and holes of other shapes.

    `weights`, if known, say how many source rows to expect. Otherwise a smooth model does. A doubtful hole
    counts as a hole, unless the check is `strict`: it takes an evident, empty box to overrule known weights.
    """
    search = _Search(
        design, Smooth.stiff(design) if weights is None else Smooth.known(design, weights), strict
    )
    search.take_levels()
    search.refit(stiff=False)
    for done in range(ROUNDS):
        if search.uncovered[design.n_source :].all() or not search.take_regions(shapes=done < SHAPE_ROUNDS):
            break
    if not strict:
        search.take_frontiers()
    # This many target rows make a hole that surprising. Chance may have thinned them.
    unnoticed = max(search.passed_over.values(), default=0) / np.log1p(design.n_source / design.n_target)
    hidden = min((HIDDEN * unnoticed + 2 * np.sqrt(unnoticed)) / design.n_target, 1)
    least = 0.1 * search.uncovered.sum()
    columns = tuple(name for name, count in search.blame.most_common() if count > least)
    return Overlap(
        search.uncovered[design.n_source :], columns, search.thin, float(hidden), search.smooth.terms
    )


class _Search:
    """What has been found so far. `passed_over` holds the surprise that each kind of search let go."""

    def __init__(self, design: Design, smooth: Smooth, strict: bool) -> None:
        self.design, self.smooth, self.strict, self.blame = design, smooth, strict, Counter[str]()
        self.uncovered = np.zeros(design.n_rows, dtype=bool)
        self.thin = np.zeros(design.n_rows, dtype=np.intp)
        self.passed_over: dict[str, float] = {}
        is_source = np.arange(design.n_rows) < design.n_source
        sought = [] if strict else suspects(design, is_source, smooth.chance)
        self.scan = Scan((*design.columns, *(column for column, _ in sought)), is_source, smooth.chance)
        self.freedom = [0.0] * len(design.columns) + [freedom for _, freedom in sought]

    def _mark(self, rows: Ints, columns: list[Column]) -> None:
        if len(rows := rows[~self.uncovered[rows]]):
            self.uncovered[rows] = True
            self.scan.set_aside(rows)
            names = [each.name for each in columns] if _named(columns) else self.design.telling_apart(rows)
            self.blame.update(dict.fromkeys(names, len(rows)))

    def refit(self, *, stiff: bool = True) -> None:
        """Fit the smooth model to the covered rows: its supple form, and its `stiff` one again."""
        design, covered = self.design, np.flatnonzero(~self.uncovered)
        if not self.strict and len(covered) > design.n_source:
            smooth = Smooth.stiff(design, covered) if stiff else self.smooth
            self.smooth = smooth.loosened(design, covered, self.thin)
            self.scan.chance = self.smooth.chance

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

    def take_frontiers(self) -> None:
        for _ in range(SHAPE_ROUNDS):
            if not (frontiers := surprising_frontiers(self.design, self.scan.rows, self.scan.chance)):
                break
            for frontier in frontiers:
                rows, n_source = self.scan.rows, self.scan.n_source
                beyond = rows[n_source:][frontier.steps(rows, n_source)[0] == 0]
                self._mark(beyond, [column for column in (frontier.column, frontier.grouping) if column])

    def take_regions(self, *, shapes: bool) -> bool:
        """Deal with the regions that chance does not explain, and say whether there were any.

        A thin region shows that the smooth model is wrong. Lesser holes then wait until it has been refitted.
        """
        taken, thin, before = np.zeros(self.design.n_rows, dtype=bool), False, self.uncovered.sum()
        for region, columns in self._regions(shapes=shapes and not self.strict):
            if taken[region.rows].mean() > 0.1 or (thin and region.is_hole and not self.strict):
                continue
            self._mark(region.uncovered, columns)
            if region.is_hole or self.strict:
                self.scan.set_aside(region.rows)
            if not region.is_hole:
                self.thin[region.rows], thin = self.thin.max() + 1, True
            taken[region.rows] = True
        if thin or self.uncovered.sum() - before > SIZEABLE * self.design.n_target:
            self.refit()
        return bool(taken.any())

    def _regions(self, *, shapes: bool) -> Iterator[tuple[Region, list[Column]]]:
        """Those that pass their bar, the most evident first."""
        scan = self.scan
        boxes = sorted(scan.boxes(), key=lambda box: self._bar(box) - box.surprise)
        plain = (box for box in boxes if box.empty and not self._freedom(box))
        self.passed_over["boxes"] = max((min(box.surprise, self._bar(box)) for box in plain), default=0.0)
        if shapes and boxes:
            seeds = [scan.members(box.sides) for box in boxes[:SEEDS]]
            shape = best_shape(self.design, self.smooth, scan.rows, seeds)
            to_beat = boxes[0].surprise - self._bar(boxes[0])
            cut = additive_cut(self.design, self.smooth, scan.rows)
            fewest = min(scan.n_source, len(scan.rows) - scan.n_source)
            if cut and cut.excess(fewest) > to_beat and (not shape or cut.outdoes(shape)):
                yield cut.region, []
                return
            if shape and shape.excess > to_beat:
                ranking = Ranking.tail(scan.rows, shape.depth, self.design.n_source, scan.chance)
                yield self._judged(ranking, intricacy=shape.intricacy), []
        for box in boxes:
            # A box that overlaps an earlier hole waits for the next round, which weighs what is left of it.
            if box.surprise > self._bar(box) and len(scan.members(box.sides)) > 0.9 * box.rows:
                columns = [scan.columns[index] for index in box.sides]
                yield self._judged(Ranking.positive(*scan.depths(box.sides)), box, _named(columns)), columns

    def _judged(
        self, ranking: Ranking, box: Box | None = None, exact: bool = False, intricacy: int = 0
    ) -> Region:
        design, empty = self.design, bool(box and box.empty)
        profile = Profile.of(ranking, design.n_source, self.scan.chance)
        if self.strict:
            return profile.empty() if empty else profile.thin()
        # Where the source is rarer all around than the smooth model says, an empty box surprises less.
        if box and empty and 1.15 * profile.around * box.surprise < self._bar(box):
            return profile.thin()
        smooth = self.smooth.explains(profile.rows[: profile.inside], design.n_source)
        region = profile.judge(design.n_target, exact=exact, empty=empty, smooth=smooth)
        sizeable = len(region.uncovered) > SIZEABLE * design.n_target
        if not (region.rough and sizeable and len(profile.rows) < len(self.scan.rows)):
            return region
        outside = np.setdiff1d(self.scan.rows, profile.rows, assume_unique=True)
        chance = Smooth.stiff(design, outside).chance[profile.rows[~profile.is_source]]
        profile = Profile.of(ranking, design.n_source, self.scan.chance, float(np.sum(chance / (1 - chance))))
        return profile.hole(rough=True, intricacy=intricacy)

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
