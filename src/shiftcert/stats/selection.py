"""Procedures that reject many nulls with family-wise error at most δ, computing few p-values."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.errors import InputError
from shiftcert.stats._checks import as_floats, check_delta, in_range


class PValues:
    """P-values that are known to lie in [low, high], and are computed only where that leaves a decision open.

    `exact(indices, level)` returns the p-values of at most `batch` candidates. For one that is at most
    `level` it may stop early, and return any number between the p-value and `level`. Each call tightens the
    bounds.

    >>> p = PValues(lambda indices, level: [0.03] * len(indices), low=[0, 0, 0.4], high=[0.01, 1, 1])
    >>> fixed_sequence(p, 0.05).tolist()  # computes only the second
    [True, True, False]
    """

    def __init__(
        self, exact: Callable[[Ints, float], ArrayLike], low: ArrayLike, high: ArrayLike, batch: int = 16
    ) -> None:
        self.low, self.high = _probabilities("low", low).copy(), _probabilities("high", high).copy()
        if self.low.shape != self.high.shape or (self.low > self.high).any():
            raise InputError("low and high must have one entry for each candidate, with low ≤ high.")
        if batch < 1:
            raise InputError(f"batch is {batch}, but must be at least 1.")
        self._exact, self.batch = exact, batch

    def __len__(self) -> int:
        return len(self.low)

    @staticmethod
    def of(p: "ArrayLike | PValues") -> "PValues":
        """Wrap p-values that are already known. A `PValues` is returned as it is."""
        if isinstance(p, PValues):
            return p
        known = _probabilities("p", p)
        return PValues(lambda indices, _: known[indices], known, known)

    @staticmethod
    def largest(parts: Sequence["ArrayLike | PValues"]) -> "PValues":
        """Each candidate's largest p-value, which tests that all of several risks hold at once."""
        return _Largest([PValues.of(part) for part in parts])

    def at_most(self, indices: ArrayLike, level: float) -> Bools:
        """Whether each of these candidates has a p-value of at most `level`."""
        asked = _positions("indices", indices, len(self))
        undecided = np.unique(asked[(self.low[asked] <= level) & (level < self.high[asked])])
        for start in range(0, len(undecided), self.batch):
            self._decide(undecided[start : start + self.batch], level)
        return self.high[asked] <= level

    def exact(self, indices: Ints, level: float = 0.0) -> Floats:
        """These candidates' p-values. Those at most `level` may be given as any valid number up to it."""
        if len(unknown := indices[self.low[indices] < self.high[indices]]):
            self._decide(unknown, level)
        return self.high[indices]

    def _decide(self, indices: Ints, level: float) -> None:
        p = _probabilities("the result of exact", self._exact(indices, level))
        self.high[indices] = p
        self.low[indices] = np.where(p > level, p, np.minimum(self.low[indices], p))


class _Largest(PValues):
    """Once one part rules a candidate out, the other parts are not computed for it."""

    def __init__(self, parts: list[PValues]) -> None:
        lengths = [len(part) for part in parts]
        if len(set(lengths)) != 1:
            raise InputError(f"parts have lengths {lengths}, but there must be one or more, equally long.")
        self._parts, self.batch = parts, min(part.batch for part in parts)
        self.low, self.high = np.empty((2, lengths[0]))
        self._gather(np.arange(lengths[0]))

    def _decide(self, indices: Ints, level: float) -> None:
        passing = indices
        for part in self._parts:
            passing = passing[part.at_most(passing, level)]
        self._gather(indices)

    def _gather(self, indices: Ints) -> None:
        self.low[indices] = np.max([part.low[indices] for part in self._parts], axis=0)
        self.high[indices] = np.max([part.high[indices] for part in self._parts], axis=0)


def fixed_sequence(
    p: ArrayLike | PValues, delta: float, order: ArrayLike | None = None, starts: ArrayLike = (0,)
) -> Bools:
    """Reject candidates in `order` until the first with p > δ. The order must not come from the tested rows.

    `order` may leave candidates out, and `starts` are positions in it. Each start gets an equal share of δ,
    and a sequence that reaches the next start unbroken hands its level on: the fallback procedure, which
    rejects all that separate sequences would. Source: Almeida et al., section 2.

    >>> fixed_sequence([0.001, 0.02, 0.3, 0.01], 0.05).tolist()
    [True, True, False, False]
    """
    check_delta(delta)
    lazy = PValues.of(p)
    sequence = np.arange(len(lazy)) if order is None else _positions("order", order, len(lazy))
    firsts = np.unique(_positions("starts", starts, max(len(sequence), 1))).tolist()
    if not firsts:
        raise InputError("starts is empty, but must hold at least one position in the order, such as 0.")
    rejected, shares = np.zeros(len(lazy), dtype=bool), 1
    for first, end in pairwise([*firsts, len(sequence)]):
        run = _leading_passes(lazy, sequence[first:end], delta * (shares / len(firsts)))
        rejected[sequence[first : first + run]] = True
        shares = shares + 1 if first + run == end else 1
    return rejected


