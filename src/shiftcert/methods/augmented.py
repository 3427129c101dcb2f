"""The default method. It is one of four procedures, by what is known of the weights."""

from dataclasses import dataclass, fields
from typing import Any

from shiftcert.errors import InputError, one_of
from shiftcert.methods.base import Method, Problem
from shiftcert.methods.clipped import Clipped
from shiftcert.methods.doubly_robust import DoublyRobust
from shiftcert.methods.evidence import Evidence
from shiftcert.methods.ltt import LearnThenTest
from shiftcert.methods.p_values import P_VALUES
from shiftcert.methods.source_only import SourceOnly
from shiftcert.weights import Weights

FEWEST_TARGET_ROWS = 60
"""Fewer would leave no pilot, and too few units to pass a test at the usual levels."""


@dataclass(frozen=True)
class Augmented(Method):
    needs_shift = False

    p_value: str = "gaffke"
    weight_bound: float | None = None
    bound_factor: float = 1.0
    outcome_model: Any = None

    def __post_init__(self) -> None:
        one_of("p_value", self.p_value, P_VALUES)

    def given(self, weights: Weights) -> Method:
        kind: type[Method]
        if not weights.exact:
            kind = DoublyRobust
        elif self.outcome_model is not None:
            raise InputError(
                "With method='augmented', outcome_model is used only when the weights are estimated."
            )
        elif not weights.corrects_shift and weights.sampling is None:
            kind = LearnThenTest
        else:
            kind = (
                SourceOnly if weights.target is None or len(weights.target) < FEWEST_TARGET_ROWS else Clipped
            )
        return kind(**{each.name: vars(self)[each.name] for each in fields(kind) if each.name in vars(self)})

    def evidence(self, problem: Problem) -> Evidence:
        return self.given(problem.weights).evidence(problem)
