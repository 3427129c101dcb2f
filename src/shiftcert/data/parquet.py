"""Parquet files as one table, with the columns that folder names and pandas' metadata stand for."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from shiftcert.data.arrow import Block, common_schema, conform
from shiftcert.data.names import respell

BLOCK_BYTES = 2**24
BLOCK_ROWS = 2**16


@dataclass(frozen=True)
class Part:
    """What is known of a file before its rows are read."""

    schema: pa.Schema
    length: int
    keys: dict[str, str | int | None]
    index: tuple[str, range] | None  # Pandas keeps evenly spaced labels in the metadata alone.


def _open(path: Path) -> Any:
    """Spark's times are read as microseconds, since its year 9999 overflows nanoseconds."""
    import pyarrow.parquet as pq

    footer = pq.ParquetFile(handle := pa.OSFile(str(path))).metadata
    written = footer.metadata or {}
    if re.search(rb'"numpy_type": "(period|interval)', written.get(b"pandas", b"")):
        with suppress(ImportError):
            import_module("pandas.core.arrays.arrow.extension_types")  # This teaches them to Arrow.
    unit = None if b"ARROW:schema" in written else "us"
    options = {"buffer_size": 2**16, "pre_buffer": False, "page_checksum_verification": True}
    return pq.ParquetFile(handle, metadata=footer, coerce_int96_timestamp_unit=unit, **options)


def describe(path: Path, keys: dict[str, str | int | None]) -> Part:
    file = _open(path)
    schema, length, index = file.schema_arrow, file.metadata.num_rows, None
    for level in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, dict) and str(level["name"]) not in schema.names:
            labels = range(level["start"], level["stop"], level["step"])
            index = (str(level["name"] or "__index_level_0__"), labels) if len(labels) == length else None
    return Part(schema, length, {k: v for k, v in keys.items() if k not in schema.names}, index)


def joint_schema(parts: Sequence[Part], wanted: Callable[[str], bool]) -> pa.Schema:
    """An index in the metadata becomes a column, unless it has no name and only counts the rows."""
    schemas, start, index = [], 0, None
    for part in parts:
        fields = zip(part.schema, respell(part.schema.names, parts[0].schema.names), strict=True)
        keys = [(name, pa.scalar(value).type) for name, value in part.keys.items()]
        schemas.append(pa.schema([*(f.with_name(name) for f, name in fields), *keys], part.schema.metadata))
        counts = [("__index_level_0__", range(first, first + part.length)) for first in (0, start)]
        index = part.index[0] if part.index and part.index not in counts else index
        start += part.length
    schema = common_schema(schemas)
    metadata = schema.metadata
    if index and (pandas := schema.pandas_metadata):
        column = {"name": index, "field_name": index, "pandas_type": "int64", "numpy_type": "int64"}
        pandas |= {"index_columns": [index], "columns": [*pandas["columns"], column | {"metadata": None}]}
        metadata |= {b"pandas": json.dumps(pandas)}
        schema = schema if index in schema.names else schema.append(pa.field(index, pa.int64()))
    return pa.schema([f if wanted(f.name) else pa.field(f.name, pa.null()) for f in schema], metadata)


def read_part(path: Path, part: Part, schema: pa.Schema, wanted: Callable[[str], bool]) -> Iterator[Block]:
    """The rows in blocks of bounded size. Columns that are not `wanted` are not read."""
    file, start = _open(path), 0
    columns = None if all(map(wanted, part.schema.names)) else list(filter(wanted, part.schema.names))
    for group in range(file.num_row_groups):
        size = (stored := file.metadata.row_group(group)).num_rows
        if size > 1024:  # Repeated text takes far more room in memory than in the file.
            first = next(file.iter_batches(64, [group], columns)).columns
            room = sum((c.dictionary_decode() if pa.types.is_dictionary(c.type) else c).nbytes for c in first)
            size = min(BLOCK_ROWS, int(BLOCK_BYTES / max(stored.total_byte_size / size, room / 64, 1)))
        for batch in file.iter_batches(max(size, 64), [group], columns):
            table = pa.Table.from_batches([batch]).rename_columns(respell(batch.schema.names, schema.names))
            for name in filter(wanted, part.keys):
                table = table.append_column(name, pa.repeat(part.keys[name], len(batch)))
            if part.index and part.index[0] in filter(wanted, schema.names):
                table = table.append_column(part.index[0], [part.index[1][start : start + len(batch)]])
            start += len(batch)
            yield conform(table, schema), []
