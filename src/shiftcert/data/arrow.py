"""Arrow tables brought to one schema, and their columns as arrays.

PyArrow imports pandas in `array`, `scalar` and `to_numpy`, which would double the time of a small job.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shiftcert.data.categories import Text, as_text

Block = tuple[pa.Table, list[str]]  # some rows, and each one's own text if it has any
PANDAS_TYPE = "extension<pandas."  # periods and intervals, which only pandas can put into words
UNREAD = pa.struct({"nested JSON": pa.null()})  # stands in for values that no job reads


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """All columns of these schemas. One whose types have no common type becomes text."""
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    fields = []
    for name in dict.fromkeys(name for schema in schemas for name in schema.names):
        own = [s.field(name) if name in s.names else pa.field(name, pa.null()) for s in schemas]
        try:
            fields.append(pa.unify_schemas([pa.schema([f]) for f in own], promote_options="permissive")[0])
        except pa.ArrowException:
            fields.append(next((f for f in own if pa.types.is_nested(f.type)), pa.field(name, pa.string())))
    return pa.schema(fields, schemas[0].metadata)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table under `schema`, with gaps for the columns that it lacks. A cast that loses digits fails."""
    if table.schema == schema:
        return table.replace_schema_metadata(schema.metadata)
    have = set(table.column_names) - {field.name for field in schema if field.type == UNREAD}
    columns = [table[f.name].cast(f.type) if f.name in have else pa.nulls(len(table), f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def concat(tables: Sequence[pa.Table]) -> pa.Table:
    schema = common_schema([table.schema for table in tables])
    return pa.concat_tables(conform(table, schema) for table in tables)


def take(table: pa.Table, rows: NDArray[Any]) -> pa.Table:
    """The chosen rows, without whole dictionaries behind them. Arrow cannot take from its view types."""
    picks, columns = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype("i8"))]), []
    for column in table.columns:
        column = column.cast(pa.large_string()) if column.type == pa.string_view() else column
        part = pa.nulls(len(rows), UNREAD) if "_view" in str(column.type) else column.take(picks)
        columns.append(part.cast(part.type.value_type) if pa.types.is_dictionary(part.type) else part)
    fields = [field.with_type(column.type) for field, column in zip(table.schema, columns, strict=True)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))


def arrow_values(column: pa.ChunkedArray, decimal_marks: str | None = None) -> NDArray[Any] | Text:
    """Numbers and times as an array, and all else as text. With `decimal_marks`, numerals are numbers."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return arrow_values(column.cast(kind.value_type), decimal_marks)
    if str(kind).startswith(PANDAS_TYPE):
        return as_text(column.to_pandas().to_numpy(object))
    if pa.types.is_nested(getattr(kind, "storage_type", kind)):
        return np.broadcast_to(np.fromiter([[]], object), len(column))  # `Column` refuses lists when read.
    if pa.types.is_floating(kind):
        return _array(column, f"f{kind.byte_width}", np.nan)
    if pa.types.is_date(kind):
        return _array(column.cast(pa.date64()), "M8[ms]", "NaT")
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return _array(column, f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]", "NaT")
    if pa.types.is_integer(kind) and not column.null_count:
        return _array(column, str(kind), 0)
    if pa.types.is_boolean(kind) and not column.null_count:
        return _array(column.cast(pa.uint8()), "?", False)
    try:
        text = column if kind == pa.string() else column.cast(pa.large_string())
    except pa.ArrowException:
        return as_text(np.fromiter(column.to_pylist(), object))
    if pa.types.is_time(kind):  # As Python writes a time of day.
        text = pc.replace_substring_regex(text, r"\.0+$", "")
    # A cast that fails is slow, so a few rows go first.
    if decimal_marks is not None and _numerals(text[:100], decimal_marks) is not None:
        numbers = _numerals(text, decimal_marks)
        # Floats would round long ids, and "NA" alone may be a name.
        if numbers is not None and np.fmax.reduce(np.abs(numbers), initial=np.nan) < 2**53:
            return numbers
    encoded = text.dictionary_encode(null_encoding="encode").combine_chunks()
    codes = _array(pa.chunked_array([encoded.indices]), "i4", 0)
    return Text(codes, [value or "" for value in encoded.dictionary.to_pylist()])


def _numerals(text: pa.ChunkedArray, decimal_marks: str) -> NDArray[Any] | None:
    """Plain numerals, read exactly. All else is left to `parsing`."""
    if "," in decimal_marks:
        text = pc.replace_substring(text, ".", "?")
    if decimal_marks == ",":
        text = pc.replace_substring(text, ",", ".")
    with suppress(pa.ArrowInvalid):
        return _array(text.cast(pa.float64()), "f8", np.nan)
    with suppress(pa.ArrowInvalid):
        return _array(pc.replace_substring(text, "NA", "nan").cast(pa.float64()), "f8", np.nan)
    return None


def _array(column: pa.ChunkedArray, dtype: str, gap: object) -> NDArray[Any]:
    chunks = (c for c in column.chunks if len(c))
    parts = [np.frombuffer(c.buffers()[1], dtype, c.offset + len(c))[c.offset :] for c in chunks]
    values = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])
    if column.null_count:
        return np.where(_array(column.is_null().cast(pa.uint8()), "?", False), np.array(gap, dtype), values)
    return values
