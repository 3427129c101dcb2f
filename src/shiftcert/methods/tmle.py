"""The targeted variant of PredSet-1Step: Q is moved until the one-step correction vanishes.

The estimate is then a target mean of predicted losses, so it cannot leave the loss's range.
"""

from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.errors import InputError
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.one_step import OPTIONS, forecasts, wald_evidence
from shiftcert.methods.outcome import Forecast
from shiftcert.methods.sweep import Sample
from shiftcert.rules import Block
from shiftcert.weights.logistic import expit, logit

LARGEST_STEP = 20.0


def _slope(forecast: Forecast, rows: Rows, at: Ints) -> Floats:
    """The change in z as the response goes from 0 to 1."""
    ends = [
        forecast.losses.expected(rows, at, np.full((1, 1), end), forecast.mass[at, None])[0] for end in (0, 1)
    ]
    return ends[1] - ends[0]


def fluctuated(forecast: Forecast, weights: Floats, folds: Ints, epsilon: Floats) -> Forecast:
    """logit Q + ε·w·slope, with one ε for each candidate and fold."""

    def response(rows: Rows, at: Ints) -> Floats:
        direction = np.minimum(weights[rows], 1e6) * _slope(forecast, rows, at)
        return expit(logit(forecast.response(rows, at)) + epsilon[at][:, folds[rows]] * direction)

    return replace(forecast, response=response, stepwise=False)


def _solve(problem: Problem, forecast: Forecast, rows: Ints) -> Floats:
    """For each candidate, the ε at which Σ w·(z − Q_ε) = 0 on `rows`, by Newton's method within a bracket."""
    weights, size = problem.weights.source, problem.candidates
    low, high, epsilon = np.full(size, -LARGEST_STEP), np.full(size, LARGEST_STEP), np.zeros((size, 1))
    moved, active = (
        fluctuated(forecast, weights, np.zeros(len(weights), dtype=np.intp), epsilon),
        np.arange(size),
    )

    def equation(rows: Rows, among: Ints) -> tuple[Block, Block]:
        at, w = active[among], weights[rows]
        response = moved.response(rows, at)
        guess = forecast.losses.expected(rows, at, response, forecast.mass[at, None])[0]
        residual = w * (problem.source.observed(rows, at)[0] - guess)
        return residual, (w * _slope(forecast, rows, at)) ** 2 * response * (1 - response)

    for _ in range(40):
        found, now = Sample(equation, rows, len(active)).moments, epsilon[active, 0]
        low[active], high[active] = np.where(found.mean > 0, [now, high[active]], [low[active], now])
        step = now + found.mean / np.maximum(found.mass, 1e-12)
        unsolved = (np.abs(found.mean) > 1e-8) & (high[active] - low[active] > 1e-4)
        inside = (low[active] < step) & (step < high[active])
        epsilon[active, 0] = np.where(unsolved, np.where(inside, step, (low[active] + high[active]) / 2), now)
        if not len(active := active[unsolved]):
            break
    return epsilon[:, 0]


def evidence(problem: Problem) -> Evidence:
    pair, weights, rows = problem.pair, problem.weights, problem.source_rows.tested
    assert pair is not None
    if weights.target is None:
        raise InputError(f"method='tmle' needs the column {problem.settings.weights!r} in the target too.")
    source, target = forecasts(problem)
    source_folds, target_folds = np.split(pair.folds, [len(pair.source)])
    in_fold = [rows[source_folds[rows] == fold] for fold in range(problem.settings.folds)]
    epsilon = np.column_stack([_solve(problem, source, each) for each in in_fold])
    source = fluctuated(source, weights.source, source_folds, epsilon)
    return wald_evidence(
        problem, source, fluctuated(target, weights.target, target_folds, epsilon), corrected=False
    )


METHOD = Method(evidence, OPTIONS, "normal", needs_target=True, asymptotic=True)
