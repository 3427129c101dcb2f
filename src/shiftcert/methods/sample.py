"""Sums over rows for every candidate at once, without a rows × candidates array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    size = min(max(CELLS // candidates, 64), 8192)
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        whole = part[-1] - part[0] == len(part) - 1
        yield slice(start, start + size), slice(part[0], part[-1] + 1) if whole else part


@dataclass(frozen=True)
class Moments:
    mean: Floats
    square: Floats
    mass: Floats
    cube: Floats | None = None

    @property
    def variance(self) -> Floats:
        return np.maximum(self.square - self.mean**2, 0)

    @property
    def third(self) -> Floats:
        """The third central moment, of a sample that was asked for it."""
        assert self.cube is not None
        return self.cube - self.mean * (3 * self.square - 2 * self.mean**2)


@dataclass(frozen=True)
class Sample:
    """Terms on some rows of a table. With `cuts`, a row's terms change only at its cut."""

    terms: Terms
    rows: Ints
    candidates: int
    cuts: Ints | None = None
    shares: Floats | None = None
    """What each row counts for in a mean, if not all count alike. They sum to 1."""
    cached: bool = False
    """Whether to hold on to stepwise terms, which makes `values` quick and takes 20 bytes a row."""
    skewed: bool = False
    """Whether to sum the cubes too."""

    @property
    def stepwise(self) -> bool:
        return self.cuts is not None and self.candidates > 2

    def merged(self, kinds: Ints | None) -> "Sample":
        """A sample with the same moments, in which one row stands for all of its kind."""
        if kinds is None or len(self.rows) < 20 * self.candidates:
            return self
        counts = np.bincount(own := kinds if len(kinds) == len(self.rows) else kinds[self.rows])
        examples = np.empty(len(counts), dtype=np.intp)
        examples[own] = self.rows
        rows = np.sort(examples[counts > 0])
        return replace(self, rows=rows, shares=counts[kinds[rows]] / len(own))

    def values(self, at: Ints, places: Rows = slice(None)) -> Floats:
        """The terms of E z as a candidates × rows array, for the rows at these sorted places."""
        if self.stepwise and self.cached:
            cuts, (before, after), _ = self._steps
            return np.where(at[:, None] < cuts[places], before[places], after[places])
        found = np.empty((len(at), len(chosen := self.rows[places])))
        for place, rows in pieces(chosen, len(at)):
            found[:, place] = self.terms(rows, at)[0]
        return found

    @cached_property
    def moments(self) -> Moments:
        sums = self._dense() if not self.stepwise else self._steps[2] if self.cached else self._running()[2]
        return Moments(*(sums / max(len(self.rows), 1) if self.shares is None else sums))

    def _parts(self, first: Block, value: Block, mass: Block) -> tuple[Block, ...]:
        second = first * value
        return (first, second, mass, second * value) if self.skewed else (first, second, mass)

    def _dense(self) -> Floats:
        at, sums = np.arange(self.candidates), np.zeros((3 + self.skewed, self.candidates))
        for place, rows in pieces(self.rows, self.candidates):
            shares = np.ones(len(self.rows[place])) if self.shares is None else self.shares[place]
            value, mass = self.terms(rows, at)
            for total, part in zip(sums, self._parts(value, value, mass), strict=True):
                total += (
                    part @ shares if np.shape(part)[-1:] == shares.shape else np.ravel(part) * shares.sum()
                )
        return sums

    @cached_property
    def _steps(self) -> tuple[Ints, Floats, Floats]:
        return self._running()

    def _running(self) -> tuple[Ints, Floats, Floats]:
        """Each row's cut, its terms before and after it, and the sums, all from the two end candidates."""
        assert self.cuts is not None
        ends, size = np.array([0, self.candidates - 1]), self.candidates + 1
        cuts, values = np.empty(len(self.rows), dtype=np.int32), np.empty((2, len(self.rows)))
        by_cut = np.zeros((3 + self.skewed, 2, size))
        for place, rows in pieces(self.rows, 2):
            where, (value, mass) = self.cuts[rows], self.terms(rows, ends)
            cuts[place], values[:, place] = where, value
            shared, mass = (x if self.shares is None else x * self.shares[place] for x in (value, mass))
            for totals, part in zip(by_cut, self._parts(shared, value, mass), strict=True):
                for total, side in zip(totals, np.broadcast_to(part, (2, len(where))), strict=True):
                    total += np.bincount(where, side, size)
        sums = by_cut[:, 0, :0:-1].cumsum(axis=1)[:, ::-1] + by_cut[:, 1, :-1].cumsum(axis=1)
        return cuts, values, sums
