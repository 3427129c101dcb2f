"""The design of a round: its blocks, each row's chance, the ceilings, and the draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.errors import InputError
from shiftcert.jobs.audit.record import GoalDesign, RoundDesign, pack, size_levels, sizes_of
from shiftcert.jobs.certify.job import Goal, Job, Side
from shiftcert.methods.audit import allocation
from shiftcert.methods.audit.allocation import Allocation, Family, Outlook, Scope, spaced
from shiftcert.methods.audit.ceilings import Tuning, tune
from shiftcert.methods.audit.forecast import Forecast
from shiftcert.methods.audit.units import Blocks
from shiftcert.methods.p_values import TESTS
from shiftcert.rules import Losses

CEILING_ANCHORS, TRIAL_ROWS = 40, 2000
MOST_ROWS = 600_000
"""Rows in blocks × goals. Certifying takes a pass over them for each candidate."""
MOST_CELLS = 5 * 10**7
"""Labels × candidates × goals. Certifying holds about 50 bytes for each."""
UNLABELLED_SHARE = 0.05
"""Blocks grow until the unlabelled rows add no more than this share to the variance."""
CLEAR_GAIN = 0.98
"""Blocks must be forecast to shrink the margin to this share of a plain uniform sample's."""


@dataclass(frozen=True)
class Planner:
    """Plans on rows that are never tested: `rows` of `side`."""

    job: Job
    side: Side
    rows: Ints
    grid: Floats
    forecasts: Sequence[Forecast]
    labels: int
    """In all rounds so far, and this one."""
    largest_block: int
    sequential: bool
    only: Ints | None = None
    """The candidates to plan for, if not all."""

    def _losses(self, side: Side, goal: Goal) -> Losses:
        return self.job.losses(side, goal, self.grid)

    @cached_property
    def at(self) -> Ints:
        return spaced(len(self.grid), allocation.ANCHORS) if self.only is None else self.only

    @cached_property
    def anchors(self) -> Ints:
        """The candidates at which ceilings are tuned."""
        return spaced(len(self.grid), CEILING_ANCHORS) if self.only is None else self.only

    @cached_property
    def outlooks(self) -> dict[Goal, Outlook]:
        """Of the goals that these rows bear on, so that a group seen only in tested rows changes no other."""
        pairs = list(zip(self.job.goals, self.forecasts, strict=True))
        seen = [
            (goal, forecast)
            for goal, forecast in pairs
            if goal.key is None or self.job.by_class or self.side.groups.member(goal.key)[self.rows].any()
        ]
        return {
            goal: Outlook(self._losses(self.side, goal), forecast, self.rows, self.at)
            for goal, forecast in seen or pairs
        }

    @cached_property
    def families(self) -> list[Family]:
        found = []
        for goals in self.job.families():
            if own := [self.outlooks[goal] for goal in goals if goal in self.outlooks]:
                preference = self.side.scored.preference(self.grid, [goal.constraint for goal in goals])
                found.append(Family(own, np.argsort(preference[self.at], kind="stable")))
        return found

    def scope(self, block_size: int) -> Scope:
        ends = {goal.constraint.risk.safe for goal in self.job.goals}
        delta = min(self.job.settings.delta / len(self.families) / len(ends), 0.4)
        return Scope(
            self.labels, block_size, TESTS["betting" if self.sequential else "gaffke"].quantile(delta)
        )

    @cached_property
    def allocation(self) -> Allocation:
        return allocation.allocate(self.families, self.scope(self.largest_block))

    def _block_size(self, sizes: Floats) -> int:
        parts = zip(self.outlooks.values(), self.allocation.weights, strict=True)
        between, within = np.sum([(w @ o.between, w @ o.within(sizes)) for o, w in parts], axis=0)
        useful = max(
            between / max(UNLABELLED_SHARE * within, 1e-300), 20 * np.mean(sizes**2) / sizes.mean() ** 2
        )
        affordable = max(MOST_ROWS // (self.labels * len(self.outlooks)), 20)
        return int(min(self.largest_block, useful, affordable))

    def levels(self, side: Side, rows: Ints) -> Ints:
        """Each row's size. A group that the pilot lacks is rare, so its rows get the largest."""
        found, scope = self.allocation, self.scope(self.largest_block)
        squares = np.zeros(len(rows))
        for (goal, each), weights in zip(self.outlooks.items(), found.weights, strict=True):
            losses = self._losses(side, goal)
            squares += allocation.squared_sizes(losses, each.forecast, rows, self.at, weights, scope)
        sizes = np.sqrt(squares) + found.floor
        for goal in self.job.goals:
            if goal not in self.outlooks:
                sizes[side.groups.member(str(goal.key))[rows]] = found.sizes.max()
        return size_levels(sizes / found.floor)

    def _tunings(self, sizes: Floats, size: int) -> list[Tuning]:
        trial = trial_blocks(len(self.rows), size, self.job.settings.seed)
        return [
            tune(
                self._losses(self.side, goal),
                forecast,
                self.rows[trial],
                sizes[trial],
                self.anchors,
                self.scope(size),
            )
            for goal, forecast in zip(self.job.goals, self.forecasts, strict=True)
        ]

    def _is_better(self, blocks: list[Tuning], plain: list[Tuning]) -> bool:
        ratios = {
            goal: np.interp(self.at, self.anchors, np.log(one.margins / other.margins))
            for goal, one, other in zip(self.job.goals, blocks, plain, strict=True)
        }
        gain = sum(
            share @ ratios[goal] for goal, share in zip(self.outlooks, self.allocation.chosen, strict=True)
        )
        return bool(gain / len(self.families) < np.log(CLEAR_GAIN))

    def tuned(self, *, uniform: bool = False) -> tuple[int, list[Tuning]]:
        """The size of a block, and each goal's ceilings. Blocks of one row are a plain uniform sample."""
        sizes = np.ones(len(self.rows)) if uniform else sizes_of(self.levels(self.side, self.rows))
        size = self._block_size(sizes)
        blocks, plain = self._tunings(sizes, size), self._tunings(sizes, 1)
        return (size, blocks) if self._is_better(blocks, plain) else (1, plain)

    def design(self, heads: Ints, others: Ints, number: int, *, uniform: bool = False) -> RoundDesign:
        """A block for each of `heads`, filled up from `others`. Both are target rows in random order.

        If `uniform`, the heads are a uniform sample that is labelled already. Each takes a random place in
        its block, so that it is as if it had been drawn there.
        """
        assert self.job.target is not None
        if self.labels * len(self.grid) * len(self.job.goals) > MOST_CELLS:
            raise InputError(
                f"{self.labels:,} labels × {len(self.grid):,} candidates × {len(self.job.goals):,} goals is "
                f"above an audit's limit of {MOST_CELLS:,}. Give fewer thresholds= (--thresholds). A "
                "uniform sample this large can also be the source of certify, with no target."
            )
        size, tunings = self.tuned(uniform=uniform)
        rows = np.column_stack([heads, others[: len(heads) * (size - 1)].reshape(len(heads), -1)])
        levels = (
            np.zeros(rows.size, np.intp)
            if uniform or size == 1
            else self.levels(self.job.target, rows.ravel())
        )
        rng = stream(self.job.settings.seed, f"draws of round {number}")
        blocks = Blocks.draw(rows, sizes_of(levels).reshape(rows.shape), rng)
        if uniform:
            rows[:, 0], rows[np.arange(len(rows)), blocks.drawn] = blocks.asked, heads
        goals = tuple(map(GoalDesign.of, self.forecasts, tunings))
        return RoundDesign(
            pack(rows), pack(levels), tuple(blocks.drawn.tolist()), tuple(self.anchors.tolist()), goals
        )


def trial_blocks(rows: int, size: int, seed: int) -> Ints:
    """Blocks of this size, drawn with replacement from so many pilot rows."""
    return stream(seed, "trial blocks").integers(rows, size=(max(TRIAL_ROWS // size, 8), size))


def fit_forecasts(
    job: Job, side: Side, rows: Ints, grid: Floats, priors: Sequence[Forecast], *, on_target: bool
) -> list[Forecast]:
    """Each goal's forecast, fitted at the candidate where these rows' risk is nearest to the level."""
    found, at = [], spaced(len(grid), CEILING_ANCHORS)
    for goal, prior in zip(job.goals, priors, strict=True):
        losses = job.losses(side, goal, grid)
        z, event = np.broadcast_arrays(*losses.observed(rows, at))
        distance = (np.abs(z.sum(axis=1)) + losses.high - losses.low) / (event.sum(axis=1) + 1)
        found.append(prior.updated(losses, rows, int(at[distance.argmin()]), on_target=on_target))
    return found
