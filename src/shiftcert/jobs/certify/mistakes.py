"""Tables that cannot be what a certificate assumes them to be."""

from collections.abc import Sequence

import numpy as np

from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules import Rule

PROBES, COMPARED = 30, 10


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


def check_copies(table: Table, rule: Rule, others: Sequence[str]) -> None:
    """A table that was pasted in several times overstates its evidence, in whatever order its rows lie.

    Each of its rows then occurs a multiple of that many times. Among `PROBES` different rows, that does not
    happen by chance. The score finds the candidates, and a running id is passed over.
    """
    names = [found for name in (*rule.columns[:COMPARED], *others[:COMPARED]) if (found := table.find(name))]
    first = table.numbers(names[0]) if rule.columns else np.empty(0)
    probes = np.unique(first[:: 1 + len(table) // (2 * PROBES)])
    # One row without a twin settles it, and nearly always the first one does.
    if len(probes) < PROBES or any(
        np.count_nonzero(first == value) == 1 for value in probes[[0, len(probes) // 2]]
    ):
        return
    twins = table.take(np.flatnonzero(np.isin(first, probes)))
    codes = [twins.reader(name).categories().codes for name in names]
    counts = np.unique(
        [each for each in codes if each.max() + 1 < len(twins)] or [np.arange(len(twins))],
        axis=1,
        return_counts=True,
    )[1]
    if (copies := int(np.gcd.reduce(counts))) > 1:
        raise InputError(
            f"The {table.role} seems to hold the same rows {copies} times, as if it had been pasted in "
            "again. Copies are no new evidence. Keep one copy of the table, or if they are rows of one "
            "customer or the like, name that column with unit= (--unit)."
        )
