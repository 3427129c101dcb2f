"""What it takes to get a certificate again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftcert._version import __version__
from shiftcert.data import Table
from shiftcert.jobs.certify.job import Job
from shiftcert.records import Details, Provenance, Rows
from shiftcert.rules import Loss
from shiftcert.settings import DETAILS, Settings
from shiftcert.weights import Weights


def details(settings: Settings) -> Details:
    return Details(**{name: getattr(settings, name) for name in DETAILS})


def provenance(job: Job) -> Provenance:
    settings, source = job.settings, job.source.table
    features = job.pair.names if job.pair and job.method.weighted else ()
    labels = job.rule.label_columns(source, settings.label)
    single = settings.weights, settings.unit, settings.sample_weight, settings.domain, settings.value
    named = [each for each in (*single, *settings.by_columns) if isinstance(each, str)]

    def rows(table: Table, own: list[str]) -> Rows:
        names = [*job.rule.columns, *features, *own, *named]
        found = {table.find(name) for name in names if name}
        return Rows(len(table), table.total_rows, table.digest([name for name in found if name]))

    positive = job.rule.positive_class(source, job.labels)
    return Provenance(
        version=__version__,
        seed=int(settings.seed),
        settings=tuple(
            (name, _recorded(value))
            for name, value in settings.chosen.items()
            if name not in ("n_jobs", *DETAILS) and not isinstance(value, Weights)
        ),
        label=settings.label,
        positive=None if positive is None else str(positive),
        features=features,
        source=rows(source, labels),
        target=rows(job.target.table, []) if job.target else None,
    )


def _recorded(value: Any) -> Any:
    """A setting as an immutable plain value."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return tuple((_recorded(key), _recorded(item)) for key, item in value.items())
    if isinstance(value, np.ndarray | list | tuple | range):
        return tuple(map(_recorded, value)) if len(value) <= 50 else f"{len(value)} values"
    return value.name if isinstance(value, Loss) else " ".join(repr(value).split())
