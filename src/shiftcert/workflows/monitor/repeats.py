"""Know rows that were counted before: by their ids, or else a whole batch by its content."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.data import Categories, Table
from shiftcert.data.names import name_key
from shiftcert.errors import InputError

DISTINCTIVE = 8
"""Two samples with this many different rows are not alike by chance."""
ROUNDING = 2e-7
"""How far saving as float32, or with ten decimals, can move a sketch."""
ROW_COUNTERS = ("Unnamed: ", "__index_level_")
"""Columns that pandas adds when it saves a frame."""


@dataclass(frozen=True)
class Fingerprint:
    """A batch's content, whatever the order of its rows and columns and the format of its file."""

    digest: str
    """Of the column names and the cells that every format keeps exactly: text, times, whole numbers."""
    sketch: tuple[float, ...]
    """Two moments of the other numbers, which formats round differently."""
    distinctive: bool
    file: str | None
    """Tells one unchanged file from another with the same content."""

    def matches(self, other: "Fingerprint") -> bool:
        return self.digest == other.digest and np.allclose(self.sketch, other.sketch, ROUNDING, ROUNDING)


def fingerprint(table: Table) -> Fingerprint:
    header, rounded = [], []
    exact: list[Floats] = [np.zeros(len(table))]
    for name, levels, values in _columns(table):
        header.append((name, levels))
        if np.array_equal(values, values.round()):
            exact.append(values + 0.0)  # One bit pattern for zero.
        else:
            rounded.append(np.arcsinh(1000 * values.clip(-1e300, 1e300)))
    kinds, kind, counts = np.unique(np.column_stack(exact), axis=0, return_inverse=True, return_counts=True)
    content = json.dumps([header, counts.tolist()]).encode() + kinds.astype("<f8").tobytes()
    # The cosine ties each row's rounded numbers to its exact cells, such as a score to its label.
    rows = np.mean(rounded or [0.0], axis=0) * (2 + np.cos(kind.ravel())) / 3
    found = table.path.stat() if table.path and table.path.is_file() else None
    return Fingerprint(
        digest=hashlib.sha256(content).hexdigest()[:32],
        sketch=(float(rows.mean()), float(np.sqrt(np.mean(rows**2)))),
        distinctive=max(len(kinds), len(np.unique(rows))) >= DISTINCTIVE,
        file=found and f"{found.st_ino}:{found.st_mtime_ns}",
    )


def _columns(table: Table) -> Iterator[tuple[str, tuple[str, ...], Floats]]:
    """Each column's name, its levels if it is text, and its cells as finite numbers."""
    for name in sorted((name for name in table.names if not name.startswith(ROW_COUNTERS)), key=name_key):
        with suppress(InputError):  # A column of lists or records is left out.
            kind = table.reader(name).to_numpy().dtype.kind
            values = _text(table, name) if kind == "O" else table.column(name)
            if isinstance(values, Categories):
                yield name_key(name), values.levels, values.codes.astype(float)
            else:
                yield (
                    name_key(name),
                    (),
                    np.nan_to_num(values.round() if kind == "M" else values, nan=-(2.0**70)),
                )


def _text(table: Table, name: str) -> Floats | Categories:
    """Text that spells booleans reads as booleans do. Ambiguous dates and numerals stay text."""
    with suppress(InputError):
        return table.column(name)
    return table.reader(name).categories()


def earlier_batch(new: Fingerprint, seen: Sequence[Fingerprint]) -> int | None:
    """The number of the batch that `new` repeats, if any.

    Plain batches can be alike by chance. To drop those would drop the commonest outcomes and bias the test.
    """
    for number, old in enumerate(seen, start=1):
        if not new.matches(old):
            continue
        if new.distinctive or (new.file and new.file == old.file):
            return number
        raise InputError(
            f"This batch has the same rows as batch {number}, and was not counted. It has fewer than "
            f"{DISTINCTIVE} different rows, so it may be a repeat or new rows that look alike. If they are "
            "new, add a column that sets them apart, such as their ids or the date."
        )
    return None


def unseen_rows(table: Table, column: str, seen: str, rng: np.random.Generator) -> tuple[Ints, str]:
    """One row, drawn at random, for each id that is not in `seen`; and `seen` with those ids added.

    `seen` holds eight bytes of each id's hash, in base 64.
    """
    ids = table.categories(table.require(column, "id"))
    hashes = b"".join(hashlib.sha256(level.encode()).digest()[:8] for level in ids.levels)
    new, old = (np.frombuffer(each, dtype="<u8") for each in (hashes, base64.b64decode(seen)))
    order, fresh = rng.permutation(len(table)), ~np.isin(new, old)
    one_each = order[np.unique(ids.codes[order], return_index=True)[1]]
    return np.sort(one_each[fresh]), base64.b64encode(old.tobytes() + new[fresh].tobytes()).decode()
