"""The report: one page, made from the certificate and any further evidence."""

import os
from dataclasses import replace
from typing import Any

from shiftcert.data import atomic_write
from shiftcert.records import Result
from shiftcert.report import words
from shiftcert.report.markup import document


def write_report(
    cert: Result,
    path: str | os.PathLike[str] | None = None,
    *,
    backtest: Any = None,
    audit: Any = None,
    monitor: Any = None,
) -> str:
    """A self-contained HTML page for a reviewer. It is also written to `path`, whole or not at all."""
    # The sections draw plots, and so import Matplotlib.
    from shiftcert.report import basis, decision, drift, metrics, opening
    from shiftcert.report.evidence import FurtherEvidence

    further = FurtherEvidence(cert, backtest, audit, monitor)
    cert = replace(cert, warnings=(*further.warnings(), *cert.warnings))
    status, tone = (
        ("Refuted by monitoring", "refused") if further.refuted else (words.status(cert), words.tone(cert))
    )
    body = (
        opening.header(cert, status, tone),
        basis.audit(cert),
        decision.risk(cert),
        decision.groups(cert),
        metrics.usual_metrics(cert),
        drift.allowance(cert),
        decision.price(cert),
        decision.ignoring_shift(cert),
        further.sections(),
        metrics.positives(cert),
        basis.features(cert),
        basis.weights(cert),
        basis.overlap(cert),
        basis.assumptions(cert),
        basis.reproduction(cert),
        decision.all_groups(cert),
        opening.sign_off(cert, status),
    )
    page = document(" · ".join(filter(None, (status, cert.details.model_name, "shiftcert report"))), body)
    if path is not None:
        with atomic_write(path) as temporary:
            temporary.write_bytes(page.encode())
    return page
