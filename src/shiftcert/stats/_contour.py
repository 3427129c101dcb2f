"""P(Σ v_i·E_i ≥ 0) for independent Exp(1) variables E_i, by a contour integral.

With K(s) = −log s − Σ log(1 − s·v_i), the probability is (1/π)·Im ∫ exp K(s) ds along any path that rises
from the real interval (0, 1/max v) to infinity. The path taken here starts at the saddle point and follows
the steepest descent of Re K, so the integrand hardly oscillates and a tiny probability keeps its relative
accuracy. Im K′ > 0 above the real axis, so the path only rises, clear of the poles 1/v_i.

Only the largest |v_i| are kept as poles. The rest enter through a power series, so they are read a few
times in all, not once for each point of the path.
"""

import math
from functools import cache
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats, Ints

Complexes = NDArray[np.complex128]

_NODES = 12  # Gauss–Legendre nodes on each straight piece of the path
_TOLERANCE = 1e-11  # on the remainder of the series, and on what lies beyond the end of the path
_LOG_UNDERFLOW = -746.0
_BLOCK = 10_000  # values whose powers stay in cache, and are too few for BLAS to start threads


class _NotConverged(ArithmeticError):
    """This attempt cannot vouch for its accuracy. A finer one can."""


def exponential_sum_tail(v: Floats) -> float:
    """P(Σ v_i·E_i ≥ 0), for coefficients scaled so that the largest is 1."""
    least = v.min()
    if least >= 0:
        return 1.0
    if least < -1e300:  # the probability is then below n·1e-300, and this can only raise it
        v = np.maximum(v, -1e300)
    for attempt in range(12):
        try:
            exponent = _Exponent(v, poles=128 * 3**attempt, deviations=16.0 * 2**attempt)
            return _integrate(exponent, stride=0.9**attempt)
        except _NotConverged:
            continue
    raise ArithmeticError("The contour integral for Gaffke's p-value did not converge.")


class _Exponent:
    """K(s) for |s| ≤ reach. The reach aims at so many `deviations`, in units of one over the series' sd."""

    def __init__(self, v: Floats, poles: int, deviations: float) -> None:
        self.size = len(v)
        large, cut = _largest(v, poles)
        self.large = v[large]
        self.poles = np.append(1 / self.large, 0.0)
        with np.errstate(over="ignore"):
            small = v / cut
        small[large] = 0
        self.unit = cut  # the series runs in powers of s·unit
        self.spread = math.sqrt(np.einsum("i,i", small, small))
        radius = deviations / max(self.spread, 2 * deviations)  # at most 1/2, for the series to converge fast
        self.reach = radius / cut
        self.power_sums = _power_sums(small, radius)
        self.coefficients = np.array(self.power_sums) / np.arange(1, len(self.power_sums) + 1)

    def slope(self, s: complex) -> tuple[complex, float]:
        """K′(s), and the inverse of the distance over which K is nearly linear: about √K″ for real s."""
        if abs(s) > self.reach:
            raise _NotConverged
        inverse = 1 / (self.poles - s)
        series, x = 0.0 * s, s * self.unit
        for power_sum in reversed(self.power_sums):
            series = series * x + power_sum
        bend = math.hypot(math.sqrt(np.vdot(inverse, inverse).real), self.spread * self.unit)
        return inverse.sum().item() + series * self.unit, bend

    def log_mgf(self, s: float) -> float:
        """K(s) + log s, for real s: the logarithm of Chernoff's bound."""
        return float(self._series(np.array([s]))[0] - np.log1p(-s * self.large).sum())

    def ratio(self, s: Complexes, origin: float) -> Complexes:
        """exp(K(s) − K(origin))."""
        factors = np.multiply.outer(1 / (origin - self.poles), s - origin)
        factors += 1
        # Few logarithms, of products that are too short to overflow.
        logs = sum(np.log(factors[i : i + 64].prod(axis=0)) for i in range(0, len(factors), 64))
        series = self._series(np.append(s, origin))
        return np.exp(series[:-1] - series[-1] - logs)

    def _series(self, s: NDArray[np.inexact]) -> NDArray[np.inexact]:
        return (s * self.unit)[:, None].repeat(len(self.coefficients), 1).cumprod(axis=1) @ self.coefficients


