"""Rows that come in clusters, such as those of one customer."""

from collections.abc import Sequence

import numpy as np

from shiftcert._random import stream
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules import Constraint


def one_row_per_unit(table: Table, unit: str | None, seed: int) -> Table:
    """Rows of one unit are not independent, so one of them, drawn at random, stands for all."""
    if unit is None:
        return table
    units = table.categories(table.require(unit, "unit")).codes
    order = stream(seed, f"units of the {table.role}").permutation(len(table))
    return table.take(np.sort(order[np.unique(units[order], return_index=True)[1]]))


def check_losses_follow_rows(wanted: Sequence[Constraint]) -> None:
    """A ready array of losses would no longer match the rows that are kept."""
    for loss in (each.custom for each in wanted if each.custom):
        if not all(
            part is None or isinstance(part, str) or callable(part) for part in (loss.values, loss.event)
        ):
            raise InputError(
                f"With unit=, give the loss {loss.name!r} as a function or as columns of the source."
            )
