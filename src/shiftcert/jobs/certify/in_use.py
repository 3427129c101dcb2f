"""A single threshold, such as the one in use today: whether it still holds, with a goal or without."""

from dataclasses import replace

import numpy as np

from shiftcert.certificate import Certificate
from shiftcert.records import Refusal
from shiftcert.settings import Settings


def lacks_goal(settings: Settings) -> bool:
    given = np.asarray(settings.thresholds, dtype=object)
    return not (settings.at_most or settings.at_least) and settings.thresholds is not None and given.size == 1


def with_any_goal(settings: Settings) -> Settings:
    """The weights and the label model of a flag are the same for every goal. This one takes the drift margin
    that serves every metric.
    """
    return replace(settings, at_least={"accuracy": 0.5})


def without_goal(cert: Certificate) -> Certificate:
    """Keep the estimates, and drop what the stand-in goal gave."""
    settings = tuple(pair for pair in cert.provenance.settings if pair[0] != "at_least")
    return replace(
        cert,
        refusal=Refusal("no-goal", "No goal was given. Name one, as in at_most={'fpr': 0.05}."),
        risks=(),
        chosen=(),
        drift=cert.drift and replace(cert.drift, sensitivity=()),
        shift=cert.shift and replace(cert.shift, naive=None),
        provenance=replace(cert.provenance, settings=settings),
    )


def judged(cert: Certificate) -> Certificate:
    """A refusal of a single threshold starts by saying so."""
    if cert.refusal is None or not cert.one_candidate:
        return cert
    message = f"The given threshold cannot be shown to hold. {cert.refusal.message}"
    return replace(cert, refusal=replace(cert.refusal, message=message))