def _largest(v: Floats, count: int) -> tuple[Ints, float]:
    """The positions where |v| exceeds a cut, fewer than `count` of them, and that cut."""

    def cut_of(values: Floats, floor: float) -> float:
        return max(float(np.sort(np.abs(values))[-count]), floor) if len(values) >= count else floor

    # A thinned sample's cut is no higher, and rules out nearly all. Below 1e-100 no pole is in range.
    floor = cut_of(v[:: len(v) // 8192 + 1], 1e-100)
    above = np.flatnonzero((v > floor) | (v < -floor))
    cut = cut_of(v[above], floor)
    return above[np.abs(v[above]) > cut], cut


def _power_sums(x: Floats, radius: float) -> list[float]:
    """Σx, Σx², …: enough for the series of −Σ log(1 − s·x) where |s| ≤ radius ≤ 1/2 and |x| ≤ 1.

    After an even power j, the remainder is at most radius^j·Σx^j/j times radius/(1 − radius).
    """
    by_block = []
    for start in range(0, len(x), _BLOCK):
        block = power = x[start : start + _BLOCK]
        sums = [float(block.sum()), float(block @ block)]
        while radius ** len(sums) * sums[-1] / len(sums) * 2 * radius > _TOLERANCE * len(block) / len(x):
            higher = power * block
            sums += [float(power @ higher), float(higher @ higher)]
            power = higher
        by_block.append(sums)
    return [math.fsum(sums) for sums in zip_longest(*by_block, fillvalue=0.0)]


def _saddle(exponent: _Exponent) -> float:
    """A point near the minimum of K on the real axis, or the nearest in reach, by Newton's method."""
    low, high = 1 / (exponent.size + 1), min(exponent.reach, 1.0)
    if high <= low:
        return high
    s = high / 4 if exponent.reach < 1 else 0.5
    for _ in range(60):
        slope, bend = exponent.slope(s)
        if abs(slope) < 0.2 * bend:
            break
        low, high = (s, high) if slope.real < 0 else (min(low, s), s)
        if high <= low * (1 + 1e-9):
            break
        newton = s - slope.real / bend / bend
        s = newton if low < newton < high else math.sqrt(low * high)
    return s


def _descend(exponent: _Exponent, saddle: float, stride: float) -> Complexes:
    """The corners of a path of steepest descent, up to where the integrand has become negligible."""
    if saddle > 0.99 * exponent.reach:
        raise _NotConverged
    slope, bend = exponent.slope(saddle)
    width, drop, heading = 1 / bend, 0.0, 1j
    path = [complex(saddle)]
    while math.exp(-drop) * abs(path[-1] - saddle + width) > _TOLERANCE * width / 10:
        step = heading * stride / bend
        path.append(path[-1] + step)
        previous, (slope, bend) = slope, exponent.slope(path[-1])
        drop -= 0.9 * ((previous + slope) * step).real / 2  # an estimate; the integral checks the end again
        heading = -slope.conjugate() / abs(slope)
    return np.array(path)


def _integrate(exponent: _Exponent, stride: float) -> float:
    saddle = _saddle(exponent)
    log_chernoff = exponent.log_mgf(saddle)
    if log_chernoff < _LOG_UNDERFLOW:
        return 0.0
    path = _descend(exponent, saddle, stride)
    nodes, weights, last_terms = _gauss_legendre()
    steps = np.diff(path)[:, None]
    points = path[:-1, None] + steps * nodes
    heights = exponent.ratio(points.ravel(), saddle).reshape(points.shape)
    pieces = heights * steps
    integral = float((pieces @ weights).sum().imag)
    # The rule is exact to twice the degree of the last Legendre terms, so its error is near their square.
    resolved = np.abs(pieces @ last_terms).sum() < 1e-5 * integral
    finished = abs(heights[-1, -1] * (path[-1] - saddle)) < 10 * _TOLERANCE * integral
    if not (resolved and finished):
        raise _NotConverged
    return min(math.exp(log_chernoff + math.log(integral / (math.pi * saddle))), 1.0)


@cache
def _gauss_legendre() -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on [0, 1], and the weights that give a function's last two Legendre coefficients."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    analysis = np.linalg.inv(np.polynomial.legendre.legvander(nodes, _NODES - 1))
    return (nodes + 1) / 2, weights / 2, analysis[-2:].T
