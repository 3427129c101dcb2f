"""The quadratic program of kernel mean matching, solved exactly by block principal pivoting."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats, Ints

TOLERANCE = 1e-11  # on the gradient, whose terms are kernel means between 0 and 1
FIRST_BLOCK = 320
MAX_PIVOTS = 50
EASING_RIDGES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 0.0)


def solve_qp(gram: Floats, linear: Floats, upper: Floats, total: tuple[float, float]) -> Floats:
    """Minimise ½·x'·gram·x − linear'·x over 0 ≤ x ≤ upper with total[0] ≤ Σx ≤ total[1].

    `gram` is positive definite, neither it nor `linear` has a negative entry, and Σupper ≥ total[0].
    """
    x: Floats = np.zeros(len(linear))

    def solution(multiplier: float) -> Floats:
        nonlocal x
        x = _Box(gram, linear + multiplier, upper).minimum(start=x)
        return x

    # At the first multiplier x is 0. At the second, a sum below total[0] leaves every gradient negative.
    return meet_total(solution, total, (-linear.max(), 2 * gram.diagonal().max() * total[0]))


def meet_total(
    path: Callable[[float], Floats], total: tuple[float, float], bracket: tuple[float, float]
) -> Floats:
    """The point nearest to `path(0)` on a path of growing sum, whose sum lies within `total`."""
    x = path(0.0)
    goal = np.clip(x.sum(), *total)
    if np.isclose(x.sum(), goal, rtol=1e-12, atol=0):
        return x
    from scipy.optimize import brentq

    end = bracket[1] if x.sum() < goal else bracket[0]
    if np.isclose((x := path(end)).sum(), goal, rtol=1e-12, atol=0):
        return x
    return path(brentq(lambda step: path(step).sum() - goal, 0.0, end, xtol=1e-13))


@dataclass(frozen=True)
class _Box:
    """The program without its sum constraint. A face of the box holds all but the free variables fixed."""

    gram: Floats
    linear: Floats
    upper: Floats
    ridge: float = 0.0

    def minimum(self, start: Floats) -> Floats:
        """Pivoting can cycle on a nearly singular kernel. Two slower methods stand behind it.

        The first pivots through ever smaller ridges, each from the last one's solution. The second
        moves one variable at a time, and cannot cycle.
        """
        x, solved = self._pivot(start)
        if solved:
            return x
        x = start
        for ridge in EASING_RIDGES:
            x, solved = replace(self, ridge=ridge)._pivot(x)
        return x if solved else self._descend(x)

    def _pivot(self, start: Floats) -> tuple[Floats, bool]:
        """Fix the free variables that leave the box, and free those pulled into it, until none does.

        The free set at most doubles at each pivot, which keeps the systems small.
        """
        x, free = start, self._inside(start)
        for _ in range(MAX_PIVOTS):
            goal = self._face_minimum(x, free)
            x = np.clip(goal, 0, self.upper)
            staying = free[x[free] == goal[free]]
            entering = self._pulled_inward(goal, free)
            if len(staying) == len(free) and len(entering) == 0:
                return x, True
            free = np.sort(np.append(staying, entering[: max(FIRST_BLOCK, len(staying))]))
        return x, False

    def _descend(self, start: Floats) -> Floats:
        """Lawson and Hanson's method. Each face's minimum is lower than the last, so none comes twice."""
        x = self._slide(start, self._inside(start))
        while len(entering := self._pulled_inward(x, free := self._inside(x))):
            trial = self._slide(x, np.append(free, entering[0]))
            if (trial - x) @ (self.gram @ (trial + x) / 2 - self.linear) >= 0:
                break  # what is left to gain is below rounding
            x = trial
        return x

    def _slide(self, x: Floats, free: Ints) -> Floats:
        """Walk toward the face's minimum. Fix each variable that meets a bound, and aim again."""
        while True:
            goal = self._face_minimum(x, free)
            bounded = np.clip(goal, 0, self.upper)
            outside = np.flatnonzero(bounded != goal)
            if len(outside) == 0:
                return goal
            reach = (bounded - x)[outside] / (goal - x)[outside]
            blocked = outside[reach == reach.min()]
            x = np.clip(x + reach.min() * (goal - x), 0, self.upper)
            x[blocked] = bounded[blocked]
            free = np.setdiff1d(free, blocked)

    def _face_minimum(self, x: Floats, free: Ints) -> Floats:
        """`x` with its free variables at their best values, bounds ignored."""
        from scipy.linalg import cho_factor, cho_solve

        goal = x.copy()
        goal[free] = 0
        if len(free):
            rest = self.linear - self.gram @ goal if goal.any() else self.linear
            # The transpose is the same matrix in LAPACK's order, which saves a copy.
            factor = cho_factor(self._face(free).T, lower=True, overwrite_a=True, check_finite=False)
            goal[free] = cho_solve(factor, rest[free], check_finite=False)
        return goal

    def _face(self, free: Ints) -> Floats:
        """The free variables' part of the matrix, gathered a few rows at a time to stay in cache."""
        face = np.empty((len(free), len(free)))
        for start in range(0, len(free), 64):
            rows = slice(start, start + 64)
            self.gram.take(free[rows], axis=0).take(free, axis=1, out=face[rows], mode="wrap")
        face[np.diag_indices(len(free))] += self.ridge
        return face

    def _pulled_inward(self, x: Floats, free: Ints) -> Ints:
        """The fixed variables whose release would lower the objective, steepest first."""
        gradient = self.gram @ x + self.ridge * x - self.linear
        pull = np.where(x > 0, gradient, -gradient)
        pull[free] = 0
        pulled = np.flatnonzero(pull > TOLERANCE)
        return pulled[np.argsort(-pull[pulled])]

    def _inside(self, x: Floats) -> Ints:
        return np.flatnonzero((x > 0) & (x < self.upper))
