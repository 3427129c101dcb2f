"""Certify again and again where the target's labels are known, and count the wrong certificates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np

from shiftcert._parallel import parallel_map
from shiftcert.data import Table, as_table
from shiftcert.errors import InputError, one_of
from shiftcert.jobs.audit.reading import ABOUT_THE_SHIFT
from shiftcert.jobs.audit.run import check_budget
from shiftcert.jobs.backtest.results import score_outcomes, summarise
from shiftcert.jobs.backtest.shifts import Partition, Tilt, by_domain, by_tilt, by_time
from shiftcert.jobs.backtest.trials import AUDIT, Outcome, Trials
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.method import OPTIONS, method_for
from shiftcert.jobs.certify.reading import read_job
from shiftcert.methods import METHODS
from shiftcert.records.backtest import Backtest, Record
from shiftcert.settings import Settings
from shiftcert.weights.sampling import read_sample_weights

SIZES, TARGET_ROWS, STRENGTH = (500, 2000), 10_000, 3.0
POOL_RATIO = 10
"""With this many rows on each side for each one drawn, the table's own noise is small next to a draw's."""
BATCHES_PER_WORKER = 8
TRUE_WEIGHT = "shiftcert true weight"
# The settings that say what the risks are. The others say how to certify them.
_RISK_SETTINGS = (
    "at_most",
    "at_least",
    "score",
    "label",
    "positive",
    "spread",
    "rule",
    "nonempty",
    "value",
    "value_cap",
    "thresholds",
    "by",
    "per_group",
    "unit",
)


def backtest(
    table: Any,
    *,
    domain: str | None = None,
    target: Any = None,
    time: str | None = None,
    cut: Any = None,
    tilt: str | None = None,
    strength: float | None = None,
    known_weights: bool = False,
    methods: Sequence[str] | None = None,
    sizes: Sequence[int] | None = None,
    n_target: int | None = None,
    budget: int | None = None,
    draws: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Backtest:
    """Repeat `certify` over draws from a shifted table, and hold each certificate against the truth.

    Give one shift: `domain` with `target`, `time` with `cut`, or `tilt`.

    Parameters
    ----------
    table
        Scored and labelled rows, in any form that `certify` takes.
    domain, target
        A column, and the value or values that mark target rows. The other rows are the source.
    time, cut
        A column of numbers or dates. The rows at or after the cut are the target.
    tilt, strength
        A numeric column. The target draws its highest rows exp(strength) times as often as its lowest.
        The default strength is 3.
    known_weights
        With a tilt, give the methods its true weights and their bound, in place of estimating them.
    methods
        By default the default method, and `"ltt"`, which ignores the shift. `"audit"` replays audits.
    budget
        The target labels of each audit, by default 300. Giving it adds `"audit"` to the default methods.
    sizes, n_target
        The numbers of source rows to try, and of target rows. By default 500 and 2,000, and 10,000,
        or fewer if a domain or a time cut leaves too few rows.
    draws
        The number of certifications for each method and size.
    seed, n_jobs
        The same seed gives the same result for any number of workers.
    progress
        Hears the number of draws done, and the number in all.
    **options
        The other keyword arguments of `certify`, such as `at_most`. With `sample_weight`, the table is a
        stratified sample: sources are drawn like it, and targets like the population that it stands for.

    Examples
    --------
    >>> rows = {"score": np.linspace(0, 1, 1000), "label": np.arange(1000) >= 900}
    >>> found = backtest(rows, tilt="score", known_weights=True, at_most={"fpr": 0.05}, sizes=[500], draws=20)
    >>> [(row.method, row.holds) for row in found.summaries]
    [('augmented', True), ('ltt', False)]
    """
    settings = Settings.of(options | {"seed": seed})
    _check_shift(domain=domain, target=target, time=time, cut=cut, tilt=tilt, strength=strength)
    _check_weights(known_weights, tilt, settings)
    _check_count("draws", draws)
    job = _population_job(table, settings)
    rows = job.source.table
    sampling = read_sample_weights(rows, settings.sample_weight)
    mass = np.ones(len(rows)) if sampling is None else sampling
    shift: Tilt | Partition
    if tilt is not None:
        shift = by_tilt(rows, tilt, STRENGTH if strength is None else strength, mass)
    else:
        shift = (
            by_time(rows, time, cut, mass) if time is not None else by_domain(rows, str(domain), target, mass)
        )
    if known_weights and isinstance(shift, Tilt):
        rows = rows.with_columns({TRUE_WEIGHT: shift.weights})
        settings = replace(
            settings, weights=TRUE_WEIGHT, weight_bound=settings.weight_bound or shift.weights.max()
        )
    each = _for_each_method(_ignoring(settings, domain, time, settings.unit), methods, budget)
    trials = Trials.of(job, rows, shift, each, *_sizes(shift, sizes, n_target), budget)
    return _result(job, trials, score_outcomes(job, shift.target_law, _run(trials, draws, n_jobs, progress)))


def _check_shift(**given: Any) -> None:
    for column, value in (("domain", "target"), ("time", "cut"), ("tilt", "strength")):
        for name, partner in ((value, column), (column, value)):
            if given[name] is not None and given[partner] is None and name != "tilt":
                raise InputError(f"{name} is {given[name]!r}, so give {partner}= (--{partner}) too.")
    if sum(given[name] is not None for name in ("domain", "time", "tilt")) != 1:
        raise InputError("Give exactly one shift: domain with target, time with cut, or tilt.")


def _check_weights(known: bool, tilt: str | None, settings: Settings) -> None:
    if known and tilt is None:
        raise InputError(
            "known_weights needs a tilt. If a column holds the true weights, name it with weights=."
        )
    if tilt is not None and settings.weights is not None:
        raise InputError(
            f"weights is {settings.weights!r}, but a tilt makes its own. Use known_weights instead."
        )


def _check_count(name: str, value: Any, most: float = np.inf) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise InputError(f"{name} has {value!r}. It must be a whole number from 1 up.")
    if int(value) > most:
        raise InputError(
            f"{name} has {value:,}, but that side of the table has {most:,} rows. Ask for fewer."
        )


def _population_job(table: Any, settings: Settings) -> Job:
    """The risks, on every row of the table. With `unit`, that is one row of each unit."""
    rows: Table = as_table(table, "backtest", **settings.dialect)
    defining = {name: getattr(settings, name) for name in (*_RISK_SETTINGS, "seed", "confidence")}
    return read_job(rows, None, Settings(**defining))


def _ignoring(settings: Settings, *columns: str | None) -> Settings:
    """Keep these columns out of the features: they would only tell source rows from target rows."""
    ignore = [settings.ignore] if isinstance(settings.ignore, str) else settings.ignore
    return replace(settings, ignore=(*ignore, *(name for name in columns if name)), unit=None)


def _for_each_method(settings: Settings, methods: Sequence[str] | None, budget: int | None) -> list[Settings]:
    """An option that belongs to some of the methods goes to those alone."""
    if methods is not None and (len(methods) == 0 or "method" in settings.chosen):
        raise InputError(f"methods is {methods!r}. Name at least one method there, and leave out method.")
    usual = (settings.method, "ltt", *[AUDIT] * (budget is not None))
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods or usual))
    for name in names:
        one_of("method", name, [*METHODS, AUDIT])
    check_budget(budget)
    if budget is not None and AUDIT not in names:
        raise InputError(f"budget= (--budget) is for audits, so add {AUDIT!r} to the methods.")
    taken = frozenset().union(*(OPTIONS.get(name, ()) for name in names)) - {"weight_bound"}
    found = []
    for name in names:
        foreign = ABOUT_THE_SHIFT if name == AUDIT else taken - OPTIONS[name]
        defaults = {key: getattr(Settings, key) for key in foreign - {"method"}}
        found.append(replace(settings, method=name, **defaults))
        if name != AUDIT:
            method_for(found[-1], has_target=True)
    return found


def _sizes(shift: Tilt | Partition, sizes: Any, n_target: int | None) -> tuple[list[int], int]:
    sources, targets = (np.inf, np.inf) if isinstance(shift, Tilt) else shift.sides
    if sizes is None:
        largest = int(min(SIZES[-1], max(sources / POOL_RATIO, min(sources / 2, SIZES[0]), 1)))
        sizes = [size for size in SIZES if 2 * size <= largest] + [largest]
    sizes = [sizes] if np.ndim(sizes) == 0 else list(sizes) or [None]
    n_target = int(min(TARGET_ROWS, targets)) if n_target is None else n_target
    for size in sizes:
        _check_count("sizes", size, sources)
    _check_count("n_target", n_target, targets)
    return sorted(set(map(int, sizes))), int(n_target)


def _run(
    trials: Trials, draws: int, n_jobs: int | None, progress: Callable[[int, int], None] | None
) -> list[Outcome]:
    """The table travels once for each batch of draws, and each worker gets only a few batches."""
    import joblib

    workers = joblib.effective_n_jobs(n_jobs or None)
    count = draws if workers == 1 else min(draws, BATCHES_PER_WORKER * workers)
    batches = [batch.tolist() for batch in np.array_split(np.arange(draws), count)]
    tell = progress or (lambda done, total: None)
    tell(0, draws)
    parts = parallel_map(trials, batches, n_jobs=n_jobs, done=lambda k: tell(batches[k - 1][-1] + 1, draws))
    return [outcome for part in parts for outcome in part]


def _result(job: Job, trials: Trials, records: list[Record]) -> Backtest:
    cells = [
        [record for record in records if (record.method, record.size) == (each.method, size)]
        for each, size in product(trials.settings, trials.sizes)
    ]
    return Backtest(
        shift=trials.shift.description,
        confidence=float(job.settings.confidence),
        n_target=trials.n_target,
        risks=tuple(
            goal.constraint.name + ("" if goal.group is None else f"[{goal.group}]") for goal in job.claims
        ),
        secondary=trials.secondary,
        notes=_notes(trials, records),
        summaries=tuple(summarise(cell, job.settings.delta) for cell in cells),
        draws=tuple(record for cell in cells for record in cell),
    )


def _notes(trials: Trials, records: list[Record]) -> tuple[str, ...]:
    notes = []
    if isinstance(trials.shift, Partition):
        sources, targets = trials.shift.sides[0], int(trials.shift.in_target.sum())
        if POOL_RATIO * max(trials.sizes) > min(sources, targets):
            notes.append(
                f"All draws share {sources:,} source rows, and the true risk is that of {targets:,} target "
                f"rows. At sizes above {min(sources, targets) // POOL_RATIO:,}, chance in those rows can "
                "move the violation rate well outside its interval."
            )
    if failed := sum(record.refusal == "bad-input" for record in records):
        notes.append(f"In {failed:,} certifications the drawn rows were bad input. They count as refusals.")
    return tuple(notes)
