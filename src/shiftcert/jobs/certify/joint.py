"""Rules with several thresholds. Each is tested on its own over one grid, and then they are chosen together.

A certificate has one position for a whole rule, so its candidates are a path through tuples of thresholds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.jobs.certify.capacity import Tally, tallies
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.refusal import closest
from shiftcert.jobs.certify.selection import Finding, by_decision, choice_of
from shiftcert.records import Refusal, RiskResult
from shiftcert.rules import Choice
from shiftcert.weights import Weights


@dataclass(frozen=True)
class Path:
    """The candidates of a certificate. For a rule with one threshold they are the grid itself."""

    job: Job
    decisions: list[list[Finding]]
    positions: Ints
    """In the grid: a line for each candidate, and a column for each threshold."""
    candidates: Floats
    tallies: list[Tally]

    @classmethod
    def of(
        cls, job: Job, findings: list[Finding], others: Sequence[Choice] = (), weights: Weights | None = None
    ) -> "Path":
        """Through the findings' own choices, and `others`."""
        grid, decisions = findings[0].grid, by_decision(job, findings)
        if len(job.rule.threshold_names) == 1:
            return cls(job, decisions, np.arange(len(grid))[:, None], grid, [])
        positions = job.served.scored.path(grid, [*map(_described, decisions), *others])
        return cls(job, decisions, positions, grid[positions], tallies(job, grid[positions], weights))

    def _position(self, choice: Choice) -> int:
        return int((self.positions == choice).all(axis=1).argmax())

    def _tallies_of(self, decision: list[Finding]) -> list[Tally]:
        keys = {goal.key for goal in decision[0].goals}
        return [each for each in self.tallies if each.goal.key in keys]

    def place(self, choice: Choice | None) -> int | None:
        """The position of a choice for all rows, if it is within every capacity."""
        at = None if choice is None else self._position(choice)
        return at if at is not None and all(each.passed[at] for each in self.tallies) else None

    def chosen(self) -> tuple[tuple[str | None, int], ...]:
        own = self.job.settings.per_group
        return tuple(
            (each[0].goals[0].group if own else None, self._position(_described(each)))
            for each in self.decisions
        )

    def risks(self, on_grid: list[list[RiskResult]]) -> tuple[RiskResult, ...]:
        """Each finding's results, with their curves read along the path."""
        if self.candidates.ndim == 1:
            return tuple(risk for each in on_grid for risk in each)
        found, results = [], iter(on_grid)
        for decision, (_, at) in zip(self.decisions, self.chosen(), strict=True):
            limits = self._tallies_of(decision)
            tested = [each.passed[own] for each, own in zip(decision, self.positions.T, strict=True)]
            passed = np.all([*tested, *(each.passed for each in limits)], axis=0)
            for own in self.positions.T:
                found += [_along(risk, own, at, passed) for risk in next(results)]
            found += [each.result(at, passed) for each in limits]
        return tuple(found)

    def refusal(self, of_a_threshold: Refusal | None) -> Refusal | None:
        """Why the thresholds do not make a rule. The argument is why the first that failed did so."""
        names = self.job.rule.threshold_names
        if len(names) == 1:
            return of_a_threshold
        if of_a_threshold is not None:
            name = next(
                n for own in self.decisions for n, f in zip(names, own, strict=True) if f.chosen is None
            )
            return replace(of_a_threshold, message=f"No {name} threshold passes. {of_a_threshold.message}")
        for decision, (_, at) in zip(self.decisions, self.chosen(), strict=True):
            if choice_of(self.job, decision) is None:
                return Refusal(
                    "conflict",
                    f"The constraints conflict: every certified {names[0]} threshold lies above every "
                    f"certified {names[-1]} threshold. Loosen one of them.",
                )
            for tally in self._tallies_of(decision):
                if not tally.passed[at]:
                    return self._over_capacity(decision, tally, at)
        return None

    def _over_capacity(self, decision: list[Finding], tally: Tally, at: int) -> Refusal:
        goal, rate = tally.goal, tally.estimates[at]
        start = (
            f"The other goals hold at {self.job.rule.name_of(self.candidates[at].tolist())}, with a "
            f"{goal.constraint.risk.title} of about {rate:.1%}"
        )
        if rate < goal.constraint.level:
            return Refusal(
                "too-few-labels",
                f"Too few rows: {start.lower()}. But {tally.rows:,} rows show only that it is at most "
                f"{tally.bounds[at]:.1%}, and not {goal}. More target rows would help, and need no labels.",
            )
        start += f", and at most {tally.bounds[at]:.1%}"
        grid, served = decision[0].grid, self.job.served.scored
        hopeful = [each.useful & np.all([e.excess < 0 for e in each.evidence], axis=0) for each in decision]
        best = served.choose(grid, hopeful)
        if goal.key is None and best and (least := served.cost(grid[[best]])[0]) < goal.constraint.level:
            advice = (
                f"With endless labels it could fall to about {least:.1%}. So label more rows, add earlier "
                "periods with domain=, or audit the target."
            )
            return Refusal(
                "too-few-labels", f"Too few labels to narrow the band to {goal}. {start}. {advice}"
            )
        advice = "Raise the capacity, loosen a level, or improve the model."
        return Refusal("conflict", f"The constraints conflict with {goal}. {start}. {advice}")


def _described(decision: list[Finding]) -> Choice:
    """The choice, or after a refusal the one that came closest."""
    return tuple(sorted(closest(each) if each.chosen is None else each.chosen for each in decision))


def _along(risk: RiskResult, positions: Ints, at: int, passed: Bools) -> RiskResult:
    def curve(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(values[each] for each in positions)

    return replace(
        risk,
        position=at,
        estimates=curve(risk.estimates),
        bounds=curve(risk.bounds),
        passed=tuple(passed.tolist()),
    )
