"""The rows at a path, block by block, whatever their format."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa

from shiftcert._arrays import Ints
from shiftcert.data.arrow import arrow_values, common_schema, conform
from shiftcert.data.categories import listing
from shiftcert.data.columns import Stored
from shiftcert.data.delimited import Layout, find_layout, read_rows
from shiftcert.data.names import clean_names, respell
from shiftcert.data.paths import format_of, list_files
from shiftcert.data.table import Table, sample_rows
from shiftcert.errors import InputError

KEPT_BYTES = 2**28  # Text that takes more is read twice for a sample: once to count, and once to choose.


class Block(NamedTuple):
    table: pa.Table
    records: list[str]  # each row's own text, if it has one that fits the first file's layout


class Source:
    """The files at a path, read as one table."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        role: str,
        encoding: str,
        separator: str | None,
        decimal: str | None,
    ) -> None:
        self.path, self.role = Path(os.path.expanduser(name)), role
        self.encoding, self.decimal = encoding, decimal
        self.separator = "\t" if separator in ("tab", r"\t") else separator
        if self.separator is not None and not re.fullmatch(r'(?![\w"])[\x01-\t -~]', self.separator):
            raise InputError(f"separator= (--separator) is {separator!r}. Give one sign, such as ; or tab.")
        if decimal not in (None, ".", ","):
            raise InputError(f"decimal= (--decimal) is {decimal!r}, but must be a point or a comma.")
        self.files = list_files(self.path, role)
        self.format = format_of(self.files[0])
        self.layouts: dict[Path, Layout] = {}
        if self.format == "parquet":
            from shiftcert.data.parquet import describe, joint_schema

            root = Path(*takewhile(lambda part: not re.search(r"[*?[]", part), self.path.parts))
            self.parts = []
            for file in self.files:
                with _reading(file):
                    self.parts.append(describe(file, self.path if self.path.exists() else root))
            with _reading(self.path):
                self.schema = joint_schema(self.parts)

    @property
    def decimal_marks(self) -> str:
        """Those of the files that were read so far."""
        return "".join(m for m in ".," if any(m in each.decimal_marks for each in self.layouts.values()))

    def blocks(self, wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Block]:
        """All rows, in order. Columns that are not `wanted` may hold gaps in place of their values."""
        read = {"parquet": self._parquet, "json": self._json}.get(self.format, self._delimited)
        for index, file in enumerate(self.files):
            with _reading(file):
                yield from (block for block in read(index, wanted) if len(block.table))

    def _parquet(self, index: int, wanted: Callable[[str], bool]) -> Iterator[Block]:
        from shiftcert.data.parquet import read_part

        return (Block(table, []) for table in read_part(self.parts[index], self.schema, wanted))

    def _json(self, index: int, _: object) -> Iterator[Block]:
        from shiftcert.data.objects import read_objects

        with _open_text(self.files[index], None) as text:
            yield from map(Block._make, read_objects(text))

    def _delimited(self, index: int, _: object) -> Iterator[Block]:
        file, separator, decimal = self.files[index], self.separator, self.decimal
        if self.format == "excel":
            from shiftcert.data.excel import sheet_as_csv

            (sheet, decimal), separator = sheet_as_csv(file, decimal), ","
        with sheet if self.format == "excel" else _open_text(file, self.encoding) as text:
            layout = self.layouts[file] = find_layout(text, separator, decimal)
            first = self.layouts[self.files[0]]
            names = respell(layout.header, first.header)
            if names != first.header and (
                sorted(names) != sorted(first.header) or len({*names}) < len(names)
            ):
                raise ValueError(
                    f"It has the columns {listing(names)}, but {self.files[0].name} has "
                    f"{listing(first.header)}. Files that are read together need the same columns"
                )
            for table, records in read_rows(text, layout):
                table = table.rename_columns(names)
                alike = names == first.header and layout.separator == first.separator
                yield Block(table if names == first.header else table.select(first.header), records * alike)

    def read(self, max_rows: int | None, seed: int) -> Table:
        """All rows, or a uniform sample of them."""
        tables: list[pa.Table] = []
        total, size = sum(part.length for part in self.parts) if self.format == "parquet" else 0, 0
        for table, _ in () if self.format == "parquet" else self.blocks():
            total, size = total + len(table), size + table.nbytes
            tables = [*tables, table] if total <= (max_rows or total) or size <= KEPT_BYTES else []
        sample = sample_rows(total, max_rows, seed)
        tables = list(_chosen(iter(tables) if tables else (block.table for block in self.blocks()), sample))
        rows, stored = self.join(tables) if tables else pa.table({}), {}
        if len(rows) != (total if sample is None else len(sample)):
            raise InputError(f"{self.path} changed while it was read. Try again when it is complete.")
        names = clean_names(rows.column_names, self.role)
        for written, name, column in zip(rows.column_names, names, rows.columns, strict=True):
            # A separator at the end of each line makes a column with neither a name nor a value.
            if written.strip() or any(str(cell).strip() for cell in column.drop_null().unique().to_pylist()):
                stored[name] = Stored(arrow_values(column, self.decimal_marks))
        numbers = range(1, total + 1) if sample is None else sample + 1
        table = Table(self.role, stored, numbers, total, self.path, decimal_marks=self.decimal_marks)
        return table.with_indexes(rows.schema.pandas_metadata)

    def join(self, tables: list[pa.Table]) -> pa.Table:
        """Blocks as one table."""
        schema = common_schema([table.schema for table in tables])
        spellings: dict[str, str] = {}
        for name in schema.names if self.format == "json" else ():
            if spellings.setdefault(name.casefold(), name) != name:
                raise InputError(
                    f"In {self.path}, the key {name!r} differs from another only in case. "
                    "Spell them alike if they are one column, and else rename one."
                )
        with _reading(self.path):
            return pa.concat_tables(conform(table, schema) for table in tables)


def _chosen(tables: Iterator[pa.Table], sample: Ints | None) -> Iterator[pa.Table]:
    start = 0
    for table in tables:
        if sample is None:
            yield table
        else:
            low, high = np.searchsorted(sample, [start, start + len(table)])
            picks = (sample[low:high] - start).astype(np.int64)
            yield table.take(pa.Array.from_buffers(pa.int64(), len(picks), [None, pa.py_buffer(picks)]))
        start += len(table)


@contextmanager
def _open_text(file: Path, encoding: str | None) -> Iterator[TextIO]:
    """JSON, which comes with no `encoding`, shows its own in its first bytes."""
    with gzip.GzipFile(file) if file.suffix.lower() == ".gz" else file.open("rb") as content:
        used = encoding or json.detect_encoding(content.peek(4)[:4])
        try:
            with io.TextIOWrapper(content, used, newline="") as text:
                yield text
        except UnicodeError:
            fix = ", or name its encoding with encoding= (--encoding), such as cp1252 or utf-16"
            raise ValueError(f"It is not {used} text. Save it as UTF-8{fix * bool(encoding)}") from None


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    """The readers say what is wrong, and this says where."""
    try:
        yield
    except InputError:
        raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file} is cut short or damaged: {error}. Export or copy it again.") from error
    except (OSError, ValueError, LookupError, RecursionError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {file}: {reason}.") from error
