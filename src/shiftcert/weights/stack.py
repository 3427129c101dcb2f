"""The default learner: a cross-fitted stack of logistic regression and gradient boosting.

It learns both which table a row is from, and a row's label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._parallel import parallel_map
from shiftcert.weights.design import COARSE, MAX_LEVELS, Design
from shiftcert.weights.logistic import expit, fit_logistic, gram, logit, predict

MAX_PRODUCTS = 12
MAX_BENDS = 8
MAX_BOOSTED = 24
FOCUS = 4


@dataclass(frozen=True)
class Task:
    """Predict `response`, known at `rows`, for every row of the design from the folds that it is not in."""

    design: Design
    rows: Ints
    response: Floats
    folds: Ints
    hints: Sequence[Floats] = ()
    """Further predictors, one value for each row of the design."""


@dataclass(frozen=True)
class Terms:
    """The terms of the logistic model, and the columns in the order of their promise."""

    values: Floats
    penalty: Floats
    coefficients: Floats
    promising: Ints


def choose_terms(task: Task) -> Terms:
    """Start with each column's linear terms, then add the bends and products that the residuals call for."""
    linear, owner = task.design.linear
    head = np.array(
        [np.ones(task.design.n_rows), *(hint - hint.mean() for hint in task.hints)], dtype=np.float32
    )
    values = np.vstack([head, linear])
    seen = values.take(task.rows, axis=1)
    base = np.append(logit(task.response.mean(keepdims=True)), np.zeros(len(values) - 1))
    penalty = np.concatenate([[0.01], np.full(len(head) - 1, 0.5), np.full(len(linear), 10.0)])
    beta = fit_logistic(seen, task.response, penalty, start=base)
    chance = expit(predict(beta, seen))
    residual, variance = task.response - chance, chance * (1 - chance)
    signal = beta[len(head) :] ** 2 * predict(variance, (seen[len(head) :] ** 2).T)
    promise = np.zeros(len(task.design.columns))
    np.maximum.at(promise, owner, signal)
    extra = _bends(task, residual, variance, promise) + _products(task, residual, variance, promise)
    values = np.vstack([values, *extra], dtype=np.float32)
    penalty[len(head) :] = _ridge(beta[len(head) :], signal)
    penalty = np.append(penalty, np.full(len(extra), 2.0))
    beta = fit_logistic(
        values.take(task.rows, axis=1), task.response, penalty, start=np.pad(beta, (0, len(extra)))
    )
    return Terms(values, penalty, beta, np.argsort(-promise, kind="stable"))


def _ridge(beta: Floats, signal: Floats) -> Floats:
    """Empirical Bayes: terms that stand out are barely shrunk, and the rest share one prior variance."""
    weak = signal < 12
    if not weak.any():
        return np.ones(len(beta))
    information = np.median(signal[weak] / np.maximum(beta[weak] ** 2, 1e-300))
    return np.where(weak, max(information, 1) / max(signal[weak].mean() - 0.8, 0.1), 1.0)


def _bends(task: Task, residual: Floats, variance: Floats, promise: Floats) -> list[Floats]:
    """Hinge terms for the numeric columns along which the residuals are not flat."""
    columns, misfit = task.design.columns, np.zeros(len(promise))
    for index, column in enumerate(columns):
        if not column.categorical and len(column.counts) > 2:
            bins = column.bins.take(column.ranks.take(task.rows))
            misfit[index] = np.sum(np.bincount(bins, residual) ** 2 / (np.bincount(bins, variance) + 1))
    np.maximum(promise, misfit - COARSE, out=promise)
    bent = [
        columns[index]
        for index in np.argsort(-misfit, kind="stable")[:MAX_BENDS]
        if misfit[index] > 2.5 * COARSE
    ]
    knots = (0.1, 0.3, 0.5, 0.7, 0.9)
    return [np.abs(4 * (c.quantiles - knot)).astype(np.float32).take(c.ranks) for c in bent for knot in knots]


