"""Known weights: read, and checked against what true density ratios must satisfy."""

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.errors import InputError

STANDARD_ERRORS = 5


def read_weights(table: Table, column: str, bound: float | None) -> Floats:
    """A target row may have an infinite weight, which says that the source does not cover it."""
    weights = table.numbers(column, infinite=table.role == "target")
    checks = [(weights < 0, "A weight is a density ratio, so it cannot be negative.")]
    if bound is not None:
        rule = f"That is above weight_bound={bound:g}. Give a bound that holds for every row."
        checks.append(((weights > bound) & (weights < np.inf), rule))
    for bad, rule in checks:
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"Column {column!r} of the {table.role} is {weights[row]:g} in row {row + 1}. {rule}"
            )
    return weights


def check_scale(column: str, source: Floats, target: Floats | None, uncovered: float) -> None:
    """True weights have E_source w = 1 under full overlap, and E_source w/(1 + w) = E_target 1/(1 + w) always."""
    if target is None:
        # No true density ratio is likely to be this far above the number of rows, and squares stay finite.
        capped = np.minimum(source, 1e6 * len(source))
        gap, variance = capped.mean() - 1, capped.var() / len(source)
        slack = capped.max() / len(source) if gap < 0 else 1 / len(source)
        plainly_off = gap > 1 / 1e-3
    else:
        left, right = 1 - 1 / (1 + source), 1 / (1 + target)
        gap, variance = left.mean() - right.mean(), left.var() / len(left) + right.var() / len(right)
        slack, plainly_off = 1 / min(len(left), len(right)), False
    if (
        plainly_off
        or not source.any()
        or abs(gap) > STANDARD_ERRORS * (np.sqrt(variance) + slack) + uncovered
    ):
        explained = "" if target is None else ", and the target's own weights do not explain that"
        raise InputError(
            f"Column {column!r} has mean {np.sum(source / len(source)):.3g} on the source{explained}. Weights must be "
            "the ratio of target density to source density, on its true scale, whose mean is 1. Correct them, or "
            "leave out weights= to estimate them. If part of the target is not covered, give those target rows "
            "the weight inf."
        )
