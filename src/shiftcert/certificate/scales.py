"""Tell a change of scale from a shift, given quantiles of the certified scores.

A shift, or a choice of rows, can move scores anywhere within their range. So scores count as rescaled only if
they leave that range, or if undoing a known change of scale explains them and a choice of rows does not.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from shiftcert._arrays import Floats

LEVELS = np.array([0, 0.001, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10, 0.97, 0.99, 0.997, 0.999, 1])
FEWEST = 20
"""The rows that it takes to compare distributions."""
CLOSE = 0.35
"""The Kuiper distance up to which two distributions are one, but for an ordinary shift."""
IMPOSSIBLE = 1e-6
OPPOSITE = "1 − p, which points the wrong way"

Change = Callable[[Floats], Floats]
# For each way to write a probability: its range, and the maps to a probability and back.
FORMS: dict[str, tuple[float, float, Change, Change]] = {
    "probabilities": (0, 1, lambda x: x, lambda p: p),
    "percentages": (0, 100, lambda x: x / 100, lambda p: 100 * p),
    "logits": (-np.inf, np.inf, lambda x: 1 / (1 + np.exp(-x)), lambda p: np.log(p / (1 - p))),
    "log-probabilities": (-np.inf, 0, np.exp, np.log),
    OPPOSITE: (0, 1, lambda x: 1 - x, lambda p: 1 - p),
}


def normalised_form(scores: Floats, tolerance: float, forms: Sequence[str] = tuple(FORMS)) -> str | None:
    """The form under which most rows of class scores sum to 1, if there is one."""
    for name in forms if scores.shape[1] > 1 else ():
        low, high, to_probability, _ = FORMS[name]
        possible = name != "logits" and _within(scores, low, high)
        if possible and np.median(np.abs(to_probability(scores).sum(axis=1) - 1)) <= tolerance:
            return name
    return None


def _within(values: Floats, low: float, high: float) -> bool:
    return bool(values.min() >= low - 1e-6 and values.max() <= high + 1e-6)


@dataclass(frozen=True)
class Reference:
    """The quantiles at LEVELS of each row's top score: one row for each table that was certified."""

    quantiles: Floats
    rows: int

    def distance(self, values: Floats) -> float:
        return min(_kuiper(values, each, LEVELS) for each in self.quantiles)

    def distance_as_selection(self, values: Floats) -> float:
        """The distance from the certified scores between the same two ends."""
        steps, found = np.linspace(0, 1, 21), []
        for each in self.quantiles:
            low, high = _levels_of(each, values.min(), values.max())
            found.append(_kuiper(values, np.interp(low + steps * (high - low), LEVELS, each), steps))
        return min(found)

    def share(self, low: float, high: float) -> float:
        return max(float(np.ptp(_levels_of(each, low, high))) for each in self.quantiles)

    def beyond(self, values: Floats) -> Floats:
        """How far each value lies outside the certified range."""
        return np.maximum(np.maximum(self.quantiles.min() - values, values - self.quantiles.max()), 0)

    def gap_to_zero(self) -> float | None:
        """How near the scores come to 0, if they stop there, as percentages and log-probabilities do."""
        ordered = np.sort(self.quantiles * (-1 if self.quantiles.max() <= 0 else 1))
        gap = float(ordered[:, 1].min())
        return (
            gap if self.rows >= 5 * FEWEST and ordered.min() >= 0 and gap < 0.02 * np.ptp(ordered) else None
        )

    def has_both_tails(self, values: Floats) -> bool:
        """But for its tails, one class alone may look like the mirror image of the whole population."""
        tail = max(0.01, 4 / len(values))
        ends = np.array([np.interp([tail, 1 - tail], LEVELS, each) for each in self.quantiles])
        return bool(min(np.mean(values <= ends[:, 0].max()), np.mean(values >= ends[:, 1].min())) >= tail / 5)


def _levels_of(quantiles: Floats, low: float, high: float) -> Floats:
    """The shares below `low` and up to `high`."""
    return np.interp([np.nextafter(low, -np.inf), high], quantiles, LEVELS)


def _kuiper(values: Floats, quantiles: Floats, levels: Floats) -> float:
    """The empirical distribution function's largest excess plus its largest deficit. Ties cost nothing."""
    values, room = np.sort(values), 1e-6 * np.abs(quantiles)
    below = np.searchsorted(values, quantiles - room) / len(values)
    up_to = np.searchsorted(values, quantiles + room, side="right") / len(values)
    return float(max(np.max(below - levels), 0) + max(np.max(levels - up_to), 0))


def is_far(top: Floats, reference: Reference, widths: float) -> bool:
    """Whether most scores lie that many widths outside the certified range, or all are ten times smaller."""
    low, width = reference.quantiles.min(), float(np.ptp(reference.quantiles))
    if reference.rows < FEWEST or width == 0:
        return False
    return bool(np.median(reference.beyond(top)) > widths * width or (low > 1 and 0 < top.max() < low / 10))