def _products(task: Task, residual: Floats, variance: Floats, promise: Floats) -> list[Floats]:
    """The products of two terms whose score statistic stands out among all such products."""
    linear, owner = task.design.linear
    seen = linear.take(task.rows, axis=1)
    # Taking the larger of the two variance estimates keeps products of rare terms from standing out by chance.
    noise = gram(seen**2, np.maximum(variance, 0.5 * (variance + residual**2)))
    statistic = np.triu(gram(seen, residual) ** 2 / (noise + 1))
    best = np.argsort(-statistic, axis=None, kind="stable")[:MAX_PRODUCTS]
    pairs = [
        divmod(int(at), len(linear)) for at in best if statistic.flat[at] > 2 * np.log(statistic.size) + 2
    ]
    for pair in pairs:
        np.maximum.at(promise, owner[list(pair)], statistic[pair])
    return [(linear[first] * linear[second]).clip(-4, 4) for first, second in pairs]


def stacked_log_odds(task: Task, terms: Terms, seed: int, n_jobs: int | None = None) -> Floats:
    """Every row's log-odds: the members' out-of-fold predictions, mixed by a logistic regression."""
    held_out = [np.flatnonzero(task.folds == fold) for fold in np.unique(task.folds)]
    parts = parallel_map(partial(_members, task, terms, seed), held_out, n_jobs=n_jobs)
    members = np.ones((1 + len(parts[0]), task.design.n_rows))
    for rows, part in zip(held_out, parts, strict=True):
        members[1:, rows] = part
    # The mix leans toward the logistic model, as far as the rows leave it in doubt.
    penalty = np.append(0.01, np.full(len(members) - 1, 2.0))
    members[2:] -= members[1]
    offset = members[1].copy()
    members[1:] -= members[1:].mean(axis=1, keepdims=True)
    mix = fit_logistic(members[:, task.rows], task.response, penalty, offset[task.rows])
    return offset + mix @ members


def _members(task: Task, terms: Terms, seed: int, held_out: Ints) -> Floats:
    """The log-odds at one fold's rows, from each member fitted on the other folds."""
    train = task.folds[task.rows] != task.folds[held_out[0]]
    rows, response = task.rows[train], task.response[train]
    both = np.concatenate([rows, held_out])
    beta = fit_logistic(terms.values.take(rows, axis=1), response, terms.penalty, start=terms.coefficients)
    smooth = predict(beta, terms.values)[both]
    members = [smooth[len(rows) :]]
    steps = [np.round(4 * smooth), *task.design.for_trees(terms.promising[:MAX_BOOSTED], both)]
    for width in sorted({len(steps), min(1 + FOCUS, len(steps))}):
        members.append(_boost(np.array(steps[:width]).T, response, seed))
    for column in task.design.columns:
        if column.categorical and len(column.counts) > MAX_LEVELS:
            levels, chance = column.ranks[both], expit(smooth[: len(rows)])
            pull, weight = (np.bincount(levels[: len(rows)], part, len(column.counts)) for part in
                            (response - chance, chance * (1 - chance)))  # fmt: skip
            members.append(members[0] + (pull / (weight + 1))[levels[len(rows) :]])
    return np.array(members)


def _boost(steps: Floats, response: Floats, seed: int) -> Floats:
    """Fit on the first rows of `steps`, and give the log-odds of the rest."""
    from sklearn import config_context
    from sklearn.ensemble import HistGradientBoostingClassifier

    n, rng = len(response), np.random.default_rng(seed)
    label = rng.random(n) < response
    rarer = min(label.sum(), n - label.sum())
    if rarer < 20:
        return np.full(len(steps) - n, logit(np.array([(response.sum() + 0.5) / (n + 1)]))[0])
    # Rows of the commoner class teach little once they outnumber the others threefold.
    common = label == (label.mean() > 0.5)
    keep = min(1.0, 3 * rarer / (n - rarer))
    rows = np.flatnonzero(~common | (rng.random(n) < keep))
    size = int(np.clip(np.sqrt(rarer) / 2, 10, 100))
    model = HistGradientBoostingClassifier(
        max_iter=size,
        learning_rate=0.3,
        max_leaf_nodes=int(np.clip(size // 3, 6, 31)),
        l2_regularization=5.0,
        early_stopping=False,
        categorical_features=None,
        random_state=seed,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        log_odds = model.fit(steps[rows], label[rows]).decision_function(steps[n:])
    return log_odds - np.log(keep) * (1 if label.mean() > 0.5 else -1)
