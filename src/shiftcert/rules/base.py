"""What every decision rule provides, so that each method works with each rule.

A `Rule` names columns and decides. Reading a table gives `Scored` rows, and those give the `Losses` of one
constraint over the candidates. `Losses` answers for a block at a time: `at` indexes candidates, and each
answer broadcasts to the shape (candidates, rows). Whatever needs no labels must be the same function of a
row in the source and in the target.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert._search import locate
from shiftcert.data import Table, canonical
from shiftcert.errors import InputError
from shiftcert.rules.grid import given_grid
from shiftcert.rules.risks import Constraint

Block = Floats | float
Choice = tuple[int, ...]
"""The position in the grid of each of a rule's thresholds."""
MAX_CLASSES = 50_000
NEXT_TO_NONE = 0.05
"""A rule that does its job for less than this share of the rows is next to useless."""


@dataclass(frozen=True)
class Labels:
    """Where the truth is in a labelled table."""

    column: str
    positive: Any = None
    strict: bool = True
    """False for a later batch, in which the positive class may not occur."""


@dataclass(frozen=True)
class Request:
    """What the user said about the rule."""

    constraints: Sequence[Constraint]
    score: tuple[str, ...]
    spread: str | None = None
    thresholds: Any = None
    rule: str | None = None
    nonempty: bool = False

    def only_score(self) -> str:
        """The column or pattern of a rule that reads one, and no spread."""
        if self.spread is not None:
            raise InputError(
                f"spread={self.spread!r} scales an interval, so it needs the risk interval_miscoverage."
            )
        if len(self.score) != 1:
            raise InputError(
                f"score is {list(self.score)}. Give one column or pattern, or for an interval two quantile "
                "columns."
            )
        return self.score[0]


