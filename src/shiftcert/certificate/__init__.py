"""The certificate, and its file format."""

from shiftcert.certificate.core import Certificate, load
from shiftcert.certificate.records import Balance, Price, Provenance, Refusal, RiskResult, Rows, Shift

__all__ = ["Balance", "Certificate", "Price", "Provenance", "Refusal", "RiskResult", "Rows", "Shift", "load"]
