"""From findings to a certificate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.certificate import Certificate
from shiftcert.certificate.scores import profile_scores
from shiftcert.jobs.certify import summaries, warnings
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.comparisons import Comparisons
from shiftcert.jobs.certify.in_use import judged
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.metrics import with_metrics
from shiftcert.jobs.certify.provenance import details, provenance
from shiftcert.jobs.certify.refusal import explain
from shiftcert.jobs.certify.selection import Finding
from shiftcert.methods import Evidence
from shiftcert.records import Drift, Refusal
from shiftcert.weights.base import MOSTLY_UNCOVERED


def assemble(layout: Layout, findings: list[Finding], comparisons: Comparisons) -> Certificate:
    """The certificate that rests on weighted source rows."""
    job, shift, weights = layout.job, layout.shift, layout.shift.weights
    if shift.drift is not None:
        shift = replace(shift, drift=replace(shift.drift, class_shares=layout.class_shares))
    failed = next((finding for finding in findings if finding.chosen is None), None)
    measured = ["The drift margin was measured on the rows that were tested."] * bool(
        job.settings.domain and weights.exact
    )
    found = certificate_of(
        job,
        findings,
        refusal=explain(failed, job, shift) if failed else None,
        assumptions=(*_about_the_rows(job), *shift.assumptions()),
        approximations=(*layout.method.approximations(weights), *measured),
        weights=weights.source,
        estimates=comparisons.without_drift,
        layout=layout,
    )
    drift = shift.drift or (Drift(1.0, "stated") if comparisons.sensitivity else None)
    summary = summaries.shift(job, weights, comparisons.ignoring_shift)
    unknown = failed is not None and weights.uncovered >= MOSTLY_UNCOVERED
    return replace(
        found,
        population=shift.population,
        risks=tuple(map(summaries.without_estimate, found.risks)) if unknown else found.risks,
        effective_sample_size=weights.effective_rows,
        uncovered_share=weights.uncovered,
        shift=summary,
        drift=drift and replace(drift, sensitivity=comparisons.sensitivity),
        caveat=shift.caveat,
        warnings=(*found.warnings, *warnings.about_the_evidence(job, weights, findings, summary)),
    )


def certificate_of(
    job: Job,
    findings: list[Finding],
    *,
    refusal: Refusal | None,
    assumptions: tuple[str, ...],
    approximations: tuple[str, ...] = (),
    weights: Floats | None = None,
    estimates: list[list[Evidence]] | None = None,
    layout: Layout | None = None,
) -> Certificate:
    """What findings of any kind say. The evidence adds its own assumptions, and `weights` give the recall.

    `estimates` is each finding's evidence for the point estimates, if that is not the evidence that was
    tested. With a `layout`, the usual metrics draw on its label model and allow for its drift.
    """
    settings, grid, source = job.settings, findings[0].grid, job.source.table
    weights = np.ones(len(source)) if weights is None else weights
    evidence = [each for finding in findings for each in finding.evidence]
    approximations += tuple(note for each in evidence for note in each.approximations)
    assumptions += tuple(note for each in evidence for note in each.assumptions)
    chosen = [
        (f.goals[0].group if settings.per_group else None, f.chosen) for f in findings if f.chosen is not None
    ]
    found = Certificate(
        rule=job.rule,
        confidence=float(settings.confidence),
        method=settings.method,
        guarantee="asymptotic" if approximations else "finite-sample",
        population="target",
        assumptions=tuple(dict.fromkeys(assumptions + approximations)),
        refusal=refusal,
        risks=tuple(
            result
            for pair in zip(findings, estimates or [f.evidence for f in findings], strict=True)
            for result in summaries.risk_results(*pair)
        ),
        candidates=job.rule.candidates_at(grid),
        chosen=() if refusal else tuple(chosen),
        by=settings.label if job.by_class else settings.by,
        effective_sample_size=float(len(source)),
        uncovered_share=0.0,
        prices=summaries.prices(job, weights, grid),
        shift=None,
        warnings=() if refusal else tuple(warnings.about_the_rule(job, findings, weights)),
        provenance=provenance(job),
        scores=profile_scores(job.rule, source, job.target.table if job.target else None, settings.label),
        details=details(settings),
    )
    return judged(with_metrics(found, job, findings, weights, layout))


def _about_the_rows(job: Job) -> Iterator[str]:
    yield "The model was not trained or tuned on the source rows."
    if unit := job.settings.unit:
        yield (
            f"The values of {unit!r} are independent draws. One row of each was used, so the risk "
            "is that of a random row of a random one of them."
        )
    else:
        yield "Rows are independent draws from their population."