class Losses(ABC):
    """The centred loss z = (L − α)·1{event} of one table's rows. The constraint is E z ≤ 0."""

    cuts: Ints | None = None
    """If each row's observed loss changes only once along the candidates, the index where it does."""
    predictions_cut: bool = False
    """Whether `worst`, `chance` and `expected` change only at `cuts`, too."""
    two_class: bool = False
    """Whether the response is a two-valued label, which is the same at every candidate."""
    conditional: bool = False
    binary: bool = True

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.alpha = constraint.alpha
        self.low, self.high = constraint.bounds

    @abstractmethod
    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        """z and 1{event}, which need labels."""

    def kinds(self) -> Ints | None:
        """A small number for each row, such that rows with the same one have the same `observed`."""
        return None

    def worst(self, rows: Rows, at: Ints) -> Block:
        """The largest z that any label could give."""
        return self.high - self.alpha

    def spread(self, rows: Rows, at: Ints) -> Block:
        """By how much the label can change z."""
        return self.high - self.low

    def response(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        """The number in [0, 1] that a label model predicts, and 1 for each row that it can learn from."""
        z, event = self.observed(rows, at)
        return (z + self.alpha - self.low) / (self.high - self.low), event

    def chance(self, rows: Rows, at: Ints) -> Floats | None:
        """The mean response according to the scores alone, if they have a view."""
        return None

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        """The means of z and 1{event}, given the mean response and the overall chance of the event."""
        z = response * (self.high - self.low) + (self.low - self.alpha)
        return (z * mass, mass) if self.conditional else (z, 1.0)

    def slope(self, rows: Rows, at: Ints, mass: Block = 1.0) -> Floats:
        """The change in the mean of z as the response goes from 0 to 1."""
        low, high = (self.expected(rows, at, np.full((1, 1), end), mass)[0] for end in (0, 1))
        return high - low

    def two_classes(self) -> "tuple[Floats, Bools, bool]":
        """Each row's score and class, and whether the scores are probabilities. It needs `two_class`."""
        raise NotImplementedError

    def uncovered(self, rows: Rows, at: Ints, response: Floats) -> Block:
        """The largest mean of z at an uncovered row, given the forecast response there."""
        return self.worst(rows, at)

    def unseen_term(self, weights: Floats) -> float:
        """The mean w·z of a lost row that counts for more than any of these, where rows count unequally."""
        return 0.0

    def row_mass(self) -> float:
        """What a typical row adds to the event's mass. If rows count by v, Σv²/Σv gives Kish's count."""
        return 1.0


class Scored(ABC):
    """A table's scores, and its labels if it has any."""

    scores: Floats
    truth: NDArray[Any]
    landmarks_need_labels: ClassVar[bool] = True

    @abstractmethod
    def landmarks(self, rows: Rows) -> Floats:
        """The thresholds at which these rows' losses change."""

    @abstractmethod
    def losses(self, constraint: Constraint, grid: Floats) -> Losses: ...

    @abstractmethod
    def cost(self, grid: Floats) -> Floats:
        """The rule's `price` on these rows at each candidate. It needs no labels."""

    def other_prices(self, grid: Floats) -> dict[str, Floats]:
        """More shares of these rows that a user should know at each candidate, by name."""
        return {}

    def at_risk(self, constraint: Constraint) -> Bools | slice:
        """The rows whose label allows a loss."""
        return slice(None)

    def choose(self, grid: Floats, passed: Sequence[Bools]) -> Choice | None:
        """For a rule with several thresholds: the best that go together, of those that each one passed."""
        raise NotImplementedError

    def path(self, grid: Floats, choices: Sequence[Choice]) -> Ints:
        """For a rule with several thresholds: the choices to show, one to a line, with these among them."""
        raise NotImplementedError

    def trivial(self, grid: Floats, constraint: Constraint) -> Bools:
        """The candidates that keep the risk low by deciding nothing."""
        return np.isinf(grid)

    def class_losses(self, constraint: Constraint, grid: Floats, name: str) -> Losses | None:
        """The losses within one true class, where the rule knows more about them than their range."""
        return None

    def preference(self, grid: Floats, constraints: Sequence[Constraint]) -> Floats:
        """The lowest certified one wins: the boldest, or between opposite goals the fewest misses."""
        return np.arange(len(grid)) * (-1.0 if all(each.risk.safe == "low" for each in constraints) else 1.0)

    def futility(
        self, served: "Scored", threshold: Floats, weights: Floats, constraints: Sequence[Constraint]
    ) -> str | None:
        """Why its thresholds are next to useless on the `served` rows, if so. These rows have the labels."""
        return None

    def recall(self, grid: Floats, weights: Floats) -> Floats | None:
        """The weighted share of the positive rows that each candidate flags, if the rule has such rows."""
        return None


@dataclass(frozen=True)
class Rule(ABC):
    """How scores and a threshold become decisions. Its fields are all that a certificate must store."""

    kind: ClassVar[str]
    price: ClassVar[str]
    """What a safer threshold costs."""

    numeric: ClassVar[bool] = True
    """Whether candidates are thresholds on the scores and risks are shares, as for every built-in risk."""
    has_recall: ClassVar[bool] = False
    threshold_names: ClassVar[tuple[str, ...]] = ("threshold",)
    """With more than one, each has its own risks, and a certificate's candidates are tuples."""

    columns: tuple[str, ...]

    @classmethod
    @abstractmethod
    def of(cls, source: Table, request: Request) -> Self:
        """The rule on the source's columns."""

    @abstractmethod
    def read(self, table: Table, labels: Labels | None) -> Scored: ...

    @abstractmethod
    def decide(self, table: Table, threshold: Any) -> NDArray[Any]:
        """`threshold` is one value, or a column with a value for each row."""

    @abstractmethod
    def describe(self, threshold: Any) -> str:
        """The rule as an instruction."""

    def name_of(self, candidate: Any) -> str:
        return str(candidate)

    def threshold_of(self, constraint: Constraint) -> int:
        """Which of the rule's thresholds a constraint binds."""
        return 0

    def on_probabilities(self) -> bool | None:
        """Whether a classifier's scores lay in [0, 1]. None for a rule on other numbers."""
        return None

    def label_columns(self, table: Table, label: str) -> list[str]:
        return [table.require(label, "label")]

    def scales(self) -> list[tuple[str, ...]]:
        """The columns, in groups that share one scale."""
        return [self.columns] if self.columns else []

    def positive_class(self, source: Table, labels: Labels) -> Any:
        """The `positive` under which later batches read as the source did."""
        return labels.positive

    def check(self, scored: Scored, source: Table, labels: Labels) -> None:  # noqa: B027
        """Raise `InputError` if the labels show that the scores are mixed up."""

    def fixed_grid(self, thresholds: Any) -> Floats | None:
        """The candidates, if the user has chosen them."""
        return None if thresholds is None else given_grid(thresholds)

    def candidates_at(self, grid: Floats) -> tuple[Any, ...]:
        """The candidates as the user knows them."""
        return tuple(grid.tolist())

    def class_groups(self, per_group: bool) -> tuple[str, ...]:
        """The classes that a guarantee in each class must cover, even if the source has no row of them."""
        if per_group:
            raise InputError(
                "A row's class is unknown when it is decided, so only prediction sets can have a threshold "
                "per class. Leave per_group out, or group by another column."
            )
        return ()

    def class_thresholds(self, by_class: dict[str, float]) -> Floats:
        """A threshold for each class, by its canonical name, in the form that `decide` takes."""
        raise NotImplementedError

    def as_columns(self, decisions: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The decisions as new columns of a file."""
        return {"decision": decisions}

    def secondary(self, constraints: Sequence[Constraint]) -> str:
        """The name of what a safer threshold costs on labelled rows."""
        return self.price

    @abstractmethod
    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        """Values whose mean is the `secondary` measure of these decisions."""

    def _present(self, table: Table) -> list[str]:
        return [table.require(name, "score") for name in self.columns]


def class_columns(table: Table, pattern: str, argument: str, noun: str = "class") -> dict[str, str]:
    """Each class's column. A plain name such as "score" stands for "score_*"."""
    found = table.match(pattern) or ({} if "*" in pattern else table.match(f"{pattern}_*"))
    if not 2 <= len(found) <= MAX_CLASSES:
        raise InputError(
            f"{argument}={pattern!r} (--{argument}) matches {len(found)} columns of the {table.role}. "
            f"It must match one for each {noun}, from 2 to {MAX_CLASSES:,}, as '{argument}_*' matches "
            f"{argument}_cat and {argument}_dog."
        )
    return found


def columns_for(names: Sequence[str], table: Table, pattern: str, argument: str, noun: str) -> list[str]:
    """The pattern's column for each of the classes or outputs that the scores are named after."""
    found = {canonical(name): each for name, each in class_columns(table, pattern, argument, noun).items()}
    if odd := found.keys() ^ {canonical(name) for name in names}:
        raise InputError(
            f"The {noun} {min(odd)!r} needs both a score and a {argument} column, and has only one."
        )
    return [found[canonical(name)] for name in names]


def are_probabilities(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1 + 1e-6)


def count_from(values: Floats, grid: Floats, weights: Floats | None = None) -> Floats:
    """For each threshold, the number or the weight of the values at or above it."""
    return count_before(locate(grid, values), len(grid), weights)


def count_before(cuts: Ints, candidates: int, weights: Floats | None = None) -> Floats:
    """For each candidate, the number or the weight of the rows for which it comes before the cut."""
    return np.bincount(cuts, weights, candidates + 1)[:0:-1].cumsum()[::-1].astype(float)