def _leading_passes(p: PValues, sequence: Ints, level: float) -> int:
    """How many candidates pass before the first that fails. Batches double, so little is computed past it."""
    end = int(np.append(p.low[sequence] > level, True).argmax())
    undecided, size = np.flatnonzero(p.high[sequence[:end]] > level), 1
    while undecided.size:
        batch, undecided = undecided[:size], undecided[size:]
        passed = p.at_most(sequence[batch], level)
        if not passed.all():
            return int(batch[passed.argmin()])
        size = min(2 * size, p.batch)
    return end


def bonferroni(p: ArrayLike | PValues, delta: float) -> Bools:
    """Reject each of the m candidates that has p ≤ δ/m.

    >>> bonferroni([0.01, 0.02, 0.3], 0.05).tolist()
    [True, False, False]
    """
    check_delta(delta)
    lazy = PValues.of(p)
    return lazy.at_most(np.arange(len(lazy)), delta / max(len(lazy), 1))


def holm(p: ArrayLike | PValues, delta: float) -> Bools:
    """Holm's step-down: from the smallest p-value up, reject while p ≤ δ/(candidates not yet rejected).

    >>> holm([0.01, 0.02, 0.3], 0.05).tolist()
    [True, True, False]
    """
    check_delta(delta)
    lazy = PValues.of(p)
    levels = delta / np.arange(len(lazy), 0, -1)
    while True:  # step down on the upper bounds, then see whether exact values carry the descent further
        count = np.append(np.sort(lazy.high) > levels, True).argmax()
        if count == len(lazy):
            return np.ones(len(lazy), dtype=bool)
        rejected = lazy.at_most(np.arange(len(lazy)), float(levels[count]))
        if rejected.sum() == count:
            return rejected


def pareto_order(objectives: ArrayLike, p_values: ArrayLike) -> Ints:
    """A testing order for split fixed sequence: the Pareto-optimal candidates, by rising p-value.

    `objectives` has one row per candidate and one column per quantity to minimise. Both arguments must come
    from held-out rows. Source: Almeida et al., section 2, after Laufer-Goldshtein et al. (2023).

    >>> pareto_order([[0.1, 5], [0.2, 6], [0.05, 9]], [0.3, 0.6, 0.01]).tolist()
    [2, 0]
    """
    costs, p = as_floats("objectives", objectives), _probabilities("p_values", p_values)
    if costs.ndim != 2 or len(costs) != len(p) or costs.shape[1] == 0:
        raise InputError(f"objectives has shape {costs.shape}, but must be ({len(p)}, k): a row per p-value.")
    if np.isnan(costs).any():
        raise InputError(
            f"objectives{np.argwhere(np.isnan(costs))[0].tolist()} is nan, but must be a number."
        )
    points, point_of = np.unique(costs, axis=0, return_inverse=True)
    front = np.flatnonzero(_undominated(points)[point_of.ravel()])
    return front[np.argsort(p[front], kind="stable")]


def _undominated(points: Floats, block: int = 256) -> Bools:
    """For distinct points in lexicographic order, where only an earlier point can dominate a later one."""
    optimal = np.ones(len(points), dtype=bool)
    for start in range(0, len(points), block):
        rows = slice(start, start + block)
        rivals = points[np.flatnonzero(optimal[: start + block])]
        no_worse = np.ones((len(points[rows]), len(rivals)), dtype=bool)
        for own, theirs in zip(points[rows].T, rivals.T.copy(), strict=True):
            no_worse &= theirs <= own[:, None]
        optimal[rows] = no_worse.sum(axis=1) == 1  # no point but itself
    return optimal


def _probabilities(name: str, values: ArrayLike) -> Floats:
    array = in_range(name, values, 0, 1, slack=1e-9)
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}, but must hold one p-value for each candidate.")
    return array


def _positions(name: str, values: ArrayLike, size: int) -> Ints:
    array = np.asarray(values)
    if array.ndim != 1 or (
        array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= size)
    ):
        raise InputError(f"{name} is {array}, but must be a list of whole numbers from 0 to {size - 1}.")
    return array.astype(np.intp)
