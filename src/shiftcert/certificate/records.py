"""The names under which pickled certificates and wrappers find their parts."""

from shiftcert.records.parts import Balance, Numbers, Price, Provenance, Refusal, RiskResult, Rows, Shift

__all__ = ["Balance", "Numbers", "Price", "Provenance", "Refusal", "RiskResult", "Rows", "Shift"]
