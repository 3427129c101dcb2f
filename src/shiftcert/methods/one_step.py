"""PredSet-1Step (Qiu et al.): the cross-fitted one-step estimator and its Wald bound."""

import numpy as np
from scipy.special import ndtr, ndtri

from shiftcert import stats
from shiftcert._arrays import Ints, Rows
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.guard import guarded
from shiftcert.methods.outcome import Forecast, cross_fitted
from shiftcert.methods.per_threshold import per_threshold
from shiftcert.methods.sweep import Sample
from shiftcert.methods.testing import growth
from shiftcert.rules import Block

OPTIONS = frozenset({"outcome_model", "per_threshold", "folds"})


def forecasts(problem: Problem) -> tuple[Forecast, Forecast]:
    """One label model for all candidates, unless the user asks otherwise or the loss is the user's own."""
    separate = problem.settings.per_threshold or problem.source.constraint.custom is not None
    return per_threshold(problem) if separate else cross_fitted(problem)


def wald_evidence(
    problem: Problem, source: Forecast, target: Forecast, *, corrected: bool = True
) -> Evidence:
    """ψ = mean_target Q + mean_source w·(z − Q), which is the average over folds, weighted by their size.

    Unless `corrected`, the second term is left out wherever that does not lower the estimate.
    """
    left, right, missed = _samples(problem, source, target)
    a, b = left.moments, right.moments
    excess, mass = b.mean + missed + (a.mean if corrected else np.maximum(a.mean, 0)), b.mass + a.mass
    # The influence function is w·(z − Q) on source rows, and Q − ψ on target rows.
    stderr = np.sqrt(a.square / len(left.rows) + (b.variance + a.mean**2) / len(right.rows))
    p_values = stats.PValues.of(ndtr(excess / np.maximum(stderr, 1e-100)))

    def upper(at: int, delta: float) -> float:
        return float(excess[at] - ndtri(delta) * stderr[at])

    def rows_needed(at: int, delta: float) -> float:
        return growth(excess[at], -ndtri(delta) * stderr[at], 0, len(left.rows), delta)

    note = "The normal approximation is accurate at this sample size."
    return guarded(problem, Evidence(excess, stderr, mass, p_values, upper, rows_needed, left, (note,)))


def _samples(problem: Problem, source: Forecast, target: Forecast) -> tuple[Sample, Sample, float]:
    """The terms w·(z − Q) and Q, and a charge for uncovered rows that the overlap check did not visit."""
    losses, weights, on_target = problem.source, problem.weights, problem.target
    assert on_target is not None
    assert problem.pair is not None
    uncovered = np.zeros(len(problem.pair.target), dtype=bool)
    uncovered[weights.uncovered_rows] = True

    def source_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        guess, mass = source.expected(rows, at)
        return problem.inflated(weights.source[rows] * (z - guess)), weights.source[rows] * (event - mass)

    def target_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        guess, mass = target.expected(rows, at)
        return np.where(uncovered[rows], on_target.worst(rows, at), guess), mass

    return (
        Sample(source_terms, problem.source_rows.tested, problem.candidates, source.cuts),
        Sample(target_terms, problem.target_rows.tested, problem.candidates, target.cuts),
        max(weights.uncovered - float(uncovered.mean()), 0) * (losses.high - losses.low),
    )


METHOD = Method(
    lambda problem: wald_evidence(problem, *forecasts(problem)),
    OPTIONS,
    "normal",
    needs_target=True,
    asymptotic=True,
)
