"""The overlap check: which target rows lie where the source has none."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import Column, Design
from shiftcert.weights.logistic import expit, fit_logistic, predict
from shiftcert.weights.scan import Box, Scan

ROUNDS = 8


@dataclass(frozen=True)
class Overlap:
    uncovered: Bools
    """For each target row."""
    columns: tuple[str, ...]
    """The columns that set those rows apart, the one with the most rows first."""
    thin: tuple[Ints, ...]
    """The rows, of both tables, of each region in which the source is far rarer than a smooth shift explains."""
    hidden: float
    """The target share of a hole that would have passed for chance."""


def check_overlap(design: Design, weights: Floats | None = None, *, categories: bool = True) -> Overlap:
    """Find empty boxes, and with `categories` also unseen categories that are too rare to surprise.

    `weights`, if known, say how many source rows to expect.
    """
    n_source, n_target = design.n_source, design.n_rows - design.n_source
    is_source, blame = np.arange(design.n_rows) < n_source, Counter[str]()
    uncovered = np.zeros(design.n_rows, dtype=bool)
    for column in design.columns:
        if column.categorical and categories:
            unseen = _unseen(column, n_source)
            uncovered[unseen] = True
            blame[column.name] += len(unseen)
    scan = Scan(design.columns, is_source, _source_chance(design, weights, uncovered))
    scan.set_aside(np.flatnonzero(uncovered))
    thin, largest = [], 0.0
    for _ in range(ROUNDS):
        boxes = scan.boxes() if len(scan.rows) > n_source else []
        largest = max((box.surprise for box in boxes if box.empty), default=0.0)
        before = len(scan.rows)
        for box in sorted(boxes, key=lambda box: _bar(box, design) - box.surprise):
            rows = scan.members(box.sides)
            if (
                box.surprise > _bar(box, design)
                and scan.chance[rows].sum() > 1
                and _mostly_new(rows, box, scan)
            ):
                scan.set_aside(rows)
                if box.empty:
                    uncovered[rows] = True
                    blame.update({design.columns[index].name: len(rows) for index in box.sides})
                else:
                    thin.append(rows)
        if len(scan.rows) == before:
            break
    hidden = min(largest, 25.0) / (n_target * np.log1p(n_source / n_target))
    columns = tuple(name for name, count in blame.most_common() if count > 0.1 * uncovered.sum())
    return Overlap(uncovered[n_source:], columns, tuple(thin), float(min(hidden, 1)))


def _mostly_new(rows: Ints, box: Box, scan: Scan) -> bool:
    """Whether the box is still surprising once the regions found before it are gone."""
    return bool(-np.log1p(-scan.chance[rows]).sum() > 0.9 * box.surprise) and len(rows) > 0


def _bar(box: Box, design: Design) -> float:
    """About the logarithm of the number of such boxes, plus enough that chance seldom passes it."""
    sides = len(box.sides)
    choices = sides * np.log(len(design.columns)) + np.log(
        min(design.n_source, design.n_rows - design.n_source)
    )
    return float(choices + 3 * sides + 2 + (0 if box.empty else 3))


def _unseen(column: Column, n_source: int) -> Ints:
    """Target rows in categories that the source lacks, beyond those that its own rare categories explain.

    With no shift, new rows fall in unseen categories about as often as source rows are alone in theirs
    (Good and Turing). So many of them, less one standard error, stay covered: those in the rarest categories.
    """
    seen = np.bincount(column.ranks[:n_source], minlength=len(column.counts))
    rows = np.flatnonzero(seen[column.ranks] == 0)
    alone, n_target = np.count_nonzero(seen == 1), len(column.ranks) - n_source
    if len(rows) > n_target / 2:
        return rows
    explained = int(max(alone - np.sqrt(alone), 0) / n_source * n_target)
    return rows[np.argsort(column.ranks[rows], kind="stable")][: max(len(rows) - explained, 0)]


def _source_chance(design: Design, weights: Floats | None, uncovered: Bools) -> Floats:
    """Each row's chance of being a source row."""
    n_source = design.n_source
    log_ratio = np.log((design.n_rows - n_source) / n_source)
    if weights is None:
        terms = np.vstack([np.ones((1, design.n_rows), dtype=np.float32), design.linear[0]])
        penalty = np.append(0, np.full(len(terms) - 1, 10.0))
        kept = np.flatnonzero(~uncovered)
        beta = fit_logistic(terms.take(kept, axis=1), (kept >= n_source).astype(float), penalty, log_ratio)
        log_weights = predict(beta, terms)
        # The model must not explain a hole away, so no row may be much rarer than the source's own.
        log_weights = np.minimum(log_weights, max(np.quantile(log_weights[:n_source], 0.99), 0))
    else:
        log_weights = np.log(np.maximum(weights, 1e-300))
    return np.minimum(expit(-log_weights - log_ratio), 1 - 1e-6)
