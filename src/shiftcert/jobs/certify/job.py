"""A certification's inputs, once they are read and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.methods import Method
from shiftcert.rules import Constraint, Labels, Losses, Rule, Scored, Value
from shiftcert.rules.groups import ByValue, Groups, WithinClass, WithinGroup
from shiftcert.settings import Settings
from shiftcert.weights.pair import Pair

CAPACITY_SHARE = 0.1
"""The share of δ for limits that need no labels, and so have rows to spare."""
RESAMPLED_ROWS, RESAMPLED_CELLS = 20_000, 2_000_000


@dataclass(frozen=True)
class Side:
    """One table, with its scores and each row's group."""

    table: Table
    scored: Scored
    groups: Groups
    _losses: dict[Constraint, tuple[Floats, Losses]] = field(default_factory=dict)
    _shares: dict[Value, Floats] = field(default_factory=dict)

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        """The losses of all rows. Every group asks for the same ones."""
        if constraint not in self._losses or self._losses[constraint][0] is not grid:
            self._losses[constraint] = grid, self.scored.losses(constraint, grid)
        return self._losses[constraint][1]

    def shares(self, value: Value) -> Floats:
        if value not in self._shares:
            self._shares[value] = value.shares(self.table)
        return self._shares[value]


@dataclass(frozen=True)
class Goal:
    """A constraint, within one group if there are groups. `key` is the group's canonical name."""

    constraint: Constraint
    key: str | None = None
    group: str | None = None

    def __str__(self) -> str:
        return f"{self.constraint}" + ("" if self.group is None else f" in group {self.group!r}")


def goals_of(wanted: Sequence[Constraint], groups: Mapping[str, str]) -> tuple[list[Goal], list[Goal]]:
    """Each constraint in each group, as the `goals` and `capacities` of a job."""
    found = [Goal(each, *group) for group in groups.items() or [(None, None)] for each in wanted]
    limits = [goal for goal in found if goal.constraint.risk.capacity]
    return [goal for goal in found if not goal.constraint.risk.capacity], limits


@dataclass(frozen=True)
class Job:
    settings: Settings
    method: Method
    rule: Rule
    goals: list[Goal]
    source: Side
    target: Side | None
    pair: Pair | None
    by_class: bool
    value: Value | None = None
    capacities: Sequence[Goal] = ()
    """The limits on the rule's own price. They need no labels, so they are not among the `goals`."""

    @property
    def labels(self) -> Labels:
        return Labels(self.settings.label, self.settings.positive)

    @property
    def claims(self) -> list[Goal]:
        return [*self.goals, *self.capacities]

    @property
    def served(self) -> Side:
        return self.target or self.source

    def serving(self, weights: Floats) -> "Job":
        """With a target for the prices. If it has none, rows taken at even steps of weight stand in."""
        if self.target is not None or np.ptp(weights) == 0 or not self.rule.columns:
            return self
        size = min(RESAMPLED_ROWS, max(RESAMPLED_CELLS // len(self.rule.columns), 500))
        rows = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(size) + 0.5) / size)
        table, groups = self.source.table.take(rows), self.source.groups
        side = Side(table, self.rule.read(table, None), replace(groups, codes=groups.codes[rows]))
        return replace(self, target=side)

    def families(self) -> list[list[Goal]]:
        """The goals that share a threshold: for each of the `decisions`, those of each threshold in turn."""
        return [
            [goal for goal in goals if self.rule.threshold_of(goal.constraint) == index]
            for goals in self.decisions()
            for index in range(len(self.rule.threshold_names))
        ]

    @property
    def family_delta(self) -> float:
        """The families share δ equally."""
        return self.settings.delta * (1 - CAPACITY_SHARE * bool(self.capacities)) / len(self.families())

    def decisions(self) -> list[list[Goal]]:
        """The goals that one rule serves: all of them, or those of each group."""
        if not self.settings.per_group:
            return [self.goals]
        return [list(goals) for _, goals in groupby(self.goals, key=lambda goal: goal.key)]

    def losses(self, side: Side, goal: Goal, grid: Floats) -> Losses:
        """A goal's losses on one table."""
        return self.within_group(self.plain_losses(side, goal, grid), side, goal)

    def plain_losses(self, side: Side, goal: Goal, grid: Floats) -> Losses:
        """The part that depends on the label, to which the label model and the margins apply."""
        if goal.key is None or not self.by_class:
            return side.losses(goal.constraint, grid)
        own = side.scored.class_losses(goal.constraint, grid, goal.key)
        return own or WithinClass(side.losses(goal.constraint, grid), side.groups.member(goal.key))

    def within_group(self, losses: Losses, side: Side, goal: Goal) -> Losses:
        """The part that a row's own columns decide: its group, and its value."""
        if self.value and goal.constraint.value:
            losses = ByValue(losses, side.shares(self.value), side.scored.at_risk(goal.constraint))
        return (
            losses if goal.key is None or self.by_class else WithinGroup(losses, side.groups.member(goal.key))
        )
