"""Records as strict JSON, with a format number and a checksum. See docs/certificate.md."""

import hashlib
import json
import math
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from shiftcert.errors import InputError
from shiftcert.rules import RULES, Rule

Record = TypeVar("Record")


def dumps(format: int, headline: dict[str, Any], record: Any) -> str:
    """One line for each top-level key, so that the headline is easy to read above the long curves."""
    document = {"format": format} | {key: _plain(value) for key, value in headline.items()}
    document |= _encode(record, type(record))
    document["checksum"] = _checksum(document)
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def loads(content: bytes, latest: int, name: str, noun: str = "certificate") -> dict[str, Any]:
    """The document, if it is whole and its format is at most `latest`."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name!r} is not a whole {noun}: it is cut short or not JSON ({error}).") from error
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise InputError(f"{name!r} is not a shiftcert {noun}: it has no format number.")
    if document["format"] > latest:
        raise InputError(
            f"{name!r} has format {document['format']}, and this release reads up to {latest}. Upgrade it."
        )
    if document.pop("checksum", None) != _checksum(document):
        raise InputError(
            f"{name!r} was changed after it was saved, so it cannot be trusted. Use the original file."
        )
    return document


def decode(document: dict[str, Any], kind: type[Record], name: str, noun: str = "certificate") -> Record:
    try:
        return _decode(document, kind)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{name!r} is not a valid {noun}: {error!r}.") from error


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _encode(value: Any, hint: Any) -> Any:
    """Follow the type hints. Only values of type Any need tags to say what they are."""
    hint = _required(hint)
    if value is None:
        return None
    if get_origin(hint) is tuple:
        return [_encode(*pair) for pair in zip(value, _item_hints(hint, len(value)), strict=True)]
    if is_dataclass(hint):
        hints, tag = get_type_hints(type(value)), {"kind": value.kind} if hint is Rule else {}
        return tag | {
            each.name: _encode(getattr(value, each.name), hints[each.name]) for each in fields(value)
        }
    return _plain(value)


def _decode(value: Any, hint: Any) -> Any:
    hint = _required(hint)
    if value is None:
        return None
    if get_origin(hint) is tuple:
        return tuple(_decode(*pair) for pair in zip(value, _item_hints(hint, len(value)), strict=True))
    if is_dataclass(hint):
        kind: Any = RULES[value["kind"]] if hint is Rule else hint
        # A field that an older file lacks takes its default.
        hints, names = get_type_hints(kind), [each.name for each in fields(kind) if each.name in value]
        return kind(**{name: _decode(value[name], hints[name]) for name in names})
    return _rich(value)


def _required(hint: Any) -> Any:
    return get_args(hint)[0] if isinstance(hint, UnionType) else hint


def _item_hints(hint: Any, length: int) -> tuple[Any, ...]:
    items = get_args(hint)
    return items[:1] * length if items[-1] is Ellipsis else items


def _plain(value: Any) -> Any:
    """Any value as JSON. An object that JSON has no form for is kept as its repr."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": _plain(list(value))}
    if not isinstance(value, dict):
        return repr(value)
    if all(isinstance(key, str) and not key.startswith("$") for key in value):
        return {key: _plain(item) for key, item in value.items()}
    return {"$dict": [_plain(list(pair)) for pair in value.items()]}


def _rich(value: Any) -> Any:
    if isinstance(value, list):
        return [_rich(item) for item in value]
    if not isinstance(value, dict):
        return value
    for tag, kind in (("$float", float), ("$tuple", tuple), ("$dict", dict)):
        if tag in value:
            return kind(_rich(value[tag]))
    return {key: _rich(item) for key, item in value.items()}
