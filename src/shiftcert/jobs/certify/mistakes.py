"""Tables that cannot be what a certificate assumes them to be."""

import numpy as np

from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules import Rule


def check_distinct(source: Table, target: Table, rule: Rule, same: bool) -> None:
    same = same or (
        source.path is not None and target.path is not None and source.path.resolve() == target.path.resolve()
    )
    if not same and rule.columns and len(source) == len(target):
        first, second = (table.numbers(table.require(rule.columns[0], "score")) for table in (source, target))
        shared = [name for name in source.names if target.find(name)]
        same = np.array_equal(first, second) and len(np.unique(first[:1000])) > 20
        same = same and source.digest(shared) == target.digest(shared)
    if same:
        raise InputError(
            "The source and the target hold the same rows, so no shift could show. Give the rows that the "
            "model will serve as the target, or leave the target out for a guarantee about the source."
        )
