"""The exact two-sample procedure, for weights that are known in both tables.

For any function q, E_target z = E_target q + E_source w·(z − q). Taking q = max(q̂, z_max − c/w) keeps each
source term at or below c, so the weights need no bound, and a row with w = ∞ counts as the worst case.
The label model q̂ and the clip level c come from pilot rows, which are not tested.
"""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Ints, Rows
from shiftcert.methods.base import Problem
from shiftcert.methods.ceiling import choose_ceiling
from shiftcert.methods.clip import predicted_widths
from shiftcert.methods.evidence import Estimator, Evidence
from shiftcert.methods.label_model import Forecast, from_pilot
from shiftcert.methods.sample import Sample
from shiftcert.methods.source_only import SourceOnly
from shiftcert.rules import Block


@dataclass(frozen=True)
class Clipped(SourceOnly):
    """With a stated weight bound, the source alone is tested if the pilot predicts that to do better."""

    tunes_on_pilot = True

    @property
    def monotone(self) -> bool:
        return False

    def unguarded(self, problem: Problem) -> Evidence:
        source, target = from_pilot(problem)
        widths, clip, width = predicted_widths(problem, target, problem.target_rows.pilot)
        if self.weight_bound is not None and widths.source_only(self.weight_bound) < width:
            return super().unguarded(problem)
        low, high = (end - problem.source.alpha for end in (problem.source.low, problem.source.high))
        ceiling = choose_ceiling(widths.q(clip), low, high, widths.n_target, widths.n_source, problem.delta)
        largest = clip * problem.shift.weight_margin + (ceiling.level if ceiling else high)
        return self.test(problem, clipped_terms(problem, source, target, clip), -np.inf, largest, ceiling)


def clipped_terms(problem: Problem, source: Forecast, target: Forecast, clip: float) -> Estimator:
    """w·(z − q) on the source, and q on the target."""
    losses, weights = problem.source, problem.weights
    assert weights.target is not None
    on_target = weights.target

    def source_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        z, event = losses.observed(rows, at)
        (forecast, mass), w = source.expected(rows, at), weights.source[rows]
        # This form of w·(z − q) cannot be carried above c by rounding, however large w is.
        terms = np.minimum(w * (z - forecast), w * (z - losses.worst(rows, at)) + clip)
        if weights.overshoot:
            terms = np.maximum(terms, terms * (1 - weights.overshoot))
        return problem.shift.inflated(terms), w * (event - mass) if losses.conditional else 0.0

    def target_terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
        (forecast, mass), worst = target.expected(rows, at), target.losses.worst(rows, at)
        return np.maximum(forecast, worst - clip / np.maximum(on_target[rows], 1e-200)), mass

    samples = {
        "source": Sample(source_terms, problem.source_rows.tested, problem.candidates, source.cuts),
        "target": Sample(target_terms, problem.target_rows.tested, problem.candidates, target.cuts),
    }
    return Estimator(samples, np.full(problem.candidates, weights.unexplained * (losses.high - losses.low)))
