"""Columns made from several others, for shifts that no column shows alone."""

from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.weights.design import Column, Design
from shiftcert.weights.logistic import gram, predict

MAX_NUMERIC = 100
THIN_AXES, THIN_VARIANCE = 3, 0.25


def with_summaries(design: Design) -> Design:
    """Add each row's distance from the centre, its place on thin axes, and its counts of gaps and flags.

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
    flags = [column.ranks == column.counts.argmin() for column in design.columns if len(column.counts) == 2]
    added += [np.sum(marks, axis=0, dtype=float) for marks in (gaps, flags) if len(marks) > 2]
    columns = (Column.of("", values, categorical=False) for values in added)
    return replace(design, columns=(*design.columns, *(each for each in columns if len(each.counts) > 1)))
