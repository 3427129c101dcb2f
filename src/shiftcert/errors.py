"""The one exception that shiftcert raises on purpose."""


class InputError(ValueError):
    """The input breaks a rule. The message names the column or argument, the value and the fix."""
