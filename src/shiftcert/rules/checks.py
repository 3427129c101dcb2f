"""Mistakes in scores that can be seen, and that would otherwise give a useless or a false certificate."""

from collections.abc import Mapping, Sequence

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.data import Table
from shiftcert.errors import InputError

ROWS = 4000
FEWEST = 20
SURE = 5
"""Standard errors between a mistake and chance."""


def _spaced(n: int) -> Ints:
    return np.arange(0, n, 1 + n // ROWS)


def check_flags(column: str, scores: Floats, positive: Bools) -> None:
    """A higher score must speak for the positive class."""
    rows = _spaced(len(scores))
    scores, positive = scores[rows], positive[rows]
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if min(len(negatives), len(positives)) < FEWEST / 2:
        return
    beaten = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, side="right")
    area = beaten.mean() / (2 * len(negatives))
    if area < min(0.4, 0.5 - SURE * np.sqrt((1 / len(negatives) + 1 / len(positives)) / 12)):
        raise InputError(
            f"Column {column!r} points the wrong way: positive rows score lower than the others "
            f"(AUC {area:.2f}). If low scores are the bad ones, as with an anomaly detector's "
            "decision_function or score_samples, pass minus the score, in every table. If not, use the score "
            "of the positive class, or name the right class with positive= (--positive)."
        )


def check_class_columns(columns: Mapping[str, str], table: Table) -> None:
    """A column such as score_version fits the pattern of class scores, and would join every set."""
    scores = table.take(_spaced(len(table))).matrix(columns.values())
    if len(columns) < 3 or len(scores) < FEWEST:
        return
    whole = (scores == scores.round()).all(axis=0)
    totals = scores.sum(axis=1, dtype=float)
    for name, column, odd in zip(columns.values(), scores.T, whole, strict=True):
        # The others are probabilities that need no more classes, or are fine where this one is a code.
        complete = np.allclose(totals - column, 1, atol=0.01) and column.mean() > 0.05
        if complete or (odd and 2 * whole.sum() < len(columns) and column.min() >= 1):
            raise InputError(
                f"Column {name!r} fits the pattern of the class scores, but does not look like one of them. "
                "Rename it or drop it, or give a pattern that fits the classes alone."
            )


def check_classes(columns: Sequence[str], classes: Sequence[str], table: Table, truth: Ints) -> None:
    """Each class column must speak for the class that it is named after."""
    rows = _spaced(len(truth))
    scores, truth = table.take(rows).matrix(columns), truth[rows]
    top, usual = scores.argmax(axis=1), {}
    for index in np.flatnonzero(np.bincount(truth) >= FEWEST).tolist():
        votes = np.bincount(top[truth == index])
        if votes.max() > 0.6 * votes.sum():
            usual[index] = int(votes.argmax())
    for index, voted in usual.items():
        # A weak model sends rare classes to a common one, whose own rows it gets right. A mix-up does not.
        if voted != index and usual.get(voted, voted) != voted:
            raise InputError(
                f"Rows labelled {classes[index]!r} mostly score highest in {columns[voted]!r}, "
                f"and rows labelled {classes[voted]!r} do not. The class columns seem to be in another "
                "order than their names, or to point the wrong way. Name them after the model's own classes."
            )
    own = scores[np.arange(len(truth)), truth][:, None]
    lead = np.sign(own - scores).mean(axis=1)
    if len(lead) >= FEWEST and lead.mean() < min(-0.2, -SURE * lead.std() / np.sqrt(len(lead))):
        raise InputError(
            f"The scores in {columns[0]!r} and its fellows point the wrong way: the true class "
            "mostly scores lower than the others. A higher score must mean a likelier class."
        )
