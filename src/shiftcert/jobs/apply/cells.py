"""Values as the text of CSV cells or of JSON, for output in another format than the input's."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftcert.data.arrow import PANDAS_TYPE
from shiftcert.data.categories import cell_text

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_quoted = json.JSONEncoder(ensure_ascii=False).encode


class Numeral(str):
    """A JSON number, as it was written."""


AS_WRITTEN = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral)


def json_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_quoted(key)}:{json_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(json_text, value)) + "]"
    if isinstance(value, Numeral | Decimal):
        return str(value)
    return _quoted(value if isinstance(value, str | int | float | None) else plain_text(value))


def plain_text(value: Any) -> str | None:
    """Lists and records become JSON, and bytes Base64."""
    if isinstance(value, dict | list | tuple | bool):
        return json_text(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if getattr(value, "nanoseconds", 0):  # A pandas Timedelta, whose own text has them.
        return str(value)
    return None if value is None else cell_text(value)


def texts(column: pa.ChunkedArray) -> list[str | None]:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return texts(column.cast(kind.value_type))
    if str(kind).startswith(PANDAS_TYPE):
        return [
            str(v) if valid else None
            for v, valid in zip(column.to_pandas(), column.is_valid().to_pylist(), strict=True)
        ]
    if not pa.types.is_duration(kind) and "binary" not in str(getattr(kind, "storage_type", kind)):
        with suppress(pa.ArrowException):
            text = column.cast(pa.large_string())
            if pa.types.is_floating(kind):
                text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
            return text.to_pylist()
    return list(map(plain_text, column.to_pylist()))


def json_texts(column: pa.ChunkedArray) -> list[str]:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_nested(kind):
        return list(map(json_text, column.to_pylist()))
    bare = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if any(test(kind) for test in bare):
        return ["null" if text is None else _NOT_FINITE.get(text, text) for text in texts(column)]
    return list(map(_quoted, texts(column)))


def csv_cells(values: Sequence[str | None], separator: str) -> list[str]:
    """Quoted only where needed. Empty text is "", which sets it apart from a missing value."""
    special = re.compile(f'["\r\n{re.escape(separator)}]').search
    return [
        "" if text is None else '"' + text.replace('"', '""') + '"' if not text or special(text) else text
        for text in values
    ]
