"""From the words of a command line to the values that the library takes."""

from collections.abc import Iterable, Sequence
from typing import Any

from shiftcert.errors import InputError

LEARNERS = ("logistic", "boosting", "forest")
MOST_STEPS = 1_000_000


def listed(words: Iterable[str]) -> list[str]:
    """The items of a flag that is repeated, holds commas, or both. `\\,` is a comma in a name."""
    items = (item for word in words for item in word.replace("\\,", "\0").split(","))
    return [item.replace("\0", ",").strip() for item in items if item.strip()]


def number(word: str, flag: str, example: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{flag} has {word!r} where it needs a number, as in {flag} {example}.") from None


def levels(words: Sequence[str], flag: str, example: str) -> dict[Any, float]:
    """Pairs such as fpr=0.05."""
    found: dict[Any, float] = {}
    for pair in listed(words):
        risk, sign, level = (part.strip() for part in pair.partition("="))
        if not sign:
            raise InputError(
                f"{flag} has {pair!r}. Give a risk and its level, with a decimal point: {flag} {example}."
            )
        if risk in found:
            raise InputError(f"{flag} gives two levels for {risk!r}. Keep one.")
        found[risk] = number(level, flag, example)
    return found


def candidates(words: Sequence[str]) -> list[float]:
    """Numbers, and ranges LOW:HIGH:COUNT."""
    found: list[float] = []
    for item in listed(words):
        parts = [number(part, "--thresholds", "0.1,0.2 or 0:1:101") for part in item.split(":")]
        if len(parts) == 1:
            found += parts
        elif len(parts) == 3 and parts[2].is_integer() and 2 <= parts[2] <= MOST_STEPS:
            low, high, count = parts
            # Rounded, so that 0:1:11 holds 0.3 and not 0.30000000000000004.
            steps = (low * (1 - i / (count - 1)) + high * i / (count - 1) for i in range(int(count)))
            found += [float(f"{step:.14g}") for step in steps]
        else:
            raise InputError(
                f"--thresholds has the range {item!r}. Write LOW:HIGH:COUNT, such as 0:1:101, "
                f"with a whole COUNT from 2 to {MOST_STEPS:,}."
            )
    return found


def learner(name: str) -> Any:
    """The scikit-learn classifier with one of the short names in `LEARNERS`. `certify` seeds it."""
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    return {
        "logistic": LogisticRegression(max_iter=1000),
        "boosting": HistGradientBoostingClassifier(max_depth=3),
        "forest": RandomForestClassifier(min_samples_leaf=20),
    }[name]
