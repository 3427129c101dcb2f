"""An audit's candidates. They come from the source and the pilot rows, never from tested ones."""

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.jobs.audit.design import Planner
from shiftcert.jobs.certify.job import Side
from shiftcert.rules.grid import default_grid

COARSE, FINE = 128, 700
CLEAR, ENOUGH = 0.8, 1.3
"""A candidate's lead is its forecast distance below the level, in margins. The starts are the safest
candidates with this share of the widest lead, and with a lead of this size.
"""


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


def fine_grid(planner: Planner, marks: Floats, guessed: bool) -> Floats:
    """Fine steps where the threshold is likely to be."""
    wanted, coarse = [goal.constraint for goal in planner.job.goals], planner.grid[planner.at]
    if guessed:
        return default_grid(marks, 3 * FINE, complete=False)
    if planner.side.scored.landmarks_need_labels:
        tail = min(4 * max(each.alpha for each in wanted), 0.99)
        focus = (0.0, tail) if wanted[0].risk.safe == "low" else (1 - tail, 1.0)
        return default_grid(marks, 2 * FINE, complete=False, focus=focus)
    if not all(each.risk.monotone for each in wanted) and not _can_place_starts(planner):
        return default_grid(marks, 2 * FINE, complete=False)  # The usual starts are spread over an even grid.
    likely = np.sum(planner.allocation.chosen, axis=0).cumsum()
    ends = np.searchsorted(likely, likely[-1] * np.array([0.02, 0.98])) + np.array([-1, 1])
    low, high = (float(np.mean(marks < each)) for each in coarse[ends.clip(0, len(coarse) - 1)])
    return default_grid(marks, FINE, complete=False, focus=(low, high))


def starts(planner: Planner) -> tuple[int, ...]:
    """Where a fixed sequence starts, counted from the safe end. Empty if `certify`'s own procedure stands.

    A risk such as precision cannot pass at the safe end, where too few rows count. The forecast names a
    start where it can. If that passes with ease, a safer one joins it, in case the target is much harder.
    """
    risks = [goal.constraint.risk for goal in planner.job.goals]
    if all(risk.monotone for risk in risks) or not _can_place_starts(planner):
        return ()
    sizes, scope = planner.allocation.sizes, planner.scope(planner.largest_block)
    lead = np.min([-each.mean / each.margin(sizes, scope) for each in planner.outlooks.values()], axis=0)
    places = planner.at if risks[0].safe == "low" else len(planner.grid) - 1 - planner.at
    clear = CLEAR * lead.max()
    return tuple(
        sorted({int(places[lead >= each].min()) for each in (clear, min(clear, ENOUGH)) if clear > 0})
    )


def _can_place_starts(planner: Planner) -> bool:
    """Whether there is one sequence, the user has left it open, and the scores have a view of every risk."""
    settings, ends = planner.job.settings, {goal.constraint.risk.safe for goal in planner.job.goals}
    views = (each.losses.chance(planner.rows[:1], planner.at) for each in planner.outlooks.values())
    free = settings.selection == "auto" and not settings.starts
    return free and len(ends) == len(planner.families) == 1 and all(view is not None for view in views)
