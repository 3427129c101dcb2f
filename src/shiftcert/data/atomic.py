"""Write a file whole or not at all."""

import os
import shutil
import signal
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread

from shiftcert.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and is removed if it fails.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it.
    """
    destination = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(destination) and not destination.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    temporary = destination.with_name(f".{uuid.uuid4().hex}.tmp{destination.suffix}")
    # By default SIGTERM ends the process at once, and would leave the temporary file behind.
    catch = current_thread() is main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    try:
        if catch:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        temporary.touch(exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if destination.exists():
            shutil.copymode(destination, temporary)
        temporary.replace(destination)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
        if catch:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
