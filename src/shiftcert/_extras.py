"""Optional dependencies, imported where they are needed."""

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
