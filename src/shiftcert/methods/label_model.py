"""Label models: predictions q̂(x) of the centred loss, on source and target rows alike.

One model serves every candidate. It predicts the rule's response at a reference candidate near the answer,
and the odds that it finds there rescale what the scores themselves say at each other candidate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert._random import some_rows, stream
from shiftcert.methods.base import Problem
from shiftcert.methods.sample import Sample
from shiftcert.rules import Block, Losses
from shiftcert.weights.logistic import fit_logistic, logit
from shiftcert.weights.pair import check_learner
from shiftcert.weights.stack import stacked_log_odds
from shiftcert.weights.terms import FITTED_ROWS, Task, choose_terms

FLOOR = 1e-4
PRODUCT_OF_ERRORS = (
    "The weights are estimated. The product of their error and the label model's is small next to the noise."
)
FEWEST_FOR_STACK = 50


@dataclass(frozen=True)
class Forecast:
    """A label model's view of one table."""

    losses: Losses
    response: Callable[[Rows, Ints], Floats]
    mass: Floats
    """The overall chance of the event at each candidate."""
    stepwise: bool
    """Whether a row's forecast changes only at its cut."""

    def expected(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.losses.expected(rows, at, self.response(rows, at), self.mass[at, None])

    @property
    def cuts(self) -> Ints | None:
        return self.losses.cuts if self.stepwise else None


class Baseline:
    """What is known of the response without features: the scores' own view, or else its mean on `rows`."""

    def __init__(self, problem: Problem, rows: Ints) -> None:
        assert problem.target is not None
        self.problem, self.sides = problem, (problem.source, problem.target)
        self.sizes = (len(problem.weights.source), len(problem.pair.target) if problem.pair else 0)

        def counted(rows: Rows, at: Ints) -> tuple[Block, Block]:
            response, counts = problem.source.response(rows, at)
            return response * counts, counts

        found, n = problem.source_sample(counted, rows).moments, len(rows)
        self.mass, self.mean = found.mass, (n * found.mean + 0.5) / (n * found.mass + 1)
        self.reference = np.array([_reference(problem, rows)])
        response, counts = problem.source.response(rows, self.reference)
        usable = np.broadcast_to(counts, response.shape)[0] > 0
        self.rows, self.response = rows[usable], response[0, usable].clip(0, 1)

    def chance(self, side: Losses, rows: Rows, at: Ints) -> Floats:
        own = side.chance(rows, at)
        return self.mean[at, None] if own is None else own.clip(FLOOR, 1 - FLOOR)

    def log_odds(self) -> Floats:
        """At the reference candidate, for the source's rows and then the target's."""

        def at_reference(side: Losses, n: int) -> Floats:
            sample = Sample(lambda rows, at: (logit(self.chance(side, rows, at)), 1.0), np.arange(n), 1)
            return sample.values(self.reference)[0]

        return np.concatenate([at_reference(*each) for each in zip(self.sides, self.sizes, strict=True)])

    def forecasts(self, shift: Floats) -> tuple[Forecast, Forecast]:
        """The baseline with each row's log-odds moved by `shift`."""

        def forecast(side: Losses, against: Floats) -> Forecast:
            def response(rows: Rows, at: Ints) -> Floats:
                chance = self.chance(side, rows, at)
                return 1 / (1 + (1 / chance - 1) * against[rows])

            return Forecast(side, response, self.mass, side.predictions_cut)

        source, target = np.split(np.exp(-shift.clip(-30, 30)), [self.sizes[0]])
        return forecast(self.sides[0], source), forecast(self.sides[1], target)


def _reference(problem: Problem, rows: Ints) -> int:
    """The candidate at which the weighted risk on `rows` is a little below the level."""
    losses, found = (
        problem.source,
        problem.source_sample(problem.weighted(problem.weights.source), rows).moments,
    )
    miss = np.abs(found.mean / np.maximum(found.mass, 1e-12) + 0.15 * (losses.alpha - losses.low))
    best = np.flatnonzero(miss <= miss.min() + 1e-12)
    return int(best[len(best) // 2])


def _log_weights(problem: Problem) -> list[Floats]:
    weights = problem.weights
    return (
        []
        if weights.target is None
        else [np.log(np.concatenate([weights.source, weights.target]).clip(0.02, 50))]
    )


def from_pilot(problem: Problem, rows: Ints) -> tuple[Forecast, Forecast]:
    """Recalibrate the baseline on a few rows: an intercept, a slope, and a trend along the weights."""
    baseline = Baseline(problem, rows)
    prior = baseline.log_odds()
    centre = prior[baseline.rows].mean() if len(baseline.rows) else 0.0
    terms = np.array([np.ones(len(prior)), prior - centre, *_log_weights(problem)])
    # Scores that have a view of their own are trusted until the pilot shows otherwise.
    has_view = problem.source.chance(slice(0, 1), baseline.reference) is not None
    penalty = np.array([1.0, 10.0, 8.0 if has_view else 1.0])[: len(terms)]
    beta = fit_logistic(terms[:, baseline.rows], baseline.response, penalty, prior[baseline.rows])
    return baseline.forecasts(beta @ terms)


def cross_fitted(problem: Problem, learner: Any = None) -> tuple[Forecast, Forecast]:
    """Each row's forecast comes from the features, by a model that has not seen the row's fold."""
    pair, rows = problem.pair, problem.source_rows.tested
    assert pair is not None
    baseline = Baseline(problem, rows)
    prior = baseline.log_odds()
    hints = [prior, *_log_weights(problem)]
    if learner is not None:
        check_learner("outcome_model", learner, "predict")
        log_odds = logit(pair.cross_fit(learner, baseline.rows, baseline.response, hints), FLOOR)
    elif len(baseline.rows) < FEWEST_FOR_STACK:
        log_odds = prior
    else:
        fitted = some_rows(len(baseline.rows), FITTED_ROWS, stream(problem.seed, "fitted labels"))
        task = Task(pair.design, baseline.rows[fitted], baseline.response[fitted], pair.folds, hints)
        log_odds = stacked_log_odds(task, choose_terms(task), problem.seed, pair.n_jobs)
    return baseline.forecasts(log_odds - prior)
