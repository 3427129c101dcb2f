"""PredSet-1Step (Qiu et al.): the cross-fitted one-step estimator and its Wald bound."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from shiftcert import stats
from shiftcert._arrays import Ints, Rows
from shiftcert.methods.base import Method, Problem
from shiftcert.methods.evidence import Estimator, Evidence, Width, growth
from shiftcert.methods.guard import guarded
from shiftcert.methods.label_model import PRODUCT_OF_ERRORS, Forecast, cross_fitted
from shiftcert.methods.p_values import NORMAL
from shiftcert.methods.per_threshold import per_threshold
from shiftcert.methods.sample import Sample
from shiftcert.rules import Block
from shiftcert.weights import Weights


@dataclass(frozen=True)
class OneStep(Method):
    needs_target = True
    asymptotic = True

    outcome_model: Any = None
    per_threshold: bool = False

    @property
    def grid_size(self) -> int:
        return 100 if self.per_threshold else super().grid_size

    def approximations(self, weights: Weights) -> Iterator[str]:
        if not weights.exact:
            yield PRODUCT_OF_ERRORS

    def forecasts(self, problem: Problem) -> tuple[Forecast, Forecast]:
        """One label model for all candidates, unless the user asks otherwise or brings the loss."""
        separate = self.per_threshold or problem.source.constraint.custom is not None
        return (per_threshold if separate else cross_fitted)(problem, self.outcome_model)

    def evidence(self, problem: Problem) -> Evidence:
        return wald_evidence(problem, *self.forecasts(problem))


def wald_evidence(
    problem: Problem, source: Forecast, target: Forecast, *, corrected: bool = True
) -> Evidence:
    """ψ = mean_target Q + mean_source w·(z − Q), which is the average over folds, weighted by their size.

    Unless `corrected`, the second term is left out wherever that does not lower the estimate.
    """
    terms = one_step_terms(problem, source, target)
    left, right = terms.samples["source"], terms.samples["target"]
    a, b = left.moments, right.moments
    excess, mass = terms.mean - (0 if corrected else np.minimum(a.mean, 0)), terms.mass
    # The influence function is w·(z − Q) on source rows, and Q − ψ on target rows.
    stderr = np.sqrt(a.square / len(left.rows) + (b.variance + a.mean**2) / len(right.rows))
    p_values = stats.PValues.of(ndtr(excess / np.maximum(stderr, 1e-100)))

    def upper(at: int, delta: float) -> float:
        return float(excess[at] - ndtri(delta) * stderr[at])

    def wald_growth(at: int, delta: float) -> float:
        return growth(excess[at], -ndtri(delta) * stderr[at], 0, len(left.rows), delta)

    width = Width(float(-ndtri(problem.delta)), np.zeros(problem.candidates))
    found = Evidence(excess, stderr, mass, p_values, upper, wald_growth, width, terms.samples, (), (NORMAL,))
    return guarded(problem, found)


def one_step_terms(
    problem: Problem, source: Forecast, target: Forecast, *, bounded: bool = False
) -> Estimator:
    """w·(z − Q) on the source, and Q on the target. Uncovered rows count as the worst case.

    That is over all labels, or if `bounded` over those that `Losses.uncovered` allows.
    """
    losses, weights, on_target = problem.source, problem.weights, problem.target
    assert on_target is not None
    assert problem.pair is not None
    if (key := ("uncovered", weights)) not in problem.models:  # One mask serves every group.
        problem.models[key] = np.isin(np.arange(len(problem.pair.target)), weights.uncovered_rows)
    uncovered = problem.models[key]

    def source_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        forecast, mass = source.expected(rows, at)
        return problem.shift.inflated(weights.source[rows] * (z - forecast)), weights.source[rows] * (
            event - mass
        )

    def target_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        forecast, mass = target.expected(rows, at)
        if uncovered[rows].any():
            worst = (
                on_target.uncovered(rows, at, target.response(rows, at))
                if bounded
                else on_target.worst(rows, at)
            )
            forecast = np.where(uncovered[rows], worst, forecast)
        return forecast, mass

    samples = {
        "source": Sample(source_terms, problem.source_rows.tested, problem.candidates, source.cuts),
        "target": Sample(target_terms, problem.target_rows.tested, problem.candidates, target.cuts),
    }
    unvisited = max(weights.uncovered - float(uncovered.mean()), 0)
    return Estimator(samples, np.full(problem.candidates, unvisited * (losses.high - losses.low)))
