"""Columns chosen by looking at the tables, for holes that are thin and slanted, or round."""

from itertools import combinations

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert.weights.derived import MAX_NUMERIC
from shiftcert.weights.design import Column, Design
from shiftcert.weights.logistic import predict
from shiftcert.weights.overlap.scan import best_window

MAX_MIXED, BALLS, ROWS = 12, 120, 16_000
ANGLES, SHORTLIST, GROOVE_ROWS = 40, 5, 4000
BINS_PER_UNIT, BINS = 32, 288
"""Normal scores are cut at 3, so a mix of two lies within 4.5 of 0."""

Sought = tuple[Column, float]
"""A column, and the surprise that its choice alone can produce."""


def suspects(design: Design, is_source: Bools, chance: Floats) -> list[Sought]:
    """The diagonal, the distance from a target row, and the mix of two columns, that show the worst dip."""
    numeric = design.numeric(MAX_NUMERIC)
    if len(numeric) < 2:
        return []
    rows = np.arange(0, design.n_rows, 1 + design.n_rows // ROWS)

    def worst(slopes: Floats, offset: Floats) -> Column:
        best = best_window(slopes @ numeric[:, rows] + offset[rows], is_source[rows], chance[rows])
        return Column.of("", predict(slopes[best], numeric) + offset, categorical=False)

    eye, zero = np.eye(len(numeric), dtype=np.float32), np.zeros(design.n_rows, dtype=np.float32)
    diagonals = np.array([a + sign * b for a, b in combinations(eye[:MAX_MIXED], 2) for sign in (1, -1)])
    centres = numeric[:, np.linspace(design.n_source, design.n_rows - 1, BALLS).astype(np.intp)].T
    found = [(worst(diagonals, zero), 2.0), (worst(-2 * centres, (numeric**2).sum(axis=0)), 2.0)]
    mixes = _grooves(numeric[:, : design.n_source : 1 + design.n_source // GROOVE_ROWS])
    return [*found, (worst(mixes, zero), 6.0)] if len(mixes) else found


def _grooves(source: Floats) -> Floats:
    """A shortlist of slopes that mix two columns, along which the source's histogram has a narrow dip."""
    if source.shape[1] < 500:
        return source[:0]
    untied = [index for index, row in enumerate(source[:MAX_MIXED]) if len(np.unique(row)) > len(row) / 4]
    if len(untied) < 2:
        return source[:0]
    # Some mix of two columns that are nearly alike is a spike, with what looks like a dip on either side.
    alike = np.abs(np.corrcoef(source[untied])) >= 0.7
    pairs = np.array(untied, dtype=np.intp)[np.argwhere(np.triu(~alike, 1))]
    if len(pairs) == 0:
        return source[:0]
    angles = np.arange(ANGLES) * np.pi / ANGLES
    dips = np.ravel([_dips(_turns(angles) @ source[pair]) for pair in pairs])
    best_pairs, best_angles = np.divmod(np.argsort(-dips, kind="stable")[:SHORTLIST], ANGLES)
    nudges = np.linspace(-0.5, 0.5, 7) * np.pi / ANGLES
    slopes = np.zeros((SHORTLIST, len(nudges), len(source)), dtype=np.float32)
    for each, pair, angle in zip(slopes, pairs[best_pairs], angles[best_angles], strict=True):
        each[:, pair] = _turns(angle + nudges)
    return slopes.reshape(-1, len(source))


def _turns(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def _dips(mixes: Floats) -> Floats:
    """For each mix, the most by which the root of a few bins' count falls below that of their neighbours'."""
    middles = BINS * (np.arange(len(mixes), dtype=np.float32)[:, None] + 0.5)
    bins = (BINS_PER_UNIT * mixes + middles).astype(np.intp).ravel()
    total = np.bincount(bins, minlength=BINS * len(mixes)).reshape(-1, BINS).cumsum(axis=1)

    def counts(width: int) -> Floats:
        first, places = (BINS_PER_UNIT - width) // 2, BINS - BINS_PER_UNIT
        return total[:, first + width :][:, :places] - total[:, first:][:, :places]

    around = counts(BINS_PER_UNIT) / BINS_PER_UNIT
    return np.max(
        [np.sqrt(width * around) - np.sqrt(counts(width) + 0.5) for width in (2, 3, 5)], axis=(0, 2)
    )
