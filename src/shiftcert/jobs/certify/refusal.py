"""Why nothing was certified, and what would help."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Bools, Floats
from shiftcert.jobs.certify.identifiers import names_rows, names_tables, names_units, unit_advice
from shiftcert.jobs.certify.job import Goal, Job
from shiftcert.jobs.certify.selection import Finding
from shiftcert.methods import Evidence
from shiftcert.methods.evidence import growth
from shiftcert.records import Refusal
from shiftcert.shift import Shift
from shiftcert.weights import Weights
from shiftcert.weights.base import MOSTLY_UNCOVERED

FEWEST_COUNTED = 30
"""Fewer effective rows in a risk's event say next to nothing about the risk."""


def risk_curve(goal: Goal, excess: Floats, mass: Floats) -> Floats:
    """The mean loss α + E z / P(event), which is NaN where no row is in the event."""
    with np.errstate(all="ignore"):
        return np.where(mass > 1e-12, goal.constraint.alpha + excess / mass, np.nan).clip(
            *goal.constraint.bounds
        )


def closest(finding: Finding) -> int:
    """The candidate that came nearest to passing for all goals."""
    n = min(len(sample.rows) for sample in finding.evidence[0].samples.values())
    z_scores = np.max(
        [np.where(each.mass > 1e-12, each.z_scores(n), 1e300) for each in finding.evidence], axis=0
    )
    return int(np.argmin(np.where(finding.useful, z_scores, np.inf)))


def counted_rows(weights: Weights, evidence: Evidence, at: int) -> float:
    """About how many effective rows are in the risk's event."""
    return weights.effective_rows * float(np.clip(evidence.mass[at], 0, 1))


def explain(finding: Finding, job: Job, shift: Shift) -> Refusal:
    weights = shift.weights
    hopeful = [finding.useful & (each.excess < 0) & (each.mass > 1e-12) for each in finding.evidence]
    if weights.uncovered >= MOSTLY_UNCOVERED or _overlap_is_to_blame(finding, weights):
        return _or_audit(_no_overlap(job, weights), finding, job)
    for goal, evidence, hope in zip(finding.goals, finding.evidence, hopeful, strict=True):
        if not hope.any():
            return _hopeless(goal, evidence, finding.useful, shift)
    if not np.all(hopeful, axis=0).any():
        goals = " and ".join(str(goal) for goal in finding.goals[:6])
        return Refusal(
            "conflict",
            f"The constraints conflict: {goals} can each be met, but by no one threshold. "
            "Loosen one of them, or improve the model.",
        )
    return _or_audit(_too_few(finding, weights), finding, job)


def _or_audit(refusal: Refusal, finding: Finding, job: Job) -> Refusal:
    """Add the number of uniform target labels that would show a risk of half the level."""
    if job.target is None or any(goal.constraint.value for goal in finding.goals):
        return refusal
    at, delta, needed = closest(finding), finding.problems[0].delta, 0.0
    for goal, evidence in zip(finding.goals, finding.evidence, strict=True):
        low, high = goal.constraint.bounds
        half = (goal.constraint.alpha - low) / (high - low) / 2
        counted = growth(-half, -ndtri(delta) * math.sqrt(half * (1 - half)), 1 - 2 * half, 1, delta)
        needed = max(needed, counted / evidence.mass[at] if evidence.mass[at] > 1e-12 else math.inf)
    if not needed < len(job.target.table):
        return refusal
    advice = (
        "Or label target rows that `audit` chooses, which assumes nothing about the shift: "
        f"about {math.ceil(needed / 10) * 10:,} would show a risk of half the level."
    )
    return replace(refusal, message=f"{refusal.message} {advice}")


def _overlap_is_to_blame(finding: Finding, weights: Weights) -> bool:
    """The uncovered share is more than a small sample's ragged edge, and takes much of some goal's room."""
    if weights.uncovered == 0:
        return False
    at = closest(finding)
    for problem in finding.problems:
        losses, covered = problem.source, problem.source_sample(problem.weighted(weights.source)).moments
        share_of_room = weights.uncovered * (losses.high - losses.low) / (losses.alpha - losses.low)
        if share_of_room >= 1 or (
            share_of_room > 0.25 * covered.mass[at] / losses.row_mass() and covered.mean[at] < 0
        ):
            return True
    return False


