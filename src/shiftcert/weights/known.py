"""Known weights: read, and checked against what true density ratios must satisfy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert._random import some_rows, stream
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.weights.base import Weights
from shiftcert.weights.design import Design
from shiftcert.weights.overlap import check_overlap
from shiftcert.weights.pair import Pair

CHECKED_ROWS = 10_000
"""Known weights are held against this many rows of each table."""
STANDARD_ERRORS = 5
IMPLAUSIBLE = 1000
"""A sum of true weights is this many times its mean with a chance of at most 0.001 (Markov)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownWeights(Weights):
    origin = "given"
    corrects_shift = True

    column: str
    bound: float | None

    @property
    def largest(self) -> float:
        """Target rows count too, except those whose weight is so large that they count as uncovered."""
        largest = self.source.max()
        if self.target is not None:
            uncovered = self.target[self.uncovered_rows]
            floor = uncovered[uncovered > largest].min(initial=np.inf)
            largest = self.target[self.target < floor].max(initial=largest)
        return float(largest)

    def assumptions(self) -> Iterator[str]:
        yield f"Column {self.column!r} holds the true ratio of target to source density."
        if self.bound is not None:
            yield f"No weight in the population is above {self.bound:g}."
        yield self._coverage()

    def approximations(self) -> tuple[str, ...]:
        note = "The share of the target that the source does not cover is as estimated."
        return (note,) if self.uncovered > 0 else ()


def known_weights(source: Table, pair: Pair | None, name: str, bound: float | None) -> KnownWeights:
    column = source.require(name, "weights")
    weights = KnownWeights(read_weights(source, column, bound), column=name, bound=bound)
    if pair is not None:
        if found := pair.target.find(name):
            weights = replace(weights, target=read_weights(pair.target, found, bound))
        weights = _with_overlap(weights, pair)
    check_scale(column, weights.source, weights.target, weights.uncovered)
    return weights


def _with_overlap(weights: KnownWeights, pair: Pair) -> KnownWeights:
    """Hold known weights against the rows: the source may be absent where they say it should be present."""
    rng = stream(pair.seed, "overlap")
    source_rows, target_rows = (
        some_rows(len(table), CHECKED_ROWS, rng) for table in (pair.source, pair.target)
    )
    design = Design.of(pair.source.take(source_rows), pair.target.take(target_rows), pair.names)
    known, admitted = None, np.zeros(len(target_rows), dtype=bool)
    if weights.target is not None:
        known = np.append(weights.source[source_rows], weights.target[target_rows])
        admitted = weights.target[target_rows] / 10 > weights.source.max()
    overlap = check_overlap(design, known, strict=True)
    columns = overlap.columns
    if known is not None and admitted.any():
        # To name the columns, search again as if the weights had not admitted the hole.
        columns += check_overlap(design, np.minimum(known, weights.source.max()), strict=True).columns
    uncovered = overlap.uncovered | admitted
    return replace(
        weights,
        uncovered_rows=target_rows[uncovered],
        uncovered=float(uncovered.mean()),
        columns=tuple(dict.fromkeys(columns)),
        unexplained=float(np.mean(overlap.uncovered & ~admitted)),
        overshoot=0.0 if leaves_room(weights.source, uncovered.mean()) else float(uncovered.mean()),
    )


def read_weights(table: Table, column: str, bound: float | None) -> Floats:
    """A target row may have an infinite weight, which says that the source does not cover it."""
    weights = table.numbers(column, infinite=table.role == "target")
    checks = [(weights < 0, "but a density ratio cannot be negative")]
    if bound is not None:
        rule = f"which is above weight_bound={bound:g}. Give a bound that holds for every row"
        checks.append(((weights > bound) & (weights < np.inf), rule))
    for bad, rule in checks:
        if bad.any():
            table.reader(column).refuse(int(bad.argmax()), rule)
    return weights


def check_scale(column: str, source: Floats, target: Floats | None, uncovered: float) -> None:
    """Refuse weights that are plainly off. Rescaling them instead could hide missing overlap."""
    if target is not None:
        _check_outliers(column, source, target)
    mean = float(np.sum(source / len(source)))
    if 0 < mean <= IMPLAUSIBLE:
        gap, noise = _gap(source, target)
        # The uncovered share may or may not be in the weights' scale, and is itself an estimate.
        if abs(gap) <= STANDARD_ERRORS * noise + 1.5 * uncovered:
            return
    unexplained = "" if target is None else ", and the target's own weights do not explain that"
    raise InputError(
        f"Column {column!r} has mean {mean:.3g} on the source{unexplained}. Weights must be the ratio of "
        "target density to source density, on its true scale, whose mean is 1. Correct them, or leave out "
        "weights= to estimate them. If part of the target is not covered, give those target rows the "
        "weight inf."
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


def _gap(source: Floats, target: Floats | None) -> tuple[float, float]:
    """A difference whose mean is zero for true weights, and its noise.

    E_source w = 1 under full overlap, and E_source w/(1 + w) = E_target 1/(1 + w) always.
    """
    n = len(source)
    if target is None:
        gap = source.mean() - 1
        return float(gap), float(np.sqrt(source.var() / n) + (source.max() if gap < 0 else 1) / n)
    left, right = source / (1 + source), 1 / (1 + target)
    noise = np.sqrt(left.var() / n + right.var() / len(right)) + 1 / min(n, len(right))
    return float(left.mean() - right.mean()), float(noise)
