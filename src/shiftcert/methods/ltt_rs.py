"""Learn-then-Test after rejection sampling (Park et al.; Almeida et al., Theorem 6)."""

from shiftcert._random import stream
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.bound import OPTIONS, bounded
from shiftcert.methods.ltt import plain_evidence


def evidence(problem: Problem) -> Evidence:
    """The rows with U ≤ w/B, for uniform U, are a sample of the target."""
    limit, rows = bounded(problem), problem.source_rows.tested
    uniform = stream(problem.settings.seed, "rejection").random(len(limit.weights))
    accepted = uniform < limit.weights / limit.bound
    return plain_evidence(problem, rows[accepted[rows]], limit.approximations)


METHOD = Method(evidence, OPTIONS | {"p_value", "permutations"})
