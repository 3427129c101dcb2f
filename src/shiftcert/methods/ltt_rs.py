"""Learn-then-Test after rejection sampling (Park et al.; Almeida et al., Theorem 6)."""

from dataclasses import dataclass

from shiftcert._random import stream
from shiftcert.methods.base import Problem
from shiftcert.methods.evidence import Evidence
from shiftcert.methods.ltt import unweighted_evidence
from shiftcert.methods.weight_bound import BoundedMethod


@dataclass(frozen=True)
class RejectionSampling(BoundedMethod):
    """The rows with U ≤ w/B, for uniform U, are a sample of the target."""

    def unguarded(self, problem: Problem) -> Evidence:
        weights, rows = problem.weights, problem.source_rows.tested
        uniform = stream(problem.seed, "rejection").random(len(weights.source))
        accepted = uniform < weights.source / self.bound(weights)
        return self.noted(unweighted_evidence(self, problem, rows[accepted[rows]]), weights)
