"""The terms of the default learner's logistic model: linear ones, and those that its residuals call for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.derived import MAX_NUMERIC
from shiftcert.weights.design import COARSE, Design
from shiftcert.weights.groupings import dispersion, groupings
from shiftcert.weights.logistic import expit, fit_logistic, gram, logit, predict

PRODUCTS = 12
"""The most products of each order, until there are rows enough for more."""
MAX_TRIPLED = 20
MAX_BENDS = 8
KNOTS, MANY_KNOTS, WINDING = 5, 15, 300.0
"""A column with this χ² of misfit gets many knots. A hole that is small enough to be hidden has less."""
MAX_DENSE, DENSE = 24, 3.0
"""All products of so many columns join, if they stand out together by so many standard errors."""
FITTED_ROWS = 100_000
"""The default learner is fitted on at most this many rows of a table. It predicts for all."""
MAX_GROUPINGS, DISPERSED = 3, 4.5


@dataclass(frozen=True)
class Task:
    """Predict `response`, known at `rows`, for every row of the design from the folds that it is not in."""

    design: Design
    rows: Ints
    response: Floats
    folds: Ints
    hints: Sequence[Floats] = ()
    """Further predictors, one value for each row of the design."""

    def seen(self, terms: Floats) -> Floats:
        """A terms × rows array at `rows`. If those are the first rows, as they usually are, it is no copy."""
        leading = len(self.rows) > 0 and self.rows[-1] == len(self.rows) - 1
        return terms[:, : len(self.rows)] if leading else terms.take(self.rows, axis=1)


@dataclass(frozen=True)
class Terms:
    """The terms of the logistic model, and the columns in the order of their promise."""

    values: Floats
    penalty: Floats
    coefficients: Floats
    promising: Ints
    groups: list[Ints]
    """Groupings of the rows whose groups still differ after the logistic model."""
    rows: Ints
    """Those on which the terms were chosen."""


def choose_terms(task: Task) -> Terms:
    """Start with each column's linear terms, then add the bends and products that the residuals call for."""
    linear, owner = task.design.linear
    head = np.array(
        [np.ones(task.design.n_rows), *(hint - hint.mean() for hint in task.hints)], dtype=np.float32
    )
    values = np.vstack([head, linear])
    seen = task.seen(values)
    base = np.append(logit(task.response.mean(keepdims=True)), np.zeros(len(values) - 1))
    penalty = np.concatenate([[0.01], np.full(len(head) - 1, 0.5), np.full(len(linear), 10.0)])
    beta = fit_logistic(seen, task.response, penalty, start=base)
    chance = expit(predict(beta, seen))
    residual, variance = task.response - chance, chance * (1 - chance)
    signal = beta[len(head) :] ** 2 * predict(variance, (seen[len(head) :] ** 2).T)
    promise = np.zeros(len(task.design.columns))
    np.maximum.at(promise, owner, signal)
    del values, seen
    extra = _bends(task, residual, variance, promise) + _products(task, residual, variance, promise)
    extra += _axes(task, residual, variance)
    values = np.vstack([head, linear, *extra], dtype=np.float32)
    penalty[len(head) :] = _ridge(beta[len(head) :], signal)
    penalty = np.append(penalty, np.full(len(extra), 2.0))
    beta = fit_logistic(task.seen(values), task.response, penalty, start=np.pad(beta, (0, len(extra))))
    promising = np.argsort(-promise, kind="stable")
    chance = expit(predict(beta, values)[task.rows])
    if len(dense := _dense_quadratics(task, task.response - chance)):
        seen = task.seen(dense)
        information = predict(chance * (1 - chance), seen.T**2) + 1
        strength = float(np.mean(predict(task.response - chance, seen.T) ** 2 / information))
        values, penalty = (
            np.vstack([values, dense]),
            np.append(penalty, information / max(strength - 0.8, 0.2)),
        )
        beta = fit_logistic(task.seen(values), task.response, penalty, start=np.pad(beta, (0, len(dense))))
        chance = expit(predict(beta, values)[task.rows])
    return Terms(values, penalty, beta, promising, _dispersed(task, promising, chance), task.rows)


