"""Columns made from several others, for shifts that no column shows alone and no box fits."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import Column, Design
from shiftcert.weights.logistic import fit_logistic, gram, logit, predict
from shiftcert.weights.scan import best_window

MAX_NUMERIC, MAX_DIAGONAL = 100, 12
THIN_AXES, THIN_VARIANCE = 3, 0.25
BALLS, ROWS = 120, 16_000
FAR_TERMS = 14
FAR_SHARES = (0.4, 0.2, 0.1, 0.1, 0.1, 0.1, 0.07, 0.07, 0.06, 0.05, 0.05, 0.05)
"""The shrinking share of rows on which the far side of the shift is refitted."""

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
    """The diagonal of two columns, and the distance from a target row, where the source thins out most."""
    numeric = design.numeric(MAX_NUMERIC)
    if len(numeric) < 2:
        return []
    rows = np.arange(0, design.n_rows, 1 + design.n_rows // ROWS)
    signs, eye = (1, -1), np.eye(len(numeric), dtype=np.float32)
    diagonals = np.array([a + sign * b for a, b in combinations(eye[:MAX_DIAGONAL], 2) for sign in signs])
    centres = numeric[:, np.linspace(design.n_source, design.n_rows - 1, BALLS).astype(np.intp)].T
    found = []
    for slopes, offset in (
        (diagonals, np.zeros(design.n_rows, dtype=np.float32)),
        (-2 * centres, (numeric**2).sum(axis=0)),
    ):
        best = best_window(slopes @ numeric[:, rows] + offset[rows], is_source[rows], chance[rows])
        found.append((_column(predict(slopes[best], numeric) + offset), 2.0))
    return found


def fit_domain(
    design: Design, terms: Floats, rows: Ints, ridge: float, offset: Floats | float
) -> tuple[Floats, Floats]:
    """A logistic regression of being a target row on these rows: its slopes, and every row's log-odds."""
    seen = np.vstack([np.ones((1, len(rows)), dtype=np.float32), terms.take(rows, axis=1)])
    penalty = np.append(0.01, np.full(len(terms), ridge))
    beta = fit_logistic(seen, (rows >= design.n_source).astype(float), penalty, offset)
    return beta[1:], beta[0] + predict(beta[1:], terms)


def far_side(design: Design, slopes: Floats, chance: Floats) -> list[Sought]:
    """The direction in which the source gives out: the trend, refitted on the rows farthest along it."""
    linear, owner = design.linear
    numeric = np.flatnonzero([bool(c.name) and not c.categorical for c in (design.columns[i] for i in owner)])
    chosen = numeric[np.argsort(-np.abs(slopes[numeric]), kind="stable")[:FAR_TERMS]]
    if len(chosen) < 2:
        return []
    terms = linear[chosen]
    score = predict(slopes[chosen], terms)
    for share in FAR_SHARES:
        far = np.flatnonzero(score >= np.quantile(score, 1 - share))
        score = fit_domain(design, terms, far, 0.2, -logit(chance[far]))[1]
    return [(_column(score), len(chosen) / 2)]
