"""Where a monotone p-value crosses δ: along the level for a confidence bound, or along the candidates."""

import math
from collections.abc import Callable
from statistics import NormalDist

from shiftcert.errors import InputError
from shiftcert.stats._checks import check_delta, check_finite


def upper_bound(p_value: Callable[[float], float], delta: float, guess: float, scale: float) -> float:
    """The 1 − δ upper confidence bound: the smallest level with `p_value(level) ≤ delta`, or infinity.

    `p_value` must not rise with the level. `scale` is about one standard error, and the typical error of
    `guess`. The result itself passes, and is at most scale/100 too high. A p-value is nearly linear on the
    probit scale, so the secant method needs about four evaluations there; bisection takes over on steps.

    >>> from shiftcert.stats import binomial_tail
    >>> round(upper_bound(lambda level: binomial_tail(5, 100, level), 0.05, guess=0.09, scale=0.02), 3)
    0.102
    """
    check_delta(delta)
    check_finite(guess=guess, scale=scale)
    if scale <= 0:
        raise InputError(f"scale is {scale}, but must be positive: give about one standard error.")
    level, scale = float(guess), float(scale)
    fails, passes, tolerance = -math.inf, math.inf, scale / 100
    previous, stretch = (math.nan, math.nan), 4 * scale
    for attempt in range(300):
        p = float(p_value(level))
        fails, passes, onward = (fails, level, -1) if p <= delta else (level, passes, 1)
        if passes - fails <= tolerance:
            break
        excess = _probit(p) - _probit(delta)
        fall = previous[1] - excess
        run = scale if attempt == 0 else (level - previous[0]) / fall if fall else math.nan
        previous = level, excess
        # Aim a little past the root, so that the bracket closes from the other side.
        secant = level + excess * run + 0.4 * onward * tolerance
        trusted = fails < secant < passes and (attempt < 6 or attempt % 3 == 0)
        if math.isfinite(passes - fails):
            level = secant if trusted else fails / 2 + passes / 2
        elif trusted and abs(secant - level) < stretch:
            level = secant
        else:
            level, stretch = level + onward * max(stretch, math.ulp(level)), 4 * stretch
        if not fails < level < passes or stretch > 1e30 * scale:
            break
    return passes


def _probit(p: float) -> float:
    """Φ⁻¹(p), or NaN at 0 and 1, where a p-value does not tell how far away the root is."""
    return NormalDist().inv_cdf(p) if 0 < p < 1 else math.nan


def boundary(
    p_value: Callable[[float], float], delta: float, safe: float, bold: float, tolerance: float = 1e-9
) -> float | None:
    """The boldest point from `safe` to `bold` with `p_value(point) ≤ delta`, or None if `safe` fails.

    The p-value must not fall on the way from `safe` to `bold`; either may be the larger number. Bisection
    then finds the end of a fixed sequence through the whole interval. The result itself passes, and lies
    within `tolerance` of that end. Source: Almeida et al., section 2.

    >>> round(boundary(lambda threshold: 1 - threshold, 0.05, safe=1.0, bold=0.0), 6)
    0.95
    """
    check_delta(delta)
    check_finite(safe=safe, bold=bold, tolerance=tolerance)
    if not p_value(safe) <= delta:
        return None
    if p_value(bold) <= delta:
        return bold
    while abs(bold - safe) > tolerance and (middle := safe / 2 + bold / 2) not in (safe, bold):
        safe, bold = (middle, bold) if p_value(middle) <= delta else (safe, middle)
    return safe
