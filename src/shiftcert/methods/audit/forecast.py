"""What the scores say of each row's loss before it is labelled. A wrong forecast costs only power."""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.rules import Block, Losses
from shiftcert.weights.logistic import expit, fit_logistic, logit

FLOOR = 1e-4
USUAL_RISK = 0.7
"""The share of its level that a risk has at a threshold which a few hundred labels can certify."""
PRIOR_PRECISION = 4.0
"""The label's log odds in the target are taken to be within about ±½ of the forecast."""


@dataclass(frozen=True)
class Forecast:
    """The rule's `chance` of the response, recalibrated: logit p = intercept + slope·logit(chance)."""

    intercept: float = 0.0
    slope: float = 1.0
    mass: float = 1.0
    """The share of rows that have a response."""
    precision: float = 1.0
    """One over the variance of the error in the target's log odds."""

    def response(self, losses: Losses, rows: Rows, at: Ints) -> Floats:
        """Where the scores have no view, all rows get the same risk, a little below the level."""
        if (chance := losses.chance(rows, at)) is None:
            return np.full((1, 1), USUAL_RISK * (losses.alpha - losses.low) / (losses.high - losses.low))
        return expit(self.intercept + self.slope * logit(chance, FLOOR))

    def expected(self, losses: Losses, rows: Ints, at: Ints) -> tuple[Floats, Block]:
        """The means of z and of 1{event}."""
        mean, event = losses.expected(rows, at, self.response(losses, rows, at), self.mass)
        return block(mean, rows, at), event

    def variance(self, losses: Losses, rows: Ints, at: Ints) -> Floats:
        """The variance of z, if the response is 0 or 1."""
        response = self.response(losses, rows, at)
        return block(self.mass * response * (1 - response) * np.square(losses.spread(rows, at)), rows, at)

    def sensitivity(self, losses: Losses, rows: Ints, at: Ints) -> Floats:
        """How far each candidate's mean z moves when the log odds move by their standard error."""
        moved = replace(self, intercept=self.intercept + self.precision**-0.5)
        return (moved.expected(losses, rows, at)[0] - self.expected(losses, rows, at)[0]).mean(axis=1)

    def updated(self, losses: Losses, rows: Ints, reference: int, *, on_target: bool) -> "Forecast":
        """The posterior after these labelled rows, which may have been chosen by their scores.

        However many source rows there are, they leave the drift unknown.
        """
        at = np.array([reference])
        response, counts = (block(each, rows, at)[0] for each in losses.response(rows, at))
        known, chance = counts > 0, losses.chance(rows, at)
        found = self if on_target else replace(self, mass=float((known.sum() + 1) / (len(rows) + 1)))
        if chance is None or not known.any():
            return found
        odds = logit(block(chance, rows, at)[0, known], FLOOR)
        terms, prior = np.array([np.ones(len(odds)), odds - odds.mean()]), self.intercept + self.slope * odds
        penalty = self.precision * np.array([1.0, 4.0])
        shift, tilt = fit_logistic(terms, response[known].clip(0, 1), penalty, prior)
        fitted = expit(prior + shift * terms[0] + tilt * terms[1])
        return replace(
            found,
            intercept=float(self.intercept + shift - tilt * odds.mean()),
            slope=float(self.slope + tilt),
            precision=float(self.precision + fitted @ (1 - fitted)) if on_target else PRIOR_PRECISION,
        )


def block(values: Block, rows: Ints, at: Ints) -> Floats:
    """An answer of `Losses` in its full shape, candidates × rows."""
    return np.broadcast_to(values, (len(at), len(rows)))
