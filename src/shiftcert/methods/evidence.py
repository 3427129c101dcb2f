"""What the rows say about E_target z: an estimator, and a test of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.methods.sample import Sample
from shiftcert.stats import PValues


@dataclass(frozen=True)
class Estimator:
    """A constant plus the mean term of each of several independent samples, at every candidate.

    The tests take any number of samples. Those of source rows are named "source", and those of unlabelled
    rows "target".
    """

    samples: Mapping[str, Sample]
    offset: Floats

    def total(self, of: Callable[[Sample], Floats]) -> Floats:
        return np.sum([of(sample) for sample in self.samples.values()], axis=0)

    @cached_property
    def mean(self) -> Floats:
        return self.offset + self.total(lambda sample: sample.moments.mean)

    @cached_property
    def stderr(self) -> Floats:
        return np.sqrt(self.total(lambda sample: sample.moments.variance / max(len(sample.rows), 1)))

    @cached_property
    def mass(self) -> Floats:
        """The estimate of P(event)."""
        return self.total(lambda sample: sample.moments.mass)


@dataclass(frozen=True)
class Width:
    """A test's upper bound lies about step + quantile·√(stderr² + step²) above the estimate."""

    quantile: float
    step: Floats
    """What one more worst-case row would add to the estimate. It shrinks as 1/n."""

    def at(self, stderr: Floats) -> Floats:
        return self.step + self.quantile * np.hypot(stderr, self.step)


@dataclass(frozen=True)
class Evidence:
    """The estimate of E_target z at each candidate, and its test. The risk is α + E z / P(event)."""

    excess: Floats
    stderr: Floats
    mass: Floats
    p_values: PValues
    upper: Callable[[int, float], float]
    """A candidate's upper confidence bound on E z, at a level δ."""
    growth: Callable[[int, float], float]
    """The factor by which the tested rows must grow for a candidate to pass at a level δ."""
    width: Width
    samples: Mapping[str, Sample]
    assumptions: tuple[str, ...] = ()
    approximations: tuple[str, ...] = ()
    """Why the guarantee is only asymptotic. Empty if it holds in finite samples."""

    def z_scores(self, n: int) -> Floats:
        """About how many standard errors each mean of n rows is above zero. They rank candidates cheaply."""
        return (self.excess + 1 / max(n, 1)) / np.hypot(self.stderr, 1 / max(n, 1))


def worst_of(parts: Sequence[Evidence]) -> Evidence:
    """Evidence that a risk is within its level under each of several assumptions.

    The first gives the terms.
    """
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        excess=np.max([each.excess for each in parts], axis=0),
        p_values=PValues(
            lambda at, level: np.max([each.p_values.exact(at, level) for each in parts], axis=0),
            np.max([each.p_values.low for each in parts], axis=0),
            np.max([each.p_values.high for each in parts], axis=0),
            parts[0].p_values.batch,
        ),
        upper=lambda at, delta: max(each.upper(at, delta) for each in parts),
        growth=lambda at, delta: max(each.growth(at, delta) for each in parts),
    )


def growth(mean: float, margin: float, high: float, n: int, delta: float) -> float:
    """The factor r on n at which mean + margin/√r + high/(r·n) is zero, and constant units would pass."""
    if mean >= 0:
        return np.inf
    n, high = max(n, 1), max(high, 1e-300)
    root = (margin + np.sqrt(margin**2 - 4 * mean * high / n)) / (-2 * mean)
    return float(max(root**2, np.log(delta) / -np.log1p(-mean / high) / n))
