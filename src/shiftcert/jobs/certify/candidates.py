"""The candidates and the pilot rows. Whatever tunes a finite-sample test is kept from the rows it tests."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Floats
from shiftcert._random import some_rows, stream
from shiftcert.jobs.certify.job import Goal, Job
from shiftcert.methods import Evidence, Method, Problem, Split
from shiftcert.methods.evidence import worst_of
from shiftcert.rules import Losses
from shiftcert.rules.grid import check_size, default_grid
from shiftcert.shift import Shift
from shiftcert.shift.recalibration import Guesses, guess

PILOT_SHARE, PILOT_ROWS = 0.02, 1000
DRIFT_SHARE = 0.1
"""The pilot's share under a drift margin, which needs a recalibrated score."""
ORDERING_SHARE = 0.3
"""The share of the source that orders the candidates under selection="split"."""


@dataclass(frozen=True)
class Layout:
    """All that is fixed before anything is tested."""

    job: Job
    shift: Shift
    method: Method
    source_rows: Split
    target_rows: Split
    grid: Floats
    fits: dict[Hashable, Any] = field(default_factory=dict)
    """The label models and the drift's guesses, which goals and margins share."""

    def problems(self, goal: Goal, delta: float) -> list[Problem]:
        """The goal under each account of the shift."""
        job = self.job
        sides = [job.source, *([job.target] if job.target and self.method.weighted else [])]
        plain = tuple(job.plain_losses(side, goal, self.grid) for side in sides)
        key = goal.key if job.by_class else None, None if plain[0].two_class else goal.constraint

        def problem(adjusted: tuple[Losses, ...]) -> Problem:
            source, *target = (job.within_group(*each, goal) for each in zip(adjusted, sides, strict=True))
            return Problem(
                source=source,
                target=target[0] if target else None,
                source_rows=self.source_rows,
                target_rows=self.target_rows,
                candidates=len(self.grid),
                shift=self.shift,
                pair=job.pair,
                delta=delta,
                seed=job.settings.seed,
                plain=plain,
                models=self.fits,
                model_key=key,
                cache_terms=goal.key is None,
            )

        return [problem(each) for each in self.shift.scenarios(plain, self._guesses(plain, key))]

    def evidence(self, problems: list[Problem]) -> Evidence:
        return worst_of([self.method.evidence(problem) for problem in problems])

    def changed(self, **changes: Any) -> "Layout":
        """With other rows or candidates, which nothing fitted so far can serve."""
        return replace(self, fits={}, **changes)

    @property
    def class_shares(self) -> float | None:
        """The change in the classes' odds that was tested for, if the whole label has two classes."""
        guesses = self.fits.get(("guesses", (None, None)))
        return guesses.class_shares if guesses and self.shift.guarded and self.shift.drift else None

    def _guesses(self, plain: tuple[Losses, ...], key: Hashable) -> Guesses | None:
        if self.shift.drift is None:
            return None
        if ("guesses", key) not in self.fits:
            rows = self.source_rows.pilot if is_exact(self.shift, self.method) else self.source_rows.tested
            sampling = self.shift.weights.sampling
            self.fits["guesses", key] = guess(
                plain, rows, np.ones(len(self.job.source.table)) if sampling is None else sampling
            )
        return self.fits["guesses", key]


def is_exact(shift: Shift, method: Method) -> bool:
    """Whether the test is meant to hold in finite samples."""
    return shift.weights.exact and not method.asymptotic


def monotone_p_values(job: Job, shift: Shift, method: Method) -> bool:
    """Whether the p-values rise along the candidates for every sample, so that the grid cannot matter."""
    risks = all(goal.constraint.risk.monotone for goal in job.goals)
    return risks and method.monotone and not shift.weights.uncovered


def lay_out(job: Job, shift: Shift) -> Layout:
    """The pilot rows of each table, and the candidates. An asymptotic guarantee needs no pilot."""
    settings, method = job.settings, job.method.given(shift.weights)
    n_source, n_target = len(job.source.table), len(job.target.table) if job.target else 0
    grid = job.rule.fixed_grid(settings.thresholds)
    in_sequence = settings.selection in ("auto", "fixed-sequence", "root")
    exact = is_exact(shift, method)
    # A grid that was read off the tested rows could bias such a test.
    blind = exact and grid is None and not (in_sequence and monotone_p_values(job, shift, method))
    on_target = job.target is not None and job.method.weighted and not job.source.scored.landmarks_need_labels

    share = method.pilot_share or ORDERING_SHARE * (settings.selection == "split")
    for_grid = blind and not on_target
    for_drift = min(int(DRIFT_SHARE * n_source), PILOT_ROWS) if exact and shift.drift else 0
    pilot = (
        int(n_source * share)
        if share
        else _pilot_size(n_source, 20, 10) * (method.tunes_on_pilot or for_grid)
    )
    source = split_rows(
        n_source, min(max(pilot, int(for_grid), for_drift), n_source - 1), "source", settings.seed
    )
    target = split_rows(
        n_target, _pilot_size(n_target, 200, 5) * method.tunes_on_pilot, "target", settings.seed
    )
    if grid is None:
        grid = _default_grid(job, method.grid_size, source, target, blind, on_target)
    check_size(len(grid))
    return Layout(job, shift, method, source, target, grid)


def _pilot_size(n: int, fewest: int, parts: int) -> int:
    """At least `fewest` rows, unless that is more than one in `parts`."""
    return int(np.clip(PILOT_SHARE * n, min(fewest, n // parts), PILOT_ROWS))


def split_rows(n: int, pilot: int, role: str, seed: int) -> Split:
    tested = np.ones(n, dtype=bool)
    held = some_rows(n, pilot, stream(seed, f"{role} pilot"))
    tested[held] = False
    return Split(np.flatnonzero(tested), held)


def _default_grid(job: Job, size: int, source: Split, target: Split, blind: bool, on_target: bool) -> Floats:
    side, rows = (job.target, target) if job.target and on_target else (job.source, source)
    from_pilot = blind and len(rows.pilot) > 0
    landmarks = side.scored.landmarks(rows.pilot if from_pilot else rows.tested)
    # A single sequence loses nothing to further candidates. Several starts would be spent on them.
    filled = from_pilot or (blind and all(goal.constraint.risk.monotone for goal in job.goals))
    if on_target and not blind:
        landmarks = np.concatenate([landmarks, job.source.scored.landmarks(source.tested)])
    if len(landmarks) == 0:
        landmarks = np.array([0.0, 1.0])
    if not job.source.scored.landmarks_need_labels:
        return default_grid(landmarks, size, complete=not filled)
    # Rules whose loss is the miss itself have their answer in one tail of the landmarks.
    tail = min(3 * max(goal.constraint.alpha for goal in job.goals), 0.99)
    focus = (0.0, tail) if job.goals[0].constraint.risk.safe == "low" else (1 - tail, 1.0)
    return default_grid(landmarks, min(size, 800 if filled else 400), complete=not filled, focus=focus)
