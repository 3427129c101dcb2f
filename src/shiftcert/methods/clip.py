"""The choice of the clip level c, from unlabelled target rows and the label model."""

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Floats, Ints
from shiftcert.methods.base import Problem
from shiftcert.methods.label_model import Forecast
from shiftcert.methods.weight_bound import LARGEST_BOUND

SHRINKAGE = 0.03
"""However sure the label model is, this share of its predicted losses is spread evenly over all rows."""
RISKS = (0.8, 0.5, 0.25, 0.05)
"""The candidates for which c may be chosen have these risks, as shares of what the level allows."""


class Widths:
    """Predicted distances from the estimate to Gaffke's upper bound, at one candidate.

    Each row's z is taken to be its best or its worst value, and E_source f is E_target f/w.
    """

    def __init__(self, problem: Problem, target: Forecast, rows: Ints, candidate: int) -> None:
        assert problem.weights.target is not None
        self.n_source, self.n_target = len(problem.source_rows.tested), len(problem.target_rows.tested)
        self.quantile, self.top = -ndtri(problem.delta), problem.source.high - problem.source.alpha
        # Even without a stated margin, a near tie goes to the c that wrong weights would hurt less.
        self.margin = max(problem.shift.weight_margin, 1.005)
        self.w = problem.weights.target[rows].clip(1e-9, 1e9)
        self.best, self.forecasts, self.worst, self.chance = two_values(target, rows, candidate, SHRINKAGE)

    def q(self, clip: Floats | float) -> Floats:
        return np.maximum(self.forecasts, self.worst - clip / self.w)

    def best_clip(self, least: float) -> tuple[float, float]:
        """The c of at least `least`·sup z that has the smallest width, and that width."""
        clips = self.top * np.geomspace(least, 200, 50)
        q, step = self.q(clips[:, None]), (clips + self.top) / min(self.n_source, self.n_target)
        widths = self._width(q, q.var(axis=1) / self.n_target, step)
        widths += (1 - 1 / self.margin) * (q - self.forecasts).mean(axis=1)
        return float(clips[widths.argmin()]), float(widths.min())

    def source_only(self, bound: float) -> float:
        step = np.array([min(bound, LARGEST_BOUND) * self.top / self.n_source])
        return float(self._width(np.zeros((1, len(self.w))), np.zeros(1), step)[0])

    def _width(self, q: Floats, target_variance: Floats, step: Floats) -> Floats:
        """The Cornish–Fisher quantile of Σ u_i·E_i / n + step·E_0, where step is b/n."""
        # Rows this heavy are all but absent from the source, so they add no noise to its terms.
        share = (self.w < 10 * self.n_source) / (self.w * len(self.w))
        ends = [(self.w * (self.worst - q), self.chance), (self.w * (self.best - q), 1 - self.chance)]
        mean = sum(term @ (share * chance) for term, chance in ends)
        second, third = (
            sum((term - np.reshape(mean, (-1, 1))) ** power @ (share * chance) for term, chance in ends)
            for power in (2, 3)
        )
        variance = second / self.n_source + target_variance + step**2
        skew = 2 * (third / self.n_source**2 + step**3) / variance
        return step + self.quantile * np.sqrt(variance) + (self.quantile**2 - 1) / 6 * np.maximum(skew, 0)


def two_values(forecast: Forecast, rows: Ints, candidate: int, shrinkage: float) -> tuple[Floats, ...]:
    """Each row's best, expected and worst z, and the chance of the worst if it takes no other value.

    The share `shrinkage` of those chances is spread evenly over the rows.
    """
    at, losses = np.array([candidate]), forecast.losses
    forecasts = forecast.expected(rows, at)[0][0]
    worst = np.broadcast_to(losses.worst(rows, at), (1, len(rows)))[0]
    ends = (losses.expected(rows, at, np.full((1, 1), end), forecast.mass(rows, at))[0] for end in (0, 1))
    best = np.minimum(*ends)[0]
    chance = ((forecasts - best) / np.maximum(worst - best, 1e-12)).clip(0, 1)
    return best, forecasts, worst, chance + shrinkage * (chance.mean() - chance)


def predicted_widths(
    problem: Problem, target: Forecast, rows: Ints, least: float = 0.02
) -> tuple[Widths, float, float]:
    """The widths at the boldest candidate that is predicted to pass, with its best c and that width.

    A c that suits a candidate out of reach would be too large for the safer ones to pass.
    """
    for candidate in _near_the_level(problem, target, rows):
        widths = Widths(problem, target, rows, candidate)
        clip, width = widths.best_clip(least)
        if widths.forecasts.mean() + width <= 0:
            break
    return widths, clip, width


def _near_the_level(problem: Problem, target: Forecast, rows: Ints) -> list[int]:
    """The candidates whose predicted risks are nearest to each of `RISKS`."""
    if target.reference is not None:
        return [target.reference]
    at = np.unique(np.linspace(0, problem.candidates - 1, 100).astype(np.intp))
    z, mass = (np.broadcast_to(part, (len(at), len(rows))).mean(axis=1) for part in target.expected(rows, at))
    aims = (np.array(RISKS)[:, None] - 1) * (problem.source.alpha - problem.source.low)
    return list(dict.fromkeys(at[np.abs(z / np.maximum(mass, 1e-12) - aims).argmin(axis=1)].tolist()))
