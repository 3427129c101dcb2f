"""Add a certificate's decisions to a file of rows."""

from shiftcert.jobs.apply.run import apply

__all__ = ["apply"]
