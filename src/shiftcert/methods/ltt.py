"""Learn-then-Test on rows that are taken to be a sample of the target (Angelopoulos et al.)."""

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.sweep import Sample
from shiftcert.methods.testing import evidence_from
from shiftcert.methods.units import Units
from shiftcert.rules import Block


def plain_evidence(problem: Problem, rows: Ints, approximations: tuple[str, ...] = ()) -> Evidence:
    """Gaffke's test equals Clopper and Pearson's on losses of 0 or 1, and the latter needs only counts."""
    losses, settings = problem.source, problem.settings

    def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        return problem.inflated(z), event

    sample, charge = problem.source_sample(terms, rows), problem.uncovered_charge()
    name, margin = settings.p_value or "gaffke", settings.weight_margin
    if losses.binary and margin == 1 and name in ("gaffke", "clopper-pearson"):
        return _counted(problem, sample, charge, approximations)
    low, high = margin * (losses.low - losses.alpha), margin * (losses.high - losses.alpha)
    return evidence_from(Units([sample], low, high, charge, settings.seed), problem, name, approximations)


def _counted(problem: Problem, sample: Sample, charge: Floats, approximations: tuple[str, ...]) -> Evidence:
    losses, moments, n = problem.source, sample.merged(problem.source.kinds()).moments, len(sample.rows)
    span, gap = losses.high - losses.low, losses.alpha - losses.low
    # These are sums of whole numbers in double precision, so rounding restores them exactly.
    trials = np.rint(n * moments.mass)
    counts = np.rint((n * moments.mean + gap * trials) / span)
    level = np.maximum((gap - charge / np.maximum(moments.mass, 1e-12)) / span, 0)

    def upper(at: int, delta: float) -> float:
        bound = stats.binomial_upper(counts[at], trials[at], delta)
        return float((bound * span - gap) * moments.mass[at] + charge[at])

    def rows_needed(at: int, delta: float) -> float:
        from scipy.optimize import brentq
        from scipy.special import betaincc

        def surplus(factor: float) -> float:
            return betaincc(factor * counts[at] + 1, factor * (trials[at] - counts[at]), level[at]) - delta

        if counts[at] >= level[at] * trials[at] or surplus(1e12) > 0:
            return np.inf
        return brentq(surplus, 1, 1e12, xtol=1e-12) if surplus(1) > 0 else 1.0

    p_values = stats.PValues.of(stats.binomial_tail(counts, trials, level))
    stderr = np.sqrt(moments.variance / max(n, 1))
    return Evidence(
        moments.mean + charge, stderr, moments.mass, p_values, upper, rows_needed, sample, approximations
    )


METHOD = Method(
    lambda problem: plain_evidence(problem, problem.source_rows.tested),
    frozenset({"p_value", "permutations"}),
    weighted=False,
    needs_shift=False,
)
