"""Scores that add up many small effects, and the fit of a step along such a score.

Every term gets a coefficient, under a standard normal prior. Several deals of the rows are fitted at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import Design
from shiftcert.weights.logistic import ROWS_AT_ONCE, gram, predict
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.step import FLOOR, step_likelihood

KNOTS = np.array([-1, -1 / 3, 1 / 3, 1], dtype=np.float32)
MOST_PAIRED = 10
STAIR, PRODUCT = 0.7, 0.18
"""The scales of the two kinds of term, and so the prior sizes of their effects."""
SHARE = 0.06
"""The step is to remove about this share of the source rows."""
RIDGES = np.array([[600], [180], [60], [6]])
"""For a smooth shift in the same terms. The first suits one that is barely there."""
ITERATIONS = 12


@dataclass(frozen=True)
class Basis:
    """Terms from the design's own: soft stairs in its `numbers`, products of a few, and its `flags`."""

    design: Design
    numbers: Ints
    flags: Ints

    @classmethod
    def of(cls, design: Design, chosen: Ints) -> "Basis":
        owner = design.linear[1]
        # A column's first term is its normal score, unless it is a category. The rest mark levels and gaps.
        is_number = np.diff(owner, prepend=-1) > 0
        is_number &= np.array([not c.categorical and len(c.counts) > 2 for c in design.columns])[owner]
        return cls(design, chosen[is_number[chosen]], chosen[~is_number[chosen]])

    @property
    def _pairs(self) -> Ints:
        return np.array(np.triu_indices(min(len(self.numbers), MOST_PAIRED), 1))

    @property
    def columns(self) -> Ints:
        """The two columns behind each term. They are the same, except in a product."""
        single = np.append(self.numbers.repeat(len(KNOTS)), self.flags)
        return self.design.linear[1][np.hstack([[single, single], self.numbers[self._pairs]])]

    def at(self, rows: Ints) -> Floats:
        numbers, flags = (self.design.linear[0][each[:, None], rows] for each in (self.numbers, self.flags))
        stairs = np.tanh(3 * (numbers[:, None] - KNOTS[:, None])).reshape(-1, len(rows))
        first, second = numbers[:MOST_PAIRED].clip(-1.7, 1.7)[self._pairs]
        return np.vstack([STAIR * stairs, STAIR * flags, PRODUCT * first * second])

    def score(self, coefficients: Floats) -> Floats:
        """For every row of the design."""
        pieces = np.array_split(np.arange(self.design.n_rows), 1 + self.design.n_rows // ROWS_AT_ONCE)
        return np.concatenate([predict(coefficients, self.at(rows)) for rows in pieces])


class Scorecards:
    """`values` holds the terms at the contrast's rows. Each of the `deals` says which are source rows."""

    def __init__(self, values: Floats, contrast: Contrast, deals: Bools) -> None:
        self.values, self.deals, chance = values - values.mean(axis=1, keepdims=True), deals, contrast.chance
        self.odds, self.noise = (contrast.odds / (1 - SHARE)).astype(np.float32), chance @ (1 - chance)
        self.information, self.axes = np.linalg.eigh(gram(self.values, chance * (1 - chance)))
        self.pulls = predict(chance - deals, self.values.T) @ self.axes

    def smooth_gains(self) -> Floats:
        """What a log-linear shift gains in each deal, with the ridge of the highest marginal likelihood."""
        costs = np.log1p(self.information / RIDGES).sum(axis=1)
        return np.max(self.pulls**2 @ (1 / (self.information + RIDGES)).T - costs + costs[0], axis=1) / 2

    def fit(self, floor: float = FLOOR) -> tuple[Floats, Floats]:
        """Each deal's gain from a step down to `floor`, less the prior's penalty, and its coefficients."""
        # In these units the curvature is about 1 along every axis. Few rows lie on the step's slope.
        units = (0.01 * np.append(self.noise, self.information + 100)) ** -0.5
        fits = []

        def loss(flat: Floats) -> tuple[float, Floats]:
            intercepts, along = np.split(flat.reshape(len(self.deals), -1) * units, [1], axis=1)
            f = self._scores(along) + intercepts.astype(np.float32)
            gains, slopes, _ = step_likelihood(f, self.odds, self.deals, floor)
            fits.append((gains - (along**2).sum(axis=1) / 2, along @ self.axes.T))
            gradient = np.column_stack([slopes.sum(axis=1), slopes @ self.values.T @ self.axes - along])
            return -fits[-1][0].sum(), -(gradient * units).ravel()

        start = self._start(SHARE / (1 - floor)) / units
        minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS})
        return max(fits, key=lambda each: each[0].sum())

    def _scores(self, along: Floats) -> Floats:
        return (along @ self.axes.T).astype(np.float32) @ self.values

    def _start(self, share: float) -> Floats:
        """A gentle step around this share of the rows, along the smooth shift."""
        along = self.pulls / (self.information + RIDGES[0])
        scores = self._scores(along)[:, ::4]
        edges = np.quantile(scores, 1 - share, axis=1)
        return np.column_stack([-edges, along]) * 2.5 / (scores.std(axis=1, keepdims=True) + 1e-9)
