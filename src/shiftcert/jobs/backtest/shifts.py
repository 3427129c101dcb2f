"""The shifts of a backtest. Each makes a source law and a target law over one table's rows."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.data import Categories, Table, as_table, canonical
from shiftcert.data.categories import listing
from shiftcert.errors import InputError

STRONGEST = 50


@dataclass(frozen=True)
class Tilt:
    """Both laws cover every row, and rows are drawn with replacement, so covariate shift holds exactly."""

    description: str
    target_law: Floats

    @property
    def weights(self) -> Floats:
        return self.target_law * len(self.target_law)

    def source(self, size: int, rng: np.random.Generator) -> Ints:
        return rng.integers(len(self.target_law), size=size)

    def target(self, size: int, rng: np.random.Generator) -> Ints:
        return rng.choice(len(self.target_law), size, p=self.target_law)


@dataclass(frozen=True)
class Partition:
    """Each row belongs to one side, and is drawn without replacement.

    Copies of a row would all fall on one side, where a weight model would take them for a shift.
    """

    description: str
    in_target: Bools

    @property
    def target_law(self) -> Floats:
        return self.in_target / self.in_target.sum()

    def source(self, size: int, rng: np.random.Generator) -> Ints:
        return rng.choice(np.flatnonzero(~self.in_target), size, replace=False)

    def target(self, size: int, rng: np.random.Generator) -> Ints:
        return rng.choice(np.flatnonzero(self.in_target), size, replace=False)


def by_domain(table: Table, column: str, values: Any) -> Partition:
    """The target is the rows with one of these values."""
    found = table.categories(table.require(column, "domain"))
    values = [values] if np.ndim(values) == 0 and not isinstance(values, set | frozenset) else list(values)
    for value in values:
        if canonical(value) not in found.levels:
            raise InputError(
                f"target is {value!r}, which column {column!r} does not hold. "
                f"Choose among {listing(found.spellings)}."
            )
    codes = sorted({found.levels.index(canonical(value)) for value in values})
    names = " or ".join(found.spellings[code] for code in codes)
    return _partition(f"{column} is {names}", np.isin(found.codes, codes), f"target={values!r}")


def by_time(table: Table, column: str, cut: Any) -> Partition:
    """The target is the rows at or after the cut, which is a number or a date."""
    times, moment = (
        table.numbers(table.require(column, "time")),
        as_table({"cut": [cut]}, "cut").column("cut"),
    )
    if isinstance(moment, Categories):
        raise InputError(f"cut is {cut!r}. It must be a number, or a date such as 2024-07-01.")
    return _partition(f"{column} ≥ {cut}", times >= moment[0], f"cut={cut!r}")


def _partition(condition: str, in_target: Bools, argument: str) -> Partition:
    if in_target.all() or not in_target.any():
        raise InputError(
            f"{argument} puts {in_target.sum():,} of {len(in_target):,} rows in the target. "
            "Choose a value that leaves rows on both sides."
        )
    return Partition(f"the target is the rows where {condition}", in_target)


def by_tilt(table: Table, column: str, strength: float) -> Tilt:
    """The target law is ∝ exp(strength·u), for the row's quantile u in the column. A gap has u = ½."""
    if not isinstance(strength, Real) or not math.fabs(strength) <= STRONGEST:
        raise InputError(f"strength is {strength!r}. It must be a number from -{STRONGEST} to {STRONGEST}.")
    values = table.column(table.require(column, "tilt"))
    if isinstance(values, Categories):
        raise InputError(
            f"tilt is {column!r}, which holds categories. Name a column of numbers, or use it as domain=."
        )
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        raise InputError(f"tilt is {column!r}, whose values are all alike. Name a column that varies.")
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
    odds = np.exp(strength * np.where(np.isnan(values), 0.5, ranks / (2 * len(ordered))))
    return Tilt(f"the target is tilted along {column} with strength {strength:g}", odds / odds.sum())
