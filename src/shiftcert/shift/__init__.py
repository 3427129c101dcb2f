"""What is assumed about the way from the source to the target."""

from shiftcert.shift.assumptions import Shift

__all__ = ["Shift"]
