"""Risks in which each row counts by its value, such as its amount of money.

With v the value, the risk is E[v·L·1{event}] / E[v·1{event}], and it is within α if E[v·z] ≤ 0. The value is
known without the label, so v / cap scales z as membership of a group does, and every bound on z still holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.errors import InputError

LARGEST_FACTOR = 10.0
"""The tail's mean is taken to be at most this many times its start: a Pareto index of 1.11."""


@dataclass(frozen=True)
class Value:
    """The column by which rows count, and the most that one row counts for."""

    column: str
    cap: float
    stated: bool
    """If so, the claim is about capped values. If not, it is about whole ones, and assumes the cap."""

    def shares(self, table: Table) -> Floats:
        """Each row's value as a share of the cap."""
        return np.minimum(read_values(table, self.column) / self.cap, 1)

    def assumptions(self, table: Table) -> Iterator[str]:
        if self.stated:
            values = read_values(table, self.column)
            lost = np.maximum(values - self.cap, 0).sum() / (values.sum() or 1)
            yield (
                f"A row counts by its {self.column}, up to the stated cap of {self.cap:,.10g}."
                + f" Nothing is claimed of what lies above it: {lost:.1%} of the {table.role}'s total."
                * bool(lost)
            )

    def outgrown(self, table: Table) -> Iterator[str]:
        """What to say of later rows that break the assumed cap."""
        if not self.stated and (count := np.count_nonzero(read_values(table, self.column) > self.cap)):
            yield (
                f"In {count:,} of the rows, {self.column} is above the assumed cap of {self.cap:,.10g}. They "
                "counted at the cap. If such rows are no rarity, certify again."
            )

    def approximations(self) -> Iterator[str]:
        if not self.stated:
            yield (
                f"No row's {self.column} is above {self.cap:,.10g}, a cap that is assumed from the largest "
                "values and their tail. Rarer and larger ones could break the guarantee. "
                "With a stated value_cap, the claim is about capped values, and assumes nothing of the tail."
            )


def read_values(table: Table, name: str) -> Floats:
    if not (column := table.find(name)) and table.role != "source":
        raise InputError(
            f"Rows count by {name!r}, but the {table.role} table has no such column. A row's value must be "
            "known before its label is. For one that comes with the label, write your own Loss."
        )
    values = table.numbers(column := table.require(name, "value"))
    if values.min() < 0:
        rule = "but a row's value cannot be negative. Use its size, or 0 for a row that should not count"
        table.reader(column).refuse(int(values.argmin()), rule)
    return values


def assumed_cap(seen: Sequence[Floats], at_risk: Sequence[Floats]) -> float:
    """At least every value `seen`, and the mean of the unseen tail of each sample of rows `at_risk`."""
    cap = max(*(float(each.max()) for each in seen), *map(tail_mean, at_risk))
    step = 10.0 ** (np.floor(np.log10(cap)) - 1)
    return max(float(f"{np.ceil(cap / step) * step:.2g}"), cap)


def tail_mean(values: Floats) -> float:
    """The mean of the values beyond the largest of a sample, M / (1 − γ) under a Pareto tail of index 1/γ.

    An exact test allows for one more row at the cap, which stands for all that lie beyond the sample. So it
    is their mean that the cap must reach. γ is Hill's estimate from the √n largest, plus its standard error.
    """
    values = values[values > 0]
    if (k := min(int(np.ceil(np.sqrt(len(values)))), len(values) - 1)) < 1:
        return LARGEST_FACTOR * float(values.max(initial=0))
    top = np.partition(values, -k - 1)[-k - 1 :]
    index = np.log(top[1:] / top[0]).mean() * (1 + k**-0.5)
    return float(top.max() / max(1 - index, 1 / LARGEST_FACTOR))
