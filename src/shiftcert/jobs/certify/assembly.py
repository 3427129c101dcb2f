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
from shiftcert.jobs.certify.joint import Path
from shiftcert.jobs.certify.metrics import with_metrics
from shiftcert.jobs.certify.provenance import details, provenance
from shiftcert.jobs.certify.refusal import explain
from shiftcert.jobs.certify.selection import Finding, reconciled
from shiftcert.jobs.certify.values import with_cap_advice
from shiftcert.methods import Evidence
from shiftcert.records import Drift, Price, Refusal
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
    path = Path.of(job, findings, comparisons.choices, weights)
    sensitivity = tuple((factor, path.place(choice)) for factor, choice in comparisons.sensitivity)
    found = certificate_of(
        job,
        findings,
        refusal=explain(failed, job, shift) if failed else None,
        assumptions=(*_about_the_rows(job), *shift.assumptions()),
        approximations=(*layout.method.approximations(weights), *measured),
        weights=weights.source,
        estimates=comparisons.without_drift,
        layout=layout,
        path=path,
    )
    drift = shift.drift or (Drift(1.0, "stated") if comparisons.sensitivity else None)
    summary = summaries.shift(job, weights, path.place(comparisons.ignoring_shift))
    unknown = failed is not None and weights.uncovered >= MOSTLY_UNCOVERED
    return replace(
        found,
        population=shift.population,
        risks=tuple(map(summaries.without_estimate, found.risks)) if unknown else found.risks,
        effective_sample_size=weights.effective_rows,
        uncovered_share=weights.uncovered,
        shift=summary,
        drift=drift and replace(drift, sensitivity=sensitivity),
        caveat=shift.caveat,
        warnings=(
            *found.warnings,
            *warnings.about_sampling(job, layout.class_shares, not found.certified),
            *warnings.about_the_evidence(job, weights, findings, summary),
        ),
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
    path: Path | None = None,
) -> Certificate:
    """What findings of any kind say. The evidence adds its own assumptions, and `weights` give the recall.

    `estimates` is each finding's evidence for the point estimates, if that is not the evidence that was
    tested. With a `layout`, the usual metrics draw on its label model and allow for its drift.
    """
    settings, source, findings = job.settings, job.source.table, reconciled(job, findings)
    weights = np.ones(len(source)) if weights is None else weights
    path, serving = path or Path.of(job, findings), job.serving(weights)
    refusal = with_cap_advice(path.refusal(refusal), job.value)
    if job.value:
        assumptions += tuple(job.value.assumptions(job.served.table if job.method.weighted else source))
        approximations += tuple(job.value.approximations())
    evidence = [each for finding in findings for each in finding.evidence]
    approximations += tuple(note for each in evidence for note in each.approximations)
    assumptions += tuple(note for each in evidence for note in each.assumptions)
    pairs = zip(findings, estimates or [each.evidence for each in findings], strict=True)
    other_prices = serving.served.scored.other_prices(path.candidates).items()
    found = Certificate(
        rule=job.rule,
        confidence=float(settings.confidence),
        method=settings.method,
        guarantee="asymptotic" if approximations else "finite-sample",
        population="target",
        assumptions=tuple(dict.fromkeys(assumptions + approximations)),
        refusal=refusal,
        risks=path.risks([summaries.risk_results(*pair) for pair in pairs]),
        candidates=job.rule.candidates_at(path.candidates),
        chosen=() if refusal else path.chosen(),
        by=settings.label if job.by_class else settings.by_name,
        value=job.value,
        effective_sample_size=float(len(source)),
        uncovered_share=0.0,
        prices=(
            *summaries.prices(serving, weights, path.candidates),
            *(Price(name, summaries.numbers(values)) for name, values in other_prices),
        ),
        shift=None,
        warnings=() if refusal else tuple(warnings.about_the_rule(serving, findings, weights)),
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
