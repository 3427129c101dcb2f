"""Which rows deserve a label: Neyman's allocation, averaged over the thresholds that may be certified.

Everything here is worked out on pilot rows, which are never tested.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.methods.audit.forecast import Forecast, block
from shiftcert.methods.audit.units import batches
from shiftcert.rules import Losses

ANCHORS, KEPT = 128, 24
"""The candidates that the plan looks at, and the most that a row's size is then computed from."""
CAUTION = 2.6
"""Over √labels, the weight of a row's worst case beside its variance: a ceiling costs less as labels grow."""
FLOOR = 0.05
"""Every row's size is at least this share of the mean, so that no region goes unwatched."""
STEPS = 5


def spaced(candidates: int, most: int) -> Ints:
    return np.unique(np.linspace(0, candidates - 1, most).round().astype(np.intp))


@dataclass(frozen=True)
class Scope:
    """The test that is being planned for."""

    labels: int
    block_size: int
    quantile: float
    """The standard errors that the test needs."""

    @property
    def caution(self) -> float:
        return float(CAUTION / np.sqrt(self.labels))

    def margin(self, ceilings: Floats, squares: Floats) -> Floats:
        """About how far the upper bound lies above the mean of units with these mean squares.

        It is the Cornish–Fisher quantile of Gaffke's weighted sum, which has one more unit at the ceiling.
        """
        spread, z = self.labels * squares + ceilings**2, self.quantile
        return (ceilings + z * np.sqrt(spread) + max(z**2 - 1, 0) / 3 * ceilings**3 / spread) / self.labels


class Outlook:
    """One goal's forecast on the pilot rows, at the candidates `at`."""

    def __init__(self, losses: Losses, forecast: Forecast, rows: Ints, at: Ints) -> None:
        self.losses, self.forecast, self.at, self.n = losses, forecast, at, len(rows)
        mean = forecast.expected(losses, rows, at)[0]
        self.mean, self.between, self.scale = mean.mean(axis=1), mean.var(axis=1), np.abs(mean).mean(axis=1)
        self.sensitivity = forecast.sensitivity(losses, rows, at)
        room = np.maximum(losses.worst(rows, at) - mean, 0)
        variance = forecast.variance(losses, rows, at)
        self.open = np.flatnonzero((room + variance).any(axis=0))
        """The rows whose label matters. Only those are kept, since a group has few."""
        self.room, self.variance = room[:, self.open], variance[:, self.open]

    def within(self, sizes: Floats) -> Floats:
        """The variance that one label for each block leaves in a unit."""
        return self.variance @ (sizes.mean() / sizes[self.open]) / self.n

    def margin(self, sizes: Floats, scope: Scope) -> Floats:
        weights, highest = sizes.mean() / sizes[self.open], self.losses.high - self.losses.alpha
        ceiling = np.sqrt(self.room**3 @ weights**2 / np.maximum(self.room.sum(axis=1), 1e-300))
        squares = self.within(sizes) + self.between / scope.block_size + self.mean**2
        return scope.margin(ceiling + highest / scope.block_size, squares)

    def log_power(self, margin: Floats, scope: Scope) -> Floats:
        """The log of the chance to pass. Its logistic tails allow for a forecast that is far off."""
        doubt = self.sensitivity**2 + self.between / self.n + (0.05 * self.scale) ** 2
        return -np.logaddexp(0, 1.7 * (self.mean + margin) / np.sqrt((margin / 2) ** 2 + doubt))


@dataclass(frozen=True)
class Family:
    """Goals that share a threshold, and the order in which the rule prefers the candidates."""

    outlooks: Sequence[Outlook]
    order: Ints


@dataclass(frozen=True)
class Allocation:
    sizes: Floats
    """Of the pilot rows."""
    weights: Sequence[Floats]
    """For each goal and candidate, how much the variance there counts."""
    floor: float
    chosen: list[Floats]
    """For each goal and candidate, the chance that it is chosen and that this goal binds."""


def allocate(families: Sequence[Family], scope: Scope) -> Allocation:
    """Sizes and likely thresholds depend on each other, so they are found by damped iteration."""
    outlooks = [each for family in families for each in family.outlooks]
    sizes, weights = np.ones(outlooks[0].n), [np.zeros(len(each.at)) for each in outlooks]
    for step in range(STEPS):
        margins: list[Floats] = []
        chosen: list[Floats] = []
        for family in families:
            own = [each.margin(sizes, scope) for each in family.outlooks]
            logs = np.array([o.log_power(m, scope) for o, m in zip(family.outlooks, own, strict=True)])
            joint = np.exp(logs.sum(axis=0) - logs.sum(axis=0).max())
            best = np.empty(len(joint))
            best[family.order] = np.diff(np.maximum.accumulate(joint[family.order]), prepend=0)
            failing = 1e-9 - np.expm1(logs)
            margins += own
            chosen += list(best * failing / failing.sum(axis=0))
        new = [share / margin**2 for share, margin in zip(chosen, margins, strict=True)]
        total = sum(each.sum() for each in new)
        weights = [
            old + (each / total - old) / min(step + 1, 2) for old, each in zip(weights, new, strict=True)
        ]
        squares = np.zeros(len(sizes))
        for each, weight in zip(outlooks, weights, strict=True):
            squares[each.open] += weight @ (each.variance + scope.caution * each.room**2)
        floor = float(FLOOR * np.sqrt(squares).mean()) or 1.0
        sizes = np.sqrt(squares) + floor
    return Allocation(sizes, weights, floor, chosen)


def squared_sizes(
    losses: Losses, forecast: Forecast, rows: Ints, at: Ints, weights: Floats, scope: Scope
) -> Floats:
    """One goal's part of each row's squared size: a function of that row alone."""
    at, weights = thinned(at, weights, KEPT)
    squares = np.zeros(len(rows))
    for part in batches(len(at), len(rows)):
        room = (
            block(losses.worst(rows, at[part]), rows, at[part]) - forecast.expected(losses, rows, at[part])[0]
        )
        squares += weights[part] @ (forecast.variance(losses, rows, at[part]) + scope.caution * room**2)
    return squares


def thinned(at: Ints, weights: Floats, most: int) -> tuple[Ints, Floats]:
    """A few candidates at even quantiles of the weights, which share the total."""
    places = np.searchsorted(weights.cumsum(), weights.sum() * (np.arange(most) + 0.5) / most)
    kept, counts = np.unique(places.clip(0, len(at) - 1), return_counts=True)
    return at[kept], weights.sum() * counts / most
