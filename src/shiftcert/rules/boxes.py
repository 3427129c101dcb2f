"""Intervals for several regression outputs, which share one threshold. A row is missed if any output is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats, Rows
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import Labels, Losses, Request, Rule, Scored, class_columns, columns_for
from shiftcert.rules.intervals import Interval, IntervalLosses, ScoredIntervals
from shiftcert.rules.risks import Constraint


class ScoredBoxes(Scored):
    def __init__(self, outputs: dict[str, ScoredIntervals]) -> None:
        self.outputs = outputs
        self.scores = np.column_stack([each.scores for each in outputs.values()])
        self.truth = np.column_stack([each.truth for each in outputs.values()])
        self.residuals = np.max([each.residuals for each in outputs.values()], axis=0)

    def landmarks(self, rows: Rows) -> Floats:
        return self.residuals[rows]

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        return IntervalLosses(constraint, self.residuals, grid)

    def cost(self, grid: Floats) -> Floats:
        return np.mean([each.cost(grid) for each in self.outputs.values()], axis=0)

    def futility(
        self, served: Scored, threshold: Floats, weights: Floats, constraints: Sequence[Constraint]
    ) -> str | None:
        assert isinstance(served, ScoredBoxes)
        for name, each in self.outputs.items():
            if why := each.futility(served.outputs[name], threshold, weights, constraints):
                return f"for the output {name!r}, {why}. Outputs in different units each need a spread"
        return None


@dataclass(frozen=True)
class Box(Rule):
    """`columns` holds the columns of each output's `Interval` in turn."""

    kind = "box"
    price = "mean width"

    outputs: tuple[str, ...]
    scaled: bool

    @classmethod
    def of(cls, source: Table, request: Request) -> Self:
        if len(request.score) > 2:
            raise InputError(f"score is {list(request.score)}. Give one pattern, or two for quantiles.")
        outputs = tuple(class_columns(source, request.score[0], "score", "output"))
        patterns = [(each, "score") for each in request.score] + [(request.spread, "spread")]
        found = [columns_for(outputs, source, each, role, "output") for each, role in patterns if each]
        columns = tuple(name for own in zip(*found, strict=True) for name in own)
        return cls(columns, outputs, scaled=bool(request.spread))

    def _intervals(self) -> list[Interval]:
        columns = np.reshape(self.columns, (len(self.outputs), -1)).tolist()
        return [Interval(tuple(own), self.scaled) for own in columns]

    def label_columns(self, table: Table, label: str) -> list[str]:
        return columns_for(self.outputs, table, label, "label", "output")

    def read(self, table: Table, labels: Labels | None) -> ScoredBoxes:
        own = map(Labels, self.label_columns(table, labels.column)) if labels else [None] * len(self.outputs)
        found = (each.read(table, truth) for each, truth in zip(self._intervals(), own, strict=True))
        return ScoredBoxes(dict(zip(self.outputs, found, strict=True)))

    def decide(self, table: Table, threshold: Any) -> Floats:
        """A rows × outputs × 2 array of lower and upper ends."""
        return np.stack([each.decide(table, threshold) for each in self._intervals()], axis=1)

    def describe(self, threshold: Any) -> str:
        others = len(self.outputs) - 1
        rest = "the other output" if others == 1 else f"the {others} other outputs"
        return f"{self._intervals()[0].describe(threshold)}, and likewise for {rest}, to cover all at once"

    def scales(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self.columns]

    def check(self, scored: Scored, source: Table, labels: Labels) -> None:
        for each in self._intervals():
            each.check(scored, source, labels)

    def as_columns(self, decisions: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return {
            f"{end}_{output}": values
            for index, (output, each) in enumerate(zip(self.outputs, self._intervals(), strict=True))
            for end, values in each.as_columns(decisions[:, index]).items()
        }

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        return np.ptp(decisions, axis=2).mean(axis=1)
