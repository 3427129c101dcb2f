"""From the user's options to what is assumed about the shift."""

from dataclasses import replace

import numpy as np

from shiftcert.errors import InputError
from shiftcert.jobs.certify.job import Job
from shiftcert.settings import Settings
from shiftcert.shift import Shift
from shiftcert.weights import Weights
from shiftcert.weights.estimated import EstimatedWeights, Fit, estimate
from shiftcert.weights.known import known_weights
from shiftcert.weights.pair import Pair

FIT_OPTIONS = ("features", "ignore", "weight_model", "seed", "folds")
"""The options that shape estimated weights."""


def assume_shift(job: Job) -> Shift:
    return Shift(_weights(job), job.settings.weight_margin, job.settings.label_margin)


def _weights(job: Job) -> Weights:
    settings, source = job.settings, job.source.table
    if job.method.weighted and isinstance(settings.weights, str):
        return known_weights(source, job.pair, settings.weights, settings.weight_bound)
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
