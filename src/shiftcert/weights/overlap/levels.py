"""Target rows in groups that the source lacks: categories, recurring numbers and pairs of categories."""

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints


def missed_values(ranks: Ints, n_source: int, chance: Floats) -> Ints:
    """The rows of each value that the source lacks, although it should have several rows of it."""
    surprise = np.bincount(ranks, -np.log1p(-chance))
    surprise[ranks[:n_source]] = 0
    return np.flatnonzero(surprise[ranks] > 7 + np.log(len(surprise)))


def unseen_rows(groups: Ints, n_source: int, chance: Floats, taken: Bools, doubt: float) -> Ints:
    """Rows in unseen groups, and not yet `taken`, if they exceed chance by `doubt` standard errors.

    Under overlap, as many rows fall in unseen groups as the source rows that are alone in theirs stand for
    (Good and Turing). That many stay covered, from the rarest groups. Of a column of ids, none do.
    """
    seen = np.bincount(groups[:n_source], minlength=groups.max() + 1).take(groups)
    rows = np.flatnonzero((seen == 0) & ~taken)
    if doubt == 0 and len(rows) > (len(groups) - n_source) / 2:
        return rows
    odds, sizes = 1 / chance[:n_source][seen[:n_source] == 1] - 1, np.bincount(groups[rows])
    excess = len(rows) - odds.sum()
    if excess < max(1, doubt * np.sqrt(odds @ odds + np.sum(1 / chance[rows]))):
        return rows[:0]
    spare = min(np.sqrt(odds @ odds + sizes @ sizes), odds.sum()) if doubt else 0
    return rows[np.argsort(-sizes[groups[rows]], kind="stable")][: int(excess + spare)]


def lone_rows(groups: Ints, n_source: int) -> int:
    """The source rows that are alone in their group."""
    return int(np.count_nonzero(np.bincount(groups[:n_source]) == 1))
