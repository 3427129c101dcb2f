"""From the user's options to what is assumed about the shift."""

from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.errors import InputError
from shiftcert.jobs.certify.job import Job
from shiftcert.records import Drift
from shiftcert.settings import Settings
from shiftcert.shift import Shift
from shiftcert.shift.drift import default_factor
from shiftcert.weights import Weights
from shiftcert.weights.estimated import EstimatedWeights, Fit, estimate
from shiftcert.weights.known import known_weights
from shiftcert.weights.pair import Pair
from shiftcert.weights.plausibility import check_free_of_labels
from shiftcert.weights.sampling import read_sample_weights, with_sampling

FIT_OPTIONS = ("features", "ignore", "weight_model", "seed", "folds", "sample_weight")
"""The options that shape estimated weights."""


def assume_shift(job: Job) -> Shift:
    settings = job.settings
    sampling = (
        job.pair.sample_weights if job.pair else read_sample_weights(job.source.table, settings.sample_weight)
    )
    weights = with_sampling(_weights(job, sampling), sampling)
    by_default = settings.method == Settings.method and not weights.exact
    drift = _drift(job, by_default or settings.domain is not None)
    return Shift(weights, settings.weight_margin, settings.label_margin, drift, by_default)


def _drift(job: Job, wanted: bool) -> Drift | None:
    """The papers' methods, known weights and a source alone have no margin unless one is asked for."""
    stated = job.settings.drift
    if not isinstance(stated, str):
        return Drift(float(stated), "stated") if stated > 1 else None
    factor = max(default_factor(job.by_class or goal.constraint.class_conditional) for goal in job.goals)
    return Drift(factor, "default") if wanted else None


def _weights(job: Job, sampling: Floats | None) -> Weights:
    settings, source = job.settings, job.source.table
    if job.method.weighted and isinstance(settings.weights, str):
        truth, column = job.source.scored.truth, source.require(settings.weights, "weights")
        if job.pair is not None and truth.ndim == 1 and truth.dtype.kind in "bi":
            check_free_of_labels(column, source.numbers(column), truth)
        return known_weights(
            source, job.pair, settings.weights, settings.weight_bound, settings.weight_margin, sampling
        )
    if job.method.weighted and settings.weights is not None:
        return _reused(settings.weights, job.pair, settings)
    if job.method.weighted and job.pair is not None:
        return estimate(job.pair, settings.weight_model)
    return Weights(np.ones(len(source)))


def fit_of(pair: Pair, settings: Settings) -> Fit:
    """What weights estimated from this pair belong to."""
    digests = tuple(
        table.digest([table.require(name)]) for table in (pair.source, pair.target) for name in pair.names
    )
    digests += (pair.source.digest([settings.sample_weight]),) if settings.sample_weight else ()
    return Fit(
        {name: value for name, value in settings.chosen.items() if name in FIT_OPTIONS}, pair.names, digests
    )


def with_options_of_fit(settings: Settings) -> Settings:
    """Reused weights bring the options of their fit, so that the certificate is that of a fresh one."""
    if not isinstance(settings.weights, EstimatedWeights) or settings.weights.fitted_on is None:
        return settings
    fitted = settings.weights.fitted_on.options
    for name in sorted(settings.chosen.keys() & set(FIT_OPTIONS) - {"features", "ignore"}):
        if repr(settings.chosen[name]) != repr(fitted.get(name)):
            raise InputError(
                f"{name} is {settings.chosen[name]!r}, but the weights were estimated with another. "
                "Give estimate_weights the same options."
            )
    return replace(settings, **(fitted | settings.chosen))


def _reused(weights: EstimatedWeights, pair: Pair | None, settings: Settings) -> Weights:
    if pair is None or weights.fitted_on is None:
        raise InputError("Estimated weights need the target that they were estimated from. Give it too.")
    then, now = weights.fitted_on, fit_of(pair, settings)
    if differing := sorted(set(then.features) ^ set(now.features)):
        raise InputError(
            f"Column {differing[0]!r} is a feature of only one of this job and the weights' fit. "
            "Give estimate_weights the same options, or leave out weights=."
        )
    if then.digests != now.digests:
        raise InputError(
            "The weights were estimated from other rows, or from these in another order. "
            "Estimate them from these tables, or leave out weights=."
        )
    return replace(weights, unshared=pair.unshared)
