"""Which columns describe the shift."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert.data import Categories, Table
from shiftcert.data.names import name_key
from shiftcert.errors import InputError
from shiftcert.settings import Settings
from shiftcert.weights.pair import Pair
from shiftcert.weights.sampling import read_sample_weights

MAX_FEATURES = 5_000
MANY_CLASSES = 100
SUMMARIES = (
    "(top class)",
    "(second class)",
    "(top score)",
    "(second score)",
    "(fifth score)",
    "(score spread)",
)


def pair_up(
    source: Table, target: Table, reserved: Mapping[str, str], settings: Settings, classes: Sequence[str] = ()
) -> Pair:
    """The features are the columns named, or all that the tables share.

    `reserved` holds the source's columns that may not be features, each with what it is. If the score columns
    of the `classes` are very many, summaries stand for them, unless the user chooses features or models.
    """
    if settings.features is None:
        names = [name for name in source.names if name not in reserved and target.find(name)]
    else:
        names = _expand(_listed(settings.features), source, "features")
    wanted = [name for name in _listed(settings.ignore) if source.find(name) or not target.find(name)]
    ignored = _expand(wanted, source, "ignore")
    names = sorted(set(names) - set(ignored))
    unshared = (
        []
        if settings.features is not None
        else _unshared(source, target, [*reserved, *ignored, *_listed(settings.ignore)])
    )
    for name in names:
        if name in reserved:
            raise InputError(f"features includes {name!r}, which is {reserved[name]}. Leave it out.")
        target.require(name, "features")
    by_default = not settings.chosen.keys() & {"features", "weight_model", "outcome_model"}
    if by_default and len(classes) > MANY_CLASSES and set(classes) <= set(names):
        source, target = (table.with_columns(_summaries(table, classes)) for table in (source, target))
        names = sorted({*names, *SUMMARIES} - set(classes))
    if len(names) > MAX_FEATURES:
        raise InputError(
            f"There are {len(names):,} features, and the limit is {MAX_FEATURES:,}. "
            "Choose fewer with features=, such as the class scores."
        )
    sampling = read_sample_weights(source, settings.sample_weight)
    return Pair(
        source,
        target,
        tuple(names),
        settings.seed,
        settings.folds,
        settings.n_jobs,
        tuple(unshared),
        sampling,
    )


def reserved_columns(source: Table, labels: Sequence[str], settings: Settings) -> dict[str, str]:
    """The columns that may not be features, each with what it is."""
    roles = {
        "weights": "the known weights",
        "unit": "the unit",
        "sample_weight": "the sample weights",
        "domain": "the domain",
    }
    named = {option: name for option in roles if isinstance(name := getattr(settings, option), str)}
    return dict.fromkeys(labels, "the label") | {
        source.require(name, key): roles[key] for key, name in named.items()
    }


def _unshared(source: Table, target: Table, excused: list[str]) -> list[str]:
    """The columns that only one table has. One column under two names could hide a shift."""
    ours, theirs = (
        sorted(set(table.names) - {table.find(name) for name in (*other.names, *excused)})
        for table, other in ((source, target), (target, source))
    )
    for name in ours[:100]:
        alike = (other for other in theirs[:100] if _same_values(source, name, target, other))
        for near in get_close_matches(name, theirs, 1, cutoff=0.85) or alike:
            raise InputError(
                f"The source has the column {name!r}, and the target has {near!r}. If they are one feature, "
                f"give them one name. If not, leave them out with ignore=[{name!r}] (--ignore {name})."
            )
    return ours + theirs


def _same_values(source: Table, name: str, target: Table, other: str) -> bool:
    """Whether two columns hold the same categories, or numbers in one range under nested names."""
    try:
        ours, theirs = source.column(name), target.column(other)
    except InputError:
        return False
    if isinstance(ours, Categories) and isinstance(theirs, Categories):
        shared = set(ours.levels) & set(theirs.levels)
        return len(shared) > 1 and 2 * len(shared) > min(len(ours.levels), len(theirs.levels))
    if isinstance(ours, Categories) or isinstance(theirs, Categories):
        return False
    shorter, longer = sorted(map(name_key, (name, other)), key=len)
    ours, theirs = ours[~np.isnan(ours)], theirs[~np.isnan(theirs)]
    overlap = len(ours) and len(theirs) and ours.min() <= np.median(theirs) <= ours.max()
    return bool(overlap and len(shorter) > 2 and shorter in longer)


def _summaries(table: Table, classes: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Which classes lead, and how sure the model is of them."""
    scores, leaders, summaries = table.matrix([table.require(name, "score") for name in classes]), [], []
    for piece in np.array_split(scores, 1 + scores.size // 2**20):
        best = np.argpartition(-piece, [0, 1, 4], axis=1)[:, [0, 1, 4]]
        leaders.append(best[:, :2])
        summaries.append(
            np.column_stack([np.take_along_axis(piece, best, axis=1), piece.std(axis=1, dtype=float)])
        )
    names = np.array([f"class {index}" for index in range(len(classes))])
    return dict(zip(SUMMARIES, [*names[np.vstack(leaders).T], *np.vstack(summaries).T], strict=True))


def named_columns(table: Table, name: str) -> list[str]:
    """The column with this name, or else those of a pattern such as "score_*" or of a 2-D array."""
    return [found] if (found := table.find(name)) else list(table.match(name).values())


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _expand(names: list[str], table: Table, argument: str) -> list[str]:
    return [each for name in names for each in named_columns(table, name) or [table.require(name, argument)]]
