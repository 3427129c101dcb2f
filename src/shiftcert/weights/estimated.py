"""Density ratios estimated from the two tables' features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert.data.categories import listing
from shiftcert.errors import InputError, one_of
from shiftcert.weights.balance import balanced
from shiftcert.weights.base import Weights
from shiftcert.weights.classifier import calibrated_odds, domain_scores
from shiftcert.weights.kernel import extend_to_target
from shiftcert.weights.models import KMM, VFKMM
from shiftcert.weights.overlap import (
    beyond_limit,
    edge_limit,
    least_gap,
    separating_columns,
    unseen_categories,
    weight_limit,
)
from shiftcert.weights.pair import Pair
from shiftcert.weights.user_models import check_learner

KERNELS = {"kmm": KMM(), "vfkmm": VFKMM()}


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatedWeights(Weights):
    """The result of `shiftcert.estimate_weights`. Pass it to `certify` as `weights` to reuse the fit."""

    origin = "estimated"
    corrects_shift = True
    exact = False

    unshared: tuple[str, ...] = ()
    """Columns that would be features, if both tables had them."""
    fitted_on: "Fit | None" = None

    def assumptions(self) -> Iterator[str]:
        if self.unshared:
            yield f"Columns that only one table has play no part in the shift: {listing(self.unshared)}."
        yield self._coverage()


@dataclass(frozen=True)
class Fit:
    """What weights were estimated from, so that they serve no other rows."""

    options: dict[str, Any]
    """The arguments of `estimate_weights` that shape the fit."""
    features: tuple[str, ...]
    digests: tuple[str, ...]


def estimate(pair: Pair, model: Any) -> EstimatedWeights:
    """Find the uncovered target rows, and weigh the source to match the others."""
    if not pair.names:
        raise InputError(
            "The source and the target share no column that could describe the shift. See features=."
        )
    if isinstance(model, str):
        one_of("weight_model", model, ["classifier", *KERNELS])
        model = KERNELS.get(model)
    elif not isinstance(model, KMM):
        check_learner("weight_model", model, "predict_proba")
    design, n = pair.design, len(pair.source)
    # A user's own model may be too stiff to see a gap, so the default learner always looks for one.
    uncovered, scores = uncovered_rows(pair)
    weights: Floats = np.append(
        np.full(n, 1 - uncovered.mean()), np.where(uncovered, np.inf, 1 - uncovered.mean())
    )
    if isinstance(model, KMM) and not uncovered.all():
        weights = _kernel_weights(pair, model.match, ~uncovered)
    elif design.columns and not uncovered.all():
        scores = scores if model is None else domain_scores(pair, ~uncovered, model)
        weights[:n], weights[n:][~uncovered] = calibrated_odds(
            scores[:n], scores[n:][~uncovered], pair.sampling
        )
        weights = balanced(weights, pair.sampling, design, weight_limit(n), pair.clusters is not None)
    return EstimatedWeights(
        weights[:n],
        weights[n:],
        np.flatnonzero(uncovered),
        float(uncovered.mean()),
        separating_columns(design, uncovered),
        features=len(design.columns),
        unshared=pair.unshared,
    )


def uncovered_rows(pair: Pair) -> tuple[Bools, Floats]:
    """The overlap check's verdict on each target row, and the domain classifier's score for every row."""
    design, n = pair.design, len(pair.source)
    uncovered = unseen_categories(design)
    if uncovered.all() or not design.columns:
        return uncovered, np.zeros(design.n_rows)
    scores, rest = domain_scores(pair, ~uncovered), np.flatnonzero(~uncovered)
    source, target, shares, limit = scores[:n], scores[n:][rest], pair.sampling / n, weight_limit(n)
    least = least_gap(shares, pair.clusters.codes[:n] if pair.clusters else None, limit)
    edge = edge_limit(calibrated_odds(source, target, pair.sampling)[1] * n / len(uncovered), limit)
    if beyond_limit(source, target, shares, 1 / len(uncovered), max(edge, limit / 2), least).any():
        uncovered[rest] = beyond_limit(source, target, shares, 1 / len(uncovered), edge, least)
    return uncovered, scores


def _kernel_weights(pair: Pair, match: Callable[[Pair], Floats], covered: Bools) -> Floats:
    """Match the covered part of the target."""
    part = pair if covered.all() else replace(pair, target=pair.target.take(np.flatnonzero(covered)))
    source, target = match(part), np.full(len(covered), np.inf)
    source *= covered.mean() / source.mean()
    target[covered] = extend_to_target(part.features, source, seed=pair.seed)
    return np.concatenate([source, target])
