"""Optional dependencies, imported where they are needed."""

import sys
from importlib import import_module
from types import ModuleType

from shiftcert.errors import InputError


def require_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of shiftcert installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the package {module}, which is not installed. "
            f'In your clone of shiftcert, run: pip install ".[{extra}]"'
        ) from error


def import_alone(module: str, without: tuple[str, ...]) -> None:
    """Import `module` as if the optional packages that it would load too were not installed.

    It then lacks its support for them, so this is only for a process that runs no code of the user's.
    """
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module(module)
    finally:
        for name in hidden:
            del sys.modules[name]
