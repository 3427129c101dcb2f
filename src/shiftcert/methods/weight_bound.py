"""The bound B on the weights, for the methods that test source rows alone."""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert.methods.evidence import Evidence
from shiftcert.methods.unit_method import UnitMethod
from shiftcert.weights import Weights

LARGEST_BOUND = 1e50
"""No sample passes under a larger bound either, and this one can be squared."""


@dataclass(frozen=True)
class BoundedMethod(UnitMethod):
    weight_bound: float | None = None
    bound_factor: float = 1.0

    def bound(self, weights: Weights) -> float:
        """The stated bound, or else the largest weight seen, times γ (Almeida et al., appendix E).

        Estimated weights may pass a stated bound. B then rises, since truncating them would hide losses.
        """
        seen = weights.largest if self.weight_bound is None else float(weights.source.max())
        return min(
            self.bound_factor * max(self.weight_bound or float(np.finfo(float).tiny), seen), LARGEST_BOUND
        )

    def noted(self, found: Evidence, weights: Weights) -> Evidence:
        """The evidence, with what it takes for granted about the bound and the overlap."""
        note = f"No weight in the population is above {self.bound(weights):.3g}, a bound read off the rows."
        notes = (*(note,) * (self.weight_bound is None), *weights.approximations(), *found.approximations)
        return replace(found, approximations=notes)
