"""The features of source and target rows, in one matrix with one coding."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Rows
from shiftcert.data.categories import Categories, as_text, recode
from shiftcert.data.columns import IGNORE_ADVICE, MANY_NUMBERS, Column
from shiftcert.data.table import Table


@dataclass(frozen=True)
class Features:
    """Source rows, then target rows, with NaN for gaps.

    Column j holds codes into `levels[j]`, or numbers where that is None.
    """

    names: tuple[str, ...]
    values: Floats
    levels: tuple[tuple[str, ...] | None, ...]
    n_source: int


def shared_features(
    source: Table,
    target: Table,
    names: Iterable[str],
    source_rows: Rows = slice(None),
    target_rows: Rows = slice(None),
) -> Features:
    """Stack the named columns of the chosen rows. Only those rows are converted."""
    source, target = source.take(source_rows), target.take(target_rows)
    names = tuple(names)
    values = np.empty((len(source) + len(target), len(names)), order="F")
    levels = []
    for j, name in enumerate(names):
        pair = [table.reader(table.require(name, "features")) for table in (source, target)]
        parts, joint = _reconcile(pair)
        np.concatenate(parts, out=values[:, j])
        levels.append(joint)
    return Features(names, values, tuple(levels), len(source))


def _reconcile(pair: list[Column]) -> tuple[list[Floats], tuple[str, ...] | None]:
    """Numbers if both columns hold numbers, and else codes into their joint levels."""
    numeric = [values for column in pair if not isinstance(values := column.values, Categories)]
    if len(numeric) == 2:
        return numeric, None
    for column in pair:
        column.check_strays()
        if isinstance(column.values, Categories) and numeric and len(np.unique(numeric[0])) > MANY_NUMBERS:
            column.refuse_text(
                f"The other table has numbers or dates in this column. Write both alike. {IGNORE_ADVICE}"
            )
    parts = [_categories(*pair), _categories(*reversed(pair))]
    joint = tuple(sorted({level for part in parts for level in part.levels}))
    return [np.where(p.codes < 0, np.nan, recode(p.codes, p.levels, joint)) for p in parts], joint


def _categories(column: Column, other: Column) -> Categories:
    """Booleans, and 0 and 1, take the words that the other table has for them."""
    values, theirs = column.values, other.values
    if isinstance(values, Categories):
        return values
    if isinstance(theirs, Categories) and np.isin(values[~np.isnan(values)], (0, 1)).all():
        for words in (("0", "1"), ("no", "yes"), ("false", "true")):
            if not set(words).isdisjoint(theirs.levels):
                return as_text(np.select([values == 0, values == 1], words, "")).categories()
    return column.categories()
