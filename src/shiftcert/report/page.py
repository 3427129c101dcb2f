"""The report: one page, made from the certificate alone."""

import os

from shiftcert.data import atomic_write
from shiftcert.records import Result
from shiftcert.report import reading, words
from shiftcert.report.markup import Html, document, facts, tag


def write_report(cert: Result, path: str | os.PathLike[str] | None = None, **evidence: object) -> str:
    """A self-contained HTML page for a reviewer. It is also written to `path`, whole or not at all."""
    # The sections draw plots, and so import Matplotlib.
    from shiftcert.report import basis, decision, drift

    sections = (
        _opening,
        decision.risk,
        decision.groups,
        decision.ignoring_shift,
        decision.price,
        basis.features,
        basis.weights,
        basis.overlap,
        drift.allowance,
        basis.margins,
        basis.assumptions,
        basis.reproduction,
        decision.all_groups,
    )
    page = document(f"{words.status(cert)} · shiftcert report", (section(cert) for section in sections))
    if path is not None:
        with atomic_write(path) as temporary:
            temporary.write_bytes(page.encode())
    return page


def _opening(cert: Result) -> Html:
    return tag(
        "header",
        tag("div", tag("b", words.status(cert)), " shiftcert report", class_="status"),
        words.warnings(cert),
        tag("h1", words.headline(cert)),
        tag("p", cert.reason) if cert.reason else None,
        facts(_key_figures(cert), "tiles"),
        class_=words.tone(cert),
    )


def _key_figures(cert: Result) -> list[tuple[str, str]]:
    found = [("Confidence", f"{100 * cert.confidence:.10g}%")]
    if cert.certified:
        found.append(("Guarantee", cert.guarantee))
    at = reading.described(cert, cert.risks[0]) if cert.certified and cert.shares_threshold else None
    if at is not None and cert.rule.numeric:
        found.append((words.sentence_case(cert.prices[-1].name), words.number(cert.prices[-1].values[at])))
    found.append(("Labelled rows", f"{cert.provenance.source.used:,}"))
    if cert.refusal and cert.refusal.rows_needed:
        found.append(("Labelled rows needed", f"about {cert.refusal.rows_needed:,}"))
    if cert.shift:
        found.append(("Effective rows", f"{cert.effective_sample_size:,.0f}"))
    if cert.shift and cert.provenance.target:
        found.append(("Target not covered", words.percent(cert.uncovered_share)))
    return found
