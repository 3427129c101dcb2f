"""A task is one panel of a figure: scored rows, split into a source and a target, and a risk to control."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from shiftcert import InputError

Array = NDArray[Any]
Columns = dict[str, Array]


@dataclass(frozen=True)
class Rule:
    risk: str
    alpha: float
    price: str
    """What a cautious threshold costs."""
    refusal: float
    """The threshold that takes no risk. It stands in when nothing is certified."""
    landmarks: Callable[[Array, Array], Array]
    """From scores and labels, the values whose quantiles are the candidates."""
    measure: Callable[[Array, Array, Array, float], tuple[float, float]]
    """The risk and the price, from scores, labels, the rows' masses and a threshold."""


def _true_class(scores: Array, labels: Array) -> Array:
    return scores[np.arange(len(labels)), labels]


def _residuals(scores: Array, labels: Array) -> Array:
    return np.abs(labels - scores[:, 0])


def _measure_flags(scores: Array, labels: Array, mass: Array, threshold: float) -> tuple[float, float]:
    flagged = scores[:, 0] >= threshold
    return np.average(flagged, weights=mass * (labels == 0)), np.average(~flagged, weights=mass * labels)


def _measure_sets(scores: Array, labels: Array, mass: Array, threshold: float) -> tuple[float, float]:
    kept = scores >= threshold
    return np.average(~_true_class(kept, labels), weights=mass), np.average(kept.sum(axis=1), weights=mass)


def _measure_intervals(scores: Array, labels: Array, mass: Array, threshold: float) -> tuple[float, float]:
    return np.average(_residuals(scores, labels) > threshold, weights=mass), 2 * threshold


FLAGS = Rule("fpr", 0.05, "fnr", np.inf, lambda scores, labels: scores[:, 0], _measure_flags)
SETS = Rule("miscoverage", 0.10, "set size", -np.inf, _true_class, _measure_sets)
INTERVALS = Rule("interval_miscoverage", 0.10, "width", np.inf, _residuals, _measure_intervals)


@dataclass(frozen=True)
class Task:
    data: str
    """The data's name, for the figures' titles."""
    domain: str
    rule: Rule
    scores: Array
    """Rows × score columns."""
    labels: Array
    """For sets, the position of the true class."""
    features: Columns
    """The columns that describe the shift. If there are none, the scores do."""
    source: Array
    target: Array
    """The rows of each side. They may overlap."""
    weights: Array | None = None
    """The density ratio at each source row."""
    tilt: Array | None = None
    """Makes the rows a population, drawn with replacement: evenly by the source, thus by the target."""

    @property
    def grid(self) -> Array:
        """The paper's candidates: 1,000 quantiles over the source."""
        landmarks = self.rule.landmarks(self.scores[self.source], self.labels[self.source])
        return np.unique(np.quantile(landmarks, np.arange(1, 1001) / 1000))

    @property
    def score(self) -> str:
        return "score_*" if self.scores.shape[1] > 1 else "score_0"

    def scored(self, rows: Array) -> Columns:
        return {f"score_{j}": column for j, column in enumerate(self.scores[rows].T)}

    def described(self, rows: Array) -> Columns:
        return {name: column[rows] for name, column in self.features.items()} or self.scored(rows)


def read_table(path: Path, needed: list[str]) -> pl.DataFrame:
    """A Parquet or CSV file that has the needed columns."""
    try:
        rows = (
            pl.read_parquet(path)
            if path.suffix == ".parquet"
            else pl.read_csv(path, infer_schema_length=None)
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read as a Parquet or CSV file: {error}") from error
    if absent := [name for name in needed if name not in rows.columns]:
        raise InputError(f"{path} has no column {absent[0]!r}. It needs {', '.join(needed)}.")
    return rows
