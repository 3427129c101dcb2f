"""Known weights from a column of the user's tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import some_rows, stream
from shiftcert.data import Table
from shiftcert.weights.base import Weights
from shiftcert.weights.design import Design
from shiftcert.weights.overlap import empty_bins, separating_columns
from shiftcert.weights.pair import Pair
from shiftcert.weights.plausibility import check_match, check_scale, leaves_room

CHECKED_ROWS = 10_000
"""Known weights are held against this many rows of each table."""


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
        return (note,) * (self.uncovered > 0) + super().approximations()


def known_weights(
    source: Table, pair: Pair | None, name: str, bound: float | None, margin: float, sampling: Floats | None
) -> KnownWeights:
    """The column's weights, if they can be true to within the factor `margin`."""
    column = source.require(name, "weights")
    weights = KnownWeights(read_weights(source, column, bound), column=name, bound=bound)
    if pair is None:
        check_scale(column, weights.source, None, 0.0, sampling)
        return weights
    if found := pair.target.find(name):
        weights = replace(weights, target=read_weights(pair.target, found, bound))
    rng = stream(pair.seed, "overlap")
    left, right = (some_rows(len(table), CHECKED_ROWS, rng) for table in (pair.source, pair.target))
    design = Design.of(pair.source.take(left), pair.target.take(right), pair.names)
    on_target = None if weights.target is None else weights.target[right]
    weights, uncovered = _with_overlap(weights, design, on_target, right)
    check_scale(column, weights.source, weights.target, weights.uncovered, sampling)
    check_match(column, design, weights.source[left], pair.sampling[left], on_target, uncovered, margin)
    return weights


def _with_overlap(
    weights: KnownWeights, design: Design, on_target: Floats | None, rows: Ints
) -> tuple[KnownWeights, Bools]:
    """Rows are uncovered if their weights say so, or if the source is absent where they say it is present."""
    largest = float(weights.source.max())
    claimed = np.full(len(rows), largest) if on_target is None else on_target
    admitted = claimed / 10 > largest
    uncovered = admitted | empty_bins(design, claimed)
    found = replace(
        weights,
        uncovered_rows=rows[uncovered],
        uncovered=float(uncovered.mean()),
        columns=separating_columns(design, uncovered),
        unexplained=float(np.mean(uncovered & ~admitted)),
        overshoot=0.0 if leaves_room(weights.source, uncovered.mean()) else float(uncovered.mean()),
    )
    return found, uncovered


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
