"""The rows at a path, block by block, whatever their format."""

import csv
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa

from shiftcert.data import delimited, excel, objects, parquet
from shiftcert.data.arrow import Block, arrow_values, concat, take
from shiftcert.data.categories import listing
from shiftcert.data.columns import Stored
from shiftcert.data.names import clean_names, respell
from shiftcert.data.paths import format_of, list_files, partition_keys
from shiftcert.data.table import Table, sample_rows
from shiftcert.errors import InputError

KEPT_BYTES = 2**28  # Text that takes more is read twice for a sample: once to count, and once to choose.


@dataclass
class Source:
    """The files at a path, read as one table. `keep_types` is for rows that will be written again."""

    path: Path
    role: str
    encoding: str
    separator: str | None
    decimal: str | None
    keep_types: bool = False

    def __post_init__(self) -> None:
        self.path = Path(os.path.expanduser(self.path))
        self.separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if self.separator is not None and not re.fullmatch(r'(?![\w"])[\x01-\t -~]', self.separator):
            raise InputError(f"separator= (--separator) is {self.separator!r}. Give one sign, or tab.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal= (--decimal) is {self.decimal!r}. Give a point or a comma.")
        self.files = list_files(self.path, self.role)
        self.format = format_of(self.files[0])
        self.layouts: dict[Path, delimited.Layout] = {}  # of the CSV files and sheets that were read so far
        self.parts: dict[Path, parquet.Part] = {}
        for file in self.files if self.format == "parquet" else ():
            with _reading(file):
                self.parts[file] = parquet.Part(file, partition_keys(file, self.path), not self.keep_types)

    @property
    def decimal_marks(self) -> str:
        return "".join(m for m in ".," if any(m in each.decimal_marks for each in self.layouts.values()))

    def blocks(self) -> Iterator[Block]:
        """All rows, in order."""
        schema = parquet.joint_schema(list(self.parts.values())) if self.parts else None
        for file in self.files:
            with _reading(file):
                if self.format == "parquet":
                    yield from self.parts[file].blocks(schema)
                elif self.format == "excel":
                    yield from self._delimited(file, ",", *excel.sheet_as_csv(file, self.decimal))
                elif self.format == "json":
                    with _open_text(file, None) as text:
                        yield from objects.read_objects(text)
                else:
                    with _open_text(file, self.encoding) as text:
                        yield from self._delimited(file, self.separator, text, self.decimal)

    def _delimited(self, file: Path, sep: str | None, text: TextIO, decimal: str | None) -> Iterator[Block]:
        """The rows' own text is passed on only if it fits the first file's header."""
        layout = self.layouts[file] = delimited.find_layout(text, sep, decimal)
        first = self.layouts[self.files[0]]
        in_order = (names := respell(layout.header, first.header)) == first.header
        if not in_order and sorted(set(names)) != sorted(first.header):
            raise ValueError(
                f"It has the columns {listing(names)}, but {self.files[0].name} has "
                f"{listing(first.header)}. Files that are read together need the same columns"
            )
        for table, records in delimited.read_rows(text, layout):
            table = table.rename_columns(names).select(range(len(names)) if in_order else first.header)
            yield table, records if in_order and layout.separator == first.separator else []

    def read(self, max_rows: int | None, seed: int) -> Table:
        """All rows, or a uniform sample of them."""
        kept: list[pa.Table] = []
        total, size = sum(part.length for part in self.parts.values()), 0
        for block, _ in () if self.parts else self.blocks():
            total, size = total + len(block), size + block.nbytes
            kept = [*kept, block] if total <= (max_rows or total) or size <= KEPT_BYTES else []
        sample, tables, start = sample_rows(total, max_rows, seed), [], 0
        for block in kept or (table for table, _ in self.blocks()):
            if sample is not None:
                low, high = np.searchsorted(sample, [start, start + len(block)])
            tables.append(block if sample is None else take(block, sample[low:high] - start))
            start += len(block)
        if start != total:
            raise InputError(f"{self.path} changed while it was read. Try again when it is complete.")
        rows, stored = concat(tables) if total else pa.table({}), {}
        names = clean_names(rows.column_names, self.role)
        for written, name, column in zip(rows.column_names, names, rows.columns, strict=True):
            # A separator at the end of each line makes a column with neither a name nor a value.
            if written.strip() or any(str(cell).strip() for cell in column.drop_null().to_pylist()):
                stored[name] = Stored(arrow_values(column, self.decimal_marks))
        numbers = range(1, total + 1) if sample is None else sample + 1
        table = Table(self.role, stored, numbers, total, self.path, decimal_marks=self.decimal_marks)
        return table.with_indexes(rows.schema.pandas_metadata)


@contextmanager
def _open_text(file: Path, encoding: str | None) -> Iterator[TextIO]:
    """JSON, which comes with no `encoding`, shows its own in its first bytes."""
    with gzip.GzipFile(file) if file.suffix.lower() == ".gz" else file.open("rb") as content:
        used = encoding or json.detect_encoding(content.peek(4)[:4])
        try:
            with io.TextIOWrapper(content, used, newline="") as text:
                yield text
        except (UnicodeError, LookupError):
            fix = ", or name its encoding with encoding= (--encoding), such as cp1252 or utf-16"
            raise ValueError(f"It is not {used!r} text. Save it as UTF-8{fix if encoding else ''}") from None


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    """The readers say what is wrong, and this says where."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file} is cut short or damaged: {error}. Export or copy it again.") from error
    except (OSError, ValueError, KeyError, RecursionError, csv.Error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {file}: {reason}.") from error
