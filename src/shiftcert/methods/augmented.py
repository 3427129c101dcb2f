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
from shiftcert.methods.sweep import Sample
from shiftcert.methods.testing import evidence_from
from shiftcert.methods.units import Units
from shiftcert.methods.widths import Widths
from shiftcert.rules import Block

FEWEST_TARGET_ROWS = 60
TUNING_ROWS = 2000
LEAST_CLIP = 2.0
"""Where the clip binds, the label model no longer makes up for wrong weights. This is in units of sup z."""
HIDDEN_EVENT_RATE = 3
"""In a hole too small to be found, the event is taken to be at most this many times as likely."""
HIDDEN_CHARGE = 0.6
"""The part of such a hole that is charged for. The test's own bound b pays for the rest."""


def evidence(problem: Problem) -> Evidence:
    weights, settings = problem.weights, problem.settings
    if weights.origin == "none":
        return plain_evidence(problem, problem.source_rows.tested)
    if weights.origin == "estimated":
        source, target = cross_fitted(problem)
        rows = some_rows(len(problem.target_rows.tested), TUNING_ROWS, stream(settings.seed, "tuning"))
        return _two_sample(problem, source, target, Widths(problem, target, rows).best_clip(LEAST_CLIP)[0])
    if weights.target is None or len(weights.target) < FEWEST_TARGET_ROWS:
        return _source_only(problem)
    source, target = from_pilot(problem, problem.source_rows.pilot)
    widths = Widths(problem, target, problem.target_rows.pilot)
    clip, width = widths.best_clip()
    if settings.weight_bound is not None and widths.source_only(settings.weight_bound) < width:
        return _source_only(problem)
    low, high = (end - problem.source.alpha for end in (problem.source.low, problem.source.high))
    ceiling = choose_ceiling(widths.q(clip), low, high, widths.n_target, widths.n_source, problem.delta)
    return _two_sample(problem, source, target, clip, ceiling)


def _source_only(problem: Problem) -> Evidence:
    """Units w·z, which are at most B·sup z."""
    losses, settings, limit = problem.source, problem.settings, bounded(problem)
    low, high = (
        limit.bound * settings.weight_margin * (end - losses.alpha) for end in (losses.low, losses.high)
    )
    sample = problem.source_sample(problem.weighted(limit.weights))
    units = Units([sample], low, high, problem.uncovered_charge(), settings.seed)
    return evidence_from(units, problem, settings.p_value or METHOD.p_value, limit.approximations)


def _two_sample(
    problem: Problem, source: Forecast, target: Forecast, clip: float, ceiling: Ceiling | None = None
) -> Evidence:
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
    units = Units(samples, -np.inf, high, offset, settings.seed, ceiling)
    if weights.origin == "estimated":
        # One unseen worst-case row in each table, where the exact test needs a whole block of them.
        sizes = np.array(units.sizes)
        units.usual_high = units.n * float(
            np.sum([clip * settings.weight_margin, losses.high - losses.alpha] / sizes)
        )
        room = problem.worst_on(problem.target_rows.tested) - units.samples[1].moments.mean
        most = HIDDEN_EVENT_RATE * span * units.samples[1].moments.mass
        units.allowance = HIDDEN_CHARGE * weights.hidden * np.clip(room, 0, most)
    return evidence_from(units, problem, settings.p_value or METHOD.p_value)


METHOD = Method(evidence, OPTIONS | {"p_value", "outcome_model", "folds"}, needs_shift=False, two_sample=True)
