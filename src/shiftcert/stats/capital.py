"""Tests by betting. Under the null a gambler's capital is a supermartingale, so it seldom grows large."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Floats, Ints
from shiftcert.errors import InputError
from shiftcert.stats._checks import FloatOrFloats, check_delta, check_finite, sample, unit_sample, unwrap

_PIECE = 2**14  # values handled at once, so that the temporaries stay in cache


@dataclass(frozen=True)
class _Strategy:
    """Bets of min(cap, √(2·log(1/δ)/(n·σ̂²))), where σ̂² is a running variance that starts from a prior."""

    cap: float
    prior_mean: float
    prior_variance: float
    opening_variance: float  # σ̂² for the first bet


_TWO_SIDED = _Strategy(cap=1.0, prior_mean=0.5, prior_variance=0.25, opening_variance=0.25)
# With no lower bound there is no prior scale: sit out the first round, and measure from the upper bound.
_ONE_SIDED = _Strategy(cap=0.9, prior_mean=0.0, prior_variance=1e-300, opening_variance=math.inf)


def wsr(
    values: ArrayLike,
    level: float,
    lower: float = 0.0,
    upper: float = 1.0,
    *,
    delta: float = 0.05,
    permutations: int = 1,
    rng: np.random.Generator | None = None,
    stop_below: float = 0.0,
    horizon: int | None = None,
) -> FloatOrFloats:
    """The Waudby-Smith–Ramdas p-value for values in [lower, upper].

    After rescaling to [0, 1], p = 1 / max_i Π_{j≤i} (1 − ν_j·(x_j − level)), with bets
    ν_j = min(1, √(2·log(1/δ)/(n·σ̂²))) from the variance σ̂² of the values before j.
    Source: Almeida et al., Theorem 8.

    Args:
        delta: The error rate that the bets are tuned for. The p-value is valid at every other too.
        permutations: How many shuffles to average. An average of capitals is no martingale, so its running
            maximum is not valid. Instead each capital is stopped at 2/δ, and p is one over the mean end
            value: never below δ/2, and at most δ once half the shuffles get there.
        rng: Shuffles the values. Without it they are read as given, so their order must be random already.
        stop_below: Stop reading a candidate once its p-value is this small. The result is then an upper
            bound on the full p-value, and at most `stop_below`.
        horizon: The n that the bets are tuned for, if the values are only the first of so many. The result is
            then an upper bound on the p-value of them all.

    >>> wsr([0, 0, 0, 1] * 100, 0.35) < 0.05
    True
    """
    check_delta(delta)
    if not isinstance(permutations, int | np.integer) or permutations < 1:
        raise InputError(f"permutations is {permutations}, but must be a whole number of at least 1.")
    if permutations > 1 and rng is None:
        raise InputError(f"permutations is {permutations}, which needs rng=np.random.default_rng(seed).")
    losses, alpha = unit_sample(values, level, lower, upper)

    def play(stop: float) -> tuple[Floats, Floats]:
        dealt = losses if rng is None else losses.take(rng.permutation(losses.shape[-1]), axis=-1)
        return _log_capital(dealt, alpha, _TWO_SIDED, delta, stop, horizon)

    if permutations == 1:
        return unwrap(np.exp(-play(stop_below)[0]))
    # Dropping the overshoot past the goal is what keeps the p-value monotone in the level.
    goal = -math.log(delta / 2)
    games = (play(delta / 2) for _ in range(permutations))
    capital = sum(np.exp(np.where(peak >= goal, goal, end)) for peak, end in games) / permutations
    return unwrap(1 / np.maximum(capital, 1))


def betting(
    values: ArrayLike,
    level: float,
    upper: float = 1.0,
    *,
    delta: float = 0.05,
    stop_below: float = 0.0,
    horizon: int | None = None,
) -> FloatOrFloats:
    """The one-sided form of `wsr`, for values that are at most `upper` and have no lower bound.

    p = 1 / max_i Π_{j≤i} (1 − ν_j·(x_j − level)), with ν_j = min(0.9/(upper − level), √(2·log(1/δ)/(n·σ̂²))).
    The values are read as given, so their order must be random. The options are as in `wsr`.
    Source: Waudby-Smith and Ramdas (2024), by way of Almeida et al., Theorem 8.

    >>> betting([-3, 0, 0, 1] * 100, 0.0) < 0.05
    True
    """
    check_delta(delta)
    check_finite(upper=upper)
    array = sample(values, level, upper=upper)
    if level >= upper:  # any value below the level refutes the null
        return unwrap((array >= level).all(axis=-1))
    with np.errstate(over="ignore"):  # raising a value can only cost capital, and keeps its square finite
        scaled = np.maximum((array - upper) / (upper - level), -1e140)
    return unwrap(np.exp(-_log_capital(scaled, -1.0, _ONE_SIDED, delta, stop_below, horizon)[0]))


def _log_capital(
    values: Floats, level: float, strategy: _Strategy, delta: float, stop_below: float, horizon: int | None
) -> tuple[Floats, Floats]:
    """Each candidate's highest and last log capital. It leaves the game once 1/capital ≤ `stop_below`."""
    rows = np.atleast_2d(values)
    k, n = rows.shape
    goal = -math.log(stop_below) if stop_below > 0 else math.inf
    peak, capital = np.zeros(k), np.zeros(k)
    total, squares = np.full(k, strategy.prior_mean), np.full(k, strategy.prior_variance)
    variance = np.full(k, strategy.opening_variance)
    playing, start = np.arange(k), 0
    while start < n and playing.size:
        stop = min(start + max(_PIECE // playing.size, 64), n)
        x, share = rows[playing, start:stop], 1 / np.arange(start + 2.0, stop + 2.0)
        mean = _accumulate(x.copy(), total, playing) * share
        after = _accumulate(np.square(x - mean), squares, playing) * share
        before = np.concatenate([variance[playing, None], after[:, :-1]], axis=1)
        variance[playing] = after[:, -1]
        with np.errstate(divide="ignore", over="ignore"):  # all can be staked, and lost
            bets = np.minimum(np.sqrt(-2 * math.log(delta) / (horizon or n) / before), strategy.cap)
            path = _accumulate(np.log(1 + bets * (level - x)), capital, playing)
        peak[playing] = np.maximum(peak[playing], path.max(axis=1))
        playing, start = playing[peak[playing] <= goal + 1e-12], stop
    return peak.reshape(values.shape[:-1]), capital.reshape(values.shape[:-1])


def _accumulate(terms: Floats, carried: Floats, rows: Ints) -> Floats:
    """Turn `terms` into running sums that continue from `carried[rows]`, and carry the last ones on."""
    terms[:, 0] += carried[rows]
    np.cumsum(terms, axis=1, out=terms)
    carried[rows] = terms[:, -1]
    return terms
