"""The smooth model of the shift against which holes are judged."""

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.design import Design
from shiftcert.weights.groupings import group_effects
from shiftcert.weights.logistic import expit, fit_logistic, predict
from shiftcert.weights.terms import FITTED_ROWS, Task, choose_terms

CURVED, CURVED_SIGNAL = 3, 40.0
"""At most so many columns get a curve, and only if it has about this χ². A small hole has less."""
MOST_REGIONS = 20


def smooth_log_weights(design: Design) -> tuple[Floats, Floats]:
    """Log weights from a logistic regression, and its slopes on the design's linear terms."""
    linear = design.linear[0]
    is_target = (np.arange(design.n_rows) >= design.n_source).astype(float)
    offset = _log_ratio(design)
    terms = np.vstack([np.ones((1, design.n_rows), dtype=np.float32), linear])
    penalty = np.append(0.01, np.full(len(linear), 10.0))
    beta = fit_logistic(terms, is_target, penalty, offset)
    trend = predict(beta, terms)
    if curves := _curves(design, is_target, expit(trend + offset)):
        terms = np.array([np.ones(design.n_rows), trend, *curves], dtype=np.float32)
        trend += predict(fit_logistic(terms, is_target, np.ones(len(terms)), trend + offset), terms)
    return _capped(trend, design.n_source), beta[1:]


def supple_log_weights(design: Design, rows: Ints, thin: Ints) -> Floats:
    """For a shift that is far from linear: with bends, products, groups and the `thin` regions."""
    rows = rows[:: 1 + len(rows) // FITTED_ROWS]
    task = Task(
        design, rows, (rows >= design.n_source).astype(float), np.zeros(0, dtype=np.intp), indicators(thin)
    )
    terms = choose_terms(task)
    log_odds = predict(terms.coefficients, terms.values)
    for groups in terms.groups:
        log_odds += group_effects(groups, rows, task.response, expit(log_odds[rows]))
    log_weights = log_odds - _log_ratio(design)
    return np.where(thin > 0, log_weights, _capped(log_weights, design.n_source))


def indicators(thin: Ints) -> list[Floats]:
    """A term for each of the first regions, which are numbered from 1."""
    return [(thin == region).astype(float) for region in np.unique(thin[thin > 0])[:MOST_REGIONS]]


def _capped(log_weights: Floats, n_source: int) -> Floats:
    """A model must not explain a hole away, so no row may be much rarer than the source's own."""
    return np.minimum(log_weights, np.quantile(log_weights[:n_source], 0.99).clip(0))


def _curves(design: Design, is_target: Floats, chance: Floats) -> list[Floats]:
    """Cubics in the quantile, for the columns along which the residuals call for one most."""
    found: list[tuple[float, Floats, Ints]] = []
    for column in design.columns:
        if column.name and not column.categorical and len(column.counts) > 4:
            bins = column.bins(16).take(column.ranks)
            pull, noise = (
                np.bincount(bins, part, 16) for part in (is_target - chance, chance * (1 - chance))
            )
            cubic = np.vander(np.linspace(-1, 1, 16), 4).T
            signal = cubic @ pull @ np.linalg.solve((cubic * (noise + 1)) @ cubic.T, cubic @ pull)
            found.append((float(signal), 2 * column.quantiles - 1, column.ranks))
    found = sorted((each for each in found if each[0] > CURVED_SIGNAL), key=lambda each: -each[0])
    return [(at**power).take(ranks) for _, at, ranks in found[:CURVED] for power in (1, 2, 3)]


def source_chance(design: Design, log_weights: Floats) -> Floats:
    """Each row's chance of being a source row."""
    return np.minimum(expit(-log_weights - _log_ratio(design)), 1 - 1e-6)


def _log_ratio(design: Design) -> float:
    return float(np.log(design.n_rows / design.n_source - 1))
