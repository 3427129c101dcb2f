"""Decision rules and their risks."""

from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import Block, Choice, Labels, Losses, Request, Rule, Scored
from shiftcert.rules.boxes import Box
from shiftcert.rules.custom import Custom
from shiftcert.rules.flags import Flag
from shiftcert.rules.intervals import Interval
from shiftcert.rules.risks import Constraint, Loss, constraints
from shiftcert.rules.sets import MultiLabel, Selective, Sets
from shiftcert.rules.triage import Triage
from shiftcert.rules.values import Value

__all__ = [
    "RULES",
    "Block",
    "Choice",
    "Constraint",
    "Labels",
    "Loss",
    "Losses",
    "Request",
    "Rule",
    "Scored",
    "Value",
    "constraints",
    "rule_for",
]

RULES: dict[str, type[Rule]] = {
    rule.kind: rule for rule in (Flag, Triage, Sets, MultiLabel, Selective, Interval, Box, Custom)
}


def rule_for(source: Table, request: Request) -> Rule:
    """The rule that the requested risks are about."""
    first = request.constraints[0]
    kind, score = RULES[first.risk.rule], request.score[0] if request.score else ""
    if request.rule == Triage.kind and kind is Flag:
        kind = Triage
    elif request.rule not in (None, kind.kind):
        raise InputError(
            f"rule={request.rule!r} does not go with {first.name}. The risks say which rule is meant, so "
            "leave it out. The one choice is rule='triage', for risks such as fpr and fnr."
        )
    elif any(each.risk.capacity for each in request.constraints):
        raise InputError("review_rate needs rule='triage' (--rule triage), which sends rows to review.")
    if request.nonempty and kind not in (Sets, MultiLabel):
        raise InputError("nonempty is about prediction sets, so it needs miscoverage or multilabel_fnr.")
    if kind is Interval and not source.find(score) and ("*" in score or source.match(score)):
        kind = Box
    return kind.of(source, request)
