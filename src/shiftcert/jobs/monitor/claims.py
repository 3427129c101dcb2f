"""A certificate's claims as losses, and the bets on them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.certificate import Certificate
from shiftcert.data import Table, canonical
from shiftcert.jobs.monitor.state import Monitoring, WatchedRisk
from shiftcert.rules import Constraint, Labels, Losses, constraints
from shiftcert.rules.groups import ByValue, WithinClass, WithinGroup, read_groups
from shiftcert.stats import sequential

ONLY = np.array([0])


def claim_losses(certificate: Certificate, table: Table, labels: Labels | None) -> Iterator[Losses]:
    """Each claim's losses, with its certified threshold as the only candidate."""
    scored, value, threshold = certificate.rule.read(table, labels), certificate.value, certificate.threshold
    by_class = certificate.by == certificate.provenance.label
    by = (() if labels is None else (labels.column,)) if by_class else certificate.by_columns
    groups = read_groups(table, by) if by else None
    for risk in certificate.risks:
        level = {risk.name: risk.level}
        at_most, at_least = (None, level) if risk.at_least else (level, None)
        (constraint,) = constraints(at_most, at_least, value.column if value else None)
        grid = np.array([threshold if certificate.shares_threshold else threshold[risk.group]], dtype=float)
        losses = scored.losses(constraint, grid)
        if groups is not None:
            losses = WithinGroup(losses, (np.array(groups.levels) == canonical(risk.group))[groups.codes])
        elif by_class:
            losses = WithinClass(losses, np.zeros(len(table), dtype=bool))
        yield ByValue(losses, value.shares(table)) if value and constraint.value else losses


def settle_sample(risk: WatchedRisk, losses: Losses, state: Monitoring) -> WatchedRisk:
    """Bet on a uniform sample. `state` already includes its rows."""
    excess, event = losses.observed(slice(state.new_rows), ONLY)
    event = np.broadcast_to(event, excess.shape)
    excess, mass = excess[event > 0].astype(float), float(event.sum())
    mean = float(excess.sum() / mass) if len(excess) else None
    return settle(risk, losses.constraint, excess, len(excess), mass, mean, state.batches, state.alarm_at)


def settle(
    risk: WatchedRisk,
    constraint: Constraint,
    units: Floats,
    counted: int,
    mass: float,
    excess: float | None,
    batch: int,
    alarm_at: float,
) -> WatchedRisk:
    """Bet on independent units of at least −α, whose mean has the sign of E z.

    `counted` labelled rows are in the risk's event, and `excess` estimates the mean z within it.
    If rows count by their value, they count for `mass` together.
    """
    rows, gains = risk.rows + counted, sequential.log_gains(units, constraint.alpha)
    stakes = sequential.advance(np.array(risk.stakes), gains, risk.rows, rows)
    log_e_value = float(sequential.log_capital(stakes, rows))
    latest, estimate = None, risk.estimate
    before, now = (risk.mass, mass) if constraint.value else (risk.rows, counted)
    if now and excess is not None:
        latest = (
            round(float(constraint.mirror(np.clip(excess + constraint.alpha, *constraint.bounds))), 12) + 0.0
        )
        estimate = ((latest if estimate is None else estimate) * before + latest * now) / (before + now)
    return replace(
        risk,
        stakes=tuple(stakes.tolist()),
        rows=rows,
        mass=before + now if constraint.value else 0.0,
        estimate=estimate,
        latest=latest,
        log_e_value=log_e_value,
        alarm_batch=risk.alarm_batch or (batch if log_e_value >= math.log(alarm_at) else None),
    )
