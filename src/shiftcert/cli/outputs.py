"""Check where results will go before the long work begins."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from shiftcert.errors import InputError


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None] = ()) -> None:
    """Each output, given under its flag, can be written, and is neither an input nor another output."""
    from shiftcert.data.paths import list_files

    given = [Path(os.path.expanduser(name)) for name in inputs if name is not None]
    taken = {
        file: "an input" for path in given if any(outputs.values()) for file in list_files(path, "input")
    }
    for flag, name in outputs.items():
        if name is None:
            continue
        path = Path(os.path.realpath(os.path.expanduser(name)))
        for other, role in taken.items():
            if path == other or (os.path.exists(path) and other.exists() and path.samefile(other)):
                raise InputError(f"{flag} {str(name)!r} would overwrite {role}. Choose another name.")
        _check_writable(path, f"{flag} {str(name)!r}")
        taken[path] = f"the file of {flag}"


def _check_writable(path: Path, subject: str) -> None:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{subject} is a folder or a device. Give the name of a file.")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{subject} cannot be written in {str(path.parent)!r}: {error.strerror}.") from error
