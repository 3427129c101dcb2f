"""What would have been certified under other assumptions. None of it affects the decision."""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.selection import Finding, choice_of, examine
from shiftcert.methods import Evidence
from shiftcert.methods.ltt import LearnThenTest
from shiftcert.records import Drift
from shiftcert.rules import Choice
from shiftcert.settings import Settings
from shiftcert.shift import Shift
from shiftcert.weights import Weights
from shiftcert.weights.sampling import with_sampling

FACTORS = (1.0, 1.2, 1.4, 1.6, 1.8, 2.5)
"""The drift margins whose thresholds a certificate shows beside its own."""
MOST_GOALS = 20
"""With more constraints and groups than this, those are left out, since each repeats all the tests."""


@dataclass(frozen=True)
class Comparisons:
    """None stands for a refusal."""

    without_drift: list[list[Evidence]]
    """Each finding's evidence without the drift margin, which gives the estimates."""
    ignoring_shift: Choice | None = None
    sensitivity: tuple[tuple[float, Choice | None], ...] = ()

    @property
    def choices(self) -> list[Choice]:
        return list(filter(None, (self.ignoring_shift, *dict(self.sensitivity).values())))


def compare(layout: Layout, findings: list[Finding]) -> Comparisons:
    job, shift, first = layout.job, layout.shift, findings[0]
    layout = layout if first.grid is layout.grid else layout.changed(grid=first.grid)
    own = {shift.drift.factor if shift.drift else 1.0: findings}

    def under(factor: float) -> list[Finding]:
        if factor not in own:
            other = replace(
                layout, shift=replace(shift, drift=Drift(factor, "stated") if factor > 1 else None)
            )
            own[factor] = [examine(other, each.goals, each.procedure.delta) for each in findings]
        return own[factor]

    found = Comparisons([each.evidence for each in under(1.0)])
    if job.settings.per_group:
        return found
    if (shift.drift or shift.guarded) and len(job.goals) <= MOST_GOALS:
        factors = sorted({*FACTORS, *own})
        found = replace(found, sensitivity=tuple((each, choice_of(job, under(each))) for each in factors))
    return replace(found, ignoring_shift=_ignoring_shift(layout)) if shift.weights.corrects_shift else found


def _ignoring_shift(layout: Layout) -> Choice | None:
    job = layout.job
    weights = with_sampling(Weights(np.ones(len(job.source.table))), layout.shift.weights.sampling)
    plain = replace(job, settings=Settings(thresholds=job.settings.thresholds))
    naive = replace(layout, job=plain, shift=Shift(weights), method=LearnThenTest().given(weights))
    return choice_of(job, [examine(naive, goals, job.family_delta) for goals in job.families()])
