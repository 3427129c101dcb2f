"""Smooth models of the shift. They say how many source rows to expect, and holes are judged against them."""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.design import Design
from shiftcert.weights.groupings import group_effects
from shiftcert.weights.logistic import expit, fit_logistic, logit, predict
from shiftcert.weights.terms import FITTED_ROWS, Task, Terms, choose_terms

CURVED, CURVED_SIGNAL = 3, 40.0
"""At most so many columns get a curve, and only if it has about this χ². A small hole has less."""
MISFIT = 0.35
"""The interquartile range, over source rows, of the gap between two models' log weights."""
MOST_REGIONS = 20


@dataclass(frozen=True)
class Smooth:
    chance: Floats
    """Each row's chance of being a source row."""
    slopes: Floats
    """Of the stiff model, on the design's linear terms."""
    utmost: Floats
    """The same chance, from a model that may explain as much as it can."""
    is_supple: bool = False
    terms: Terms | None = None
    """Those of the supple model, if it was fitted on all the rows that it was given."""

    @classmethod
    def known(cls, design: Design, weights: Floats) -> "Smooth":
        chance = _source_chance(np.log(np.maximum(weights, 1e-300)) + _log_ratio(design))
        return cls(chance, np.zeros(0), chance)

    @classmethod
    def stiff(cls, design: Design, rows: Ints | None = None) -> "Smooth":
        """A logistic regression on `rows`, linear in all columns and curved in a few."""
        task, linear = _task(design, np.arange(design.n_rows) if rows is None else rows, []), design.linear[0]
        terms = np.vstack([np.ones((1, len(task.rows)), dtype=np.float32), task.seen(linear)])
        offset = _log_ratio(design)
        beta = fit_logistic(terms, task.response, np.append(0.01, np.full(len(linear), 10.0)), offset)
        log_odds = offset + beta[0] + predict(beta[1:], linear)
        if curves := _curves(task, expit(log_odds[task.rows])):
            terms = np.array([np.ones(design.n_rows), log_odds, *curves], dtype=np.float32)
            change = fit_logistic(task.seen(terms), task.response, np.ones(len(terms)), log_odds[task.rows])
            log_odds += predict(change, terms)
        return cls(_source_chance(_capped(design, log_odds)), beta[1:], _source_chance(log_odds))

    def loosened(self, design: Design, rows: Ints, thin: Ints) -> "Smooth":
        """With bends, products, groups and `thin` regions, if this model is wrong for most of the source.

        Otherwise it stays, since the supple model would explain part of a hole away.
        """
        terms = choose_terms(task := _task(design, rows, indicators(thin)))
        log_odds = predict(terms.coefficients, terms.values)
        for groups in terms.groups:
            log_odds += group_effects(groups, task.rows, task.response, expit(log_odds[task.rows]))
        chance = _source_chance(np.where(thin > 0, log_odds, _capped(design, log_odds)))
        low, high = np.quantile((logit(chance) - logit(self.chance))[: design.n_source], [0.25, 0.75])
        wrong = bool(high - low > MISFIT or thin.any())
        kept = terms if len(task.rows) == len(rows) else None
        return Smooth(chance if wrong else self.chance, self.slopes, _source_chance(log_odds), wrong, kept)

    def explains(self, rows: Ints, n_source: int) -> bool:
        """Whether these rows could be the far tail of a smooth shift, give or take a few source rows."""
        expected, found = self.utmost[rows].sum(), np.count_nonzero(rows < n_source)
        return bool(expected < 0.7 * self.chance[rows].sum() and found + 8 > 0.4 * expected)


def indicators(thin: Ints) -> list[Floats]:
    """A term for each of the first regions, which are numbered from 1."""
    return [(thin == region).astype(float) for region in np.unique(thin[thin > 0])[:MOST_REGIONS]]


def _capped(design: Design, log_odds: Floats) -> Floats:
    """A model must not explain a hole away, so no row may be much rarer than the source's own."""
    return np.minimum(log_odds, np.quantile(log_odds[: design.n_source], 0.99).clip(_log_ratio(design)))


def _source_chance(log_odds: Floats) -> Floats:
    return np.minimum(expit(-log_odds), 1 - 1e-6)


def _log_ratio(design: Design) -> float:
    return float(np.log(design.n_target / design.n_source))


def _task(design: Design, rows: Ints, hints: list[Floats]) -> Task:
    rows = rows[:: 1 + len(rows) // (2 * FITTED_ROWS)]
    return Task(design, rows, (rows >= design.n_source).astype(float), np.zeros(0, dtype=np.intp), hints)


def _curves(task: Task, chance: Floats) -> list[Floats]:
    """Cubics in the quantile, for the columns along which the residuals call for one most."""
    found: list[tuple[float, Floats, Ints]] = []
    cubic, parts = np.vander(np.linspace(-1, 1, 16), 4).T, (task.response - chance, chance * (1 - chance))
    for column in task.design.columns:
        if column.name and not column.categorical and len(column.counts) > 4:
            bins = column.bins(16).take(column.ranks.take(task.rows))
            pull, noise = (np.bincount(bins, part, 16) for part in parts)
            signal = cubic @ pull @ np.linalg.solve((cubic * (noise + 1)) @ cubic.T, cubic @ pull)
            found.append((float(signal), 2 * column.quantiles - 1, column.ranks))
    found = sorted((each for each in found if each[0] > CURVED_SIGNAL), key=lambda each: -each[0])
    return [(at**power).take(ranks) for _, at, ranks in found[:CURVED] for power in (1, 2, 3)]
