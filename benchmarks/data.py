"""Seeded source and target tables, as dicts of arrays. Each has its true weights in the column `weight`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import shiftcert
from benchmarks.measure import Work

Columns = dict[str, Any]
Tables = tuple[Columns, Columns]
FPR = {"fpr": 0.05}


def fraud(rows: int) -> Tables:
    """Seven features of mixed types, one with gaps."""
    return shiftcert.synthetic.FraudShift().draw(rows, rows, seed=1, weights=True)


def fraud_scores(rows: int) -> Tables:
    """The same rows without their features."""
    source, target = fraud(rows)
    return {name: source[name] for name in ("score", "label", "weight")}, without(target, *features(target))


def fraud_frames(rows: int) -> tuple[Any, Any]:
    import polars

    source, target = fraud_scores(rows)
    return polars.DataFrame(source), polars.DataFrame(target)


def features(table: Columns) -> list[str]:
    return [name for name in table if name not in ("score", "label", "weight")]


def without(table: Columns, *names: str) -> Columns:
    return {name: values for name, values in table.items() if name not in names}


def _shifted(rows: int, width: int, outcome: Callable[[Any, np.random.Generator], Columns]) -> Tables:
    """Standard normal features `x`, whose mean moves by 0.7 in the target, and what `outcome` adds."""
    rng, move = np.random.default_rng(1), np.full(width, 0.7 / np.sqrt(width))

    def table(mean: Any) -> Columns:
        x = mean + rng.standard_normal((rows, width))
        return {"x": x, "weight": np.exp(x @ move - move @ move / 2)} | outcome(x, rng)

    source, target = table(0.0), table(move)
    return source, without(target, "label")


def flags(rows: int, width: int = 20) -> Tables:
    def outcome(x: Any, rng: np.random.Generator) -> Columns:
        log_odds = x[:, 0] + 0.7 * x[:, 1] - 2
        return {"score": 1 / (1 + np.exp(-log_odds)), "label": rng.logistic(size=rows) < log_odds + x[:, 2]}

    return _shifted(rows, width, outcome)


def intervals(rows: int) -> Tables:
    def outcome(x: Any, rng: np.random.Generator) -> Columns:
        return {"score": x[:, 0], "label": x[:, 0] + np.exp(x[:, 1] / 2) * rng.standard_normal(rows)}

    return _shifted(rows, 5, outcome)


def classes(rows: int, count: int = 10, *, multilabel: bool = False) -> Tables:
    """Float32 class probabilities, as a network gives them, which are less sharp in the target."""

    def outcome(x: Any, rng: np.random.Generator) -> Columns:
        scores = rng.standard_normal((rows, count), dtype=np.float32)
        scores[np.arange(rows), rng.integers(count, size=rows)] += np.log(count) + 2 - x[:, 0]
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        if multilabel:
            return {"score": scores, "label": rng.random(scores.shape) < 1.5 * scores}
        return {"score": scores, "label": (scores.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)}

    source, target = _shifted(rows, 1, outcome)
    return without(source, "x"), without(target, "x")


@dataclass(frozen=True)
class Certify:
    """The case of one call of `certify`. Its answer is the threshold."""

    tables: Callable[[int], Tables]
    options: dict[str, Any]
    target: bool = True

    def __call__(self, rows: int) -> Work:
        source, target = self.tables(rows)
        if "weights" not in self.options:
            source, target = without(source, "weight"), without(target, "weight")
        call = partial(shiftcert.certify, source, target if self.target else None, **self.options)
        return lambda: call().threshold
