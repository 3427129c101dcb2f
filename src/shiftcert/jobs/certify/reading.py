"""The user's tables and settings, read and checked once."""

from collections.abc import Sequence
from typing import Any

from shiftcert.certificate.scores import check_scale
from shiftcert.data import Table, as_table
from shiftcert.errors import InputError
from shiftcert.jobs.certify import groups
from shiftcert.jobs.certify.features import pair_up, reserved_columns
from shiftcert.jobs.certify.job import Job, Side, goals_of
from shiftcert.jobs.certify.method import method_for
from shiftcert.jobs.certify.mistakes import check_copies, check_distinct
from shiftcert.jobs.certify.units import check_losses_follow_rows, one_row_per_unit
from shiftcert.jobs.certify.values import value_of
from shiftcert.rules import Constraint, Labels, Request, Rule, constraints, rule_for
from shiftcert.rules.custom import loss_columns
from shiftcert.settings import Settings, names_in


def wanted_by(settings: Settings) -> list[Constraint]:
    return constraints(settings.at_most, settings.at_least, settings.value, settings.value_cap)


def rule_on(table: Table, settings: Settings) -> Rule:
    wanted = wanted_by(settings)
    by_label = groups.are_classes(settings.by_columns, settings.label)
    if by_label and (limits := [each.name for each in wanted if each.risk.capacity]):
        raise InputError(f"{limits[0]} is tested without labels, so it cannot hold within each class.")
    score = names_in(settings.score)
    return rule_for(
        table, Request(wanted, score, settings.spread, settings.thresholds, settings.rule, settings.nonempty)
    )


def read_job(source_data: Any, target_data: Any, settings: Settings) -> Job:
    wanted = wanted_by(settings)
    method = method_for(settings, has_target=target_data is not None)
    rule, source, target = _tables(source_data, target_data, wanted, settings)

    labels = Labels(settings.label, settings.positive)
    scored = rule.read(source, labels)
    rule.check(scored, source, labels)
    check_copies(source, rule, rule.label_columns(source, settings.label))

    by, by_class = settings.by, groups.are_classes(settings.by_columns, settings.label)
    for name in settings.by_columns:
        source.require(name, "by")
    if by_class:
        named = groups.class_groups(source, rule, settings.label, settings.per_group)
    else:
        named = groups.named_groups(target if target is not None and method.weighted else source, by)
    groups.check_size(len(named), len(source) + len(target or ()), by)

    labelled, unlabelled, pair = Side(source, scored, groups.row_groups(source, by)), None, None
    if target is not None:
        unlabelled = Side(
            target, rule.read(target, None), groups.row_groups(target, None if by_class else by)
        )
        classes = () if rule.on_probabilities() is None else rule.columns
        pair = pair_up(source, target, _reserved(source, rule, wanted, settings), settings, classes)
        check_copies(target, rule, pair.names)
    goals, capacities = goals_of(wanted, named)
    value = value_of(settings, wanted, labelled, unlabelled if method.weighted else None)
    return Job(settings, method, rule, goals, labelled, unlabelled, pair, by_class, value, capacities)


def _tables(
    source_data: Any, target_data: Any, wanted: Sequence[Constraint], settings: Settings
) -> tuple[Rule, Table, Table | None]:
    """The rule, and the rows that will be used."""
    source, target = as_table(source_data, "source", **settings.dialect), None
    rule = rule_on(source, settings)
    if settings.unit is not None:
        check_losses_follow_rows(wanted)
    if target_data is not None:
        target = as_table(
            target_data, "target", max_rows=settings.max_target_rows, seed=settings.seed, **settings.dialect
        )
        check_distinct(source, target, rule, same=source_data is target_data)
        check_scale(rule, target, source)
        target = one_row_per_unit(target, settings.unit, settings.seed)
    return rule, one_row_per_unit(source, settings.unit, settings.seed), target


def _reserved(source: Table, rule: Rule, wanted: Sequence[Constraint], settings: Settings) -> dict[str, str]:
    found = reserved_columns(source, rule.label_columns(source, settings.label), settings)
    for loss in (each.custom for each in wanted if each.custom and isinstance(each.custom.values, str)):
        found |= dict.fromkeys(loss_columns(source, str(loss.values)), "a loss")
    return found
