"""Learn-then-Test on importance-weighted losses (Almeida et al., Theorems 7 and 9, appendices D and E).

The paper's loss L′ = L·1{A} + α·1{not A} is z + α. Its units are w·L′, tested against α.
"""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.errors import InputError
from shiftcert.methods.base import Problem
from shiftcert.methods.evidence import Estimator, Evidence, Width
from shiftcert.methods.sample import Sample
from shiftcert.methods.weight_bound import BoundedMethod
from shiftcert.rules import Block
from shiftcert.weights import Weights, binned_bounds


@dataclass(frozen=True)
class ImportanceWeighted(BoundedMethod):
    p_value: str = "wsr"
    control_variate: bool = False
    second_moment: float | None = None
    weight_bins: int | None = None
    weight_smoothness: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p_value == "self-normalised" and self.second_moment is None:
            raise InputError("p_value='self-normalised' needs second_moment, the source mean of w².")
        if self.control_variate and self.weight_bins:
            raise InputError(
                "control_variate needs weights with mean 1, and weight_bins gives bounds. Use one."
            )

    @property
    def monotone(self) -> bool:
        return super().monotone and not self.control_variate

    @property
    def pilot_share(self) -> float:
        return 0.5 * self.control_variate

    def unguarded(self, problem: Problem) -> Evidence:
        if self.weight_bins:
            return self._with_binned_bounds(problem, self.weight_bins)
        if self.second_moment is not None:
            return _self_normalised(problem, self.second_moment)
        losses, weights = problem.source, problem.weights
        if self.control_variate:
            sample, eta = _with_control_variate(problem, weights.source)
        else:
            sample = problem.source_sample(problem.weighted(weights.source, losses.alpha))
            eta = np.zeros(problem.candidates)
        bound, level = self.bound(weights) * problem.shift.weight_margin, losses.alpha + eta
        low, high = np.minimum(bound * (losses.low + eta), 0), np.maximum(bound * (losses.high + eta), 0)
        terms = Estimator({"source": sample}, problem.uncovered_excess(level) - level)
        return self.noted(self.test(problem, terms, low, high), weights)

    def _with_binned_bounds(self, problem: Problem, bins: int) -> Evidence:
        """Park et al.'s upper bounds on the weights bound the mean of w·(L′ − low), which is never negative.

        They take half of δ, and the test takes the other half.
        """
        losses, halved = problem.source, replace(problem, delta=problem.delta / 2)
        weights, level = self._upper_weights(problem.weights, bins, halved.delta), losses.alpha - losses.low
        high = weights.max() * self.bound_factor * problem.shift.weight_margin * (losses.high - losses.low)
        sample = problem.source_sample(problem.weighted(weights, level))
        found = self.test(
            halved, Estimator({"source": sample}, problem.uncovered_excess(level) - level), 0, high
        )
        doubled = stats.PValues(
            lambda at, level: np.minimum(2 * found.p_values.exact(at, level / 2), 1),
            np.minimum(2 * found.p_values.low, 1),
            np.minimum(2 * found.p_values.high, 1),
        )
        estimate = problem.source_sample(problem.weighted(problem.weights.source)).moments
        note = "Within each bin of the weights, the true weight is constant up to weight_smoothness."
        return replace(
            found,
            excess=estimate.mean + problem.uncovered_excess(),
            mass=estimate.mass,
            p_values=doubled,
            upper=lambda at, delta: found.upper(at, delta / 2),
            growth=lambda at, delta: found.growth(at, delta / 2),
            approximations=(note, *found.approximations),
        )

    def _upper_weights(self, weights: Weights, bins: int, delta: float) -> Floats:
        if weights.target is None:
            raise InputError(
                "weight_bins needs weights at target rows: give a target, with its weights if they are known."
            )
        smoothness = self.weight_smoothness
        upper = binned_bounds(
            weights.source, weights.target, bins=bins, smoothness=smoothness, delta=delta
        ).upper
        if np.isinf(upper).any():
            raise InputError(
                f"With weight_bins={bins} and weight_smoothness={smoothness:g}, a bin has too few source "
                "rows to bound its weight. Use fewer bins."
            )
        return upper


def _with_control_variate(problem: Problem, weights: Floats) -> tuple[Sample, Floats]:
    """w·L′ + η·(w − 1), with η = −Cov(w·L′, w) / Var(w) from the pilot half of the rows."""
    losses, pilot = problem.source, problem.source_rows.pilot
    centred = weights - weights[pilot].sum() / max(len(pilot), 1)
    products = problem.source_sample(
        lambda rows, at: (weights[rows] * centred[rows] * (losses.observed(rows, at)[0] + losses.alpha), 1.0),
        pilot,
    )
    variance = np.sum(centred[pilot] ** 2) / max(len(pilot), 1)
    eta = -products.moments.mean / variance if variance > 1e-12 else np.zeros(problem.candidates)

    def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        return problem.shift.inflated(weights[rows] * (z + losses.alpha + eta[at, None])), weights[
            rows
        ] * event

    return Sample(terms, problem.source_rows.tested, problem.candidates), eta


def _self_normalised(problem: Problem, second_moment: float) -> Evidence:
    """Kuzborskij and Szepesvári's bound, which needs E w² in place of B."""
    losses, rows = problem.source, problem.source_rows.tested
    weights, span = problem.weights.source, losses.high - losses.low
    level, squares = (losses.alpha - losses.low) / span, float(np.sum(weights[rows] ** 2))
    sample = problem.source_sample(problem.weighted(weights / max(weights[rows].mean(), 1e-12)))
    # The bound shrinks the mean by a factor of at least 1 − level, and the offset must not shrink with it.
    terms = Estimator({"source": sample}, problem.uncovered_excess() / (1 - level))
    scaled = np.clip(level + terms.mean / span, 0, 1)

    def p_value(mean: Floats, level: float) -> Floats:
        return np.asarray(
            stats.self_normalised(mean, squares, len(rows), min(max(level, 0), 1), second_moment)
        )

    def upper(at: int, delta: float) -> float:
        found = stats.upper_bound(lambda rate: float(p_value(scaled[at], rate)), delta, level, 0.01)
        return (min(found, 1) - level) * span

    def growth(at: int, delta: float) -> float:
        return np.inf if terms.mean[at] >= 0 else (1 - upper(at, delta) / terms.mean[at]) ** 2

    # This bound ignores the losses' variance, so one candidate near the level gives its width for all.
    near = int(np.abs(terms.mean).argmin())
    quantile = (upper(near, problem.delta) - terms.mean[near]) / max(terms.stderr[near], 1e-12)
    return Evidence(
        *(terms.mean, terms.stderr, terms.mass, stats.PValues.of(p_value(scaled, level)), upper, growth),
        width=Width(float(quantile), np.zeros(problem.candidates)),
        samples=terms.samples,
        assumptions=(f"The squared weights have a source mean of at most {second_moment:g}.",),
        approximations=problem.weights.approximations(),
    )
