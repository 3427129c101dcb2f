"""Parquet files as one table, with the columns that folder names and pandas' metadata stand for."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shiftcert.data.arrow import Block, common_schema, conform
from shiftcert.data.names import respell

BLOCK_BYTES = 2**24
_UNNAMED = "__index_level_0__"


class Part:
    """One file. With `compact`, text that repeats stays dictionary-encoded, which is quicker to sample."""

    def __init__(self, path: Path, keys: dict[str, str | int | None], compact: bool) -> None:
        self.path, self.compact, self.index = path, compact, None
        file = self._open()
        self.schema, self.length = file.schema_arrow, file.metadata.num_rows
        self.intervals = {column.path for column in file.schema if column.converted_type == "INTERVAL"}
        for j in (j for j, name in enumerate(self.schema.names) if name in self.intervals):
            self.schema = self.schema.set(j, self.schema[j].with_type(pa.duration("ms")))
        self.keys = {name: value for name, value in keys.items() if name not in self.schema.names}
        # Pandas keeps evenly spaced row labels in the metadata alone.
        for level in (self.schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(level, dict) and str(level["name"]) not in self.schema.names:
                labels = range(level["start"], level["stop"], level["step"])
                if len(labels) == self.length:
                    self.index = (str(level["name"] or _UNNAMED), labels)

    def _open(self) -> Any:
        import pyarrow.parquet as pq

        footer = pq.ParquetFile(handle := pa.OSFile(str(self.path))).metadata
        written = footer.metadata or {}
        if re.search(rb'"numpy_type": "(period|interval)', written.get(b"pandas", b"")):
            with suppress(ImportError):
                import_module("pandas.core.arrays.arrow.extension_types")  # This teaches them to Arrow.
        groups = map(footer.row_group, range(footer.num_row_groups if self.compact else 0))
        chunks = [group.column(j) for group in groups for j in range(group.num_columns)]
        varied = {c.path_in_schema for c in chunks if c.total_uncompressed_size > 2 * c.num_values}
        return pq.ParquetFile(
            handle,
            metadata=footer,
            read_dictionary=list({chunk.path_in_schema for chunk in chunks} - varied),
            buffer_size=2**16,
            pre_buffer=False,
            page_checksum_verification=True,
            # Spark's year 9999 overflows nanoseconds.
            coerce_int96_timestamp_unit=None if b"ARROW:schema" in written else "us",
        )

    def blocks(self, schema: pa.Schema) -> Iterator[Block]:
        """The rows in blocks of bounded size."""
        file, start, names = self._open(), 0, schema.names
        for group in range(file.num_row_groups):
            row_bytes = (stored := file.metadata.row_group(group)).total_byte_size / max(stored.num_rows, 1)
            if stored.num_rows > 1024 and not self.compact:  # Repeated text swells when it is decoded.
                first = next(file.iter_batches(64, [group])).columns
                plain = (c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in first)
                row_bytes = max(row_bytes, sum(column.nbytes for column in plain) / 64)
            for batch in file.iter_batches(1 + int(BLOCK_BYTES / max(row_bytes, 256)), [group]):
                columns = zip(batch.schema.names, batch.columns, strict=True)
                values = [_durations(c, name) if name in self.intervals else c for name, c in columns]
                table = pa.table(values, respell(batch.schema.names, names))
                for name, value in self.keys.items():
                    table = table.append_column(name, pa.repeat(value, len(batch)))
                if self.index and self.index[0] in names:
                    table = table.append_column(self.index[0], [self.index[1][start : start + len(batch)]])
                start += len(batch)
                yield conform(table, schema), []


def _durations(column: pa.Array, name: str) -> pa.Array:
    """Parquet's intervals, as DuckDB saves durations. Arrow gives their bytes: months, days, milliseconds."""
    parts = np.frombuffer(b"".join(cell or bytes(12) for cell in column.to_pylist()), "<i4").reshape(-1, 3)
    if parts[:, 0].any():
        raise ValueError(f"Column {name!r} counts months, which have no fixed length. Save it as a number")
    return pa.array(parts @ [0, 86_400_000, 1], pa.duration("ms"), mask=np.array(column.is_null()))


def joint_schema(parts: Sequence[Part]) -> pa.Schema:
    """An index in the metadata becomes a column, unless it has no name and only counts the rows."""
    schemas, start, index = [], 0, None
    for part in parts:
        fields = zip(part.schema, respell(part.schema.names, parts[0].schema.names), strict=True)
        keys = [(name, pa.scalar(value).type) for name, value in part.keys.items()]
        schemas.append(pa.schema([*(f.with_name(name) for f, name in fields), *keys], part.schema.metadata))
        counts = [(_UNNAMED, range(first, first + part.length)) for first in (0, start)]
        index = part.index[0] if part.index and part.index not in counts else index
        start += part.length
    schema = common_schema(schemas)
    if index and (pandas := schema.pandas_metadata):
        column = {"name": index, "field_name": index, "pandas_type": "int64", "numpy_type": "int64"}
        pandas |= {"index_columns": [index], "columns": [*pandas["columns"], column | {"metadata": None}]}
        schema = schema.with_metadata(schema.metadata | {b"pandas": json.dumps(pandas)})
        schema = schema if index in schema.names else schema.append(pa.field(index, pa.int64()))
    return schema