def cross_zero(top: Floats, reference: Reference) -> bool:
    """Whether the certified scores stop at 0, and these do not."""
    gap, sign = reference.gap_to_zero(), -1 if reference.quantiles.max() <= 0 else 1
    return gap is not None and bool(np.mean(sign * top < -max(2 * gap, 0.01)) > 0.1)


def is_confined(scores: Floats, reference: Reference, low: float, high: float) -> bool:
    """Whether all the scores lie between two ends, where too few certified ones did for that to be chance."""
    share = reference.share(low, high) + 2 / (reference.rows + 2)
    return _within(scores, low, high) and min(share, 1) ** len(np.unique(scores.max(axis=1))) < IMPOSSIBLE


def look_like_probabilities(scores: Floats, reference: Reference) -> bool:
    """Where the certified ones did not. The lowest rows, or a band of a sorted file, may lie in [0, 1]."""
    if reference.share(0, 1) >= 0.5 or scores.max() < 1e-6 or not is_confined(scores, reference, 0, 1):
        return False
    top = scores.max(axis=1)
    if len(top) < FEWEST:
        return bool(reference.quantiles.max() > 1 or reference.share(0, 1) == 0)
    selection = reference.distance_as_selection(top)
    undone = [reference.distance(FORMS[name][3](top)) for name in ("percentages", "logits")]
    lowest = reference.quantiles.min() >= 0 and reference.share(0, 1) > 0
    return (selection > CLOSE and not lowest) or min(undone) < min(selection + _noise(top, reference), CLOSE)


def _noise(values: Floats, reference: Reference) -> float:
    """About the Kuiper distance between two samples of one law."""
    return float(np.sqrt(1 / len(values) + 1 / reference.rows))


def known_change(scores: Floats, reference: Reference, gain: float, *, of_classifier: bool) -> str | None:
    """What the scores look like, if undoing a change of scale takes `gain` off their distance."""
    top = scores.max(axis=1)
    if min(len(top), reference.rows) < FEWEST or len(np.unique(top)) < FEWEST / 2:
        return None
    noise, given = _noise(top, reference), reference.distance(top)
    if given < 3 * noise:
        return None
    outside, found = float(np.mean(reference.beyond(top) > 0)), []
    changes = _classifier_changes(scores, reference) if of_classifier else _logarithms(scores)
    for name, undo, telltale in (*changes, *_units(top, reference, outside)):
        undone = undo(scores).max(axis=1)
        distance = reference.distance(undone)
        enough = given / 2 if telltale or outside > 0.1 + noise else gain
        if distance > CLOSE or given - distance < enough + noise:
            continue
        if outside > 0.5 or (
            reference.distance_as_selection(top) > distance + noise and reference.has_both_tails(undone)
        ):
            found.append((distance, name))
    return min(found)[1] if found else None


Changes = Iterator[tuple[str, Change, bool]]
"""A name, the map that undoes the change, and whether the scores' range alone points to it."""


def _classifier_changes(scores: Floats, reference: Reference) -> Changes:
    unit = _within(reference.quantiles, 0, 1)
    for now, before in permutations(FORMS, 2):
        (low, high, read, _), (*ends, _, write) = FORMS[now], FORMS[before]
        was = before == "probabilities" if unit else _within(reference.quantiles, *ends)
        if was and _within(scores, low, high) and (now == OPPOSITE or not (unit and _within(scores, 0, 1))):
            yield now, _compose(read, write), is_confined(scores, reference, low, high)
    if not unit:
        yield "the other class's scores", np.negative, False
        yield "the other class's scores", lambda x: 100 - x, False


def _compose(first: Change, second: Change) -> Change:
    return lambda x: second(first(x).clip(0, 1))


def _logarithms(scores: Floats) -> Changes:
    yield "logarithms of the certified ones", np.exp, False
    if scores.min() > 0:
        yield "exponentials of the certified ones", np.log, False


def _units(top: Floats, reference: Reference, outside: float) -> Changes:
    """Within the certified range, a small factor is a shift. Probabilities and their logs have no units."""
    before = np.median(np.abs(np.interp(np.linspace(0, 1, 101), LEVELS, reference.quantiles[-1])))
    factor = float(np.median(np.abs(top)) / before) if before else 0.0
    unitless = reference.quantiles.max() <= 0 or (outside <= 0.5 and _within(reference.quantiles, 0, 1))
    if factor and not unitless and max(factor, 1 / factor) > (1.5 if outside > 0.5 else 4):
        yield f"other units, about {factor:.2g} times the certified ones", lambda x: x / factor, False
