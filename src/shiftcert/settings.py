"""Every choice that a certification takes, checked once."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from shiftcert.errors import InputError, one_of

__all__ = ["Settings", "one_of"]

SELECTIONS = ("auto", "fixed-sequence", "split", "bonferroni", "holm", "root")

# The smallest and largest value of each numeric option.
_WHOLE = {
    "seed": (0, 2**32 - 1),
    "starts": (1, 1000),
    "permutations": (1, 1000),
    "folds": (2, 20),
    "weight_bins": (1, 1000),
    "max_target_rows": (2, 10**12),
}
_REAL = {
    "weight_bound": (1e-300, 1e300),
    "bound_factor": (1, 1e6),
    "second_moment": (1, 1e300),
    "weight_smoothness": (0, 1),
    "weight_margin": (1, 1e6),
    "label_margin": (0, 1),
    "value_cap": (1e-300, 1e300),
}
_COLUMNS = ("label", "spread", "unit", "sample_weight", "domain", "value")
DETAILS = ("model_name", "model_version", "owner", "source_dates", "target_dates", "review_date")
"""The options that are only recorded, as text."""
_NEEDED = {"per_group": "by", "weight_smoothness": "weight_bins", "value_cap": "value"}
_SWITCHES = ("per_group", "nonempty", "control_variate", "per_threshold")


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `shiftcert.certify`, which documents them."""

    at_most: Mapping[Any, float] | None = None
    at_least: Mapping[Any, float] | None = None
    confidence: float = 0.95
    score: str | Sequence[str] = "score"
    label: str = "label"
    positive: Any = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    weights: Any = None
    weight_bound: float | None = None
    weight_model: Any = "classifier"
    method: str = "augmented"
    thresholds: Any = None
    seed: int = 0
    spread: str | None = None
    rule: str | None = None
    nonempty: bool = False
    value: str | None = None
    value_cap: float | None = None
    by: str | Sequence[str] | None = None
    per_group: bool = False
    unit: str | None = None
    sample_weight: str | None = None
    drift: float | str = "auto"
    domain: str | None = None
    weight_margin: float = 1.0
    label_margin: float = 0.0
    p_value: str | None = None
    selection: str = "auto"
    starts: int | None = None
    permutations: int = 1
    control_variate: bool = False
    bound_factor: float = 1.0
    second_moment: float | None = None
    weight_bins: int | None = None
    weight_smoothness: float = 0.0
    outcome_model: Any = None
    per_threshold: bool = False
    folds: int = 3
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    max_target_rows: int = 1_000_000
    n_jobs: int | None = None
    model_name: str | None = None
    model_version: str | None = None
    owner: str | None = None
    source_dates: str | None = None
    target_dates: str | None = None
    review_date: str | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            near = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
            if name.endswith("_rate"):
                near = f" Give a rate its level among the risks, as in at_most={{{name!r}: 0.1}}."
            raise InputError(f"There is no option {name}.{near}")
        return cls(**options)

    def __post_init__(self) -> None:
        chosen = self.chosen
        for name, value in chosen.items():
            if rule := _broken_rule(name, value):
                raise InputError(f"{name} is {reprlib.repr(value)}. {rule}.")
        for name in chosen.keys() & DETAILS:
            object.__setattr__(self, name, str(chosen[name]))
        one_of("selection", self.selection, SELECTIONS)
        for option, needed in _NEEDED.items():
            if option in chosen and needed not in chosen:
                raise InputError(f"{option} has no meaning without {needed}. Give both or neither.")
        if self.starts is not None and self.selection not in ("auto", "fixed-sequence"):
            raise InputError(f"starts belongs to selection='fixed-sequence', not to {self.selection!r}.")
        if self.domain is not None and "drift" in chosen:
            raise InputError("domain measures the drift, and drift states it. Give one of them.")
        if isinstance(self.weights, str) and "weight_model" in chosen:
            raise InputError(
                f"weights={self.weights!r} are known, so leave out weight_model, which estimates them."
            )

    @property
    def delta(self) -> float:
        return round(1 - float(self.confidence), 15)

    @property
    def by_columns(self) -> tuple[str, ...]:
        return names_in(self.by)

    @property
    def by_name(self) -> str | None:
        return ", ".join(self.by_columns) or None

    @property
    def dialect(self) -> dict[str, Any]:
        """How text files are written, as arguments of `as_table`."""
        return {"encoding": self.encoding, "separator": self.separator, "decimal": self.decimal}

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        plain = (str, int, float, tuple, type(None))
        return {field.name: v for field, v in pairs if not (isinstance(v, plain) and v == field.default)}


def names_in(option: str | Sequence[str] | None) -> tuple[str, ...]:
    """An option that names no column, one, or several."""
    return (option,) if isinstance(option, str) else tuple(option or ())


def _broken_rule(name: str, value: Any) -> str | None:
    """What is asked of this option, if the value falls short of it."""
    if name == "confidence" and not (isinstance(value, Real) and 0.5 <= float(value) <= 1 - 1e-12):
        return "It is the chance that the certificate is right, from 0.5 to below 1: write 95% as 0.95"
    if name == "drift" and (
        isinstance(value, bool) or not (isinstance(value, Real) and 1 <= float(value) <= 1000)
    ):
        return "It is 'auto', or the factor by which a row's label odds may move: from 1, for none, to 1000"
    for limits, kind, noun in ((_WHOLE, Integral, "a whole number"), (_REAL, Real, "a number")):
        if name in limits:
            low, high = limits[name]
            if not (isinstance(value, kind) and low <= float(value) <= high):
                return f"It must be {noun} from {low:g} to {high:g}"
    if name == "weights" and not (isinstance(value, str) or hasattr(value, "fitted_on")):
        return (
            "Give the whole result of estimate_weights, or the name of a column that holds true density "
            "ratios. Estimates must not go into such a column, where they would be taken for exact"
        )
    if name in _COLUMNS and not isinstance(value, str):
        return "Give the name of a column, and put the values in the table under that name"
    if name == "score" and not (isinstance(value, Sequence) and all(isinstance(v, str) for v in value)):
        return "Give the name of a column, and put the scores in the table under that name"
    if name == "by" and not (
        isinstance(value, Sequence) and value and all(isinstance(each, str) for each in value)
    ):
        return "Give the name of a column or a list of names, and put the groups in the table under them"
    if name == "by" and not isinstance(value, str) and len(set(value)) < len(value):
        return "Give a list of column names, each once, and put the groups in the table under them"
    if name in ("features", "ignore") and not isinstance(value, Collection):
        return "Give a list of column names"
    if name in DETAILS and not isinstance(value, str | Real | date):
        return "Give the text that the report should show"
    if name in _SWITCHES and value not in (True, False):
        return "It must be True or False"
    return None
