"""Results as plain frozen values, and their JSON form."""

from shiftcert.records.parts import (
    AuditFacts,
    Balance,
    Details,
    DomainMiss,
    Drift,
    Metric,
    Positives,
    Price,
    Provenance,
    Refusal,
    RiskResult,
    Rows,
    Scale,
    ScoreProfile,
    Shift,
    SourceSketch,
)
from shiftcert.records.result import Result

__all__ = [
    "AuditFacts",
    "Balance",
    "Details",
    "DomainMiss",
    "Drift",
    "Metric",
    "Positives",
    "Price",
    "Provenance",
    "Refusal",
    "Result",
    "RiskResult",
    "Rows",
    "Scale",
    "ScoreProfile",
    "Shift",
    "SourceSketch",
]
