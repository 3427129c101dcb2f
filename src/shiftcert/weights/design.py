"""Features as the models see them: numbers by quantile bin, so that scale and outliers do not matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Floats, Ints
from shiftcert._parallel import thread_map
from shiftcert._search import locate
from shiftcert.data import Table, shared_features

BINS = 255
"""With one more for missing values, a number's bin fits a byte."""
RESOLUTION = 128
"""Trees see a number in this many bins, so that no exact value gives a row away."""
EDGE_ROWS = 20_000
"""The bins' edges are quantiles of about this many rows."""
PRECISION_ROWS = 2000
FEWEST_RECURRING = 20
"""Trees can tell fewer values apart without help."""
ONE_HOT_LEVELS = 40
"""A user's own learner gets an indicator for this many of a column's most frequent levels."""


@dataclass(frozen=True)
class Column:
    """Each row's code: for numbers the bin, with missing last, and for categories the rank by frequency."""

    name: str
    codes: Ints
    counts: Ints
    categorical: bool
    missing: bool = False
    recurring: Ints | None = None
    """For numbers that recur, as codes and rounded values do: each row's value among those, or 0."""

    @classmethod
    def of_numbers(cls, name: str, values: Floats) -> "Column":
        sample = values if len(values) <= EDGE_ROWS else values[_scattered(len(values))]
        ordered = np.sort(sample[~np.isnan(sample)])
        firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])
        places = firsts if len(firsts) <= BINS else np.arange(BINS) * len(ordered) // BINS
        edges, gaps = np.unique(ordered[places])[1:], np.isnan(values)
        codes = locate(edges, np.where(gaps, 0, values) if gaps.any() else values).astype(np.uint8)
        codes[gaps] = len(edges) + 1 if len(ordered) else 0
        recurring = _recurring(values, ordered[firsts], np.diff(firsts, append=len(ordered)))
        return cls(name, codes, np.bincount(codes), False, bool(gaps.any()), recurring)

    @classmethod
    def of_categories(cls, name: str, values: Floats) -> "Column":
        levels = np.nan_to_num(values + 1).astype(np.intp)
        counts = np.bincount(levels)
        order = np.argsort(-counts, kind="stable")
        codes = np.argsort(order).astype(np.min_scalar_type(len(counts)))[levels]
        return cls(name, codes, counts[order][: np.count_nonzero(counts)], True)

    @cached_property
    def quantiles(self) -> Floats:
        """The mid-quantile of each bin, and 0.5 for missing."""
        seen = self.counts[: len(self.counts) - self.missing]
        return np.append((seen.cumsum() - seen / 2) / max(seen.sum(), 1), [0.5] * self.missing)

    def coarse(self, size: int) -> Ints:
        """Each code's bin among `size`. They rise with the value, and missing has its own."""
        if self.categorical or len(self.counts) <= size:
            return np.minimum(np.arange(len(self.counts)), size - 1)
        bins = (self.quantiles * (size - self.missing)).astype(np.intp)
        bins[len(bins) - self.missing :] = size - 1
        return bins

    @cached_property
    def terms(self) -> list[Floats]:
        """A number's normal score and its indicator of a gap, centred, as values for each code."""
        if self.categorical:
            return []
        gap = 2.0 * (np.arange(len(self.counts)) == len(self.counts) - 1)
        found = [ndtri(self.quantiles).clip(-3, 3), *[gap] * self.missing]
        return [(term - np.average(term, weights=self.counts)).astype(np.float32) for term in found]


def _scattered(n: int) -> Ints:
    """`EDGE_ROWS` of n rows, by golden-ratio steps, which no period in the rows' order can follow."""
    return np.sort((np.arange(EDGE_ROWS) * 0.6180339887498949 % 1 * n).astype(np.intp))


def _at_one_precision(values: Floats, n_source: int) -> Floats:
    """If one table is rounded far more coarsely than the other, both are seen at its precision."""
    samples = [part[:: 1 + len(part) // PRECISION_ROWS] for part in np.split(values, [n_source])]
    (coarse, rows), (fine, _) = sorted(
        ((np.unique(each[np.isfinite(each)]), len(each)) for each in samples), key=lambda pair: len(pair[0])
    )
    if not 5 <= len(coarse) <= min(len(fine), rows) / 3:
        return values
    gaps = np.diff(coarse)
    steps = np.maximum(np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)), np.median(gaps))
    nearest = locate(coarse[:-1] + gaps / 2, np.nan_to_num(values))
    return np.where(np.abs(values - coarse[nearest]) <= 0.51 * steps[nearest], coarse[nearest], values)


def _recurring(values: Floats, distinct: Floats, counts: Ints) -> Ints | None:
    common = distinct[counts >= 3]
    if len(common) < FEWEST_RECURRING or counts[counts >= 3].sum() < 0.2 * counts.sum():
        return None
    place = locate(common, np.nan_to_num(values))
    return (place * (common.take(place - 1) == values)).astype(np.uint16)


@dataclass(frozen=True)
class Design:
    """The source's rows and then the target's."""

    columns: tuple[Column, ...]
    n_source: int
    n_rows: int

    @classmethod
    def of(cls, source: Table, target: Table, names: Iterable[str], n_jobs: int | None = None) -> "Design":
        """Columns are ordered by their content, so that their names and their order break no tie."""

        def column(name: str) -> Column:
            part = shared_features(source, target, [name])
            if part.levels[0] is None:
                return Column.of_numbers(name, _at_one_precision(part.values[:, 0], len(source)))
            return Column.of_categories(name, part.values[:, 0])

        columns = thread_map(column, names, n_jobs)
        varying = sorted(
            (c for c in columns if np.count_nonzero(c.counts) > 1), key=lambda c: c.codes[:500].tolist()
        )
        return cls(tuple(varying), len(source), len(source) + len(target))

    @property
    def n_target(self) -> int:
        return self.n_rows - self.n_source

    @cached_property
    def numeric_terms(self) -> list[tuple[Column, Floats]]:
        return [(column, term) for column in self.columns for term in column.terms]

    def complete(self) -> Floats:
        """A rows × terms array without gaps, with indicators for categories."""
        indicators = [
            (column, 2.0 * (np.arange(len(column.counts)) == level))
            for column in self.columns
            if column.categorical
            for level in np.flatnonzero(column.counts[:ONE_HOT_LEVELS] >= 5)
        ]
        return evaluate([*self.numeric_terms, *indicators], np.arange(self.n_rows)).T


def evaluate(terms: Sequence[tuple[Column, Floats | Ints]], rows: Ints) -> Floats:
    """A terms × rows array, from each term's values at its column's codes."""
    found = np.empty((len(terms), len(rows)), dtype=np.float32)
    for values, (column, term) in zip(found, terms, strict=True):
        values[:] = term.take(column.codes.take(rows))
    return found
