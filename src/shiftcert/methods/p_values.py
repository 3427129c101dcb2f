"""The p-values that can test units. A new one is one entry in `TESTS`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shiftcert import stats
from shiftcert._arrays import Floats
from shiftcert._random import stream
from shiftcert.rules import Block


@dataclass(frozen=True)
class Trial:
    """One candidate's units, or a row for each of several, and all that a test may know of them."""

    units: Floats
    low: float
    high: float
    delta: float
    enough: float
    """A sequential test may stop reading once its p-value is this small."""
    horizon: int
    """The number of units in all. A sequential test may be shown only the first."""
    permutations: int
    seed: int


def _wsr(trial: Trial, level: float) -> Block:
    times = trial.permutations
    rng = stream(trial.seed, "permutations") if times > 1 else None
    bounded = trial.units, level, trial.low, trial.high
    return stats.wsr(
        *bounded,
        delta=trial.delta,
        permutations=times,
        rng=rng,
        stop_below=trial.enough,
        horizon=trial.horizon,
    )


def _betting(t: Trial, level: float) -> Block:
    return stats.betting(t.units, level, t.high, delta=t.delta, stop_below=t.enough, horizon=t.horizon)


@dataclass(frozen=True)
class Test:
    p_value: Callable[[Trial, float], Block]
    two_sided: bool = False
    """Whether it needs the units bounded from below, too."""
    sharp: bool = False
    """Whether it approaches the normal test."""
    sequential: bool = False
    """Whether its p-value can only fall as it reads on."""
    assumptions: tuple[str, ...] = ()
    approximations: tuple[str, ...] = ()

    def quantile(self, delta: float) -> float:
        """About how many standard errors it needs between the mean and the level."""
        return float(-ndtri(delta) if self.sharp else np.sqrt(-2 * np.log(delta)))


GAFFKE = (
    "Gaffke's test is valid. The proof is a preprint (Vlassis and Thomas, arXiv:2607.08415), which has not "
    "been peer reviewed."
)
NORMAL = "The normal approximation is accurate at this sample size."

TESTS = {
    "gaffke": Test(lambda t, level: stats.gaffke(t.units, level, t.high), sharp=True, assumptions=(GAFFKE,)),
    "betting": Test(_betting, sequential=True),
    "wsr": Test(_wsr, two_sided=True, sequential=True),
    "hoeffding-bentkus": Test(lambda t, level: stats.hoeffding_bentkus(t.units, level, t.low, t.high), True),
    "bernstein": Test(lambda t, level: stats.bernstein(t.units, level, t.low, t.high), two_sided=True),
    "normal": Test(lambda t, level: stats.normal(t.units, level), sharp=True, approximations=(NORMAL,)),
}
P_VALUES = (*TESTS, "clopper-pearson", "self-normalised")
MONOTONE = ("gaffke", "clopper-pearson", "hoeffding-bentkus")
"""The p-values that never fall when a unit rises."""
