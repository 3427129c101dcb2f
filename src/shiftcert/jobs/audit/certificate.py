"""From an audit's labels to its certificate."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints
from shiftcert.certificate import Certificate
from shiftcert.jobs.audit.record import Record, RoundDesign
from shiftcert.jobs.certify.assembly import certificate_of
from shiftcert.jobs.certify.job import Goal, Job
from shiftcert.jobs.certify.procedures import Procedure, procedure_for
from shiftcert.jobs.certify.refusal import closest, risk_curve
from shiftcert.jobs.certify.selection import Finding, choose
from shiftcert.methods import Evidence
from shiftcert.methods.audit.evidence import Round, several_rounds, single_round
from shiftcert.methods.audit.units import block_units, drawn_answers
from shiftcert.records import AuditFacts, Refusal


def certificate(job: Job, record: Record, rows: Ints) -> Certificate:
    """`job.source` holds the labelled rows, which are at the sorted places `rows` of the target."""
    grid, families = np.array(record.grid), job.families()
    findings = []
    for goals in families:
        procedure = _procedure(job, record, goals, job.family_delta)
        evidence = [_evidence(job, record, goal, grid, rows, procedure.first_level) for goal in goals]
        findings.append(choose(job, goals, evidence, grid, procedure))
    failed = next((finding for finding in findings if finding.chosen is None), None)
    asked = len(record.asked)
    found = certificate_of(
        job,
        findings,
        refusal=_refusal(failed, record, asked - len(rows)) if failed else None,
        assumptions=tuple(_assumptions(job, record)),
        weights=_weights(record, rows),
    )
    rounds = len(record.rounds), record.planned_rounds
    return replace(
        found,
        method="audit",
        warnings=(*record.warnings, *_warnings(asked, len(rows)), *found.warnings),
        audit=AuditFacts(
            record.id, record.budget, asked, len(rows), *rounds, bool(record.in_hand), record.source
        ),
    )


def _procedure(job: Job, record: Record, goals: list[Goal], delta: float) -> Procedure:
    if not record.starts:
        return procedure_for(job, goals, len(record.grid), delta)
    order = np.arange(len(record.grid))[:: 1 if goals[0].constraint.risk.safe == "low" else -1]
    return Procedure(
        lambda parts: stats.fixed_sequence(stats.PValues.largest(parts), delta, order, record.starts),
        delta,
        delta / len(record.starts),
    )


def _evidence(job: Job, record: Record, goal: Goal, grid: Floats, rows: Ints, delta: float) -> Evidence:
    rounds = [_round(job, design, goal, grid, rows) for design in record.rounds]
    if record.planned_rounds == 1:
        return single_round(rounds[0], delta)
    return several_rounds(rounds, record.budget, delta)


def _round(job: Job, design: RoundDesign, goal: Goal, grid: Floats, rows: Ints) -> Round:
    assert job.target is not None
    own, blocks = design.goals[job.goals.index(goal)], design.blocks
    size = blocks.rows.shape[1]
    answers = drawn_answers(job.losses(job.source, goal, grid), rows, blocks, len(grid))
    ceilings = design.everywhere(own.ceilings)
    units = block_units(job.losses(job.target, goal, grid), own.forecast, blocks, ceilings, answers)
    return Round(*units, ceilings / size, design.everywhere(own.variances) / size**2)


def _weights(record: Record, rows: Ints) -> Floats:
    """How many target rows each labelled one stands for, up to a factor."""
    found = np.zeros(len(rows))
    for blocks in (design.blocks for design in record.rounds):
        known, weights = (
            np.isin(blocks.asked, rows),
            1 / blocks.of_drawn(blocks.chances) / blocks.rows.shape[1],
        )
        found[np.searchsorted(rows, blocks.asked[known])] = weights[known]
    return found


def _assumptions(job: Job, record: Record) -> Iterator[str]:
    unit = job.settings.unit
    yield (
        f"The values of {unit!r} are independent draws from the target's population. One row of each was "
        "used, so the risk is that of a random row of a random one of them."
        if unit
        else "The target's rows are independent draws from the population that the rule will serve."
    )
    yield "The labels are true, and played no part in making the model or in setting up this audit."
    if record.in_hand:
        yield "The labelled rows are a uniform random sample of the target's."


def _warnings(asked: int, labelled: int) -> Iterator[str]:
    if labelled < asked:
        yield (
            f"{asked - labelled:,} of the {asked:,} rows that were asked for have no label. They count as "
            "the worst case, so the guarantee holds, but the estimates are too gloomy."
        )


def _refusal(finding: Finding, record: Record, blanks: int) -> Refusal:
    asked, at = len(record.asked), closest(finding)
    pairs = list(zip(finding.goals, finding.evidence, strict=True))
    advice = f" Fill in the {blanks:,} blank labels, which count as the worst case." if blanks else ""
    if len(record.rounds) < record.planned_rounds:
        advice += f" The audit has {record.budget - asked:,} labels left: extend it by another round."
    if not finding.useful.any():
        return Refusal(
            "risk-too-high", "Every candidate decides all rows alike. Give thresholds that tell rows apart."
        )
    # Within two standard errors of the level, more labels could go either way.
    possible = [finding.useful & (each.excess < 2 * each.stderr + 1e-12) for each in finding.evidence]
    for (goal, evidence), hope in zip(pairs, possible, strict=True):
        curve = np.where(finding.useful, risk_curve(goal, evidence.excess, evidence.mass), np.nan)
        if not blanks and not (hope & (evidence.mass > 1e-12)).any() and not np.isnan(curve).all():
            best = goal.constraint.mirror(np.nanmin(curve))
            message = f"The risk itself is too high for {goal}: the best candidate reaches about {best:.3g}."
            return Refusal("risk-too-high", f"{message} Loosen the level, or improve the model.")
    if not blanks and not np.all(possible, axis=0).any():
        goals = " and ".join(map(str, finding.goals[:6]))
        return Refusal(
            "conflict", f"The constraints conflict: no one threshold meets {goals}. Loosen one of them."
        )
    factors = [each.growth(at, finding.procedure.first_level) for each in finding.evidence]
    hardest = finding.goals[np.argmax(factors)]
    start = f"Too few labels: {asked - blanks:,} labelled target rows cannot show {hardest}."
    if blanks or not math.isfinite(max(factors)):
        return Refusal(
            "too-few-labels", start + (advice or " It is too close to the level to say how many would.")
        )
    needed = math.ceil(max(*factors, 1.25) * asked)
    fresh = " A new audit needs fresh rows, and its chance of error adds to this one's."
    return Refusal("too-few-labels", f"{start} About {needed:,} would do.{advice or fresh}", needed)
