"""Optional and heavy dependencies, imported where they are needed."""

import sys
import threading
from importlib import import_module
from types import ModuleType

from shiftcert.errors import InputError

UNUSED_ADAPTERS: list[str] = []
"""Libraries that LightGBM need not load. Only a process that runs no code of the user's may name any."""
_IMPORTING = threading.Lock()


def require_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of shiftcert installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the package {module}, which is not installed. "
            f'In your clone of shiftcert, run: pip install ".[{extra}]"'
        ) from error


def import_lightgbm() -> ModuleType:
    """LightGBM imports every library that it has an adapter for, which takes longer than a small job."""
    with _IMPORTING:
        hidden = [name for name in UNUSED_ADAPTERS if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            return import_module("lightgbm")
        finally:
            for name in hidden:
                del sys.modules[name]
