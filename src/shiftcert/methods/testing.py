"""The tests that turn units into evidence. A new p-value is one entry in `TESTS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from shiftcert import stats
from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.errors import InputError
from shiftcert.methods.base import Evidence, Problem
from shiftcert.methods.sweep import CELLS
from shiftcert.methods.units import Units
from shiftcert.rules import Block
from shiftcert.settings import Settings

UNIT_CELLS = 1 << 21
OPENING = 20
"""Most safe candidates pass a sequential test within this many units, times √n."""


@dataclass(frozen=True)
class Trial:
    """One candidate's units, or a row for each of several, and all that a test may know of them."""

    units: Floats
    low: float
    high: float
    delta: float
    enough: float
    """A sequential test may stop reading once its p-value is this small."""
    settings: Settings
    horizon: int
    """The number of units in all. A sequential test may be shown only the first."""
    extra: float | None = None


def _gaffke(trial: Trial, level: float) -> Block:
    if trial.extra is None:
        return stats.gaffke(trial.units, level, trial.high)
    return stats.bayesian_bootstrap(trial.units, level, trial.extra)


def _wsr(trial: Trial, level: float) -> Block:
    times = trial.settings.permutations
    rng = stream(trial.settings.seed, "permutations") if times > 1 else None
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


TESTS = {
    "gaffke": Test(_gaffke, sharp=True),
    "betting": Test(_betting, sequential=True),
    "wsr": Test(_wsr, two_sided=True, sequential=True),
    "hoeffding-bentkus": Test(lambda t, level: stats.hoeffding_bentkus(t.units, level, t.low, t.high), True),
    "bernstein": Test(lambda t, level: stats.bernstein(t.units, level, t.low, t.high), two_sided=True),
    "normal": Test(lambda t, level: stats.normal(t.units, level), sharp=True),
}
P_VALUES = (*TESTS, "clopper-pearson", "self-normalised")
MONOTONE = ("gaffke", "clopper-pearson", "hoeffding-bentkus")
"""The p-values that never fall when a unit rises."""


def is_sharp(name: str) -> bool:
    return name in TESTS and TESTS[name].sharp


