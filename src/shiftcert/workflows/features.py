"""Which columns describe the shift."""

from collections.abc import Mapping, Sequence

from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.settings import Settings
from shiftcert.weights.sample import Pair

MAX_FEATURES = 5_000


def pair_up(source: Table, target: Table, barred: Mapping[str, str], settings: Settings) -> Pair:
    """The features are the columns named, or all that the tables share.

    `barred` holds the source's columns that may not be features, each with what it is.
    """
    if settings.features is None:
        names = [name for name in source.names if name not in barred and target.find(name)]
    else:
        names = _expand(_listed(settings.features), source, "features")
    wanted = [name for name in _listed(settings.ignore) if source.find(name) or not target.find(name)]
    names = sorted(set(names) - set(_expand(wanted, source, "ignore")))
    for name in names:
        if name in barred:
            raise InputError(f"features includes {name!r}, which is {barred[name]}. Leave it out.")
        target.require(name, "features")
    if len(names) > MAX_FEATURES:
        raise InputError(
            f"There are {len(names):,} features, and the limit is {MAX_FEATURES:,}. "
            "Choose fewer with features=, such as the class scores."
        )
    return Pair(source, target, tuple(names), settings)


def named_columns(table: Table, name: str) -> list[str]:
    """The column with this name, or else those of a pattern such as "score_*" or of a 2-D array."""
    return [found] if (found := table.find(name)) else list(table.match(name).values())


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _expand(names: list[str], table: Table, argument: str) -> list[str]:
    return [each for name in names for each in named_columns(table, name) or [table.require(name, argument)]]
