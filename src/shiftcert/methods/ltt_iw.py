"""Learn-then-Test on importance-weighted losses (Almeida et al., Theorems 7 and 9, appendices D and E).

The paper's loss L′ = L·1{A} + α·1{not A} is z + α. Its units are w·L′, tested against α.
"""

from dataclasses import replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.errors import InputError
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.bound import OPTIONS, about_overlap, bounded
from shiftcert.methods.sweep import Sample
from shiftcert.methods.testing import evidence_from
from shiftcert.methods.units import Units
from shiftcert.rules import Block
from shiftcert.settings import Settings
from shiftcert.weights.estimate import upper_weights


def evidence(problem: Problem) -> Evidence:
    losses, settings = problem.source, problem.settings
    if settings.weight_bins:
        return _with_weight_bounds(problem)
    if settings.p_value == "self-normalised":
        return _self_normalised(problem)
    limit = bounded(problem)
    if settings.control_variate:
        sample, eta = _with_control_variate(problem, limit.weights)
    else:
        sample = problem.source_sample(problem.weighted(limit.weights, losses.alpha))
        eta = np.zeros(problem.candidates)
    reach, shift = limit.bound * settings.weight_margin, losses.alpha + eta
    low, high = np.minimum(reach * (losses.low + eta), 0), np.maximum(reach * (losses.high + eta), 0)
    units = Units([sample], low, high, problem.uncovered_charge(shift) - shift, settings.seed)
    return evidence_from(units, problem, _test(problem), limit.approximations)


def _test(problem: Problem) -> str:
    return problem.settings.p_value or METHOD.p_value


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
        return problem.inflated(weights[rows] * (z + losses.alpha + eta[at, None])), weights[rows] * event

    return Sample(terms, problem.source_rows.tested, problem.candidates), eta


def _self_normalised(problem: Problem) -> Evidence:
    """Kuzborskij and Szepesvári's bound, which needs E w² in place of B."""
    losses, rows, moment = problem.source, problem.source_rows.tested, problem.settings.second_moment
    assert moment is not None
    weights, span = problem.weights.source, losses.high - losses.low
    level, squares = (losses.alpha - losses.low) / span, float(np.sum(weights[rows] ** 2))
    sample = problem.source_sample(problem.weighted(weights / max(weights[rows].mean(), 1e-12)))
    # The bound shrinks the mean by a factor of at least 1 − level, and the charge must not shrink with it.
    units = Units([sample], -np.inf, span, problem.uncovered_charge() / (1 - level), 0)
    scaled = np.clip(level + units.mean / span, 0, 1)

    def p_value(mean: Floats, level: float) -> Floats:
        return np.asarray(stats.self_normalised(mean, squares, len(rows), min(max(level, 0), 1), moment))

    def upper(at: int, delta: float) -> float:
        found = stats.upper_bound(lambda rate: float(p_value(scaled[at], rate)), delta, level, 0.01)
        return (min(found, 1) - level) * span

    def rows_needed(at: int, delta: float) -> float:
        return np.inf if units.mean[at] >= 0 else (1 - upper(at, delta) / units.mean[at]) ** 2

    p_values, notes = stats.PValues.of(p_value(scaled, level)), about_overlap(problem.weights)
    return Evidence(
        units.mean, units.stderr, sample.moments.mass, p_values, upper, rows_needed, sample, notes
    )


def _with_weight_bounds(problem: Problem) -> Evidence:
    """Park et al.'s upper bounds on the weights bound the mean of w·(L′ − low), which is never negative.

    They take half of δ, and the test takes the other half.
    """
    losses, settings, halved = problem.source, problem.settings, replace(problem, delta=problem.delta / 2)
    weights, shift = upper_weights(problem.weights, settings, halved.delta), losses.alpha - losses.low
    if np.isinf(weights).any():
        raise InputError(
            f"With weight_bins={settings.weight_bins} and weight_smoothness={settings.weight_smoothness:g}, "
            "a bin has too few source rows to bound its weight. Lower one of them."
        )
    high = weights.max() * settings.bound_factor * settings.weight_margin * (losses.high - losses.low)
    sample, charge = problem.source_sample(problem.weighted(weights, shift)), problem.uncovered_charge(shift)
    note = "Within each bin of the weights, the true weight is constant up to weight_smoothness."
    found = evidence_from(
        Units([sample], 0, high, charge - shift, settings.seed), halved, _test(problem), (note,)
    )
    doubled = stats.PValues(
        lambda at, level: np.minimum(2 * found.p_values.exact(at, level / 2), 1),
        np.minimum(2 * found.p_values.low, 1),
        np.minimum(2 * found.p_values.high, 1),
    )
    estimate = problem.source_sample(problem.weighted(problem.weights.source)).moments
    return replace(
        found,
        excess=estimate.mean + problem.uncovered_charge(),
        mass=estimate.mass,
        p_values=doubled,
        upper=lambda at, delta: found.upper(at, delta / 2),
        rows_needed=lambda at, delta: found.rows_needed(at, delta / 2),
    )


def _check(settings: Settings) -> None:
    chosen = settings.chosen
    if settings.p_value == "self-normalised":
        if settings.second_moment is None:
            raise InputError("p_value='self-normalised' needs second_moment, the source mean of w².")
        for option in ("control_variate", "weight_margin", "weight_bins", "bound_factor"):
            if option in chosen:
                raise InputError(f"p_value='self-normalised' does not go with {option}. Use one of them.")
    if settings.control_variate and settings.weight_bins:
        raise InputError("control_variate needs weights with mean 1, and weight_bins gives bounds. Use one.")


METHOD = Method(
    evidence,
    OPTIONS
    | {"p_value", "permutations", "control_variate", "second_moment", "weight_bins", "weight_smoothness"},
    p_value="wsr",
    check=_check,
)
