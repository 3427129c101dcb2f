"""Every choice that a certification takes, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from shiftcert.errors import InputError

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
}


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
    weights: str | None = None
    weight_bound: float | None = None
    weight_model: Any = "classifier"
    method: str = "augmented"
    thresholds: Any = None
    seed: int = 0
    spread: str | None = None
    by: str | None = None
    per_group: bool = False
    unit: str | None = None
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
    max_target_rows: int = 1_000_000
    n_jobs: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            near = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
            raise InputError(f"There is no option {name}.{near}")
        return cls(**options)

    def __post_init__(self) -> None:
        if not isinstance(self.confidence, Real) or not 0.5 <= self.confidence < 1:
            raise InputError(
                f"confidence is {self.confidence!r}. It is the chance that the certificate is right, "
                "from 0.5 to below 1: write 95% as 0.95."
            )
        for limits, kind, noun in ((_WHOLE, Integral, "a whole number"), (_REAL, Real, "a number")):
            for name, (low, high) in limits.items():
                value = getattr(self, name)
                if name in self.chosen and not (isinstance(value, kind) and low <= value <= high):
                    raise InputError(f"{name} is {value!r}. It must be {noun} from {low:g} to {high:g}.")
        one_of("selection", self.selection, SELECTIONS)
        for option, needed in (("per_group", "by"), ("weight_smoothness", "weight_bins")):
            if option in self.chosen and needed not in self.chosen:
                raise InputError(f"{option} has no meaning without {needed}. Give both or neither.")
        if self.weights is not None and "weight_model" in self.chosen:
            raise InputError(
                f"weights={self.weights!r} are known, so leave out weight_model, which estimates them."
            )

    @property
    def delta(self) -> float:
        return round(1 - float(self.confidence), 15)

    @property
    def chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        plain = (str, int, float, tuple, type(None))
        return {field.name: v for field, v in pairs if not (isinstance(v, plain) and v == field.default)}


def one_of(argument: str, value: Any, choices: Sequence[str] | Mapping[str, Any]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument} is {value!r}. It must be one of {', '.join(choices)}.")
