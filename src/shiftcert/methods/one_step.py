"""PredSet-1Step (Qiu et al.): the cross-fitted one-step estimator and its Wald bound."""

import numpy as np
from scipy.special import ndtr, ndtri

from shiftcert import stats
from shiftcert._arrays import Ints, Rows
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.outcome import Forecast, cross_fitted
from shiftcert.methods.per_threshold import per_threshold
from shiftcert.methods.sweep import Sample
from shiftcert.methods.units import growth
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
    losses, weights = problem.source, problem.weights
    assert problem.target is not None
    worst, uncovered = (
        problem.target.worst,
        np.zeros(len(problem.pair.target) if problem.pair else 0, dtype=bool),
    )
    uncovered[weights.uncovered_rows] = True
    missed = max(weights.uncovered - uncovered.mean(), 0) * (losses.high - losses.low)

    def source_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        (z, event), (guess, mass), w = (
            losses.observed(rows, at),
            source.expected(rows, at),
            weights.source[rows],
        )
        return problem.inflated(w * (z - guess)), w * (event - mass)

    def target_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        guess, mass = target.expected(rows, at)
        return np.where(uncovered[rows], worst(rows, at), guess), mass

    left = Sample(source_terms, problem.source_rows.tested, problem.candidates, source.cuts)
    right = Sample(target_terms, problem.target_rows.tested, problem.candidates, target.cuts)
    a, b = left.moments, right.moments
    excess = b.mean + missed + (a.mean if corrected else np.maximum(a.mean, 0))
    # The influence function is w·(z − Q) on source rows, and Q − ψ on target rows.
    stderr = np.sqrt(a.square / len(left.rows) + (b.variance + a.mean**2) / len(right.rows))
    wald = np.where(stderr > 0, ndtr(excess / np.maximum(stderr, 1e-300)), excess >= 0)
    no_loss, trials = _without_losses(problem)
    rate = (losses.alpha - losses.low) / (losses.high - losses.low)
    p_values = np.maximum(wald, np.where(no_loss, stats.binomial_tail(0 * trials, trials, rate), 0))

    def upper(at: int, delta: float) -> float:
        exact = (stats.binomial_upper(0, trials[at], delta) - rate) * (losses.high - losses.low) * mass[at]
        return float(max(excess[at] - ndtri(delta) * stderr[at], exact if no_loss[at] else -np.inf))

    def rows_needed(at: int, delta: float) -> float:
        exact = np.log(delta) / np.log1p(-rate) / max(trials[at], 1) if no_loss[at] else 0
        return max(growth(excess[at], -ndtri(delta) * stderr[at], 0, len(left.rows), delta), exact)

    mass, note = b.mass + corrected * a.mass, "The normal approximation is accurate at this sample size."
    return Evidence(excess, stderr, mass, stats.PValues.of(p_values), upper, rows_needed, left, (note,))


def _without_losses(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The candidates at which no loss was seen, and the effective number of rows in their event.

    A Wald bound would certify those from three rows, so they must pass the exact binomial test as well.
    """
    losses, weights, rows = problem.source, problem.weights.source, problem.source_rows.tested

    def counted(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        lost = (
            z - problem.settings.label_margin * losses.spread(rows, at)
            > (losses.low - losses.alpha) * event + 1e-12
        )
        return weights[rows] * event, weights[rows] * lost

    found = problem.source_sample(counted).moments
    return found.mass == 0, np.floor(len(rows) * found.mean**2 / np.maximum(found.square, 1e-300) + 1e-6)


METHOD = Method(
    lambda problem: wald_evidence(problem, *forecasts(problem)),
    OPTIONS,
    "normal",
    needs_target=True,
    asymptotic=True,
)
