"""The default method: Qiu et al.'s use of target rows, under a finite-sample test that needs no weight bound.

For any function q, E_target z = E_target q + E_source w·(z − q). Taking q = max(q̂, z_max − c/w) keeps each
source term at or below c, and counts the rows with w = ∞ as the worst case.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert._random import stream
from shiftcert.methods.base import Evidence, Method, Problem
from shiftcert.methods.bound import OPTIONS, bounded
from shiftcert.methods.ltt import plain_evidence
from shiftcert.methods.outcome import Forecast, cross_fitted, from_pilot
from shiftcert.methods.sweep import Sample
from shiftcert.methods.units import Units, tested
from shiftcert.rules import Block
from shiftcert.weights.estimate import some_rows

FEWEST_TARGET_ROWS = 60
TUNING_ROWS = 2000
HIDDEN_EVENT_RATE = 10
"""In a hole too small to be found, the event is taken to be at most this many times as likely as around it."""
HIDDEN_CHARGE = 0.6
"""The part of such a hole that is charged for. The test's own bound b pays for the rest."""


def evidence(problem: Problem) -> Evidence:
    weights, settings = problem.weights, problem.settings
    if weights.origin == "none":
        return plain_evidence(problem, problem.source_rows.tested)
    if weights.origin == "estimated":
        source, target = cross_fitted(problem)
        rows = some_rows(len(problem.target_rows.tested), TUNING_ROWS, stream(settings.seed, "tuning"))
        return _two_sample(problem, source, target, Widths(problem, target, rows).best_clip()[0])
    if weights.target is None or len(weights.target) < FEWEST_TARGET_ROWS:
        return _source_only(problem)
    source, target = from_pilot(problem, problem.source_rows.pilot)
    widths = Widths(problem, target, problem.target_rows.pilot)
    clip, width = widths.best_clip()
    if settings.weight_bound is not None and widths.source_only(settings.weight_bound) < width:
        return _source_only(problem)
    return _two_sample(problem, source, target, clip)


def _source_only(problem: Problem) -> Evidence:
    """Units w·z, which are at most B·sup z."""
    losses, settings, limit = problem.source, problem.settings, bounded(problem)
    low, high = (
        limit.bound * settings.weight_margin * (end - losses.alpha) for end in (losses.low, losses.high)
    )
    sample = problem.source_sample(problem.weighted(limit.weights))
    units = Units([sample], low, high, problem.uncovered_charge(), settings.seed)
    return tested(units, problem, settings.p_value or METHOD.p_value, limit.approximations)


def _two_sample(problem: Problem, source: Forecast, target: Forecast, clip: float) -> Evidence:
    losses, weights, settings = problem.source, problem.weights, problem.settings
    assert weights.target is not None
    on_target, span = weights.target, losses.high - losses.low

    def source_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        (z, event), (guess, mass), w = (
            losses.observed(rows, at),
            source.expected(rows, at),
            weights.source[rows],
        )
        # This is w·(z − q), written so that rounding cannot carry it above c however large w is.
        terms = np.minimum(w * (z - guess), w * (z - losses.worst(rows, at)) + clip)
        return problem.inflated(terms), w * (event - mass) if losses.conditional else 0.0

    def target_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        (guess, mass), worst = target.expected(rows, at), target.losses.worst(rows, at)
        return np.maximum(guess, worst - clip / np.maximum(on_target[rows], 1e-200)), mass

    samples = [
        Sample(source_terms, problem.source_rows.tested, problem.candidates, source.cuts),
        Sample(target_terms, problem.target_rows.tested, problem.candidates, target.cuts),
    ]
    high = clip * settings.weight_margin + losses.high - losses.alpha
    units = Units(
        samples, -np.inf, high, np.full(problem.candidates, weights.unexplained * span), settings.seed
    )
    if weights.hidden:
        room = problem.worst_on(problem.target_rows.tested) - units.samples[1].moments.mean
        most = HIDDEN_EVENT_RATE * span * units.samples[1].moments.mass
        units.allowance = HIDDEN_CHARGE * weights.hidden * np.clip(room, 0, most)
    return tested(units, problem, settings.p_value or METHOD.p_value)


@dataclass(frozen=True)
class _Guess:
    """At one candidate, each tuning row's weight, and the mean, variance and maximum of its z."""

    w: Floats
    mean: Floats
    variance: Floats
    worst: Floats


class Widths:
    """Predicted distances from the estimate to the upper bound, from unlabelled target rows and the label model."""

    def __init__(self, problem: Problem, target: Forecast, rows: Ints) -> None:
        assert problem.weights.target is not None
        self.n_source, self.n_target = len(problem.source_rows.tested), len(problem.target_rows.tested)
        self.quantile, self.top = -ndtri(problem.delta), problem.source.high - problem.source.alpha
        at, losses = np.array([self._boundary(problem, target, rows)]), target.losses
        mean = target.expected(rows, at)[0][0]
        worst = np.broadcast_to(losses.worst(rows, at), (1, len(rows)))[0]
        best = losses.expected(rows, at, np.array([[0.0], [1.0]]), target.mass[at, None])[0].min(axis=0)
        variance = np.maximum((worst - mean) * (mean - best), 0)
        self.guess = _Guess(problem.weights.target[rows].clip(1e-9, 1e9), mean, variance, worst)

    @staticmethod
    def _boundary(problem: Problem, target: Forecast, rows: Ints) -> int:
        """The candidate whose predicted risk is nearest the level, a little below it."""
        at = np.unique(np.linspace(0, problem.candidates - 1, 100).astype(np.intp))
        z, mass = (
            np.broadcast_to(part, (len(at), len(rows))).mean(axis=1) for part in target.expected(rows, at)
        )
        aim = -0.2 * (problem.source.alpha - problem.source.low)
        return int(at[np.argmin(np.abs(z / np.maximum(mass, 1e-12) - aim))])

    def _width(self, variance: Floats, reach: Floats) -> Floats:
        return self.quantile * np.sqrt(np.maximum(variance, 0) + reach**2) + reach

    def best_clip(self) -> tuple[float, float]:
        """The level c with the least width, and that width. E_source w²·f is E_target w·f."""
        g, clips = self.guess, self.top * np.geomspace(0.02, 200, 50)
        raised = np.maximum(g.worst - g.mean - clips[:, None] / g.w, 0)
        # Rows this heavy are all but absent from the source, so they add no noise to its terms.
        present = g.w < 10 * self.n_source
        source = (
            np.mean(present * g.w * (g.variance + raised**2), axis=1) - np.mean(present * raised, axis=1) ** 2
        )
        variance = source / self.n_source + np.var(g.mean + raised, axis=1) / self.n_target
        widths = self._width(variance, (clips + self.top) / min(self.n_source, self.n_target))
        return float(clips[widths.argmin()]), float(widths.min())

    def source_only(self, bound: float) -> float:
        variance = np.mean(self.guess.w * (self.guess.variance + self.guess.mean**2)) / self.n_source
        return float(self._width(variance, np.array(bound * self.top / self.n_source)))


METHOD = Method(evidence, OPTIONS | {"p_value", "outcome_model", "folds"}, needs_shift=False, two_sample=True)
