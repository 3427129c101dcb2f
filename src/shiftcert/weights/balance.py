"""Make the weighted source match the covered target in every term and group.

A regularised classifier undershoots a shift that is spread over many columns or levels, and that bias does
not average out. Balancing removes it, and it needs no held-out rows, since it sees no labels.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.design import Design, evaluate
from shiftcert.weights.logistic import fit_tilt

TILT_RIDGE = 150.0
"""In rows. It keeps rare and nearly collinear terms from being balanced at any price."""
DISPERSED, RAKED = 4.0, 4
"""Up to `RAKED` groupings are raked, if their groups are out of balance by so many standard errors."""
LARGEST_FACTOR = 4.0
"""Raking changes a weight by no more than this, since a value that only one table has may be no shift."""
CROSSED, CROSSED_LEVELS = 6, 32
"""Pairs are formed among this many categorical columns, with this many levels of each."""


def balanced(weights: Floats, sampling: Floats, design: Design, limit: float, clustered: bool) -> Floats:
    """Every row's density ratio, after entropy balancing and raking. `sampling` has the mean 1."""
    n, finite = design.n_source, np.isfinite(weights)
    mass = np.where(finite[n:], n / design.n_target, 0.0)
    if not mass.sum() * weights[:n].sum() > 0:
        return np.repeat([0.0, np.inf], [n, len(mass)])

    def scaled(weights: Floats) -> Floats:
        return weights * (mass.sum() / (sampling @ weights[:n]))

    weights = scaled(weights)
    weights = weights * _tilt(design, sampling * weights[:n], mass)
    source = sampling * weights[:n]
    imbalance = [(_dispersion(groups, source, mass), groups) for groups in _groupings(design, clustered)]
    for _, groups in sorted((pair for pair in imbalance if pair[0] > DISPERSED), key=lambda pair: -pair[0])[
        :RAKED
    ][::-1]:
        weights = scaled(weights * _raking_factors(groups, weights[:n], sampling, mass))
    # Both steps were fitted on source rows, so they say nothing about weights above theirs.
    return scaled(np.where(finite, np.minimum(weights, min(weights[:n].max(), limit)), np.inf))


def _tilt(design: Design, source: Floats, mass: Floats) -> Floats:
    """The exponential tilt of every row that matches the numbers' normal scores (Hainmueller, 2012)."""
    n, lookups = design.n_source, design.numeric_terms
    terms = np.vstack([np.ones(n), evaluate(lookups, np.arange(n))], dtype=np.float32)
    wanted = [
        mass.sum(),
        *(np.bincount(column.codes[n:], mass, len(term)) @ term for column, term in lookups),
    ]
    beta = fit_tilt(terms, source, np.array(wanted), np.append(1e-6, np.full(len(lookups), TILT_RIDGE)))
    exponent = np.full(design.n_rows, beta[0])
    for slope, (column, term) in zip(beta[1:], lookups, strict=True):
        exponent += (slope * term).take(column.codes)
    return np.exp(exponent.clip(-50, 50))


def _groupings(design: Design, clustered: bool) -> Iterator[Ints]:
    """Categories, recurring numbers, and pairs of the categories that have the most levels.

    If the rows are `clustered`, a number recurs because its cluster does, which is no shift.
    """
    for column in design.columns:
        if (
            groups := column.codes if column.categorical else None if clustered else column.recurring
        ) is not None:
            yield groups
    categorical = sorted((c for c in design.columns if c.categorical), key=lambda c: -len(c.counts))
    codes = [np.minimum(c.codes, CROSSED_LEVELS - 1).astype(np.uint16) for c in categorical[:CROSSED]]
    for first, second in combinations(codes, 2):
        yield first * CROSSED_LEVELS + second


def _totals(groups: Ints, source: Floats, target: Floats) -> Floats:
    size = int(groups.max()) + 1
    parts = zip(np.split(groups, [len(source)]), (source, target), strict=True)
    return np.array([np.bincount(own, mass, size) for own, mass in parts], dtype=float)


def _imbalance(groups: Ints, source: Floats, target: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each group's mass in each table, their squared difference beyond its noise, and that noise."""
    (has, wants), noise = _totals(groups, source, target), _totals(groups, source**2, target**2).sum(axis=0)
    return has, wants, (has - wants) ** 2 - noise, noise


def _dispersion(groups: Ints, source: Floats, target: Floats) -> float:
    """By how many standard errors the groups' imbalances vary more than chance explains."""
    has, wants, excess, noise = _imbalance(groups, source, target)
    scale = (has + wants) / 2 + 1
    return float(np.sum(excess / scale) / np.sqrt(2 * np.sum((noise / scale) ** 2) + 2))


def _raking_factors(groups: Ints, weights: Floats, sampling: Floats, target: Floats) -> Floats:
    """Each row's group's ratio of masses, shrunk by a gamma prior with twice the true ratios' variance."""
    has, wants, excess, _ = _imbalance(groups, sampling * weights, target)
    size = (has + wants) / 2
    variance = np.sum(excess / (size + 1) ** 2) / np.sum((size / (size + 1)) ** 2)
    prior = max(0.5 / max(variance, 1e-3), 0.1)
    has = has[groups]
    # A row's sample weight may depend on its label, so in its own factor it counts as a typical one.
    has[: len(weights)] += (np.mean(sampling**2) - sampling) * weights
    return ((wants[groups] + prior) / (has + prior)).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
