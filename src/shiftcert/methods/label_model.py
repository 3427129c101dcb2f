"""Label models: predictions q̂(x) of the centred loss, on source and target rows alike.

One model serves every candidate. It predicts the rule's response at a reference candidate near the answer,
and the odds that it finds there rescale what the scores themselves say at each other candidate.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert._random import some_rows, stream
from shiftcert.methods.base import Problem
from shiftcert.methods.sample import Sample
from shiftcert.rules import Block, Losses
from shiftcert.weights.learner import Task
from shiftcert.weights.logistic import expit, fit_logistic, logit
from shiftcert.weights.pair import TRAINING_ROWS
from shiftcert.weights.user_models import check_learner

FLOOR = 1e-4
REFERENCE = 0.85
"""The reference candidate's risk, as a share of what the level allows."""
FEWEST_TO_LEARN = 50
FEWEST_TO_FIX = 500
"""A pilot of this size places the reference so well that its forecast can serve every candidate."""
PRODUCT_OF_ERRORS = (
    "The weights are estimated. The product of their error and the label model's is small next to the noise."
)


@dataclass(frozen=True)
class Forecast:
    """A label model's view of one table."""

    losses: Losses
    response: Callable[[Rows, Ints], Floats]
    mass: Callable[[Rows, Ints], Floats]
    """The overall chance of the event."""
    cuts: Ints | None
    """If each row's terms change only once along the candidates, the index where they do."""
    reference: int | None = None
    """The one candidate that the forecast is made for, if it is the same at all."""

    def expected(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.losses.expected(rows, at, self.response(rows, at), self.mass(rows, at))

    def slope(self, rows: Rows, at: Ints) -> Floats:
        return self.losses.slope(rows, at, self.mass(rows, at))


Forecasts = tuple[Forecast, Forecast]


class Baseline:
    """What some source rows say of the response without features: the scores' own view, or else its mean."""

    def __init__(self, problem: Problem, rows: Ints) -> None:
        self.sides, self.sizes = problem.plain, problem.sizes
        source, n = self.sides[0], len(rows)
        self.mass: Floats
        self.mean: Floats
        self.mass, self.mean, self.reference = (
            np.ones(problem.candidates),
            np.full(problem.candidates, 0.5),
            np.array([0]),
        )
        if not source.two_class:
            found = Sample(
                lambda rows, at: _counted(source, rows, at), rows, problem.candidates, source.cuts
            ).moments
            self.mass, self.mean = found.mass, (n * found.mean + 0.5) / (n * found.mass + 1)
            self.reference = np.array([reference_candidate(problem, rows)])
        response, counts = source.response(rows, self.reference)
        usable = np.broadcast_to(counts, response.shape)[0] > 0
        self.rows, self.response = rows[usable], response[0, usable].clip(0, 1)

    def log_odds(self) -> Floats:
        """At the reference candidate, for the source's rows and then the target's."""

        def on(side: Losses, n: int) -> Floats:
            sample = Sample(
                lambda rows, at: (logit(_chance(side, rows, at, self.mean[at, None])), 1.0), np.arange(n), 1
            )
            return sample.values(self.reference)[0]

        return np.concatenate([on(*each) for each in zip(self.sides, self.sizes, strict=True)])


def _counted(losses: Losses, rows: Rows, at: Ints) -> tuple[Block, Block]:
    response, counts = losses.response(rows, at)
    return response * counts, counts


def _chance(losses: Losses, rows: Rows, at: Ints, otherwise: Floats) -> Floats:
    own = losses.chance(rows, at)
    return otherwise if own is None else own.clip(FLOOR, 1 - FLOOR)


def reference_candidate(problem: Problem, rows: Ints) -> int:
    """The candidate at which the weighted risk on `rows` is a little below the level."""
    losses, weights = problem.plain[0], problem.weights.source

    def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        return weights[rows] * z, weights[rows] * event

    found = Sample(terms, rows, problem.candidates, losses.cuts).moments
    miss = np.abs(found.mean / np.maximum(found.mass, 1e-12) + (1 - REFERENCE) * (losses.alpha - losses.low))
    best = np.flatnonzero(miss <= miss.min() + 1e-12)
    return int(best[len(best) // 2])


def _forecasts(
    baselines: list[Baseline], folds: Ints | None, prior: Floats, fitted: Floats, fixed: bool
) -> Forecasts:
    """Each row's forecast, from its fold's baseline with the log-odds moved from `prior` to `fitted`.

    A `fixed` forecast is that of the reference at every candidate. It is as valid, is as good near the
    answer, and lets running sums replace a rows × candidates array.
    """
    first = baselines[0]
    fixed = first.sides[0].two_class or (fixed and first.sides[0].cuts is not None)
    means, masses = (
        np.column_stack([getattr(each, name) for each in baselines]) for name in ("mean", "mass")
    )
    values = expit(fitted) if fixed else np.exp((prior - fitted).clip(-30, 30))

    def forecast(side: Losses, own: slice) -> Forecast:
        def of_fold(table: Floats, rows: Rows, at: Ints) -> Floats:
            return table[at] if folds is None else table[at][:, folds[own][rows]]

        def response(rows: Rows, at: Ints) -> Floats:
            if fixed:
                return np.broadcast_to(values[own][rows], (len(at), len(values[own][rows])))
            return 1 / (1 + (1 / _chance(side, rows, at, of_fold(means, rows, at)) - 1) * values[own][rows])

        def mass(rows: Rows, at: Ints) -> Floats:
            return of_fold(masses, rows, at) if side.conditional and not side.two_class else np.ones((1, 1))

        labelled = side.predictions_cut or own.start == 0
        cuts = None if not fixed else side.cuts if labelled else np.broadcast_to(np.intp(0), len(values[own]))
        return Forecast(
            side, response, mass, cuts, int(first.reference[0]) if fixed and not side.two_class else None
        )

    return forecast(first.sides[0], slice(0, first.sizes[0])), forecast(
        first.sides[1], slice(first.sizes[0], None)
    )


def _shared(problem: Problem, fit: Callable[[], Forecasts]) -> Forecasts:
    """One fit serves every group and margin."""
    if problem.model_key not in problem.models:
        problem.models[problem.model_key] = fit()
    source, target = problem.models[problem.model_key]
    assert problem.target is not None
    return replace(source, losses=problem.source), replace(target, losses=problem.target)


def _log_weights(problem: Problem) -> list[Floats]:
    weights = problem.weights
    if weights.target is None:
        return []
    # Sample weights may depend on the label, so they are no predictor.
    source = weights.source if weights.sampling is None else weights.source / weights.sampling
    return [np.log(np.concatenate([source, weights.target]).clip(0.02, 50))]


def from_pilot(problem: Problem) -> Forecasts:
    """Recalibrate the baseline on the pilot rows: an intercept, a slope, and a trend along the weights."""

    def fit() -> Forecasts:
        baseline = Baseline(problem, problem.source_rows.pilot)
        prior, trend, rows = baseline.log_odds(), _log_weights(problem)[0], baseline.rows
        centre = prior[rows].mean() if len(rows) else 0.0
        # Scores that have a view of their own are trusted until the pilot shows otherwise.
        has_view = problem.plain[0].chance(slice(0, 1), baseline.reference) is not None
        terms = np.array([np.ones(len(rows)), prior[rows] - centre, trend[rows]])
        beta = fit_logistic(
            terms, baseline.response, np.array([1.0, 10.0, 8.0 if has_view else 1.0]), prior[rows]
        )
        fitted = (1 + beta[1]) * prior + beta[2] * trend + (beta[0] - beta[1] * centre)
        return _forecasts([baseline], None, prior, fitted, len(problem.source_rows.pilot) >= FEWEST_TO_FIX)

    return _shared(problem, fit)


def cross_fitted(problem: Problem, learner: Any = None, *, fixed: bool = False) -> Forecasts:
    """No label in a row's fold has a part in its forecast: not in the reference, the terms or the fit."""
    pair, rows = problem.pair, problem.source_rows.tested
    assert pair is not None
    if learner is not None:
        check_learner("outcome_model", learner, "predict")

    def fit() -> Forecasts:
        folds, hints, rng = pair.folds, _log_weights(problem), stream(problem.seed, "fitted labels")
        training = rows[some_rows(len(rows), TRAINING_ROWS, rng)]
        baselines = [Baseline(problem, training[folds[training] != fold]) for fold in range(pair.n_folds)]
        # A two-class score's view does not depend on the fold.
        same = baselines[0].log_odds() if problem.plain[0].two_class else None
        priors = [each.log_odds() if same is None else same for each in baselines]
        fitted = prior = np.choose(folds, priors) if same is None else same

        tasks = [
            Task(pair.design, each.rows, each.response, pair.sampling[each.rows], [view, *hints])
            for each, view in zip(baselines, priors, strict=True)
        ]
        if learner is not None or len(rows) >= FEWEST_TO_LEARN:
            fitted = (
                pair.cross_fit(tasks, learner)
                .sum(axis=0)
                .clip(logit(np.array(FLOOR)), -logit(np.array(FLOOR)))
            )
        return _forecasts(baselines, folds, prior, fitted, fixed)

    return _shared(problem, fit)
