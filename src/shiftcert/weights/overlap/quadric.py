"""The smooth boundary that best encloses a shortfall of source rows.

The `step` is taken where a polynomial f turns positive. A few monomials describe a half-space, a ball,
a shell or a saddle.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.logistic import gram, predict
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.step import step_likelihood

RIDGE = 0.003
MOST_SEEDED, MOST_PAIRED = 6, 16
ENTER = 2.0
"""The χ² at which a monomial joins, beyond the cost of choosing it."""
FAR = -6
"""Rows with f below this add nothing."""

Monomial = tuple[int, ...]
"""The terms that are multiplied: none for the intercept."""


@dataclass(frozen=True)
class Quadric:
    monomials: list[Monomial]
    coefficients: Floats
    gain: float
    """In log-likelihood, over the smooth model."""
    grown: int = 0
    """How many of the monomials were chosen for their fit."""

    @property
    def terms(self) -> list[int]:
        return sorted({term for monomial in self.monomials for term in monomial})

    def at(self, terms: Floats) -> Floats:
        return predict(self.coefficients, _evaluate(self.monomials, terms))


def _evaluate(monomials: list[Monomial], terms: Floats) -> Floats:
    return np.array([terms[list(monomial)].prod(axis=0) for monomial in monomials])


class Fitter:
    """Fits quadrics to one contrast. `terms` holds its rows."""

    def __init__(self, terms: Floats, contrast: Contrast, ridge: float = RIDGE) -> None:
        self.ridge = ridge
        self.terms, self.odds, self.is_source = terms, contrast.odds.astype(np.float32), contrast.is_source
        self.variances = terms.var(axis=1) + 1e-6

    def start(self, region: Bools) -> Quadric:
        """Fit from a rough region: f starts as the log-ratio of normal laws for its rows and for all rows."""
        mean = self.terms[:, region].mean(axis=1)
        variance = np.maximum(self.terms[:, region].var(axis=1) / self.variances, 0.01)
        distance = mean**2 / self.variances + variance - 1 - np.log(variance)
        slopes: dict[Monomial, float] = {}
        for term in np.argsort(-distance, kind="stable")[:MOST_SEEDED].tolist():
            if distance[term] >= 0.15 * distance.max():
                bend = (1 - 1 / variance[term]) / 2 * (abs(np.log(variance[term])) > 0.9)
                if abs(mean[term]) > 0.15 * np.sqrt(variance[term]) or not bend:
                    slopes[(term,)] = mean[term] * (1 - 2 * bend) / self.variances[term]
                if bend:
                    slopes[term, term] = bend / self.variances[term]
        return self.along(slopes, float(np.clip(region.mean(), 0.02, 0.2)))

    def along(self, slopes: dict[Monomial, float], share: float) -> Quadric:
        """Fit from a rough f, at first with a gentle step around this share of the rows."""
        values = predict(np.array(list(slopes.values())), _evaluate(list(slopes), self.terms))
        edge, outer = np.quantile(values, [1 - share, 1 - 2 * share])
        beta = np.array([-edge, *slopes.values()]) * 2 / max(edge - outer, 0.1 * values.std(), 1e-9)
        return self.fit(Quadric([(), *slopes], beta, 0))

    def grow(self, quadric: Quadric) -> Quadric:
        """Add the powers and products whose score statistics stand out, while there are any."""
        for _ in range(int(np.clip(quadric.gain / 10, 3, 10))):
            used = quadric.terms
            paired = range(len(self.terms)) if len(self.terms) <= MOST_PAIRED else used[:MOST_PAIRED]
            pool: list[Monomial] = [(term,) * power for term in range(len(self.terms)) for power in (1, 2)]
            pool += [*combinations(paired, 2), *((term,) * 3 for term in used[:MOST_PAIRED])]
            pool = [each for each in pool if each not in quadric.monomials]
            near = np.flatnonzero((f := quadric.at(self.terms)) > FAR)
            if not pool or len(near) < 10:
                break
            _, slope, information = self._likelihood(f[near], near)
            old, new = (_evaluate(each, self.terms[:, near]) for each in (quadric.monomials, pool))
            shared = (new * information) @ old.T
            inverse = np.linalg.inv(gram(old, information) + self.ridge * np.eye(len(old)))
            pull = new @ slope - shared @ inverse @ (old @ slope - self.ridge * quadric.coefficients)
            scores = pull**2 / (new**2 @ information - (shared @ inverse * shared).sum(axis=1) + self.ridge)
            scores /= [ENTER + 1.5 * np.log(len(pool) if {*each} - {*used} else len(used)) for each in pool]
            added = [pool[at] for at in np.argsort(-scores, kind="stable")[:3] if scores[at] > 1]
            if not added:
                break
            beta = np.pad(quadric.coefficients, (0, len(added)))
            quadric = self.fit(Quadric(quadric.monomials + added, beta, 0, quadric.grown + len(added)))
        return quadric

    def _likelihood(self, f: Floats, rows: Ints) -> tuple[float, Floats, Floats]:
        gain, score, information = step_likelihood(f, self.odds[rows], self.is_source[rows])
        return float(gain), score, information

    def fit(self, start: Quadric) -> Quadric:
        """Fisher scoring. Rows far outside add nothing, and are left out of each step."""
        beta, values = start.coefficients, _evaluate(start.monomials, self.terms)
        ridge = np.append(1e-3, np.full(len(beta) - 1, self.ridge))

        def attempt(beta: Floats) -> tuple[float, Floats, Floats]:
            near = np.flatnonzero((f := beta.astype(np.float32) @ values) > FAR)
            gain, slope, information = self._likelihood(f[near], near)
            seen = values[:, near]
            return gain - ridge @ beta**2 / 2, seen @ slope - ridge * beta, (seen * information) @ seen.T

        gain, gradient, information = attempt(beta)
        damping = 0.1
        for _ in range(25):
            step = np.linalg.solve(information + np.diag(ridge + damping), gradient)
            if gradient @ step < 0.1 and damping < 0.02:
                break
            if (trial := attempt(beta + step))[0] > gain:
                beta, (gain, gradient, information), damping = beta + step, trial, damping / 4
            elif (damping := 8 * damping + 0.02) > 50:
                break
        return replace(start, coefficients=beta, gain=gain)
