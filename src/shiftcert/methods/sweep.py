"""Sums over rows for every candidate at once, without a rows × candidates array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.rules import Block

CELLS = 1 << 16
"""A block of this size stays in the processor's cache."""

Terms = Callable[[Rows, Ints], tuple[Block, Block]]
"""For a block of rows and candidates: the terms that estimate E z, and those that estimate P(event)."""


def pieces(rows: Ints, candidates: int) -> Iterator[tuple[slice, Rows]]:
    """Places in `rows`, which is sorted, and the rows there: as a slice if they are consecutive."""
    size = int(np.clip(CELLS // candidates, 64, 8192))
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        whole = part[-1] - part[0] == len(part) - 1
        yield slice(start, start + size), slice(part[0], part[-1] + 1) if whole else part


@dataclass(frozen=True)
class Moments:
    mean: Floats
    square: Floats
    mass: Floats

    @property
    def variance(self) -> Floats:
        return np.maximum(self.square - self.mean**2, 0)


@dataclass(frozen=True)
class Sample:
    """Terms on some rows of a table. With `cuts`, a row's terms change only at its cut."""

    terms: Terms
    rows: Ints
    candidates: int
    cuts: Ints | None = None
    shares: Floats | None = None
    """What each row counts for in a mean, if not all count alike. They sum to 1."""

    def values(self, at: Ints) -> Floats:
        """The terms of E z as a candidates × rows array."""
        found = np.empty((len(at), len(self.rows)))
        for place, rows in pieces(self.rows, len(at)):
            found[:, place] = self.terms(rows, at)[0]
        return found

    @cached_property
    def moments(self) -> Moments:
        sums = self._dense() if self.cuts is None or self.candidates <= 2 else self._running(self.cuts)
        return Moments(*(sums / max(len(self.rows), 1) if self.shares is None else sums))

    def _dense(self) -> Floats:
        at, sums = np.arange(self.candidates), np.zeros((3, self.candidates))
        for place, rows in pieces(self.rows, self.candidates):
            shares = np.ones(len(self.rows[place])) if self.shares is None else self.shares[place]
            value, mass = self.terms(rows, at)
            for total, part in zip(sums, (value, np.square(value), mass), strict=True):
                total += (
                    part @ shares if np.shape(part)[-1:] == shares.shape else np.ravel(part) * shares.sum()
                )
        return sums

    def _running(self, cuts: Ints) -> Floats:
        """The first candidate shows each row's terms before its cut, and the last shows them after."""
        ends, size = np.array([0, self.candidates - 1]), self.candidates + 1
        by_cut = np.zeros((3, 2, size))
        for place, rows in pieces(self.rows, 2):
            where, shares = cuts[rows], 1.0 if self.shares is None else self.shares[place]
            value, mass = self.terms(rows, ends)
            shared = np.multiply(value, shares)
            for totals, part in zip(by_cut, (shared, shared * value, np.multiply(mass, shares)), strict=True):
                for total, side in zip(totals, np.broadcast_to(part, (2, len(where))), strict=True):
                    total += np.bincount(where, side, size)
        return by_cut[:, 0, :0:-1].cumsum(axis=1)[:, ::-1] + by_cut[:, 1, :-1].cumsum(axis=1)
