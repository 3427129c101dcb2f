"""How many more labels reach a wanted threshold or recall."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Bools, Floats
from shiftcert.errors import InputError
from shiftcert.jobs.certify.candidates import Layout, lay_out
from shiftcert.jobs.certify.domains import with_measured_drift
from shiftcert.jobs.certify.reading import read_job
from shiftcert.jobs.certify.refusal import risk_curve
from shiftcert.jobs.certify.selection import Finding, examine, examine_all
from shiftcert.jobs.certify.weighing import assume_shift, with_options_of_fit
from shiftcert.jobs.plan.audits import BUDGETS, audit_passes, true_risks
from shiftcert.jobs.plan.objective import Aim, at_recall, at_threshold, check_aim
from shiftcert.jobs.plan.power import FUTURES, Laws, Projection, plausibility, projection
from shiftcert.settings import Settings
from shiftcert.weights import Weights

SHOWN = (0.25, 0.5, 1, 2, 4, 10, 30, 100)
SEARCHED = np.geomspace(0.01, 1000, 101)
"""Added labels, as multiples of the present ones."""
UNLIKELY = 0.2
"""The risk is called too high when its chance of being within the level is below this."""


@dataclass(frozen=True)
class Plan:
    """The chance of reaching an aim, against the number of labels added. It cannot be changed."""

    verdict: str
    rows: int
    """The labelled rows in hand."""
    rows_to_add: int | None
    """The fewest further labels that give the wanted probability. None if no number is likely to."""
    obstacle: str | None
    """If so, why: "risk-too-high", "too-close", "no-overlap" or "too-few-target-rows"."""
    probability: float
    ceiling: float
    """The probability with endless labels and the present target rows."""
    added: tuple[int, ...]
    probabilities: tuple[float, ...]
    audit_budget: int | None = None
    """The target labels with which an audit has the wanted probability. None if no number is likely to."""
    budgets: tuple[int, ...] = ()
    audit_probabilities: tuple[float, ...] = ()

    @property
    def rows_needed(self) -> int | None:
        """The labelled rows in all."""
        return None if self.rows_to_add is None else self.rows + self.rows_to_add

    @property
    def table(self) -> dict[str, NDArray[Any]]:
        """A row for each number of added labels. Any dataframe library's constructor takes it."""
        added = np.array(self.added)
        return {"added": added, "rows": self.rows + added, "probability": np.array(self.probabilities)}

    @property
    def audit_table(self) -> dict[str, NDArray[Any]]:
        """A row for each budget of an audit, up to the first that is enough."""
        return {"budget": np.array(self.budgets), "probability": np.array(self.audit_probabilities)}

    def __repr__(self) -> str:
        return f"<Plan: {self.verdict}>"


