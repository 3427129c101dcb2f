"""The input rules that the tests share, and the shape of what they return."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Floats
from shiftcert.errors import InputError

# A float for one candidate and an array for several. Which one depends on a shape, which types cannot see.
FloatOrFloats: TypeAlias = Any


def as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def in_range(name: str, values: ArrayLike, lower: float, upper: float, slack: float = 0.0) -> Floats:
    """Return finite `values` in [lower, upper], clipping those that overshoot by `slack` at most."""
    array = as_floats(name, values)
    if array.size == 0:
        return array
    least, most = array.min(), array.max()
    if not (
        math.isfinite(least) and math.isfinite(most) and lower - slack <= least and most <= upper + slack
    ):
        bad = ~np.isfinite(array) | (array < lower - slack) | (array > upper + slack)
        where = np.argwhere(bad)[0].tolist()
        raise InputError(
            f"{name}{where or ''} is {array[tuple(where)]}, but must be finite and within [{lower}, {upper}]."
        )
    return array.clip(lower, upper) if least < lower or most > upper else array


def sample(values: ArrayLike, level: float, lower: float = -math.inf, upper: float = math.inf) -> Floats:
    """Check the arguments of a test, and return its values as float64 of shape (n,) or (k, n)."""
    check_finite(level=level)
    if not lower <= upper:
        raise InputError(f"lower is {lower} and upper is {upper}, but lower must not exceed upper.")
    rounding = 1e-6 if getattr(values, "dtype", None) == np.float32 else 1e-9
    size = max((abs(bound) for bound in (lower, upper) if math.isfinite(bound)), default=0.0)
    array = in_range("values", values, lower, upper, rounding * (size or abs(level)))
    if array.ndim not in (1, 2):
        raise InputError(f"values has shape {array.shape}, but must be (n,), or (k, n) for k candidates.")
    return array


def unit_sample(values: ArrayLike, level: float, lower: float, upper: float) -> tuple[Floats, float]:
    """Check the arguments of a test, and map the values and the level from [lower, upper] to [0, 1]."""
    check_finite(lower=lower, upper=upper)
    array = sample(values, level, lower, upper)
    width = float(upper - lower) or 1.0
    if (lower, upper) != (0, 1):
        array = (array - lower) / width
    return array, min(max(float(level - lower) / width, 0.0), 1.0)


def check_finite(**numbers: float) -> None:
    for name, number in numbers.items():
        if not math.isfinite(number):
            raise InputError(f"{name} is {number}, but must be a finite number.")


def check_delta(delta: float) -> None:
    if not 0 < delta < 1:
        raise InputError(f"delta is {delta}, but must lie strictly between 0 and 1: it is 1 − confidence.")


def unwrap(result: ArrayLike) -> FloatOrFloats:
    array = np.asarray(result, dtype=np.float64)
    return array if array.ndim else float(array)
