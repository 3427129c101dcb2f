"""Read columns of text as numbers or dates. Ambiguity raises ValueError(index of the value, reason)."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats
from shiftcert.data.categories import MISSING

# Among numbers and dates, these can only mean that the value is missing.
GAPS = MISSING | {"none", "-", "--", "–", "—", "?", "."}

_SPACERS = " '’\u00a0\u202f\u2009"
_TO_ASCII = {ord("−"): "-", **{full_width: chr(full_width - 0xFEE0) for full_width in range(0xFF01, 0xFF5F)}}
_CURRENCY = "[$€£¥ \u00a0]*"


def is_gap(value: str) -> bool:
    return value.strip().casefold() in GAPS


def _numeral_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}{_SPACERS}]\d{{3}})+)"
    digits = rf"{whole}(?:[{mark}]\d*)?|[{mark}]\d+|inf(?:inity)?$"
    return re.compile(rf"{_CURRENCY}([+-]?){_CURRENCY}({digits})(?:(e[+-]?\d+)|{_CURRENCY}(%)?)", re.I)


_NUMERAL = {".": _numeral_pattern(".", ","), ",": _numeral_pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", "," + _SPACERS), ",": str.maketrans(",", ".", "." + _SPACERS)}


def number(value: str, mark: str = ".") -> float | None:
    """The value of a numeral with this decimal mark: NaN for a gap, None for other text."""
    text = value.strip() if value.isascii() else value.strip().translate(_TO_ASCII)
    if not (fit := _NUMERAL[mark].fullmatch(text)):
        return np.nan if is_gap(text) else None
    sign, digits, exponent, percent = fit.groups("")
    return float(sign + digits.translate(_TO_PLAIN[mark]) + ("e-2" if percent else exponent))


def _read_all(values: Sequence[str], mark: str) -> Floats | None:
    numbers = list(takewhile(lambda read: read is not None, (number(value, mark) for value in values)))
    return np.array(numbers, float) if len(numbers) == len(values) else None


def decimal_marks(columns: Iterable[Sequence[str]]) -> str:
    """The decimal marks that these columns prove to be in use: "", ".", "," or ".,"."""
    possible = [[mark for mark in ".," if _read_all(values, mark) is not None] for values in columns]
    return "".join(mark for mark in ".," if [mark] in possible)


def parse_numbers(values: Sequence[str], marks: str) -> Floats | None:
    """The values as numbers, or None if some are other text.

    `marks` are the decimal marks of the rest of the file. They settle a column such as 1,234 and 5,678.
    """
    joined = "".join(values).replace("，", ",").replace("．", ".")
    point = _read_all(values, ".")
    if "," not in joined and ("." not in joined or "," not in marks):
        return point
    comma = _read_all(values, ",")
    if point is None or comma is None:
        return comma if point is None else point
    if len(marks) != 1 and (differ := [i for i, p in enumerate(point) if p < comma[i] or p > comma[i]]):
        raise ValueError(
            differ[0],
            f"it is {point[differ[0]]:g} with a decimal point and {comma[differ[0]]:g} with a decimal comma. "
            "Name the mark of a CSV file or a sheet with decimal= (--decimal), "
            "or write all numbers with decimal points and no thousands separators",
        )
    return comma if marks == "," else point


_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?)?(?:([+-]?)(\d+):(\d\d):(\d\d(?:\.\d+)?))?")
_ISO_DURATION = re.compile(r"(-?)P(?=.*\d)(?:(-?\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?")
_DATES = [
    *(f"%d{gap}%m{gap}{year}" for gap in "/.-" for year in ("%Y", "%y")),
    *(f"%m{gap}%d{gap}{year}" for gap in "/-" for year in ("%Y", "%y")),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y"),
    *("%b %d, %Y", "%B %d, %Y"),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def _moments(values: Sequence[str], layout: str | None) -> NDArray[Any] | None:
    """The values as UTC times if all have this layout (None is ISO 8601)."""
    microseconds = np.full(len(values), np.iinfo(np.int64).min)  # NaT
    for i, text in ((i, value.strip()) for i, value in enumerate(values) if not is_gap(value)):
        if layout is None and not _ISO.match(text):
            return None
        try:
            moment = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)
        except ValueError:
            return None
        microseconds[i] = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)
    return microseconds.view("datetime64[us]")


def _seconds(value: str) -> float | None:
    """The length of a duration such as "0 days 00:01:30", "-00:01:30", "P0DT0H1M30S" or "PT90S"."""
    if is_gap(value):
        return np.nan
    if fit := _DURATION.fullmatch(value.strip()):
        days, sign, *clock = fit.groups("")
    elif fit := _ISO_DURATION.fullmatch(value.strip()):
        sign, days, *clock = fit.groups("")
        days = days and sign + days.removeprefix(sign)
    else:
        return None
    parts = (days or 0, *(sign + (part or "0") for part in clock))
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))


def parse_dates(values: Sequence[str]) -> NDArray[Any] | None:
    """The values as times or durations, or None if some are other text. A time without a zone is UTC."""
    first = next((value for value in values if not is_gap(value)), "")
    if _seconds(first) is not None and re.search("day|P", "".join(values)):  # Else these are times of day.
        seconds = list(map(_seconds, values))
        return None if None in seconds else np.round(np.array(seconds) * 1e6).astype("m8[us]")
    if sum(map(str.isdigit, first)) < 4:
        return None
    if (iso := _moments(values, None)) is not None:
        return iso
    readings = [r for date in _DATES for time in _TIMES if (r := _moments(values, date + time)) is not None]
    for other in readings[1:]:
        if len(differ := np.flatnonzero(other.view(np.int64) != readings[0].view(np.int64))):
            raise ValueError(differ[0], "the day may be before or after the month. Write dates as YYYY-MM-DD")
    return readings[0] if readings else None
