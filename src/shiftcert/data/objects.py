"""JSON with one object a row: as lines, or in an array."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from shiftcert.data.arrow import UNREAD, Block

BLOCK_CHARS = 2**22
_BETWEEN = re.compile(r"[\s,]*")
_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=tuple)


def read_objects(text: TextIO) -> Iterator[Block]:
    """Blocks of rows, each as a table and as the objects' own text."""
    first, done = text.readline(BLOCK_CHARS).strip(), 0
    text.seek(0)
    lines = (
        [*filter(None, map(str.strip, block))] for block in iter(lambda: text.readlines(BLOCK_CHARS), [])
    )
    for records in lines if first.startswith("{") and first.endswith("}") else _cut(text):
        if records:
            yield _typed(records) or _as_text(records, done), records
        done += len(records)


def _cut(text: TextIO) -> Iterator[list[str]]:
    """The objects of an array, or those that span several lines, each on one line."""
    rest = text.read(BLOCK_CHARS).lstrip()
    closing, rest = "]" * rest.startswith("["), rest.removeprefix("[")
    while True:
        records, end, more = [], 0, text.read(max(BLOCK_CHARS, len(rest)))
        with suppress(json.JSONDecodeError):  # The block ends inside an object.
            while (between := _BETWEEN.match(rest, end)) and rest.startswith("{", between.end()):
                end = _AS_WRITTEN.raw_decode(rest, between.end())[1]
                records.append(re.sub(r"[\r\n][ \t]*", "", rest[between.end() : end]))
        yield records
        if not more and rest[end:].strip() != closing:
            raise ValueError(f"Malformed JSON, cut short or not an object, at {rest[end : end + 60]!r}")
        if not more:
            return
        rest = rest[end:] + more


def _typed(records: list[str]) -> pa.Table | None:
    """Arrow's quick reading of flat objects, unless it fails or rounds a long id."""
    data = "\n".join(records).encode()
    if data.count(b"{") != len(records):
        return None
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    with suppress(pa.ArrowException):
        table = pyarrow.json.read_json(pa.BufferReader(data), options)
        if dates := [(f.name, pa.string()) for f in table.schema if pa.types.is_timestamp(f.type)]:
            as_text = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
            table = pyarrow.json.read_json(pa.BufferReader(data), options, as_text).select(table.column_names)
        numbers = (column for column in table.columns if column.type in (pa.int64(), pa.float64()))
        if len(table) == len(records) and all(pc.max(pc.abs(c)).as_py() < 2**53 for c in numbers):
            return table
    return None


def _as_text(records: list[str], done: int) -> pa.Table:
    rows = []
    for number, record in enumerate(records, done + 1):
        try:
            members = _AS_WRITTEN.decode(record)
        except json.JSONDecodeError as error:
            raise ValueError(f"Malformed JSON in row {number}: {error.msg}") from None
        if not isinstance(members, tuple) or len(row := dict(members)) < len(members):
            raise ValueError(f"Row {number} must be a JSON object with each key once")
        rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row) or [""]
    return pa.table({name: _column([row.get(name) for row in rows]) for name in names})


def _column(values: list[Any]) -> pa.Array:
    if not {list, tuple}.isdisjoint(map(type, values)):
        return pa.nulls(len(values), UNREAD)
    return pa.array([None if v is None else str(v).encode(errors="replace") for v in values], pa.string())
