"""Mistakes in scores that can be seen, and that would otherwise give a useless or a false certificate."""

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import Rule, Scored
from shiftcert.rules.flags import Flag
from shiftcert.rules.intervals import ScoredIntervals
from shiftcert.rules.sets import Sets

ROWS = 4000
FEWEST = 20
SURE = 5
"""Standard errors between a mistake and bad luck."""


def _spaced(n: int) -> Ints:
    return np.arange(0, n, 1 + n // ROWS)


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


def check_direction(rule: Rule, scored: Scored, table: Table, label: str) -> None:
    """A higher score must speak for a class, and each class column for the class that it is named after."""
    rows = _spaced(len(table))
    if isinstance(rule, Flag):
        _check_flags(rule.columns[0], scored.scores[rows], scored.truth[rows])
    elif isinstance(rule, Sets) and scored.truth.ndim == 1:
        scores = table.matrix(list(rule.columns))[rows]
        _check_classes(rule, scores, rule.true_classes(table, label)[rows])
    elif isinstance(scored, ScoredIntervals) and np.mean(scored.lower > scored.upper) > 0.5:
        raise InputError(
            f"Column {rule.columns[0]!r} is mostly above {rule.columns[1]!r}. Name the lower quantile first."
        )


def _check_flags(column: str, scores: Floats, positive: Bools) -> None:
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if min(len(negatives), len(positives)) < FEWEST / 2:
        return
    beaten = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, side="right")
    area = beaten.mean() / (2 * len(negatives))
    if area < min(0.4, 0.5 - SURE * np.sqrt((1 / len(negatives) + 1 / len(positives)) / 12)):
        raise InputError(
            f"Column {column!r} points the wrong way: positive rows score lower than the others "
            f"(AUC {area:.2f}). Use the score of the positive class, or name the right class with positive= "
            "(--positive)."
        )


def _check_classes(rule: Sets, scores: Floats, truth: Ints) -> None:
    top, usual = scores.argmax(axis=1), {}
    for index in np.flatnonzero(np.bincount(truth) >= FEWEST).tolist():
        votes = np.bincount(top[truth == index])
        if votes.max() > 0.6 * votes.sum():
            usual[index] = int(votes.argmax())
    for index, voted in usual.items():
        # A weak model sends rare classes to a common one, whose own rows it gets right. A mix-up does not.
        if voted != index and usual.get(voted, voted) != voted:
            raise InputError(
                f"Rows labelled {rule.classes[index]!r} mostly score highest in {rule.columns[voted]!r}, "
                f"and rows labelled {rule.classes[voted]!r} do not. The class columns seem to be in another "
                "order than their names, or to point the wrong way. Name them after the model's own classes."
            )
    own = scores[np.arange(len(truth)), truth][:, None]
    lead = np.sign(own - scores).mean(axis=1)
    if len(lead) >= FEWEST and lead.mean() < min(-0.2, -SURE * lead.std() / np.sqrt(len(lead))):
        raise InputError(
            f"The scores in {rule.columns[0]!r} and its fellows point the wrong way: the true class "
            "mostly scores lower than the others. A higher score must mean a likelier class."
        )
