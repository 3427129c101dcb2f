"""What a test is likely to say once more labels have joined the present ones.

The unknown source law is drawn by the Bayesian bootstrap (Rubin, 1981). When n rows grow to r·n, any mean
over them moves toward its value under that law, with variance (1 − 1/r)·σ²/n. So one draw of the law serves
every r: the mean moves the share √(1 − 1/r) of the way. The target rows stay as they are.
"""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import stream
from shiftcert.methods import Evidence, Problem

FUTURES, BLOCKS = 2000, 1000
# Rules of thumb for the methods that fit models. experiments/planning.py checks the result.
REFIT = 0.4
"""The share of the estimate's variance that new folds and new fits draw afresh."""
CLIP_GROWTH = 0.35
"""The best bound on the source's terms grows about as this power of the number of rows."""
DOUBTFUL_ROWS = 30
"""An uncovered share worth this many source rows is as likely a thin tail, which fills in, as a true hole."""
FILL_RATE = 0.25
"""A thin tail's cost falls only as this power of the rows, since the rows that fill it are risky ones."""
USUAL_AIM, AIM_SPREAD = 0.8, 0.25


class Laws:
    """Source laws that the labelled rows leave plausible. Past `BLOCKS` rows, blocks stand for rows."""

    def __init__(self, n: int, seed: int) -> None:
        rng = stream(seed, "futures")
        self.seed, self.blocks = seed, rng.permutation(n) % BLOCKS
        self.masses = rng.standard_exponential((FUTURES, min(n, BLOCKS)))
        # Jeffreys' prior: half a row at each extreme, so that what has not been seen stays possible.
        self.unseen = rng.standard_gamma(0.5, (2, FUTURES, 1))
        self.target_error = rng.standard_normal((FUTURES, 1))
        self.hole_draws = rng.random((FUTURES, 1))

    def surprises(self, factor: float) -> Floats:
        """Rows at each extreme per n rows, once the source has grown. So few must be drawn whole."""
        if np.isinf(factor):
            return self.unseen
        return stream(self.seed, "surprises").poisson((factor - 1) * self.unseen) / factor

    def by_block(self, rows: Ints, values: Floats | None = None) -> Floats:
        return np.bincount(self.blocks[rows], values, self.masses.shape[1]).astype(float)

    def totals(self, by_block: list[Floats]) -> Floats:
        """Futures × columns: each column's sum, with the rows weighted by the law."""
        return self.masses @ np.transpose(by_block)


@dataclass(frozen=True)
class Projection:
    """One goal at a few candidates. Arrays broadcast to futures × candidates."""

    laws: Laws
    excess: Floats
    allowed: Floats
    """How far E z is below zero when the risk is at its least."""
    deviation: Floats
    """From the estimate of E z to its value under each law."""
    variance: Floats
    variance_deviation: Floats
    """The source's part of the squared standard error, and its change under each law."""
    surprise: Floats
    """What one row at each extreme would add to the present estimate."""
    target_variance: Floats
    quantile: float
    step: Floats
    """The test's 1/n term, at the present number of units."""
    spare_target: float
    """The factor by which the source can grow before the target limits the number of units."""
    fitted: bool
    uncovered: Floats
    filling: Floats
    """What the uncovered rows add to the excess, and the part of it that more labels will remove."""

    def passes(self, factor: float) -> Bools:
        """Whether the upper bound is below zero when the source has grown by this factor."""
        moved = np.sqrt(1 - (1 - REFIT * self.fitted) / factor)
        step = self.step / min(factor, self.spare_target) ** (1 - CLIP_GROWTH * self.fitted)
        added = self.surprise * self.laws.surprises(factor)
        refit = np.sqrt(REFIT * self.target_variance) * self.laws.target_error
        excess = (
            self.excess
            + moved * self.deviation
            + added.sum(axis=0)
            + refit
            - self.filling * (1 - factor**-FILL_RATE)
        )
        source = np.maximum(self.variance + moved * self.variance_deviation, 0) + np.sum(
            added * self.surprise, 0
        )
        variance = source / factor + self.target_variance
        return excess + step + self.quantile * np.sqrt(variance + step**2) <= 0

    def truth(self, *, covered: bool = False) -> Floats:
        """E z in each future: what endless rows on both sides would show."""
        excess = self.excess - (self.uncovered if covered else self.filling)
        error = np.sqrt(self.target_variance) * self.laws.target_error
        return excess + self.deviation + np.sum(self.surprise * self.laws.unseen, axis=0) + error

    def holds(self, *, covered: bool = False) -> Bools:
        """Whether the risk is within its level."""
        return self.truth(covered=covered) < 0

    def used(self) -> Floats:
        """The risk as a share of its level."""
        return 1 + self.truth() / np.maximum(self.allowed, 1e-12)


