"""Decisions from class scores: prediction sets, multi-label sets, and answering or abstaining."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats, Ints, Rows
from shiftcert._search import locate
from shiftcert.data import Table, binary_labels, canonical
from shiftcert.errors import InputError
from shiftcert.rules.base import (
    NEXT_TO_NONE,
    Block,
    Labels,
    Losses,
    Request,
    Rule,
    Scored,
    are_probabilities,
    class_columns,
    columns_for,
    count_from,
)
from shiftcert.rules.checks import check_class_columns, check_classes
from shiftcert.rules.flags import FlagLosses, ScoredFlags
from shiftcert.rules.risks import AT_MOST, Constraint

CELLS_AT_ONCE = 1 << 18
FEW = 3
"""With so few thresholds, comparing each with every score is quicker than a search."""


def with_top_kept(scores: Floats) -> Floats:
    """The scores as thresholds see them, if each row's top class passes all."""
    raised = scores.copy()
    raised[np.arange(len(scores)), scores.argmax(axis=1)] = np.inf
    return raised


def share_below(scores: Floats, mass: Floats, thresholds: Floats) -> Floats:
    """For each threshold and row, the share of the row's mass on classes that score below the threshold."""
    if len(thresholds) <= FEW:
        below = np.array([np.einsum("ij,ij->i", mass, scores < each, dtype=float) for each in thresholds])
        return below / np.maximum(mass.sum(axis=1, dtype=float), np.finfo(float).tiny)
    order = np.argsort(thresholds)
    size, shares = len(order) + 1, np.empty((len(order), len(scores)))
    bins = locate(thresholds[order], scores) + size * np.arange(len(scores))[:, None]
    below = np.bincount(bins.ravel(), mass.ravel(), size * len(scores)).reshape(-1, size).cumsum(axis=1)
    shares[order] = (below[:, :-1] / np.maximum(below[:, -1:], np.finfo(float).tiny)).T
    return shares


class SetLosses(Losses):
    """The loss is 1 when the true class scores below the threshold."""

    def __init__(self, constraint: Constraint, scored: "ScoredSets", grid: Floats) -> None:
        super().__init__(constraint)
        self.scored, self.grid = scored, grid
        if not scored.multilabel:
            self.cuts = locate(grid, scored.of_truth(scored.deciding, slice(len(scored.truth))))

    def kinds(self) -> Ints | None:
        return self.cuts

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        assert self.cuts is not None
        return (at[:, None] >= self.cuts[rows]) - self.alpha, 1.0

    def chance(self, rows: Rows, at: Ints) -> Floats:
        scores = self.scored.scores[rows]
        mass = scores if self.scored.probabilities else np.exp(scores - scores.max(axis=1, keepdims=True))
        return share_below(self.scored.deciding[rows], mass, self.grid[at])


class MultiLabelLosses(SetLosses):
    """The loss is the share of a row's true labels that score below the threshold, among rows with any."""

    conditional = True
    binary = False

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        truth = self.scored.truth[rows]
        event = truth.any(axis=1).astype(float)
        return (share_below(self.scored.deciding[rows], truth, self.grid[at]) - self.alpha) * event, event


