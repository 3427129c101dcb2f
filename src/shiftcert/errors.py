"""The one exception that shiftcert raises on purpose."""

from collections.abc import Collection
from typing import Any


class InputError(ValueError):
    """The input breaks a rule. The message names the column or argument, the value and the fix."""


def one_of(argument: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument} is {value!r}. It must be one of {', '.join(choices)}.")
