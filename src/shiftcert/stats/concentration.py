"""P-values that read a sample through its mean and variance alone."""

import math

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Bools, Floats
from shiftcert.errors import InputError
from shiftcert.stats._checks import FloatOrFloats, check_finite, in_range, sample, unit_sample, unwrap
from shiftcert.stats.binomial import binomial_tail

_ROUNDING = 1e-13  # relative differences below this are noise from floating-point sums


def hoeffding_bentkus(
    values: ArrayLike, level: float, lower: float = 0.0, upper: float = 1.0
) -> FloatOrFloats:
    """The Hoeffding–Bentkus p-value for values in [lower, upper].

    With the mean R and the level α rescaled to [0, 1], and h the Bernoulli relative entropy,

        p = min(exp(−n·h(min(R, α), α)), e·P(Binomial(n, α) ≤ ⌈n·R⌉)).

    Source: Almeida et al., appendix B. The min(R, α) is added: without it a large risk gets a tiny p-value.

    >>> round(hoeffding_bentkus([1] * 5 + [0] * 95, 0.1), 3)
    0.157
    """
    from scipy.special import rel_entr

    losses, alpha = unit_sample(values, level, lower, upper)
    n, total = losses.shape[-1], losses.sum(axis=-1)
    if n == 0:
        return _no_evidence(losses)
    mean = np.minimum(total / n, alpha)
    hoeffding = np.exp(-n * np.maximum(rel_entr(mean, alpha) + rel_entr(1 - mean, 1 - alpha), 0))
    bentkus = math.e * binomial_tail(np.ceil(total * (1 - _ROUNDING)), n, alpha)
    return unwrap(np.minimum(hoeffding, bentkus))


def bernstein(values: ArrayLike, level: float, lower: float = 0.0, upper: float = 1.0) -> FloatOrFloats:
    """The empirical Bernstein p-value for values in [lower, upper].

    After rescaling to [0, 1], it is the smallest δ with

        mean + sd·√(2·log(2/δ)/n) + 7·log(2/δ)/(3(n − 1)) ≤ level.

    Source: Almeida et al., appendix B.

    >>> round(bernstein([1] * 20 + [0] * 980, 0.05), 4)
    0.0041
    """
    losses, alpha = unit_sample(values, level, lower, upper)
    n = losses.shape[-1]
    if n < 2:
        return _no_evidence(losses)
    gap = np.maximum(alpha - losses.mean(axis=-1), 0)
    linear, quadratic = losses.std(axis=-1, ddof=1) * math.sqrt(2 / n), 7 / (3 * (n - 1))
    root = (np.sqrt(linear**2 + 4 * quadratic * gap) - linear) / (2 * quadratic)  # √log(2/δ)
    return unwrap(np.minimum(2 * np.exp(-(root**2)), 1))


def normal(values: ArrayLike, level: float) -> FloatOrFloats:
    """The asymptotic p-value Φ(√n·(mean − level)/sd), which needs no bounds.

    A constant sample says nothing about its own error, and gets 1. Source: Almeida et al., appendix E.

    >>> round(normal([1] * 5 + [0] * 95, 0.1), 4)
    0.0112
    """
    from scipy.special import ndtr

    array = sample(values, level)
    n = array.shape[-1]
    if n < 2:
        return _no_evidence(array)
    size = np.maximum(np.abs(array).max(axis=-1), np.finfo(float).tiny)
    scaled = array / size[..., None]  # so that squares neither overflow nor vanish
    sd = scaled.std(axis=-1, ddof=1)
    with np.errstate(over="ignore"):
        z = math.sqrt(n) * (scaled.mean(axis=-1) - level / size) / np.maximum(sd, _ROUNDING)
    return unwrap(np.where(sd > _ROUNDING, ndtr(z), 1.0))


def self_normalised(
    weighted_mean: ArrayLike,
    sum_of_squared_weights: float,
    n: int,
    level: float,
    second_moment: float,
    y: float | None = None,
) -> FloatOrFloats:
    """The p-value of a self-normalised mean Σw·L / Σw of losses in [0, 1], for a known E[w²].

    The weights need no bound, but must be on their true scale. With probability 1 − (n + 1)·e⁻ˣ, for x ≥ 2,

        1 − risk ≥ (N/n)·(1 − weighted_mean − √(2·(2V + y)·(1 + log √(1 + 2V/y))·x)),

    where N = (n − √(2·x·n·E[w²]))₊ and V = (Σw² + n·E[w²])/N². The p-value is (n + 1)·e⁻ˣ at the largest x
    that keeps the risk within `level`. `y` must not depend on the data; the default, E[w²]/n, is near best.

    Source: Almeida et al., appendix E, after Kuzborskij and Szepesvári (2020).

    >>> self_normalised(0.02, 150_000, 100_000, level=0.15, second_moment=1.5) < 0.05
    True
    """
    check_finite(level=level)
    mean = in_range("weighted_mean", weighted_mean, 0, 1, slack=1e-9)
    in_range("sum_of_squared_weights", sum_of_squared_weights, 0, math.inf)
    in_range("second_moment", second_moment, 1, math.inf, slack=1e-9)  # E[w²] ≥ E[w]² = 1
    in_range("n", n, 0, math.inf)
    if y is not None and not 0 < y < math.inf:
        raise InputError(f"y is {y}, but must be positive and finite. Leave it out to use E[w²]/n.")
    if n == 0:
        return unwrap(np.ones_like(mean))
    offset = second_moment / n if y is None else y

    def rejects(x: Floats) -> Bools:
        with np.errstate(all="ignore"):  # N = 0 gives NaN, which does not reject
            kept = np.maximum(n - np.sqrt(2 * x * n * second_moment), 0)
            v = (sum_of_squared_weights + n * second_moment) / kept**2
            width = np.sqrt(2 * (2 * v + offset) * (1 + np.log1p(2 * v / offset) / 2) * x)
            return kept / n * (1 - mean - width) >= 1 - min(level, 1)

    x = np.zeros_like(mean)
    for step in 2.0 ** np.arange(9, -42, -1):  # bisection, one binary digit at a time
        x = x + step * rejects(x + step)
    return unwrap(np.where(x >= 2, np.minimum((n + 1) * np.exp(-x), 1), 1.0))


def _no_evidence(values: Floats) -> FloatOrFloats:
    return unwrap(np.ones(values.shape[:-1]))
