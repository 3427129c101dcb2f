"""The weights and their bound B, for methods that use source rows alone."""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.errors import InputError
from shiftcert.methods.base import Problem
from shiftcert.weights.estimate import upper_weights

OPTIONS = frozenset({"weight_bound", "bound_factor"})


@dataclass(frozen=True)
class Bounded:
    weights: Floats
    bound: float
    approximations: tuple[str, ...]


def bounded(problem: Problem, weights: Floats | None = None) -> Bounded:
    """B is the stated bound, or else the largest weight seen, times the factor γ of Almeida et al., appendix E."""
    settings, weights = problem.settings, problem.weights.source if weights is None else weights
    bound = settings.weight_bound
    notes: tuple[str, ...] = ()
    if bound is None or settings.weight_bins:
        bound = float(weights.max())
        notes = (
            f"No weight in the population is above {settings.bound_factor * bound:.3g}, a bound read off the rows.",
        )
    if problem.weights.uncovered > 0 and problem.weights.origin == "given":
        notes += ("The share of the target that the source does not cover is as estimated.",)
    bound *= settings.bound_factor
    return Bounded(np.minimum(weights, bound), max(bound, np.finfo(float).tiny), notes)


def with_upper_weights(problem: Problem) -> tuple[Problem, Floats]:
    """Park et al.'s upper bounds in place of the weights. They take half of δ."""
    problem = replace(problem, delta=problem.delta / 2)
    upper = upper_weights(problem.weights, problem.settings, problem.delta)
    if np.isinf(upper).any():
        bins = problem.settings.weight_bins
        raise InputError(
            f"With weight_bins={bins}, a bin has too few source rows to bound its weight. Use fewer bins."
        )
    return problem, upper
