"""An audit's tables and options, read and checked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from shiftcert.certificate.scores import check_scale
from shiftcert.data import Table, as_table
from shiftcert.data.categories import Text
from shiftcert.errors import InputError
from shiftcert.jobs.certify import groups
from shiftcert.jobs.certify.identifiers import names_units, unit_advice
from shiftcert.jobs.certify.job import Job, Side, goals_of
from shiftcert.jobs.certify.method import OPTIONS
from shiftcert.jobs.certify.mistakes import check_distinct
from shiftcert.jobs.certify.reading import wanted_by
from shiftcert.jobs.certify.units import one_row_per_unit
from shiftcert.methods import METHODS
from shiftcert.records import Rows
from shiftcert.rules import Labels, Loss, Rule, Value
from shiftcert.rules.custom import loss_columns
from shiftcert.settings import Settings

ABOUT_THE_SHIFT = frozenset(
    {"weights", "weight_bound", "weight_model", "weight_margin", "label_margin", "drift", "domain", "method"}
).union(*OPTIONS.values())


def settings_of(options: Mapping[str, Any]) -> Settings:
    settings = Settings.of(options)
    if odd := sorted(settings.chosen.keys() & ABOUT_THE_SHIFT):
        raise InputError(
            f"An audit has its own test and assumes nothing about the shift, so it has no option {odd[0]}."
        )
    if settings.selection in ("split", "root"):
        raise InputError(f"selection={settings.selection!r} does not go with an audit. Leave it out.")
    for loss in own_losses(settings):
        if not all(
            each is None or isinstance(each, str) or callable(each) for each in (loss.values, loss.event)
        ):
            raise InputError(
                f"The loss {loss.name!r} is an array, which says nothing about the rows that an audit will "
                "choose. Give it as a function of the labelled rows, or as a pattern of columns."
            )
    return settings


def own_losses(settings: Settings) -> list[Loss]:
    return [each.custom for each in wanted_by(settings) if each.custom]


def read_target(data: Any, settings: Settings, whole: bool) -> Table:
    if data is None:
        raise InputError("An audit chooses rows of the target, so it needs a target table.")
    most = None if whole else settings.max_target_rows
    table = as_table(data, "target", max_rows=most, seed=settings.seed, **settings.dialect)
    return one_row_per_unit(table, settings.unit, settings.seed)


def source_fault(rule: Rule, source: Side, target: Table, settings: Settings, same: bool) -> str | None:
    """Why the source would mislead the design, if it plainly would."""
    try:
        check_distinct(source.table, target, rule, same)
    except InputError:
        return "It holds the target's own rows."
    try:
        check_scale(rule, target, source.table)
        rule.check(source.scored, source.table, Labels(settings.label, settings.positive))
    except InputError as error:
        return str(error)
    return None


def by_class(settings: Settings) -> bool:
    return groups.are_classes(settings.by_columns, settings.label)


def side_of(table: Table, rule: Rule, settings: Settings, labels: Labels | None = None) -> Side:
    hidden = labels is None and by_class(settings)
    return Side(table, rule.read(table, labels), groups.row_groups(table, None if hidden else settings.by))


def group_names(rule: Rule, source: Table | None, target: Table, settings: Settings) -> dict[str, str]:
    if not by_class(settings):
        return groups.named_groups(target, settings.by)
    if source is None:
        raise InputError(
            f"by={settings.by!r} groups the rows by class, so it needs a source that shows the classes."
        )
    return groups.class_groups(source, rule, settings.label, settings.per_group)


def job_of(
    settings: Settings,
    rule: Rule,
    named: Mapping[str, str],
    labelled: Side,
    target: Side,
    value: Value | None,
) -> Job:
    """The labelled rows take the source's place. No method is applied to them."""
    goals, capacities = goals_of(wanted_by(settings), named)
    return Job(
        settings, METHODS["ltt"](), rule, goals, labelled, target, None, by_class(settings), value, capacities
    )


def label_columns(rule: Rule, source: Table | None, target: Table, settings: Settings) -> list[str]:
    """The columns that a labeller fills in. Without a source, they are named after the scores."""
    like = with_label_names(target, settings.label, settings.score) if source is None else source
    found = rule.label_columns(like, settings.label)
    for loss in own_losses(settings):
        if isinstance(loss.values, str):
            if source is None:
                raise InputError(
                    f"The loss {loss.name!r} is given as columns, so it needs a source that has them."
                )
            found = [name for name in found if name in settings.by_columns] + loss_columns(
                source, loss.values
            )
        if isinstance(loss.event, str) and not (target.find(loss.event) or target.match(loss.event)):
            found += loss_columns(like, loss.event)
    if not found:
        raise InputError(
            f"The source has no column {settings.label!r}. Name the one to fill in with label= (--label)."
        )
    return list(dict.fromkeys(found))


def with_label_names(table: Table, label: str, score: Any) -> Table:
    """A stand-in for a labelled table: the label, and a label for each class of the scores."""
    pattern, scores = (
        each if "*" in each else f"{each}_*" for each in (label, score if isinstance(score, str) else "")
    )
    names = [label, *(pattern.replace("*", name) for name in table.match(scores))]
    return as_table({name: [0] for name in names if "*" not in name} or {"": [0]}, "labels")


def clusters(source: Table | None, target: Table, settings: Settings) -> Iterator[str]:
    """Advice on each column that seems to name customers: text, or one that the user calls no feature."""
    if source is None or settings.unit is not None:
        return
    ignored = set(map(source.find, np.atleast_1d(settings.ignore).tolist()))
    for name in filter(target.find, readable_columns(source, but=[settings.label])):
        if (name in ignored or isinstance(source.reader(name).raw, Text)) and names_units(
            source, target, name
        ):
            yield unit_advice(name)


def readable_columns(table: Table, but: Sequence[str]) -> tuple[str, ...]:
    """The columns of single values."""
    skipped, found = {table.find(name) for name in but}, []
    for name in table.names:
        with suppress(InputError):
            if name not in skipped and table.reader(name).raw is not None:
                found.append(name)
    return tuple(found)


def fingerprint(table: Table, names: Sequence[str]) -> Rows:
    return Rows(len(table), table.total_rows, table.digest(names))