def _no_overlap(job: Job, weights: Weights) -> Refusal:
    names, source = weights.columns, job.source.table
    where = f", set apart by {' and '.join(map(repr, names))}" if names else ", as its weights say"
    advice = "Label some rows from there, or do not use the rule on such rows."
    if names and (name := names[0]) not in job.rule.columns and source.find(name):
        if names_units(source, job.target.table if job.target else None, name):
            advice += f" {unit_advice(name)}"
        elif weights.uncovered >= MOSTLY_UNCOVERED and names_rows(source, name):
            advice += (
                f" If {name!r} is an id or a timestamp, which says nothing about the label, "
                f"leave it out with ignore=[{name!r}] (--ignore {name})."
            )
        elif weights.uncovered > 0.99 and names_tables(job.target.table if job.target else None, name):
            advice += (
                f" If {name!r} is the rows' period or site, take the source from several and name it with "
                f"domain={name!r} (--domain {name}), which measures how far they differ."
            )
    return Refusal(
        "no-overlap",
        f"Missing overlap: {round(100 * weights.uncovered, 1):g}% of the target lies where the source has "
        f"no rows{where}. Those rows must count as the worst case. {advice}",
    )


def _hopeless(goal: Goal, evidence: Evidence, useful: Bools, shift: Shift) -> Refusal:
    curve = np.where(useful, risk_curve(goal, evidence.excess, evidence.mass), np.nan)
    if not useful.any():
        message = "Every candidate decides all rows alike. Give thresholds, or scores, that tell rows apart."
        return Refusal("risk-too-high", f"The risk is too high for any useful rule. {message}")
    if np.isnan(curve).all():
        message = f"Too few labels: the source has no row that counts toward {goal}. Label some such rows."
        return Refusal("too-few-labels", message)
    best = int(np.nanargmin(curve))
    outlook = "More labels are unlikely to help."
    if evidence.excess[best] < evidence.stderr[best]:
        outlook = "That is within noise of the level, so more labels could go either way."
    margin = f", with a drift of {shift.drift.factor:g} counted against it" if shift.drift else ""
    return Refusal(
        "risk-too-high",
        f"The risk itself is too high for {goal}: the best candidate reaches about "
        f"{goal.constraint.mirror(curve[best]):.3g}{margin}. {outlook} "
        "Loosen the level, or improve the model.",
    )


def _too_few(finding: Finding, weights: Weights) -> Refusal:
    at, problem = closest(finding), finding.problems[0]
    factors = [_growth(evidence, at, problem.delta) for evidence in finding.evidence]
    hardest, have = int(np.argmax(factors)), len(weights.source)
    goal, mass = finding.goals[hardest], finding.evidence[hardest].mass[at]
    start = f"Too few labels: {goal} looks within reach, but {have:,} labelled rows cannot show it."
    counted = (
        counted_rows(weights, finding.evidence[hardest], at) / finding.problems[hardest].source.row_mass()
    )
    if counted < FEWEST_COUNTED:
        start = (
            f"Too few labels: about {counted:.0f} effective rows of {have:,} count toward {goal}, which "
            "is too few to tell whether it can be met."
        )
    if not math.isfinite(factor := max(factors)):
        return Refusal("too-few-labels", f"{start} It is too close to the level to say how many would.")
    if factor <= 1:
        advice = "Testing stopped before a candidate that would pass alone. More labels may help, or else"
        return Refusal("too-few-labels", f"{start} {advice} choose selection='holm' for fresh rows.")
    needed = max(math.ceil(factor * have - 1e-6), have + 1)
    advice = f"About {needed:,} are needed{', if the new ones look like these' * (counted < FEWEST_COUNTED)}."
    if not weights.corrects_shift and mass < 1 - 1e-9 and not goal.constraint.value:
        advice += f" Of those, {math.ceil(factor * have * mass - 1e-6):,} must count toward that risk."
    if weights.target is not None and len(weights.target) < needed:
        advice += f" The target needs about as many unlabelled rows, and has {len(weights.target):,}."
    return Refusal("too-few-labels", f"{start} {advice}", needed)


def _growth(evidence: Evidence, at: int, delta: float) -> float:
    """The factor by which the rows must grow. The bound corrects an estimate that is too low."""
    factor = evidence.growth(at, delta)
    if factor <= 1 and evidence.excess[at] < 0:
        return float(max(1 - evidence.upper(at, delta) / evidence.excess[at], 0) ** 2)
    return factor
