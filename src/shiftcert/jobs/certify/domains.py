"""Predict each of the source's domains from the others, and set the drift margin by the misses."""

from dataclasses import replace

import numpy as np

from shiftcert._random import some_rows, stream
from shiftcert.data import Categories
from shiftcert.errors import InputError
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.methods import Problem
from shiftcert.methods.label_model import Baseline, reference_candidate
from shiftcert.records import DomainMiss, Drift
from shiftcert.shift.domains import domain_miss, measured_factor
from shiftcert.weights.design import Design
from shiftcert.weights.learner import Task, fit, predict
from shiftcert.weights.logistic import expit
from shiftcert.weights.pair import TRAINING_ROWS

FOLDS = 6
"""More domains than this are held out a few at a time."""
MAX_DOMAINS = 200


def with_measured_drift(layout: Layout) -> Layout:
    """The widest margin that any of the constraints calls for. Without `domain`, nothing changes."""
    job, default = layout.job, layout.shift.drift
    if job.settings.domain is None or default is None:
        return layout
    source = job.source.table
    domains = source.categories(source.require(job.settings.domain, "domain"))
    if not 2 <= len(domains.levels) <= MAX_DOMAINS:
        raise InputError(
            f"domain={job.settings.domain!r} has {len(domains.levels):,} different values in the source. It "
            f"needs from 2 to {MAX_DOMAINS} periods or sites, such as months."
        )
    design = job.pair.design if job.pair else Design.of(source, source.take(slice(0)), job.rule.columns)
    found = []
    for goal in {goal.constraint: replace(goal, key=None, group=None) for goal in job.goals}.values():
        misses = _misses(layout.problems(goal, job.settings.delta)[0], design, domains)
        found.append(
            Drift(measured_factor(misses, default.factor, job.settings.delta), "measured", domains=misses)
        )
    return replace(layout, shift=replace(layout.shift, drift=max(found, key=lambda drift: drift.factor)))


def _misses(problem: Problem, design: Design, domains: Categories) -> tuple[DomainMiss, ...]:
    n, losses = problem.sizes[0], problem.plain[0]
    rows = some_rows(n, TRAINING_ROWS, stream(problem.seed, "domains"))
    baseline, sampling = Baseline(problem, rows), problem.weights.sampling
    rows, at = baseline.rows, np.array([reference_candidate(problem, rows)])
    weights = np.ones(len(rows)) if sampling is None else sampling[rows]
    task, codes = Task(design, rows, baseline.response, weights, [baseline.log_odds()]), domains.codes[rows]
    chance = np.empty(len(rows))
    for fold in np.unique(codes % FOLDS):
        held_out = codes % FOLDS == fold
        chance[held_out] = expit(predict(fit(task.within(~held_out)), rows[held_out]).sum(axis=0))
    slope = weights * np.broadcast_to(losses.slope(rows, at), (1, len(rows)))[0]
    return tuple(
        domain_miss(name, baseline.response[own], chance[own], slope[own])
        for code, name in enumerate(domains.spellings)
        if (own := codes == code).any()
    )
