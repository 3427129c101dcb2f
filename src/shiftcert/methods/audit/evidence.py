"""The test of an audit's units: Gaffke's for a single round, and a test by betting for several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.evidence import Estimator, Evidence, Width, growth
from shiftcert.methods.exact import unit_evidence
from shiftcert.methods.p_values import TESTS
from shiftcert.methods.sample import Sample
from shiftcert.methods.units import Units

STAKE = 0.8
"""The largest share of the capital that one unit can lose."""


@dataclass(frozen=True)
class Round:
    """Candidates × blocks arrays, and what was fixed for each candidate before their labels were seen."""

    units: Floats
    masses: Floats
    ceilings: Floats
    variances: Floats
    """The forecast of a unit's variance, by which the bets are sized."""


def _estimator(rounds: Sequence[Round]) -> Estimator:
    units, masses = np.hstack([each.units for each in rounds]), np.hstack([each.masses for each in rounds])

    def terms(rows: Rows, at: Ints) -> tuple[Floats, Floats]:
        return units[:, rows][at], masses[:, rows][at]

    return Estimator({"audit": Sample(terms, np.arange(units.shape[1]), len(units))}, np.zeros(len(units)))


def single_round(only: Round, delta: float) -> Evidence:
    return unit_evidence(Units(_estimator([only]), -np.inf, only.ceilings, seed=0), "gaffke", delta)


def several_rounds(rounds: Sequence[Round], budget: int, delta: float) -> Evidence:
    """p = 1 / max_t Π_{b ≤ t} (1 − λ_b·U_b), with bets λ that are sized for the whole budget.

    A round's design and bets depend only on earlier rounds, so under the null the product is a
    supermartingale, and Ville's inequality holds at whichever round the user stops. More rounds can only
    lower the p-value. The bets do not follow the labels within a round, so a blank can only raise it.
    """
    estimator, quantile = _estimator(rounds), TESTS["betting"].quantile(delta)
    n, highest = sum(each.units.shape[1] for each in rounds), np.max([r.ceilings for r in rounds], axis=0)

    def p_values(at: Ints, level: float) -> Floats:
        def gains(each: Round) -> Floats:
            safe = STAKE / np.maximum(each.ceilings[at] - level, 1e-300)
            bets = np.minimum(quantile / np.sqrt(budget * each.variances[at] + 1e-300), safe)
            return np.log1p(bets[:, None] * (level - each.units[at]))

        return np.exp(-np.hstack([gains(each) for each in rounds]).cumsum(axis=1).max(axis=1, initial=0))

    width = Width(quantile, highest / n)

    def upper(at: int, delta: float) -> float:
        scale = float(np.hypot(estimator.stderr[at], width.step[at]))
        guess = estimator.mean[at] + quantile * scale
        bound = stats.upper_bound(lambda level: p_values(np.array([at]), level)[0], delta, guess, scale)
        return float(min(bound, highest[at]))

    def factor(at: int, delta: float) -> float:
        margin = TESTS["betting"].quantile(delta) * estimator.stderr[at]
        return growth(estimator.mean[at], margin, highest[at], n, delta)

    return Evidence(
        excess=estimator.mean,
        stderr=estimator.stderr,
        mass=estimator.mass,
        p_values=stats.PValues.of(p_values(np.arange(len(highest)), 0.0)),
        upper=upper,
        growth=factor,
        width=width,
        samples=estimator.samples,
    )