class ScoredSets(Scored):
    """`truth` holds each row's class index, or for multi-label rows a mark for each class."""

    def __init__(self, rule: "Sets", scores: Floats, truth: NDArray[Any]) -> None:
        self.scores, self.truth, self.multilabel = scores, truth, truth.ndim == 2
        self.classes, self.probabilities = [canonical(name) for name in rule.classes], rule.probabilities
        self.deciding = with_top_kept(scores) if rule.nonempty else scores

    def of_truth(self, scores: Floats, rows: Rows) -> Floats:
        if self.multilabel:
            return scores[rows][self.truth[rows]].astype(float)
        return scores[np.arange(len(self.truth))[rows], self.truth[rows]].astype(float)

    def landmarks(self, rows: Rows) -> Floats:
        return self.of_truth(self.scores, rows)

    def losses(self, constraint: Constraint, grid: Floats) -> Losses:
        return (MultiLabelLosses if self.multilabel else SetLosses)(constraint, self, grid)

    def class_losses(self, constraint: Constraint, grid: Floats, name: str) -> Losses:
        """Within one class, miscoverage is the false negative rate of flagging by that class's score."""
        index = self.classes.index(name)
        flags = ScoredFlags(self.scores[:, index].astype(float), self.truth == index, self.probabilities)
        cuts = locate(grid, self.deciding[:, index].astype(float))
        return FlagLosses(replace(constraint, risk=AT_MOST["fnr"]), flags, cuts)

    def cost(self, grid: Floats) -> Floats:
        pieces = np.array_split(self.deciding, 1 + self.scores.size // CELLS_AT_ONCE)
        return np.sum([count_from(piece.ravel(), grid) for piece in pieces], axis=0) / len(self.scores)

    def other_prices(self, grid: Floats) -> dict[str, Floats]:
        return {"empty sets": 1 - count_from(self.deciding.max(axis=1), grid) / len(self.scores)}

    def preference(self, grid: Floats, constraints: Sequence[Constraint]) -> Floats:
        """Once the top class alone is left, a higher threshold changes nothing."""
        ranks = super().preference(grid, constraints)
        if self.deciding is self.scores:
            return ranks
        runner_up = self.deciding.max(where=np.isfinite(self.deciding), initial=-np.inf)
        return np.maximum(ranks, -float(np.searchsorted(grid, runner_up, "right")))

    def futility(
        self, served: Scored, threshold: Floats, weights: Floats, constraints: Sequence[Constraint]
    ) -> str | None:
        kept = float(np.mean(served.scores[:: 1 + served.scores.size // CELLS_AT_ONCE] >= threshold[0]))
        return f"it keeps {kept:.1%} of all classes" if kept > 1 - NEXT_TO_NONE else None

    def trivial(self, grid: Floats, constraint: Constraint) -> Bools:
        return grid <= self.scores.min()


@dataclass(frozen=True)
class Sets(Rule):
    kind = "set"
    price = "mean set size"

    classes: tuple[str, ...]
    probabilities: bool
    nonempty: bool = False
    """Whether the top class is kept whatever its score."""

    @classmethod
    def of(cls, source: Table, request: Request) -> Self:
        found = class_columns(source, request.only_score(), "score")
        check_class_columns(found, source)
        probabilities = are_probabilities(source.matrix(found.values()))
        return cls(tuple(found.values()), tuple(found), probabilities, request.nonempty)

    def read(self, table: Table, labels: Labels | None) -> Scored:
        truth = self._truth(table, labels) if labels else self._no_truth()
        return ScoredSets(self, table.matrix(self._present(table)), truth)

    def _truth(self, table: Table, labels: Labels) -> NDArray[Any]:
        return self.true_classes(table, labels.column)

    def _no_truth(self) -> NDArray[Any]:
        return np.empty(0, dtype=np.intp)

    def true_classes(self, table: Table, label: str) -> Ints:
        column = table.require(label, "label")
        found = table.categories(column)
        place = {canonical(name): index for index, name in enumerate(self.classes)}
        truth = np.array([place.get(level, -1) for level in found.levels])[found.codes]
        if truth.min() < 0:
            table.reader(column).refuse(
                int(truth.argmin()),
                "but no score column is named after that class. The score columns' classes are "
                f"{', '.join(self.classes[:30])}. Name each score column after its label",
            )
        return truth

    def decide(self, table: Table, threshold: Any) -> NDArray[Any]:
        """A mark for each row and class. `threshold` may also hold one value for each class."""
        scores = table.matrix(self._present(table))
        return (with_top_kept(scores) if self.nonempty else scores) >= np.asarray(threshold, dtype=np.float64)

    def describe(self, threshold: Any) -> str:
        return f"Keep {'the top class and ' * self.nonempty}the classes with score ≥ {threshold!r}"

    def on_probabilities(self) -> bool:
        return self.probabilities

    def check(self, scored: Scored, source: Table, labels: Labels) -> None:
        check_classes(self.columns, self.classes, source, self.true_classes(source, labels.column))

    def class_groups(self, per_group: bool) -> tuple[str, ...]:
        return () if per_group else self.classes

    def class_thresholds(self, by_class: dict[str, float]) -> Floats:
        """A class without labelled rows is always kept."""
        return np.array([by_class.get(canonical(name), -np.inf) for name in self.classes])

    def as_columns(self, decisions: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Each row's classes as a JSON list. A set that many rows share is written out once."""
        packed = np.ascontiguousarray(np.packbits(decisions, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        names = [json.dumps(name, ensure_ascii=False) for name in self.classes]
        lists = [f"[{', '.join(compress(names, marks))}]" for marks in decisions[first].tolist()]
        return {"decision": np.array(lists, dtype=object)[which]}

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        return decisions.sum(axis=1)


@dataclass(frozen=True)
class MultiLabel(Sets):
    kind = "multilabel"

    def label_columns(self, table: Table, label: str) -> list[str]:
        return columns_for(self.classes, table, label, "label", "class")

    def _truth(self, table: Table, labels: Labels) -> NDArray[Any]:
        columns = self.label_columns(table, labels.column)
        return np.column_stack(
            [binary_labels(table, name, labels.positive, strict=False) for name in columns]
        )

    def _no_truth(self) -> NDArray[Any]:
        return np.empty((0, len(self.classes)), dtype=bool)

    def check(self, scored: Scored, source: Table, labels: Labels) -> None:
        """No one class is true, so the check of the top class does not apply."""

    def class_groups(self, per_group: bool) -> tuple[str, ...]:
        raise InputError("A row with several labels belongs to no one class. Group by another column.")


@dataclass(frozen=True)
class Selective(Sets):
    """Answering is flagging by the top score, with the rows whose top class is right as the positives."""

    kind = "selective"
    price = "share answered"

    def read(self, table: Table, labels: Labels | None) -> Scored:
        scores = table.matrix(self._present(table))
        right = self._truth(table, labels) == scores.argmax(axis=1) if labels else None
        return ScoredFlags(scores.max(axis=1).astype(float), right, self.probabilities)

    def decide(self, table: Table, threshold: Any) -> NDArray[Any]:
        """The top class, or None to abstain."""
        scores = table.matrix(self._present(table))
        answers = np.array([*self.classes, None], dtype=object)
        sure = scores.max(axis=1).astype(float) >= np.ravel(threshold)
        return answers[np.where(sure, scores.argmax(axis=1), -1)]

    def describe(self, threshold: Any) -> str:
        return f"Answer with the top class when its score is ≥ {threshold!r}, and otherwise abstain"

    def class_groups(self, per_group: bool) -> tuple[str, ...]:
        return Rule.class_groups(self, per_group) or self.classes

    def as_columns(self, decisions: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return {"decision": decisions}

    def measure(self, name: str, decisions: NDArray[Any], table: Table, labels: Labels) -> Floats:
        return np.array([answer is not None for answer in decisions], dtype=float)
