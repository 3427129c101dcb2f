"""Which candidates are certified, and which of them is the most useful."""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.errors import InputError
from shiftcert.jobs.certify.candidates import Layout, monotone_p_values
from shiftcert.jobs.certify.job import Goal, Job
from shiftcert.jobs.certify.procedures import Procedure, in_order, procedure_for
from shiftcert.methods import Evidence, Problem, Split
from shiftcert.rules import Choice


@dataclass(frozen=True)
class Finding:
    """The result for goals that share a threshold."""

    goals: list[Goal]
    evidence: list[Evidence]
    grid: Floats
    procedure: Procedure
    useful: Bools
    """The candidates that are not trivial."""
    passed: Bools
    chosen: int | None
    problems: tuple[Problem, ...] = ()
    """What the evidence was formed from, if it came from weighted source rows."""


def examine_all(layout: Layout) -> list[Finding]:
    """One finding for each threshold that is sought. They share δ."""
    job, delta = layout.job, layout.job.family_delta
    if job.settings.selection == "root":
        layout = layout.changed(grid=_up_to_root(layout))
    return reconciled(job, [examine(layout, goals, delta) for goals in job.families()])


def by_decision(job: Job, findings: list[Finding]) -> list[list[Finding]]:
    """The findings for the thresholds of each rule that is sought."""
    count = len(job.rule.threshold_names)
    return [findings[start : start + count] for start in range(0, len(findings), count)]


def choice_of(job: Job, decision: list[Finding]) -> Choice | None:
    """The most useful thresholds that passed and go together."""
    if len(decision) > 1:
        return job.served.scored.choose(decision[0].grid, [each.passed for each in decision])
    return None if decision[0].chosen is None else (decision[0].chosen,)


def reconciled(job: Job, findings: list[Finding]) -> list[Finding]:
    """With each threshold's choice in keeping with the others of its rule."""
    found = []
    for decision in by_decision(job, findings):
        choice = choice_of(job, decision) or [each.chosen for each in decision]
        found += [replace(each, chosen=at) for each, at in zip(decision, choice, strict=True)]
    return found


def examine(layout: Layout, goals: list[Goal], delta: float) -> Finding:
    """Form the evidence for each goal, test it, and choose."""
    job = layout.job
    if job.settings.selection == "split":
        procedure = in_order(_held_out_order(layout, goals, delta), delta)
    else:
        procedure = procedure_for(job, goals, len(layout.grid), delta)
    problems = [layout.problems(goal, procedure.first_level) for goal in goals]
    evidence = [layout.evidence(each) for each in problems]
    return replace(
        choose(job, goals, evidence, layout.grid, procedure), problems=tuple(each[0] for each in problems)
    )


def choose(
    job: Job, goals: list[Goal], evidence: list[Evidence], grid: Floats, procedure: Procedure
) -> Finding:
    """Test the candidates on evidence of any kind, and take the most useful one that passes."""
    useful = _useful(job, goals, grid)
    passed = procedure.run([each.p_values for each in evidence]) & useful
    chosen = int(np.where(passed, _preference(job, goals, grid), np.inf).argmin()) if passed.any() else None
    return Finding(goals, evidence, grid, procedure, useful, passed, chosen)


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


def _preference(job: Job, goals: list[Goal], grid: Floats) -> Floats:
    return job.source.scored.preference(grid, [goal.constraint for goal in goals])


def _held_out_order(layout: Layout, goals: list[Goal], delta: float) -> Ints:
    """The candidates on the pilot rows' Pareto front of risks and cost, the most promising first."""
    source, target = layout.source_rows.pilot, layout.target_rows.pilot
    if len(source) == 0:
        raise InputError("selection='split' needs at least 4 source rows.")
    target = target if len(target) else layout.target_rows.tested
    pilot = layout.changed(source_rows=Split(source, source), target_rows=Split(target, target))
    evidence = [pilot.evidence(pilot.problems(goal, delta)) for goal in goals]
    risks = [each.excess / np.maximum(each.mass, 1e-12) for each in evidence]
    z_scores = np.max([each.z_scores(len(source)) for each in evidence], axis=0)
    objectives = np.column_stack([*risks, z_scores, _preference(layout.job, goals, layout.grid)])
    return stats.pareto_order(objectives, 0.5 + np.arctan(z_scores) / np.pi)


def _up_to_root(layout: Layout) -> Floats:
    """Even steps across the grid's range, and the last point in it that passes (Bates et al.)."""
    job, grid, delta = layout.job, layout.grid, layout.job.settings.delta
    ends = {goal.constraint.risk.safe for goal in job.goals}
    if (
        not monotone_p_values(job, layout.shift, layout.method)
        or len(ends) > 1
        or job.settings.per_group
        or not job.rule.numeric
    ):
        raise InputError(
            "selection='root' needs p-values that are monotone in one numeric threshold: risks such as fpr "
            "or miscoverage that are safe at the same end, a method that tests source rows alone, and the "
            "p_value 'gaffke', 'clopper-pearson' or 'hoeffding-bentkus'. Leave selection out."
        )
    if not np.isfinite(grid).all():
        raise InputError(
            "selection='root' searches from the lowest threshold to the highest: give finite ones."
        )

    def p_value(threshold: float) -> float:
        single = layout.changed(grid=np.array([threshold]))
        evidence = (single.evidence(single.problems(goal, delta)) for goal in job.goals)
        return max(each.p_values.exact(np.array([0]))[0] for each in evidence)

    safe, bold = (grid[0], grid[-1]) if ends == {"low"} else (grid[-1], grid[0])
    root = stats.boundary(p_value, delta, safe, bold, tolerance=abs(1e-12 * bold - 1e-12 * safe))
    return np.union1d(2 * np.linspace(grid[0] / 2, grid[-1] / 2, 101), [safe if root is None else root])
