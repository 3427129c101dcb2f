"""The overlap check: which target rows lie where the source has none."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import COARSE, Column, Design
from shiftcert.weights.logistic import expit, fit_logistic, logit, predict
from shiftcert.weights.scan import Box, Scan

ROUNDS = 8
FAR_SHARES = (0.4, 0.2, 0.1, 0.1, 0.1, 0.1, 0.06, 0.06, 0.05, 0.04, 0.04, 0.04)
"""The shrinking share of rows on which the far side of the shift is refitted."""


@dataclass(frozen=True)
class Overlap:
    uncovered: Bools
    """For each target row."""
    columns: tuple[str, ...]
    """The columns that set those rows apart, the one with the most rows first."""
    thin: tuple[Ints, ...]
    """The rows, of both tables, of each region where the source is far rarer than a smooth shift explains."""
    hidden: float
    """The target share of the largest empty box that passed for chance."""


def check_overlap(design: Design, weights: Floats | None = None, *, strict: bool = False) -> Overlap:
    """Find unseen categories, empty boxes and empty half-spaces.

    `weights`, if known, say how many source rows to expect. Otherwise a logistic regression does. A doubtful
    hole counts as a hole, unless the check is `strict`: it takes more to overrule known weights.
    """
    search = _Search(design, weights, strict)
    for _ in range(ROUNDS):
        if not search.take_boxes():
            break
    if weights is None:
        search.take_far_side()
    n_source, n_target = design.n_source, design.n_rows - design.n_source
    hidden = min(search.largest / (n_target * np.log1p(n_source / n_target)), 1)
    columns = tuple(
        name for name, count in search.blame.most_common() if count > 0.1 * search.uncovered.sum()
    )
    return Overlap(search.uncovered[n_source:], columns, tuple(search.thin), float(hidden))


class _Search:
    """What has been found so far."""

    def __init__(self, design: Design, weights: Floats | None, strict: bool) -> None:
        self.design, self.blame, self.largest = design, Counter[str](), 0.0
        self.uncovered = np.zeros(design.n_rows, dtype=bool)
        self.thin: list[Ints] = []
        self.doubt = 10.0 * strict
        categorical = [column for column in design.columns if column.categorical]
        for column in [] if strict else categorical:
            self._mark(_unseen(column, design.n_source), [column])
        self.log_ratio = np.log((design.n_rows - design.n_source) / design.n_source)
        log_weights = self._smooth_shift() if weights is None else np.log(np.maximum(weights, 1e-300))
        chance = np.minimum(expit(-log_weights - self.log_ratio), 1 - 1e-6)
        self.scan = Scan(design.columns, np.arange(design.n_rows) < design.n_source, chance)
        for column in design.columns:
            if strict and (column.categorical or len(column.counts) <= COARSE):
                self._mark(self._surprising_levels(column), [column])
        self.scan.set_aside(np.flatnonzero(self.uncovered))

    def _surprising_levels(self, column: Column) -> Ints:
        """The rows of each value that the source lacks, although it should hold several of them."""
        surprise = np.bincount(column.ranks, -np.log1p(-self.scan.chance))
        surprise[column.ranks[: self.design.n_source]] = 0
        return np.flatnonzero(surprise[column.ranks] > 7 + np.log(len(surprise)))

    def _mark(self, rows: Ints, columns: list[Column]) -> None:
        self.uncovered[rows] = True
        self.blame.update({column.name: len(rows) for column in columns})

    def _fit(self, rows: Ints, ridge: float, offset: Floats | float) -> tuple[Floats, Floats]:
        """A logistic regression of being a target row on these rows: its slopes, and every row's log-odds."""
        linear = self.design.linear[0]
        terms = np.vstack([np.ones((1, len(rows)), dtype=np.float32), linear.take(rows, axis=1)])
        penalty = np.append(0.01, np.full(len(linear), ridge))
        beta = fit_logistic(terms, (rows >= self.design.n_source).astype(float), penalty, offset)
        return beta[1:], beta[0] + predict(beta[1:], linear)

    def _smooth_shift(self) -> Floats:
        """Log weights that cannot explain a hole away: no row is much rarer than the source's own."""
        self.trend = self._fit(np.flatnonzero(~self.uncovered), 10.0, self.log_ratio)[1]
        return np.minimum(self.trend, np.maximum(np.quantile(self.trend[: self.design.n_source], 0.99), 0))

    def _surprise(self, empty: Ints) -> float:
        return float(-np.log1p(-self.scan.chance[empty]).sum())

    def take_boxes(self) -> bool:
        """Set aside the boxes that chance does not explain, and say whether there were any."""
        scan, design = self.scan, self.design
        before, boxes = len(scan.rows), scan.boxes() if not self.uncovered[design.n_source :].all() else []
        self.largest = max((min(box.surprise, _bar(box, design)) for box in boxes if box.empty), default=0.0)
        for box in sorted(boxes, key=lambda box: _bar(box, design) - box.surprise):
            if box.surprise <= _bar(box, design) + self.doubt:
                break
            rows = scan.members(box.sides)
            # A box that overlaps an earlier one waits for the next round, which weighs what is left of it.
            if self._surprise(rows) > 0.9 * box.surprise:
                scan.set_aside(rows)
                if box.empty:
                    self._mark(rows, [design.columns[index] for index in box.sides])
                else:
                    self.thin.append(rows)
        return len(scan.rows) < before

    def take_far_side(self) -> None:
        """Look for an empty half-space: refitting the trend on the rows farthest along it finds the slant."""
        rows, design, score = self.scan.rows, self.design, self.trend
        if rows[-1] < design.n_source or rows[0] >= design.n_source or not design.columns:
            return
        best = rows[:0]
        slopes: Floats = np.zeros(0)
        for share in FAR_SHARES:
            far = rows[score[rows] >= np.quantile(score[rows], 1 - share)]
            found, score = self._fit(far, 0.2, -logit(self.scan.chance[far]))
            beyond = rows[score[rows] > score[rows[rows < design.n_source]].max()]
            if self._surprise(beyond) > self._surprise(best):
                best, slopes = beyond, found
        # Each free slope can turn the edge past about one more source row.
        if self._surprise(best) > 5 + len(slopes) + self.doubt:
            strongest = design.linear[1][np.abs(slopes) > 0.5 * np.abs(slopes).max()]
            self._mark(best, [design.columns[index] for index in np.unique(strongest)])
            # The slant is uncertain by as much, so the true hole may reach that much farther.
            self.largest += len(slopes)


def _bar(box: Box, design: Design) -> float:
    """About the logarithm of the number of such boxes, plus enough that chance seldom passes it."""
    sides, smaller = len(box.sides), min(design.n_source, design.n_rows - design.n_source)
    choices = np.log(len(design.columns)) * min(sides, 2) + np.log(smaller)
    return float(choices + 1.5 * sides + (2 if box.empty else 6))


def _unseen(column: Column, n_source: int) -> Ints:
    """Target rows in categories that the source lacks, beyond those that its own rare categories explain.

    With no shift, new rows fall in unseen categories about as often as source rows are alone in theirs (Good
    and Turing). That many, less one standard error, stay covered: those in the rarest categories.
    """
    seen = np.bincount(column.ranks[:n_source], minlength=len(column.counts))
    rows = np.flatnonzero(seen[column.ranks] == 0)
    alone, n_target = np.count_nonzero(seen == 1), len(column.ranks) - n_source
    if len(rows) > n_target / 2:
        return rows
    explained = int(max(alone - np.sqrt(alone), 0) / n_source * n_target)
    return rows[np.argsort(column.ranks[rows], kind="stable")][: max(len(rows) - explained, 0)]
