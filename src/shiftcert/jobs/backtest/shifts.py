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
    weights: Floats
    """The ratio of the target's density to that of the population which the table stands for."""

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
    sample_weight: Floats

    @property
    def target_law(self) -> Floats:
        mass = self.in_target * self.sample_weight
        return mass / mass.sum()

    @property
    def sides(self) -> tuple[int, int]:
        """The most rows that a draw can take from the source, and from the target."""
        mass = self.sample_weight[self.in_target]
        return int((~self.in_target).sum()), int((mass / mass.max()).sum())

    def source(self, size: int, rng: np.random.Generator) -> Ints:
        return rng.choice(np.flatnonzero(~self.in_target), size, replace=False)

    def target(self, size: int, rng: np.random.Generator) -> Ints:
        rows = np.flatnonzero(self.in_target)
        if np.ptp(self.sample_weight[rows]) == 0:
            return rng.choice(rows, size, replace=False)
        # Systematic sampling in a random order takes each row with a chance in proportion to its weight.
        rows = rng.permutation(rows)
        ends = np.cumsum(self.target_law[rows]) * size
        return rows[np.searchsorted(ends[:-1], rng.random() + np.arange(size), side="right")]


def by_domain(table: Table, column: str, values: Any, sample_weight: Floats) -> Partition:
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
    return _partition(
        f"{column} is {names}", np.isin(found.codes, codes), sample_weight, f"target={values!r}"
    )


def by_time(table: Table, column: str, cut: Any, sample_weight: Floats) -> Partition:
    """The target is the rows at or after the cut, which is a number or a date."""
    times, moment = (
        table.numbers(table.require(column, "time")),
        as_table({"cut": [cut]}, "cut").column("cut"),
    )
    if isinstance(moment, Categories):
        raise InputError(f"cut is {cut!r}. It must be a number, or a date such as 2024-07-01.")
    return _partition(f"{column} ≥ {cut}", times >= moment[0], sample_weight, f"cut={cut!r}")


def _partition(condition: str, in_target: Bools, sample_weight: Floats, argument: str) -> Partition:
    if in_target.all() or not in_target.any():
        raise InputError(
            f"{argument} puts {in_target.sum():,} of {len(in_target):,} rows in the target. "
            "Choose a value that leaves rows on both sides."
        )
    return Partition(f"the target is the rows where {condition}", in_target, sample_weight)


def by_tilt(table: Table, column: str, strength: float, sample_weight: Floats) -> Tilt:
    """The density ratio is ∝ exp(strength·u), for the row's quantile u in the column. A gap has u = ½."""
    if not isinstance(strength, Real) or not math.fabs(strength) <= STRONGEST:
        raise InputError(f"strength is {strength!r}. It must be a number from -{STRONGEST} to {STRONGEST}.")
    values = table.column(table.require(column, "tilt"))
    if isinstance(values, Categories):
        raise InputError(
            f"tilt is {column!r}, which holds categories. Name a column of numbers, or use it as domain=."
        )
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered, mass = values[order], np.append(0, np.cumsum(sample_weight[order]))
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        raise InputError(f"tilt is {column!r}, whose values are all alike. Name a column that varies.")
    ranks = mass[np.searchsorted(ordered, values)] + mass[np.searchsorted(ordered, values, side="right")]
    odds = np.exp(strength * np.where(np.isnan(values), 0.5, ranks / (2 * mass[-1])))
    total = (odds * sample_weight).sum()
    description = f"the target is tilted along {column} with strength {strength:g}"
    return Tilt(description, odds * sample_weight / total, odds / total * sample_weight.sum())