def plan(
    source: Any,
    target: Any = None,
    *,
    threshold: Any = None,
    recall: float | None = None,
    probability: float = 0.8,
    added: Sequence[int] | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Plan:
    """Predict how many more source labels `certify` needs to reach a threshold or a recall.

    The new rows are taken to come from the source's population and to join the present ones. The target
    rows stay the same. Give one aim: `threshold` or `recall`. With a target, the plan also says how many
    target labels an `audit` would need.

    Parameters
    ----------
    source, target
        As for `certify`.
    threshold
        The threshold that should be certified.
    recall
        The true target recall that the certified threshold should have, under a constraint such as `fpr`.
    probability
        The wanted chance of reaching the aim.
    added
        The numbers of further labels to show in the table.
    progress
        Hears a few words as each stage begins.
    **options
        The other keyword arguments of `certify`, such as `at_most`.

    Examples
    --------
    >>> rows = {"score": [i / 200 for i in range(200)], "label": [0] * 180 + [1] * 20}
    >>> plan(rows, at_most={"fpr": 0.05}, threshold=0.7).obstacle
    'risk-too-high'
    """
    tell, settings = progress or (lambda stage: None), with_options_of_fit(Settings.of(options))
    _check(probability, added)
    tell("Reading the tables")
    job = read_job(source, target, settings)
    check_aim(job, threshold, recall)

    tell("Checking overlap and weighing the source")
    shift = assume_shift(job)

    tell("Predicting the test")
    name = f"the threshold {threshold!r}" if recall is None else f"a recall of {recall:g}"
    name += f" by {job.value.column}" if job.value and recall is not None else ""
    return _plan(
        _prospect(with_measured_drift(lay_out(job, shift)), threshold, recall),
        shift.weights,
        name,
        float(probability),
        added,
    )


def _check(probability: float, added: Sequence[int] | None) -> None:
    if not isinstance(probability, Real) or not 0 < probability <= 0.99:
        raise InputError(
            f"probability is {probability!r}. It must be above 0 and at most 0.99: write 80% as 0.8."
        )
    counts = np.asarray([0] if added is None else added)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or (counts < 0).any():
        raise InputError(f"added is {added!r}. It must list whole numbers of labels, from 0 up.")


@dataclass(frozen=True)
class Prospect:
    """Every goal's projection at the aim's candidates."""

    aim: Aim
    findings: list[Finding]
    projections: list[Projection]
    now: Bools
    """The aim's candidates that are certified today."""
    layout: Layout

    @cached_property
    def prior(self) -> Floats:
        """Each future's weight. For a recall, the threshold is itself in doubt, so all count alike."""
        if not self.layout.shift.weights.corrects_shift or self.aim.met.ndim:
            return np.ones(FUTURES)
        return plausibility(np.max([each.used()[:, 0] for each in self.projections], axis=0))

    def chance(self, passes: Callable[[Projection], Bools]) -> float:
        """The share of futures in which some candidate meets the aim and passes for every goal."""
        return self.share(np.all(np.broadcast_arrays(*map(passes, self.projections)), axis=0))

    def share(self, passed: Bools) -> float:
        good = passed & self.aim.met & np.all([each.useful[self.aim.at] for each in self.findings], axis=0)
        good = np.broadcast_to(good, (FUTURES, len(self.aim.at)))
        return float(np.average(good.any(axis=-1), weights=self.prior))

    def after(self, factor: float) -> float:
        return self.chance(lambda each: self.now if factor == 1 else each.passes(factor))


def _prospect(layout: Layout, threshold: Any, recall: float | None) -> Prospect:
    job, settings, weights = layout.job, layout.job.settings, layout.shift.weights
    laws, findings = Laws(len(weights.source), settings.seed), examine_all(layout)
    layout = layout.changed(grid=findings[0].grid)
    if recall is not None:
        aim = at_recall(job, layout.grid, weights.source, recall, laws, findings[0].chosen)
        now = findings[0].passed[aim.at]
    elif not job.rule.numeric or (settings.thresholds is not None and settings.selection != "root"):
        aim = at_threshold(job, layout.grid, threshold)
        now = np.all([each.passed[aim.at] for each in findings], axis=0)
    else:
        # Today's answer is read off today's grid. A later one is finer, so the projection adds the threshold.
        today = at_threshold(job, layout.grid, np.clip(threshold, layout.grid[0], layout.grid[-1])).at
        now = np.all([each.passed[today] for each in findings], axis=0)
        layout = layout.changed(grid=np.union1d(layout.grid, [threshold]))
        aim = at_threshold(job, layout.grid, threshold)
        findings = [examine(layout, each.goals, each.procedure.delta) for each in findings]
    pairs = [pair for each in findings for pair in zip(each.problems, each.evidence, strict=True)]
    return Prospect(aim, findings, [projection(*pair, aim.at, laws) for pair in pairs], now, layout)


def _plan(prospect: Prospect, weights: Weights, aim: str, wanted: float, added: Sequence[int] | None) -> Plan:
    n = len(weights.source)

    def chance(more: int) -> float:
        return prospect.after(1 + more / n)

    ceiling, obstacle = prospect.after(np.inf), None
    more = next((count for count in [0, *_rounded(n * SEARCHED)] if chance(count) >= wanted), None)
    if more is None:
        obstacle, why = _obstacle(prospect, weights, wanted)
        verdict = (
            f"No number of labels from the source is likely enough to reach {aim}: with endless labels the "
            f"probability is {ceiling:.0%}. {why}"
        )
    elif more == 0:
        sure = "" if prospect.aim.met.ndim == 0 else f", with probability {chance(0):.0%}"
        verdict = f"The {n:,} labelled rows already reach {aim}{sure}."
    else:
        verdict = (
            f"About {more:,} more labels, {n + more:,} in all, reach {aim} with probability {wanted:.0%}."
        )
    shown = sorted({0, more or 0, *_rounded(n * np.array(SHOWN))}) if added is None else list(map(int, added))
    found = Plan(verdict, n, more, obstacle, wanted, ceiling, tuple(shown), tuple(map(chance, shown)))
    return found if more == 0 else _with_audits(found, prospect)


def _with_audits(plan: Plan, prospect: Prospect) -> Plan:
    """The other way to spend labels. The search stops at the first budget that is enough."""
    layout, laws = prospect.layout, prospect.projections[0].laws
    if layout.job.target is None or not layout.shift.weights.corrects_shift:
        return plan
    prospect = replace(prospect, projections=true_risks(layout, prospect.findings, prospect.aim.at, laws))
    passes, chances = audit_passes(layout, prospect.projections, prospect.aim.at), {}
    for budget in (each for each in BUDGETS if each <= len(layout.job.target.table)):
        chances[budget] = prospect.share(passes(budget))
        if chances[budget] >= plan.probability:
            advice = (
                f" An audit of about {budget:,} target rows would reach it with probability "
                f"{plan.probability:.0%} unless the labels have drifted, and assumes nothing about the shift."
            )
            plan = replace(plan, audit_budget=budget, verdict=plan.verdict + advice)
            break
    return replace(plan, budgets=tuple(chances), audit_probabilities=tuple(chances.values()))


def _rounded(counts: Floats) -> list[int]:
    """To two significant digits, in order and without repeats."""
    return sorted({int(float(f"{count:.2g}")) for count in np.ceil(counts)})


def _obstacle(prospect: Prospect, weights: Weights, wanted: float) -> tuple[str, str]:
    within = prospect.chance(lambda each: each.holds())
    covered = prospect.chance(lambda each: each.holds(covered=True))
    if covered >= min(wanted, 0.5) and covered > within + 0.1:
        where = f", set apart by {' and '.join(map(repr, weights.columns[:5]))}" if weights.columns else ""
        return "no-overlap", (
            f"Overlap is missing: {round(100 * weights.uncovered, 1):g}% of the target lies where the "
            f"source has no rows{where}. Label rows from there, not more of the same."
        )
    # The target is to blame if more of it would do, or if its noise is most of the doubt.
    excuse = 0 if within >= wanted else 1
    noisy = any(each.target_variance.sum() > excuse * each.variance.sum() for each in prospect.projections)
    if noisy and within >= min(wanted, UNLIKELY):
        return "too-few-target-rows", (
            f"The target sample is the limit: with more unlabelled rows too, it could rise to {within:.0%}."
        )
    if within < UNLIKELY:
        return (
            "risk-too-high",
            f"The risk there looks too high{_worst(prospect)}. Aim lower, or improve the model.",
        )
    return "too-close", (
        f"These rows cannot tell if the risk there is low enough{_worst(prospect)}. Aim lower, or add "
        "some labels and plan again."
    )


def _worst(prospect: Prospect) -> str:
    """The estimate for the most doubtful goal, at the safest candidate that likely meets the aim."""
    aim = prospect.aim
    likely = np.flatnonzero(np.atleast_2d(aim.met).mean(axis=0) >= 0.5)
    place = likely[-1] if len(likely) else 0
    pairs = [pair for each in prospect.findings for pair in zip(each.goals, each.evidence, strict=True)]
    goal, evidence = pairs[np.argmin([each.holds()[:, place].mean() for each in prospect.projections])]
    value = goal.constraint.mirror(risk_curve(goal, evidence.excess, evidence.mass)[aim.at[place]])
    return "" if np.isnan(value) else f" (about {value:.3g}, against {goal})"
