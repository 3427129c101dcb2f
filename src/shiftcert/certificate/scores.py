"""What the certified scores looked like, and whether later ones are on the same scale."""

import numpy as np

from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.records import ScoreProfile
from shiftcert.rules import Rule
from shiftcert.rules.checks import FEWEST, _spaced
from shiftcert.rules.flags import Flag
from shiftcert.rules.sets import Sets


def profile_scores(rule: Rule, source: Table, target: Table | None, label: str) -> ScoreProfile | None:
    if not rule.columns:
        return None
    scores = source.take(_spaced(len(source))).matrix(rule.columns)
    return ScoreProfile(tuple(np.quantile(scores, [0.01, 0.5, 0.99]).tolist()))


def _outside_unit_range(rule: Rule, table: Table) -> float:
    scores = table.matrix([table.require(name, "score") for name in rule.columns])[_spaced(len(table))]
    return float(np.mean(((scores < -0.01) | (scores > 1.01)).any(axis=1)))


def check_scale(rule: Rule, table: Table, source: Table | None = None) -> None:
    """Scores that are probabilities on one side must be so on the other."""
    if not isinstance(rule, Flag | Sets) or len(table) < FEWEST:
        return
    outside = _outside_unit_range(rule, table)
    if rule.probabilities and outside > 0.1:
        raise InputError(
            f"The source's scores lie in [0, 1], but {outside:.0%} of those in column {rule.columns[0]!r} "
            f"of the {table.role} do not. Score both with the same model, on the same scale."
        )
    if source is not None and outside == 0 and (before := _outside_unit_range(rule, source)) > 0.5:
        raise InputError(
            f"Column {rule.columns[0]!r} of the {table.role} lies in [0, 1], but {before:.0%} of the "
            "source's scores do not. Score both with the same model, on the same scale."
        )
