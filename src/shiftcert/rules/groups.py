"""Losses restricted to a group of rows."""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert.rules.base import Block, Losses


@dataclass(frozen=True)
class Member:
    """Which rows are in one group. It reads like an array of booleans, and holds none of its own."""

    codes: Ints
    code: int

    def __getitem__(self, rows: Rows) -> Bools:
        return np.equal(self.codes[rows], self.code)


@dataclass(frozen=True)
class Groups:
    """Each row's group, as a position among the canonical names."""

    codes: Ints
    names: tuple[str, ...] = ()

    def member(self, name: str) -> Member:
        return Member(self.codes, self.names.index(name) if name in self.names else -2)


class DerivedLosses(Losses):
    """Answers as `inner` does."""

    def __init__(self, inner: Losses) -> None:
        super().__init__(inner.constraint)
        self.inner, self.cuts, self.predictions_cut = inner, inner.cuts, inner.predictions_cut
        self.conditional, self.binary = inner.conditional, inner.binary
        self.low, self.high, self.two_class = inner.low, inner.high, inner.two_class

    def response(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.inner.response(rows, at)

    def chance(self, rows: Rows, at: Ints) -> Floats | None:
        return self.inner.chance(rows, at)

    def spread(self, rows: Rows, at: Ints) -> Block:
        return self.inner.spread(rows, at)

    def uncovered(self, rows: Rows, at: Ints, response: Floats) -> Block:
        return self.inner.uncovered(rows, at, response)


class WithinGroup(DerivedLosses):
    """The risk among rows that a column marks, in the source and the target alike."""

    def __init__(self, inner: Losses, member: Member | Bools) -> None:
        super().__init__(inner)
        self.member, self.conditional = member, True

    def _only(self, rows: Rows, z: Floats, event: Block) -> tuple[Floats, Block]:
        return z * self.member[rows], np.multiply(event, self.member[rows], dtype=float)

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self._only(rows, *self.inner.observed(rows, at))

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        return self._only(rows, *self.inner.expected(rows, at, response, mass))

    def worst(self, rows: Rows, at: Ints) -> Block:
        return np.multiply(self.inner.worst(rows, at), self.member[rows])

    def spread(self, rows: Rows, at: Ints) -> Block:
        return np.multiply(self.inner.spread(rows, at), self.member[rows])

    def uncovered(self, rows: Rows, at: Ints, response: Floats) -> Block:
        return np.multiply(self.inner.uncovered(rows, at, response), self.member[rows])


class WithinClass(Losses):
    """The risk among rows of one true class. Only the source shows which rows those are."""

    conditional = True

    def __init__(self, inner: Losses, member: Member | Bools) -> None:
        super().__init__(inner.constraint)
        self.group, self.cuts, self.binary = WithinGroup(inner, member), inner.cuts, inner.binary

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.group.observed(rows, at)
