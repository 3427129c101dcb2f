"""Columns held as codes into their distinct values, and the normal form of those values."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Ints, Rows

# How programs write a missing value, in canonical form.
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})

_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_EXACT = Context(prec=MAX_PREC)


def canonical(value: object) -> str:
    """The normal form of a category, label or class name: case, spacing and numeral style do not count.

    >>> canonical("  New   York "), canonical(1.0), canonical("1.50"), canonical(True)
    ('new york', '1', '1.5', 'true')
    """
    text = " ".join(unicodedata.normalize("NFC", str(value)).split()).casefold()
    if not _NUMERAL.fullmatch(text):
        return text
    return format(Decimal(text).normalize(_EXACT), "zf")


def listing(values: Sequence[object], limit: int = 12) -> str:
    """Quote the first few values for a message."""
    shown = ", ".join(map(repr, values[:limit]))
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


@dataclass(frozen=True)
class Categories:
    """Codes into sorted, distinct, canonical `levels`; -1 is missing. `spellings` are for messages."""

    codes: Ints
    levels: tuple[str, ...]
    spellings: tuple[str, ...]


@dataclass(frozen=True)
class Text:
    """Codes into values as they were written. An empty cell is the value ""."""

    codes: Ints
    values: Sequence[str]

    def __getitem__(self, rows: Rows) -> "Text":
        """The chosen rows, with only the values that occur in them."""
        codes, used = _factorise_numbers(self.codes[rows])
        return Text(codes, [self.values[code] for code in used.tolist()])

    def categories(self, missing: Collection[str] = MISSING) -> Categories:
        """Merge the values that share a canonical form."""
        forms = [canonical(value) for value in self.values]
        spelling = dict(sorted(zip(forms, map(str.strip, self.values), strict=True), reverse=True))
        levels = tuple(sorted(form for form in spelling if form not in missing))
        return Categories(recode(self.codes, forms, levels), levels, tuple(map(spelling.__getitem__, levels)))


def recode(codes: Ints, old: Sequence[str], new: Sequence[str]) -> Ints:
    """Turn codes into `old` into codes into `new`. Missing values, and those not in `new`, get -1."""
    position = {level: code for code, level in enumerate(new)}
    return np.array([*(position.get(level, -1) for level in old), -1], dtype=np.int32)[codes]


def as_text(values: NDArray[Any] | Text) -> Text:
    """Factorise an array of any type. Only its distinct values are turned into strings."""
    if isinstance(values, Text):
        return values
    if values.dtype.kind in "biufmM":
        codes, distinct = _factorise_numbers(values)
        if values.dtype.kind == "M":
            return Text(codes, np.datetime_as_string(distinct, unit="auto").tolist())
        numbers = distinct / np.timedelta64(1, "s") if values.dtype.kind == "m" else distinct
        return Text(codes, [str(number).removesuffix(".0") for number in numbers])
    cells = (values.astype(str) if values.dtype.kind == "S" else values).tolist()
    position = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(position.__getitem__, cells), dtype=np.int32, count=len(cells))
    return Text(codes, list(map(cell_text, position)))


def cell_text(value: object) -> str:
    """A duration is written as pandas writes it, with its days, so that it is not taken for a time of day."""
    if isinstance(value, timedelta):
        return f"{value.days} days {timedelta(0, value.seconds, value.microseconds)}"
    return "" if value is None else str(value)


def _factorise_numbers(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Codes and sorted distinct values: by counting when they are small whole numbers, else by sorting."""
    if values.dtype.kind in "biuf" and len(values):
        low, high = float(values.min()), float(values.max())
        if -(2**31) < low <= high < min(low + 4 * len(values), 2**31):
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or np.array_equal(whole, values):
                whole -= int(low)
                seen = np.bincount(whole) > 0
                return (np.cumsum(seen) - 1)[whole], (np.flatnonzero(seen) + int(low)).astype(values.dtype)
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, distinct
