"""Binary decisions: flag the rows with score ≥ threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert._search import locate
from shiftcert.data import Table, binary_labels, positive_label
from shiftcert.errors import InputError
from shiftcert.rules.base import (
    NEXT_TO_NONE,
    Block,
    Labels,
    Losses,
    Request,
    Rule,
    Scored,
    are_probabilities,
    count_before,
    count_from,
)
from shiftcert.rules.checks import check_flags
from shiftcert.rules.risks import EVERY, Constraint

UNCOVERED_ODDS = 10.0
"""Where the source has no rows, the odds of a risk's event are at least the forecast's over this factor."""


class FlagLosses(Losses):
    """Each quantity is a look-up in a 2 × 2 table of decision and label. The response is the label."""

    predictions_cut = True
    two_class = True

    def __init__(self, constraint: Constraint, scored: "ScoredFlags", cuts: Ints | None) -> None:
        super().__init__(constraint)
        self.scored, self.cuts = scored, cuts
        self.event = np.array(constraint.risk.event, dtype=float)
        self.z = (np.array(constraint.risk.loss) - self.alpha) * self.event
        self.conditional = constraint.risk.event != EVERY

    def kinds(self) -> Ints | None:
        return None if self.cuts is None else 2 * self.cuts + self.scored.truth

    def _flagged(self, rows: Rows, at: Ints) -> Ints:
        assert self.cuts is not None
        return (at[:, None] < self.cuts[rows]).astype(np.intp)

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        cell = 2 * self._flagged(rows, at) + self.scored.truth[rows]
        return self.z.take(cell), self.event.take(cell) if self.conditional else 1.0

    def worst(self, rows: Rows, at: Ints) -> Block:
        return self.z.max(axis=1).take(self._flagged(rows, at))

    def slope(self, rows: Rows, at: Ints, mass: Block = 1.0) -> Floats:
        return (self.z[:, 1] - self.z[:, 0]).take(self._flagged(rows, at))

    def two_classes(self) -> tuple[Floats, Bools, bool]:
        return self.scored.scores, self.scored.truth, self.scored.probabilities

    def uncovered(self, rows: Rows, at: Ints, response: Floats) -> Block:
        """A row that can have a loss has it. One that cannot would do most harm by leaving the event."""
        factor = np.where(self.slope(rows, at) > 0, UNCOVERED_ODDS, 1 / UNCOVERED_ODDS)
        bounded = self.expected(rows, at, response * factor / (1 + response * (factor - 1)), 1.0)[0]
        worst = self.worst(rows, at)
        return np.where(np.greater(worst, 0), worst, bounded)

    def spread(self, rows: Rows, at: Ints) -> Block:
        return np.ptp(self.z, axis=1).take(self._flagged(rows, at))

    def response(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.scored.truth[rows][None].astype(float), 1.0

    def chance(self, rows: Rows, at: Ints) -> Floats:
        scores = self.scored.scores[rows][None]
        # Scores on any other scale are squashed gently, and the label model finds their slope.
        return scores if self.scored.probabilities else 0.5 + 0.5 * scores / (1 + np.abs(scores))

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        flagged = self._flagged(rows, at)

        def mean(cells: Floats) -> Floats:
            return cells[:, 0].take(flagged) + (cells[:, 1] - cells[:, 0]).take(flagged) * response

        return mean(self.z), mean(self.event) if self.conditional else 1.0


class ScoredFlags(Scored):
    landmarks_need_labels = False

    def __init__(self, scores: Floats, positive: Bools | None, probabilities: bool) -> None:
        self.scores, self.probabilities = scores, probabilities
        self.truth = np.empty(0, dtype=bool) if positive is None else positive
        self._located: tuple[Floats, Ints] | None = None

    def cuts(self, grid: Floats) -> Ints:
        """For each row, how many candidates flag it. Every risk, group and price asks about the same grid."""
        if self._located is None or self._located[0] is not grid:
            self._located = grid, locate(grid, self.scores)
        return self._located[1]

    def landmarks(self, rows: Rows) -> Floats:
        return self.scores[rows]

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        return FlagLosses(constraint, self, self.cuts(grid))

    def cost(self, grid: Floats) -> Floats:
        return count_before(self.cuts(grid), len(grid)) / len(self.scores)

    def at_risk(self, constraint: Constraint) -> Bools:
        negative, positive = np.multiply(constraint.risk.loss, constraint.risk.event).sum(axis=0) > 0
        return np.where(self.truth, positive, negative)

    def trivial(self, grid: Floats, constraint: Constraint) -> Bools:
        return grid > self.scores.max() if constraint.risk.safe == "high" else grid <= self.scores.min()

    def futility(
        self, served: Scored, threshold: Floats, weights: Floats, constraints: Sequence[Constraint]
    ) -> str | None:
        flagged, recall = float(np.mean(served.scores >= threshold[0])), self.recall(threshold, weights)
        ends = {each.risk.safe for each in constraints}
        if "high" in ends and recall is not None and recall[0] < NEXT_TO_NONE:
            return f"its estimated recall is {recall[0]:.2%}"
        return f"it flags {flagged:.1%} of the rows" if "low" in ends and flagged > 1 - NEXT_TO_NONE else None

    def recall(self, grid: Floats, weights: Floats) -> Floats | None:
        mass = weights.compress(self.truth)
        return count_from(self.scores.compress(self.truth), grid, mass) / mass.sum() if mass.any() else None


@dataclass(frozen=True)
class Flag(Rule):
    kind = "flag"
    price = "flag rate"
    has_recall = True

    probabilities: bool
    """Whether the scores lie in [0, 1]."""

    @classmethod
    def of(cls, source: Table, request: Request) -> Self:
        name = request.only_score()
        if not source.find(name) and (several := list(source.match(name).values())):
            raise InputError(
                f"score={name!r} has {len(several):,} columns, but this rule needs the positive class's "
                f"alone: score={several[-1]!r} if that is the last, as in predict_proba(X)[:, 1]."
            )
        column = source.require(name, "score")
        return cls((column,), are_probabilities(source.numbers(column)))

    def read(self, table: Table, labels: Labels | None) -> ScoredFlags:
        positive = None
        if labels:
            column = table.require(labels.column, "label")
            positive = binary_labels(table, column, labels.positive, strict=labels.strict)
        return ScoredFlags(table.numbers(*self._present(table)), positive, self.probabilities)

    def decide(self, table: Table, threshold: Any) -> Bools:
        return self.read(table, None).scores >= np.ravel(threshold)

    def describe(self, threshold: Any) -> str:
        return f"Flag the rows with {self.columns[0]} ≥ {threshold!r}"

    def on_probabilities(self) -> bool:
        return self.probabilities

    def positive_class(self, source: Table, labels: Labels) -> Any:
        return positive_label(source, source.require(labels.column, "label"), labels.positive)

    def check(self, scored: Scored, source: Table, labels: Labels) -> None:
        check_flags(self.columns[0], scored.scores, scored.truth)

    def secondary(self, constraints: Sequence[Constraint]) -> str:
        """The error that the constraints push up."""
        return "fpr" if all(each.risk.safe == "low" for each in constraints) else "fnr"

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        positive = self.read(table, labels).truth
        return (~decisions[positive] if name == "fnr" else decisions[~positive]).astype(float)
