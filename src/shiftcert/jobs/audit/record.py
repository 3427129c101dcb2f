"""All that an audit fixes before it sees a label, as plain values. See docs/audit.md for the format."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.methods.audit.ceilings import Tuning
from shiftcert.methods.audit.forecast import Forecast
from shiftcert.methods.audit.units import Blocks
from shiftcert.records import Rows
from shiftcert.rules import Rule, Value

FORMAT = 1
STEPS_PER_DOUBLING = 8


def pack(values: Ints) -> str:
    return base64.b64encode(zlib.compress(values.astype("<u4").tobytes(), 1)).decode()


def unpack(text: str) -> Ints:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").astype(np.intp)


def size_levels(sizes: Floats) -> Ints:
    """Sizes of at least 1, rounded to a scale that a file keeps exactly."""
    return (STEPS_PER_DOUBLING * np.log2(sizes)).round().astype(np.intp)


def sizes_of(levels: Ints) -> Floats:
    return 2.0 ** (levels / STEPS_PER_DOUBLING)


@dataclass(frozen=True)
class GoalDesign:
    """One goal in one round. Ceilings and variances are those of a block's sum, at the round's anchors."""

    forecast: Forecast
    ceilings: tuple[float, ...]
    variances: tuple[float, ...]

    @classmethod
    def of(cls, forecast: Forecast, tuning: Tuning) -> "GoalDesign":
        return cls(forecast, tuple(tuning.ceilings.tolist()), tuple(tuning.variances.tolist()))


@dataclass(frozen=True)
class RoundDesign:
    rows: str
    levels: str
    """Both packed, one block after another."""
    drawn: tuple[int, ...]
    anchors: tuple[int, ...]
    goals: tuple[GoalDesign, ...]

    @cached_property
    def blocks(self) -> Blocks:
        shape = len(self.drawn), -1
        sizes = sizes_of(unpack(self.levels))
        return Blocks(unpack(self.rows).reshape(shape), sizes.reshape(shape), np.array(self.drawn))

    def everywhere(self, values: tuple[float, ...]) -> Floats:
        """Values at the anchors, carried to the candidates between them."""
        return np.interp(np.arange(self.anchors[-1] + 1), self.anchors, values)


@dataclass(frozen=True)
class Record:
    id: str
    version: str
    rule: Rule
    options: tuple[tuple[str, Any], ...]
    """The settings that differ from their defaults."""
    budget: int
    planned_rounds: int
    in_hand: str | None
    """The packed positions of the rows that were labelled already, in the user's order."""
    source: Rows | None
    target: Rows
    target_columns: tuple[str, ...]
    """Those that the target's digest covers."""
    label_columns: tuple[str, ...]
    known_labels: tuple[str, ...]
    """The source's two labels, if one was named as the positive."""
    groups: tuple[tuple[str, str], ...]
    warnings: tuple[str, ...]
    pilot: str
    grid: tuple[float, ...]
    starts: tuple[int, ...]
    """Of the fixed sequence, counted from its safe end. Empty for the procedure that `certify` would use."""
    rounds: tuple[RoundDesign, ...]
    value: Value | None = None

    @property
    def asked(self) -> Ints:
        """The rows to label, round by round, each round's in the table's order."""
        return np.concatenate([np.sort(each.blocks.asked) for each in self.rounds])

    def labels_in(self, number: int) -> int:
        """The labels of the round with this number, counted from 0."""
        return (self.budget + self.planned_rounds - 1 - number) // self.planned_rounds
