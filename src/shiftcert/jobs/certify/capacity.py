"""Limits on a rule's own price, such as the share of rows sent to review. Their test needs no labels.

The price is the chance that a score falls in a band, and the band was chosen with these rows in sight. A band
that holds at most k of n rows lies within k + 1 consecutive spacings of the ordered scores. There are at most
n + 1 such spans, and the chance in each is Beta(k + 1, n − k). So p = (n + 1)·P(Binomial(n, r) ≤ k) tests a
chance above r for every band at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftcert import stats
from shiftcert._arrays import Bools, Floats
from shiftcert._random import stream
from shiftcert.jobs.certify.job import CAPACITY_SHARE, Goal, Job
from shiftcert.records import RiskResult
from shiftcert.weights import Weights


@dataclass(frozen=True)
class Tally:
    """One limit, at each candidate."""

    goal: Goal
    rows: int
    counts: Floats
    closed: Bools
    """The bands that no score can fall in."""
    uncovered: float
    delta: float

    def _overall(self, rates: Floats) -> Floats:
        return np.where(self.closed, 0, self.uncovered + (1 - self.uncovered) * rates)

    @property
    def estimates(self) -> Floats:
        return self._overall(self.counts / max(self.rows, 1))

    @cached_property
    def bounds(self) -> Floats:
        level = self.delta / (self.rows + 1)
        return self._overall(np.asarray(stats.binomial_upper(self.counts, self.rows, level)))

    @property
    def passed(self) -> Bools:
        return self.bounds <= self.goal.constraint.level

    def result(self, at: int, passed: Bools) -> RiskResult:
        constraint = self.goal.constraint
        level = max(constraint.level - self.uncovered, 0) / max(1 - self.uncovered, 1e-12)
        p_value = (self.rows + 1) * float(stats.binomial_tail(self.counts[at], self.rows, level))
        return RiskResult(
            name=constraint.name,
            title=constraint.risk.title,
            group=self.goal.group,
            level=constraint.level,
            at_least=False,
            estimate=float(self.estimates[at]),
            bound=float(self.bounds[at]),
            p_value=0.0 if self.closed[at] else min(p_value, 1.0),
            position=at,
            weight_margin=None,
            label_margin=None,
            estimates=tuple(self.estimates.tolist()),
            bounds=tuple(self.bounds.tolist()),
            passed=tuple(passed.tolist()),
        )


def tallies(job: Job, candidates: Floats, weights: Weights | None) -> list[Tally]:
    """On the target's rows. Without any, the source's rows with U < w/B are a sample of the population."""
    if not job.capacities:
        return []
    side, uncovered = job.target or job.source, 0.0
    sampled = np.ones(len(side.table), dtype=bool)
    if weights is not None and not (job.target and weights.corrects_shift):
        side, uncovered = job.source, weights.uncovered
        stated = job.settings.weight_bound if weights.corrects_shift else None
        bound = max(stated or 0, weights.source.max()) * job.settings.bound_factor
        sampled = bound * stream(job.settings.seed, "capacity").random(len(side.table)) < weights.source
    delta = CAPACITY_SHARE * job.settings.delta / len(job.capacities)

    def tally(goal: Goal) -> Tally:
        rows = sampled if goal.key is None else sampled & side.groups.member(goal.key)[:]
        counts, n = np.zeros(len(candidates)), int(rows.sum())
        if n:
            counts = np.rint(n * job.rule.read(side.table.take(rows), None).cost(candidates))
        # All of the uncovered rows may be in this group.
        outside = uncovered / (uncovered + (1 - uncovered) * n / max(sampled.sum(), 1)) if uncovered else 0.0
        return Tally(goal, n, counts, candidates[:, 0] == candidates[:, -1], outside, delta)

    return list(map(tally, job.capacities))
