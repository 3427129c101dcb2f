"""Independent bounded units with mean E z, and the tests that turn them into evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from shiftcert import stats
from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.errors import InputError
from shiftcert.methods.base import Evidence, Problem
from shiftcert.methods.sweep import Sample
from shiftcert.settings import Settings

UNIT_CELLS = 1 << 21


class Units:
    """Each sample is shuffled and dealt into as many blocks as the smallest has rows.

    A unit is the sum of one block mean from each sample, plus `offset`. It lies between `low` and `high`.
    Its mean must be shown to lie below −`allowance`, a safety margin that shrinks as 1/n.
    """

    def __init__(
        self, samples: list[Sample], low: Floats | float, high: Floats | float, offset: Floats, seed: int
    ):
        self.n, self.offset, self.seed = min(len(sample.rows) for sample in samples), offset, seed
        self.low, self.high = low + offset, high + offset
        self.samples, self.allowance = samples, np.zeros(len(offset))
        self.samples = [self._dealt(index) for index in range(len(samples))]

    def _blocks(self, index: int) -> Ints:
        return stream(self.seed, f"blocks {index}").permutation(len(self.samples[index].rows)) % self.n

    @cached_property
    def blocks(self) -> list[Ints]:
        return [self._blocks(index) for index in range(len(self.samples))]

    def _dealt(self, index: int) -> Sample:
        sample = self.samples[index]
        if len(sample.rows) % max(self.n, 1) == 0:
            return sample
        return replace(sample, shares=1 / (self.n * np.bincount(self.blocks[index]))[self.blocks[index]])

    def values(self, at: Ints) -> Floats:
        units = np.repeat(self.offset[at, None], self.n, axis=1)
        for sample, blocks in zip(self.samples, self.blocks, strict=True):
            scale = self.n / max(len(sample.rows), 1) if sample.shares is None else self.n * sample.shares
            for unit, terms in zip(units, sample.values(at), strict=True):
                unit += np.bincount(blocks, terms * scale, self.n)
        return units

    @cached_property
    def mean(self) -> Floats:
        return self.offset + sum(sample.moments.mean for sample in self.samples)

    @cached_property
    def stderr(self) -> Floats:
        return np.sqrt(sum(sample.moments.variance / max(len(sample.rows), 1) for sample in self.samples))

    @property
    def variance_bound(self) -> Floats:
        """No less than the units' sample variance, by Jensen's and Minkowski's inequalities."""
        return np.square(sum(np.sqrt(s.moments.variance + 1e-9 * s.moments.square) for s in self.samples))


@dataclass(frozen=True)
class Trial:
    """One candidate's units, and all that a test may know of them."""

    units: Floats
    low: float
    high: float
    delta: float
    enough: float
    """A sequential test may stop reading once its p-value is this small."""
    settings: Settings


def _wsr(trial: Trial, level: float) -> float:
    times = trial.settings.permutations
    rng = stream(trial.settings.seed, "permutations") if times > 1 else None
    options = {"delta": trial.delta, "permutations": times, "rng": rng, "stop_below": trial.enough}
    return stats.wsr(trial.units, level, trial.low, trial.high, **options)


@dataclass(frozen=True)
class Test:
    p_value: Callable[[Trial, float], float]
    two_sided: bool = False
    """Whether it needs the units bounded from below, too."""
    sharp: bool = False
    """Whether it approaches the normal test."""


TESTS = {
    "gaffke": Test(lambda t, level: stats.gaffke(t.units, level, t.high), sharp=True),
    "betting": Test(
        lambda t, level: stats.betting(t.units, level, t.high, delta=t.delta, stop_below=t.enough)
    ),
    "wsr": Test(_wsr, two_sided=True),
    "hoeffding-bentkus": Test(lambda t, level: stats.hoeffding_bentkus(t.units, level, t.low, t.high), True),
    "bernstein": Test(lambda t, level: stats.bernstein(t.units, level, t.low, t.high), two_sided=True),
    "normal": Test(lambda t, level: stats.normal(t.units, level), sharp=True),
}
P_VALUES = (*TESTS, "clopper-pearson", "self-normalised")
MONOTONE = ("gaffke", "clopper-pearson", "hoeffding-bentkus")
"""The p-values that never fall when a unit rises."""


