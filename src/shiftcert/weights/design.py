"""Features as the models see them: by rank, so that units, skew and outliers do not matter."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Floats, Ints
from shiftcert.data import Table, shared_features

MAX_LEVELS = 40
"""The most frequent levels of a column get a term each."""
COARSE = 12
"""Bins for each column when pairs of columns are searched."""


@dataclass(frozen=True)
class Column:
    """Each row's place among the distinct values: numbers by size, categories by frequency, missing last."""

    name: str
    """Empty for a column that is derived from others."""
    ranks: Ints
    counts: Ints
    categorical: bool
    missing: bool

    @classmethod
    def of(cls, name: str, values: Floats, categorical: bool) -> "Column":
        distinct, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
        if categorical:
            order = np.argsort(-counts, kind="stable")
            ranks, counts = np.argsort(order)[ranks], counts[order]
        missing = not categorical and bool(np.isnan(distinct[-1]))
        return cls(name, ranks.astype(np.int32), counts.astype(np.int32), categorical, missing)

    @property
    def quantiles(self) -> Floats:
        """The mid-quantile of each distinct value, and 0.5 for missing."""
        seen = self.counts[: len(self.counts) - self.missing]
        return np.append((seen.cumsum() - seen / 2) / max(seen.sum(), 1), [0.5] * self.missing)

    def bins(self, size: int) -> Ints:
        """Each distinct value's bin, of `size` in all. Bins rise with rank, and missing has its own."""
        if self.categorical or len(self.counts) <= size:
            return np.minimum(np.arange(len(self.counts)), size - 1)
        bins = (self.quantiles * (size - self.missing)).astype(np.intp)
        bins[len(bins) - self.missing :] = size - 1
        return bins

    def terms(self) -> list[Floats]:
        """Functions of the column for a linear model, each as its value at every distinct value."""
        places = np.arange(len(self.counts))
        if self.categorical:
            return [2.0 * (places == level) for level in places[:MAX_LEVELS] if self.counts[level] >= 5]
        return [ndtri(self.quantiles).clip(-3, 3)] + [2.0 * (places == places[-1])] * self.missing


@dataclass(frozen=True)
class Design:
    """The source's rows and then the target's."""

    columns: tuple[Column, ...]
    n_source: int
    n_rows: int

    @classmethod
    def of(cls, source: Table, target: Table, names: Iterable[str]) -> "Design":
        """Columns are ordered by their content, so that their names and their order change nothing."""
        parts = (shared_features(source, target, [name]) for name in names)
        columns = [Column.of(part.names[0], part.values[:, 0], part.levels[0] is not None) for part in parts]
        varying = sorted((c for c in columns if len(c.counts) > 1), key=lambda c: c.ranks[:500].tolist())
        return cls(tuple(varying), len(source), len(source) + len(target))

    @property
    def n_target(self) -> int:
        return self.n_rows - self.n_source

    @cached_property
    def linear(self) -> tuple[Floats, Ints]:
        """The centred terms of all columns as a terms × rows array, and each term's column."""
        terms = [
            (index, (term - term @ column.counts / self.n_rows).astype(np.float32))
            for index, column in enumerate(self.columns)
            for term in column.terms()
        ]
        values = np.empty((len(terms), self.n_rows), dtype=np.float32)
        for row, (index, term) in zip(values, terms, strict=True):
            term.take(self.columns[index].ranks, out=row)
        return values, np.array([index for index, _ in terms], dtype=np.intp)

    def numeric(self, most: int) -> Floats:
        """The normal scores of up to `most` of the user's columns that have many values."""
        linear, owner = self.linear
        first = np.flatnonzero(np.diff(owner, prepend=-1))
        columns = (self.columns[index] for index in owner[first])
        return linear[
            first[[bool(c.name) and not c.categorical and len(c.counts) > COARSE for c in columns]][:most]
        ]

    def telling_apart(self, rows: Ints) -> list[str]:
        """The names of the columns in which these rows differ most from all rows, in place or in spread."""
        linear, owner = self.linear
        part, whole = linear[:, rows[:: 1 + len(rows) // 2000]], linear[:, :: 1 + self.n_rows // 2000]
        gaps = np.abs(part.mean(axis=1)) + np.abs(part.std(axis=1) - whole.std(axis=1))
        gaps *= [bool(self.columns[index].name) for index in owner]
        found = owner[np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps > gaps.max(initial=0) / 2)]]
        return list(dict.fromkeys(self.columns[index].name for index in found))[:5]

    def for_trees(self, indices: Ints, rows: Ints) -> list[Floats]:
        """Columns cut into at most 64 ordered steps, with missing as a step of its own."""
        steps = []
        for column in (self.columns[index] for index in indices):
            places = np.arange(len(column.counts), dtype=float)
            step = (
                np.minimum(places, 63)
                if column.categorical or len(places) <= 64
                else column.quantiles * 63 // 1
            )
            step[len(step) - column.missing :] = 63
            steps.append(step.take(column.ranks[rows]))
        return steps
