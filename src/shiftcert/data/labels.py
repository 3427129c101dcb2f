"""Binary labels, however they are written."""

import numpy as np

from shiftcert._arrays import Bools
from shiftcert.data.categories import MISSING, Categories, canonical, listing
from shiftcert.data.table import Table
from shiftcert.errors import InputError

_YES = frozenset({"1", "true", "yes"})
_NO = frozenset({"0", "-1", "false", "no"})


def binary_labels(table: Table, column: str, positive: object = None, *, strict: bool = True) -> Bools:
    """Which rows are positive. 0/1, -1/1, true/false and yes/no need no `positive`.

    With `strict=False`, for small batches, a named positive need not occur if the column has one other label.
    """
    labels = table.categories(column, MISSING)
    wanted = _positives(labels, positive, f"Column {column!r} of the {table.role} table", strict)
    return np.array([level in wanted for level in labels.levels])[labels.codes]


def positive_label(table: Table, column: str, positive: object = None) -> str | None:
    """The `positive` that reads later batches as this table is read: None if the usual meanings hold."""
    binary_labels(table, column, positive, strict=False)
    return None if positive is None else canonical(positive)


def _positives(labels: Categories, positive: object, where: str, strict: bool) -> frozenset[str]:
    """The levels that count as positive."""
    levels, listed = set(labels.levels), listing(labels.spellings)
    if len(levels) > 2:
        raise InputError(
            f"{where} has {len(levels):,} different labels: {listed}. A binary risk needs two. "
            "Merge them into two, or name another column with label= (--label)."
        )
    usual = len(levels & _YES) <= 1 and len(levels & _NO) <= 1 and levels <= _YES | _NO
    if positive is None:
        if usual:
            return _YES
        raise InputError(
            f"{where} has the labels {listed}. Name the positive one with positive= (--positive)."
        )
    named = canonical(positive)
    if usual and named in _YES:
        return _YES
    if usual and named in _NO and (named in levels or not (levels & _NO and "-1" in {named, *levels})):
        return _NO
    if named in levels or (not strict and len(levels) == 1):
        return frozenset({named})
    raise InputError(
        f"{where} has no label {positive!r}. Its labels are {listed}. Name one with positive= (--positive)."
    )
