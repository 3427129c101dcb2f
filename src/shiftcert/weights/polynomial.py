"""The learner's first stage: ridge logistic regression, with the nonlinear terms that stand out."""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.logistic import expit, fit_logistic, gram, logit, predict

PAIRED, TRIPLED = 64, 12
"""Products of two and of three terms are screened among this many of the most promising terms."""
PRODUCTS = 8
"""The most products of each order that join the model."""
STRONG = 12.0
"""A term whose score statistic is above this (p < 0.001) is barely shrunk."""


@dataclass(frozen=True)
class Expansion:
    """Nonlinear functions of the terms at `among`."""

    among: Ints
    products: list[tuple[int, ...]]
    directions: Floats
    """Principal Hessian directions (Li, 1992): those along which the response bends."""
    radial: bool

    def __call__(self, terms: Floats) -> Floats:
        x = terms[self.among]
        found = [np.arcsinh(2 * x[list(factors)].prod(axis=0)) for factors in self.products]
        found += [*np.abs(self.directions @ x), *[_radius(x)] * self.radial]
        return np.array(found, dtype=np.float32).reshape(-1, terms.shape[1])


@dataclass(frozen=True)
class Polynomial:
    expansion: Expansion
    coefficients: Floats

    def __call__(self, terms: Floats) -> Floats:
        """The log-odds, from a terms × rows array whose first term is 1."""
        linear, extra = np.split(self.coefficients, [len(terms)])
        return predict(linear, terms) + predict(extra, self.expansion(terms))


def fit_polynomial(terms: Floats, response: Floats, weights: Floats) -> Polynomial:
    mean = np.array([(weights @ response + 0.5) / (weights.sum() + 1)])
    start, penalty = np.append(logit(mean), np.zeros(len(terms) - 1)), _ridge(terms, response - mean, weights)
    beta = fit_logistic(terms, response, penalty, start=start, weights=weights)
    chance = expit(predict(beta, terms))
    residual = weights * (response - chance)
    # A residual larger than the model expects counts as noise too, or rare terms would stand out.
    noise = np.maximum(variance := weights**2 * chance * (1 - chance), (variance + residual**2) / 2)
    expansion = _screen(terms, beta, residual, noise)
    if len(extra := expansion(terms)):
        start, penalty = np.pad(beta, (0, len(extra))), np.append(penalty, np.full(len(extra), 2.0))
        beta = fit_logistic(np.vstack([terms, extra]), response, penalty, start=start, weights=weights)
    return Polynomial(expansion, beta)


def _ridge(terms: Floats, residual: Floats, weights: Floats) -> Floats:
    """Empirical Bayes: terms that stand out are barely shrunk, and the rest share one prior variance."""
    information = predict((weights * residual) ** 2, terms.T**2) + 1e-9
    statistic = predict(weights * residual, terms.T) ** 2 / information
    weak = np.append(False, statistic[1:] < STRONG)
    shared = information / max(statistic[weak].sum() / max(weak.sum(), 1) - 0.8, 0.1)
    return np.append(0.01, np.where(weak, shared, 0)[1:] + 1 + len(terms) / 10)


def _radius(x: Floats) -> Floats:
    return (np.einsum("ij,ij->j", x, x) - len(x)) / np.sqrt(2 * max(len(x), 1))


def _screen(terms: Floats, beta: Floats, residual: Floats, noise: Floats) -> Expansion:
    """Keep the functions whose score statistics exceed what chance gives among so many."""
    squares = terms[1:] ** 2
    bends = predict(residual, squares.T) ** 2 / (predict(noise, squares.T**2) + 1)
    promise = beta[1:] ** 2 * predict(noise, squares.T) + bends
    among = 1 + np.argsort(-promise, kind="stable")[:PAIRED]
    x, squares = terms[among], squares[among - 1]
    hessian, few = gram(x, residual), min(len(x), TRIPLED)
    triples = np.zeros((few, few, few))
    for first in range(few - 2):
        rest = slice(first + 1, few)
        score, information = gram(x[rest], residual * x[first]), gram(squares[rest], noise * squares[first])
        triples[first, rest, rest] = np.triu(score**2 / (information + 1), 1)
    products = _standing_out(np.triu(hessian**2 / (gram(squares, noise) + 1))) + _standing_out(triples)
    radius = _radius(x)
    radial = (radius @ residual) ** 2 > STRONG * ((radius - radius.mean()) ** 2 @ noise + 1)
    return Expansion(among, products, _directions(hessian, gram(x, noise), float(noise.sum())), bool(radial))


def _standing_out(statistics: Floats) -> list[tuple[int, ...]]:
    best = np.argsort(-statistics, axis=None, kind="stable")[:PRODUCTS]
    best = best[statistics.ravel()[best] > 2 * np.log(1 + statistics.size) + 4]
    return [tuple(map(int, np.unravel_index(at, statistics.shape))) for at in best]


def _directions(hessian: Floats, information: Floats, noise: float) -> Floats:
    """By chance alone, the whitened eigenvalues of Σ residual·x·xᵀ stay within 2·√(d·Σ noise) (Wigner)."""
    scales, axes = np.linalg.eigh(information / (noise + 1e-9))
    whiten = axes[:, scales > 0.05] / np.sqrt(scales[scales > 0.05])
    sizes, axes = np.linalg.eigh(whiten.T @ hessian @ whiten)
    largest = np.argsort(-np.abs(sizes))[:3]
    edge = 1.3 * 2 * np.sqrt((len(sizes) + 2) * (noise + 10))
    return (whiten @ axes[:, largest[np.abs(sizes[largest]) > edge]]).T.astype(np.float32)
