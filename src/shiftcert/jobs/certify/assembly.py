"""From findings to a certificate: its assumptions in plain words, and what it takes to reproduce it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shiftcert._version import __version__
from shiftcert.certificate import Certificate, Provenance, Rows
from shiftcert.certificate.scores import profile_scores
from shiftcert.data import Table, positive_label
from shiftcert.data.categories import listing
from shiftcert.jobs.certify import summaries
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.reading import Job
from shiftcert.jobs.certify.refusal import explain
from shiftcert.jobs.certify.selection import Finding
from shiftcert.rules import Loss
from shiftcert.rules.custom import Custom
from shiftcert.settings import Settings
from shiftcert.weights.estimate import Weights


def issue(job: Job, weights: Weights, layout: Layout, findings: list[Finding]) -> Certificate:
    settings = job.settings
    failed = next((finding for finding in findings if finding.chosen is None), None)
    notes = [note for finding in findings for each in finding.evidence for note in each.approximations]
    approximations = [*_about_estimated_weights(job, weights), *dict.fromkeys(notes)]
    chosen = [
        (f.goals[0].group if settings.per_group else None, f.chosen) for f in findings if f.chosen is not None
    ]
    return Certificate(
        rule=job.rule,
        confidence=float(settings.confidence),
        method=settings.method,
        guarantee="asymptotic" if approximations else "finite-sample",
        population="source" if weights.origin == "none" else "target",
        assumptions=(*_assumptions(job, weights), *approximations),
        refusal=explain(failed, weights) if failed else None,
        risks=tuple(result for finding in findings for result in summaries.risk_results(finding)),
        candidates=job.rule.candidates if isinstance(job.rule, Custom) else tuple(layout.grid.tolist()),
        chosen=() if failed else tuple(chosen),
        by=settings.label if job.by_class else settings.by,
        effective_sample_size=weights.effective_rows,
        uncovered_share=weights.uncovered,
        prices=summaries.prices(job, weights, layout.grid),
        shift=summaries.shift(job, weights, layout),
        provenance=_provenance(job),
        scores=profile_scores(
            job.rule, job.source.table, job.target.table if job.target else None, settings.label
        ),
    )


def _assumptions(job: Job, weights: Weights) -> Iterator[str]:
    settings = job.settings
    yield "The model was not trained or tuned on the source rows."
    if settings.unit:
        yield (
            f"The values of {settings.unit!r} are independent draws. One row of each was used, so the risk "
            "is that of a random row of a random one of them."
        )
    else:
        yield "Rows are independent draws from their population."
    if weights.origin == "none":
        yield "The rule will serve the source's own population: no shift was corrected."
    if settings.label_margin:
        yield f"For rows that look alike, the label's chances change by at most {settings.label_margin:g}."
    elif weights.origin != "none":
        yield (
            "Rows that look alike have the same chances for their label in both populations "
            "(covariate shift)."
        )
    if weights.origin == "estimated" and job.pair and job.pair.unshared:
        yield f"Columns that only one table has play no part in the shift: {listing(job.pair.unshared)}."
    yield from _about_the_weights(settings, weights)


def _about_the_weights(settings: Settings, weights: Weights) -> Iterator[str]:
    if weights.origin == "given":
        yield f"Column {settings.weights!r} holds the true ratio of target to source density."
        if settings.weight_bound is not None:
            yield f"No weight in the population is above {settings.weight_bound:g}."
    if settings.second_moment is not None:
        yield f"The squared weights have a source mean of at most {settings.second_moment:g}."
    if settings.weight_margin > 1:
        yield f"Each weight may be off by a factor of up to {settings.weight_margin:g}, and no more."
    if (share := weights.uncovered) >= 0.0005:
        yield f"The source covers the target, apart from {share:.1%} of it that counts as the worst case."
    elif weights.origin != "none":
        yield "The source covers the target: every kind of target row can occur in it."


def _about_estimated_weights(job: Job, weights: Weights) -> list[str]:
    if weights.origin != "estimated":
        return []
    if job.method.two_sample or job.method.asymptotic:
        return [
            "The weights are estimated. The product of their error and the label model's is small next to "
            "the noise."
        ]
    return ["The weights are estimated, and this method takes them to be exact."]


def _provenance(job: Job) -> Provenance:
    settings, source = job.settings, job.source.table
    features = job.pair.names if job.pair and job.method.weighted else ()
    labels = job.rule.label_columns(source, settings.label)

    def rows(table: Table, own: list[str]) -> Rows:
        names = [*job.rule.columns, *features, *own, settings.weights, settings.by, settings.unit]
        found = {table.find(name) for name in names if name}
        return Rows(len(table), table.total_rows, table.digest([name for name in found if name]))

    positive = (
        positive_label(source, labels[0], settings.positive) if job.rule.kind == "flag" else settings.positive
    )
    return Provenance(
        version=__version__,
        seed=int(settings.seed),
        settings=tuple(
            (name, _recorded(value)) for name, value in settings.chosen.items() if name != "n_jobs"
        ),
        label=settings.label,
        positive=None if positive is None else str(positive),
        features=features,
        source=rows(source, labels),
        target=rows(job.target.table, []) if job.target else None,
    )


def _recorded(value: Any) -> Any:
    """A setting as an immutable plain value."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return tuple((_recorded(key), _recorded(item)) for key, item in value.items())
    if isinstance(value, np.ndarray | list | tuple | range):
        return tuple(map(_recorded, value)) if len(value) <= 50 else f"{len(value)} values"
    return value.name if isinstance(value, Loss) else " ".join(repr(value).split())
