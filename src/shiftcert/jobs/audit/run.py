"""Design an audit's first round."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from shiftcert._arrays import Ints
from shiftcert._random import some_rows, stream
from shiftcert._version import __version__
from shiftcert.data import Table, as_table
from shiftcert.errors import InputError
from shiftcert.jobs.audit import grid as grids
from shiftcert.jobs.audit import reading
from shiftcert.jobs.audit.core import PLANNING_ROWS, Audit
from shiftcert.jobs.audit.design import Planner, fit_forecasts
from shiftcert.jobs.audit.in_hand import check_uniform, labelled_rows
from shiftcert.jobs.audit.labels import name_of
from shiftcert.jobs.audit.options import stored_options
from shiftcert.jobs.audit.record import Record, pack
from shiftcert.jobs.certify.job import Job, Side
from shiftcert.jobs.certify.mistakes import check_copies
from shiftcert.jobs.certify.reading import rule_on, wanted_by
from shiftcert.jobs.certify.units import one_row_per_unit
from shiftcert.jobs.certify.values import value_of
from shiftcert.methods.audit.forecast import Forecast
from shiftcert.rules import Labels, Rule
from shiftcert.rules.grid import check_size
from shiftcert.settings import Settings
from shiftcert.weights.sampling import read_sample_weights

BUDGET, MOST_ROUNDS = 300, 20
PILOT_SHARE, FEWEST_PILOT_ROWS = 0.08, 200
FITTED_ROWS = 20_000


def audit(
    source: Any,
    target: Any,
    *,
    at_most: Mapping[Any, float] | None = None,
    at_least: Mapping[Any, float] | None = None,
    budget: int | None = None,
    rounds: int = 1,
    labelled: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Audit:
    """Choose target rows to label, for a finite-sample guarantee that assumes nothing about the shift.

    Parameters
    ----------
    source
        Labelled rows, or None. They only guide the choice: a wrong source costs power, never validity.
    target
        Rows with scores from the population that the rule will serve.
    at_most, at_least, confidence, seed
        As in `certify`. They cannot be changed once the rows are chosen.
    budget
        The most rows to label, in all rounds together. By default 300.
    rounds
        Spend the budget in this many equal rounds. You may stop after any of them, for any reason.
    labelled
        For labels already in hand, in place of a budget: the positions of a uniform random sample of the
        target's rows, or True for the rows whose label is filled in.
    **options
        Those of `certify` that describe the rule, the groups and the tables: see docs/audit.md.

    Examples
    --------
    >>> scores = np.random.default_rng(0).random(5000)
    >>> plan = audit(None, {"score": scores}, at_most={"fpr": 0.05}, budget=200)
    >>> plan.certify(scores[plan.rows] > 0.9).certified
    True
    """
    named = {"at_most": at_most, "at_least": at_least, "confidence": confidence, "seed": seed}
    return run(source, target, reading.settings_of(named | options), budget, rounds, labelled)


def run(
    source: Any, target: Any, settings: Settings, budget: int | None, rounds: int = 1, labelled: Any = None
) -> Audit:
    """Read → set pilot rows aside → plan on them → deal the other rows into blocks → draw."""
    seed, in_hand = settings.seed, labelled is not None and labelled is not False
    check_budget(budget, rounds, in_hand)
    table = reading.read_target(target, settings, whole=in_hand)
    given = None
    if source is not None:
        given = one_row_per_unit(as_table(source, "source", **settings.dialect), settings.unit, seed)
    rule, guide, warnings = _guide(given, table, settings, same=source is target)
    order = stream(seed, "audit order").permutation(len(table))
    columns = reading.label_columns(rule or rule_on(table, settings), given, table, settings)

    asked = labelled_rows(labelled, table, columns) if in_hand else None
    if asked is not None:
        marked = np.isin(table.row_numbers, asked + 1)
        order, budget = order[np.argsort(~marked[order], kind="stable")], int(marked.sum())
    tested, pilot = set_pilot_aside(order, budget or BUDGET, guide is not None)
    total = min(budget or BUDGET, len(tested))
    rule = rule or rule_on(table.take(pilot), settings)
    side, shown = reading.side_of(table, rule, settings), reading.readable_columns(table, but=columns)
    check_copies(table, rule, shown)
    if asked is not None:
        check_uniform(side.scored.scores, np.flatnonzero(marked))
    groups = reading.group_names(rule, given, table, settings)
    if total < max(rounds, len(groups)):
        what = f"{rounds} rounds" if rounds > total else f"the {len(groups):,} groups of {settings.by!r}"
        raise InputError(f"{total:,} labels are too few for {what}. Each needs dozens.")

    first, value = -(-total // rounds), value_of(settings, wanted_by(settings), guide, side)
    planner, starts = _plan(
        reading.job_of(settings, rule, groups, guide or side, side, value),
        guide,
        pilot,
        first,
        len(tested) // total,
        rounds,
    )
    design = planner.design(tested[:first], tested[first:], 0, uniform=in_hand)
    record = Record(
        id="",
        version=__version__,
        rule=rule,
        options=stored_options(settings),
        budget=total,
        planned_rounds=int(rounds),
        in_hand=None if asked is None else pack(asked),
        source=reading.fingerprint(guide.table, [*rule.columns, *columns]) if guide else None,
        target=reading.fingerprint(table, shown),
        target_columns=shown,
        label_columns=tuple(columns),
        known_labels=_known_labels(given, columns, settings),
        groups=tuple(groups.items()),
        warnings=(*warnings, *reading.clusters(given, table, settings)),
        pilot=pack(pilot),
        grid=tuple(planner.grid.tolist()),
        starts=starts,
        rounds=(design,),
        value=value,
    )
    name = name_of(record.target, record.options, design.rows, design.drawn)
    return Audit(replace(record, id=name), settings, side)


def check_budget(budget: Any, rounds: Any = 1, in_hand: bool = False) -> None:
    if in_hand and (budget is not None or rounds != 1):
        raise InputError(
            "labelled= (--labelled) uses the labels in hand, so it takes no budget and no rounds."
        )
    for name, value, most in (
        ("budget", BUDGET if budget is None else budget, 10**7),
        ("rounds", rounds, MOST_ROUNDS),
    ):
        if not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= most:
            raise InputError(
                f"{name}= (--{name}) is {value!r}. It must be a whole number from 1 to {most:,}."
            )


def _guide(
    source: Table | None, target: Table, settings: Settings, same: bool
) -> tuple[Rule | None, Side | None, tuple[str, ...]]:
    """The rule and the source, unless there is none that can help."""
    if source is None:
        return None, None, ()
    rule = rule_on(source, settings)
    side = reading.side_of(source, rule, settings, Labels(settings.label, settings.positive))
    if fault := reading.source_fault(rule, side, target, settings, same):
        return None, None, (f"The audit set the source aside, which costs power but not validity. {fault}",)
    return rule, side, ()


def set_pilot_aside(order: Ints, budget: int, has_source: bool) -> tuple[Ints, Ints]:
    """Rows that would not fill the blocks join the pilot. Only without a source can it cost labels."""
    n = len(order)
    pilot = min(int(np.clip(PILOT_SHARE * n, FEWEST_PILOT_ROWS, PLANNING_ROWS)), max(n - budget, 0))
    if not has_source:
        pilot = max(pilot, min(n // 10, FEWEST_PILOT_ROWS // 4), 1)
    if pilot >= n:
        raise InputError("The target has a single row, and there is no source. An audit needs more rows.")
    tested = (n - pilot) // budget * budget or n - pilot
    return order[:tested], order[tested:][:PLANNING_ROWS]


def _plan(
    job: Job, source: Side | None, pilot: Ints, labels: int, block: int, rounds: int
) -> tuple[Planner, tuple[int, ...]]:
    """Fit the forecasts, and find the grid and its starts."""
    settings, target = job.settings, job.target
    assert target is not None
    rows = np.arange(0) if source is None else source_rows(source, settings)
    fixed = job.rule.fixed_grid(settings.thresholds)
    marks = grids.landmarks(source, rows, target, pilot) if fixed is None else np.empty(0)
    grid = grids.coarse_grid(marks) if fixed is None else fixed
    check_size(len(grid))
    forecasts, planned = [Forecast()] * len(job.goals), (target, pilot)
    if source is not None:
        forecasts = fit_forecasts(job, source, rows, grid, forecasts, on_target=False)
        planned = planning_rows(source, rows, target, pilot)
    planner = Planner(job, *planned, grid, forecasts, labels * rounds, block, sequential=rounds > 1)
    if fixed is not None:
        return planner, ()
    guessed = source is None and target.scored.landmarks_need_labels
    planner = replace(planner, grid=grids.fine_grid(planner, marks, guessed))
    return planner, grids.starts(planner)


def planning_rows(source: Side, rows: Ints, target: Side, pilot: Ints) -> tuple[Side, Ints]:
    """The source's rows stand in for a tiny pilot."""
    return (source, rows[:PLANNING_ROWS]) if len(pilot) < FEWEST_PILOT_ROWS // 4 else (target, pilot)


def source_rows(source: Side, settings: Settings) -> Ints:
    """Rows in random order that stand for the source's population."""
    rng, n = stream(settings.seed, "audit source"), len(source.table)
    if (weights := read_sample_weights(source.table, settings.sample_weight)) is None:
        return rng.permutation(some_rows(n, FITTED_ROWS, rng))
    return rng.choice(n, FITTED_ROWS, p=weights / weights.sum())


def _known_labels(source: Table | None, columns: list[str], settings: Settings) -> tuple[str, ...]:
    if source is None or settings.positive is None or len(columns) > 1:
        return ()
    levels = source.categories(columns[0]).levels
    return levels if len(levels) == 2 else ()
