"""How likely an audit is to reach the same aim, if the labels have not drifted."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._random import stream
from shiftcert.jobs.audit.design import Planner, fit_forecasts
from shiftcert.jobs.audit.run import planning_rows, set_pilot_aside, source_rows
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.selection import Finding, examine
from shiftcert.jobs.plan.power import FUTURES, Laws, Projection, projection
from shiftcert.methods.audit.forecast import Forecast

BUDGETS = (50, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 10_000)


def true_risks(layout: Layout, findings: list[Finding], at: Ints, laws: Laws) -> list[Projection]:
    """Each goal's futures without the drift margin, which an audit does not pay.

    Rows that the source does not cover lie between the level and their worst, and mostly nearer the level.
    """
    if layout.shift.drift is not None:
        plain = replace(layout, shift=replace(layout.shift, drift=None))
        findings = [examine(plain, each.goals, each.procedure.delta) for each in findings]
    found = [
        projection(*pair, at, laws) for f in findings for pair in zip(f.problems, f.evidence, strict=True)
    ]
    return [replace(each, filling=each.uncovered * (1 - laws.hole_draws**2)) for each in found]


def audit_passes(layout: Layout, risks: list[Projection], at: Ints) -> Callable[[int], Bools]:
    """For a budget: in which futures an audit of the candidates `at` passes each, for every goal.

    The audit's own design gives its noise and its margin.
    """
    job, seed, truths = layout.job, layout.job.settings.seed, [each.truth() for each in risks]
    assert job.target is not None
    target = job.target
    noises = stream(seed, "future audits").standard_normal((len(truths), FUTURES, 1))
    rows, order = (
        source_rows(job.source, job.settings),
        stream(seed, "audit order").permutation(len(target.table)),
    )
    forecasts = fit_forecasts(
        job, job.source, rows, layout.grid, [Forecast()] * len(job.goals), on_target=False
    )

    @cache
    def passes(budget: int) -> Bools:
        tested, pilot = set_pilot_aside(order, budget, has_source=True)
        planned = planning_rows(job.source, rows, target, pilot)
        size, tunings = Planner(
            job, *planned, layout.grid, forecasts, budget, len(tested) // budget, False, at
        ).tuned()
        bounds: list[Floats] = [
            truth + noise * np.sqrt(each.variances / budget) / size + each.margins
            for truth, noise, each in zip(truths, noises, tunings, strict=True)
        ]
        return np.max(bounds, axis=0) <= 0

    return passes
