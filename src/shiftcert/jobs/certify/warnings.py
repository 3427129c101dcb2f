"""What a reviewer must know before relying on a certificate. A healthy one has none of it."""

from collections.abc import Iterator

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.data.categories import listing
from shiftcert.jobs.certify.identifiers import names_units, unit_advice
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.refusal import FEWEST_COUNTED, counted_rows
from shiftcert.jobs.certify.selection import Finding, by_decision
from shiftcert.records import Shift
from shiftcert.weights import Weights

FEWEST_EFFECTIVE = 100
NOTABLE_SHARE = 0.02
LIKELY_SAMPLED = 0.25
"""A factor on the odds of a positive, from the source to the target."""
WORSE_BALANCE = 0.05
"""Weighting worsens a column's balance if its distance grows by this, and by two standard errors more."""


def about_the_rule(job: Job, findings: list[Finding], weights: Floats) -> Iterator[str]:
    for decision in by_decision(job, findings):
        goals = [goal for each in decision for goal in each.goals]
        threshold, constraints = (
            decision[0].grid[[f.chosen or 0 for f in decision]],
            [g.constraint for g in goals],
        )
        if why := job.source.scored.futility(job.served.scored, threshold, weights, constraints):
            whose = f" of group {goals[0].group!r}" if job.settings.per_group else ""
            yield f"The certified rule{whose} is next to useless: {why}."
            return


def about_the_evidence(
    job: Job, weights: Weights, findings: list[Finding], shift: Shift | None
) -> Iterator[str]:
    if (
        job.pair
        and not weights.exact
        and (lacking := [name for name in job.pair.unshared if job.source.table.find(name)])
    ):
        yield (
            f"The target lacks {listing(lacking)}, so a shift in {'it' if len(lacking) == 1 else 'them'} "
            "goes unnoticed."
        )
    if (
        job.value
        and job.pair
        and not weights.exact
        and job.source.table.find(job.value.column) not in job.pair.names
    ):
        yield f"Rows count by {job.value.column!r}, which is no feature, so the weights ignore a shift in it."
    if shift is not None:
        yield from _about_the_weights(weights, findings, shift)
    if _has_target_labels(job):
        yield (
            "The target has labels, and they were not used. If they are a random sample, an audit can "
            "certify from them with no assumption about the shift."
        )
    yield from _about_clusters(job)


def about_sampling(job: Job, class_shares: float | None, refused: bool) -> Iterator[str]:
    """A rate within one class is safe from undeclared sampling, so a certificate for one needs no warning."""
    exposed = refused or not all(goal.constraint.class_conditional for goal in job.goals)
    if exposed and job.settings.sample_weight is None and (class_shares or 1) < LIKELY_SAMPLED:
        yield (
            "The target's scores suggest far fewer positives than the source has. If the source was sampled "
            "by class, say how many rows each one stands for with sample_weight= (--sample-weight)."
        )


def _about_the_weights(weights: Weights, findings: list[Finding], shift: Shift) -> Iterator[str]:
    effective = weights.effective_rows
    counts = [
        (counted_rows(weights, each, finding.chosen) / problem.source.row_mass(), goal)
        for finding in findings
        if finding.chosen is not None
        for goal, each, problem in zip(finding.goals, finding.evidence, finding.problems, strict=True)
    ]
    if effective < FEWEST_EFFECTIVE:
        yield f"Few effective rows: the weighted source is worth only {effective:.0f} labelled target rows."
    elif (
        counts and not weights.exact and (least := min(counts, key=lambda pair: pair[0]))[0] < FEWEST_COUNTED
    ):
        yield f"Few effective rows: only about {least[0]:.0f} count toward {least[1]}."
    if weights.uncovered >= NOTABLE_SHARE:
        yield (
            f"The source has no rows like {weights.uncovered:.1%} of the target, which counts as the "
            "worst case."
        )
    noise = 2 / np.sqrt(max(effective, 1))
    if worse := [each.column for each in shift.balance if each.after > each.before + WORSE_BALANCE + noise]:
        yield f"Weighting worsens the balance of {listing(worse)}, so the weights may be wrong."


def _has_target_labels(job: Job) -> bool:
    if job.target is None:
        return False
    names = job.rule.label_columns(job.source.table, job.settings.label)[:1]
    found = [name for each in names if (name := job.target.table.find(each))]
    sample = job.target.table.take(slice(0, None, 1 + len(job.target.table) // 100_000))
    return any(sample.reader(name).categories().levels for name in found)


def _about_clusters(job: Job) -> Iterator[str]:
    """A column of customers that was left out of the features still makes the rows dependent."""
    source, ignored = job.source.table, np.atleast_1d(job.settings.ignore).tolist()
    if job.settings.unit is None:
        for name in filter(None, map(source.find, ignored)):
            if names_units(source, job.target.table if job.target else None, name):
                yield unit_advice(name)
