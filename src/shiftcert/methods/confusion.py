"""A flag's confusion matrix on the target, and confidence limits for ratios of its cells.

Arrays of cells are indexed as [flagged][positive]. A metric is ⟨numerator, cells⟩ / ⟨denominator, cells⟩.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.rules.base import count_before


@dataclass(frozen=True)
class Tally:
    """One sample's part of the cells. Each row adds a term to the two cells of its own decision."""

    rows: int
    cells: Floats
    """The terms' means."""
    products: Floats
    """For each decision, the 2 × 2 means of the terms' products."""

    @classmethod
    def of_labels(cls, cell: Ints, weights: Floats | None) -> Self:
        """Each row adds its weight to the one cell at 2·flagged + positive."""
        sums = np.bincount(cell, weights, 4).reshape(2, 2) / len(cell)
        squares = sums if weights is None else np.bincount(cell, weights**2, 4).reshape(2, 2) / len(cell)
        return cls(len(cell), sums, squares[:, :, None] * np.eye(2))

    @classmethod
    def of_terms(cls, flagged: Bools, negative: Floats, positive: Floats) -> Self:
        terms, n = np.array([negative, positive]), len(flagged)
        sides = terms.compress(~flagged, axis=1), terms.compress(flagged, axis=1)
        sums, products = [each.sum(axis=1) for each in sides], [each @ each.T for each in sides]
        return cls(n, np.array(sums) / n, np.array(products) / n)

    @classmethod
    def of_constant(cls, cells: Floats) -> Self:
        return cls(2**62, cells, np.zeros((2, 2, 2)))

    def scaled(self, factor: float) -> "Tally":
        return Tally(self.rows, self.cells * factor, self.products * factor**2)

    def variance(self, z: Floats) -> float:
        """Of ⟨z, cells⟩."""
        square = np.einsum("di,dij,dj->", z, self.products, z)
        return max(float(square - np.vdot(z, self.cells) ** 2), 0) / self.rows

    def heavy_row(self, among: Floats) -> float:
        """What a row in these cells adds, on average over their weight: Σw² / Σw over the number of rows."""
        squares = np.diagonal(self.products, axis1=1, axis2=2)
        return float(np.vdot(among, squares)) / max(float(np.vdot(among, self.cells)), 1e-300) / self.rows


def upper_limit(
    numerator: Floats,
    denominator: Floats,
    down: Sequence[Tally],
    up: Sequence[Tally],
    labelled: Tally,
    confidence: float,
) -> float:
    """A limit for the ratio, if each decision's rows may be as in `down` (fewest positives) or as in `up`.

    It is a quantile of the beta law with the estimate's mean and variance, after one more heavy row has been
    added to the numerator. For equal weights that is Clopper and Pearson's limit.
    """
    rising = (slopes := (numerator - denominator / 2))[:, 1] > slopes[:, 0]
    worst = [
        Tally(
            low.rows,
            np.where(rising[:, None], high.cells, low.cells),
            np.where(rising[:, None, None], high.products, low.products),
        )
        for low, high in zip(down, up, strict=True)
    ]
    cells = np.maximum(sum(each.cells for each in worst), 0)
    if (mass := float(np.vdot(denominator, cells))) <= 0:
        return 1.0
    ratio = float(np.vdot(numerator, cells)) / mass
    variance = sum(each.variance(numerator - ratio * denominator) for each in worst) / mass**2
    # The rows that would raise the ratio may all be missing, so their class and the event speak for them.
    its_class = np.broadcast_to(numerator.max(axis=0), (2, 2))
    heavy = max(labelled.heavy_row(each) for each in (numerator, denominator, its_class))
    step = float(numerator.max()) * heavy / mass
    mean = (ratio + step) / (1 + step)
    if not 0 < mean < 1 - 1e-12:
        return 1.0
    size = mean * (1 - mean) * (1 + step) ** 2 / (variance + step**2 * (1 - ratio) * (1 - mean))
    return float(betaincinv(mean * size, (1 - mean) * size, confidence))


def predicted_cells(candidates: int, target: tuple[Ints, Floats], source: tuple[Ints, Floats]) -> Floats:
    """The cells at every candidate, from the rows' cuts, the target's chances and the source's residuals.

    The weighted residuals make the estimate doubly robust, at the price of the weights' noise. So their mean
    is moved toward zero by its standard error. A wrong label model is still corrected as the rows grow.
    """

    def by_decision(cuts: Ints, values: Floats | None) -> Floats:
        flagged = count_before(cuts, candidates, values)
        return np.array([(len(cuts) if values is None else values.sum()) - flagged, flagged]) / len(cuts)

    cuts, residuals = source
    correction = by_decision(cuts, residuals)
    stderr = np.sqrt(np.maximum(by_decision(cuts, residuals**2), 0) / len(cuts))
    correction -= correction.clip(-stderr, stderr)
    shares = by_decision(target[0], None)
    positive = (by_decision(*target) + correction).clip(0, shares)
    return np.stack([shares - positive, positive], axis=1)
