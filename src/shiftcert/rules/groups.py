"""Losses restricted to a group of rows, and losses made worse by a margin for a change in P(y | x)."""

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert.rules.base import Block, Losses


class _Derived(Losses):
    """Answers as `inner` does."""

    def __init__(self, inner: Losses) -> None:
        super().__init__(inner.constraint)
        self.inner, self.cuts, self.predictions_cut = inner, inner.cuts, inner.predictions_cut
        self.conditional, self.binary = inner.conditional, inner.binary

    def response(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.inner.response(rows, at)

    def chance(self, rows: Rows, at: Ints) -> Floats | None:
        return self.inner.chance(rows, at)

    def spread(self, rows: Rows, at: Ints) -> Block:
        return self.inner.spread(rows, at)


class WithinGroup(_Derived):
    """The risk among rows that a column marks, in the source and the target alike."""

    def __init__(self, inner: Losses, member: Bools) -> None:
        super().__init__(inner)
        self.member, self.conditional = member.astype(float), True

    def _only(self, rows: Rows, z: Floats, event: Block) -> tuple[Floats, Block]:
        return z * self.member[rows], event * self.member[rows]

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self._only(rows, *self.inner.observed(rows, at))

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        return self._only(rows, *self.inner.expected(rows, at, response, mass))

    def worst(self, rows: Rows, at: Ints) -> Block:
        return self.inner.worst(rows, at) * self.member[rows]

    def spread(self, rows: Rows, at: Ints) -> Block:
        return self.inner.spread(rows, at) * self.member[rows]


class WithinClass(Losses):
    """The risk among rows of one true class. Only the source shows which rows those are."""

    conditional = True

    def __init__(self, inner: Losses, member: Bools) -> None:
        super().__init__(inner.constraint)
        self.group, self.cuts, self.binary = WithinGroup(inner, member), inner.cuts, inner.binary

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.group.observed(rows, at)


class WithMargin(_Derived):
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
