"""From findings to a certificate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.certificate import Certificate
from shiftcert.certificate.scores import profile_scores
from shiftcert.jobs.certify import summaries
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.comparisons import Comparisons
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.provenance import provenance
from shiftcert.jobs.certify.refusal import explain
from shiftcert.jobs.certify.selection import Finding
from shiftcert.records import Refusal


def assemble(layout: Layout, findings: list[Finding], comparisons: Comparisons) -> Certificate:
    """The certificate that rests on weighted source rows."""
    job, shift, weights = layout.job, layout.shift, layout.shift.weights
    failed = next((finding for finding in findings if finding.chosen is None), None)
    found = certificate_of(
        job,
        findings,
        refusal=explain(failed, weights) if failed else None,
        assumptions=(*_about_the_rows(job), *shift.assumptions()),
        approximations=tuple(layout.method.approximations(weights)),
        weights=weights.source,
    )
    return replace(
        found,
        population=shift.population,
        effective_sample_size=weights.effective_rows,
        uncovered_share=weights.uncovered,
        shift=summaries.shift(job, weights, comparisons.ignoring_shift),
    )


def certificate_of(
    job: Job,
    findings: list[Finding],
    *,
    refusal: Refusal | None,
    assumptions: tuple[str, ...],
    approximations: tuple[str, ...] = (),
    weights: Floats | None = None,
) -> Certificate:
    """What findings of any kind say. The evidence adds its own assumptions, and `weights` give the recall."""
    settings, grid, source = job.settings, findings[0].grid, job.source.table
    evidence = [each for finding in findings for each in finding.evidence]
    approximations += tuple(note for each in evidence for note in each.approximations)
    assumptions += tuple(note for each in evidence for note in each.assumptions)
    chosen = [
        (f.goals[0].group if settings.per_group else None, f.chosen) for f in findings if f.chosen is not None
    ]
    return Certificate(
        rule=job.rule,
        confidence=float(settings.confidence),
        method=settings.method,
        guarantee="asymptotic" if approximations else "finite-sample",
        population="target",
        assumptions=tuple(dict.fromkeys(assumptions + approximations)),
        refusal=refusal,
        risks=tuple(result for finding in findings for result in summaries.risk_results(finding)),
        candidates=job.rule.candidates_at(grid),
        chosen=() if refusal else tuple(chosen),
        by=settings.label if job.by_class else settings.by,
        effective_sample_size=float(len(source)),
        uncovered_share=0.0,
        prices=summaries.prices(job, np.ones(len(source)) if weights is None else weights, grid),
        shift=None,
        provenance=provenance(job),
        scores=profile_scores(job.rule, source, job.target.table if job.target else None, settings.label),
    )


def _about_the_rows(job: Job) -> Iterator[str]:
    yield "The model was not trained or tuned on the source rows."
    if unit := job.settings.unit:
        yield (
            f"The values of {unit!r} are independent draws. One row of each was used, so the risk "
            "is that of a random row of a random one of them."
        )
    else:
        yield "Rows are independent draws from their population."
