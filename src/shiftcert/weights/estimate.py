"""From the user's settings to weights, with the overlap check ahead of every route."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import some_rows, stream
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.settings import Settings, one_of
from shiftcert.weights.binned import binned_bounds
from shiftcert.weights.classifier import classifier_weights
from shiftcert.weights.design import Design
from shiftcert.weights.given import check_scale, leaves_room, read_weights
from shiftcert.weights.kernel import extend_to_target
from shiftcert.weights.models import KMM, VFKMM
from shiftcert.weights.overlap import check_overlap
from shiftcert.weights.sample import Pair, check_learner

CHECKED_ROWS = 10_000
"""Known weights are held against this many rows of each table."""
KERNELS = {"kmm": KMM(), "vfkmm": VFKMM()}


@dataclass(frozen=True)
class Weights:
    """The ratio of target to source density at each row, and where the source does not cover the target."""

    source: Floats
    target: Floats | None = None
    """∞ at uncovered rows. None if the weights are known on the source alone."""
    origin: str = "none"
    """One of "none", "given" and "estimated"."""
    uncovered_rows: Ints | None = None
    """Uncovered target rows: all of them, or those in a sample."""
    uncovered: float = 0.0
    columns: tuple[str, ...] = ()
    """The columns that set uncovered rows apart."""
    unexplained: float = 0.0
    """The share of the target that is uncovered although its known weights say otherwise."""
    overshoot: float = 0.0
    """The share by which known weights are too large, if they were scaled to the covered target alone."""
    hidden: float = 0.0
    """The share of the target that could be uncovered without showing."""

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        scaled = self.source / max(self.source.max(), np.finfo(float).tiny)
        return float(scaled.sum() ** 2 / max(scaled @ scaled, 1))


def weigh(source: Table, pair: Pair | None, settings: Settings, *, ignore_shift: bool = False) -> Weights:
    if settings.weights is not None and not ignore_shift:
        return _given(source, pair, settings, settings.weights)
    if pair is None or ignore_shift:
        return Weights(np.ones(len(source)))
    if not pair.names:
        raise InputError(
            "The source and the target share no column that could describe the shift. See features=."
        )
    return _estimated(pair, settings)


def _estimated(pair: Pair, settings: Settings) -> Weights:
    model, n_source = settings.weight_model, len(pair.source)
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
    return Weights(
        weights[:n_source], target, "estimated", rows, len(rows) / len(target), columns, hidden=overlap.hidden
    )


def _kernel_weights(pair: Pair, match: Callable[[Pair], Floats], covered: Bools) -> Floats:
    """Match the covered part of the target."""
    part = pair if covered.all() else replace(pair, target=pair.target.take(np.flatnonzero(covered)))
    source, target = match(part), np.full(len(covered), np.inf)
    source *= covered.mean() / source.mean()
    target[covered] = extend_to_target(part.features, source, seed=pair.settings.seed)
    return np.concatenate([source, target])


def _given(source: Table, pair: Pair | None, settings: Settings, name: str) -> Weights:
    column = source.require(name, "weights")
    weights = Weights(read_weights(source, column, settings.weight_bound), origin="given")
    if pair is not None:
        if found := pair.target.find(name):
            weights = replace(weights, target=read_weights(pair.target, found, settings.weight_bound))
        weights = _with_overlap(weights, pair)
    check_scale(column, weights.source, weights.target, weights.uncovered)
    return weights


def _with_overlap(weights: Weights, pair: Pair) -> Weights:
    """Hold known weights against the rows: the source may be absent where they say it should be present."""
    rng = stream(pair.settings.seed, "overlap")
    source_rows, target_rows = (
        some_rows(len(table), CHECKED_ROWS, rng) for table in (pair.source, pair.target)
    )
    design = Design.of(pair.source.take(source_rows), pair.target.take(target_rows), pair.names)
    known, admitted = None, np.zeros(len(target_rows), dtype=bool)
    if weights.target is not None:
        known = np.append(weights.source[source_rows], weights.target[target_rows])
        admitted = weights.target[target_rows] / 10 > weights.source.max()
    overlap = check_overlap(design, known, strict=True)
    columns = overlap.columns
    if known is not None and admitted.any():
        # To name the columns, search again as if the weights had not admitted the hole.
        columns += check_overlap(design, np.minimum(known, weights.source.max()), strict=True).columns
    uncovered = overlap.uncovered | admitted
    return replace(
        weights,
        uncovered_rows=target_rows[uncovered],
        uncovered=float(uncovered.mean()),
        columns=tuple(dict.fromkeys(columns)),
        unexplained=float(np.mean(overlap.uncovered & ~admitted)),
        overshoot=0.0 if leaves_room(weights.source, uncovered.mean()) else float(uncovered.mean()),
    )


def upper_weights(weights: Weights, settings: Settings, delta: float) -> Floats:
    """Park et al.'s upper confidence bounds on the source's weights."""
    if weights.target is None or settings.weight_bins is None:
        raise InputError(
            "weight_bins needs weights at target rows: give a target, with its weights if they are known."
        )
    return binned_bounds(
        weights.source,
        weights.target,
        bins=settings.weight_bins,
        smoothness=settings.weight_smoothness,
        delta=delta,
    ).upper
