"""Finite-sample tests of units. Exact p-values are computed only where cheap bounds leave a decision open."""

from typing import Any

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats, Ints
from shiftcert.errors import InputError
from shiftcert.methods.evidence import Evidence, Width, growth
from shiftcert.methods.p_values import TESTS, Test, Trial
from shiftcert.methods.sample import CELLS
from shiftcert.methods.units import Units

UNIT_CELLS = 1 << 21
OPENING = 20
"""Most safe candidates pass a sequential test within this many units, times √n."""


def unit_evidence(units: Units, name: str, delta: float, permutations: int = 1) -> Evidence:
    """Evidence from the p-value called `name`. A sequential test sizes its bets for the level `delta`."""
    if name not in TESTS:
        needs = "unweighted losses of 0 or 1" if name == "clopper-pearson" else "method='ltt-iw'"
        raise InputError(f"p_value={name!r} needs {needs}. Use 'gaffke' here, or leave p_value out.")
    test, estimator = TESTS[name], units.estimator
    if test.two_sided and np.isinf(units.low).any():
        raise InputError(
            f"p_value={name!r} needs terms with a lower bound, and these have none. Use 'betting'."
        )
    tester = _Tester(units, test, delta, permutations)
    low, high = units.gaffke_bounds() if name == "gaffke" else (0 * estimator.offset, tester.early_bounds())
    # A batch may run past the first failure. Only small tables and costly terms gain more than that wastes.
    cells = CELLS // 2 if all(sample.stepwise for sample in estimator.samples.values()) else UNIT_CELLS
    batch = int(np.clip(cells // (1 + sum(units.sizes)), 1, 32))
    step = (units.bounds[1] - estimator.mean) / max(units.n, 1) + units.allowance
    return Evidence(
        excess=estimator.mean,
        stderr=estimator.stderr,
        mass=estimator.mass,
        p_values=stats.PValues(
            lambda at, level: np.maximum(tester.exact(at, level), low[at]), low, high, batch
        ),
        upper=tester.upper,
        growth=tester.growth,
        width=Width(test.quantile(delta), step),
        samples=estimator.samples,
        assumptions=test.assumptions,
        approximations=test.approximations,
    )


class _Tester:
    """Applies a test to one candidate's units at a time."""

    def __init__(self, units: Units, test: Test, delta: float, permutations: int) -> None:
        self.units, self.test, self.delta, self.permutations = units, test, delta, permutations
        self._recent: dict[int, Floats] = {}

    def _trials(self, at: Ints, enough: float) -> list[Trial]:
        """The last few candidates' units are kept, since the chosen one is nearly always among them."""
        units, wanted = self.units, at.tolist()
        if new := [index for index in wanted if index not in self._recent]:
            kept = {*wanted, *list(self._recent)[-2:]}
            self._recent = {index: values for index, values in self._recent.items() if index in kept}
            self._recent |= zip(
                new, np.minimum(units.values(np.array(new)), units.bounds[1][new, None]), strict=True
            )
        return [self._trial(self._recent[index], index, enough) for index in wanted]

    def _trial(self, values: Floats, at: int, enough: float) -> Trial:
        units = self.units
        bounds = units.bounds[0][at], units.bounds[1][at]
        return Trial(values, *bounds, self.delta, enough, units.n, self.permutations, units.seed)

    def _p_value(self, trial: Trial, level: float) -> Any:
        if not trial.low < level <= trial.high:
            return float(level <= trial.low)
        return np.minimum(self.test.p_value(trial, level) + self.units.delta_spent, 1)

    def early_bounds(self) -> Floats:
        """Upper bounds on the p-values. A sequential test passes safe candidates on its first few units."""
        units, delta, bounds = self.units, self.delta, np.ones(len(self.units.allowance))
        if not self.test.sequential or self.permutations > 1:
            return bounds
        hopeful = np.flatnonzero(
            units.estimator.mean + units.allowance + self.test.quantile(delta) * units.estimator.stderr < 0
        )
        count = min(int(OPENING * np.sqrt(units.n)), units.n)
        while 0 < count <= units.n:
            for at in self._alike(hopeful, max(UNIT_CELLS * units.n // (count * sum(units.sizes)), 1)):
                values = np.minimum(units.values(at, count), units.bounds[1][at[0]])
                trial = self._trial(values, at[0], max(delta - units.delta_spent, 0))
                bounds[at] = self._p_value(trial, -units.allowance[at[0]])
            hopeful, count = hopeful[bounds[hopeful] > delta], 3 * count
        return bounds

    def _alike(self, at: Ints, most: int) -> list[Ints]:
        """Runs of at most so many candidates with the same bounds and level, which one call can test."""
        known = np.column_stack([*self.units.bounds, self.units.allowance])[at]
        starts = (known != np.roll(known, 1, axis=0)).any(axis=1)
        starts[::most] = True
        return np.split(at, np.flatnonzero(starts))[1:]

    def exact(self, at: Ints, level: float) -> Floats:
        trials = self._trials(at, max(level - self.units.delta_spent, 0))
        return np.array(
            [self._p_value(*each) for each in zip(trials, -self.units.allowance[at], strict=True)]
        )

    def upper(self, at: int, delta: float) -> float:
        units, trial = self.units, self._trials(np.array([at]), 0.0)[0]
        step = (trial.high - units.estimator.mean[at]) / max(units.n, 1)
        scale = max(np.hypot(units.estimator.stderr[at], step), 1e-300)
        guess = units.estimator.mean[at] + step + self.test.quantile(delta) * scale
        bound = stats.upper_bound(lambda level: self._p_value(trial, level), delta, guess, scale)
        return float(min(bound, trial.high) + units.allowance[at])

    def growth(self, at: int, delta: float) -> float:
        units = self.units
        high = units.bounds[1][at] + units.n * units.allowance[at]
        return growth(
            units.estimator.mean[at],
            units.estimator.stderr[at] * self.test.quantile(delta),
            high,
            units.n,
            delta,
        )
