"""Ways to test many candidates with family-wise error at most δ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Bools, Ints
from shiftcert.jobs.certify.job import Goal, Job

STARTS = 8


@dataclass(frozen=True)
class Procedure:
    """`run` takes each goal's p-values, and marks the certified candidates."""

    run: Callable[[Sequence[stats.PValues]], Bools]
    delta: float
    first_level: float
    """The level of its first test."""


def procedure_for(job: Job, goals: list[Goal], size: int, delta: float) -> Procedure:
    """The procedure that the user named, or the one that suits the risks. None of these needs any rows."""
    name, starts = job.settings.selection, job.settings.starts
    unordered = not job.rule.numeric and not all(goal.constraint.risk.monotone for goal in goals)
    if name in ("bonferroni", "holm") or (name == "auto" and unordered and starts is None):
        reject = stats.bonferroni if name == "bonferroni" else stats.holm
        return Procedure(lambda parts: reject(stats.PValues.largest(parts), delta), delta, delta / size)
    return _sequences(goals, size, delta, starts or (None if name == "auto" else 1))


def in_order(order: Ints, delta: float) -> Procedure:
    """One fixed sequence. The order must not come from the tested rows."""
    return Procedure(
        lambda parts: stats.fixed_sequence(stats.PValues.largest(parts), delta, order), delta, delta
    )


def _sequences(goals: list[Goal], size: int, delta: float, starts: int | None) -> Procedure:
    """Walk in from each end that some goal calls safe. Opposite ends share δ.

    Precision and its kin stall at the safe end, where too few rows are flagged, so they get several starts.
    """
    ends = sorted({goal.constraint.risk.safe for goal in goals})
    members: dict[str, list[int]] = {
        end: [index for index, goal in enumerate(goals) if goal.constraint.risk.safe == end] for end in ends
    }

    def places(end: str) -> Ints:
        count = starts or (
            1 if all(goals[index].constraint.risk.monotone for index in members[end]) else STARTS
        )
        if count == 1 or size <= count:
            return np.arange(min(count, size))
        return np.unique((size * np.append(0, np.geomspace(0.03, 0.75, count - 1))).astype(np.intp))

    def run(parts: Sequence[stats.PValues]) -> Bools:
        passed = np.ones(size, dtype=bool)
        for end in ends:
            p_values = stats.PValues.largest([parts[index] for index in members[end]])
            order = np.arange(size)[:: 1 if end == "low" else -1]
            passed &= stats.fixed_sequence(p_values, delta / len(ends), order, places(end))
        return passed

    return Procedure(run, delta, delta / len(ends) / max(len(places(end)) for end in ends))
