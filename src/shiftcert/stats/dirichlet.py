"""Gaffke's test: how often a Dirichlet-weighted mean of the sample and its upper bound reaches the level."""

import math

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Floats
from shiftcert.stats._checks import FloatOrFloats, check_finite, in_range, sample, unwrap
from shiftcert.stats._contour import exponential_sum_tail


def gaffke(values: ArrayLike, level: float, upper: float = 1.0) -> FloatOrFloats:
    """Gaffke's p-value for independent values that are at most `upper`. No lower bound is needed.

    With E_0 … E_n independent Exp(1),

        p = P((upper − level)·E_0 + Σ (x_i − level)·E_i ≥ 0).

    It is valid at every n, ignores order, equals `clopper_pearson` on 0/1 values and approaches `normal`
    as n grows. It is computed without simulation, to a relative error below 1e-9.
    Source of its validity: Vlassis and Thomas, arXiv:2607.08415 (a preprint).

    >>> round(gaffke([0.0] * 59, 0.05), 4)
    0.0485
    """
    check_finite(upper=upper)
    array = sample(values, level, upper=upper)
    if level >= upper or array.size == 0:  # any value below the level refutes the null
        return unwrap((array >= level).all(axis=-1))
    return _tails(array, level, upper)


def bayesian_bootstrap(values: ArrayLike, level: float, extra: float) -> FloatOrFloats:
    """Gaffke's formula with any `extra` value in place of the upper bound. It is valid only as n grows.

    For values with cumulants κ₂ and κ₃, an `extra` that lies κ₃/(2·κ₂) above the level makes it accurate to
    second order, like the mid-p test on values of 0 or 1.

    >>> round(bayesian_bootstrap([0.0] * 59, 0.05, 0.5), 4)
    0.002
    """
    check_finite(extra=extra)
    return _tails(sample(values, level), level, extra)


def _tails(array: Floats, level: float, extra: float) -> FloatOrFloats:
    p = [
        exponential_sum_tail(_relative(row, level, extra)) if extra > level or (row > level).any() else 0.0
        for row in np.atleast_2d(array)
    ]
    return unwrap(np.reshape(p, array.shape[:-1]))


def _relative(values: Floats, level: float, extra: float) -> Floats:
    """The coefficients of E_0 … E_n, divided by the largest."""
    coefficients = np.empty(len(values) + 1)
    coefficients[0] = extra - level
    np.subtract(values, level, out=coefficients[1:])
    with np.errstate(over="ignore"):
        coefficients /= coefficients.max()
    return coefficients


def gaffke_bounds(
    total: ArrayLike, sum_of_squares: ArrayLike, n: ArrayLike, upper: ArrayLike
) -> tuple[Floats, Floats]:
    """Bounds `low ≤ gaffke(units, 0, upper) ≤ high` from two sums of the n units, broadcast over candidates.

    `total` is their sum, and `sum_of_squares` may be any upper bound on theirs, even infinity.

    `high` is Chernoff's bound min_θ Π 1/(1 − θ·v) for the worst units with these sums. As −log(1 − θ·v) has a
    positive third derivative, those take two values, one of them `upper` (as in Bennett's inequality).
    `low` is 1/e if total + upper ≥ 0, since a log-concave law has that much mass above its mean, else 0.

    >>> low, high = gaffke_bounds([-100.0, 5.0], 400.0, 2000, 1.0)
    >>> (high < 0.05).tolist(), (low > 0.05).tolist()
    ([True, False], [False, True])
    """
    from scipy.special import xlog1py

    sums, bound = in_range("total", total, -math.inf, math.inf), in_range("upper", upper, -math.inf, math.inf)
    count = in_range("n", n, 0, math.inf)
    squares = np.asarray(sum_of_squares, dtype=np.float64)
    with np.errstate(all="ignore"):  # whatever overflows ends as NaN, and then as the trivial bound
        mean = sums / bound / count  # from here on, in units of `upper`
        second_moment = np.maximum(squares, np.finfo(float).tiny) / bound / bound / count
        variance = second_moment * (1 + 1e-12) - mean**2
        variance = np.where(variance >= 0, variance, np.nan)  # no units have such sums
        depth = variance / (1 - mean) - mean  # the two values are 1 and −depth
        on_top = 1 + count * variance / (variance + (1 - mean) ** 2)
        below = count / (1 + variance / (1 - mean) ** 2)
        theta = -(count * mean + 1) / ((count + 1) * depth)
        exponent = -xlog1py(on_top, -theta) - xlog1py(below, theta * depth)
        chernoff = np.fmin(np.exp(exponent * (1 - 1e-9)), 1)
    refuted = (bound <= 0) & (sums < 0)
    undecided = (sums >= -bound) | (count == 0)
    high = np.where(refuted, 0.0, np.where(undecided, 1.0, chernoff))
    return np.where(undecided & ~refuted, 1 / math.e, np.zeros_like(high)), high
