"""The usual metrics of a flag at the described threshold. None of them affects the decision."""

from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.certificate import Certificate
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.selection import Finding
from shiftcert.records import Positives


def with_metrics(
    cert: Certificate, job: Job, findings: list[Finding], weights: Floats, layout: Layout | None
) -> Certificate:
    if not job.rule.has_recall:
        return cert
    positive = job.source.scored.truth
    sampling = weights if layout is None else layout.shift.weights.sampling
    share = float(np.average(positive, weights=sampling))
    return replace(cert, positives=Positives(int(positive.sum()), share, None))
