"""Independent bounded units whose mean is E z."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.methods.ceiling import Ceiling
from shiftcert.methods.sweep import Sample


class Units:
    """Each sample is shuffled and dealt into as many blocks as the smallest has rows.

    A unit is the sum of one block mean from each sample, plus `offset`. It lies between `low` and `high`.
    A `ceiling` cuts the last sample's block means. The units' mean must be shown to lie below −`allowance`,
    a safety margin that shrinks as 1/n. Where the guarantee is asymptotic anyway, Gaffke's test adds
    the unit `extra` in place of `high`.
    """

    def __init__(
        self,
        samples: list[Sample],
        low: Floats | float,
        high: Floats | float,
        offset: Floats,
        seed: int,
        ceiling: Ceiling | None = None,
    ) -> None:
        self.n, self.offset, self.seed = min(len(sample.rows) for sample in samples), offset, seed
        self.low, self.high, self.sizes = low + offset, high + offset, [len(each.rows) for each in samples]
        self.samples = [self._dealt(sample, index) for index, sample in enumerate(samples)]
        self.ceiling, self.slip = ceiling, ceiling.slip if ceiling else 0.0
        self.allowance = ceiling.refund(self.samples[-1].moments.mean) if ceiling else np.zeros(len(offset))
        self.extra: float | None = None

    @cached_property
    def blocks(self) -> list[Ints]:
        """For each sample, each row's block."""
        orders = (stream(self.seed, f"blocks {index}").permutation(n) for index, n in enumerate(self.sizes))
        return [order % self.n if len(order) > self.n else order for order in orders]

    def _dealt(self, sample: Sample, index: int) -> Sample:
        """Where blocks differ in size, rows differ in what they count for."""
        size, larger = divmod(len(sample.rows), max(self.n, 1))
        if larger == 0:
            return sample
        return replace(sample, shares=1 / (self.n * (size + (self.blocks[index] < larger))))

    def values(self, at: Ints, first: int | None = None) -> Floats:
        """Each candidate's units, or only the `first` few."""
        units = np.repeat(self.offset[at, None], first or self.n, axis=1)
        for sample, blocks in zip(self.samples, self.blocks, strict=True):
            places = slice(None) if first is None else np.flatnonzero(blocks < first)
            terms, blocks = sample.values(at, places), blocks[places]
            if len(sample.rows) == self.n:
                means = np.empty_like(units)
                for mean, each in zip(means, terms, strict=True):
                    mean[blocks] = each
            else:
                terms *= (
                    self.n / len(sample.rows) if sample.shares is None else self.n * sample.shares[places]
                )
                means = np.array([np.bincount(blocks, each, units.shape[1]) for each in terms])
            units += (
                np.minimum(means, self.ceiling.level)
                if self.ceiling and sample is self.samples[-1]
                else means
            )
        return units

    def total(self, of: Callable[[Sample], Floats]) -> Floats:
        return np.sum([of(sample) for sample in self.samples], axis=0)

    @cached_property
    def mean(self) -> Floats:
        return self.offset + self.total(lambda sample: sample.moments.mean)

    @cached_property
    def stderr(self) -> Floats:
        return np.sqrt(self.total(lambda sample: sample.moments.variance / max(len(sample.rows), 1)))

    def gaffke_bounds(self) -> tuple[Floats, Floats]:
        """Bounds on each p-value. Jensen's and Minkowski's inequalities bound the units' variance."""
        deviation = self.total(lambda sample: np.sqrt(sample.moments.variance + 1e-9 * sample.moments.square))
        mean, uncut = (
            self.mean + self.allowance,
            self.ceiling.high - self.ceiling.level if self.ceiling else 0,
        )
        squares, top = self.n * (mean**2 + deviation**2), self.high + self.allowance + uncut
        if self.extra is not None:
            top = np.minimum(top, np.maximum(self.extra + self.allowance, np.sqrt(squares)))
        low, high = stats.gaffke_bounds(self.n * mean, squares, self.n, top)
        if self.extra is not None:
            low = np.where(self.n * mean + self.extra + self.allowance >= 0, low, 0)
        return np.where(mean >= 0, low, 0) if uncut else low, np.minimum(high + self.slip, 1)
