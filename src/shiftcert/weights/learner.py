"""The default learner, of which table a row is from and of a row's label.

A polynomial logistic model takes what is smooth or spread over many columns, and boosted trees take what it
leaves. All of it, the choice of terms included, is learnt from the training rows alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._extras import import_lightgbm
from shiftcert._parallel import thread_map
from shiftcert.weights.design import BINS, RESOLUTION, Column, Design, evaluate
from shiftcert.weights.logistic import expit
from shiftcert.weights.polynomial import fit_polynomial

BOOSTED = 24
"""Trees split on this many of the columns along which the residuals vary most."""
LEAST_INFORMATION = 40.0
"""Trees need this much Σ p·(1 − p): about as many rows of the rarer class."""
PRIOR_ROWS = 4.0
"""A category's log-odds are shrunk as if by this much information."""
ROWS_AT_ONCE = 1 << 15

Model = Callable[[Ints], Floats]
"""At some rows of the design: the first stage's log-odds, and what the trees add."""


@dataclass(frozen=True)
class Task:
    """Predict `response`, which lies in [0, 1] and is known at `rows` of the design."""

    design: Design
    rows: Ints
    response: Floats
    weights: Floats
    hints: Sequence[Floats] = ()
    """Further predictors, with a value for each row of the design."""
    split_gain: float = 6.0
    """The χ² that a split needs. Less finds more, and leaves noise that a later step must shrink."""

    def within(self, kept: Any) -> "Task":
        return replace(self, rows=self.rows[kept], response=self.response[kept], weights=self.weights[kept])


def fit(task: Task) -> Model:
    if len(task.rows) == 0:
        return lambda rows: np.zeros((2, len(rows)))
    task = replace(task, weights=task.weights / task.weights.mean())
    terms = _terms(task)
    smooth = fit_polynomial(seen := terms(task.rows), task.response, task.weights)
    trees = _boost(task, smooth(seen))
    return lambda rows: np.array([first := smooth(terms(rows)), trees(rows, first)])


def predict(model: Model, rows: Ints, n_jobs: int | None = None) -> Floats:
    return np.hstack(thread_map(model, np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE), n_jobs))


def _effects(column: Column, task: Task, residual: Floats, variance: Floats) -> Floats:
    """For each code, the sums of the residuals and of their variances."""
    codes = column.codes.take(task.rows)
    return np.array(
        [np.bincount(codes, part, len(column.counts)) for part in (residual, variance)], dtype=float
    )


def _terms(task: Task) -> Callable[[Ints], Floats]:
    """A constant, the hints, the numbers' normal scores, and each categorical column's shrunk log-odds."""
    mean = float(np.clip(np.average(task.response, weights=task.weights), 1e-3, 1 - 1e-3))
    lookups = list(task.design.numeric_terms)
    for column in (each for each in task.design.columns if each.categorical):
        score, information = _effects(
            column, task, task.weights * (task.response - mean), task.weights * mean * (1 - mean)
        )
        # Only levels with enough rows get a value, or the fit would trust what it had memorised.
        effect = np.where(information >= PRIOR_ROWS, score / (information + PRIOR_ROWS), 0)
        lookups.append((column, effect / np.sqrt(np.average(effect**2, weights=column.counts) + 0.01)))
    centres = [hint[task.rows].mean() for hint in task.hints]

    def terms(rows: Ints) -> Floats:
        hints = [hint[rows] - centre for hint, centre in zip(task.hints, centres, strict=True)]
        return np.vstack([np.ones(len(rows)), *hints, evaluate(lookups, rows)], dtype=np.float32)

    return terms


def _boost(task: Task, start: Floats) -> Callable[[Ints, Floats], Floats]:
    """What trees add to the log-odds at some rows, given the first stage's there."""
    chance = expit(start)
    residual, variance = task.weights * (task.response - chance), task.weights * chance * (1 - chance)
    columns = (
        sorted(task.design.columns, key=lambda c: -_misfit(c, task, residual, variance))
        if len(task.design.columns) > BOOSTED
        else task.design.columns
    )
    lookups = [
        (column, column.coarse(BINS + 1 if column.categorical else RESOLUTION))
        for column in columns[:BOOSTED]
    ]
    if variance.sum() < LEAST_INFORMATION or not lookups:
        return lambda rows, first: np.zeros(len(rows))
    lightgbm = import_lightgbm()

    def inputs(rows: Ints, first: Floats) -> Floats:
        return np.vstack([evaluate(lookups, rows), first], dtype=np.float32).T

    options = {
        "objective": "cross_entropy",
        "learning_rate": 0.3,
        "num_leaves": 6 if variance.sum() < 4000 else 16,
        "lambda_l2": 1 + task.split_gain,
        "min_gain_to_split": task.split_gain,
        "min_sum_hessian_in_leaf": 2.0,
        "min_data_per_group": 20,
        "cat_l2": 0,
        "bin_construct_sample_cnt": 2000,
        "min_data_in_bin": 1,
        "num_threads": 1,
        "force_col_wise": True,
        "enable_bundle": False,
        "feature_pre_filter": False,
        "verbosity": -1,
    }
    categorical = [index for index, (column, _) in enumerate(lookups) if column.categorical]
    data = lightgbm.Dataset(
        inputs(task.rows, start),
        task.response,
        weight=task.weights,
        init_score=start,
        categorical_feature=categorical,
        params=options,
    )
    model = lightgbm.Booster(options, data)
    for _ in range(int(np.clip(3 * np.cbrt(variance.sum()), 5, 60))):
        if model.update():
            break
    return lambda rows, first: np.asarray(model.predict(inputs(rows, first), raw_score=True, num_threads=1))


def _misfit(column: Column, task: Task, residual: Floats, variance: Floats) -> float:
    """The χ² of the residuals across a column's bins, less its degrees of freedom."""
    bins = column.coarse(16)
    score, information = (np.bincount(bins, part) for part in _effects(column, task, residual, variance))
    return float(np.sum((score**2 - information) / (information + 1)))
