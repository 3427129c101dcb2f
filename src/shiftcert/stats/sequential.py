"""An anytime-valid test of "mean ≤ level" for losses in [0, 1] that arrive in batches.

A gambler starts with 1. Half is in play from the start, spread evenly over a few constant bets λ, and a row
multiplies the money on λ by 1 + λ·(loss − level). The other half is a reserve that is paid into play
between batches, so that a risk that rises late meets fresh money. Under the null the total is a
supermartingale, and by Ville's inequality it ever reaches 1/δ with probability at most δ. A batch enters
through a product over its rows, so their order does not count.
"""

import numpy as np
from scipy.special import expit, logit

from shiftcert._arrays import Floats

LOG_ODDS_RATIOS = 2.0 ** np.arange(-5, 3.5, 0.5)
"""Each bet is the best one if the odds of a loss have risen by one of these, from 3% to 3,000-fold."""


def bets(level: float) -> Floats:
    """Kelly's bet (p − level)/(level·(1 − level)) for each raised risk p. None can lose all of its money."""
    risks = expit(logit(level) + LOG_ODDS_RATIOS)
    return np.minimum((risks - level) / (1 - level), 0.99) / level


def reserve(rows: float) -> float:
    """The money not yet in play. It runs out slowly, so that the delay grows only as log(rows)."""
    return 0.5 * (1 + rows / 1000) ** -0.25


def opening_stakes() -> Floats:
    """The log of the money on each bet before the first batch."""
    return np.full(len(LOG_ODDS_RATIOS), np.log((1 - reserve(0)) / len(LOG_ODDS_RATIOS)))


def log_gains(excess: Floats, level: float) -> Floats:
    """Σ log(1 + λ·z) for each bet λ, where z is a row's loss − level, or 0 if the row does not count."""
    values, counts = np.unique(excess, return_counts=True)
    return np.log1p(bets(level)[:, None] * values) @ counts


def advance(stakes: Floats, gains: Floats, before: int, after: int) -> Floats:
    """The log stakes, along the last axis, once a batch takes the rows from `before` to `after`.

    The reserve pays only after the batch is settled, so no stake depends on the rows that it is placed on.

    >>> stakes = advance(opening_stakes(), log_gains(np.repeat([0.9, -0.1], [30, 70]), 0.1), 0, 100)
    >>> bool(log_capital(stakes, 100) > np.log(1 / 0.05))
    True
    """
    with np.errstate(divide="ignore"):
        payment = np.log((reserve(before) - reserve(after)) / len(LOG_ODDS_RATIOS))
    return np.logaddexp(stakes + gains, payment)


def log_capital(stakes: Floats, rows: int) -> Floats:
    """The log of all the money, in play and in reserve: an e-value against the null."""
    return np.logaddexp(np.logaddexp.reduce(stakes, axis=-1), np.log(reserve(rows)))
