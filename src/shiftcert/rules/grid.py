"""Candidate thresholds."""

from typing import Any

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.errors import InputError

MAX_CANDIDATES = 100_000


def given_grid(thresholds: Any) -> Floats:
    """The user's thresholds, sorted and distinct."""
    try:
        grid = np.unique(np.asarray(thresholds, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"thresholds must be numbers: {error}.") from error
    if np.isnan(grid).any():
        raise InputError("thresholds holds NaN. Give numbers only.")
    return grid


def check_size(candidates: int) -> None:
    if not 1 <= candidates <= MAX_CANDIDATES:
        raise InputError(f"thresholds has {candidates:,} candidates. Give from 1 to {MAX_CANDIDATES:,}.")


def default_grid(
    landmarks: Floats, size: int, *, complete: bool, focus: tuple[float, float] = (0, 1)
) -> Floats:
    """About `size` thresholds between the landmarks, most of them among the quantiles in `focus`.

    Quantiles are spaced evenly in the arcsine scale, in which a rate's standard error is constant, so rare
    rates get fine steps. Unless the landmarks are `complete`, the tested rows' own will fall between and
    beyond them, and the grid does too.
    """
    ordered = np.sort(landmarks)
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if complete and len(distinct) <= size:
        inner = _between(distinct[:-1], distinct[1:], 0.5)
    else:
        first, last = np.arcsin(np.sqrt(focus))
        angles = np.linspace(0, np.pi / 2, size)
        if focus != (0, 1):
            angles = np.append(angles[::4], np.linspace(first, last, size - size // 4))
        place = np.sin(angles) ** 2 * (len(ordered) - 1)
        below = np.minimum(ordered[place.astype(int)], distinct[-2:][0])
        above = distinct[np.minimum(np.searchsorted(distinct, below) + 1, len(distinct) - 1)]
        inner = _between(below, above, 0.5 if complete else place % 1)
    beyond = _beyond(distinct, 1 if complete else max(size // 20, 1))
    return np.unique(np.concatenate([inner, distinct[:1], beyond]))


def _between(below: Floats, above: Floats, share: Floats | float) -> Floats:
    """The number with the fewest digits near the wanted point, so that thresholds read well."""
    gap = above - below
    with np.errstate(all="ignore"):
        unit = 10.0 ** (1 - np.floor(np.log10(gap)) + (0 if isinstance(share, float) else 1))
        point = below + np.clip(share, 0.01, 0.99) * gap
        rounded = np.round(point * np.maximum(unit, 1)) / np.maximum(unit, 1)
    return np.where((below < rounded) & (rounded < above), rounded, np.where(below < point, point, above))


def _beyond(distinct: Floats, count: int) -> Floats:
    """Thresholds past both ends, at growing distances. Values in [0, 1] also get ones that near 0 and 1."""
    low, high = distinct[0], distinct[-1]
    if count == 1:
        return np.array([np.nextafter(high, np.inf)])
    reach = (high - low or abs(high) or 1) * np.geomspace(0.01, 30, count)
    if low < 0 or high > 1:
        return np.concatenate([low - reach, high + reach])
    shrink = np.exp(-np.geomspace(0.02, 20, count))
    return np.concatenate([low * shrink, 1 - (1 - high) * shrink, (high + reach)[high + reach > 1]])
