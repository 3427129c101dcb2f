"""The results of a backtest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Record:
    """One certification."""

    method: str
    size: int
    draw: int
    certified: bool
    refusal: str | None
    """The refusal's kind, or "bad-input" if the drawn rows raised an `InputError`."""
    threshold: Any
    violated: bool
    used: float
    """The largest true risk, as a share of what its level allows. It is 0 after a refusal."""
    secondary: float | None
    risks: tuple[float | None, ...]
    """The true value of each of `Backtest.risks`. None where the certificate claims nothing."""


@dataclass(frozen=True)
class Summary:
    """One method at one source size."""

    method: str
    size: int
    draws: int
    violation_rate: float
    violation_low: float
    violation_high: float
    """The ends of the rate's 95% Clopper–Pearson interval."""
    holds: bool
    """False if a one-sided binomial test at level 0.01 shows the rate to be above 1 − confidence."""
    certified: float
    slack: float
    secondary: float | None
    """Its mean over the certified draws."""


@dataclass(frozen=True)
class Backtest:
    """How often certificates were wrong on a known target, and what they cost. It cannot be changed."""

    shift: str
    confidence: float
    n_target: int
    risks: tuple[str, ...]
    secondary: str
    """The name of the secondary measure, such as "fnr" or "mean set size"."""
    notes: tuple[str, ...]
    summaries: tuple[Summary, ...]
    draws: tuple[Record, ...] = field(repr=False)

    @property
    def table(self) -> dict[str, NDArray[Any]]:
        """A row for each method and source size. Any dataframe library's constructor takes it."""
        return self._columns(self.summaries, [each.name for each in fields(Summary)])

    @property
    def records(self) -> dict[str, NDArray[Any]]:
        """A row for each certification, with a column for each true risk."""
        columns = self._columns(self.draws, [each.name for each in fields(Record)][:-1])
        values = np.array([record.risks for record in self.draws], dtype=float)
        return columns | {f"true_{name}": column for name, column in zip(self.risks, values.T, strict=True)}

    def _columns(self, rows: Sequence[Any], names: Sequence[str]) -> dict[str, NDArray[Any]]:
        return {
            self.secondary if name == "secondary" else name: _column(
                [getattr(row, name) for row in rows], name
            )
            for name in names
        }


def _column(values: list[Any], name: str) -> NDArray[Any]:
    if name in ("threshold", "secondary") and all(isinstance(value, float | None) for value in values):
        return np.array(values, dtype=float)
    if name == "refusal":
        return np.array([value or "" for value in values])
    return np.fromiter(values, dtype=object) if name == "threshold" else np.array(values)
