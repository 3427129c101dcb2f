"""Decision rules and their risks."""

from shiftcert.data import Table
from shiftcert.rules.base import Block, Labels, Losses, Request, Rule, Scored
from shiftcert.rules.custom import Custom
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
    "Request",
    "Rule",
    "Scored",
    "constraints",
    "rule_for",
]

RULES: dict[str, type[Rule]] = {
    rule.kind: rule for rule in (Flag, Sets, MultiLabel, Selective, Interval, Custom)
}


def rule_for(source: Table, request: Request) -> Rule:
    """The rule that the requested risks are about."""
    return RULES[request.constraints[0].risk.rule].of(source, request)
