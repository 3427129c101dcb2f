"""The risks that can be certified, and the constraints that users put on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from shiftcert.errors import InputError

Cells = tuple[tuple[int, int], tuple[int, int]]
"""One number for each outcome of a flag, indexed as [flagged][positive]."""

EVERY: Cells = ((1, 1), (1, 1))
FLAGGED: Cells = ((0, 0), (1, 1))
PASSED: Cells = ((1, 1), (0, 0))
POSITIVE: Cells = ((0, 1), (0, 1))
NEGATIVE: Cells = ((1, 0), (1, 0))
WRONG: Cells = ((0, 1), (1, 0))

BY_COUNT = "_by_count"
"""The ending of a risk that counts rows, where the others count values."""


@dataclass(frozen=True)
class Risk:
    """The mean of a loss over an event. `safe` is the end of the thresholds where the loss is small."""

    title: str
    rule: str
    safe: Literal["low", "high"]
    monotone: bool = True
    loss: Cells = EVERY
    event: Cells = EVERY
    capacity: bool = False
    """Whether it limits the rule's own price, which needs no labels and always counts rows."""


AT_MOST = {
    "fpr": Risk("false positive rate", "flag", "high", loss=FLAGGED, event=NEGATIVE),
    "fnr": Risk("false negative rate", "flag", "low", loss=PASSED, event=POSITIVE),
    "fdr": Risk("false discovery rate", "flag", "high", False, loss=NEGATIVE, event=FLAGGED),
    "flag_rate": Risk("flag rate", "flag", "high", loss=FLAGGED),
    "review_rate": Risk("review rate", "flag", "high", loss=FLAGGED, capacity=True),
    "miscoverage": Risk("miscoverage", "set", "low"),
    "interval_miscoverage": Risk("interval miscoverage", "interval", "high"),
    "multilabel_fnr": Risk("share of true labels missed", "multilabel", "low"),
    "selective_error": Risk("error among answered rows", "selective", "high", False, NEGATIVE, FLAGGED),
}

# Each of these is one minus the mean of its loss.
AT_LEAST = {
    "recall": Risk("recall", "flag", "low", loss=PASSED, event=POSITIVE),
    "specificity": Risk("specificity", "flag", "high", loss=FLAGGED, event=NEGATIVE),
    "precision": Risk("precision", "flag", "high", False, loss=NEGATIVE, event=FLAGGED),
    "npv": Risk("negative predictive value", "flag", "low", False, loss=POSITIVE, event=PASSED),
    "accuracy": Risk("accuracy", "flag", "high", False, loss=WRONG),
    "flag_rate": Risk("flag rate", "flag", "low", loss=PASSED),
}


@dataclass(frozen=True, eq=False)
class Loss:
    """Your own risk: the mean of a bounded loss, over all rows or over an event.

    Use it as a key of `at_most` or `at_least`, and give the candidates as `thresholds`.

    Parameters
    ----------
    values
        A function `(rows, candidate) -> one loss for each row`, which gets the source as you passed it.
        Or a ready rows × candidates array, or a pattern for such columns of the source, like `"loss_*"`.
    bounds
        The smallest and the largest loss that any row could have, seen or not.
    event
        The rows that count, in any of the forms of `values`, or as one column for all candidates.
    name
        What the certificate calls this risk.
    monotone
        True if the risk never improves along the candidates. They are then tested in that order.
    cost
        A number for each candidate, or a function of the candidate. Of the certified candidates, the
        cheapest wins. By default the last one listed wins.
    """

    values: Callable[[Any, Any], ArrayLike] | ArrayLike
    bounds: tuple[float, float] = (0.0, 1.0)
    event: Callable[[Any, Any], ArrayLike] | ArrayLike | None = None
    name: str = "loss"
    monotone: bool = False
    cost: Callable[[Any], float] | Sequence[float] | None = None

    def __post_init__(self) -> None:
        ends = [end for end in np.ravel(self.bounds).tolist() if isinstance(end, int | float)]
        if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
            raise InputError(f"The bounds of {self.name!r} are {self.bounds}. Give finite (lowest, highest).")


