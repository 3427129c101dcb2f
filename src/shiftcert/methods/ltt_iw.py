"""Learn-then-Test on importance-weighted losses (Almeida et al., Theorems 7 and 9, appendices D and E).

The paper's loss L′ = L·1{A} + α·1{not A} is z + α. Its units are w·L′, tested against α.
"""

from dataclasses import replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.errors import InputError
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.bound import OPTIONS, Bounded, bounded, with_upper_weights
from shiftcert.methods.sweep import Sample
from shiftcert.methods.units import Units, tested
from shiftcert.rules import Block


def evidence(problem: Problem) -> Evidence:
    losses, settings = problem.source, problem.settings
    if settings.weight_bins:
        return _with_weight_bounds(problem)
    limit = bounded(problem)
    if settings.p_value == "self-normalised":
        return _self_normalised(problem, limit)
    sample, eta = (
        problem.source_sample(problem.weighted(limit.weights, losses.alpha)),
        np.zeros(problem.candidates),
    )
    if settings.control_variate:
        sample, eta = _with_control_variate(problem, limit.weights)
    reach = limit.bound * settings.weight_margin
    low, high = np.minimum(reach * (losses.low + eta), 0), np.maximum(reach * (losses.high + eta), 0)
    offset = (
        problem.uncovered_charge() * (1 + np.abs(eta) / max(abs(losses.alpha), 1e-12)) - losses.alpha - eta
    )
    return tested(
        Units([sample], low, high, offset, settings.seed), problem, _test(problem), limit.approximations
    )


def _test(problem: Problem) -> str:
    return problem.settings.p_value or METHOD.p_value


def _with_control_variate(problem: Problem, weights: Floats) -> tuple[Sample, Floats]:
    """w·L′ + η·(w − 1), with η = −Cov(w·L′, w) / Var(w) from the pilot half of the rows."""
    losses, pilot = problem.source, problem.source_rows.pilot
    centred = weights - weights[pilot].mean()
    products = problem.source_sample(
        lambda rows, at: (weights[rows] * centred[rows] * (losses.observed(rows, at)[0] + losses.alpha), 1.0),
        pilot,
    )
    eta = -products.moments.mean / (weights[pilot].var() or np.inf)

    def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        return problem.inflated(weights[rows] * (z + losses.alpha + eta[at, None])), weights[rows] * event

    return Sample(terms, problem.source_rows.tested, problem.candidates), eta


def _self_normalised(problem: Problem, limit: Bounded) -> Evidence:
    """Kuzborskij and Szepesvári's bound, which needs E w² in place of B."""
    losses, settings, rows = problem.source, problem.settings, problem.source_rows.tested
    if settings.second_moment is None or settings.control_variate or settings.weight_margin > 1:
        raise InputError(
            "p_value='self-normalised' needs second_moment, the source mean of the squared weights, "
            "and takes neither control_variate nor weight_margin."
        )
    weights, span, moment = problem.weights.source, losses.high - losses.low, settings.second_moment
    weights = weights / weights[rows].mean()
    units = Units([problem.source_sample(problem.weighted(weights))], 0, span, problem.uncovered_charge(), 0)
    scaled, level = (units.mean + losses.alpha - losses.low) / span, (losses.alpha - losses.low) / span
    squares = float(np.sum(problem.weights.source[rows] ** 2))

    def p_value(mean: Floats, level: float) -> Floats:
        return stats.self_normalised(np.clip(mean, 0, 1), squares, len(rows), min(max(level, 0), 1), moment)

    def upper(at: int, delta: float) -> float:
        found = stats.upper_bound(lambda rate: float(p_value(scaled[at], rate)), delta, level, 0.01)
        return (min(found, 1) - level) * span

    def rows_needed(at: int, delta: float) -> float:
        return np.inf if units.mean[at] >= 0 else ((upper(at, delta) - units.mean[at]) / units.mean[at]) ** 2

    p_values, notes = (
        stats.PValues.of(p_value(scaled, level)),
        limit.approximations[settings.weight_bound is None :],
    )
    return replace(
        tested(units, problem, "normal"),
        p_values=p_values,
        upper=upper,
        rows_needed=rows_needed,
        approximations=notes,
    )


def _with_weight_bounds(problem: Problem) -> Evidence:
    """Upper bounds on the weights give an upper bound on the mean of w·(L′ − low), which is never negative."""
    if problem.settings.control_variate:
        raise InputError(
            "control_variate needs weights with mean 1, and weight_bins gives upper bounds. Use one."
        )
    halved, upper = with_upper_weights(problem)
    losses, settings, limit = problem.source, problem.settings, bounded(problem, upper)
    sample = problem.source_sample(problem.weighted(limit.weights, losses.alpha - losses.low))
    high = limit.bound * settings.weight_margin * (losses.high - losses.low)
    offset = problem.uncovered_charge() + losses.low - losses.alpha
    note = "Within each bin of the weights, the true weight is constant up to weight_smoothness."
    found = tested(Units([sample], 0, high, offset, settings.seed), halved, _test(problem), (note,))
    doubled = stats.PValues(
        lambda at, level: np.minimum(2 * found.p_values.exact(at, level / 2), 1),
        np.zeros(problem.candidates),
        np.ones(problem.candidates),
    )
    return replace(found, p_values=doubled, upper=lambda at, delta: found.upper(at, delta / 2))


METHOD = Method(
    evidence,
    OPTIONS
    | {"p_value", "permutations", "control_variate", "second_moment", "weight_bins", "weight_smoothness"},
    p_value="wsr",
)
