"""The audit: choose a few target rows to label, and certify with no assumption about the shift."""

from shiftcert.jobs.audit.core import Audit, load_audit
from shiftcert.jobs.audit.run import audit

__all__ = ["Audit", "audit", "load_audit"]
