"""The groups within which each risk must hold."""

from collections.abc import Sequence

import numpy as np

from shiftcert.data import Table, canonical
from shiftcert.data.names import name_key
from shiftcert.errors import InputError
from shiftcert.rules import Rule
from shiftcert.rules.groups import Groups, read_groups
from shiftcert.settings import names_in

MAX_GROUPS = 1_000
MAX_GROUPED_CELLS = 5 * 10**8
"""Groups × rows. Each group's evidence takes a pass over every row of both tables."""


def are_classes(by: Sequence[str], label: str) -> bool:
    """Whether the groups are the true classes."""
    found = name_key(label) in map(name_key, by)
    if found and len(by) > 1:
        raise InputError(
            f"by={list(by)} mixes the label with other columns. Group by it alone, or without it."
        )
    return found


def class_groups(source: Table, rule: Rule, label: str, per_group: bool) -> dict[str, str]:
    """The true classes as groups."""
    return {canonical(name): name for name in rule.class_groups(per_group)} | named_groups(source, label)


def named_groups(table: Table, by: str | Sequence[str] | None) -> dict[str, str]:
    """The groups of the population that the guarantee is about: canonical name → spelling."""
    if not by:
        return {}
    found = read_groups(table, names_in(by))
    if len(found.levels) > MAX_GROUPS:
        raise InputError(
            f"by={by!r} has {len(found.levels):,} groups. The limit is {MAX_GROUPS:,}: bin it first."
        )
    return dict(zip(found.levels, found.spellings, strict=True))


def check_size(groups: int, rows: int, by: str | Sequence[str] | None) -> None:
    if groups * rows > MAX_GROUPED_CELLS:
        raise InputError(
            f"by={by!r} has {groups:,} groups, and the tables have {rows:,} rows. The limit on their product "
            f"is {MAX_GROUPED_CELLS:,}: merge groups, or use fewer rows, as with max_target_rows=."
        )


def row_groups(table: Table, by: str | Sequence[str] | None) -> Groups:
    """Without the columns, no row is in any group."""
    if not by or not all(map(table.find, names_in(by))):
        return Groups(np.broadcast_to(np.int8(-1), len(table)))
    found = read_groups(table, names_in(by))
    return Groups(found.codes, found.levels)
