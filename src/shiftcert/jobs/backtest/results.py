"""Each draw held against the target's true risks, and the draws summed up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Floats
from shiftcert.jobs.backtest.trials import Outcome
from shiftcert.jobs.certify.job import Goal, Job
from shiftcert.jobs.certify.refusal import risk_curve
from shiftcert.methods.sample import Sample
from shiftcert.records.backtest import Record, Summary

HOLDS_LEVEL = 0.01
ROUNDING = 1e-9


def score_outcomes(job: Job, law: Floats, outcomes: Sequence[Outcome]) -> list[Record]:
    """Each outcome with its exact risks under the target law. `job` is about the whole table."""
    claims = [dict(outcome.claims) for outcome in outcomes]
    losses = np.column_stack(
        [_true_losses(job, goal, law, [c.get(goal.key) for c in claims]) for goal in job.claims]
    )
    wanted = [goal.constraint for goal in job.claims]
    floors, levels = np.array([(each.bounds[0], each.alpha) for each in wanted]).T
    shares = np.nan_to_num((losses - floors) / (levels - floors)).max(axis=1)
    return [
        Record(
            *(outcome.method, outcome.size, outcome.draw),
            certified=outcome.refusal is None,
            refusal=outcome.refusal,
            threshold=outcome.threshold,
            violated=used > 1 + ROUNDING,
            used=used,
            secondary=outcome.secondary,
            risks=tuple(None if np.isnan(v) else each.mirror(v) for each, v in zip(wanted, row, strict=True)),
        )
        for outcome, row, used in zip(outcomes, losses.tolist(), shares.tolist(), strict=True)
    ]


def _true_losses(job: Job, goal: Goal, law: Floats, thresholds: Sequence[Any]) -> Floats:
    """The mean loss at each threshold. It is NaN without a threshold, or without a row in the event."""
    found, claimed = np.full(len(thresholds), np.nan), np.array([each is not None for each in thresholds])
    if claimed.any():
        grid, places = np.unique(
            [each for each in thresholds if each is not None], axis=0, return_inverse=True
        )
        if (fixed := job.rule.fixed_grid(None)) is not None:
            grid, places = fixed, np.searchsorted(fixed, grid)[places]
        losses, rows = job.losses(job.source, goal, grid), np.flatnonzero(law)
        moments = Sample(losses.observed, rows, len(grid), losses.cuts, law[rows]).moments
        found[claimed] = risk_curve(goal, moments.mean, moments.mass)[places.ravel()]
    return found


def summarise(records: Sequence[Record], delta: float) -> Summary:
    """The records are of one method and one size."""
    n, wrong = len(records), sum(record.violated for record in records)
    prices = [record.secondary for record in records if record.secondary is not None]
    return Summary(
        method=records[0].method,
        size=records[0].size,
        draws=n,
        violation_rate=wrong / n,
        violation_low=float(stats.binomial_lower(wrong, n, 0.025)),
        violation_high=float(stats.binomial_upper(wrong, n, 0.025)),
        holds=bool(stats.binomial_tail(n - wrong, n, 1 - delta) > HOLDS_LEVEL),
        certified=sum(record.certified for record in records) / n,
        slack=1 - float(np.mean([record.used for record in records])),
        secondary=float(np.mean(prices)) if prices else None,
    )
