"""What makes two certificates the same one, for the evidence that refers to them."""

import hashlib
import json
from dataclasses import astuple, fields

from shiftcert.records.result import Result


def identity(certificate: Result) -> str:
    """A digest of the claims and of the rows behind them. A new release that certifies the same keeps it."""
    claims = [(risk.name, risk.group, float(risk.level), risk.at_least) for risk in certificate.risks]
    rows = [each and each.digest for each in (certificate.provenance.source, certificate.provenance.target)]
    # Fields that rules gain later have defaults, and an older certificate's digest must not change with them.
    stated = [
        value
        for each in fields(certificate.rule)
        if (value := getattr(certificate.rule, each.name)) != each.default
    ]
    rule = [stated, certificate.threshold, certificate.by, certificate.provenance.positive]
    rule += astuple(certificate.value) if certificate.value else ()
    return hashlib.sha256(json.dumps([rule, claims, certificate.confidence, rows]).encode()).hexdigest()
