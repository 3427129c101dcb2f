"""Which candidates are certified, with family-wise error at most δ, and which of them is the most useful."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.errors import InputError
from shiftcert.jobs.certify.candidates import Layout, monotone_p_values
from shiftcert.jobs.certify.reading import Goal, Job
from shiftcert.methods import Evidence, Problem, Split
from shiftcert.weights.estimate import Weights

STARTS = 8


@dataclass(frozen=True)
class Finding:
    """The result for goals that share a threshold."""

    goals: list[Goal]
    problems: list[Problem]
    evidence: list[Evidence]
    useful: Bools
    """The candidates that are not trivial."""
    passed: Bools
    chosen: int | None
    delta: float


@dataclass(frozen=True)
class Procedure:
    """A way to test many candidates. `first_level` is the level of its first test."""

    run: Callable[[Sequence[stats.PValues]], Bools]
    first_level: float


def problems_for(
    job: Job, goals: list[Goal], weights: Weights, layout: Layout, delta: float
) -> list[Problem]:
    def problem(goal: Goal) -> Problem:
        source = job.losses(job.source, goal, layout.grid)
        target = job.losses(job.target, goal, layout.grid) if job.target and job.method.weighted else None
        rows = layout.source, layout.target
        return Problem(source, target, *rows, len(layout.grid), weights, job.pair, job.settings, delta)

    return [problem(goal) for goal in goals]


def examine_all(job: Job, weights: Weights, layout: Layout) -> list[Finding]:
    """One finding for each threshold that is sought. They share δ."""
    families = job.families()
    return [examine(job, goals, weights, layout, job.settings.delta / len(families)) for goals in families]


def examine(job: Job, goals: list[Goal], weights: Weights, layout: Layout, delta: float) -> Finding:
    """Form the evidence for each goal, test it, and choose."""
    procedure = _procedure(job, goals, weights, layout, delta)
    problems = problems_for(job, goals, weights, layout, procedure.first_level)
    evidence = [job.method.evidence(problem) for problem in problems]
    useful = _useful(job, goals, layout.grid)
    passed = procedure.run([each.p_values for each in evidence]) & useful
    costs = np.where(passed, _cost(job, goals, layout.grid), np.inf)
    chosen = int(costs.argmin()) if passed.any() else None
    return Finding(goals, problems, evidence, useful, passed, chosen, delta)


def _useful(job: Job, goals: list[Goal], grid: Floats) -> Bools:
    """A rule that decides all rows alike is no certificate.

    The exception is a source with one label, which has nothing to tell apart, if the user names only such
    thresholds.
    """
    sides = [job.source] + ([job.target] if job.target else [])
    trivial = np.zeros(len(grid), dtype=bool)
    for constraint in {goal.constraint.risk.safe: goal.constraint for goal in goals}.values():
        trivial |= np.all([side.scored.trivial(grid, constraint) for side in sides], axis=0)
    asked = job.settings.thresholds is not None and trivial.all() and job.settings.selection != "root"
    truth = job.source.scored.truth
    return (~trivial | (asked and bool(np.all(truth == truth[:1])))) & np.isfinite(grid)


def _cost(job: Job, goals: list[Goal], grid: Floats) -> Floats:
    """The boldest candidate wins. Between opposite constraints, the one with the fewest misses does."""
    if job.rule.kind == "custom":
        return job.source.scored.cost(grid)
    return np.arange(len(grid)) * (-1.0 if all(goal.constraint.risk.safe == "low" for goal in goals) else 1.0)


def _procedure(job: Job, goals: list[Goal], weights: Weights, layout: Layout, delta: float) -> Procedure:
    name, size, starts = job.settings.selection, len(layout.grid), job.settings.starts
    unordered = job.rule.kind == "custom" and not all(goal.constraint.risk.monotone for goal in goals)
    if name in ("bonferroni", "holm") or (name == "auto" and unordered and starts is None):
        reject = stats.bonferroni if name == "bonferroni" else stats.holm
        return Procedure(lambda parts: reject(stats.PValues.largest(parts), delta), delta / size)
    if name == "split":
        order = _held_out_order(job, goals, weights, layout, delta)
        return Procedure(
            lambda parts: stats.fixed_sequence(stats.PValues.largest(parts), delta, order), delta
        )
    return _sequences(goals, size, delta, starts or (None if name == "auto" else 1))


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

    return Procedure(run, delta / len(ends) / max(len(places(end)) for end in ends))


def _held_out_order(job: Job, goals: list[Goal], weights: Weights, layout: Layout, delta: float) -> Ints:
    """The candidates on the pilot rows' Pareto front of risks and cost, the most promising first."""
    if len(layout.source.pilot) == 0:
        raise InputError("selection='split' needs at least 4 source rows.")
    target = layout.target.pilot if len(layout.target.pilot) else layout.target.tested
    pilot = replace(
        layout, source=Split(layout.source.pilot, layout.source.pilot), target=Split(target, target)
    )
    evidence = [job.method.evidence(each) for each in problems_for(job, goals, weights, pilot, delta)]
    risks = [each.excess / np.maximum(each.mass, 1e-12) for each in evidence]
    doubt = np.max([each.doubt(len(layout.source.pilot)) for each in evidence], axis=0)
    objectives = np.column_stack([*risks, doubt, _cost(job, goals, layout.grid)])
    return stats.pareto_order(objectives, 0.5 + np.arctan(doubt) / np.pi)


def with_root(job: Job, weights: Weights, layout: Layout) -> Layout:
    """Treat the grid as an interval, and add the last point in it that passes (Bates et al.).

    Only `selection="root"` asks for that. Under any other, the layout stays as it is.
    """
    if job.settings.selection != "root":
        return layout
    ends = {goal.constraint.risk.safe for goal in job.goals}
    if (
        not monotone_p_values(job, weights)
        or len(ends) > 1
        or job.settings.per_group
        or job.rule.kind == "custom"
    ):
        raise InputError(
            "selection='root' needs p-values that are monotone in one numeric threshold: risks such as fpr "
            "or miscoverage that are safe at the same end, a method that tests source rows alone, and the "
            "p_value 'gaffke', 'clopper-pearson' or 'hoeffding-bentkus'. Leave selection out."
        )
    delta, grid = job.settings.delta, layout.grid
    if not np.isfinite(grid).all():
        raise InputError(
            "selection='root' searches from the lowest threshold to the highest: give finite ones."
        )

    def p_value(threshold: float) -> float:
        problems = problems_for(job, job.goals, weights, replace(layout, grid=np.array([threshold])), delta)
        return max(job.method.evidence(each).p_values.exact(np.array([0]))[0] for each in problems)

    safe, bold = (grid[0], grid[-1]) if ends == {"low"} else (grid[-1], grid[0])
    root = stats.boundary(p_value, delta, safe, bold, tolerance=abs(1e-12 * bold - 1e-12 * safe))
    shown = 2 * np.linspace(grid[0] / 2, grid[-1] / 2, 101)
    return replace(layout, grid=np.union1d(shown, [safe if root is None else root]))
