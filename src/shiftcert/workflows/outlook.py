"""What a test is likely to say once more labels have joined the present ones.

The unknown source law is drawn by the Bayesian bootstrap (Rubin, 1981). When n rows grow to r·n, any mean
over them moves toward its value under that law, with variance (1 − 1/r)·σ²/n. So one draw of the law serves
every r: the mean moves the share √(1 − 1/r) of the way. The target rows stay as they are.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import stream
from shiftcert.methods import METHODS, Evidence, Problem
from shiftcert.methods.units import TESTS

FUTURES, BLOCKS = 2000, 1000
RAGGED_ROWS = 8
"""An uncovered share below this many source rows' worth is a sample's ragged edge, which more rows fill in."""


class Laws:
    """Source laws that the labelled rows leave plausible. Past `BLOCKS` rows, random blocks stand for rows."""

    def __init__(self, n: int, seed: int) -> None:
        rng = stream(seed, "futures")
        self.blocks = rng.permutation(n) % BLOCKS
        self.masses = rng.standard_exponential((FUTURES, min(n, BLOCKS)))
        # Jeffreys' prior: half a row at each extreme, so that what has not been seen stays possible.
        self.unseen = rng.standard_gamma(0.5, (2, FUTURES, 1))
        self.target_error = rng.standard_normal((FUTURES, 1))

    def by_block(self, rows: Ints, values: Floats | None = None) -> Floats:
        return np.bincount(self.blocks[rows], values, self.masses.shape[1]).astype(float)

    def totals(self, by_block: list[Floats]) -> Floats:
        """Futures × columns: each column's sum, with the rows weighted by the law."""
        return self.masses @ np.transpose(by_block)


@dataclass(frozen=True)
class Outlook:
    """One goal at a few candidates. Arrays are candidates, or futures × candidates."""

    excess: Floats
    drift: Floats
    """From the estimate of E z to its value under each law."""
    variance: Floats
    variance_drift: Floats
    """The source's part of the squared standard error, and its change under each law."""
    target_variance: Floats
    quantile: float
    reach: float
    """The test's 1/n term, at the present number of units."""
    spare_target: float
    """The factor by which the source can grow before the target limits the number of units."""
    uncovered: Floats
    ragged: bool
    """What the uncovered rows add to the excess, and whether more labels will cover them."""

    def passes(self, factor: float) -> Bools:
        """Whether the upper bound is below zero when the source has grown by this factor."""
        moved, reach = np.sqrt(1 - 1 / factor), self.reach / min(factor, self.spare_target)
        excess = self.excess - self.ragged * self.uncovered * (1 - 1 / factor) + moved * self.drift
        variance = np.maximum(self.variance + moved * self.variance_drift, 0) / factor + self.target_variance
        return excess + reach + self.quantile * np.sqrt(variance + reach**2) <= 0

    def holds(self, laws: Laws, *, covered: bool = False) -> Bools:
        """Whether the risk is within its level: what endless rows on both sides would show."""
        excess = self.excess - (covered or self.ragged) * self.uncovered
        return excess + self.drift + np.sqrt(self.target_variance) * laws.target_error < 0


def outlook(problem: Problem, evidence: Evidence, at: Ints, laws: Laws) -> Outlook:
    sample, weights = evidence.source, problem.weights
    n = max(len(sample.rows), 1)
    variance = sample.moments.variance[at] / n
    target_variance = np.maximum(evidence.stderr[at] ** 2 - variance, 0)
    two_sample = bool(np.any(target_variance > 1e-9 * variance))
    n_target = len(problem.target_rows.tested) if two_sample else np.inf
    quantile, reach = _width(problem, evidence, int(at[len(at) // 2]))
    drift, spread = _drifts(evidence, at, laws, reach * min(n, n_target))
    return Outlook(
        excess=evidence.excess[at],
        drift=drift,
        variance=variance,
        variance_drift=spread / n - variance,
        target_variance=target_variance * two_sample,
        quantile=quantile,
        reach=reach,
        spare_target=max(n_target / n, 1),
        uncovered=_uncovered(problem)[at],
        ragged=weights.origin == "estimated"
        and weights.uncovered < min(RAGGED_ROWS / len(weights.source), 0.25),
    )


def _width(problem: Problem, evidence: Evidence, at: int) -> tuple[float, float]:
    """The k and ρ for which ρ + k·√(stderr² + ρ²) is the present distance from the estimate to its bound."""
    settings, delta, stderr = problem.settings, problem.delta, float(evidence.stderr[at])
    test = TESTS.get(settings.p_value or METHODS[settings.method].p_value, TESTS["gaffke"])
    k = float(-ndtri(delta) if test.sharp else np.sqrt(-2 * np.log(delta)))
    width = max(evidence.upper(at, delta) - float(evidence.excess[at]), 0.0)
    if width <= k * stderr or settings.p_value == "self-normalised":
        return width / max(stderr, 1e-300), 0.0
    return k, (width**2 - (k * stderr) ** 2) / (width + k * np.sqrt(width**2 + (1 - k**2) * stderr**2))


def _drifts(evidence: Evidence, at: Ints, laws: Laws, highest: float) -> tuple[Floats, Floats]:
    """The source terms' mean under each law, less their present mean, and their variance under it."""
    sample, sums, squares = evidence.source, [], []
    for index in at:
        terms = sample.values(np.array([index]))[0]
        terms -= terms.sum() / max(len(terms), 1)
        sums.append(laws.by_block(sample.rows, terms))
        squares.append(laws.by_block(sample.rows, terms**2))
    mass = laws.totals([laws.by_block(sample.rows)]) + laws.unseen.sum(axis=0)
    mean = (laws.totals(sums) + laws.unseen[0] * highest) / mass
    return mean, (laws.totals(squares) + laws.unseen[0] * highest**2) / mass - mean**2


def _uncovered(problem: Problem) -> Floats:
    """By how much the excess would fall if the uncovered rows were at the level, and not at their worst."""
    rows, share = problem.weights.uncovered_rows, problem.weights.uncovered
    if rows is None or len(rows) == 0:
        return np.zeros(problem.candidates)
    return share * np.maximum(problem.worst_on(rows), 0)
