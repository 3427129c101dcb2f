"""The targeted variant of PredSet-1Step: Q is moved until the one-step correction vanishes.

The estimate is then a target mean of predicted losses, so it cannot leave the loss's range. Q moves along
the weights. If those are known on the source alone, it moves by a constant, which solves the same equation.
"""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.base import Problem
from shiftcert.methods.evidence import Evidence
from shiftcert.methods.label_model import Forecast
from shiftcert.methods.one_step import OneStep, wald_evidence
from shiftcert.methods.sample import Sample
from shiftcert.rules import Block
from shiftcert.weights.logistic import expit, logit

LARGEST_STEP = 20.0


def fluctuated(forecast: Forecast, along: Floats, folds: Ints, epsilon: Floats) -> Forecast:
    """logit Q + ε·along·slope, with one ε for each candidate and fold."""

    def response(rows: Rows, at: Ints) -> Floats:
        direction = along[rows] * forecast.slope(rows, at)
        return expit(logit(forecast.response(rows, at)) + epsilon[at][:, folds[rows]] * direction)

    return replace(forecast, response=response, cuts=None)


def _solve(problem: Problem, forecast: Forecast, along: Floats, rows: Ints) -> Floats:
    """For each candidate, the ε at which Σ w·(z − Q_ε) = 0 on `rows`, by Newton's method within a bracket."""
    weights, size = problem.weights.source, problem.candidates
    low, high, epsilon = np.full(size, -LARGEST_STEP), np.full(size, LARGEST_STEP), np.zeros((size, 1))
    moved = fluctuated(forecast, along, np.zeros(len(weights), dtype=np.intp), epsilon)
    active = np.arange(size)

    def equation(rows: Rows, among: Ints) -> tuple[Block, Block]:
        at, w = active[among], weights[rows]
        response = moved.response(rows, at)
        expected = forecast.losses.expected(rows, at, response, forecast.mass(rows, at))[0]
        residual = w * (problem.source.observed(rows, at)[0] - expected)
        return residual, w * along[rows] * forecast.slope(rows, at) ** 2 * response * (1 - response)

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


def targeted(problem: Problem, source: Forecast, target: Forecast) -> tuple[Forecast, Forecast]:
    """The forecasts for the source and the target, each fold moved by its own ε."""
    pair, weights, rows = problem.pair, problem.weights, problem.source_rows.tested
    assert pair is not None
    along = np.ones(len(pair.folds))
    if weights.target is not None:
        along = np.minimum(np.append(weights.source, weights.target), 1e6)
    cut = len(pair.source)
    in_fold = [rows[pair.folds[rows] == fold] for fold in range(pair.n_folds)]
    epsilon = np.column_stack([_solve(problem, source, along[:cut], each) for each in in_fold])
    return (
        fluctuated(source, along[:cut], pair.folds[:cut], epsilon),
        fluctuated(target, along[cut:], pair.folds[cut:], epsilon),
    )


@dataclass(frozen=True)
class Targeted(OneStep):
    @property
    def grid_size(self) -> int:
        return min(super().grid_size, 250)

    def evidence(self, problem: Problem) -> Evidence:
        return wald_evidence(problem, *targeted(problem, *self.forecasts(problem)), corrected=False)
