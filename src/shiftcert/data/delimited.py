"""CSV: its layout, and its rows. Arrow splits regular lines, and Python's strict reader checks all others."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shiftcert.data.arrow import Block
from shiftcert.data.categories import canonical, listing
from shiftcert.data.parsing import decimal_marks, is_gap, number

BLOCK_CHARS = 2**22
_SEPARATORS = "\t;|,"
_HEAD_ROWS = 300
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})


@dataclass(frozen=True)
class Layout:
    separator: str
    head: str  # the header as it was written, with all that stands above it
    header: list[str]
    decimal_marks: str
    spaced: bool  # a space follows each separator, even before a quote


def find_layout(text: TextIO, separator: str | None, decimal: str | None) -> Layout:
    """Read the layout from the first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**26))
    written = list(islice(text, _HEAD_ROWS + 1)) or [""]
    lines = [written[0].removeprefix("\ufeff"), *written[1:]]
    if "\0" in lines[0] or lines[0].startswith(("ï»¿", "ÿþ", "þÿ")):
        raise UnicodeError
    splits = {s: [*csv.reader(lines, delimiter=s, skipinitialspace=True)] for s in separator or _SEPARATORS}
    rows = splits[separator := separator or _best_separator(splits)]
    if not any(map(_filled, rows)):
        raise ValueError("It is empty. It needs a header with the column names, and rows below it")
    start = _header_position(rows)
    if _is_data(rows[start]):
        raise ValueError(f"It has no header: it starts with {listing(rows[start])}. Add the column names")
    marks = decimal_marks(zip_longest(*rows[start + 1 :], fillvalue=""))
    if separator == "," and "." in marks:  # Here "1,2" is a list, and `decimal` may mean another file.
        decimal = ".," if decimal == "," else "."
    header = next(islice(reader := csv.reader(lines, delimiter=separator), start, None))
    if len(header) > 1 and _joins_rows(written[start : reader.line_num], header, separator):
        raise ValueError('A quote (") in the header is unclosed, and joins it to rows. Quote the whole name')
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    header = rows[start] if spaced and '"' in "".join(header) else header
    return Layout(separator, "".join(written[: reader.line_num]), header, decimal or marks, spaced)


