"""The ceiling on each candidate's units, chosen on blocks of pilot rows.

A high ceiling costs as much as one more unit at the ceiling. A low one raises the forecast, which adds
variance, and leaves rows uncounted.
"""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.methods.audit.allocation import Scope
from shiftcert.methods.audit.forecast import Forecast, block
from shiftcert.methods.audit.units import under_ceiling
from shiftcert.rules import Losses

TRIED = 8


@dataclass(frozen=True)
class Tuning:
    """For each of a few candidates."""

    ceilings: Floats
    """On a block's sum."""
    variances: Floats
    """Of a block's sum."""
    margins: Floats
    """The forecast distance from the estimate of E z to its upper bound."""


def tune(losses: Losses, forecast: Forecast, rows: Ints, sizes: Floats, at: Ints, scope: Scope) -> Tuning:
    """`rows` and `sizes` are trial blocks."""
    flat, highest = rows.ravel(), losses.high - losses.alpha
    chances = sizes / sizes.sum(axis=1, keepdims=True)
    mean, variance, worst = (
        block(each, flat, at).reshape(len(at), *rows.shape)
        for each in (
            forecast.expected(losses, flat, at)[0],
            forecast.variance(losses, flat, at),
            losses.worst(flat, at),
        )
    )
    low = high = np.full(len(at), highest)
    if rows.shape[1] > 1:
        low = np.maximum(np.median(worst.sum(axis=-1), axis=1), highest)
        high = (
            np.maximum((mean.sum(axis=-1) + ((worst - mean) / chances).max(axis=-1)).max(axis=1), low)
            + highest
        )

    def trial(ceilings: Floats) -> Floats:
        counted, q = under_ceiling(mean, worst, chances, ceilings, highest)
        bias = mean * counted - q
        within = ((variance * counted + bias**2) / chances).sum(axis=-1) - bias.sum(axis=-1) ** 2
        total = np.maximum(
            within.mean(axis=1) + (mean * counted).sum(axis=-1).var(axis=1), 1e-12 * highest**2
        )
        return np.array([ceilings, total, scope.margin(ceilings, total) / counted.sum(axis=-1).mean(axis=1)])

    trials = np.array([trial(each) for each in np.geomspace(low, high, TRIED if rows.shape[1] > 1 else 1)])
    return Tuning(*trials[trials[:, 2].argmin(axis=0), :, np.arange(len(at))].T)
