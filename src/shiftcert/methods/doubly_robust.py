"""The asymptotic two-sample procedure, for estimated weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._random import some_rows, stream
from shiftcert.methods.base import Problem
from shiftcert.methods.clip import Widths, boundary
from shiftcert.methods.clipped import clipped_terms
from shiftcert.methods.evidence import Evidence
from shiftcert.methods.label_model import PRODUCT_OF_ERRORS, cross_fitted
from shiftcert.methods.p_values import TESTS
from shiftcert.methods.reserve import extra_term, hidden_charge
from shiftcert.methods.units import Units
from shiftcert.methods.weight_bound import BoundedMethod
from shiftcert.weights import Weights

TUNING_ROWS = 2000
LEAST_CLIP = 2.0
"""Where the clip binds, the label model no longer makes up for wrong weights. This is in units of sup z."""


@dataclass(frozen=True)
class DoublyRobust(BoundedMethod):
    asymptotic = True

    outcome_model: Any = None

    @property
    def monotone(self) -> bool:
        return False

    def approximations(self, weights: Weights) -> Iterator[str]:
        yield PRODUCT_OF_ERRORS

    def unguarded(self, problem: Problem) -> Evidence:
        source, target = cross_fitted(problem, self.outcome_model)
        losses, top = problem.source, problem.source.high - problem.source.alpha
        rows = some_rows(len(problem.target_rows.tested), TUNING_ROWS, stream(problem.seed, "tuning"))
        if self.p_value in TESTS and TESTS[self.p_value].sharp:
            clip = (losses.high - losses.low) * max(float(problem.weights.source.max()), 1)
        else:
            clip = Widths(problem, target, rows).best_clip(LEAST_CLIP)[0]
        terms = clipped_terms(problem, source, target, clip)
        units = Units(terms, -np.inf, clip * problem.shift.weight_margin + top, problem.seed)
        margin, pseudo = hidden_charge(problem, units.estimator.samples["target"].moments), None
        if self.p_value == "gaffke":
            extra = extra_term(problem, source, target, boundary(problem, target, rows))
            n_source, n_target = units.sizes
            pseudo = units.n * (extra / n_source + top / n_target)
            margin = np.maximum(margin - max(extra - top, 0) / n_source, 0)
        return self.test_units(problem, replace(units, margin=margin, extra=pseudo))