def plausibility(used: Floats) -> Floats:
    """The prior on the risk at an aim, as a share of its level: Student's t with 4 degrees of freedom.

    A weighted sample that has missed its few heavy rows is far off, and understates its own noise too. The
    bootstrap cannot see that. But aims are mostly set a little below the level, so the prior doubts it.
    """
    return (1 + ((used - USUAL_AIM) / AIM_SPREAD) ** 2 / 4) ** -2.5


def projection(problem: Problem, evidence: Evidence, at: Ints, laws: Laws) -> Projection:
    sample, weights, losses = evidence.samples["source"], problem.weights, problem.source
    n = max(len(sample.rows), 1)
    variance = sample.moments.variance[at] / n
    target_variance = np.maximum(evidence.stderr[at] ** 2 - variance, 0)
    two_sample = "target" in evidence.samples
    # An extreme row has a target row's mean weight. Its z is the largest, or the least less a forecast.
    ends = np.array([losses.high - losses.alpha, losses.low - (losses.high if two_sample else losses.alpha)])
    unseen = ends[:, None, None] * max(n / max(weights.effective_rows, 1), 1)
    deviation, spread = _deviations(evidence, at, laws)
    uncovered = _uncovered(problem)[at]
    thin = (not weights.exact) / (1 + (weights.uncovered * n / DOUBTFUL_ROWS) ** 2)
    return Projection(
        laws=laws,
        surprise=(unseen - sample.moments.mean[at]) / (n + 1),
        excess=evidence.excess[at],
        allowed=(losses.alpha - losses.low) * evidence.mass[at],
        deviation=deviation,
        variance=variance,
        variance_deviation=spread / n - variance,
        target_variance=target_variance * two_sample,
        quantile=evidence.width.quantile,
        step=evidence.width.step[at],
        spare_target=max(len(problem.target_rows.tested) / n, 1) if two_sample else np.inf,
        fitted=two_sample,
        uncovered=uncovered,
        filling=uncovered * (laws.hole_draws < thin),
    )


def _deviations(evidence: Evidence, at: Ints, laws: Laws) -> tuple[Floats, Floats]:
    """The source terms' mean under each law, less their present mean, and their variance under it."""
    sample, sums, squares = evidence.samples["source"], [], []
    for index in at:
        terms = sample.values(np.array([index]))[0]
        terms -= terms.sum() / max(len(terms), 1)
        sums.append(laws.by_block(sample.rows, terms))
        squares.append(laws.by_block(sample.rows, terms**2))
    mass = laws.totals([laws.by_block(sample.rows)]) + laws.unseen.sum(axis=0)
    mean = laws.totals(sums) / mass
    return mean, laws.totals(squares) / mass - mean**2


def _uncovered(problem: Problem) -> Floats:
    """By how much the excess would fall if the uncovered rows were at the level, and not at their worst."""
    rows, share = problem.weights.uncovered_rows, problem.weights.uncovered
    if len(rows) == 0:
        return np.zeros(problem.candidates)
    return share * np.maximum(problem.worst_on(rows), 0)
