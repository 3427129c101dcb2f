"""Confidence bounds on density ratios, from a histogram of their estimates (Park et al., 2022)."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Floats
from shiftcert.errors import InputError
from shiftcert.stats import binomial_lower, binomial_upper
from shiftcert.stats._checks import as_floats, check_delta


@dataclass(frozen=True)
class BinnedBounds:
    """Bounds on the ratio of target to source mass in each source row's bin.

    Bin i holds the estimates with `edges[i] <= w < edges[i + 1]`. `bound` is the largest upper
    bound. It is infinite if some target row has an infinite estimate, which no bin holds.
    """

    lower: Floats
    upper: Floats
    edges: Floats
    bound: float


def binned_bounds(
    source_weights: ArrayLike,
    target_weights: ArrayLike,
    *,
    bins: int = 10,
    smoothness: float = 0.0,
    delta: float = 0.05,
) -> BinnedBounds:
    """Bin the estimated weights into equal shares of the source, and bound each bin's true ratio.

    With Clopper–Pearson bounds on a bin's mass in the source (S⁻, S⁺) and the target (T⁻, T⁺),

        (T⁻ − E)₊ / (S⁺ + E)  ≤  w  ≤  (T⁺ + E) / (S⁻ − E)₊,

    where E, the `smoothness`, allows for the ratio's variation inside a bin. Each of the four is
    taken at level δ / (4·bins), so that all hold together with probability 1 − δ. The estimates
    must be one function of the features, the same on both sides and not fitted on these rows.
    Tied estimates share a bin, which can leave fewer bins than asked for.
    """
    source = _checked_weights("source_weights", source_weights, allow_infinite=False)
    target = _checked_weights("target_weights", target_weights, allow_infinite=True)
    _check_settings(bins, smoothness, delta)
    cuts = np.sort(source)[np.arange(1, bins) * len(source) // bins]
    edges = np.concatenate([[0.0], np.unique(cuts[cuts > source.min()]), [np.inf]])
    source_low, source_high = _mass_bounds(source, edges, smoothness, delta / (4 * bins))
    target_low, target_high = _mass_bounds(target, edges, smoothness, delta / (4 * bins))
    with np.errstate(divide="ignore"):
        lower, upper = target_low / source_high, target_high / source_low
    row_bin = np.digitize(source, edges) - 1
    bound = np.inf if np.isinf(target).any() else float(upper.max())
    return BinnedBounds(lower[row_bin], upper[row_bin], edges, bound)


def _mass_bounds(weights: Floats, edges: Floats, smoothness: float, delta: float) -> tuple[Floats, Floats]:
    counts, _ = np.histogram(weights[np.isfinite(weights)], edges)
    low = binomial_lower(counts, len(weights), delta)
    high = binomial_upper(counts, len(weights), delta)
    return np.maximum(low - smoothness, 0.0), high + smoothness


def _checked_weights(name: str, values: ArrayLike, *, allow_infinite: bool) -> Floats:
    weights = as_floats(name, values)
    if weights.ndim != 1 or len(weights) == 0:
        raise InputError(f"{name} has shape {weights.shape}. Give one weight for each of at least one row.")
    valid = (weights >= 0) & (allow_infinite | np.isfinite(weights))
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"{name} is {weights[row]} in row {row}. Weights must be at least 0, and finite in the source."
        )
    return weights


def _check_settings(bins: int, smoothness: float, delta: float) -> None:
    if not (isinstance(bins, Integral) and bins >= 1):
        raise InputError(f"bins is {bins}, but must be a whole number of at least 1, such as 10.")
    if not 0 <= smoothness < np.inf:
        raise InputError(f"smoothness is {smoothness}, but must be finite and at least 0, such as 0.001.")
    check_delta(delta)
