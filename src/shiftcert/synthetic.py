"""Synthetic credit applications under a covariate shift, with known truth.

Applicants come from two crowds: regular ones, and those whom a campaign brings in. The campaign's crowd is
younger, asks for more and applies online, and it is a larger part of the target than of the source. The
chance of fraud depends on an application's columns alone, so this is a covariate shift, with bounded weights.

Examples
--------
>>> import shiftcert
>>> fraud = FraudShift()
>>> source, target = fraud.draw(5_000, 5_000, seed=0)
>>> cert = shiftcert.certify(source, target, at_most={"fpr": 0.05})
>>> fraud.true_risk(cert.threshold) <= 0.05
True
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import stream
from shiftcert.errors import InputError
from shiftcert.rules.risks import AT_LEAST, AT_MOST
from shiftcert.settings import one_of

__all__ = ["FraudShift"]

Columns = dict[str, NDArray[Any]]
Population = Literal["source", "target"]

# Each row describes one crowd: the regular one, then the campaign's. A standard normal trait lies behind
# each of credit_risk_score, amount, age, income and applications_per_hour.
_TRAIT_MEANS = np.array([[0.0, 0.0, 0.0, 0.0, 0.0], [1.1, 0.7, -0.6, -0.3, 0.6]])
_CHANNELS = np.array(["branch", "phone", "web", "app"])
_CHANNEL_CHANCES = np.array([[0.30, 0.15, 0.35, 0.20], [0.10, 0.05, 0.40, 0.45]])
_NO_ADDRESS_CHANCES = np.array([0.08, 0.20])


@dataclass(frozen=True)
class _LogOdds:
    """Log odds of fraud that are linear in the traits, the channel and a missing address history."""

    slopes: Floats
    channels: Floats
    no_address: float

    def __call__(self, traits: Floats, channel: Ints | int, no_address: Bools | bool) -> Floats:
        return traits @ self.slopes + self.channels[channel] + self.no_address * no_address


_TRUTH = _LogOdds(np.array([1.0, 0.5, -0.2, -0.3, 0.7]), np.array([-5.3, -4.8, -4.7, -4.6]), 0.7)
# The model overrates the credit score, and sees neither the income nor the rate of applications.
_MODEL = _LogOdds(np.array([1.1, 0.55, -0.3, 0.0, 0.0]), np.array([-4.8, -4.5, -4.3, -4.2]), 0.5)
_FLAG_RISKS = {name: risk for name, risk in (AT_LEAST | AT_MOST).items() if risk.rule == "flag"}


@dataclass(frozen=True)
class FraudShift:
    """A source and a target population of applications, scored by an imperfect fraud model.

    With the default shares, a threshold with a false positive rate of 5% on the source has about 10% on
    the target. The columns are `credit_risk_score`, `amount`, `age`, `income`, `applications_per_hour`,
    `months_at_address` (with missing values), `channel` (text), `score` and `label` (1 for fraud).

    Parameters
    ----------
    source_share, target_share
        The part of each population that the campaign brought in. Equal shares mean no shift.
    drift
        A factor on every target row's odds of fraud. Anything but 1 breaks covariate shift, and only the
        target's labels show it.
    """

    source_share: float = 0.1
    target_share: float = 0.3
    drift: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.source_share < 1 and 0 <= self.target_share <= 1):
            raise InputError(
                f"source_share is {self.source_share!r} and target_share is {self.target_share!r}. "
                "Both must lie from 0 to 1, and the source needs some of each crowd."
            )
        if not 0 < self.drift < np.inf:
            raise InputError(f"drift is {self.drift!r}. It is a factor on odds, so it must be above 0.")

    @property
    def weight_bound(self) -> float:
        """No true weight is larger."""
        return float(np.max(self._crowds("target") / self._crowds("source")))

    def draw(
        self, n_source: int, n_target: int, seed: int = 0, *, weights: bool = False, labels: bool = False
    ) -> tuple[Columns, Columns]:
        """Labelled source rows and unlabelled target rows, each as a dict of arrays.

        `weights` adds the true density ratio to both as `weight`, and `labels` keeps the target's `label`.
        """
        source = self._rows("source", n_source, stream(seed, "synthetic source"), weights)
        target = self._rows("target", n_target, stream(seed, "synthetic target"), weights)
        if not labels:
            del target["label"]
        return source, target

    def population(
        self, n: int, seed: int = 0, *, of: Population = "source", weights: bool = False
    ) -> Columns:
        """One labelled table from either population, independent of `draw` with any seed."""
        return self._rows(of, n, stream(seed, f"synthetic {of} population"), weights)

    def true_risk(self, threshold: ArrayLike, risk: str = "fpr", *, of: Population = "target") -> Any:
        """The risk of flagging `score >= threshold`, by quadrature, for one threshold or an array of them.

        `risk` is any binary measure that `certify` takes, such as "fpr", "recall" or "precision".
        """
        one_of("risk", risk, _FLAG_RISKS)
        cells, measure = self._cells(np.asarray(threshold, dtype=float), of), _FLAG_RISKS[risk]
        event = np.array(measure.event)
        with np.errstate(invalid="ignore"):
            loss = np.tensordot(event * measure.loss, cells) / np.tensordot(event, cells)
        found = loss if risk in AT_MOST else 1 - loss
        return found if found.ndim else float(found)

    def _crowds(self, of: Population) -> Floats:
        one_of("of", of, ("source", "target"))
        share = self.source_share if of == "source" else self.target_share
        return np.array([1 - share, share])

    def _log_drift(self, of: Population) -> float:
        return float(np.log(self.drift)) if of == "target" else 0.0

    def _rows(self, of: Population, n: int, rng: np.random.Generator, weights: bool) -> Columns:
        crowd = rng.choice(2, n, p=self._crowds(of))
        traits = _TRAIT_MEANS[crowd] + rng.standard_normal((n, _TRAIT_MEANS.shape[1]))
        channel = (rng.random((n, 1)) > _CHANNEL_CHANCES.cumsum(axis=1)[crowd, :-1]).sum(axis=1)
        no_address = rng.random(n) < _NO_ADDRESS_CHANCES[crowd]
        rows = {
            "credit_risk_score": np.rint(500 + 80 * traits[:, 0]).astype(int),
            "amount": np.exp(6.5 + 0.9 * traits[:, 1]).round(2),
            "age": np.rint(18 + 70 * expit(0.8 * traits[:, 2] - 0.8)).astype(int),
            "income": np.exp(10.6 + 0.5 * traits[:, 3]).round(-1),
            "applications_per_hour": np.exp(1.0 + 0.6 * traits[:, 4]).round(2),
            "months_at_address": np.where(no_address, np.nan, rng.exponential(60, n).round()),
            "channel": _CHANNELS[channel],
            "score": expit(_MODEL(traits, channel, no_address)),
            "label": (
                rng.random(n) < expit(_TRUTH(traits, channel, no_address) + self._log_drift(of))
            ).astype(int),
        }
        return rows | {"weight": self._weights(traits, channel, no_address)} if weights else rows

    def _weights(self, traits: Floats, channel: Ints, no_address: Bools) -> Floats:
        normal = np.exp(traits @ _TRAIT_MEANS.T - (_TRAIT_MEANS**2).sum(axis=1) / 2)
        density = normal * _segment_chances(channel, no_address).T
        return (density @ self._crowds("target")) / (density @ self._crowds("source"))

    def _cells(self, threshold: Floats, of: Population) -> Floats:
        """The chance of each outcome, indexed as [flagged][positive][threshold].

        Within a crowd and a segment, the model's log odds are normal. Given them, so are the true ones.
        """
        scale = np.linalg.norm(_MODEL.slopes)
        along = _TRUTH.slopes @ _MODEL.slopes / scale
        across = np.sqrt(_TRUTH.slopes @ _TRUTH.slopes - along**2)
        edges = np.linspace(-8, 8, 3201)
        z = (edges[1:] + edges[:-1]) / 2
        nodes, masses = np.polynomial.hermite_e.hermegauss(12)
        bell, cut = np.exp(-(z**2) / 2), logit(threshold.clip(0, 1))
        cells = np.zeros((2, 2, *threshold.shape))
        for crowd, channel, no_address in product(range(2), range(len(_CHANNELS)), (False, True)):
            centre = (_TRAIT_MEANS[crowd], channel, no_address)
            share = self._crowds(of)[crowd] * _segment_chances(channel, no_address)[crowd]
            log_odds = _TRUTH(*centre) + self._log_drift(of) + along * z[:, None] + across * nodes
            fraud = expit(log_odds) @ masses / masses.sum()
            for positive, chance in enumerate((1 - fraud, fraud)):
                below = np.append(0, np.cumsum(share * chance * bell / bell.sum()))
                passed = np.interp(cut, _MODEL(*centre) + scale * edges, below)
                cells[:, positive] += passed, below[-1] - passed
        return cells


def _segment_chances(channel: Ints | int, no_address: Bools | bool) -> Floats:
    """For each crowd, the chance of this channel together with this state of the address history."""
    address = np.column_stack([1 - _NO_ADDRESS_CHANCES, _NO_ADDRESS_CHANCES])
    return _CHANNEL_CHANCES[:, channel] * address[:, np.asarray(no_address, dtype=int)]
