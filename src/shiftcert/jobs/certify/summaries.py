"""The estimates that a certificate reports beside its decision. None of them affects the decision."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from shiftcert._arrays import Floats
from shiftcert._random import some_rows, stream
from shiftcert.data import shared_features
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.refusal import closest, risk_curve
from shiftcert.jobs.certify.selection import Finding
from shiftcert.methods import Evidence, Problem
from shiftcert.methods.sample import Sample
from shiftcert.records import Balance, Price, RiskResult, Shift
from shiftcert.records.parts import Numbers
from shiftcert.weights import Weights
from shiftcert.weights.pair import Pair

SAMPLED_ROWS = 4000
SHOWN_FEATURES = 20


def numbers(values: Floats) -> Numbers:
    return tuple(np.where(np.isnan(values), np.array(None), values).tolist())


def risk_results(finding: Finding, estimates: list[Evidence]) -> list[RiskResult]:
    at = closest(finding) if finding.chosen is None else finding.chosen
    return [_risk_result(finding, index, each, at) for index, each in enumerate(estimates)]


def without_estimate(risk: RiskResult) -> RiskResult:
    blank = (None,) * len(risk.estimates)
    return replace(risk, estimate=None, bound=None, estimates=blank, bounds=blank)


def _risk_result(finding: Finding, index: int, plain: Evidence, at: int) -> RiskResult:
    goal, evidence, delta = finding.goals[index], finding.evidence[index], finding.procedure.delta
    constraint, certified = goal.constraint, finding.chosen is not None
    problem = finding.problems[index] if finding.problems and certified else None
    # The search for a bound errs upward, and the test has already shown that it is not above zero.
    most = 0.0 if certified else np.inf
    upper = min(evidence.upper(at, delta), most)
    band = evidence.excess - ndtri(delta) * evidence.stderr
    band += max(upper - band[at], 0)
    band[at] = upper
    # The data chose this candidate, so its reported bound is one that holds at all of them (Bonferroni).
    joint, level = upper, delta / len(finding.grid)
    if level < delta:
        surely_above = evidence.excess[at] - ndtri(level) * evidence.stderr[at] >= most
        joint = most if surely_above else min(evidence.upper(at, level), most)
    estimates = numbers(constraint.mirror(risk_curve(goal, plain.excess, plain.mass)))
    bounds = numbers(constraint.mirror(risk_curve(goal, band, evidence.mass)))
    [bound] = numbers(constraint.mirror(risk_curve(goal, np.array([joint]), evidence.mass[[at]])))
    return RiskResult(
        name=constraint.name,
        title=constraint.risk.title,
        group=goal.group,
        level=float(constraint.level),
        at_least=constraint.at_least,
        estimate=estimates[at],
        bound=bound,
        p_value=float(evidence.p_values.exact(np.array([at]))[0]),
        weight_margin=_weight_margin(problem, evidence, at, upper) if problem else None,
        label_margin=_label_margin(problem, at, upper) if problem else None,
        estimates=estimates,
        bounds=bounds,
        passed=tuple(finding.passed.tolist()),
        position=at,
    )


def _weight_margin(problem: Problem, evidence: Evidence, at: int, upper: float) -> float | None:
    """Solve for the Γ that lifts the bound to zero: the positive terms and the test's width grow by Γ,
    and the negative terms shrink by it.
    """
    if not problem.weights.corrects_shift:
        return None
    terms = evidence.samples["source"].values(np.array([at]))[0]
    positive = np.maximum(terms, 0).mean()
    rising, falling = positive + max(upper - evidence.excess[at], 1e-12), positive - terms.mean()
    rest = upper - rising + falling
    root = (np.sqrt(rest**2 + 4 * rising * falling) - rest) / (2 * rising)
    return float(problem.shift.weight_margin * max(root, 1))


def _label_margin(problem: Problem, at: int, upper: float) -> float:
    """A change ε in P(y | x) adds ε times the target mean of z's spread."""
    losses, weights = problem.source, problem.weights.source
    spread = Sample(
        lambda rows, at: (weights[rows] * losses.spread(rows, at), 1.0), problem.source_rows.tested, 1
    )
    mean = spread.values(np.array([at])).mean()
    return float(min(problem.shift.label_margin + (-upper / mean if mean > 0 else 1), 1))


def prices(job: Job, weights: Floats, grid: Floats) -> tuple[Price, ...]:
    """The rule's own price, on the target's rows if there are any, and for flags the weighted recall."""
    found = [Price(job.rule.price, numbers((job.target or job.source).scored.cost(grid)))]
    if job.rule.has_recall and (recall := job.source.scored.recall(grid, weights)) is not None:
        found.append(Price("estimated recall", numbers(recall)))
    return tuple(found)


def shift(job: Job, weights: Weights, naive: int | None) -> Shift | None:
    if not weights.corrects_shift:
        return None
    counts, edges = np.histogram(weights.source, bins=40, range=(0, weights.source.max()))
    return Shift(
        weights=weights.origin,
        uncovered_columns=weights.columns if weights.uncovered else (),
        largest_weight=float(edges[-1]),
        weight_edges=tuple(edges.tolist()),
        weight_counts=tuple(counts.tolist()),
        balance=() if job.pair is None else _balance(job.pair, weights.source),
        naive=naive,
    )


def _balance(pair: Pair, weights: Floats) -> tuple[Balance, ...]:
    """Kolmogorov's distance for numbers, and total variation for categories."""
    rng = stream(pair.seed, "balance")
    source, target = (some_rows(len(table), SAMPLED_ROWS, rng) for table in (pair.source, pair.target))
    features = shared_features(pair.source, pair.target, pair.names, source, target)
    masses = [
        np.append(each / (each.sum() or 1), np.full(len(target), -1 / len(target)))
        for each in (pair.sampling[source], weights[source])
    ]
    found = []
    for name, values, levels in zip(features.names, features.values.T, features.levels, strict=True):
        ranks = np.unique(values, return_inverse=True)[1]
        gaps = [np.bincount(ranks, mass) for mass in masses]
        before, after = (np.abs(gap).sum() / 2 if levels else np.abs(gap.cumsum()).max() for gap in gaps)
        found.append(Balance(name, float(before), float(after)))
    return tuple(sorted(found, key=lambda each: -each.before)[:SHOWN_FEATURES])
