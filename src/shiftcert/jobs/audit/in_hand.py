"""Target rows that are labelled already, and are said to be a uniform random sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import kolmogorov

from shiftcert._arrays import Floats, Ints
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.jobs.audit.labels import filled

SURE = 1e-4


def labelled_rows(labelled: Any, target: Table, columns: Sequence[str]) -> Ints:
    """Positions in the user's table and order. `True` means the rows whose labels are filled in."""
    if labelled is True:
        rows = (
            np.asarray(target.row_numbers)[filled(target, [target.require(n, "label") for n in columns])] - 1
        )
    else:
        rows = np.asarray(labelled)
        if rows.dtype == bool and rows.shape == (target.total_rows,):
            rows = np.flatnonzero(rows)
        whole = rows.ndim == 1 and rows.dtype.kind in "iu" and len(np.unique(rows)) == len(rows)
        if not whole or (len(rows) and not 0 <= rows.min() <= rows.max() < target.total_rows):
            raise InputError(
                "labelled must be True, or distinct positions of target rows from 0 to "
                f"{target.total_rows - 1:,}. If the labelled rows are in a table of their own, add to it "
                "the unlabelled rows with blank labels."
            )
    if not np.isin(rows + 1, target.row_numbers).any():
        raise InputError(
            "No target row is labelled. Leave labelled= (--labelled) out, and the audit chooses some."
        )
    return rows.astype(np.intp)


def check_uniform(scores: Floats, labelled: Ints) -> None:
    """The Kolmogorov–Smirnov test of the labelled rows' top scores against the others'."""
    if scores.size == 0 or len(labelled) == len(scores):
        return
    top = scores.reshape(len(scores), -1).max(axis=1)
    own, rest = np.sort(top[labelled]), np.sort(np.delete(top, labelled))
    gap = max(
        np.abs(
            np.searchsorted(own, own, side) / len(own) - np.searchsorted(rest, own, side) / len(rest)
        ).max()
        for side in ("left", "right")
    )
    if kolmogorov(gap * np.sqrt(len(own) * len(rest) / len(top))) < SURE:
        raise InputError(
            "The labelled rows are no uniform sample of the target: their scores differ from the other rows' "
            f"(by {gap:.0%} in distribution), as when only flagged rows were reviewed. Leave labelled= "
            "(--labelled) out, and the audit chooses rows with known chances."
        )
