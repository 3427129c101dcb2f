"""Regression intervals: [lower − threshold·spread, upper + threshold·spread]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert._search import locate
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import Block, Labels, Losses, Request, Rule, Scored
from shiftcert.rules.risks import Constraint


class IntervalLosses(Losses):
    """The loss is 1 until the threshold reaches the row's residual."""

    cuts: Ints

    def __init__(self, constraint: Constraint, residuals: Floats, grid: Floats) -> None:
        super().__init__(constraint)
        self.cuts = len(grid) - locate(-grid[::-1], -residuals)

    def kinds(self) -> Ints:
        return self.cuts

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return (at[:, None] < self.cuts[rows]) - self.alpha, 1.0


class ScoredIntervals(Scored):
    def __init__(self, lower: Floats, upper: Floats, spread: Floats, truth: Floats | None) -> None:
        self.scores, self.lower, self.upper, self.spread = lower / 2 + upper / 2, lower, upper, spread
        self.truth = np.empty(0) if truth is None else truth
        self.residuals = np.empty(0) if truth is None else np.maximum(lower - truth, truth - upper) / spread

    def landmarks(self, rows: Rows) -> Floats:
        return self.residuals[rows]

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        return IntervalLosses(constraint, self.residuals, grid)

    def cost(self, grid: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.maximum(np.mean(self.upper - self.lower) + 2 * grid * self.spread.mean(), 0)

    def futility(
        self, served: Scored, threshold: Floats, weights: Floats, constraints: Sequence[Constraint]
    ) -> str | None:
        width, span = float(served.cost(threshold)[0]), float(np.ptp(self.truth))
        return (
            f"its mean width is {width:.4g}, and all labels lie within {span:.4g}"
            if width > span > 0
            else None
        )


@dataclass(frozen=True)
class Interval(Rule):
    """`columns` holds one prediction or a pair of quantiles, and then the spread if `scaled`."""

    kind = "interval"
    price = "mean width"

    scaled: bool

    @classmethod
    def of(cls, source: Table, request: Request) -> Self:
        if not 1 <= len(request.score) <= 2:
            raise InputError(f"score is {list(request.score)}. Give one prediction, or two quantile columns.")
        scale = [source.require(request.spread, "spread")] if request.spread else []
        return cls((*(source.require(name, "score") for name in request.score), *scale), scaled=bool(scale))

    def read(self, table: Table, labels: Labels | None) -> ScoredIntervals:
        ends = [table.numbers(name) for name in self._present(table)]
        spread = ends.pop() if self.scaled else np.ones(len(table))
        if spread.min() <= 0:
            rule = "but a spread must be above zero. Add a small constant to it"
            table.reader(self.columns[-1]).refuse(int(np.argmax(spread <= 0)), rule)
        truth = table.numbers(table.require(labels.column, "label")) if labels else None
        return ScoredIntervals(ends[0], ends[-1], spread, truth)

    def decide(self, table: Table, threshold: Any) -> Floats:
        """Each row's lower and upper end. A negative threshold narrows a pair to its midpoint at most."""
        scored = self.read(table, None)
        margin = np.ravel(threshold) * scored.spread
        ends = (
            np.minimum(scored.lower - margin, scored.scores),
            np.maximum(scored.upper + margin, scored.scores),
        )
        return np.column_stack(ends)

    def describe(self, threshold: Any) -> str:
        ends = self.columns[:-1] if self.scaled else self.columns
        margin = f"{threshold!r} × {self.columns[-1]}" if self.scaled else repr(threshold)
        if len(ends) == 1:
            return f"Predict the interval {ends[0]} ± {margin}"
        return f"Predict the interval from {ends[0]} to {ends[1]}, widened at each end by {margin}"

    def scales(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self.columns]

    def check(self, scored: Scored, source: Table, labels: Labels) -> None:
        ends = self.read(source, None)
        if np.mean(ends.lower > ends.upper) > 0.5:
            lower, upper = self.columns[:2]
            raise InputError(f"Column {lower!r} is mostly above {upper!r}. Name the lower quantile first.")

    def as_columns(self, decisions: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return {"lower": decisions[:, 0], "upper": decisions[:, 1]}

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        return decisions[:, 1] - decisions[:, 0]
