"""The table that the rest of the package reads, whatever container the rows came in."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert.data.categories import MISSING, Categories, Text, listing
from shiftcert.data.columns import Column, Stored
from shiftcert.data.names import clean_names, match_pattern, name_key
from shiftcert.errors import InputError

# What pandas, Dask and R call an index that was saved without a name.
_UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of equal length, converted and checked on first use. Build one with `as_table`.

    The arrays that it hands out may be the user's own: do not write to them.
    """

    role: str
    stored: Mapping[str, Stored]
    row_numbers: range | Ints  # of each row in the user's input, counted from 1
    total_rows: int  # before sampling
    path: Path | None = None
    frame: Stored | None = None
    decimal_marks: str = ""
    indexes: tuple[str, ...] = ()  # saved row labels: `find` knows them, but they are not among `names`
    _columns: dict[str, Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __repr__(self) -> str:
        return f"<{self.role} table of {len(self):,} rows: {listing(self.names)}>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self.stored if name not in self.indexes)

    def with_indexes(self, pandas_metadata: Mapping[str, Any] | None = None) -> "Table":
        """The table with the columns that are a saved index set apart, so that they are no features."""
        declared = (pandas_metadata or {}).get("index_columns", [])
        found: list[str] = []
        for j, name in enumerate(self.stored):
            unnamed = _UNNAMED_INDEX.fullmatch(name) or (name == f"Unnamed: {j}" and len(found) == j)
            if unnamed or name in declared or (name in ("index", "level_0") and self._is_counter(name)):
                found.append(name)
        return replace(self, indexes=tuple(found))

    def _is_counter(self, name: str) -> bool:
        """A real feature may be called "index", but hardly has a whole number of its own in each row."""
        with suppress(InputError):
            return len(np.unique(values := self.numbers(name))) == len(self) and not np.any(values % 1)
        return False

    @cached_property
    def native(self) -> Any:
        """The user's own frame, cut to the rows of this table, or else a dict of arrays."""
        if self.frame is not None:
            return self.frame.load().to_native()
        loaded = {name: stored.load() for name, stored in self.stored.items()}
        return {n: self.reader(n).to_numpy() if isinstance(v, Text) else v for n, v in loaded.items()}

    def find(self, name: str) -> str | None:
        """The column with this name, or else the one that differs from it only in case and spacing."""
        name = str(name).strip()
        if name in self.stored:
            return name
        found = [own for own in self.stored if name_key(own) == name_key(name)]
        if len(found) > 1:
            raise InputError(
                f"The name {name!r} fits several columns of the {self.role} table: {listing(found)}. "
                "Spell it exactly, or rename one of them."
            )
        return found[0] if found else None

    def require(self, name: str, argument: str = "") -> str:
        """Like `find`, but the column must exist. `argument` is the one that names it, such as "score"."""
        if (found := self.find(name)) is not None:
            return found
        keys = {name_key(own): own for own in self.stored}
        message = f"The {self.role} table has no column {name!r}. Its columns are {listing(self.names, 40)}."
        if nearest := difflib.get_close_matches(name_key(str(name)), keys, n=1):
            message += f" Did you mean {keys[nearest[0]]!r}?"
        if argument.isidentifier():
            argument = f"{argument}= (--{argument.replace('_', '-')})"
        raise InputError(f"{message} Name the right one with {argument}." if argument else message)

    def match(self, pattern: str) -> dict[str, str]:
        """Class name → column for a pattern such as "score_*", or for the name of a 2-D array."""
        if "*" in pattern:
            return match_pattern(pattern, self.names, self.role)
        spread = [name for name, stored in self.stored.items() if stored.position is not None]
        return match_pattern(f"{pattern}_*", spread, self.role)

    def reader(self, name: str) -> Column:
        """The object that converts a column and words its errors."""
        name = self.require(name)
        if name not in self._columns:
            column = Column(self.stored[name], name, self.role, self.row_numbers, self.decimal_marks)
            self._columns[name] = column
        return self._columns[name]

    def column(self, name: str) -> Floats | Categories:
        """Numbers, booleans and times as float64 with NaN for gaps; anything else as categories."""
        return self.reader(name).values

    def numbers(self, name: str, *, infinite: bool = False) -> Floats:
        """A column that must hold a number in every row, as float64."""
        return self.reader(name).numbers(infinite=infinite)

    def matrix(self, names: Iterable[str]) -> Floats:
        """Columns of finite numbers, side by side. Float32 stays float32, and a 2-D array is not copied."""
        names = [self.require(name) for name in names]
        values = _whole_array([self.stored[name] for name in names])
        if values is None:
            columns = [replace(self.reader(name)) for name in names]  # Copies, so that nothing is kept twice.
            narrow = all(getattr(column.raw, "dtype", None) == np.float32 for column in columns)
            values = np.empty((len(self), len(names)), np.float32 if narrow else np.float64, order="F")
            for j, column in enumerate(columns):
                values[:, j] = column.numbers()
        elif values.size and not np.isfinite([values.min(), values.max()]).all():
            self.numbers(names[np.argwhere(~np.isfinite(values))[0, 1]])
        return values

    def categories(self, name: str, missing: frozenset[str] = MISSING - {"na"}) -> Categories:
        """A column of any type that must hold a value in every row. Among names, "NA" is a name."""
        column = self.reader(name)
        found = column.categories(missing)
        if (gaps := found.codes < 0).any():
            column.refuse_gap(int(np.argmax(gaps)))
        return found

    def take(self, rows: Rows | Bools) -> "Table":
        """The chosen rows. Nothing is copied until a column is read, and errors keep the old row numbers."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        picks = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        chosen = np.flatnonzero(picks) if picks.dtype == bool else picks.astype(np.intp, copy=False)
        old = self.row_numbers
        return replace(
            self,
            stored={name: stored.take(chosen) for name, stored in self.stored.items()},
            row_numbers=old.start + chosen % len(old) if isinstance(old, range) else old[chosen],
            frame=self.frame and self.frame.take(chosen),
        )

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """The table with these columns added or replaced. The user's frame, in `native`, stays as it is."""
        added, _ = store_arrays(columns, self.role, len(self))
        return replace(self, stored={**self.stored, **added})

    def digest(self, names: Iterable[str]) -> str:
        """SHA-256 of the columns' values. Their names, their order and their container do not count."""
        parts = sorted(_digest(self.reader(name)) for name in names)
        return hashlib.sha256(b"".join(parts)).hexdigest()


def _whole_array(parts: Sequence[Stored]) -> Floats | None:
    """The 2-D array of floats whose columns these are, if there is one."""
    if not parts or any(p.data is not parts[0].data or p.position != j for j, p in enumerate(parts)):
        return None
    whole = parts[0].data.shape[1] == len(parts) and parts[0].data.dtype in (np.float32, np.float64)
    return replace(parts[0], position=None).load() if whole else None


def _digest(column: Column) -> bytes:
    try:
        values = column.values
    except InputError:
        values = column.categories()
    if isinstance(values, Categories):
        content = json.dumps(values.levels).encode() + values.codes.astype("<i4").tobytes()
        return hashlib.sha256(content).digest()
    digest = hashlib.sha256()
    for piece in np.array_split(values, 1 + len(values) // 2**15):
        plain = np.add(piece, 0.0).astype("<f8", copy=False)  # One bit pattern for zero, and one for NaN.
        plain[np.isnan(plain)] = np.nan
        digest.update(plain.data)
    return digest.digest()


def store_arrays(
    arrays: Mapping[Any, Any], role: str, length: int | None = None
) -> tuple[dict[str, Stored], int]:
    """The columns of a dict of arrays, and their length. A wide 2-D array "x" becomes x_0, x_1, ..."""
    names, columns = [], []
    for name, data in zip(clean_names(arrays, role), arrays.values(), strict=True):
        values = _as_array(data, f"Column {name!r} of the {role} table")
        values = values[:, 0] if values.shape[1:] == (1,) else values
        length = len(values) if length is None else length
        if len(values) != length:
            raise InputError(
                f"Column {name!r} of the {role} table has {len(values):,} rows, but the columns before it "
                f"have {length:,}. All columns must have the same length."
            )
        for position in range(values.shape[1]) if values.ndim == 2 else [None]:
            names.append(name if position is None else f"{name}_{position}")
            columns.append(Stored(values, position=position))
    return dict(zip(clean_names(names, role), columns, strict=True)), length or 0


def _as_array(data: Any, where: str) -> NDArray[Any]:
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(f"{where} has rows of different lengths. Give one value a row.") from None
    if values.ndim not in (1, 2):
        raise InputError(f"{where} has shape {values.shape}. Give one value a row, or a 2-D array.")
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder())
    if np.ma.is_masked(data):
        return np.where(data.mask, np.nan if values.dtype.kind == "f" else np.array(None), values)
    return values


def sample_rows(total: int, max_rows: int | None, seed: int) -> Ints | None:
    """A sorted uniform sample of `max_rows` row indices, or None if all rows fit."""
    if max_rows is None or total <= max_rows:
        return None
    return np.sort(np.random.default_rng(seed).choice(total, max_rows, replace=False, shuffle=False))
