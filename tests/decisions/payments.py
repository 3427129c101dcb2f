"""Payments with heavy-tailed amounts, whose true risks are known exactly.

x is uniform in the source, and has the density 0.4 + 1.2x in the target. A fraud's score is U^(1/k), so that
it lies below t with chance t^k. k falls with x, and is far smaller for the largest amounts, which hide.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

FRAUD, HIDDEN = 0.3, 0.15
X = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Payments:
    law: str = "log-normal"
    shape: float = 1.0
    large: float = 0.01
    """The share of the rows whose amounts hide."""

    def draw(self, n, seed, target=False):
        rng = np.random.default_rng([seed, target])
        x, tail = rng.random(n), 1 - rng.random(n)
        x = (np.sqrt(0.16 + 2.4 * x) - 0.4) / 1.2 if target else x
        size = tail ** (-1 / self.shape) if self.law == "pareto" else np.exp(-self.shape * ndtri(tail))
        label = rng.random(n) < FRAUD
        power = np.where(tail < self.large, HIDDEN, 3 - 2 * x)
        score = np.where(label, rng.random(n) ** (1 / power), 1 - rng.random(n) ** (1 / (6 - 3 * x)))
        rows = {"x": x, "amount": 10 * (1 + x) * size, "score": score, "w": 0.4 + 1.2 * x}
        return rows if target else rows | {"label": label.astype(int)}

    def tables(self, n_source, n_target, seed=0):
        return self.draw(n_source, seed), self.draw(n_target, seed, target=True)

    def fnr(self, threshold, target=True, by_value=True):
        share = self.large
        if by_value:
            pareto = self.law == "pareto"
            share = share ** (1 - 1 / self.shape) if pareto else ndtr(ndtri(share) + self.shape)
        t, mass = np.clip(threshold, 0, 1), (0.4 + 1.2 * X if target else 1) * (1 + X * by_value)
        return share * t**HIDDEN + (1 - share) * np.average(t ** (3 - 2 * X), weights=mass)

    def fpr(self, threshold, target=True):
        return np.average(
            (1 - np.clip(threshold, 0, 1)) ** (6 - 3 * X), weights=0.4 + 1.2 * X if target else None
        )

    def review_rate(self, pair, target=True):
        below = [
            FRAUD * self.fnr(t, target, by_value=False) - (1 - FRAUD) * self.fpr(t, target) for t in pair
        ]
        return below[1] - below[0]
