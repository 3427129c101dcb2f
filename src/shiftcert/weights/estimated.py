"""Density ratios estimated from the two tables' features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert.data.categories import listing
from shiftcert.errors import InputError, one_of
from shiftcert.weights.base import Weights
from shiftcert.weights.classifier import classifier_weights
from shiftcert.weights.kernel import extend_to_target
from shiftcert.weights.models import KMM, VFKMM
from shiftcert.weights.overlap import check_overlap
from shiftcert.weights.pair import Pair, check_learner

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

    @property
    def lacks_overlap(self) -> bool:
        return self.uncovered > min(8 / len(self.source), 0.25)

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
    if not pair.names:
        raise InputError(
            "The source and the target share no column that could describe the shift. See features=."
        )
    n_source = len(pair.source)
    if isinstance(model, str):
        one_of("weight_model", model, ["classifier", *KERNELS])
        model = KERNELS.get(model, model)
    elif not isinstance(model, KMM):
        check_learner("weight_model", model, "predict_proba")
    overlap = check_overlap(pair.design)
    weights: Floats = np.full(pair.design.n_rows, 1 - overlap.uncovered.mean())
    columns = overlap.columns
    if isinstance(model, KMM) and not overlap.uncovered.all():
        weights = _kernel_weights(pair, model.match, ~overlap.uncovered)
    elif pair.design.columns and not overlap.uncovered.all():
        weights, strongest = classifier_weights(pair, overlap, None if isinstance(model, str) else model)
        if np.isinf(weights).sum() > 2 * overlap.uncovered.sum():
            columns = (strongest, *(name for name in columns if name != strongest))
    target = np.where(overlap.uncovered, np.inf, weights[n_source:])
    rows = np.flatnonzero(np.isinf(target))
    return EstimatedWeights(
        weights[:n_source],
        target,
        rows,
        len(rows) / len(target),
        columns,
        hidden=overlap.hidden,
        unshared=pair.unshared,
    )


def _kernel_weights(pair: Pair, match: Callable[[Pair], Floats], covered: Bools) -> Floats:
    """Match the covered part of the target."""
    part = pair if covered.all() else replace(pair, target=pair.target.take(np.flatnonzero(covered)))
    source, target = match(part), np.full(len(covered), np.inf)
    source *= covered.mean() / source.mean()
    target[covered] = extend_to_target(part.features, source, seed=pair.seed)
    return np.concatenate([source, target])
