"""A margin in total variation, for a change in P(y | x)."""

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.rules.base import Block, Losses
from shiftcert.rules.groups import DerivedLosses


class WithLabelMargin(DerivedLosses):
    """If P(y | x) moves by ε in total variation, the mean of z at x rises by at most ε times its spread."""

    def __init__(self, inner: Losses, margin: float) -> None:
        super().__init__(inner)
        self.margin, self.binary = margin, False
        self.high += margin * (self.high - self.low)

    def _raised(self, rows: Rows, at: Ints, z: Floats, event: Block) -> tuple[Floats, Block]:
        return z + self.margin * self.spread(rows, at), event

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self._raised(rows, at, *self.inner.observed(rows, at))

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        return self._raised(rows, at, *self.inner.expected(rows, at, response, mass))

    def worst(self, rows: Rows, at: Ints) -> Block:
        return np.add(self.inner.worst(rows, at), self.margin * self.spread(rows, at))
