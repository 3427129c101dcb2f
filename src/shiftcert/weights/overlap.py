"""The overlap check: which target rows lie where the source has next to none.

No search can prove overlap, so this one looks only for large gaps, in two ways. The drift margin is the
answer to small ones, whatever their shape.
"""

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import Column, Design

STANDARD_ERRORS = 3.0
"""Unseen categories must exceed their Good–Turing share by this much."""
FALSE_ALARM = 0.001
"""The chance that true known weights are overruled."""
BULK, EDGE_WEIGHT = 0.7, 1.4
"""A shift is local if this share of the target has weights below this one."""
COARSE_BINS = 32
NAMED_COLUMNS = 3


def weight_limit(n_source: int) -> float:
    """The largest weight B that a source row may carry.

    At √n / 2, one row moves a mean by the standard error of n fair coins. B grows without bound, so any
    true overlap is found in the end.
    """
    return max(float(np.sqrt(n_source)) / 2, 10.0)


def edge_limit(target_weights: Floats, limit: float) -> float:
    """The limit once a gap is evident. A classifier blurs its edge, where source rows cannot speak for it.

    Where most of the target has weights near 1, nearly all the shortfall of source rows belongs to the gap.
    Where large weights are common, the gap is the tail of a broad shift, and the usual limit stays.
    """
    return EDGE_WEIGHT if np.quantile(target_weights, BULK) < EDGE_WEIGHT else limit


def least_gap(shares: Floats, clusters: Ints | None, limit: float) -> float:
    """What one more source row could carry, or ten clusters hold: ten in a row from one table is chance."""
    sizes = np.zeros(1) if clusters is None else np.bincount(clusters, shares)
    return float(min(max(limit * (shares @ shares), 10 * (sizes @ sizes)), 0.5))


def unseen_categories(design: Design) -> Bools:
    """The target rows with a category that the source lacks, beyond those that chance explains.

    Under overlap, the share of new rows in unseen categories is about that of the source rows that are
    alone in theirs (Good and Turing). That many stay covered, from the rarest categories.
    """
    n, m = design.n_source, design.n_target
    uncovered = np.zeros(m, dtype=bool)
    for column in (each for each in design.columns if each.categorical):
        seen = np.bincount(column.codes[:n], minlength=len(column.counts))
        sizes = np.where(seen == 0, column.counts, 0)
        singles = np.count_nonzero(seen == 1)
        # Where most source rows are alone, as ids are, the source says nothing of new rows.
        expected = singles / n if 2 * singles < n else 0.0
        excess = sizes.sum() / m - expected
        noise = np.sqrt(
            (expected * n + np.count_nonzero(seen == 2) * (expected > 0) + 1) / n**2 + expected / m
        )
        if excess > STANDARD_ERRORS * noise:
            # Codes rank the categories by size, so the first ones are the largest.
            lacking = (sizes > 0) & (sizes.cumsum() - sizes / 2 <= excess * m)
            uncovered |= lacking[column.codes[n:]]
    return uncovered


def empty_bins(design: Design, weights: Floats) -> Bools:
    """The target rows in a bin or category without source rows, where their known `weights` promise several.

    A row of either table with the weight w is a target row with chance m·w / (n + m·w). The product of those
    chances over a bin is the chance that it has no source row.
    """
    n, m = design.n_source, design.n_target
    surprise, uncovered = np.log1p(n / m / np.maximum(weights, 1e-3)), np.zeros(m, dtype=bool)
    for column in design.columns:
        bins = _bins(column).take(column.codes)
        size = int(bins.max()) + 1
        unlikely = np.bincount(bins[n:], surprise, size) > -np.log(FALSE_ALARM / size / len(design.columns))
        uncovered |= (unlikely & (np.bincount(bins[:n], minlength=size) == 0))[bins[n:]]
    return uncovered


def _bins(column: Column) -> Ints:
    return np.arange(len(column.counts)) if column.categorical else column.coarse(COARSE_BINS)


def beyond_limit(
    source: Floats, target: Floats, shares: Floats, target_share: float, limit: float, least: float
) -> Bools:
    """The target rows that weights of at most `limit` cannot carry, from a classifier's held-out scores.

    Their mass is E_target (1 − B/w)₊, which is the largest Q(S) − B·P(S) over sets S, for the target's law Q
    and the source's P. Here S runs over the sets of highest score. `shares` and `target_share` are the mass
    of each source row and of one target row. A mass of at most `least` is put down to chance.
    """
    order, ranked = np.argsort(-source, kind="stable"), np.sort(target)
    above = len(target) - np.searchsorted(ranked, np.append(source[order], -np.inf), side="right")
    excess = above * target_share - limit * np.append(0, shares[order].cumsum())
    if excess.max() <= max(least, 4 * target_share):
        return np.zeros(len(target), dtype=bool)
    return target >= ranked[-round(excess.max() / target_share)]


def separating_columns(design: Design, uncovered: Bools) -> tuple[str, ...]:
    """The columns of a box that holds the uncovered rows and few source rows. They only name the region."""
    target, source = design.n_source + np.flatnonzero(uncovered), np.arange(design.n_source)
    names: list[str] = []
    while len(target) and len(names) < NAMED_COLUMNS and len(source) > design.n_source / 200:
        sides = [
            (_side(column, source, target), column) for column in design.columns if column.name not in names
        ]
        if not sides:
            break
        (gap, inside), column = max(sides, key=lambda side: side[0][0])
        if names and gap < 0.3:
            break
        names.append(column.name)
        source, target = (rows[inside[column.codes[rows]]] for rows in (source, target))
    return tuple(names)


def _side(column: Column, source: Ints, target: Ints) -> tuple[float, Bools]:
    """The total variation of two sets of rows in a column, beyond chance, and the codes of the second."""
    bins = _bins(column)
    first, second = (
        np.bincount(bins[column.codes[rows]], minlength=bins.max() + 1) / len(rows)
        for rows in (source, target)
    )
    by_chance = np.sqrt((first + second) / 2 * (1 / len(source) + 1 / len(target)) / (2 * np.pi)).sum()
    return float(np.maximum(second - first, 0).sum() - by_chance), (second > first)[bins]
