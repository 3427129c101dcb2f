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
from shiftcert.rules.groups import WithinClass, WithinGroup
from shiftcert.stats import sequential

ONLY = np.array([0])


def claim_losses(certificate: Certificate, table: Table, labels: Labels | None) -> Iterator[Losses]:
    """Each claim's losses, with its certified threshold as the only candidate."""
    scored, by, threshold = certificate.rule.read(table, labels), certificate.by, certificate.threshold
    by_class = by == certificate.provenance.label
    by = (None if labels is None else labels.column) if by_class else by
    groups = table.categories(table.require(by, "by")) if by else None
    for risk in certificate.risks:
        level = {risk.name: risk.level}
        (constraint,) = constraints(None, level) if risk.at_least else constraints(level, None)
        grid = np.array([threshold if certificate.shares_threshold else threshold[risk.group]], dtype=float)
        losses = scored.losses(constraint, grid)
        if groups is not None:
            losses = WithinGroup(losses, (np.array(groups.levels) == canonical(risk.group))[groups.codes])
        elif by_class:
            losses = WithinClass(losses, np.zeros(len(table), dtype=bool))
        yield losses


def settle_sample(risk: WatchedRisk, losses: Losses, state: Monitoring) -> WatchedRisk:
    """Bet on a uniform sample. `state` already includes its rows."""
    excess, event = losses.observed(slice(state.new_rows), ONLY)
    excess = excess[np.broadcast_to(event, excess.shape) > 0].astype(float)
    mean = float(excess.mean()) if len(excess) else None
    return settle(risk, losses.constraint, excess, len(excess), mean, state.batches, state.alarm_at)


def settle(
    risk: WatchedRisk,
    constraint: Constraint,
    units: Floats,
    counted: int,
    excess: float | None,
    batch: int,
    alarm_at: float,
) -> WatchedRisk:
    """Bet on independent units of at least −α, whose mean has the sign of E z.

    `counted` labelled rows are in the risk's event, and `excess` estimates the mean z within it.
    """
    rows, gains = risk.rows + counted, sequential.log_gains(units, constraint.alpha)
    stakes = sequential.advance(np.array(risk.stakes), gains, risk.rows, rows)
    log_e_value = float(sequential.log_capital(stakes, rows))
    latest, estimate = None, risk.estimate
    if counted and excess is not None:
        latest = (
            round(float(constraint.mirror(np.clip(excess + constraint.alpha, *constraint.bounds))), 12) + 0.0
        )
        estimate = ((latest if estimate is None else estimate) * risk.rows + latest * counted) / rows
    return replace(
        risk,
        stakes=tuple(stakes.tolist()),
        rows=rows,
        estimate=estimate,
        latest=latest,
        log_e_value=log_e_value,
        alarm_batch=risk.alarm_batch or (batch if log_e_value >= math.log(alarm_at) else None),
    )
