"""An audit's candidates. They come from the source and the pilot rows, never from tested ones."""

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.jobs.audit.design import Planner
from shiftcert.jobs.certify.job import Side
from shiftcert.rules.grid import default_grid

COARSE, FINE = 128, 700
START = 0.95
"""A sequence starts at the safest candidate whose forecast power is this share of the largest."""


def landmarks(source: Side | None, source_rows: Ints, target: Side, pilot: Ints) -> Floats:
    """Where losses change. If only labels show that and there are none, the scores must give the scale."""
    found = [] if source is None else [source.scored.landmarks(source_rows)]
    if not target.scored.landmarks_need_labels:
        found = [target.scored.landmarks(pilot), *(each[: max(len(pilot), 500)] for each in found)]
    if not any(map(len, found)):
        scores = target.scored.scores[pilot].ravel().astype(float)
        found = [scores, np.abs(scores - np.median(scores)), -np.abs(scores - np.median(scores))[::10]]
    return np.concatenate(found)


def coarse_grid(marks: Floats) -> Floats:
    return default_grid(marks, COARSE, complete=False)


def fine_grid(planner: Planner, marks: Floats, guessed: bool) -> tuple[Floats, bool]:
    """Fine steps where the threshold is likely, and whether the grid begins at the sequence's one start.

    A risk such as precision cannot pass at the safe end, where too few rows count. Starting where the
    forecast says it can spares sharing δ among several starts.
    """
    risks, coarse = [goal.constraint.risk for goal in planner.job.goals], planner.grid[planner.at]
    if guessed:
        return default_grid(marks, 3 * FINE, complete=False), False
    if planner.side.scored.landmarks_need_labels:
        tail = min(4 * max(goal.constraint.alpha for goal in planner.job.goals), 0.99)
        focus = (0.0, tail) if risks[0].safe == "low" else (1 - tail, 1.0)
        return default_grid(marks, 2 * FINE, complete=False, focus=focus), False
    likely = np.sum(planner.allocation.chosen, axis=0).cumsum()
    ends = (np.searchsorted(likely, likely[-1] * np.array([0.02, 0.98])) + np.array([-1, 1])).clip(
        0, len(coarse) - 1
    )
    low, high = (float(np.mean(marks < each)) for each in coarse[ends])
    grid = default_grid(marks, FINE, complete=False, focus=(low, high))
    settings, stalling = planner.job.settings, {risk.safe for risk in risks if not risk.monotone}
    if not stalling or settings.selection != "auto" or settings.starts or len(planner.families) > 1:
        return grid, False
    hopeful = coarse[planner.allocation.power >= START * planner.allocation.power.max()]
    first, last = hopeful[0] if "low" in stalling else -np.inf, hopeful[-1] if "high" in stalling else np.inf
    grid = np.union1d(grid, hopeful[[0, -1]])
    return grid[(first <= grid) & (grid <= last)], True
