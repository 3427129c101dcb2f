"""What the scores imply: each row's chance of the positive class, and the target's class shares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.rules import Losses
from shiftcert.shift.drift import tilted
from shiftcert.weights.logistic import expit, fit_logistic, logit

KNOTS = 33
FITTED_ROWS = 100_000
LARGEST_STDERR = 0.25
LARGEST_CHANGE = 100.0
"""No change in the odds of the classes' shares is taken to be larger."""


@dataclass(frozen=True)
class Guesses:
    """Where the drift margin takes its tangents. Poor guesses cost power, and never validity."""

    chances: tuple[Floats | None, ...]
    """For each table, each row's chance of the positive class, if the label has two."""
    event_share: float = 1.0
    class_shares: float | None = None
    """The factor on the classes' odds that would explain the target's scores."""
    stderr: float = 0.0
    """Of that factor's logarithm."""
    by_sampling: bool = False
    """Whether sampling could explain it.

    People drop negatives, or balance classes, and keep rare positives.
    """


def guess(plain: tuple[Losses, ...], rows: Ints, sampling: Floats) -> Guesses:
    """From the labels of these source rows."""
    source = plain[0]
    if not source.two_class:
        events = source.observed(rows, np.array([0]))[1]
        return Guesses((None,) * len(plain), float(np.mean(events)) if np.size(events) else 0.0)
    scores, positive, probabilities = source.two_classes()
    rows = rows[:: 1 + len(rows) // FITTED_ROWS]
    chance = recalibrate(scores[rows], positive[rows], sampling[rows], probabilities)
    chances = tuple(chance(each.two_classes()[0]) for each in plain)
    if len(plain) == 1 or positive[rows].all() or not positive[rows].any():
        return Guesses(chances)
    served = chances[1][:: 1 + len(chances[1]) // FITTED_ROWS]
    change = class_share_change(chances[0], sampling, served)
    # The Fisher information about θ in one row is the variance of its tilted chance.
    information = float(np.var(tilted(served, change)[0])) / (
        1 / len(served) + float(sampling @ sampling) / len(sampling) ** 2
    )
    stderr, share = (
        min(max(information, 1e-9) ** -0.5, LARGEST_STDERR),
        float(np.average(chances[0], weights=sampling)),
    )
    by_sampling = bool(change < 1 or abs(share - 0.5) < abs(tilted(share, change)[0] - 0.5))
    return Guesses(chances, class_shares=change, stderr=stderr, by_sampling=by_sampling)


def recalibrate(
    scores: Floats, positive: Bools, weights: Floats, probabilities: bool
) -> Callable[[Floats], Floats]:
    """Logistic regression on a spline in the score's rank. Probabilities are their own prior."""

    def prior(values: Floats) -> Floats:
        return logit(values, 1e-3) if probabilities else np.zeros(len(values))

    if len(scores) == 0:
        return lambda values: expit(prior(values))
    normal = np.linspace(-1, 1, KNOTS) * ndtri(1 - 0.5 / max(len(scores), 2))
    knots, first, counts = np.unique(np.quantile(scores, ndtr(normal)), return_index=True, return_counts=True)
    z, offset = (normal[first] + normal[first + counts - 1]) / 2, prior(knots)
    basis = np.array(
        [np.ones(len(z)), offset - np.median(offset), z, *(np.abs(z - bend) for bend in (-1, 0, 1))]
    )
    terms = np.array([np.interp(scores, knots, each) for each in (*basis, offset)])
    beta = fit_logistic(
        terms[:-1],
        positive.astype(float),
        np.array([0.1, 1, 1, 10, 10, 10]),
        terms[-1],
        weights=weights / weights.mean(),
    )
    fitted = offset + beta @ basis
    return lambda values: expit(np.interp(values, knots, fitted))


def class_share_change(source: Floats, weights: Floats, target: Floats) -> float:
    """The factor e^θ on the classes' odds that best explains the target's scores (Saerens et al., 2002).

    The arguments are recalibrated scores p. With π their source mean, θ maximises
    mean_target log(1 − p + p·e^θ) − log(1 − π + π·e^θ), whose derivative changes sign at most once.
    """
    share = float(np.average(source, weights=weights))
    if np.ptp(source) < 1e-9:
        return 1.0
    low, high = -np.log(LARGEST_CHANGE), np.log(LARGEST_CHANGE)
    for _ in range(16):
        factor = np.exp(middle := (low + high) / 2)
        rising = tilted(target, factor)[0].mean() > tilted(share, factor)[0]
        low, high = (middle, high) if rising else (low, middle)
    return float(np.exp((low + high) / 2))
