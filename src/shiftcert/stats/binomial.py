"""The exact test and confidence bounds for 0/1 losses (Clopper and Pearson, 1934)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Floats
from shiftcert.errors import InputError
from shiftcert.stats._checks import FloatOrFloats, check_delta, check_finite, in_range, sample, unwrap


def clopper_pearson(values: ArrayLike, level: float) -> FloatOrFloats:
    """The exact p-value for 0/1 losses: P(Binomial(n, level) ≤ the number of losses).

    Source: Almeida et al., Theorem 3.

    >>> round(clopper_pearson([0] * 59, 0.05), 4)
    0.0485
    """
    array = sample(values, level, 0.0, 1.0)
    fractional = (array != 0) & (array != 1)
    if fractional.any():
        raise InputError(
            f"values holds {array[fractional][0]}, but the Clopper–Pearson test takes only 0 and 1. "
            "Use gaffke or wsr for other bounded losses."
        )
    return binomial_tail(np.count_nonzero(array, axis=-1), array.shape[-1], level)


def binomial_tail(count: ArrayLike, n: ArrayLike, level: ArrayLike) -> FloatOrFloats:
    """P(Binomial(n, level) ≤ count), broadcast over all three.

    >>> round(binomial_tail(4, 100, 0.085), 4)
    0.0658
    """
    from scipy.special import betaincc

    check_finite(level=float(np.abs(level).max(initial=0)))
    hits, misses = _split(count, n)
    tail = betaincc(hits + 1, np.maximum(misses, 1), np.clip(level, 0.0, 1.0))
    return unwrap(np.where(misses > 0, tail, 1.0))


def binomial_upper(count: ArrayLike, n: ArrayLike, delta: float) -> FloatOrFloats:
    """The 1 − δ upper confidence bound on a rate: the 1 − δ quantile of Beta(count + 1, n − count).

    >>> round(binomial_upper(0, 59, 0.05), 4)
    0.0495
    """
    from scipy.special import betainccinv

    check_delta(delta)
    hits, misses = _split(count, n)
    return unwrap(np.where(misses > 0, betainccinv(hits + 1, np.maximum(misses, 1), delta), 1.0))


def binomial_lower(count: ArrayLike, n: ArrayLike, delta: float) -> FloatOrFloats:
    """The 1 − δ lower confidence bound on a rate: the δ quantile of Beta(count, n − count + 1).

    >>> round(binomial_lower(59, 59, 0.05), 4)
    0.9505
    """
    from scipy.special import betaincinv

    check_delta(delta)
    hits, misses = _split(count, n)
    return unwrap(np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, delta), 0.0))


def _split(count: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
    hits, trials = np.broadcast_arrays(in_range("count", count, 0, math.inf), in_range("n", n, 0, math.inf))
    bad = (hits > trials) | (hits != np.floor(hits)) | (trials != np.floor(trials))
    if bad.any():
        raise InputError(
            f"count is {hits[bad][0]} and n is {trials[bad][0]}, but both must be whole, with count ≤ n."
        )
    return hits, trials - hits
