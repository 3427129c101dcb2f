"""Columns made from several others, for shifts that no column shows alone and no box fits."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert.weights.design import Column, Design
from shiftcert.weights.logistic import gram, predict
from shiftcert.weights.scan import best_window

MAX_NUMERIC, MAX_DIAGONAL = 100, 12
THIN_AXES, THIN_VARIANCE = 3, 0.25
BALLS, ROWS = 120, 16_000
ANGLES, SHORTLIST, GROOVE_ROWS = 40, 5, 4000

Sought = tuple[Column, float]
"""A column chosen by looking at the tables, and the surprise that this choice alone can produce."""


def _column(values: Floats) -> Column:
    return Column.of("", values, categorical=False)


def with_summaries(design: Design) -> Design:
    """Add each row's distance from the centre, its place on the thinnest axes, and its number of gaps.

    None of them looks at which table a row is from, so they are as good as any other column.
    """
    added: list[Floats] = []
    numeric = design.numeric(MAX_NUMERIC)
    if len(numeric) > 1:
        variances, axes = np.linalg.eigh(gram(numeric, np.full(design.n_rows, 1 / design.n_rows)))
        radius = np.zeros(design.n_rows)
        for variance, axis in zip(variances[variances > 1e-4], axes.T[variances > 1e-4], strict=True):
            along = predict(axis, numeric)
            radius += along**2 / variance
            if variance < THIN_VARIANCE and len(added) < THIN_AXES:
                added.append(along)
        added.append(radius)
    gaps = [column.ranks == len(column.counts) - 1 for column in design.columns if column.missing]
    if len(gaps) > 2:
        added.append(np.sum(gaps, axis=0, dtype=float))
    columns = [column for column in map(_column, added) if len(column.counts) > 1]
    return replace(design, columns=(*design.columns, *columns))


def suspects(design: Design, is_source: Bools, chance: Floats) -> list[Sought]:
    """The diagonal, the distance from a target row, and the mix of two columns, that show the worst dip."""
    numeric = design.numeric(MAX_NUMERIC)
    if len(numeric) < 2:
        return []
    rows = np.arange(0, design.n_rows, 1 + design.n_rows // ROWS)
    eye, zero = np.eye(len(numeric), dtype=np.float32), np.zeros(design.n_rows, dtype=np.float32)
    diagonals = np.array([a + sign * b for a, b in combinations(eye[:MAX_DIAGONAL], 2) for sign in (1, -1)])
    centres = numeric[:, np.linspace(design.n_source, design.n_rows - 1, BALLS).astype(np.intp)].T
    mixes = _grooves(numeric[:, : design.n_source : 1 + design.n_source // GROOVE_ROWS])
    found: list[Sought] = []
    for slopes, offset, freedom in (
        (diagonals, zero, 2),
        (-2 * centres, (numeric**2).sum(axis=0), 2),
        (mixes, zero, 6),
    ):
        if len(slopes):
            best = best_window(slopes @ numeric[:, rows] + offset[rows], is_source[rows], chance[rows])
            found.append((_column(predict(slopes[best], numeric) + offset), freedom))
    return found


def _grooves(source: Floats) -> Floats:
    """A shortlist of slopes that mix two columns, along which the source's histogram has a narrow dip."""
    fine = [index for index, row in enumerate(source[:MAX_DIAGONAL]) if len(np.unique(row)) > len(row) / 4]
    if len(fine) < 2 or source.shape[1] < 500:
        return source[:0, :0]
    pairs, angles = np.array(list(combinations(fine, 2))), np.arange(ANGLES) * np.pi / ANGLES
    turns, first_bins = np.float32(32) * _turns(angles), 256 * np.arange(ANGLES, dtype=np.float32)[:, None]
    dips = []
    for pair in pairs:
        # Normal scores are cut at 3, so a mix lies within 4.25 of 0, and few rows stray into the next angle.
        bins = (turns @ source[pair] + (first_bins + 144)).astype(np.intp).ravel()
        total = np.bincount(bins, minlength=256 * ANGLES + 32)[16:-16].reshape(ANGLES, 256).cumsum(axis=1)
        around = (total[:, 32:] - total[:, :-32]) / 32
        dip = [
            np.sqrt(k * around)
            - np.sqrt(
                total[:, 16 + k // 2 : k // 2 - 16] - total[:, 16 - (k + 1) // 2 : -16 - (k + 1) // 2] + 0.5
            )
            for k in (2, 3, 5)
        ]
        dips.append(np.max(dip, axis=(0, 2)))
    best_pairs, best_angles = np.divmod(np.argsort(-np.ravel(dips), kind="stable")[:SHORTLIST], ANGLES)
    nudges = np.linspace(-0.5, 0.5, 7) * np.pi / ANGLES
    slopes = np.zeros((SHORTLIST, len(nudges), len(source)), dtype=np.float32)
    for each, pair, angle in zip(slopes, pairs[best_pairs], angles[best_angles], strict=True):
        each[:, pair] = _turns(angle + nudges)
    return slopes.reshape(-1, len(source))


def _turns(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
