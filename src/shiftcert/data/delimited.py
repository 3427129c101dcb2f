"""The layout of a CSV file: its separator, its header, and what stands above the header.

DuckDB's sniffer is not used, because it may take data rows for a title or for comments and skip them.
"""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import TextIO

from shiftcert.data.categories import listing
from shiftcert.data.parsing import decimal_marks, number
from shiftcert.errors import InputError

# On a tie the earlier one wins: commas also occur inside values.
_SEPARATORS = "\t;|,"
_HEAD_LINES = 300
_PLAIN = re.compile(r"-?\d{1,15}([.,]\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    title: list[list[str]]  # the rows above the header
    header: list[str]
    decimal_marks: str
    numeric: list[int]  # the named columns whose first rows are plain numerals
    byte_order_mark: bool


@contextmanager
def _lines(path: Path, encoding: str) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as lines:
            yield lines
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}. Usual ones are utf-8, cp1252 and utf-16."
        ) from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with encoding= (--encoding), "
            "such as cp1252 or utf-16, or save it as UTF-8."
        ) from None
    except (EOFError, csv.Error) as error:
        raise InputError(f"{path} is cut short or is not CSV: {error}. Export it again.") from None


def find_layout(path: Path, encoding: str) -> Layout:
    """Read the layout from the first lines."""
    with _lines(path, encoding) as lines:
        first = lines.readline()
        head = [first.removeprefix("\ufeff"), *islice(lines, _HEAD_LINES)]
        splits = {s: list(csv.reader(head, delimiter=s, skipinitialspace=True)) for s in _SEPARATORS}
    separator = max(splits, key=lambda s: _usual_length(splits[s])[1])
    if not any(map(_filled, splits[separator])):
        raise InputError(f"{path} is empty. It needs a header with the column names, and rows below it.")
    start = _header_position(splits[separator])
    if start and _is_data(splits[separator][start]):  # One column of numbers with decimal commas.
        separator, start = ";", _header_position(splits[";"])
    rows = splits[separator]
    if _is_data(rows[start]):
        raise InputError(
            f"{path} has no header: it starts with {listing(rows[start])}. Add the column names."
        )
    header, columns = rows[start], list(zip_longest(*rows[start + 1 :], fillvalue=""))
    marks = decimal_marks(columns)
    if separator == "," and "." in marks:  # Here "1,2" is a list, not a sign of decimal commas.
        marks = "."
    numeric = [j for j, cells in enumerate(columns[: len(header)]) if header[j].strip() and _is_plain(cells)]
    spaced = next(islice(csv.reader(head, delimiter=separator), start, None), [])
    if [name.lstrip(" ") for name in spaced] == header:
        header = spaced
    return Layout(separator, rows[:start], header, marks, numeric, first.startswith("\ufeff"))


def _is_plain(cells: Sequence[str]) -> bool:
    values = set(cells) - {"", "NA"}
    return bool(values) and all(map(_PLAIN.fullmatch, values))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_length(rows: Iterable[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it (0 for a single column)."""
    counts = Counter(len(row) for row in rows if _filled(row))
    length = max(counts, key=lambda length: (counts[length], length), default=1)
    return length, counts[length] / counts.total() if length > 1 else 0.0


def _header_position(rows: Sequence[Sequence[str]]) -> int:
    """The first row that names most columns. The first column may be an index without a name."""
    named = [_filled(row[1:]) + 1 if _filled(row) else 0 for row in rows]
    width = min(max(named), _usual_length(rows)[0])
    return next(i for i, count in enumerate(named) if count >= 0.75 * width)


def _is_data(row: Sequence[str]) -> bool:
    return all(number(cell) is not None or number(cell, ",") is not None for cell in row)


def write_regular_copy(path: Path, encoding: str, layout: Layout, copy: Path) -> None:
    """Copy the header and the rows as strict UTF-8 CSV, or name the line that has no clear reading."""
    width = len(layout.header)
    needed = max(j + 1 for j, name in enumerate(layout.header) if name.strip())
    with _lines(path, encoding) as lines, copy.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, delimiter=layout.separator)
        writer.writerow(layout.header)
        for _ in islice(csv.reader(lines, delimiter=layout.separator), len(layout.title) + 1):
            pass
        reader = csv.reader(lines, delimiter=layout.separator, strict=True)
        line = len(layout.title) + 1
        try:
            for row in reader:
                line = len(layout.title) + 1 + reader.line_num
                if len(row) == width:
                    writer.writerow(row)
                elif _filled(row):
                    if len(row) < needed or _filled(row[width:]):
                        raise InputError(_ragged(path, line, row, layout))
                    writer.writerow([*row, *[""] * width][:width])
        except csv.Error as error:
            raise InputError(
                f'{path} has an unclosed or misplaced quote (") in the row that starts on line {line + 1}: '
                f"{error}. Quote the whole value, and double each quote inside it."
            ) from None


def _ragged(path: Path, line: int, row: list[str], layout: Layout) -> str:
    return (
        f"Line {line} of {path} has {len(row)} values ({listing(row, 6)}), but the header has "
        f"{len(layout.header)}. Complete or remove the line, and quote values that hold {layout.separator!r}."
    )
