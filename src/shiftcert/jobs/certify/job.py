"""A certification's inputs, once they are read and checked."""

from dataclasses import dataclass, field
from itertools import groupby

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.methods import Method
from shiftcert.rules import Constraint, Labels, Losses, Rule, Scored
from shiftcert.rules.groups import Groups, WithinClass, WithinGroup
from shiftcert.settings import Settings
from shiftcert.weights.pair import Pair


@dataclass(frozen=True)
class Side:
    """One table, with its scores and each row's group."""

    table: Table
    scored: Scored
    groups: Groups
    _losses: dict[Constraint, tuple[Floats, Losses]] = field(default_factory=dict)

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        """The losses of all rows. Every group asks for the same ones."""
        if constraint not in self._losses or self._losses[constraint][0] is not grid:
            self._losses[constraint] = grid, self.scored.losses(constraint, grid)
        return self._losses[constraint][1]


@dataclass(frozen=True)
class Goal:
    """A constraint, within one group if there are groups. `key` is the group's canonical name."""

    constraint: Constraint
    key: str | None = None
    group: str | None = None

    def __str__(self) -> str:
        return f"{self.constraint}" + ("" if self.group is None else f" in group {self.group!r}")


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

    @property
    def labels(self) -> Labels:
        return Labels(self.settings.label, self.settings.positive)

    def families(self) -> list[list[Goal]]:
        """The goals that share a threshold."""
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
        """The part that a row's own columns decide."""
        return (
            losses if goal.key is None or self.by_class else WithinGroup(losses, side.groups.member(goal.key))
        )
