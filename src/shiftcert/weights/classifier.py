"""Weights from a classifier that tells target rows from source rows: stack, calibrate, balance."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import some_rows, stream
from shiftcert.weights.design import Design
from shiftcert.weights.logistic import fit_tilt, logit, predict
from shiftcert.weights.overlap import Overlap, indicators
from shiftcert.weights.pair import Pair
from shiftcert.weights.stack import stacked_log_odds
from shiftcert.weights.terms import FITTED_ROWS, Task, choose_terms

LAST_STEP = 12
STEP = 2
"""A step of the calibration holds this many source rows, times the cube root of their number."""
TILT_RIDGE = 150.0
"""In rows. It keeps rare and nearly collinear terms from being balanced at any price."""
BEYOND = 4
"""Rows beyond the source count as uncovered if they would stand for this many source rows."""


def classifier_weights(pair: Pair, overlap: Overlap, learner: Any = None) -> tuple[Floats, str]:
    """Every row's weight, ∞ where only target rows lie, and the column that tells the tables apart best."""
    design = pair.design
    covered = np.concatenate([np.ones(design.n_source, dtype=bool), ~overlap.uncovered])
    rows = np.flatnonzero(covered)
    rng, tables = stream(pair.seed, "fitted rows"), np.split(rows, [design.n_source])
    fitted = np.concatenate([each[some_rows(len(each), FITTED_ROWS, rng)] for each in tables])
    task = Task(
        design, fitted, (fitted >= design.n_source).astype(float), pair.folds, indicators(overlap.thin)
    )
    terms = overlap.terms
    if terms is None or not np.array_equal(terms.rows, fitted):
        terms = choose_terms(task)
    if learner is None:
        log_odds = stacked_log_odds(task, terms, pair.seed, pair.n_jobs)
    else:
        log_odds = logit(pair.cross_fit(learner, fitted, task.response, []))
    weights = np.full(design.n_rows, np.inf)
    for part in _strata(rows, overlap.thin[rows] > 0, design.n_source):
        weights[part] = calibrated_odds(log_odds[part], part >= design.n_source)
    strongest = next(name for index in terms.promising if (name := design.columns[index].name))
    return balanced(weights, terms.values, [*terms.groups[::-1], overlap.thin], design), strongest


def _strata(rows: Ints, thin: Bools, n_source: int) -> list[Ints]:
    """Thin regions are calibrated apart, or a step across their edge would weigh up the rows outside."""
    parts = [rows[thin], rows[~thin]]
    enough = all((part < n_source).sum() >= LAST_STEP and (part >= n_source).any() for part in parts)
    return parts if enough else [rows]


def calibrated_odds(score: Floats, is_target: Bools) -> Floats:
    """Target rows per source row, in the steps of an isotonic regression on the score.

    A step that rests on one or two source rows is mostly noise, so each has several. Target rows beyond the
    last source row get ∞ if they are too many for the last step.
    """
    sources = np.sort(score[~is_target])
    size = max(round(len(sources) ** (1 / 3) * STEP), 1)
    # Large weights matter most, so the steps halve toward the top.
    counts = (
        np.minimum(LAST_STEP * 2.0 ** np.arange(len(sources) // size + 10).clip(0, 20), size)
        .cumsum()
        .astype(int)
    )
    edges = np.unique(sources[::-1][counts[counts < len(sources)]])
    step = np.searchsorted(edges, score)
    beyond, last = score > sources[-1], step == step[~is_target].max()
    per_source = np.count_nonzero(last & is_target & ~beyond) / np.count_nonzero(last & ~is_target)
    counted = ~beyond if beyond.sum() > BEYOND * (per_source + 1) else np.ones(len(score), dtype=bool)
    step = np.unique(np.minimum(step, step[last].max()), return_inverse=True)[1]
    counts = np.bincount(step, counted)
    chance = isotonic_regression(np.bincount(step, is_target & counted) / counts, weights=counts).x
    return np.where(counted, (chance / (1 - chance))[step], np.inf)


def balanced(weights: Floats, terms: Floats, groupings: list[Ints], design: Design) -> Floats:
    """Tilt the weights until the weighted source matches the covered target in every term and group.

    A regularised classifier undershoots a shift that is spread over many columns, and that bias does not
    average out. Balancing removes it, and it needs no held-out rows, since it sees no labels.
    """
    n_source, finite = design.n_source, np.isfinite(weights)
    mass = np.where(finite, n_source / design.n_target, 0.0)[n_source:]
    if not mass @ mass * weights[:n_source].sum() > 0:
        return np.repeat([0.0, np.inf], [n_source, len(mass)])
    weights = weights * (mass.sum() / weights[:n_source].sum())
    penalty = np.append(1e-6, np.full(len(terms) - 1, TILT_RIDGE))
    beta = fit_tilt(terms[:, :n_source], weights[:n_source], predict(mass, terms[:, n_source:].T), penalty)
    weights *= np.exp(predict(beta, terms).clip(-50, 50))
    for groups in groupings:
        weights *= _group_factors(groups, weights[:n_source], mass)
    # The tilt was fitted on source rows, so it says nothing about weights above theirs.
    weights[finite] = np.minimum(weights[finite], weights[:n_source].max())
    return weights * (mass.sum() / weights[:n_source].sum())


def _group_factors(groups: Ints, weights: Floats, mass: Floats) -> Floats:
    """For each row, the target's mass in its group over the weighted source's, give or take half a row."""
    n_source, size = len(weights), groups.max() + 1
    has, wants = np.bincount(groups[:n_source], weights, size), np.bincount(groups[n_source:], mass, size)
    return ((wants + 0.5) / (has + 0.5))[groups]