def _best_separator(splits: dict[str, list[list[str]]]) -> str:
    """The one that splits the lines most evenly."""
    shares = {s: _usual_length(rows)[1] for s, rows in splits.items()}
    best, *rivals = (s for s in shares if shares[s] == max(shares.values()))
    if rivals and shares[best] == 1:
        raise ValueError(f"Both {best!r} and {rivals[0]!r} split it. Name one with separator= (--separator)")
    # One column with decimal commas: its name stands alone, and numbers follow.
    rows = list(filter(_filled, splits[best]))
    lone = best == "," and len(rows[0]) == 1 and all(len(row) < 3 and _is_data(row) for row in rows[1:])
    return ";" if lone else best


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_length(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it (0 for a single column)."""
    counts = Counter(len(row) for row in rows if _filled(row))
    length = max(counts, key=lambda length: (counts[length], length), default=1)
    return length, counts[length] / counts.total() if length > 1 else 0.0


def _header_position(rows: Sequence[Sequence[str]]) -> int:
    """The first row that names most columns. The first ones may be an index without a name."""
    named = [_filled(row) and _filled(row) + next(j for j, c in enumerate(row) if c.strip()) for row in rows]
    width = min(max(named), _usual_length(rows)[0])
    start = next(i for i, n in enumerate(named) if n >= 0.75 * width and 3 * _filled(rows[i]) >= n)
    if start and len(rows[start - 1]) == len(rows[start]):
        names = [rows[start - 1][j] for j in _numbers(rows[start])]
        start -= 0 < len(names) == _filled(names)  # The row above names its numbers, if not all columns.
    return start


def _is_data(row: Sequence[str]) -> bool:
    return all(number(cell) is not None or number(cell, ",") is not None for cell in row)


def _numbers(row: Sequence[str]) -> list[int]:
    """Where the row has numbers."""
    return [j for j, cell in enumerate(row) if not is_gap(cell) and _is_data([cell])]


def read_rows(text: TextIO, layout: Layout) -> Iterator[Block]:
    """Blocks of rows, each as a table of text and as the rows were written. Blank rows are left out."""
    last: list[str] = []
    text.seek(0)
    text.read(len(layout.head))
    done = len(io.StringIO(layout.head, newline="").readlines())
    blank = " \t\r\n\xa0" + layout.separator + '"' * (len(layout.header) > 1)  # A lone "" is a missing value.
    while lines := text.readlines(BLOCK_CHARS):
        records = [line for line in lines if line.strip(blank)]
        table = _split(lines, records, layout)
        if table is None:
            checked = [pair for pair in _checked(lines, text, layout, done) if pair[1].strip(blank)]
            records = [record for _, record in checked]
            columns = ([row[j] or None for row, _ in checked] for j in range(len(layout.header)))
            table = pa.table([pa.array(cells, pa.string()) for cells in columns], layout.header)
        done += len(lines)
        if records:
            last = [column[-1].as_py() or "" for column in table.columns]
            yield table, records
    for word in (cell for cell in last if canonical(cell).rstrip(":") in _TOTALS):
        text.seek(0)
        if sum(word in line for line in text) == layout.head.count(word) + 1:  # Else it is a category.
            raise ValueError(
                f"Only the last row says {word!r}. If it holds totals, remove it. "
                "If it is a row like the others, move it up"
            )


def _split(lines: list[str], records: list[str], layout: Layout) -> pa.Table | None:
    """None unless each line is one whole row. Arrow itself would accept any stray quote."""
    data = "".join(records).encode()
    if b'"' in data:
        whole, s = "".join(lines).encode(), f"\\x{{{ord(layout.separator):x}}}"
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{s}\r\n][^{s}\r\n]*|)'
        offsets = pa.py_buffer(bytes(4) + len(whole).to_bytes(4, "little"))
        block = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(whole)])
        if layout.spaced or not pc.match_substring_regex(block, rf"^{cell}(?:[{s}\r\n]{cell})*$")[0].as_py():
            return None
    types = {str(j): pa.string() for j in range(len(layout.header))}
    with suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        ).rename_columns(layout.header)
    return None


def _checked(lines: list[str], text: TextIO, layout: Layout, done: int) -> Iterator[tuple[list[str], str]]:
    """Each row's cells and text, at the header's width. A row that runs past `lines` extends them."""

    def further() -> Iterator[str]:
        for line in iter(text.readline, ""):
            lines.append(line)
            yield line

    separator, width, start = layout.separator, len(layout.header), 0
    needed = max(j + 1 for j, name in enumerate(layout.header) if name.strip())
    reader = csv.reader(
        chain(lines[:], further()), delimiter=separator, strict=True, skipinitialspace=layout.spaced
    )
    while start < len(lines):
        line = done + start + 1
        try:
            row = next(reader)
            own, start = lines[start : reader.line_num], reader.line_num
            if _joins_rows(own, row, separator):
                raise csv.Error(f"it joins {len(own)} lines that each look like a row")
        except csv.Error as error:
            raise ValueError(
                f'A quote (") is unclosed or misplaced in the row that starts on line {line}: {error}. '
                "Quote each such value whole and double the quotes inside it, or save the table as Parquet"
            ) from None
        if len(row) != width and _filled(row) and (len(row) < needed or _filled(row[width:])):
            raise ValueError(
                f"Line {line} has {len(row)} values ({listing(row, 6)}), but the header has {width}. "
                f"Complete the line, quote values that hold {separator!r}, or give separator= (--separator)"
            )
        record = "".join(own).rstrip("\r\n") + separator * (width - len(row))
        yield [*row, *[""] * (width - len(row))], record.rsplit(separator, max(len(row) - width, 0))[0]


def _joins_rows(lines: list[str], row: list[str], separator: str) -> bool:
    """Whether each of a row's several lines has as many cells as the row, and a number where it has some."""
    if len(lines) == 1:
        return False
    numeric, splits = _numbers(row), [line.split(separator) for line in lines if line.strip()]
    return all(len(s) == len(row) and (not numeric or any(_is_data([s[j]]) for j in numeric)) for s in splits)
