"""The edge: the user's tables and settings, read and checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert._random import stream
from shiftcert.certificate.scores import check_scale
from shiftcert.data import Table, as_table, canonical
from shiftcert.errors import InputError
from shiftcert.jobs.certify.features import pair_up
from shiftcert.methods import Method, method_for
from shiftcert.rules import Constraint, Labels, Losses, Request, Rule, Scored, constraints, rule_for
from shiftcert.rules.custom import loss_columns
from shiftcert.rules.groups import WithinClass, WithinGroup, WithMargin
from shiftcert.rules.sets import Sets
from shiftcert.settings import Settings
from shiftcert.weights.sample import Pair

MAX_GROUPS = 1_000
MAX_GROUPED_CELLS = 5 * 10**8
"""Groups × rows. Each group's evidence holds about 35 bytes for every row of both tables."""


@dataclass(frozen=True)
class Side:
    """One table, with its scores and the rows of each group."""

    table: Table
    scored: Scored
    members: dict[str, Bools]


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

    def families(self) -> list[list[Goal]]:
        """The goals that share a threshold."""
        if not self.settings.per_group:
            return [self.goals]
        return [list(goals) for _, goals in groupby(self.goals, key=lambda goal: goal.key)]

    def losses(self, side: Side, goal: Goal, grid: Floats) -> Losses:
        own = None
        if self.by_class and goal.key is not None:
            own = side.scored.class_losses(goal.constraint, grid, goal.key)
        losses = own or side.scored.losses(goal.constraint, grid)
        if goal.key is not None and own is None:
            losses = (WithinClass if self.by_class else WithinGroup)(losses, side.members[goal.key])
        return WithMargin(losses, self.settings.label_margin) if self.settings.label_margin else losses


def read_job(source_data: Any, target_data: Any, settings: Settings) -> Job:
    wanted = constraints(settings.at_most, settings.at_least)
    method = method_for(settings, has_target=target_data is not None)
    source = as_table(source_data, "source", **settings.dialect)
    target = None
    if target_data is not None:
        limits: dict[str, Any] = {"max_rows": settings.max_target_rows, "seed": settings.seed}
        target = as_table(target_data, "target", **settings.dialect, **limits)
    score = (settings.score,) if isinstance(settings.score, str) else tuple(settings.score)
    rule = rule_for(source, Request(wanted, score, settings.spread, settings.thresholds))
    if target is not None:
        _check_distinct(source, target, rule, same=source_data is target_data)
        check_scale(rule, target, source)
    if settings.unit is not None:
        source, target = _one_row_per_unit(source, target, settings, wanted)
    scored = rule.read(source, Labels(settings.label, settings.positive))
    rule.check(scored, source, Labels(settings.label, settings.positive))
    by_class = settings.by is not None and source.require(settings.by, "by") == source.find(settings.label)
    if by_class:
        groups = _classes(source, rule, settings)
    else:
        groups = _groups(target if target is not None and method.weighted else source, settings.by)
    _check_grouped(len(groups), len(source) + len(target or ()), settings.by)
    goals = [Goal(each, *group) for group in groups.items() or [(None, None)] for each in wanted]
    source_side = Side(source, scored, _members(source, settings.by, groups))
    if target is None:
        return Job(settings, method, rule, goals, source_side, None, None, by_class)
    target_side = Side(
        target, rule.read(target, None), _members(target, None if by_class else settings.by, groups)
    )
    pair = pair_up(source, target, _barred(source, rule, wanted, settings), settings, rule.columns)
    return Job(settings, method, rule, goals, source_side, target_side, pair, by_class)


def _check_distinct(source: Table, target: Table, rule: Rule, same: bool) -> None:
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


def _one_row_per_unit(
    source: Table, target: Table | None, settings: Settings, wanted: Sequence[Constraint]
) -> tuple[Table, Table | None]:
    """Rows of one customer are not independent, so one of them, drawn at random, stands for all."""
    for loss in (each.custom for each in wanted if each.custom):
        if not all(
            part is None or isinstance(part, str) or callable(part) for part in (loss.values, loss.event)
        ):
            raise InputError(
                f"With unit=, give the loss {loss.name!r} as a function or as columns of the source."
            )

    def thinned(table: Table) -> Table:
        units = table.categories(table.require(str(settings.unit), "unit")).codes
        order = stream(settings.seed, f"units of the {table.role}").permutation(len(table))
        return table.take(np.sort(order[np.unique(units[order], return_index=True)[1]]))

    return thinned(source), None if target is None else thinned(target)


def _classes(source: Table, rule: Rule, settings: Settings) -> dict[str, str]:
    """The true classes as groups. One threshold must also serve those that have scores but no rows."""
    if rule.kind == "multilabel" or (settings.per_group and rule.kind != "set"):
        raise InputError(
            "A row's class is unknown when it is decided, so only prediction sets can have a threshold "
            "per class. Leave per_group out, or group by another column."
        )
    scored = rule.classes if isinstance(rule, Sets) and not settings.per_group else ()
    return {canonical(name): name for name in scored} | _groups(source, settings.by)


def _groups(table: Table, by: str | None) -> dict[str, str]:
    """The groups of the population that the guarantee is about: canonical name → spelling."""
    if by is None:
        return {}
    found = table.categories(table.require(by, "by"))
    if len(found.levels) > MAX_GROUPS:
        raise InputError(
            f"by={by!r} has {len(found.levels):,} groups. The limit is {MAX_GROUPS:,}: bin it first."
        )
    return dict(zip(found.levels, found.spellings, strict=True))


def _check_grouped(groups: int, rows: int, by: str | None) -> None:
    if groups * rows > MAX_GROUPED_CELLS:
        raise InputError(
            f"by={by!r} has {groups:,} groups, and the tables have {rows:,} rows. The limit on their product "
            f"is {MAX_GROUPED_CELLS:,}: merge groups, or use fewer rows, as with max_target_rows=."
        )


def _members(table: Table, by: str | None, groups: dict[str, str]) -> dict[str, Bools]:
    if by is None or not table.find(by):
        return {key: np.zeros(len(table), dtype=bool) for key in groups}
    found = table.categories(table.require(by, "by"))
    code = {level: index for index, level in enumerate(found.levels)}
    return {key: found.codes == code.get(key, -2) for key in groups}


def _barred(source: Table, rule: Rule, wanted: Sequence[Constraint], settings: Settings) -> dict[str, str]:
    """The columns that may not be features, each with what it is."""
    barred = dict.fromkeys(rule.label_columns(source, settings.label), "the label")
    if settings.weights is not None:
        barred[source.require(settings.weights, "weights")] = "the known weights"
    if settings.unit is not None:
        barred[source.require(settings.unit, "unit")] = "the unit"
    for loss in (each.custom for each in wanted if each.custom and isinstance(each.custom.values, str)):
        barred |= dict.fromkeys(loss_columns(source, str(loss.values)), "a loss")
    return barred
