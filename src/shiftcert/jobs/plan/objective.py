"""What a plan aims at: the candidates that matter, and in which futures each of them is good enough."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import stream
from shiftcert.errors import InputError
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.plan.power import Laws
from shiftcert.rules.base import count_from

CANDIDATES = 40
PRIOR_POSITIVES = 6
"""A few weighted positives overstate what they know. So many more are imagined, whose recall is the aim."""


@dataclass(frozen=True)
class Aim:
    at: Ints
    met: Bools
    """Futures × candidates, or a shape that broadcasts to it."""


def check_aim(job: Job, threshold: Any, recall: float | None) -> None:
    if len(names := job.rule.threshold_names) > 1:
        raise InputError(
            f"A plan aims at one threshold, and this rule has {' and '.join(names)}. Plan each on its own: "
            "leave out rule=, give that threshold's risks alone, and for its share of the error set "
            f"confidence={1 - job.family_delta:.6g}."
        )
    if (threshold is None) == (recall is None):
        raise InputError("Give exactly one aim: threshold= (--threshold) or recall= (--recall).")
    if recall is not None:
        if not isinstance(recall, Real) or not 0 < recall < 1:
            raise InputError(f"recall is {recall!r}. It must be strictly between 0 and 1: write 80% as 0.8.")
        if not job.rule.has_recall or job.settings.per_group or direction_of_gain(job) > 0:
            raise InputError(
                "recall needs one threshold for flags, under a constraint that costs recall, such as fpr or "
                "precision. Give threshold= (--threshold) instead."
            )
    elif not job.rule.numeric:
        if threshold not in job.rule.candidates_at(np.empty(0)):
            raise InputError(f"threshold is {threshold!r}. It must be one of the loss's candidates.")
    elif not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise InputError(f"threshold is {threshold!r}. It must be a finite number.")


def direction_of_gain(job: Job) -> int:
    """The direction along the grid in which candidates grow more useful."""
    return 1 if all(goal.constraint.risk.safe == "low" for goal in job.goals) else -1


def at_threshold(job: Job, grid: Floats, threshold: Any) -> Aim:
    """The safest candidate that is at least as useful as the threshold."""
    if not job.rule.numeric:
        return Aim(np.array([job.rule.candidates_at(grid).index(threshold)]), np.array(True))
    enough = np.flatnonzero(direction_of_gain(job) * (grid - threshold) >= 0)[:: direction_of_gain(job)]
    if len(enough) == 0:
        raise InputError(f"threshold is {threshold!r}, beyond every one of thresholds. Add it to them.")
    return Aim(enough[:1], np.array(True))


def at_recall(job: Job, grid: Floats, weights: Floats, recall: float, laws: Laws, chosen: int | None) -> Aim:
    """The target's true recall is unknown too, so each future has its own threshold to reach."""
    weights = weights * job.source.shares(job.value) if job.value else weights
    rows = np.flatnonzero(job.source.scored.truth & (weights > 0))
    if len(rows) == 0:
        raise InputError("recall cannot be estimated: the source has no positive row. Label some first.")
    scores, mass = job.source.scored.scores[rows], weights[rows] / weights[rows].sum()
    one_row = mass @ mass
    gap = count_from(scores, grid, mass) - recall
    near = np.flatnonzero(np.abs(gap) <= 3.5 * np.sqrt(recall * (1 - recall) * one_row) + np.abs(gap).min())
    at = np.linspace(max(near[0] - 1, 0), near[-1], CANDIDATES).astype(np.intp)
    at = np.unique(at if chosen is None else np.append(at, chosen))
    caught = laws.totals([laws.by_block(rows, mass * (scores >= grid[index])) for index in at])
    total = laws.totals([laws.by_block(rows, mass)]) + one_row * laws.unseen.sum(axis=0)
    if np.ptp(mass) > 0:
        prior = PRIOR_POSITIVES * np.array([recall, 1 - recall])[:, None, None]
        hits, misses = one_row * stream(laws.seed, "positives").standard_gamma(prior, laws.unseen.shape)
        caught, total = caught + hits, total + hits + misses
    return Aim(at, caught + one_row * laws.unseen[1] >= recall * total)
