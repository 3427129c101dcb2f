"""What a test with estimated weights holds back: for skewed terms, and for a hole that may be hidden."""

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.methods.base import Problem
from shiftcert.methods.clip import two_values
from shiftcert.methods.label_model import Forecast
from shiftcert.methods.sample import Moments

DOUBT = 0.3
"""This share of the predicted losses is spread evenly. The label model knows least about heavy rows."""
ROWS = 20_000
HIDDEN_EVENT_RATE = 3
"""In a hole too small to be found, the event is taken to be at most this many times as likely."""


def extra_term(problem: Problem, source: Forecast, target: Forecast, candidate: int) -> float:
    """The source term that the test adds to those it has seen.

    The terms that cause the skew have the size E u³ / E u², over positive u = w·(z − q̂). Half of that makes
    the test accurate to second order. Up to sup z it is added whole, as Clopper and Pearson's test does.
    """
    weights = problem.weights
    assert weights.target is not None
    covered = np.flatnonzero(np.isfinite(weights.target) & (weights.target > 0))
    size = problem.shift.weight_margin * max(
        _typical(source, weights.source, problem.source_rows.tested, candidate, 1),
        # The source may have no row of the kind that matters. E_source f is also E_target f/w.
        _typical(target, weights.target, covered, candidate, 0),
    )
    return min(size, max(size / 2, problem.source.high - problem.source.alpha))


def _typical(forecast: Forecast, weights: Floats, rows: Ints, candidate: int, power: int) -> float:
    if len(rows := rows[:: 1 + len(rows) // ROWS]) == 0:
        return 0.0
    _, guess, worst, chance = two_values(forecast, rows, candidate, DOUBT)
    squares = chance * weights[rows] ** (1 + power) * (worst - guess) ** 2
    return float(squares @ (weights[rows] * (worst - guess)) / max(squares.sum(), 1e-300))


def hidden_charge(problem: Problem, on_target: Moments) -> Floats:
    """What one hidden hole could add to E z. Rows that already count as uncovered stand in for most of it."""
    weights, span = problem.weights, problem.source.high - problem.source.low
    share = max(weights.hidden - weights.uncovered, min(weights.hidden, weights.uncovered / 4))
    room = problem.worst_on(problem.target_rows.tested) - on_target.mean
    return share * np.clip(room, 0, HIDDEN_EVENT_RATE * span * on_target.mass)
