"""A lower bound b for Gaffke's test when each unit holds many target rows.

A block's mean q can reach sup z only if all its rows do, yet the test pays for that in full. So the block
means are truncated at a ceiling, and the most that this can take from their expectation is added back.
"""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats

FEWEST_IN_BLOCK = 3
DELTA_SHARE = 0.002
"""The share of δ that is spent on bounding E q."""


@dataclass(frozen=True)
class Ceiling:
    """For at least `rows` independent terms in [low, high], in blocks of at least `block`."""

    level: float
    low: float
    high: float
    rows: int
    block: int
    delta: float
    """The chance that `bias` is too small. It is added to each p-value (Berger and Boos)."""

    def bias(self, mean: Floats) -> Floats:
        """An upper bound on E (block mean − level)⁺, from the terms' observed mean.

        Hoeffding's inequality bounds their true mean. Given that mean, a convex function of a block mean is
        largest when every term is `low` or `high`, which makes the block mean binomial.
        """
        span = self.high - self.low
        rate = np.clip((mean - self.low) / span + np.sqrt(-np.log(self.delta) / (2 * self.rows)), 0, 1)
        cut = (self.level - self.low) / span
        most = int(cut * self.block)
        if most >= self.block:
            return np.zeros_like(rate)
        above = 1 - np.asarray(stats.binomial_tail(most, self.block, rate))
        one_fewer = 1 - np.asarray(stats.binomial_tail(most - 1, self.block - 1, rate)) if most else 1.0
        return span * np.maximum(rate * one_fewer - cut * above, 0)


def choose_ceiling(
    pilot: Floats, low: float, high: float, rows: int, units: int, delta: float
) -> Ceiling | None:
    """The level at which the bias and the test's b/n cost least together, judging by the pilot's q."""
    if rows < FEWEST_IN_BLOCK * units:
        return None
    whole = Ceiling(high, low, high, rows // units * units, rows // units, DELTA_SHARE * delta)
    mean = np.array([pilot.mean() + 2 * pilot.std() / np.sqrt(len(pilot))])
    options = [replace(whole, level=float(level)) for level in high * np.linspace(0.05, 0.9, 18)]
    best = min(options, key=lambda each: each.bias(mean)[0] + 1.5 * each.level / units)
    return best if best.bias(mean)[0] < (high - best.level) / units else None
