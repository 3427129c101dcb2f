"""The usual metrics of a flag at the described threshold. None of them affects the decision."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.certificate import Certificate
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.selection import Finding
from shiftcert.jobs.certify.summaries import numbers
from shiftcert.jobs.certify.tallies import Tallies, label_model
from shiftcert.methods.confusion import upper_limit
from shiftcert.records import Metric, Positives, RiskResult
from shiftcert.records.parts import Numbers
from shiftcert.rules.risks import AT_LEAST, AT_MOST, BY_COUNT
from shiftcert.shift.drift import tilted
from shiftcert.weights.base import MOSTLY_UNCOVERED

Ratio = tuple[Floats, Floats]
"""What each cell of the confusion matrix counts for in a metric's numerator and denominator."""


def _ratio(name: str, at_least: bool) -> Ratio:
    risk = (AT_LEAST if at_least else AT_MOST)[name]
    loss, event = np.array([risk.loss, risk.event], dtype=float)
    return (1 - loss if at_least else loss) * event, event


METRICS: dict[str, tuple[str, Ratio]] = {
    "fpr": (AT_MOST["fpr"].title, _ratio("fpr", False)),
    **{
        name: (AT_LEAST[name].title, _ratio(name, True))
        for name in ("recall", "precision", "specificity", "npv", "accuracy")
    },
    "f1": ("F1 score", (np.array([[0.0, 0], [0, 2]]), np.array([[0.0, 1], [1, 2]]))),
    "flag_rate": (AT_MOST["flag_rate"].title, _ratio("flag_rate", False)),
}
NO_GOAL = 1 - 1e-9
"""The level of the goal that stands in where the user gave none. Its test says nothing of the metrics."""
PRICES = {"estimated recall": "recall", "flag rate": "flag_rate"}


def with_metrics(
    cert: Certificate, job: Job, findings: list[Finding], weights: Floats, layout: Layout | None
) -> Certificate:
    """Add the metrics and the share of positives, and give each quantity the same figure everywhere."""
    if job.goals[0].constraint.risk.rule != AT_MOST["fpr"].rule:
        return cert
    # A rule with several thresholds has no confusion matrix. Any one of them counts the positives.
    grid, at = findings[0].grid, (cert.risks[0].position or 0) * job.rule.has_recall
    tallies = Tallies(job, grid[at], weights, layout, label_model(layout) if layout else None)
    known = tallies.uncovered < MOSTLY_UNCOVERED
    curves = tallies.predicted(grid) if known else None
    cells = tallies.weighted.cells if curves is None else curves[..., at]
    cert = replace(cert, positives=_positives(tallies, cells if known else None))
    if not job.rule.has_recall:
        return cert
    if curves is not None:
        cert = _with_curves(cert, curves)
    cert = replace(
        cert,
        prices=tuple(
            replace(price, values=_curve_of_goal(cert, PRICES.get(price.name)) or price.values)
            for price in cert.prices
        ),
    )
    if job.settings.per_group or not known:
        return cert
    metrics = (_as_in_goals(_metric(name, cells, tallies, cert.confidence), cert) for name in METRICS)
    return replace(cert, metrics=tuple(metrics))


def _values(ratio: Ratio, cells: Floats) -> Numbers:
    """At one candidate, or along the last axis at all of them."""
    top, bottom = (each.ravel() @ cells.reshape(4, -1) for each in ratio)
    return numbers(np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 1e-12))


def _ratio_of(risk: RiskResult) -> Ratio | None:
    """None unless the risk is a ratio of the whole population's cells."""
    entry = (AT_LEAST if risk.at_least else AT_MOST).get(name := risk.name.removesuffix(BY_COUNT))
    return _ratio(name, risk.at_least) if entry and entry.title == risk.title and risk.group is None else None


def _with_curves(cert: Certificate, cells: Floats) -> Certificate:
    """The label model's estimates take the place of the tested ones, which are noisier."""

    def predicted(risk: RiskResult) -> RiskResult:
        if (ratio := _ratio_of(risk)) is None:
            return risk
        curve = _values(ratio, cells)
        return replace(risk, estimate=curve[risk.position or 0], estimates=curve, worst_case=False)

    recall = _values(METRICS["recall"][1], cells)
    prices = (
        replace(each, values=recall) if PRICES.get(each.name) == "recall" else each for each in cert.prices
    )
    return replace(cert, risks=tuple(map(predicted, cert.risks)), prices=tuple(prices))


def goals_on(cert: Certificate, name: str) -> Iterator[tuple[RiskResult, bool]]:
    """The risks that are this metric, or with True one minus it."""
    top, bottom = METRICS[name][1]
    for risk in cert.risks:
        if risk.level != NO_GOAL and (ratio := _ratio_of(risk)) and np.array_equal(ratio[1], bottom):
            yield from (
                (risk, flip)
                for flip in (False, True)
                if np.array_equal(ratio[0], bottom - top if flip else top)
            )


def _flipped(value: float | None, flip: bool) -> float | None:
    return 1 - value if flip and value is not None else value


def _curve_of_goal(cert: Certificate, name: str | None) -> Numbers | None:
    for risk, flip in goals_on(cert, name) if name else ():
        return tuple(_flipped(value, flip) for value in risk.estimates)
    return None


def _as_in_goals(metric: Metric, cert: Certificate) -> Metric:
    """A metric that has a goal takes its estimate, and on that side the test's own bound."""
    for risk, flip in goals_on(cert, metric.name):
        metric, bound = replace(metric, estimate=_flipped(risk.estimate, flip)), _flipped(risk.bound, flip)
        if bound is not None:
            metric = replace(metric, low=bound) if risk.at_least != flip else replace(metric, high=bound)
    if metric.estimate is None:
        return replace(metric, low=None, high=None)
    return replace(
        metric, low=min(metric.low or 0.0, metric.estimate), high=max(metric.high or 0.0, metric.estimate)
    )


def _metric(name: str, cells: Floats, tallies: Tallies, confidence: float) -> Metric:
    title, ratio = METRICS[name]
    (top, bottom), extremes, labelled = ratio, tallies.extremes, tallies.weighted
    if name == "flag_rate" and (served := tallies.served) is not None:
        cells, extremes, labelled = served.cells, ([served], [served]), served
    rest, high = (upper_limit(part, bottom, *extremes, labelled, confidence) for part in (bottom - top, top))
    source = None if tallies.source is None else _values(ratio, tallies.source.cells)[0]
    return Metric(name, title, _values(ratio, cells)[0], 1 - rest, high, source)


def _positives(tallies: Tallies, cells: Floats | None) -> Positives:
    def share(cells: Floats) -> float:
        return float(cells[:, 1].sum() / max(cells.sum(), 1e-300))

    own, change = (
        share((tallies.source or tallies.weighted).cells),
        tallies.layout and tallies.layout.class_shares,
    )
    return Positives(
        count=int(np.count_nonzero(tallies.job.source.scored.truth)),
        share=own,
        implied=share(cells) if cells is not None and tallies.source else None,
        by_class_shares=float(tilted(own, change)[0]) if change else None,
    )
