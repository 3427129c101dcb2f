"""The sample of rows in which shapes are sought."""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints

LOPSIDED = 3
"""More rows of one table than this, for each of many rows of the other, add little."""


@dataclass(frozen=True)
class Contrast:
    """Rows of both tables, with the odds of being a source row that the smooth model gives each."""

    rows: Ints
    is_source: Bools
    odds: Floats

    @classmethod
    def of(cls, rows: Ints, n_source: int, chance: Floats, most: int) -> "Contrast":
        """Evenly spaced `rows`: up to `most` of the smaller table, and a few times as many of the other."""
        tables = np.split(rows, [np.searchsorted(rows, n_source)])
        fewest = min(*map(len, tables), most)
        sizes = [min(len(table), max(LOPSIDED * fewest, 2 * most)) for table in tables]
        if min(sizes) > most:
            sizes[int(len(tables[0]) > len(tables[1]))] = most
        kept = [
            table[np.arange(size) * len(table) // max(size, 1)]
            for table, size in zip(tables, sizes, strict=True)
        ]
        source_share, target_share = ((len(k) + 1) / (len(t) + 1) for k, t in zip(kept, tables, strict=True))
        rows = np.concatenate(kept)
        return cls(rows, rows < n_source, chance[rows] / (1 - chance[rows]) * source_share / target_share)

    @property
    def chance(self) -> Floats:
        return self.odds / (1 + self.odds)

    @property
    def fewest(self) -> int:
        """The rows of the smaller table."""
        return int(min(self.is_source.sum(), (~self.is_source).sum()))

    def deals(self, count: int, rng: np.random.Generator) -> Bools:
        """Other choices of as many source rows, each drawn by the odds (Rosén's Pareto sampling)."""
        keys, first = np.log(self.odds) + rng.logistic(size=(count, len(self.rows))), (~self.is_source).sum()
        return keys >= np.partition(keys, first)[:, [first]]
