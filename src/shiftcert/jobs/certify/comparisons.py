"""What would have been certified under other assumptions. None of it affects the decision."""

from dataclasses import dataclass, replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.selection import examine
from shiftcert.methods.ltt import LearnThenTest
from shiftcert.settings import Settings
from shiftcert.shift import Shift
from shiftcert.weights import Weights


@dataclass(frozen=True)
class Comparisons:
    """Positions among the candidates, or None for a refusal."""

    ignoring_shift: int | None = None


def compare(layout: Layout, grid: Floats) -> Comparisons:
    job = layout.job
    if job.settings.per_group or not layout.shift.weights.corrects_shift:
        return Comparisons()
    plain = replace(job, settings=Settings(thresholds=job.settings.thresholds))
    unweighted = Shift(Weights(np.ones(len(job.source.table))))
    naive = replace(layout, job=plain, shift=unweighted, method=LearnThenTest(), grid=grid)
    return Comparisons(examine(naive, job.goals, job.settings.delta).chosen)
