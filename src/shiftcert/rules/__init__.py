"""Decision rules and their risks."""

from collections.abc import Sequence
from typing import Any

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import Block, Labels, Losses, Rule, Scored, class_columns
from shiftcert.rules.custom import Custom, custom_rule
from shiftcert.rules.flags import Flag
from shiftcert.rules.intervals import Interval
from shiftcert.rules.risks import Constraint, Loss, constraints
from shiftcert.rules.sets import MultiLabel, Selective, Sets

__all__ = [
    "RULES",
    "Block",
    "Constraint",
    "Labels",
    "Loss",
    "Losses",
    "Rule",
    "Scored",
    "constraints",
    "rule_for",
]

RULES: dict[str, type[Rule]] = {
    rule.kind: rule for rule in (Flag, Sets, MultiLabel, Selective, Interval, Custom)
}


def rule_for(
    wanted: Sequence[Constraint],
    source: Table,
    score: str | Sequence[str],
    spread: str | None,
    thresholds: Any,
) -> Rule:
    """The rule that these risks are about, on the source's columns."""
    kind, names = RULES[wanted[0].risk.rule], [score] if isinstance(score, str) else list(score)
    if spread is not None and kind is not Interval:
        raise InputError(f"spread={spread!r} scales an interval, so it needs the risk interval_miscoverage.")
    if not 1 <= len(names) <= (2 if kind is Interval else 1):
        raise InputError(
            f"score is {names}. Give one column or pattern, or for an interval two quantile columns."
        )
    if kind is Custom:
        return custom_rule(source, [each.custom for each in wanted if each.custom], thresholds)
    if kind is Interval:
        scale = [source.require(spread, "spread")] if spread else []
        return Interval((*(source.require(name, "score") for name in names), *scale), scaled=bool(spread))
    if issubclass(kind, Sets):
        found = class_columns(source, names[0], "score")
        scores = source.matrix(list(found.values()))
        return kind(tuple(found.values()), tuple(found), _probabilities(scores))
    column = source.require(names[0], "score")
    scores = source.numbers(column)
    return Flag((column,), _probabilities(scores))


def _probabilities(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1 + 1e-6)
