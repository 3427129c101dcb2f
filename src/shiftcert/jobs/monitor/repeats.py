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
class Content:
    """Some columns' cells, whatever the order of the rows and columns and the format of the file."""

    names: str
    """A digest of the column names."""
    exact: str
    """A digest of the cells that every format keeps exactly: text, times and whole numbers."""
    sketch: tuple[float, ...]
    """Two moments of the other numbers, which formats round differently."""
    distinctive: bool

    def matches(self, other: "Content") -> bool:
        alike = (self.names, self.exact) == (other.names, other.exact)
        return alike and np.allclose(self.sketch, other.sketch, ROUNDING, ROUNDING)


@dataclass(frozen=True)
class Fingerprint:
    whole: Content
    tested: Content
    """The scores and the labels."""
    file: str | None
    """Tells one unchanged file from another with the same content."""
    format1: bool = True
    """Format 1 read some columns otherwise, such as durations, so its digest of all columns may differ."""

    def repeats(self, other: "Fingerprint") -> bool:
        """Whether these are surely the same rows. A copy may have gained or lost columns."""
        same_tested = self.tested.distinctive and self.tested.matches(other.tested)
        if self.whole.names != other.whole.names or (other.format1 and same_tested):
            return same_tested
        same_file = self.file is not None and self.file == other.file
        return (self.whole.distinctive or same_file) and self.whole.matches(other.whole)


def own_columns(table: Table) -> list[str]:
    return [name for name in table.stored if not name.startswith(ROW_COUNTERS)]


def fingerprint(table: Table, tested: Sequence[str]) -> Fingerprint:
    found = table.path.stat() if table.path and table.path.is_file() else None
    file = f"{found.st_ino}:{found.st_mtime_ns}" if found else None
    return Fingerprint(content(table, own_columns(table)), content(table, tested), file, format1=False)


def content(table: Table, names: Sequence[str]) -> Content:
    header, rounded = {}, []
    exact: list[Floats] = [np.zeros(len(table))]
    for name, levels, values in cells(table, names):
        header[name] = levels
        if np.array_equal(values, values.round()):
            exact.append(values + 0.0)  # One bit pattern for zero.
        else:
            rounded.append(np.arcsinh(1000 * values.clip(-1e300, 1e300)))
    kinds, kind, counts = _distinct_rows(exact)
    # The cosine ties each row's rounded numbers to its exact cells, such as a score to its label.
    rows = np.mean(rounded or [0.0], axis=0) * (2 + np.cos(kind)) / 3
    return Content(
        names=_digest(json.dumps(list(header)).encode()),
        exact=_digest(json.dumps([header, counts.tolist()]).encode() + kinds.astype("<f8").tobytes()),
        sketch=(float(rows.mean()), float(np.sqrt(np.mean(rows**2)))),
        distinctive=max(len(kinds), len(np.unique(rows))) >= DISTINCTIVE,
    )


def _distinct_rows(columns: list[Floats]) -> tuple[Floats, Ints, Ints]:
    """As `np.unique` along rows, with the inverse and the counts, but several times faster."""
    order = np.lexsort(columns[::-1])
    rows, kind = np.column_stack(columns)[order], np.empty(len(order), dtype=np.intp)
    new = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    kind[order] = new.cumsum() - 1
    return rows[new], kind, np.bincount(kind)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def cells(table: Table, names: Sequence[str]) -> Iterator[tuple[str, tuple[str, ...], Floats]]:
    """Each column's name, its levels if it is text, and its cells as finite numbers."""
    for name in sorted(names, key=name_key):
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
        if new.repeats(old):
            return number
        if not new.whole.matches(old.whole):
            continue
        raise InputError(
            f"This batch has the same rows as batch {number}, and was not counted. It has fewer than "
            f"{DISTINCTIVE} different rows, so it may be a repeat or new rows that look alike. If they are "
            "new, add a column that sets them apart, such as the date on which each row arose."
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
