"""Whether a column looks like a name for rows, or for the customers that they belong to."""

import numpy as np

from shiftcert._arrays import Ints
from shiftcert.data import Categories, Table
from shiftcert.errors import InputError

FEWEST_UNITS = 20


def _counts(table: Table, name: str) -> Ints | None:
    """How often each value occurs, if the values are text or whole numbers."""
    try:
        values = table.column(name)
    except InputError:  # Lists, or dates that can be read in two ways.
        return None
    if isinstance(values, Categories):
        return np.bincount(values.codes[values.codes >= 0])
    values = values[~np.isnan(values)]
    return np.unique(values, return_counts=True)[1] if np.array_equal(values, values.round()) else None


def is_time(table: Table, name: str) -> bool:
    return table.reader(name).to_numpy().dtype.kind == "M"


def names_rows(table: Table, name: str) -> bool:
    """Times, a counter, or text and whole numbers that hardly repeat."""
    if is_time(table, name):
        return True
    if (counts := _counts(table, name)) is not None:
        return len(counts) >= 0.9 * counts.sum() > 0
    values = table.column(name)
    return not isinstance(values, Categories) and bool(np.all(np.diff(values) > 0))


def names_tables(target: Table | None, name: str) -> bool:
    """One value for the whole target, such as its month."""
    counts = _counts(target, theirs) if target and (theirs := target.find(name)) else None
    return counts is not None and np.count_nonzero(counts) == 1


def names_units(source: Table, target: Table | None, name: str) -> bool:
    """Many values, which repeat, and which the target mostly does not share."""
    counts = _counts(source, name)
    if counts is None or not FEWEST_UNITS <= len(counts) < 0.9 * counts.sum() or is_time(source, name):
        return False
    if target is None or not (theirs := target.find(name)):
        return True
    known, found = set(source.reader(name).categories().levels), target.reader(theirs).categories()
    return bool(np.array([*(level not in known for level in found.levels), False])[found.codes].mean() > 0.25)


def unit_advice(name: str) -> str:
    return (
        f"Values of {name!r} repeat. If it names a customer or the like, their rows are not independent: "
        f"name it with unit={name!r} (--unit {name})."
    )