@dataclass(frozen=True)
class Constraint:
    """A risk and its level, as the user stated them."""

    name: str
    risk: Risk
    level: float
    at_least: bool
    custom: Loss | None = None
    value: str | None = None
    """The column by which rows count, if they do not count alike."""

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.custom.bounds if self.custom else (0, 1)
        return float(low), float(high)

    @property
    def alpha(self) -> float:
        """The largest mean loss that meets the constraint."""
        return float(self.mirror(self.level))

    @property
    def class_conditional(self) -> bool:
        """Whether the label may decide which rows count, as for the false positive rate and recall."""
        return self.custom.event is not None if self.custom else self.risk.event in (POSITIVE, NEGATIVE)

    def mirror(self, value: Any) -> Any:
        """Turn a value of the user's measure into a loss, or back."""
        return sum(self.bounds) - value if self.at_least else value

    def __str__(self) -> str:
        return f"{self.risk.title} {'≥' if self.at_least else '≤'} {self.level:g}"


def constraints(
    at_most: Mapping[Any, float] | None,
    at_least: Mapping[Any, float] | None,
    value: str | None = None,
    cap: float | None = None,
) -> list[Constraint]:
    """Check the user's levels, which must be about one kind of decision. `cap` is a stated one."""
    found = []
    for argument, levels in (("at_most", at_most), ("at_least", at_least)):
        if levels is not None and not isinstance(levels, Mapping):
            raise InputError(f"{argument} is {levels!r}. Map each risk to its level, as in {{'fpr': 0.05}}.")
        found += [_constraint(key, level, argument) for key, level in (levels or {}).items()]
    if not found:
        raise InputError("Name a risk to control, as in at_most={'fpr': 0.05} (--at-most fpr=0.05).")
    if len({each.risk.rule for each in found}) > 1:
        names = " and ".join(each.name for each in found)
        raise InputError(f"{names} belong to different kinds of decision. Certify each kind on its own.")
    return found if value is None else [_by_value(each, value, cap) for each in found]


def _by_value(constraint: Constraint, value: str, cap: float | None) -> Constraint:
    risk = constraint.risk
    if risk.capacity or constraint.name.endswith(BY_COUNT):
        return constraint
    title = f"{risk.title} by {value}" + ("" if cap is None else f" (capped at {cap:,.10g})")
    return replace(constraint, risk=replace(risk, title=title), value=value)


def _constraint(key: str | Loss, level: float, argument: str) -> Constraint:
    at_least = argument == "at_least"
    if isinstance(key, Loss):
        found = Constraint(key.name, Risk(key.name, "custom", "low", key.monotone), level, at_least, key)
    else:
        name = str(key).strip().lower().replace("-", "_").replace(" ", "_")
        found = Constraint(name, _risk(name.removesuffix(BY_COUNT), at_least), level, at_least)
    low, high = found.bounds
    if not isinstance(level, Real) or not low < level < high:
        raise InputError(
            f"The level of {found.name} is {level!r}. It must be a number strictly between "
            f"{low:g} and {high:g}" + ("." if found.custom else ": write 5% as 0.05.")
        )
    return replace(found, level=float(level))


def _risk(name: str, at_least: bool) -> Risk:
    table, other = (AT_LEAST, AT_MOST) if at_least else (AT_MOST, AT_LEAST)
    if name in table:
        return table[name]
    if name in other:
        better, right = ("lower", "at_most (--at-most)") if at_least else ("higher", "at_least (--at-least)")
        raise InputError(f"{name} is better when {better}, so give its level in {right}.")
    if (plain := name.partition("_by_")[0]) in table:
        raise InputError(
            f"There is no risk {name!r}. Name the column with value= (--value). Then {plain} counts each row "
            f"by it, and {plain}{BY_COUNT} counts rows alike."
        )
    near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, [*table, *other], 1))
    raise InputError(
        f"There is no risk {name!r}.{near} at_most takes {', '.join(AT_MOST)}; "
        f"at_least takes {', '.join(AT_LEAST)}."
    )
