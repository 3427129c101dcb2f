"""One column: where its values lie, and what they mean as numbers or as categories."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.data.categories import MISSING, Categories, Text, as_text
from shiftcert.data.parsing import is_gap, number, parse_dates, parse_numbers
from shiftcert.errors import InputError

# A column with more distinct numbers than this is a measurement, and text in it is a mistake.
MANY_NUMBERS = 20
IGNORE_ADVICE = "Leave the column out with ignore= (--ignore) only if it has no bearing on the label"
_UNITS = {1: ". If that row holds units or a second header, remove it"}  # advice, by row number
_DECIMAL_COMMA = re.compile(r"^(\s*[+-]?\d+),(\d+\s*)$")


@dataclass(frozen=True)
class Stored:
    """Values, and the row selections that are still to be applied."""

    data: Any
    selections: tuple[Ints, ...] = ()
    position: int | None = None  # of the column, when `data` is a 2-D array

    def take(self, rows: Ints) -> "Stored":
        return replace(self, selections=(*self.selections, rows))

    def load(self) -> Any:
        data = self.data if self.position is None else self.data[:, self.position]
        for rows in self.selections:
            data = data[rows]
        return data


@dataclass(frozen=True)
class Column:
    """The readings of one stored column. Its errors name the column, the value and the row."""

    stored: Stored
    name: str
    role: str
    row_numbers: range | Ints
    decimal_marks: str

    @cached_property
    def raw(self) -> NDArray[Any] | Text:
        """An array of numbers, booleans or times, or else the text as it was written."""
        data = self.stored.load()
        try:
            if not isinstance(data, np.ndarray | Text):
                from shiftcert.data.frames import series_values

                data = series_values(data)
            return data if isinstance(data, Text) or data.dtype.kind in "biufmM" else as_text(data)
        except TypeError:
            raise InputError(
                f"Column {self.name!r} of the {self.role} table holds lists or records. "
                f"Spread it over columns of single values, and save JSON with one object a row "
                f'(orient="records" in pandas). {IGNORE_ADVICE}.'
            ) from None

    @cached_property
    def typed(self) -> NDArray[Any] | Text:
        """Like `raw`, with text that is all numerals or all dates read as such."""
        text = self.raw
        if not isinstance(text, Text):
            return text
        try:
            if (distinct := parse_numbers(text.values, self.decimal_marks)) is None:
                distinct = parse_dates(text.values)
        except ValueError as error:
            index, reason = error.args
            self.refuse(int(np.argmax(text.codes == index)), f"which is ambiguous: {reason}")
        return text if distinct is None else distinct[text.codes]

    @property
    def values(self) -> Floats | Categories:
        """Float64 with NaN for gaps if the column holds numbers, booleans or times, else categories.

        Numbers are widened anew each time, so that a float32 table is not held twice over.
        """
        return self._text_values if isinstance(self.typed, Text) else _as_floats(self.typed)

    @cached_property
    def _text_values(self) -> Floats | Categories:
        found = self.categories()
        if set(found.levels) <= {"false", "true"}:
            return np.array([*(level == "true" for level in found.levels), np.nan])[found.codes]
        return found

    def numbers(self, *, infinite: bool = False) -> Floats:
        """Float64 without gaps."""
        values = self.values
        if isinstance(values, Categories):
            self.refuse_text("Correct the value, or name another column")
        valid = ~np.isnan(values) if infinite else np.isfinite(values)
        if not valid.all():
            row = int(np.argmin(valid))
            if np.isnan(values[row]):
                self.refuse_gap(row)
            self.refuse(row, "but its values must be finite. Correct the value")
        return values

    def categories(self, missing: frozenset[str] = MISSING) -> Categories:
        """The column as categories, whatever its type."""
        typed = self._typed_if_clear()
        text = as_text(typed if isinstance(typed, np.ndarray) and typed.dtype.kind == "M" else self.raw)
        if self.decimal_marks == ",":
            text = Text(text.codes, [_DECIMAL_COMMA.sub(r"\1.\2", value) for value in text.values])
        return text.categories(missing)

    def to_numpy(self) -> NDArray[Any]:
        """The column as an array of numbers or times if it can be read so, and else of strings."""
        typed = self._typed_if_clear()
        if isinstance(typed, Text):
            return np.array([value.strip() or None for value in typed.values], dtype=object)[typed.codes]
        return typed

    def _typed_if_clear(self) -> NDArray[Any] | Text:
        try:
            return self.typed
        except InputError:  # As a name, "01/02/2024" needs no reading.
            return self.raw

    def check_strays(self) -> None:
        """Refuse a column of measurements that a few pieces of text would turn into categories."""
        if isinstance(self.values, Categories):
            text, strays = as_text(self.raw), np.logical_and(*self._strays())
            numerals = ~strays & ~np.array(list(map(is_gap, text.values)))
            if numerals.sum() > MANY_NUMBERS and 4 * strays[text.codes].sum() <= numerals[text.codes].sum():
                self.refuse_text(f"Correct the cell, or empty it if the value is unknown. {IGNORE_ADVICE}")

    def _strays(self) -> list[Bools]:
        """Which distinct values are no numbers: first with a decimal point, then with a comma."""
        return [np.array([number(cell, mark) is None for cell in as_text(self.raw).values]) for mark in ".,"]

    def refuse_text(self, fix: str) -> NoReturn:
        """Name the first value that is no number under the decimal mark that fits most rows."""
        rows = min((strays[as_text(self.raw).codes] for strays in self._strays()), key=np.count_nonzero)
        row = int(np.argmax(rows))
        self.refuse(row, f"where a number is expected{_UNITS.get(self.row_numbers[row], '')}. {fix}")

    def refuse_gap(self, row: int) -> NoReturn:
        raise InputError(
            f"Column {self.name!r} of the {self.role} table has a missing value (empty or NaN) in row "
            f"{self.row_numbers[row]}, but every row needs one{_UNITS.get(self.row_numbers[row], '')}. "
            "Fill in its true value. Leaving such rows out biases the result, unless the gaps have nothing "
            "to do with the label."
        )

    def refuse(self, row: int, why: str) -> NoReturn:
        raw = self.raw
        value = repr(raw.values[raw.codes[row]]) if isinstance(raw, Text) else raw[row]
        where = f"Column {self.name!r} of the {self.role} table"
        raise InputError(f"{where} has {value} in row {self.row_numbers[row]}, {why}.")


def _as_floats(values: NDArray[Any]) -> Floats:
    """Times become seconds since 1970, and durations seconds."""
    if values.dtype.kind in "mM":
        microseconds = values.astype(f"{values.dtype.kind}8[us]")
        return np.where(np.isnat(values), np.nan, microseconds.view(np.int64) / 1e6)
    return values.astype(np.float64, copy=False)
