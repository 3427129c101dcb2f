"""Independent bounded units whose mean is an estimator's, as the finite-sample tests need them."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.methods.ceiling import Ceiling
from shiftcert.methods.evidence import Estimator
from shiftcert.methods.sample import Sample


@lru_cache(maxsize=4)
def _blocks(rows: int, units: int, seed: int, index: int) -> tuple[Ints, Floats | None]:
    """Each row's block, and its share of the mean if blocks differ in size. All groups use the same."""
    order = stream(seed, f"blocks {index}").permutation(rows)
    blocks = order % units if rows > units > 0 else order
    size, larger = divmod(rows, max(units, 1))
    return blocks, 1 / (units * (size + (blocks < larger))) if larger else None


@dataclass(frozen=True)
class Units:
    """Each sample is split at random into as many blocks as the smallest has rows.

    A unit is the sum of one block mean from each sample, plus the offset. Without the offset it lies between
    `low` and `high`. A `ceiling` truncates the last sample's block means.
    """

    terms: Estimator
    low: Floats | float
    high: Floats | float
    seed: int
    ceiling: Ceiling | None = None
    cache_terms: bool = True

    @property
    def sizes(self) -> list[int]:
        return [len(sample.rows) for sample in self.terms.samples.values()]

    @property
    def n(self) -> int:
        return min(self.sizes)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The range of each candidate's units."""
        return self.low + self.terms.offset, self.high + self.terms.offset

    @property
    def delta_spent(self) -> float:
        return self.ceiling.delta if self.ceiling else 0.0

    @cached_property
    def allowance(self) -> Floats:
        """The units' mean must be shown to lie below minus this: the bias that truncation can cause."""
        last = list(self.estimator.samples.values())[-1]
        return self.ceiling.bias(last.moments.mean) if self.ceiling else np.zeros(len(self.terms.offset))

    @cached_property
    def estimator(self) -> Estimator:
        """The mean unit. Where blocks differ in size, rows differ in what they count for."""

        def in_blocks(index: int, sample: Sample) -> Sample:
            even = len(sample.rows) % max(self.n, 1) == 0
            shares = None if even else _blocks(len(sample.rows), self.n, self.seed, index)[1]
            return replace(sample, shares=shares, cached=self.cache_terms)

        samples = enumerate(self.terms.samples.items())
        return replace(self.terms, samples={name: in_blocks(index, each) for index, (name, each) in samples})

    def values(self, at: Ints, first: int | None = None) -> Floats:
        """Each candidate's units, or only the `first` few."""
        units, samples = (
            np.repeat(self.terms.offset[at, None], first or self.n, axis=1),
            self.estimator.samples,
        )
        for index, sample in enumerate(samples.values()):
            blocks = _blocks(len(sample.rows), self.n, self.seed, index)[0]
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
            truncated = self.ceiling is not None and index == len(samples) - 1
            units += np.minimum(means, self.ceiling.level) if self.ceiling and truncated else means
        return units

    def gaffke_bounds(self) -> tuple[Floats, Floats]:
        """Bounds on each p-value. Jensen's and Minkowski's inequalities bound the units' variance."""
        deviation = self.estimator.total(
            lambda each: np.sqrt(each.moments.variance + 1e-9 * each.moments.square)
        )
        mean = self.estimator.mean + self.allowance
        removed = self.ceiling.high - self.ceiling.level if self.ceiling else 0
        squares, top = self.n * (mean**2 + deviation**2), self.bounds[1] + self.allowance + removed
        low, high = stats.gaffke_bounds(self.n * mean, squares, self.n, top)
        return np.where(mean >= 0, low, 0) if removed else low, np.minimum(high + self.delta_spent, 1)
