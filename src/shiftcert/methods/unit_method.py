"""What the methods that test independent units have in common."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.errors import one_of
from shiftcert.methods.base import Method, Problem
from shiftcert.methods.ceiling import Ceiling
from shiftcert.methods.evidence import Estimator, Evidence
from shiftcert.methods.exact import unit_evidence
from shiftcert.methods.guard import guarded
from shiftcert.methods.p_values import MONOTONE, P_VALUES
from shiftcert.methods.units import Units


@dataclass(frozen=True)
class UnitMethod(Method):
    p_value: str = "gaffke"
    permutations: int = 1

    def __post_init__(self) -> None:
        one_of("p_value", self.p_value, P_VALUES)

    @abstractmethod
    def unguarded(self, problem: Problem) -> Evidence: ...

    def evidence(self, problem: Problem) -> Evidence:
        found = self.unguarded(problem)
        return guarded(problem, found) if self.p_value == "normal" else found

    @property
    def monotone(self) -> bool:
        return self.p_value in MONOTONE

    def test(
        self,
        problem: Problem,
        terms: Estimator,
        low: Floats | float,
        high: Floats | float,
        ceiling: Ceiling | None = None,
    ) -> Evidence:
        """Test an estimator whose units, without its offset, lie between `low` and `high`."""
        units = Units(terms, low, high, problem.seed, ceiling, problem.cache_terms)
        found = unit_evidence(units, self.p_value, problem.delta, self.permutations)
        return found if problem.source.conditional else replace(found, mass=np.ones(problem.candidates))
