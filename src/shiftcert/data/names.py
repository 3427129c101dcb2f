"""Match column names as people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from shiftcert.data.categories import canonical
from shiftcert.errors import InputError


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """A name without its case and spacing: "Day of week" and "day_of_week" agree, "x1_2" and "x12" do not."""
    words = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", words)


def clean_names(names: Iterable[object], role: str) -> list[str]:
    """Strip the names, give one to each column that has none, and refuse repeats."""
    given = [str(name).strip() for name in names]
    cleaned = [name or f"Unnamed: {j}{'.0' * (f'Unnamed: {j}' in given)}" for j, name in enumerate(given)]
    if repeated := [name for name, count in Counter(cleaned).items() if count > 1]:
        raise InputError(f"The {role} table has two columns named {repeated[0]!r}. Rename one.")
    return cleaned


def respell(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """The names as another file of the same table spells them."""
    exact, own = set(known), set(names)
    spellings = {name_key(name): name for name in known if name not in own}
    return [name if name in exact else spellings.pop(name_key(name), name) for name in names]


def match_pattern(pattern: str, names: Sequence[str], role: str) -> dict[str, str]:
    """Class name → column for the names that fit `pattern`, in the natural order of the classes."""
    before, _, after = pattern.strip().partition("*")
    ends = (r"[\s_]+".join(map(re.escape, re.split(r"[\s_]+", end))) for end in (before, after))
    expression = re.compile("(.+?)".join(ends), re.IGNORECASE)  # with any spacing
    found: dict[str, tuple[str, str]] = {}
    for name in names:
        if fit := expression.fullmatch(name):
            level = canonical(fit[1])
            if level in found:
                raise InputError(
                    f"Columns {found[level][1]!r} and {name!r} of the {role} table both stand for class "
                    f"{level!r} under the pattern {pattern!r}. Rename one."
                )
            found[level] = fit[1].strip(), name
    return dict(found[level] for level in sorted(found, key=_natural_order))


def _natural_order(level: str) -> tuple[list[str | int], str]:
    """Sorts "c2" before "c10"."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", level))], level
