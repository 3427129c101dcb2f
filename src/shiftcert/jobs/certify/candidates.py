"""The pilot rows and the candidates. Whatever tunes a finite-sample test is kept from the rows it tests."""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats
from shiftcert._random import some_rows, stream
from shiftcert.jobs.certify.reading import Job
from shiftcert.methods import Split
from shiftcert.methods.augmented import FEWEST_TARGET_ROWS
from shiftcert.methods.testing import MONOTONE
from shiftcert.rules.custom import Custom
from shiftcert.rules.grid import check_size, default_grid, given_grid
from shiftcert.weights.estimate import Weights

PILOT_SHARE, PILOT_ROWS = 0.02, 1000
ORDERING_SHARE = 0.3


@dataclass(frozen=True)
class Layout:
    source: Split
    target: Split
    grid: Floats


def tests_target_rows(job: Job, weights: Weights) -> bool:
    return job.method.two_sample and weights.target is not None and len(weights.target) >= FEWEST_TARGET_ROWS


def monotone_p_values(job: Job, weights: Weights) -> bool:
    """Whether the p-values rise along the candidates for every sample, so that the grid cannot matter."""
    settings = job.settings
    return (
        all(goal.constraint.risk.monotone for goal in job.goals)
        and (settings.p_value or job.method.p_value) in MONOTONE
        and not (tests_target_rows(job, weights) or weights.uncovered or settings.control_variate)
    )


def lay_out(job: Job, weights: Weights) -> Layout:
    """The pilot rows of each table, and the candidates. An asymptotic guarantee needs no pilot."""
    settings, n_source = job.settings, len(job.source.table)
    n_target = len(job.target.table) if job.target else 0
    exact = weights.origin != "estimated" and not job.method.asymptotic
    tuned = exact and tests_target_rows(job, weights)
    blind = exact and _grid_matters(job, weights)
    on_target = job.target is not None and job.method.weighted and not job.source.scored.landmarks_need_labels
    held = _source_pilot(job, for_model=tuned, for_grid=blind and not on_target)
    source = _split(n_source, min(held, n_source - 1), "source", settings.seed)
    target = _split(n_target, _pilot_size(n_target, 200, 5) if tuned else 0, "target", settings.seed)
    return Layout(source, target, _grid(job, source, target, blind, on_target))


def _grid_matters(job: Job, weights: Weights) -> bool:
    """Whether a grid is to be made that could bias the test, if it were read off the tested rows."""
    if job.settings.thresholds is not None or isinstance(job.rule, Custom):
        return False
    in_sequence = job.settings.selection in ("auto", "fixed-sequence", "root")
    return not (in_sequence and monotone_p_values(job, weights))


def _source_pilot(job: Job, *, for_model: bool, for_grid: bool) -> int:
    n, size = len(job.source.table), 0
    if job.settings.control_variate:
        size = n // 2
    elif job.settings.selection == "split":
        size = int(n * ORDERING_SHARE)
    elif for_model or for_grid:
        size = _pilot_size(n, 20, 10)
    return max(size, int(for_grid))


def _pilot_size(n: int, fewest: int, parts: int) -> int:
    """At least `fewest` rows, unless that is more than one in `parts`."""
    return int(np.clip(PILOT_SHARE * n, min(fewest, n // parts), PILOT_ROWS))


def _split(n: int, pilot: int, role: str, seed: int) -> Split:
    tested = np.ones(n, dtype=bool)
    held = some_rows(n, pilot, stream(seed, f"{role} pilot"))
    tested[held] = False
    return Split(np.flatnonzero(tested), held)


def _grid(job: Job, source: Split, target: Split, blind: bool, on_target: bool) -> Floats:
    settings = job.settings
    if isinstance(job.rule, Custom):
        check_size(len(job.rule.candidates))
        return np.arange(len(job.rule.candidates), dtype=float)
    if settings.thresholds is not None:
        check_size(len(grid := given_grid(settings.thresholds)))
        return grid
    side, rows = (job.target, target) if job.target and on_target else (job.source, source)
    from_pilot = blind and len(rows.pilot) > 0
    landmarks = side.scored.landmarks(rows.pilot if from_pilot else rows.tested)
    # A single sequence loses nothing to further candidates. Several starts would be spent on them.
    filled = from_pilot or (blind and all(goal.constraint.risk.monotone for goal in job.goals))
    if on_target and not blind:
        landmarks = np.concatenate([landmarks, job.source.scored.landmarks(source.tested)])
    if len(landmarks) == 0:
        landmarks = np.array([0.0, 1.0])
    size = 100 if settings.per_threshold else 250 if settings.method == "tmle" else 2000
    if not job.source.scored.landmarks_need_labels:
        return default_grid(landmarks, size, complete=not filled)
    # Rules whose loss is the miss itself have their answer in one tail of the landmarks.
    tail = min(3 * max(goal.constraint.alpha for goal in job.goals), 0.99)
    focus = (0.0, tail) if job.goals[0].constraint.risk.safe == "low" else (1 - tail, 1.0)
    return default_grid(landmarks, min(size, 800 if filled else 400), complete=not filled, focus=focus)
