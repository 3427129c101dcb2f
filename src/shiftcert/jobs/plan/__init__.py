"""Predict how many more labels reach a goal."""

from shiftcert.jobs.plan.run import plan

__all__ = ["plan"]
