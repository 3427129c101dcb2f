"""The default method: Qiu et al.'s use of target rows, under a finite-sample test that needs no weight bound.

For any function q, E_target z = E_target q + E_source w·(z − q). Taking q = max(q̂, z_max − c/w) keeps each
source term at or below c, and counts the rows with w = ∞ as the worst case.
"""

import numpy as np

from shiftcert._arrays import Ints, Rows
from shiftcert._random import some_rows, stream
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.bound import OPTIONS, bounded
from shiftcert.methods.ceiling import Ceiling, choose_ceiling
from shiftcert.methods.ltt import plain_evidence
from shiftcert.methods.outcome import Forecast, cross_fitted, from_pilot
from shiftcert.methods.reserve import extra_term, hidden_charge
from shiftcert.methods.sweep import Sample
from shiftcert.methods.testing import evidence_from, is_sharp
from shiftcert.methods.units import Units
from shiftcert.methods.widths import Widths, boundary
from shiftcert.rules import Block

FEWEST_TARGET_ROWS = 60
TUNING_ROWS = 2000
LEAST_CLIP = 2.0
"""Where the clip binds, the label model no longer makes up for wrong weights. This is in units of sup z."""


def evidence(problem: Problem) -> Evidence:
    weights, settings = problem.weights, problem.settings
    if weights.origin == "none":
        return plain_evidence(problem, problem.source_rows.tested)
    if weights.origin == "estimated":
        return evidence_from(_with_estimated_weights(problem), problem, _test(problem))
    if weights.target is None or len(weights.target) < FEWEST_TARGET_ROWS:
        return _source_only(problem)
    source, target = from_pilot(problem, problem.source_rows.pilot)
    widths = Widths(problem, target, problem.target_rows.pilot)
    clip, width = widths.best_clip()
    if settings.weight_bound is not None and widths.source_only(settings.weight_bound) < width:
        return _source_only(problem)
    low, high = (end - problem.source.alpha for end in (problem.source.low, problem.source.high))
    ceiling = choose_ceiling(widths.q(clip), low, high, widths.n_target, widths.n_source, problem.delta)
    return evidence_from(_two_sample(problem, source, target, clip, ceiling), problem, _test(problem))


def _source_only(problem: Problem) -> Evidence:
    """Units w·z, which are at most B·sup z."""
    losses, settings, limit = problem.source, problem.settings, bounded(problem)
    low, high = (
        limit.bound * settings.weight_margin * (end - losses.alpha) for end in (losses.low, losses.high)
    )
    sample = problem.source_sample(problem.weighted(limit.weights))
    units = Units([sample], low, high, problem.uncovered_charge(), settings.seed)
    return evidence_from(units, problem, _test(problem), limit.approximations)


def _two_sample(
    problem: Problem, source: Forecast, target: Forecast, clip: float, ceiling: Ceiling | None = None
) -> Units:
    losses, weights, settings = problem.source, problem.weights, problem.settings
    assert weights.target is not None
    on_target, span = weights.target, losses.high - losses.low

    def source_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        (guess, mass), w = source.expected(rows, at), weights.source[rows]
        # This is w·(z − q), written so that rounding cannot carry it above c however large w is.
        terms = np.minimum(w * (z - guess), w * (z - losses.worst(rows, at)) + clip)
        if weights.overshoot:
            terms = np.maximum(terms, terms * (1 - weights.overshoot))
        return problem.inflated(terms), w * (event - mass) if losses.conditional else 0.0

    def target_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        (guess, mass), worst = target.expected(rows, at), target.losses.worst(rows, at)
        return np.maximum(guess, worst - clip / np.maximum(on_target[rows], 1e-200)), mass

    samples = [
        Sample(source_terms, problem.source_rows.tested, problem.candidates, source.cuts),
        Sample(target_terms, problem.target_rows.tested, problem.candidates, target.cuts),
    ]
    high = clip * settings.weight_margin + (ceiling.level if ceiling else losses.high - losses.alpha)
    offset = np.full(problem.candidates, weights.unexplained * span)
    return Units(samples, -np.inf, high, offset, settings.seed, ceiling)


def _with_estimated_weights(problem: Problem) -> Units:
    """The guarantee is asymptotic here, so a sharp test needs no clip. One would add bias and noise."""
    source, target = cross_fitted(problem)
    losses, top = problem.source, problem.source.high - problem.source.alpha
    rows = some_rows(len(problem.target_rows.tested), TUNING_ROWS, stream(problem.settings.seed, "tuning"))
    if is_sharp(_test(problem)):
        clip = (losses.high - losses.low) * max(float(problem.weights.source.max()), 1)
    else:
        clip = Widths(problem, target, rows).best_clip(LEAST_CLIP)[0]
    units = _two_sample(problem, source, target, clip)
    units.allowance = hidden_charge(problem, units.samples[1].moments)
    if _test(problem) == "gaffke":
        extra = extra_term(problem, source, target, boundary(problem, target, rows))
        n_source, n_target = units.sizes
        units.extra = units.n * (extra / n_source + top / n_target)
        # A heavy extra term is itself a small hole, so it pays toward the hidden one.
        units.allowance = np.maximum(units.allowance - max(extra - top, 0) / n_source, 0)
    return units


def _test(problem: Problem) -> str:
    return problem.settings.p_value or METHOD.p_value


METHOD = Method(evidence, OPTIONS | {"p_value", "outcome_model", "folds"}, needs_shift=False, two_sample=True)
