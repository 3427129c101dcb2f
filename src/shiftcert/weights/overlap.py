"""The overlap check: which target rows lie where the source has none."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.derived import far_side, fit_domain, suspects
from shiftcert.weights.design import COARSE, Column, Design
from shiftcert.weights.groupings import crossed, repeated_values
from shiftcert.weights.logistic import expit
from shiftcert.weights.scan import Box, Scan

ROUNDS = 8
FRINGE, NEARLY_EMPTY = 0.5, 0.15
"""A nearly empty stretch of a derived column fits the true hole roughly, and may miss this much of it."""


@dataclass(frozen=True)
class Overlap:
    uncovered: Bools
    """For each target row."""
    columns: tuple[str, ...]
    """The columns that set those rows apart, the one with the most rows first."""
    thin: Ints
    """For each row of both tables, 0 or the number of a region where the source is surprisingly rare."""
    hidden: float
    """The target share of the largest hole that would have passed for chance."""


def check_overlap(design: Design, weights: Floats | None = None, *, strict: bool = False) -> Overlap:
    """Find unseen categories, empty boxes and empty half-spaces.

    `weights`, if known, say how many source rows to expect. Otherwise a logistic regression does. A doubtful
    hole counts as a hole, unless the check is `strict`: it takes more to overrule known weights.
    """
    search = _Search(design, weights, strict)
    search.take_levels()
    for _ in range(ROUNDS):
        if not search.take_boxes():
            break
    n_source, n_target = design.n_source, design.n_rows - design.n_source
    # This many target rows make a hole that surprising, and chance may have thinned them.
    unnoticed = max(search.passed_over.values(), default=0) / np.log1p(n_source / n_target)
    hidden = unnoticed + 2 * np.sqrt(unnoticed) + search.fringe
    least = 0.1 * search.uncovered.sum()
    columns = tuple(name for name, count in search.blame.most_common() if count > least)
    return Overlap(search.uncovered[n_source:], columns, search.thin, float(min(hidden / n_target, 1)))


class _Search:
    """What has been found so far. `passed_over` holds the surprise that each kind of search let go."""

    def __init__(self, design: Design, weights: Floats | None, strict: bool) -> None:
        self.design, self.strict, self.blame = design, strict, Counter[str]()
        self.uncovered, self.thin = (
            np.zeros(design.n_rows, dtype=bool),
            np.zeros(design.n_rows, dtype=np.intp),
        )
        self.passed_over: dict[str, float] = {}
        self.fringe = 0.0
        log_ratio = np.log((design.n_rows - design.n_source) / design.n_source)
        if weights is None:
            slopes, trend = fit_domain(design, design.linear[0], np.arange(design.n_rows), 10.0, log_ratio)
            # The model must not explain a hole away, so no row may be much rarer than the source's own.
            log_weights = np.minimum(trend, np.maximum(np.quantile(trend[: design.n_source], 0.99), 0))
        else:
            log_weights = np.log(np.maximum(weights, 1e-300))
        chance = np.minimum(expit(-log_weights - log_ratio), 1 - 1e-6)
        is_source = np.arange(design.n_rows) < design.n_source
        sought = [] if strict else suspects(design, is_source, chance)
        sought += far_side(design, slopes, chance) if weights is None else []
        self.scan = Scan((*design.columns, *(column for column, _ in sought)), is_source, chance)
        self.freedom = [0.0] * len(design.columns) + [freedom for _, freedom in sought]

    def _surprise(self, empty: Ints) -> float:
        return float(-np.log1p(-self.scan.chance[empty]).sum())

    def _mark(self, rows: Ints, columns: list[Column]) -> None:
        if len(rows):
            self.uncovered[rows] = True
            self.scan.set_aside(rows)
            named = columns and all(column.name for column in columns)
            names = [column.name for column in columns] if named else self.design.telling_apart(rows)
            self.blame.update(dict.fromkeys(names, len(rows)))

    def take_levels(self) -> None:
        """Categories, recurring numbers and pairs of categories that the source lacks."""
        for column in self.design.columns:
            if column.categorical or len(column.counts) <= COARSE:
                self._take_surprising(column)
            if column.categorical and not self.strict:
                self._take_unseen(column.ranks, [column], 0)
            elif not self.strict and (groups := repeated_values(column)) is not None:
                self._take_unseen(groups, [column], 3.5)
        for cells in crossed(
            [column for column in self.design.columns if column.categorical and not self.strict]
        ):
            self._take_unseen(cells, [], 3.5)

    def _take_surprising(self, column: Column) -> None:
        """Each value that the source lacks, although it should have several rows of it."""
        surprise = np.bincount(column.ranks, -np.log1p(-self.scan.chance))
        surprise[column.ranks[: self.design.n_source]] = 0
        self._mark(np.flatnonzero(surprise[column.ranks] > 7 + np.log(len(surprise))), [column])

    def _take_unseen(self, groups: Ints, columns: list[Column], doubt: float) -> None:
        """Target rows in groups that the source lacks, if they exceed chance by `doubt` standard errors.

        Under overlap, as many rows fall in unseen groups as the source rows that are alone in theirs stand
        for (Good and Turing). That many stay covered, from the rarest groups. Of a column of ids, none do.
        """
        n_source, chance = self.design.n_source, self.scan.chance
        seen = np.bincount(groups[:n_source], minlength=groups.max() + 1).take(groups)
        rows, odds = (
            np.flatnonzero((seen == 0) & ~self.uncovered),
            1 / chance[:n_source][seen[:n_source] == 1] - 1,
        )
        if doubt == 0 and len(rows) > (len(groups) - n_source) / 2:
            return self._mark(rows, columns)
        sizes = np.bincount(groups[rows])
        excess, noise = len(rows) - odds.sum(), np.sqrt(odds @ odds + sizes @ sizes)
        if excess >= 1 and excess > doubt * np.sqrt(odds @ odds + len(rows) / chance.mean()):
            rows = rows[np.argsort(-sizes[groups[rows]], kind="stable")]
            self._mark(rows[: int(excess + min(noise, odds.sum()) * (doubt > 0))], columns)
        if doubt == 0:
            self.passed_over["levels"] = max(self.passed_over.get("levels", 0), 2 * np.sqrt(len(odds)))
        return None

    def take_boxes(self) -> bool:
        """Set aside the boxes that chance does not explain, and say whether there were any."""
        scan, design = self.scan, self.design
        before, boxes = len(scan.rows), [] if self.uncovered[design.n_source :].all() else scan.boxes()
        plain = (box for box in boxes if box.empty and not self._freedom(box))
        self.passed_over["boxes"] = max((min(box.surprise, self._bar(box)) for box in plain), default=0.0)
        for box in sorted(boxes, key=lambda box: self._bar(box) - box.surprise):
            if box.surprise <= self._bar(box):
                break
            rows = scan.members(box.sides)
            # A box that overlaps an earlier one waits for the next round, which weighs what is left of it.
            if self._surprise(rows) > 0.9 * box.surprise:
                self._take(box, rows)
        return len(scan.rows) < before

    def _take(self, box: Box, rows: Ints) -> None:
        columns = [self.scan.columns[index] for index in box.sides]
        nearly_empty = self.scan.is_source[rows].sum() < NEARLY_EMPTY * self.scan.chance[rows].sum()
        if nearly_empty and not all(column.name for column in columns):
            self.fringe += FRINGE * np.count_nonzero(rows >= self.design.n_source)
        if box.empty:
            self._mark(rows, columns)
        else:
            self.scan.set_aside(rows)
            self.thin[rows] = self.thin.max() + 1

    def _freedom(self, box: Box) -> float:
        """The surprise that the search for the box's own columns can produce from nothing."""
        return sum(self.freedom[index] for index in box.sides)

    def _bar(self, box: Box) -> float:
        """About the logarithm of the number of such boxes, plus enough that chance seldom passes it."""
        design, sides = self.design, len(box.sides)
        places = np.log(min(design.n_source, design.n_rows - design.n_source))
        choices = np.log(len(self.scan.columns)) * min(sides, 2) + self._freedom(box)
        return float(places + choices + 1.5 * sides + (2 if box.empty else 6) + 10 * self.strict)
