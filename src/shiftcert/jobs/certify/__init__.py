"""Find a threshold with a guarantee on the target, or say why there is none."""

from shiftcert.jobs.certify.run import certify

__all__ = ["certify"]
