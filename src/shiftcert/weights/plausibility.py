"""What true density ratios must satisfy. Known weights that plainly fail are an error."""

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.errors import InputError
from shiftcert.weights.design import Design

STANDARD_ERRORS = 5
IMPLAUSIBLE = 1000
"""A sum of true weights is this many times its mean with a chance of at most 0.001 (Markov)."""
CHECKED_BINS = 16
_WAYS_OUT = (
    "Leave out weights= to estimate the shift. If the column says how many rows each labelled row stands "
    "for, name it with sample_weight= (--sample-weight)."
)


def check_scale(
    column: str, source: Floats, target: Floats | None, uncovered: float, sampling: Floats | None
) -> None:
    """Refuse weights that are plainly off. Rescaling them instead could hide missing overlap."""
    if target is not None:
        _check_outliers(column, source, target)
    mean = float(np.sum((source if sampling is None else source * sampling) / len(source)))
    if 0 < mean <= IMPLAUSIBLE:
        gap, noise = _gap(source, target, 1.0 if sampling is None else sampling)
        # The uncovered share may or may not be in the weights' scale, and is itself an estimate.
        if abs(gap) <= STANDARD_ERRORS * noise + 1.5 * uncovered:
            return
    unexplained = "" if target is None else ", and the target's own weights do not explain that"
    raise InputError(
        f"Column {column!r} has mean {mean:.3g} on the source{unexplained}. Weights must be the ratio of "
        "target density to source density, on its true scale, whose mean is 1. Do not rescale them unless "
        f"you know that they are proportional to it. {_WAYS_OUT} If part of the target is not covered, give "
        "those target rows the weight inf."
    )


def check_match(
    column: str,
    design: Design,
    source: Floats,
    sampling: Floats,
    target: Floats | None,
    uncovered: Bools,
    margin: float,
) -> None:
    """Refuse weights under which the source plainly differs from the covered target in some column.

    For any set S, E_source w·h(w)·1_S = E_target h(w)·1_S. With h = 1/(1 + w) both sides are bounded. If the
    target's weights are unknown, h = 1.
    """
    left = sampling * (source if target is None else source / (1 + source))
    right = ~uncovered / (1.0 if target is None else 1 + target)
    if not left.sum() * right.sum() > 0:
        return
    left, right, n = left / left.sum(), right / right.sum(), design.n_source
    for each in design.columns:
        codes = each.coarse(CHECKED_BINS).take(each.codes)
        sums = np.array(
            [
                np.bincount(part, mass**power, CHECKED_BINS)
                for power in (1, 2)
                for part, mass in ((codes[:n], left), (codes[n:], right))
            ]
        )
        if not each.categorical:  # Both tails, at every edge.
            sums = np.hstack([sums.cumsum(axis=1), sums[:, ::-1].cumsum(axis=1)])
        has, wants = sums[:2]
        gap = np.maximum(has - margin**2 * wants, wants - margin**2 * has)
        noise = np.sqrt(sums[2] + sums[3] + np.abs(has - wants) * max(left.max(), right.max()))
        if (gap > STANDARD_ERRORS * noise).any():
            raise InputError(
                f"Weighted by column {column!r}, the source still differs from the target in {each.name!r}, "
                "by far more than chance. So these are not the ratio of target to source density. "
                f"{_WAYS_OUT}"
            )


def check_free_of_labels(column: str, weights: Floats, classes: Ints | Bools) -> None:
    """Weights that depend on the label alone describe how the source was sampled, and no covariate shift."""
    by_class = np.zeros(int(classes.max()) + 1)
    by_class[first := classes[:1000].astype(np.intp)] = weights[:1000]
    if np.array_equal(by_class[first], weights[:1000]) and np.ptp(weights) > 0:
        by_class[classes.astype(np.intp)] = weights
        if np.array_equal(by_class[classes.astype(np.intp)], weights):
            raise InputError(
                f"Column {column!r} depends on the label alone, which a ratio of the features' densities "
                f"cannot. {_WAYS_OUT}"
            )


def leaves_room(source: Floats, uncovered: float) -> bool:
    """Whether the weights' mean falls short of 1 by the uncovered share, as that of true weights does."""
    capped = np.minimum(source, IMPLAUSIBLE * len(source))
    return bool(capped.mean() - (1 - uncovered) < max(uncovered / 2, 2 * capped.std() / np.sqrt(len(source))))


def _check_outliers(column: str, source: Floats, target: Floats) -> None:
    """One wild weight can carry a test. True ones beyond the target's stand for about one target row."""
    largest = target[np.isfinite(target)].max(initial=0)
    if largest > 0 and np.sum(source[source / 2 > largest] / len(source)) > IMPLAUSIBLE / len(target):
        raise InputError(
            f"Column {column!r} reaches {source.max():g} in the source, but only {largest:g} in the target, "
            "where rows with large weights must be common. Correct the weights, or leave out weights=."
        )


def _gap(source: Floats, target: Floats | None, sampling: Floats | float) -> tuple[float, float]:
    """A difference whose mean is zero for true weights, and its noise.

    E_source w = 1 under full overlap, and E_source w/(1 + w) = E_target 1/(1 + w) always.
    """
    n = len(source)
    if target is None:
        source = source * sampling
        gap = source.mean() - 1
        return float(gap), float(np.sqrt(source.var() / n) + (source.max() if gap < 0 else 1) / n)
    left, right = sampling * source / (1 + source), 1 / (1 + target)
    noise = np.sqrt(left.var() / n + right.var() / len(right)) + 1 / min(n, len(right))
    return float(left.mean() - right.mean()), float(noise)