def tested(units: Units, problem: Problem, name: str, approximations: tuple[str, ...] = ()) -> Evidence:
    """Evidence from the test called `name`, whose exact p-values are computed only where they are needed."""
    if name not in TESTS:
        needs = "unweighted losses of 0 or 1" if name == "clopper-pearson" else "method='ltt-iw'"
        raise InputError(f"p_value={name!r} needs {needs}. Use 'gaffke' here, or leave p_value out.")
    test = TESTS[name]
    if test.two_sided and np.isinf(units.low).any():
        raise InputError(
            f"p_value={name!r} needs terms with a lower bound, and these have none. Use 'betting'."
        )

    def trials(at: Ints, enough: float) -> list[Trial]:
        parts = zip(units.values(at), units.low[at], units.high[at], strict=True)
        return [
            Trial(np.minimum(u, high), low, high, problem.delta, enough, problem.settings)
            for u, low, high in parts
        ]

    def p_value(trial: Trial, level: float) -> float:
        return 0.0 if level > trial.high else 1.0 if level <= trial.low else float(test.p_value(trial, level))

    def exact(at: Ints, enough: float) -> Floats:
        return np.array(
            [p_value(*each) for each in zip(trials(at, enough), -units.allowance[at], strict=True)]
        )

    def upper(at: int, delta: float) -> float:
        trial, reach = trials(np.array([at]), 0.0)[0], (units.high[at] - units.mean[at]) / max(units.n, 1)
        scale = np.hypot(units.stderr[at], reach)
        guess = units.mean[at] + reach + _width(test, delta) * scale
        bound = stats.upper_bound(lambda level: p_value(trial, level), delta, guess, max(scale, 1e-300))
        return float(min(bound, trial.high) + units.allowance[at])

    def rows_needed(at: int, delta: float) -> float:
        high = units.high[at] + units.n * units.allowance[at]
        return growth(units.mean[at], units.stderr[at] * _width(test, delta), high, units.n, delta)

    low, high = np.zeros(problem.candidates), np.ones(problem.candidates)
    if name == "gaffke":
        mean = units.mean + units.allowance
        squares = units.n * (mean**2 + units.variance_bound)
        low, high = stats.gaffke_bounds(units.n * mean, squares, units.n, units.high + units.allowance)
    batch = int(np.clip(UNIT_CELLS // (1 + sum(len(sample.rows) for sample in units.samples)), 1, 32))
    mass = (
        sum(sample.moments.mass for sample in units.samples)
        if problem.source.conditional
        else np.ones(len(low))
    )
    approximations += ("The normal approximation is accurate at this sample size.",) * (name == "normal")
    p_values = stats.PValues(exact, low, high, batch)
    return Evidence(
        units.mean, units.stderr, mass, p_values, upper, rows_needed, units.samples[0], approximations
    )


def _width(test: Test, delta: float) -> float:
    """About how many standard errors a test needs between the mean and the level."""
    return float(-ndtri(delta) if test.sharp else np.sqrt(-2 * np.log(delta)))


def growth(mean: float, margin: float, high: float, n: int, delta: float) -> float:
    """The factor r on n at which margin/√r + high/(r·n) fits below zero, or at which constant units would pass."""
    if mean >= 0:
        return np.inf
    n, high = max(n, 1), max(high, 1e-300)
    root = (margin + np.sqrt(margin**2 - 4 * mean * high / n)) / (-2 * mean)
    return float(max(root**2, np.log(delta) / -np.log1p(-mean / high) / n))
