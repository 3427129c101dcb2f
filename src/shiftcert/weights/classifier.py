"""Weights from a classifier that tells target rows from source rows: cross-fit, calibrate, balance."""

from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert._random import some_rows, stream
from shiftcert.weights.learner import Task
from shiftcert.weights.logistic import fit_logistic
from shiftcert.weights.pair import Pair

LAST_STEP = 12
STEP = 2
"""A step of the calibration holds this many source rows, times the cube root of their number."""
TARGET_PER_SOURCE = 3
"""Target rows teach little once they outnumber the source's by this factor."""


def domain_scores(pair: Pair, covered: Bools, learner: Any = None) -> Floats:
    """Every row's held-out log-odds of being a target row. The model learns from the `covered` ones."""
    design, rng = pair.design, stream(pair.seed, "fitted rows")
    source, target = (
        some_rows(design.n_source, _enough(design.n_source), rng),
        design.n_source + np.flatnonzero(covered),
    )
    target = target[
        some_rows(
            len(target), min(_enough(max(len(target), design.n_source)), TARGET_PER_SOURCE * len(source)), rng
        )
    ]
    weights = np.append(pair.sampling[source], np.ones(len(target)))
    task = Task(
        design,
        np.append(source, target),
        np.repeat([0.0, 1.0], [len(source), len(target)]),
        weights,
        split_gain=0,
    )
    stages = pair.cross_fit([task] * pair.n_folds, learner)
    if len(stages) == 1:
        return stages[0]
    # Each stage counts for as much as the held-out rows bear out, and for a little even if they do not.
    terms = np.vstack([np.ones(len(task.rows)), stages[:, task.rows]])
    slopes = fit_logistic(terms, task.response, np.array([0.01, 1, 1]), weights=weights)[1:]
    return slopes.clip(0.05, None) @ stages


def _enough(rows: int) -> int:
    """The rows of a table that the classifier learns from. Calibration and balancing use them all."""
    return round(60 * np.sqrt(rows))


def calibrated_odds(source: Floats, target: Floats, sampling: Floats) -> tuple[Floats, Floats]:
    """Target rows per source row at each score, by isotonic regression.

    A step that rests on one or two source rows is mostly noise, so each has several.
    """
    from scipy.optimize import isotonic_regression

    ordered = np.sort(source)[::-1]
    size = max(round(len(source) ** (1 / 3) * STEP), 1)
    # Large weights matter most, so the steps halve toward the top.
    ends = np.minimum(LAST_STEP * 2.0 ** np.arange(len(source) // size + 10).clip(0, 20), size).cumsum()
    edges = np.unique(ordered[ends[ends < len(source)].astype(np.intp)])
    edges = edges[edges < ordered[0]]
    steps = [np.searchsorted(edges, scores) for scores in (source, target)]
    sources, targets = (
        np.bincount(*each, len(edges) + 1) for each in zip(steps, (sampling, None), strict=True)
    )
    sources = np.maximum(sources, 1e-9)
    odds = isotonic_regression(targets / sources, weights=sources).x
    return odds[steps[0]], odds[steps[1]]