def evidence_from(
    units: Units, problem: Problem, name: str, approximations: tuple[str, ...] = ()
) -> Evidence:
    """Evidence from the test called `name`, whose exact p-values are computed only where they are needed."""
    if name not in TESTS:
        needs = "unweighted losses of 0 or 1" if name == "clopper-pearson" else "method='ltt-iw'"
        raise InputError(f"p_value={name!r} needs {needs}. Use 'gaffke' here, or leave p_value out.")
    test = TESTS[name]
    if test.two_sided and np.isinf(units.low).any():
        raise InputError(
            f"p_value={name!r} needs terms with a lower bound, and these have none. Use 'betting'."
        )

    if problem.settings.by is None:  # Many groups could not all keep theirs.
        units.samples = [replace(each, kept=True) if each.stepwise else each for each in units.samples]
    tester, size = _Tester(units, test, problem), problem.candidates
    low, high = units.gaffke_bounds() if name == "gaffke" else (np.zeros(size), tester.early_bounds())
    # A batch may run past the first failure. Only small tables and costly terms gain more than that wastes.
    cells = CELLS // 2 if all(sample.stepwise for sample in units.samples) else UNIT_CELLS
    batch = int(np.clip(cells // (1 + sum(units.sizes)), 1, 32))
    return Evidence(
        excess=units.mean,
        stderr=units.stderr,
        mass=units.total(lambda sample: sample.moments.mass) if problem.source.conditional else np.ones(size),
        p_values=stats.PValues(
            lambda at, level: np.maximum(tester.exact(at, level), low[at]), low, high, batch
        ),
        upper=tester.upper,
        rows_needed=tester.rows_needed,
        source=units.samples[0],
        approximations=approximations
        + ("The normal approximation is accurate at this sample size.",) * (name == "normal"),
    )


class _Tester:
    """Applies a test to one candidate's units at a time."""

    def __init__(self, units: Units, test: Test, problem: Problem) -> None:
        self.units, self.test, self.problem = units, test, problem
        self._recent: dict[int, Floats] = {}

    def _trials(self, at: Ints, enough: float) -> list[Trial]:
        """The last few candidates' units are kept, since the chosen one is nearly always among them."""
        units, wanted = self.units, at.tolist()
        if new := [index for index in wanted if index not in self._recent]:
            kept = {*wanted, *list(self._recent)[-2:]}
            self._recent = {index: values for index, values in self._recent.items() if index in kept}
            self._recent |= zip(
                new, np.minimum(units.values(np.array(new)), units.high[new, None]), strict=True
            )
        return [self._trial(self._recent[index], index, enough) for index in wanted]

    def _trial(self, values: Floats, at: int, enough: float) -> Trial:
        units, problem = self.units, self.problem
        bounds = units.low[at], units.high[at]
        return Trial(values, *bounds, problem.delta, enough, problem.settings, units.n, units.extra)

    def _p_value(self, trial: Trial, level: float) -> Any:
        if not trial.low < level <= trial.high:
            return float(level <= trial.low)
        return np.minimum(self.test.p_value(trial, level) + self.units.slip, 1)

    def early_bounds(self) -> Floats:
        """Upper bounds on the p-values. A sequential test passes safe candidates on its first few units."""
        units, delta, bounds = self.units, self.problem.delta, np.ones(self.problem.candidates)
        if not self.test.sequential or self.problem.settings.permutations > 1:
            return bounds
        hopeful = np.flatnonzero(units.mean + units.allowance + _width(self.test, delta) * units.stderr < 0)
        count = min(int(OPENING * np.sqrt(units.n)), units.n)
        while 0 < count <= units.n:
            for at in self._alike(hopeful, max(UNIT_CELLS * units.n // (count * sum(units.sizes)), 1)):
                values = np.minimum(units.values(at, count), units.high[at[0]])
                trial = self._trial(values, at[0], max(delta - units.slip, 0))
                bounds[at] = self._p_value(trial, -units.allowance[at[0]])
            hopeful, count = hopeful[bounds[hopeful] > delta], 3 * count
        return bounds

    def _alike(self, at: Ints, most: int) -> list[Ints]:
        """Runs of at most so many candidates with the same bounds and level, which one call can test."""
        told = np.column_stack([self.units.low, self.units.high, self.units.allowance])[at]
        starts = (told != np.roll(told, 1, axis=0)).any(axis=1)
        starts[::most] = True
        return np.split(at, np.flatnonzero(starts))[1:]

    def exact(self, at: Ints, level: float) -> Floats:
        trials = self._trials(at, max(level - self.units.slip, 0))
        return np.array(
            [self._p_value(*each) for each in zip(trials, -self.units.allowance[at], strict=True)]
        )

    def upper(self, at: int, delta: float) -> float:
        units, trial = self.units, self._trials(np.array([at]), 0.0)[0]
        reach = ((units.extra or trial.high) - units.mean[at]) / max(units.n, 1)
        scale = max(np.hypot(units.stderr[at], reach), 1e-300)
        guess = units.mean[at] + reach + _width(self.test, delta) * scale
        bound = stats.upper_bound(lambda level: self._p_value(trial, level), delta, guess, scale)
        return float(min(bound, trial.high) + units.allowance[at])

    def rows_needed(self, at: int, delta: float) -> float:
        units = self.units
        high = (units.extra or units.high[at]) + units.n * units.allowance[at]
        return growth(units.mean[at], units.stderr[at] * _width(self.test, delta), high, units.n, delta)


def _width(test: Test, delta: float) -> float:
    """About how many standard errors a test needs between the mean and the level."""
    return float(-ndtri(delta) if test.sharp else np.sqrt(-2 * np.log(delta)))


def growth(mean: float, margin: float, high: float, n: int, delta: float) -> float:
    """The factor r on n at which mean + margin/√r + high/(r·n) is zero, and constant units would pass."""
    if mean >= 0:
        return np.inf
    n, high = max(n, 1), max(high, 1e-300)
    root = (margin + np.sqrt(margin**2 - 4 * mean * high / n)) / (-2 * mean)
    return float(max(root**2, np.log(delta) / -np.log1p(-mean / high) / n))
