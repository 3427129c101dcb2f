"""Labels as they come back, matched to the rows that were asked for."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Ints
from shiftcert.data import Table, as_table, canonical
from shiftcert.data.categories import as_text, listing
from shiftcert.data.columns import Stored
from shiftcert.errors import InputError

ITEM = "audit_item"
"""The sheet's key: the audit's id and the row's number."""
POSITION = "row"
_KEY = re.compile(r"([a-z]{7})-(\d+)")


def name_of(*content: object) -> str:
    """An id in consonants, which no spreadsheet takes for a number or a date."""
    digest = hashlib.sha256(repr(content).encode()).digest()
    return "".join("bcdfghjkmnpqrstv"[byte % 16] for byte in digest[:7])


def filled(table: Table, columns: Sequence[str]) -> Bools:
    """The rows that have a value in each of these columns."""
    return np.all([table.reader(name).categories().codes >= 0 for name in columns], axis=0)


@dataclass(frozen=True)
class Request:
    """What was asked for. `numbers` count the target's rows from 1, in the order of `audit.rows`."""

    id: str
    target: Table
    numbers: Ints
    columns: Sequence[str]
    score_columns: Sequence[str]
    known_labels: Sequence[str] = ()

    def item(self, number: int) -> str:
        return f"{self.id}-{number}"

    def labelled(self, parts: Sequence[Any], dialect: Mapping[str, Any]) -> tuple[Table, Ints]:
        """The rows that came back with a label, and their sorted places in the target."""
        answers: dict[int, tuple[Any, ...]] = {}
        for table, numbers in self._matched([self._table(part, dialect) for part in parts]):
            names = [table.require(name) for name in self.columns]
            values = list(zip(*(table.reader(name).to_numpy().tolist() for name in names), strict=True))
            for place in np.flatnonzero(filled(table, names) & (numbers > 0)):
                own = values[place]
                if list(map(canonical, old := answers.setdefault(int(numbers[place]), own))) != list(
                    map(canonical, own)
                ):
                    raise InputError(
                        f"The item {self.item(numbers[place])} has two labels, {listing(old)} and "
                        f"{listing(own)}. Keep the true one."
                    )
        rows = np.flatnonzero(np.isin(self.target.row_numbers, list(answers)))
        if len(rows) == 0:
            raise InputError(f"No row has a label. Fill in {listing(self.columns)}, and save the file.")
        table = replace(self.target.take(rows), role="labelled")
        found = zip(
            self.columns, zip(*(answers[number] for number in table.row_numbers), strict=True), strict=True
        )
        table = _with_labels(table, {self.target.find(name) or name: _array(each) for name, each in found})
        self._check_spelling(table)
        return table, rows

    def _table(self, part: Any, dialect: Mapping[str, Any]) -> Table:
        if isinstance(part, str | os.PathLike | Mapping | Table) or hasattr(part, "columns"):
            return as_table(part, "labels", **dialect)
        values = part if isinstance(part, np.ndarray) else np.asarray(part, dtype=object)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape[1:] != (len(self.columns),):
            raise InputError(
                f"The labels have the shape {np.shape(part)}, but need {listing(self.columns)} for each row "
                "of audit.rows. Give several tables or rounds as separate arguments."
            )
        return as_table(dict(zip(self.columns, values.T, strict=True)), "labels")

    def _matched(self, tables: list[Table]) -> list[tuple[Table, Ints]]:
        """Each table with its rows' numbers in the target. 0 marks a line that is no row, such as a note."""
        keys = [self._keys(table) for table in tables]
        if any(each is None for each in keys):
            lengths = [len(table) for table in tables]
            if sum(lengths) == len(self.numbers):
                keys = [*np.split(self.numbers, np.cumsum(lengths)[:-1])]
            elif lengths == [self.target.total_rows]:
                tables, keys = [tables[0].take(self.numbers - 1)], [self.numbers]
            else:
                raise InputError(
                    f"There are {sum(lengths):,} labels for the {len(self.numbers):,} rows of audit.rows. "
                    f"Give one for each, with None for a blank, or a table with the sheet's column {ITEM!r}."
                )
            for table, numbers in zip(tables, keys, strict=True):
                assert numbers is not None
                self._check_order(table, numbers)
        return [(table, each) for table, each in zip(tables, keys, strict=True) if each is not None]

    def _keys(self, table: Table) -> Ints | None:
        if name := table.find(ITEM):
            text = as_text(table.reader(name).raw)
            labelled = filled(table, [table.require(each) for each in self.columns])
            cells = zip((text.values[code] for code in text.codes), labelled, table.row_numbers, strict=True)
            numbers = np.array([self._number(*cell) for cell in cells], dtype=np.intp)
        elif table.find(POSITION) and not self.target.find(POSITION):
            numbers = table.numbers(POSITION).astype(np.intp) + 1
        else:
            return None
        if len(odd := np.flatnonzero((numbers != 0) & ~np.isin(numbers, self.numbers))):
            what = self.item(numbers[odd[0]]) if name else f"the position {numbers[odd[0]] - 1}"
            raise InputError(
                f"Row {table.row_numbers[odd[0]]} of the labels is {what}, which this audit has not asked "
                "for. Only rows that were drawn can count. Remove it, or use the record that was saved "
                "with its round."
            )
        return numbers

    def _number(self, cell: str, labelled: bool, line: int) -> int:
        key = _KEY.fullmatch(canonical(cell))
        if key is None and labelled:
            raise InputError(
                f"Row {line} of the labels has a label, but its {ITEM} is {cell!r}. Restore it from the "
                "sheet as it was written, or remove the row."
            )
        if key and key[1] != self.id:
            raise InputError(
                f"Row {line} of the labels comes from another audit: its {ITEM} begins with {key[1]!r}, and "
                f"this audit is {self.id!r}. Use the record that was saved with that sheet."
            )
        return int(key[2]) if key else 0

    def _check_order(self, table: Table, numbers: Ints) -> None:
        """Scores that come with the labels must be those of the rows that they stand for."""
        own = np.isin(numbers, self.target.row_numbers)
        rows = self.target.take(np.searchsorted(self.target.row_numbers, numbers[own]))
        for name in filter(table.find, self.score_columns[:4]):
            if not np.allclose(table.take(own).numbers(name), rows.numbers(name), rtol=1e-3, atol=1e-3):
                raise InputError(
                    f"Column {name!r} of the labels differs from the target's, so they are not in the order "
                    "of audit.rows. Put them in that order, or add their positions as a column "
                    f"{POSITION!r}."
                )

    def _check_spelling(self, table: Table) -> None:
        """A misspelt positive would otherwise count as a negative."""
        if self.known_labels:
            found = table.categories(self.columns[0])
            if (odd := ~np.isin(found.levels, self.known_labels)[found.codes]).any():
                why = (
                    f"but the source's labels are {listing(self.known_labels)}. Correct it, or leave it blank"
                )
                table.reader(self.columns[0]).refuse(int(odd.argmax()), why)


def _array(values: Sequence[Any]) -> NDArray[Any]:
    """Text, if any sheet held text."""
    return np.array(list(map(str, values)) if any(isinstance(each, str) for each in values) else values)


def _with_labels(table: Table, columns: dict[str, NDArray[Any]]) -> Table:
    """A user's own loss gets the rows in the container that the target came in, so they go there, too."""
    if table.frame is None:
        return table.with_columns(columns)
    import narwhals as nw

    frame = table.frame.load()
    added = [
        nw.new_series(name, each.tolist(), backend=frame.implementation) for name, each in columns.items()
    ]
    return replace(table.with_columns(columns), frame=Stored(frame.with_columns(*added)))
