"""The weighted centred loss, for weights that are known on the source alone."""

from dataclasses import dataclass

from shiftcert.methods.base import Problem
from shiftcert.methods.evidence import Estimator, Evidence
from shiftcert.methods.weight_bound import BoundedMethod


@dataclass(frozen=True)
class SourceOnly(BoundedMethod):
    """The units are w·z, which have the mean E_target z and are at most B·sup z."""

    def unguarded(self, problem: Problem) -> Evidence:
        losses, weights = problem.source, problem.weights
        bound = self.bound(weights) * problem.shift.weight_margin
        low, high = (bound * (end - losses.alpha) for end in (losses.low, losses.high))
        terms = Estimator(
            {"source": problem.source_sample(problem.weighted(weights.source))}, problem.uncovered_excess()
        )
        return self.noted(self.test(problem, terms, low, high), weights)