def _dispersed(task: Task, promising: Ints, chance: Floats) -> list[Ints]:
    residual, variance = task.response - chance, chance * (1 - chance)
    best: list[tuple[float, Ints]] = []
    for groups in groupings([task.design.columns[index] for index in promising]):
        if (found := dispersion(groups.take(task.rows), residual, variance)) > DISPERSED:
            best = sorted([*best, (found, groups)], key=lambda pair: -pair[0])[:MAX_GROUPINGS]
    return [groups for _, groups in best]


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
            bins = column.bins(COARSE).take(column.ranks.take(task.rows))
            misfit[index] = np.sum(np.bincount(bins, residual) ** 2 / (np.bincount(bins, variance) + 1))
    np.maximum(promise, misfit - COARSE, out=promise)
    hinges = []
    for index in np.argsort(-misfit, kind="stable")[: min(MAX_BENDS, np.sum(misfit > 2.5 * COARSE))]:
        column, count = columns[index], MANY_KNOTS if misfit[index] > WINDING else KNOTS
        knots = (2 * np.arange(count)[:, None] + 1) / (2 * count)
        hinges += [*np.abs(4 * (column.quantiles - knots)).astype(np.float32).take(column.ranks, axis=1)]
    return hinges


def _axes(task: Task, residual: Floats, variance: Floats) -> list[Floats]:
    """Distance along a direction in which the spread has changed, though no one product shows it.

    By chance alone, the eigenvalues of Σ residual·x·xᵀ stay within 2·√(d·Σ variance) (Wigner).
    """
    numeric = task.design.numeric(MAX_NUMERIC)
    if len(numeric) < 3:
        return []
    seen = task.seen(numeric)
    scales, axes = np.linalg.eigh(gram(seen, variance) / (variance.sum() + 1e-9))
    whiten = axes[:, scales > 0.05] / np.sqrt(scales[scales > 0.05])
    sizes, axes = np.linalg.eigh(whiten.T @ gram(seen, residual) @ whiten)
    edge = 1.3 * 2 * np.sqrt((len(sizes) + 2) * (variance.sum() + 10))
    along = [
        predict(whiten @ axes[:, at], numeric)
        for at in np.argsort(-np.abs(sizes))[:3]
        if abs(sizes[at]) > edge
    ]
    return [term for each in along for term in (np.abs(each), np.minimum(np.abs(each), 1))]


def _dense_quadratics(task: Task, residual: Floats) -> Floats:
    """All squares, or all products, if they matter together although no one of them stands out.

    Half of the rows propose a quadratic form, and the other half test it.
    """
    numeric = task.design.numeric(MAX_NUMERIC)
    seen, found = task.seen(numeric), [numeric[:0]]

    def matters(terms: Floats, mask: Floats) -> bool:
        evidence = []
        for one, other in permutations([slice(0, None, 2), slice(1, None, 2)]):
            form = (gram(terms[:, one], residual[one] - residual[one].mean()) * mask).astype(np.float32)
            values = (form @ terms[:, other] * terms[:, other]).sum(axis=0)
            evidence.append((values - values.mean()) * residual[other])
        return bool(sum(e.sum() / np.sqrt(e @ e + 1e-9) for e in evidence) > 2 * DENSE)

    if min(seen.shape) >= 4 and matters(seen, np.eye(len(seen))):
        found.append((numeric**2 - 1) / np.float32(2**0.5))
    if min(seen.shape) >= 4 and matters(few := seen[:MAX_DENSE], 1 - np.eye(len(few))):
        first, second = np.triu_indices(len(few), 1)
        found.append(numeric[first] * numeric[second])
    return np.vstack(found)


def _products(task: Task, residual: Floats, variance: Floats, promise: Floats) -> list[Floats]:
    """The products of two or three terms whose score statistics stand out among all such products."""
    linear, owner = task.design.linear
    seen = task.seen(linear)
    # A residual larger than the model expects counts as noise too, or rare terms would stand out.
    noise = np.maximum(variance, 0.5 * (variance + residual**2))

    def scores(terms: Floats, factor: Floats | float) -> Floats:
        return np.triu(gram(terms, residual * factor) ** 2 / (gram(terms**2, noise * factor**2) + 1))

    few = np.argsort(-promise[owner], kind="stable")[:MAX_TRIPLED]
    triples = np.zeros([len(few)] * 3)
    for first, term in enumerate(few):
        triples[first, first + 1 :, first + 1 :] = scores(seen[few[first + 1 :]], seen[term])
    products = []
    for statistic, terms in ((scores(seen, 1.0), np.arange(len(linear))), (triples, few)):
        for at in np.argsort(-statistic, axis=None, kind="stable")[
            : int(np.clip(variance.sum() / 100, PRODUCTS, 60))
        ]:
            if statistic.flat[at] > 2 * np.log(statistic.size) + 2:
                factors = terms[list(np.unravel_index(at, statistic.shape))]
                np.maximum.at(promise, owner[factors], statistic.flat[at])
                products.append(np.arcsinh(2 * linear[factors].prod(axis=0)))
    return products
