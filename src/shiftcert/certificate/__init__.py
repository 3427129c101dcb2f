"""The certificate, and its parts."""

from shiftcert.certificate.core import Certificate, load
from shiftcert.records import (
    AuditFacts,
    Balance,
    DomainMiss,
    Drift,
    Price,
    Provenance,
    Refusal,
    RiskResult,
    Rows,
    ScoreProfile,
    Shift,
)

__all__ = [
    "AuditFacts",
    "Balance",
    "Certificate",
    "DomainMiss",
    "Drift",
    "Price",
    "Provenance",
    "Refusal",
    "RiskResult",
    "Rows",
    "ScoreProfile",
    "Shift",
    "load",
]
