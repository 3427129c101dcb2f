"""Learn-then-Test on rows that are taken to be a sample of the target (Angelopoulos et al.)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.base import Method, Problem
from shiftcert.methods.evidence import Estimator, Evidence, Width
from shiftcert.methods.sample import Sample
from shiftcert.methods.source_only import SourceOnly
from shiftcert.methods.unit_method import UnitMethod
from shiftcert.rules import Block
from shiftcert.weights import Weights


@dataclass(frozen=True)
class LearnThenTest(UnitMethod):
    """The units are the centred losses z."""

    weighted = False
    needs_shift = False

    def given(self, weights: Weights) -> Method:
        """A source that was sampled unevenly stands for its population only with its sample weights."""
        return self if weights.sampling is None else SourceOnly(self.p_value, self.permutations)

    def unguarded(self, problem: Problem) -> Evidence:
        return unweighted_evidence(self, problem, problem.source_rows.tested)


def unweighted_evidence(method: UnitMethod, problem: Problem, rows: Ints) -> Evidence:
    """Gaffke's test equals Clopper and Pearson's on losses of 0 or 1, and the latter needs only counts."""
    losses, margin = problem.source, problem.shift.weight_margin

    def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        return problem.shift.inflated(z), event

    sample, offset = problem.source_sample(terms, rows), problem.uncovered_excess()
    if losses.binary and margin == 1 and method.p_value in ("gaffke", "clopper-pearson"):
        return _binomial(problem, sample, offset)
    low, high = margin * (losses.low - losses.alpha), margin * (losses.high - losses.alpha)
    return method.test(problem, Estimator({"source": sample}, offset), low, high)


def _binomial(problem: Problem, sample: Sample, offset: Floats) -> Evidence:
    losses, moments, n = problem.source, sample.merged(problem.source.kinds()).moments, len(sample.rows)
    span, gap = losses.high - losses.low, losses.alpha - losses.low
    # These are sums of whole numbers in double precision, so rounding restores them exactly.
    trials = np.rint(n * moments.mass)
    counts = np.rint((n * moments.mean + gap * trials) / span)
    level = np.maximum((gap - offset / np.maximum(moments.mass, 1e-12)) / span, 0)

    def upper(at: int, delta: float) -> float:
        bound = stats.binomial_upper(counts[at], trials[at], delta)
        return float((bound * span - gap) * moments.mass[at] + offset[at])

    def growth(at: int, delta: float) -> float:
        from scipy.optimize import brentq
        from scipy.special import betaincc

        def surplus(factor: float) -> float:
            return betaincc(factor * counts[at] + 1, factor * (trials[at] - counts[at]), level[at]) - delta

        if counts[at] >= level[at] * trials[at] or surplus(1e12) > 0:
            return np.inf
        return brentq(surplus, 1, 1e12, xtol=1e-12) if surplus(1) > 0 else 1.0

    p_values = stats.PValues.of(stats.binomial_tail(counts, trials, level))
    stderr = np.sqrt(moments.variance / max(n, 1))
    # The bound counts one more loss. The losses' own skew adds (quantile² − 1)/3 of another (Cornish–Fisher).
    quantile = float(-ndtri(problem.delta))
    width = Width(quantile, (span - gap) * (1 + (quantile**2 - 1) / 3 * counts / (counts + 3)) / max(n, 1))
    return Evidence(
        moments.mean + offset, stderr, moments.mass, p_values, upper, growth, width, {"source": sample}
    )
