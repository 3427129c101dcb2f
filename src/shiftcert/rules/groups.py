"""Groups of rows, and losses in which rows count by their group or their value."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert.data import Categories, Table, canonical
from shiftcert.rules.base import Block, Losses
from shiftcert.rules.values import tail_mean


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


def read_groups(table: Table, columns: Sequence[str]) -> Categories:
    """Each row's group. With several columns, each combination that occurs is one, named like "web, EU"."""
    parts = [table.categories(table.require(name, "by")) for name in columns]
    if len(parts) == 1:
        return parts[0]
    codes = np.zeros(len(table), dtype=np.intp)
    for part in parts:
        _, first, codes = np.unique(
            codes * len(part.levels) + part.codes, return_index=True, return_inverse=True
        )
    names = zip(*(np.array(_parts_of_names(part))[part.codes[first]] for part in parts), strict=True)
    spellings = tuple(map(", ".join, names))
    return Categories(codes, tuple(map(canonical, spellings)), spellings)


def _parts_of_names(column: Categories) -> list[str]:
    """Spellings that stay distinct when joined, and whose canonical form is the same in every table."""
    pairs = zip(column.levels, column.spellings, strict=True)
    names = (spelling if spelling.casefold() == level else level for level, spelling in pairs)
    return [json.dumps(name, ensure_ascii=False) if {",", '"'} & set(name) else name for name in names]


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

    def __init__(self, inner: Losses, member: Member | Bools | Floats) -> None:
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

    def unseen_term(self, weights: Floats) -> float:
        return self.inner.unseen_term(weights * self.member[:])

    def row_mass(self) -> float:
        return self.inner.row_mass()


class ByValue(WithinGroup):
    """Each row counts by its share of the cap on values, and so does the event."""

    def __init__(self, inner: Losses, shares: Floats, at_risk: Bools | slice = slice(None)) -> None:
        super().__init__(inner, shares)
        self.binary, self.shares, self.at_risk = False, shares, at_risk

    def unseen_term(self, weights: Floats) -> float:
        weights = weights[self.at_risk]
        beyond = tail_mean(weights * self.shares[self.at_risk])
        return min(beyond, float(weights.max(initial=0))) * (self.constraint.bounds[1] - self.alpha)

    def row_mass(self) -> float:
        shares = self.shares[self.at_risk]
        return float(shares @ shares / shares.sum()) if shares.any() else 1.0


class WithinClass(Losses):
    """The risk among rows of one true class. Only the source shows which rows those are."""

    conditional = True

    def __init__(self, inner: Losses, member: Member | Bools) -> None:
        super().__init__(inner.constraint)
        self.group, self.cuts, self.binary = WithinGroup(inner, member), inner.cuts, inner.binary

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.group.observed(rows, at)
