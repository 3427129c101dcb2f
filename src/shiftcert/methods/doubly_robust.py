"""The asymptotic two-sample procedure, for estimated weights.

    ψ = mean_target q̂ + mean_source ŵ·(z − q̂)

Both ŵ and q̂ are cross-fitted, so the bias is the product of their errors. Uncovered target rows have no
source rows to correct q̂, and count as the worst case.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._random import some_rows, stream
from shiftcert.methods.asymptotic import gamma_evidence
from shiftcert.methods.base import Problem
from shiftcert.methods.clip import predicted_widths, two_values
from shiftcert.methods.clipped import clipped_terms
from shiftcert.methods.evidence import Estimator, Evidence
from shiftcert.methods.label_model import PRODUCT_OF_ERRORS, Forecast, cross_fitted, reference_candidate
from shiftcert.methods.one_step import one_step_terms
from shiftcert.methods.unit_method import UnitMethod
from shiftcert.rules.flags import UNCOVERED_ODDS
from shiftcert.weights import Weights
from shiftcert.weights.base import MOSTLY_UNCOVERED
from shiftcert.weights.clusters import design_effect

TUNING_ROWS = 2000
SHRINKAGE = 0.3
"""This share of the predicted losses is spread evenly, since the label model knows least about heavy rows."""
LEAST_CLIP = 2.0
"""Where a clip binds, the label model no longer makes up for wrong weights. This is in units of sup z."""


@dataclass(frozen=True)
class DoublyRobust(UnitMethod):
    asymptotic = True

    outcome_model: Any = None

    @property
    def monotone(self) -> bool:
        return False

    def approximations(self, weights: Weights) -> Iterator[str]:
        yield PRODUCT_OF_ERRORS

    def unguarded(self, problem: Problem) -> Evidence:
        source, target = cross_fitted(problem, self.outcome_model, fixed=True)
        rng, plain = stream(problem.seed, "tuning"), problem.plain[0]
        left, right = (
            each.tested[some_rows(len(each.tested), TUNING_ROWS, rng)]
            for each in (problem.source_rows, problem.target_rows)
        )
        if self.p_value != "gaffke":  # The other tests need bounded units.
            clip = predicted_widths(problem, target, right, LEAST_CLIP)[1]
            largest = clip * problem.shift.weight_margin + problem.source.high - problem.source.alpha
            return self.test(problem, clipped_terms(problem, source, target, clip), -np.inf, largest)
        terms = one_step_terms(problem, source, target, bounded=problem.weights.uncovered < MOSTLY_UNCOVERED)
        terms = replace(
            terms, samples={name: replace(each, skewed=True) for name, each in terms.samples.items()}
        )
        at = _reference(problem)
        effects = _design_effects(problem, terms, at)
        heavy = _heavy_term(problem, source, target, left, right, at)
        # Half of it makes the test accurate to second order. Up to sup z it is whole, like the binomial's.
        heavy = min(heavy, max(heavy / 2, plain.high - plain.alpha))
        heavy = max(heavy, unseen := problem.source.unseen_term(problem.weights.source))
        # The target's pseudo-observation is a typical row on the wrong side of the threshold.
        ends = np.array([0, problem.candidates - 1])
        pseudo = {"source": heavy, "target": float(target.expected(right, ends)[0].mean(axis=1).max())}
        steps = {
            name: np.maximum(pseudo[name] - each.moments.mean, 0) * effects[name] / (len(each.rows) + 1)
            for name, each in terms.samples.items()
        }
        worst = problem.worst_on(problem.target_rows.tested)
        # Where few target rows can have a loss, an unseen source row can stand for no more than all of them.
        # If rows count by their value, the target's sample lacks the largest ones too.
        most = np.maximum(worst, 0) + unseen / (len(problem.target_rows.tested) + 1)
        steps["source"] = np.minimum(steps["source"], most)
        room = np.clip(
            worst - terms.samples["target"].moments.mean,
            0,
            (plain.high - plain.low) * np.maximum(terms.mass, 0),
        )
        found = gamma_evidence(terms, steps, problem.shift.unseen_share(plain) * room, effects, problem.delta)
        return replace(found, assumptions=tuple(_assumptions(problem)))


def _reference(problem: Problem) -> int:
    """A candidate near the answer, which all margins share."""
    key = "reference", problem.model_key, problem.source.constraint
    if key not in problem.models:
        problem.models[key] = reference_candidate(problem, problem.source_rows.tested)
    return int(problem.models[key])


def _assumptions(problem: Problem) -> Iterator[str]:
    if (
        0 < problem.weights.uncovered < MOSTLY_UNCOVERED
        and problem.plain[0].two_class
        and problem.plain[0].conditional
    ):
        yield (
            "Where the source has no rows, the odds that a row counts toward the risk are at least "
            f"1/{UNCOVERED_ODDS:g} of what the label model predicts."
        )
    if problem.pair is not None and problem.pair.clusters is not None:
        yield (
            f"Rows that share a value of {problem.pair.clusters.column!r} may be dependent, and count as "
            "one draw."
        )


def _design_effects(problem: Problem, terms: Estimator, at: int) -> dict[str, float]:
    assert problem.pair is not None
    if problem.pair.clusters is None:
        return dict.fromkeys(terms.samples, 1.0)
    codes = dict(zip(terms.samples, np.split(problem.pair.clusters.codes, problem.sizes[:1]), strict=True))
    return {
        name: design_effect(each.values(np.array([at]))[0], codes[name][each.rows])
        for name, each in terms.samples.items()
    }


def _heavy_term(
    problem: Problem, source: Forecast, target: Forecast, left: Ints, right: Ints, at: int
) -> float:
    """The size E u³ / E u² of the positive source terms u = w·(z − q̂) that cause the skew.

    The source may have no row of the kind that matters, so it is also read off the target, where
    E_source f = E_target f/w.
    """
    weights = problem.weights
    assert weights.target is not None

    def size(forecast: Forecast, w: Floats, rows: Ints, power: int) -> float:
        if len(rows) == 0:
            return 0.0
        _, expected, worst, chance = two_values(forecast, rows, at, SHRINKAGE)
        squares = chance * w[rows] ** power * (worst - expected) ** 2
        return float(squares @ (w[rows] * (worst - expected)) / max(squares.sum(), 1e-300))

    covered = right[np.isfinite(weights.target[right])]
    return problem.shift.weight_margin * max(
        size(source, weights.source, left, 2), size(target, weights.target, covered, 1)
    )
