"""What monitoring has seen so far, and its file."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shiftcert._arrays import Ints
from shiftcert.data import atomic_write
from shiftcert.errors import InputError
from shiftcert.jobs.audit.record import RoundDesign
from shiftcert.jobs.monitor.overlap import BatchRows
from shiftcert.jobs.monitor.repeats import Fingerprint
from shiftcert.records import Result, storage
from shiftcert.records.identity import identity

FORMAT = 2
"""Format 1 lacks `asked` and `seen_rows`. Its batches are known again if repeated whole, or grown."""
PATIENCE = 600
"""Seconds to wait for another run that holds the state."""


@dataclass(frozen=True)
class WatchedRisk:
    """One of the certificate's claims, and the evidence against it."""

    name: str
    group: str | None
    claim: str
    stakes: tuple[float, ...] = field(repr=False)
    rows: int = 0
    """The rows that count for this risk, such as the negative ones for a false positive rate."""
    estimate: float | None = None
    """The measure over all those rows."""
    latest: float | None = None
    """The measure in the last batch that was counted."""
    log_e_value: float = 0.0
    alarm_batch: int | None = None
    """The batch, counted from 1, at which this risk raised the alarm."""
    mass: float = 0.0
    """What those rows count for together, in units of the cap, if they count by their value."""

    @property
    def e_value(self) -> float:
        return math.exp(min(self.log_e_value, 700))


@dataclass(frozen=True)
class Asked:
    """The rows that were drawn from one unlabelled batch."""

    id: str
    digest: str
    batch: int
    design: RoundDesign | None
    """None once the labels have been counted."""

    @property
    def rows(self) -> Ints:
        return np.sort(self.design.blocks.asked) if self.design else np.arange(0)


@dataclass(frozen=True)
class Monitoring:
    """The result of `shiftcert.monitor`, and the state for its next call. It cannot be changed."""

    certificate: str
    """A digest of the certificate that is watched."""
    confidence: float
    id: str | None
    risks: tuple[WatchedRisk, ...]
    batches: int = 0
    rows: int = 0
    new_rows: int = 0
    """The rows that this call counted: 0 if the batch was a repeat."""
    notes: tuple[str, ...] = ()
    """What this call left out, and why."""
    seen_batches: tuple[Fingerprint, ...] = ()
    seen_ids: str = ""
    seen_rows: tuple[BatchRows, ...] = ()
    asked: tuple[Asked, ...] = ()
    to_label: tuple[int, ...] = ()
    """The positions of the batch's rows that this call asks to have labelled."""

    @property
    def alarm(self) -> bool:
        """Whether any risk has been shown to break its level. Once true, it stays true."""
        return any(risk.alarm_batch for risk in self.risks)

    @property
    def repeated(self) -> bool:
        return self.new_rows == 0 and not self.to_label

    @property
    def alarm_at(self) -> float:
        """The e-value that raises the alarm. The risks share δ equally."""
        return len(self.risks) / round(1 - self.confidence, 15)

    @property
    def verdict(self) -> str:
        """The result in a sentence, followed by the notes."""
        broken = [f"{risk.claim} (batch {risk.alarm_batch})" for risk in self.risks if risk.alarm_batch]
        seen = f"{self.rows:,} rows in {self.batches:,} batch{'' if self.batches == 1 else 'es'}"
        headline = (
            f"Alarm after {seen}: the labels refute {' and '.join(broken)}. Certify again on fresh labels."
            if broken
            else f"No alarm after {seen}."
        )
        wanted = [f"{len(self.to_label):,} rows of this batch await their labels."] * bool(self.to_label)
        return " ".join([headline, *wanted, *self.notes])

    def watches(self, certificate: Result) -> bool:
        return self.certificate == identity(certificate)

    def summary(self) -> dict[str, Any]:
        """The figures as plain values, without the test's own bookkeeping."""
        overall = ("alarm", "verdict", "repeated", "batches", "rows", "new_rows", "confidence", "alarm_at")
        each = ("name", "group", "claim", "rows", "estimate", "latest", "e_value", "alarm_batch")
        risks = [{name: getattr(risk, name) for name in each} for risk in self.risks]
        return (
            {name: getattr(self, name) for name in overall}
            | {"risks": risks}
            | ({"to_label": self.to_label} if self.to_label else {})
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. The file is replaced whole or not at all."""
        with atomic_write(path) as temporary:
            temporary.write_text(storage.dumps(FORMAT, {"alarm": self.alarm}, self) + "\n", encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Monitoring: {self.verdict}>"


def read_state(path: Path) -> Monitoring | None:
    """None if there is no such file yet."""
    try:
        return storage.decode(storage.loads(path.read_bytes(), FORMAT, str(path)), Monitoring, str(path))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"The state {str(path)!r} cannot be read: {error.strerror}.") from error
    except InputError as error:
        raise InputError(
            f"{str(path)!r} is not a monitoring state that this release can read: it is another kind of "
            "file, cut short, edited or from a later release. Restore it, or name a new state file and give "
            "the batches again."
        ) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one thread or process at a time update the state.

    SQLite has the standard library's only portable file lock, and the system frees it if its holder dies.
    """
    try:
        with closing(sqlite3.connect(f"{os.path.realpath(path)}.lock", timeout=0.1)) as lock:
            _acquire(lock)
            yield
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot lock the state {str(path)!r}: {error}. Its folder must exist and be writable, and "
            f"no other run may hold it for over {PATIENCE} seconds."
        ) from error


def _acquire(lock: sqlite3.Connection) -> None:
    """In short tries, since Python cannot act on Ctrl-C while SQLite waits."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            lock.execute("BEGIN EXCLUSIVE")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
