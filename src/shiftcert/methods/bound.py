"""The weights and their bound B, for methods that use source rows alone."""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.methods.base import Problem
from shiftcert.weights.estimate import Weights

OPTIONS = frozenset({"weight_bound", "bound_factor"})
HOPELESS = 1e50
"""No sample passes under a larger bound either, and this one can be squared."""


@dataclass(frozen=True)
class Bounded:
    weights: Floats
    bound: float
    approximations: tuple[str, ...]


def bounded(problem: Problem) -> Bounded:
    """B is the stated bound, or else the largest weight seen, times γ (Almeida et al., appendix E).

    Estimated weights may pass a stated bound. B then rises, since cutting them would hide losses.
    """
    settings, weights = problem.settings, problem.weights
    if settings.weight_bound is not None:
        bound = settings.bound_factor * max(settings.weight_bound, float(weights.source.max()))
        return Bounded(weights.source, min(bound, HOPELESS), about_overlap(weights))
    bound = settings.bound_factor * max(_largest_seen(weights), float(np.finfo(float).tiny))
    note = f"No weight in the population is above {bound:.3g}, a bound read off the rows."
    return Bounded(weights.source, min(bound, HOPELESS), (note, *about_overlap(weights)))


def _largest_seen(weights: Weights) -> float:
    """Known weights at target rows count too, except those so large that the row is charged as uncovered."""
    largest = weights.source.max()
    if weights.origin == "given" and weights.target is not None:
        uncovered = weights.target[weights.uncovered_rows]
        floor = uncovered[uncovered > largest].min(initial=np.inf)
        largest = weights.target[weights.target < floor].max(initial=largest)
    return float(largest)


def about_overlap(weights: Weights) -> tuple[str, ...]:
    """The charge for uncovered rows rests on their share in a sample."""
    note = "The share of the target that the source does not cover is as estimated."
    return (note,) if weights.uncovered > 0 and weights.origin == "given" else ()
