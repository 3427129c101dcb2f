"""The rows to label, as a CSV file that a spreadsheet opens safely."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from shiftcert._arrays import Ints
from shiftcert.data import Table, atomic_write
from shiftcert.data.categories import Text, as_text
from shiftcert.data.parsing import number
from shiftcert.errors import InputError
from shiftcert.jobs.audit.labels import ITEM, Request


def sheet(request: Request, rows: Ints, shown: Sequence[str], dialect: Mapping[str, Any]) -> bytes:
    """The key, the empty label columns, and the `shown` columns of these target rows."""
    table, text = request.target.take(rows), io.StringIO(newline="")
    shown = [name for name in shown if name != table.find(ITEM)]
    blanks = [[""] * len(table)] * len(request.columns)
    cells = _with_leading_zeros({name: _cells(table, name) for name in shown}, table, dialect)
    columns = [map(request.item, table.row_numbers), *blanks, *cells.values()]
    lines = [(ITEM, *request.columns, *shown), *zip(*columns, strict=True)]
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_inert, line) for line in lines)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _cells(table: Table, name: str) -> list[str]:
    raw = table.reader(name).raw
    if not isinstance(raw, Text) and raw.dtype.kind == "f":
        return ["" if np.isnan(each) else np.format_float_positional(each, trim="-") for each in raw]
    text = as_text(raw)
    return [text.values[code] for code in text.codes]


def _with_leading_zeros(
    cells: dict[str, list[str]], table: Table, dialect: Mapping[str, Any]
) -> dict[str, list[str]]:
    """A table reads an id such as 007 as a number. The labeller needs it as the file has it."""
    if table.path is None:
        return cells
    from shiftcert.data.sources import Source

    rows, start = np.asarray(table.row_numbers) - 1, 0
    with suppress(InputError):
        for block, _ in Source(table.path, table.role, **dialect).blocks():
            places = np.flatnonzero((start <= rows) & (rows < start + len(block)))
            for name in cells.keys() & block.column_names:
                for place, text in zip(
                    places, block[name].take(rows[places] - start).to_pylist(), strict=True
                ):
                    if (
                        isinstance(text, str)
                        and text.isdecimal()
                        and text.lstrip("0") == cells[name][place].lstrip("0")
                    ):
                        cells[name][place] = text
            start += len(block)
    return cells


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = cell.lstrip()[:1] in tuple("=+-@＝＋－＠") or cell[:1] in ("\t", "\r", "\n")
    return f"'{cell}" if risky and number(cell) is None else cell


def check_free(path: str | os.PathLike[str], content: bytes) -> None:
    file = Path(path).expanduser()
    if file.suffix.lower() != ".csv":
        raise InputError(
            f"The sheet is written as CSV, so {str(path)!r} must end in .csv. It may come back as xlsx."
        )
    if file.is_file() and file.stat().st_size and file.read_bytes() != content:
        raise InputError(
            f"{str(path)!r} exists and may hold labels, so it is left as it is. Choose another name."
        )


def write(path: str | os.PathLike[str], content: bytes) -> None:
    check_free(path, content)
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
