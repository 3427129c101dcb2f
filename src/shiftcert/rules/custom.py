"""A user's own loss, over candidates of any type. The grid is then the candidates' positions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.rules.base import Block, Labels, Losses, Request, Rule, Scored
from shiftcert.rules.risks import Constraint

MAX_CELLS = 10**9


class TableLosses(Losses):
    """Losses held as a candidates × rows array."""

    def __init__(self, constraint: Constraint, values: Floats, event: Floats | None) -> None:
        super().__init__(constraint)
        self.values, self.event, self.conditional = values, event, event is not None
        self.binary = all(((row == self.low) | (row == self.high)).all() for row in values)

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        cells = (at, rows) if isinstance(rows, slice) else np.ix_(at, rows)
        z = self.constraint.mirror(self.values[cells]) - self.alpha
        return (z, 1.0) if self.event is None else (z * self.event[cells], self.event[cells])


class ScoredCustom(Scored):
    def __init__(self, table: Table, labelled: bool, candidates: Sequence[Any], costs: Floats) -> None:
        self.table, self.labelled, self.candidates, self.costs = table, labelled, candidates, costs
        self.scores, self.truth = np.empty((len(table), 0)), np.empty(0)
        self._losses: dict[Constraint, Losses] = {}

    def landmarks(self, rows: Rows) -> Floats:
        return np.arange(len(self.candidates), dtype=float)

    def cost(self, grid: Floats) -> Floats:
        return self.costs

    def preference(self, grid: Floats, constraints: Sequence[Constraint]) -> Floats:
        """The cheapest wins, and of equal costs the first by name, so that their order decides nothing."""
        names = np.array([repr(each) for each in self.candidates])
        return np.argsort(np.lexsort((names, self.costs))).astype(float)

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        """A function is called once for each candidate, however many groups ask."""
        if constraint not in self._losses:
            self._losses[constraint] = self._read(constraint)
        return self._losses[constraint]

    def _read(self, constraint: Constraint) -> Losses:
        loss = constraint.custom
        assert loss is not None
        if not self.labelled:
            return TableLosses(constraint, np.empty((0, 0)), None if loss.event is None else np.empty((0, 0)))
        values = self._tabulate(loss.values, f"The loss {loss.name!r}")
        event = None
        if loss.event is not None:
            event = self._tabulate(loss.event, f"The event of {loss.name!r}")
            self._check(
                event, (event == 0) | (event == 1), f"The event of {loss.name!r}", "It must be true or false"
            )
            values = np.where(event, values, loss.bounds[0])
        inside = (values >= loss.bounds[0]) & (values <= loss.bounds[1])
        self._check(values, inside, f"The loss {loss.name!r}", f"It must lie within bounds={loss.bounds}")
        return TableLosses(constraint, values, event)

    def _tabulate(self, given: Any, subject: str) -> Floats:
        shape = (len(self.candidates), len(self.table))
        if shape[0] * shape[1] > MAX_CELLS:
            raise InputError(f"{subject} has {shape[1]:,} × {shape[0]:,} values. The limit is {MAX_CELLS:,}.")
        if isinstance(given, str):
            given = self.table.matrix(loss_columns(self.table, given))
        if callable(given):
            given = [np.asarray(given(self.table.native, each)) for each in self.candidates]
            if odd := [part.shape for part in given if part.shape != shape[1:]]:
                raise InputError(f"{subject} returned the shape {odd[0]}, but needs a value for each row.")
            given = np.transpose(given)
        try:
            values = np.atleast_2d(np.asarray(given, dtype=float).T)
        except (TypeError, ValueError) as error:
            raise InputError(f"{subject} must be made of numbers: {error}.") from error
        if values.shape not in (shape, (1, shape[1])):
            raise InputError(
                f"{subject} has the shape {np.shape(given)}, but it needs a value for each of "
                f"{shape[1]:,} rows and {shape[0]:,} candidates (thresholds=)."
            )
        return np.broadcast_to(values, shape)

    def _check(self, values: Floats, good: NDArray[np.bool_], subject: str, rule: str) -> None:
        if not good.all():
            row, candidate = np.argwhere(~good.T)[0]
            where = f"in row {self.table.row_numbers[row]}, for the candidate {self.candidates[candidate]!r}"
            raise InputError(f"{subject} is {values[candidate, row]:g} {where}. {rule}.")


@dataclass(frozen=True)
class Custom(Rule):
    kind = "custom"
    price = "cost"
    numeric = False

    candidates: tuple[Any, ...]
    costs: tuple[float, ...]

    @classmethod
    def of(cls, source: Table, request: Request) -> Self:
        """Without `thresholds`, a ready table's candidates are its columns' numbers or names."""
        request.only_score()
        losses, thresholds = [each.custom for each in request.constraints if each.custom], request.thresholds
        values: Any = losses[0].values
        if thresholds is None and callable(values):
            raise InputError(
                f"The loss {losses[0].name!r} is a function, so give its candidates as thresholds=."
            )
        if thresholds is None and isinstance(values, str):
            thresholds = list(source.match(values)) or [values]
        elif thresholds is None:
            thresholds = range(np.shape(values)[-1] if np.ndim(values) == 2 else 1)
        if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
            thresholds = [thresholds]
        candidates = tuple(map(_own_copy, thresholds))
        cost = next((loss.cost for loss in losses if loss.cost is not None), range(len(candidates), 0, -1))
        costs = tuple(map(float, map(cost, candidates) if callable(cost) else cost))
        if len(costs) != len(candidates) or not np.isfinite(costs).all():
            raise InputError(
                f"cost must give one finite number for each of the {len(candidates)} candidates."
            )
        return cls((), candidates, costs)

    def read(self, table: Table, labels: Labels | None) -> Scored:
        return ScoredCustom(table, labels is not None, self.candidates, np.array(self.costs))

    def label_columns(self, table: Table, label: str) -> list[str]:
        return [name] if (name := table.find(label)) else []

    def decide(self, table: Table, threshold: Any) -> NDArray[Any]:
        raise InputError(
            "A certificate for your own loss cannot decide rows. Pass its threshold to your own rule."
        )

    def describe(self, threshold: Any) -> str:
        return f"Use the candidate {threshold!r}"

    def fixed_grid(self, thresholds: Any) -> Floats:
        return np.arange(len(self.candidates), dtype=float)

    def candidates_at(self, grid: Floats) -> tuple[Any, ...]:
        return self.candidates

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        raise NotImplementedError("A custom rule makes no decisions.")


def loss_columns(table: Table, pattern: str) -> list[str]:
    if name := table.find(pattern):
        return [name]
    return list(table.match(pattern).values()) or [table.require(pattern, "loss")]


def _own_copy(candidate: Any) -> Any:
    """The candidate in plain Python values, out of reach of later changes to the user's own."""
    if isinstance(candidate, np.generic):
        return candidate.item()
    if isinstance(candidate, np.ndarray) or type(candidate) is tuple:
        return tuple(map(_own_copy, candidate))
    if type(candidate) is list:
        return list(map(_own_copy, candidate))
    if type(candidate) is dict:
        return {key: _own_copy(value) for key, value in candidate.items()}
    return candidate
