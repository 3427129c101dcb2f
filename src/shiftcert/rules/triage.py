"""Approve the low scores, block the high ones, and send those between to review.

Blocking is flagging at the upper threshold, and approving is not flagging at the lower one. So each risk of a
flag belongs to one of the two thresholds, and is tested over the same grid as for a flag. A 2-D grid holds
pairs of thresholds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import NEXT_TO_NONE, Choice, Labels, Losses, Request, Scored, count_from
from shiftcert.rules.flags import Flag, FlagLosses, ScoredFlags
from shiftcert.rules.risks import WRONG, Constraint

APPROVE, BLOCK = 0, 1
DECISIONS = np.array(["approve", "review", "block"], dtype=object)
PATH = 400
"""About this many pairs of thresholds are shown."""


def _threshold_of(constraint: Constraint) -> int:
    return APPROVE if constraint.risk.safe == "low" else BLOCK


class PairLosses(FlagLosses):
    """The losses of given pairs, by which a certificate is judged later. They lie in no order."""

    predictions_cut = False

    def __init__(self, constraint: Constraint, scored: ScoredFlags, pairs: Floats) -> None:
        super().__init__(constraint, scored, None)
        self.starts, self.ends = pairs[:, _threshold_of(constraint)], np.full(len(pairs), np.inf)
        if constraint.risk.capacity:
            self.starts, self.ends = pairs.T

    def _flagged(self, rows: Rows, at: Ints) -> Ints:
        scores = self.scored.scores[rows]
        return ((self.starts[at, None] <= scores) & (scores < self.ends[at, None])).astype(np.intp)


class ScoredTriage(ScoredFlags):
    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        return PairLosses(constraint, self, grid) if grid.ndim == 2 else super().losses(constraint, grid)

    def _shares_from(self, pairs: Floats) -> Floats:
        """The share of the rows at or above each approve threshold, and each block threshold."""
        grid, places = np.unique(pairs, return_inverse=True)
        return count_from(self.scores, grid)[places.reshape(pairs.shape)].T / len(self.scores)

    def cost(self, grid: Floats) -> Floats:
        return np.subtract(*self._shares_from(grid))

    def other_prices(self, grid: Floats) -> dict[str, Floats]:
        unapproved, blocked = self._shares_from(grid)
        return {"approve rate": 1 - unapproved, "block rate": blocked}

    def choose(self, grid: Floats, passed: Sequence[Bools]) -> Choice | None:
        """The pair with the fewest rows between. Where the two would cross, one threshold serves as both."""
        block = np.flatnonzero(passed[BLOCK])
        approve = np.maximum.accumulate(np.where(passed[APPROVE], np.arange(len(grid)), -1))[block]
        approve, block = approve[approve >= 0], block[approve >= 0]
        if len(block) == 0:
            return None
        above = super().cost(grid)
        best = np.lexsort((block - approve, above[approve] - above[block]))[0]
        return int(approve[best]), int(block[best])

    def path(self, grid: Floats, choices: Sequence[Choice]) -> Ints:
        """From the widest band to none, by way of the choices."""
        stops = sorted({(0, len(grid) - 1), *choices}, key=lambda pair: (pair[0] - pair[1], pair))
        stops.append((sum(stops[-1]) // 2,) * 2)
        steps = [np.linspace(*ends, max(PATH // len(stops), 2)) for ends in pairwise(stops)]
        pairs = np.unique(np.sort(np.vstack(steps).round().astype(np.intp), axis=1), axis=0)
        above = super().cost(grid)[pairs]
        return pairs[np.lexsort((pairs[:, 0] - pairs[:, 1], above[:, 1] - above[:, 0]))]

    def futility(
        self, served: Scored, threshold: Floats, weights: Floats, constraints: Sequence[Constraint]
    ) -> str | None:
        reviewed = float(served.cost(threshold[None])[0])
        return f"it sends {reviewed:.1%} of the rows to review" if reviewed > 1 - NEXT_TO_NONE else None


@dataclass(frozen=True)
class Triage(Flag):
    kind = "triage"
    price = "review rate"
    has_recall = False
    threshold_names = ("approve", "block")

    @classmethod
    def of(cls, source: Table, request: Request) -> Self:
        risks = [each for each in request.constraints if not each.risk.capacity]
        if odd := [each.name for each in risks if each.risk.loss == WRONG]:
            raise InputError(
                f"{odd[0]} has no meaning where rows go to review. Give precision and npv in its place."
            )
        for missing in {APPROVE, BLOCK} - set(map(_threshold_of, risks)):
            raise InputError(
                f"Nothing binds the {cls.threshold_names[missing]} threshold. rule='triage' needs fpr, fdr, "
                "precision or specificity for the rows that it blocks, and fnr, recall or npv for those "
                "that it approves."
            )
        return super().of(source, request)

    def read(self, table: Table, labels: Labels | None) -> ScoredTriage:
        flags = super().read(table, labels)
        return ScoredTriage(flags.scores, flags.truth, flags.probabilities)

    def threshold_of(self, constraint: Constraint) -> int:
        return _threshold_of(constraint)

    def decide(self, table: Table, threshold: Any) -> NDArray[Any]:
        reached = self.read(table, None).scores[:, None] >= np.reshape(threshold, (-1, 2))
        return DECISIONS[reached.sum(axis=1)]

    def describe(self, threshold: Any) -> str:
        approve, block = threshold if isinstance(threshold, tuple) else (threshold, threshold)
        closed, score = isinstance(threshold, tuple) and approve == block, self.columns[0]
        return (
            f"Approve the rows with {score} < {approve!r}, block those with {score} ≥ {block!r}, "
            f"{'which leaves none' if closed else 'and send the rest'} to review"
        )

    def candidates_at(self, grid: Floats) -> tuple[Any, ...]:
        return tuple(map(tuple, grid.tolist()))

    def name_of(self, candidate: Any) -> str:
        return f"approve < {candidate[APPROVE]}, block ≥ {candidate[BLOCK]}"

    def secondary(self, constraints: Sequence[Constraint]) -> str:
        return self.price

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        return np.equal(decisions, "review").astype(float)
