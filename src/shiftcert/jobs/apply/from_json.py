"""JSON objects as tables, for CSV or Parquet output. A column that no type holds exactly stays text."""

import json
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa

from shiftcert.data.sources import Source
from shiftcert.jobs.apply.cells import AS_WRITTEN, plain_text


def json_schema(source: Source, typed: bool) -> pa.Schema:
    """The keys of all rows, with the types that hold their values if `typed`, and else as text."""
    kinds: dict[str, set[pa.DataType]] = {}
    long_integers = set()
    for table, records in source.blocks():
        rows = list(map(json.loads, records)) if typed else []
        for name in table.column_names:
            values = [row.get(name) for row in rows]
            kinds.setdefault(name, set()).add(_exact_type(values) if typed else pa.string())
            if any(type(value) is int and abs(value) > 2**53 for value in values):
                long_integers.add(name)
    return pa.schema((name, _common(own - {pa.null()}, name in long_integers)) for name, own in kinds.items())


def _exact_type(values: list[Any]) -> pa.DataType:
    """The type that gives the values back as they were, or else text. Parquet has no type for {}."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        array = pa.array(values)
        if "struct<>" not in str(array.type) and _spelled(array.to_pylist()) == _spelled(values):
            return array.type
    return pa.string()


def _spelled(values: list[Any]) -> str:
    """As JSON, in which NaN equals NaN and true does not equal 1, but with 1.0 written as 1."""
    return re.sub(r"\.0\b", "", json.dumps(values, sort_keys=True))


def _common(kinds: set[pa.DataType], long_integers: bool) -> pa.DataType:
    if kinds == {pa.int64(), pa.float64()} and not long_integers:
        return pa.float64()
    return kinds.pop() if len(kinds) == 1 else pa.string()


def json_table(records: list[str], schema: pa.Schema) -> pa.Table:
    text = [field.type == pa.string() for field in schema]
    written = list(map(AS_WRITTEN.decode, records)) if any(text) else []
    parsed = [] if all(text) else list(map(json.loads, records))
    columns = [
        [plain_text(row.get(name)) for row in written] if is_text else [row.get(name) for row in parsed]
        for name, is_text in zip(schema.names, text, strict=True)
    ]
    return pa.table([pa.array(c, f.type) for c, f in zip(columns, schema, strict=True)], schema=schema)
