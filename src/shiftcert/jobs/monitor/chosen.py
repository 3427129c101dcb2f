"""Ask for a few rows of an unlabelled batch, and bet on their labels.

These are the audit's units, built for −z: an alarm needs them bounded from below. So a row that comes back
without a label counts in the certificate's favour, and cannot raise a false alarm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert._random import stream
from shiftcert.certificate import Certificate
from shiftcert.data import Table
from shiftcert.jobs.audit import reading, sheet
from shiftcert.jobs.audit.design import MOST_ROWS, trial_blocks
from shiftcert.jobs.audit.labels import Request, name_of
from shiftcert.jobs.audit.record import GoalDesign, RoundDesign, pack, size_levels, sizes_of
from shiftcert.jobs.audit.run import set_pilot_aside
from shiftcert.jobs.monitor.claims import ONLY, claim_losses, settle
from shiftcert.jobs.monitor.state import Asked, Monitoring
from shiftcert.methods.audit.allocation import FLOOR, Scope, squared_sizes
from shiftcert.methods.audit.ceilings import tune
from shiftcert.methods.audit.forecast import Forecast
from shiftcert.methods.audit.units import Blocks, block_units, drawn_answers
from shiftcert.rules import Block, Labels, Losses

QUANTILE = 3.0
"""About the standard errors that an alarm needs."""


class Negated(Losses):
    """−z, for rows without labels."""

    def __init__(self, inner: Losses) -> None:
        self.inner, self.alpha, self.low, self.high = inner, -inner.alpha, -inner.high, -inner.low

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        z, event = self.inner.observed(rows, at)
        return -z, event

    def worst(self, rows: Rows, at: Ints) -> Block:
        return np.subtract(self.inner.spread(rows, at), self.inner.worst(rows, at))

    def spread(self, rows: Rows, at: Ints) -> Block:
        return self.inner.spread(rows, at)

    def chance(self, rows: Rows, at: Ints) -> Floats:
        inner = self.inner
        found = inner.chance(rows, at)
        return (
            np.full((1, 1), (inner.alpha - inner.low) / (inner.high - inner.low)) if found is None else found
        )

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        z, event = self.inner.expected(rows, at, response, mass)
        return -z, event


def label_columns(certificate: Certificate, table: Table, label: str) -> list[str]:
    score = dict(certificate.provenance.settings).get("score", "score")
    return certificate.rule.label_columns(reading.with_label_names(table, label, score), label)


def digest(table: Table, labels: Sequence[str]) -> str:
    """Of the batch in its order, whether or not its labels have been filled in since."""
    return table.digest(reading.readable_columns(table, but=labels))


def ask(certificate: Certificate, table: Table, rows: Ints, budget: int, mark: str, number: int) -> Asked:
    """Draw among `rows` of the table. Each claim gets an equal say in the chances."""
    seed, forecast = certificate.provenance.seed, Forecast()
    order = stream(seed, f"order of batch {number}").permutation(rows)
    tested, pilot = set_pilot_aside(order, budget, has_source=True)
    claims = [Negated(each) for each in claim_losses(certificate, table, None)]
    count = min(budget, len(tested))
    size = min(len(tested) // count, max(MOST_ROWS // count // len(claims), 1)) if len(pilot) else 1
    blocks, scope = tested[: count * size].reshape(count, size), Scope(count, size, QUANTILE)
    pilot = pilot if len(pilot) else tested  # Blocks of one row have nothing to tune.
    both, squares = np.append(pilot, blocks), np.zeros(len(pilot) + blocks.size)
    for each in claims:
        own = squared_sizes(each, forecast, both, ONLY, np.ones(1), scope)
        squares += own / (np.sqrt(own[: len(pilot)]).mean() ** 2 or 1e-6)
    levels = size_levels(1 + np.sqrt(squares) / FLOOR)
    trial = trial_blocks(len(pilot), size, seed)
    tunings = [tune(each, forecast, pilot[trial], sizes_of(levels[trial]), ONLY, scope) for each in claims]
    levels = levels[len(pilot) :].reshape(blocks.shape)
    drawn = Blocks.draw(blocks, sizes_of(levels), stream(seed, f"draws of batch {number}")).drawn
    goals = tuple(GoalDesign.of(forecast, each) for each in tunings)
    design = RoundDesign(pack(blocks), pack(levels), tuple(drawn.tolist()), (0,), goals)
    return Asked(name_of(mark, design.rows, design.drawn), mark, number, design)


def request(certificate: Certificate, table: Table, asked: Asked, label: str) -> Request:
    columns = label_columns(certificate, table, label)
    return Request(asked.id, table, asked.rows + 1, columns, certificate.rule.columns)


def sheet_of(
    certificate: Certificate, table: Table, asked: Asked, label: str, dialect: Mapping[str, Any]
) -> bytes:
    wanted = request(certificate, table, asked, label)
    shown = reading.readable_columns(table, but=[*wanted.columns, *wanted.score_columns])
    return sheet.sheet(wanted, asked.rows, [*table.indexes, *shown], dialect)


def answer(
    certificate: Certificate,
    table: Table,
    asked: Asked,
    given: Any,
    labels: Labels,
    dialect: Mapping[str, Any],
    state: Monitoring,
) -> Monitoring:
    """Settle the bets. Each claim's units are scaled so that their bound is −α, as a row's own z is."""
    assert asked.design is not None
    blocks, risks = asked.design.blocks, []
    labelled, rows = request(certificate, table, asked, labels.column).labelled([given], dialect)
    unlabelled, seen = claim_losses(certificate, table, None), claim_losses(certificate, labelled, labels)
    for risk, before, after, goal in zip(state.risks, unlabelled, seen, asked.design.goals, strict=True):
        ceiling, answers = np.array(goal.ceilings), drawn_answers(Negated(after), rows, blocks, 1)
        (units,), (masses,) = block_units(Negated(before), goal.forecast, blocks, ceiling, answers)
        excess = float(-units.sum() / masses.sum()) if masses.sum() > 0 else None
        scaled = -units * blocks.rows.shape[1] / ceiling * after.alpha
        counted, mass = int(np.sum(answers[1] > 0)), max(float(masses.sum()), 0)
        risks.append(
            settle(risk, after.constraint, scaled, counted, mass, excess, asked.batch, state.alarm_at)
        )
    blanks = len(asked.rows) - len(rows)
    note = f"{blanks:,} rows that were asked for have no label. They count in the certificate's favour."
    return replace(
        state,
        risks=tuple(risks),
        rows=state.rows + len(rows),
        new_rows=len(rows),
        notes=(note,) * bool(blanks),
        asked=tuple(replace(each, design=None) if each == asked else each for each in state.asked),
    )
