"""An exact test beside a normal approximation, which alone would certify from three rows without a loss."""

from dataclasses import replace

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.base import Problem
from shiftcert.methods.evidence import Evidence, growth
from shiftcert.rules import Block


def guarded(problem: Problem, found: Evidence) -> Evidence:
    """A candidate passes only if as many rows without a loss would pass the binomial test."""
    loss = problem.shift.weight_margin * (problem.source.high - problem.source.low)
    trials, room = _trials_and_room(problem)
    rate = np.clip(room / loss, 0, 1 - 1e-12)
    floor = np.asarray(stats.binomial_tail(0, trials, rate))

    def upper(at: int, delta: float) -> float:
        exact = (stats.binomial_upper(0, trials[at], delta) * loss - room[at]) * found.mass[at]
        return max(found.upper(at, delta), float(exact))

    def guarded_growth(at: int, delta: float) -> float:
        return max(found.growth(at, delta), growth(-rate[at], 0, 1 - rate[at], int(trials[at]), delta))

    p_values = stats.PValues(
        lambda at, level: np.maximum(found.p_values.exact(at, level), floor[at]),
        np.maximum(found.p_values.low, floor),
        np.maximum(found.p_values.high, floor),
        found.p_values.batch,
    )
    return replace(found, p_values=p_values, upper=upper, growth=guarded_growth)


def _trials_and_room(problem: Problem) -> tuple[Floats, Floats]:
    """Kish's number of rows in the event, and how far below α their mean would be if none had a loss."""
    losses, weights, margin = problem.source, problem.weights.source, problem.shift.label_margin

    def without_losses(rows: Rows, at: Ints) -> tuple[Block, Block]:
        event = losses.observed(rows, at)[1]
        least = (losses.low - losses.alpha) * event + margin * losses.spread(rows, at)
        return weights[rows] * event, problem.shift.inflated(weights[rows] * least)

    found, n = problem.source_sample(without_losses).moments, len(problem.source_rows.tested)
    trials = np.floor(n * found.mean**2 / np.maximum(found.square, 1e-300) + 1e-6)
    return trials, -(found.mass + problem.uncovered_excess()) / np.maximum(found.mean, 1e-100)
