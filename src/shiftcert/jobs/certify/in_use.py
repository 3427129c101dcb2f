"""A single threshold, such as the one in use today: whether it still holds, with a goal or without."""

import re
from dataclasses import replace

import numpy as np

from shiftcert.certificate import Certificate
from shiftcert.jobs.certify.metrics import NO_GOAL, goals_on
from shiftcert.records import Metric, Refusal, RiskResult
from shiftcert.settings import Settings

HEADLINE = {"fpr": 1, "recall": -1, "precision": -1}
"""The metrics that a verdict without a goal names, each with the direction in which it is worse."""
SEARCH = "To search for a threshold that holds, leave out thresholds= (--thresholds)."


def lacks_goal(settings: Settings) -> bool:
    """Whether a plain flag's threshold was given alone."""
    if settings.at_most or settings.at_least or settings.by or settings.rule or settings.thresholds is None:
        return False
    return (
        isinstance(settings.score, str)
        and "*" not in settings.score
        and np.asarray(settings.thresholds, dtype=object).size == 1
    )


def with_any_goal(settings: Settings) -> Settings:
    """The weights and the label model of a flag are the same for every goal.

    This one is out of reach, so nothing is said of a certified rule, and its drift margin suits every metric.
    """
    return replace(settings, at_least={"accuracy": NO_GOAL})


def without_goal(cert: Certificate) -> Certificate:
    """Keep the estimates, and drop what the stand-in goal gave."""
    settings = tuple(pair for pair in cert.provenance.settings if pair[0] != "at_least")
    advice = "To certify it, name a goal, as in at_most={'fpr': 0.05} (--at-most fpr=0.05)."
    return replace(
        cert,
        refusal=Refusal("no-goal", f"No goal was given. {_outlook(cert)} {advice}")
        if cert.metrics
        else cert.refusal,
        risks=(),
        chosen=(),
        drift=cert.drift and replace(cert.drift, sensitivity=()),
        shift=cert.shift and replace(cert.shift, naive=None),
        provenance=replace(cert.provenance, settings=settings),
    )


def _outlook(cert: Certificate) -> str:
    shown = [each for each in cert.metrics if each.name in HEADLINE]
    figures = ", ".join(
        f"{each.title} {each.estimate:.3g}" + ("" if each.source is None else f" (source: {each.source:.3g})")
        for each in shown
        if each.estimate is not None
    )
    text = f"At the threshold {cert.candidates[0]!r}, the estimates on the {cert.population} are: {figures}."
    if all(each.source is None for each in shown):
        return text
    if worse := " and ".join(each.title for each in shown if _is_worse(each)):
        return (
            f"{text} It does not hold up: even at the best end of the interval, it has a worse {worse} "
            "than on the source."
        )
    return f"{text} None of these is clearly worse than on the source, which does not show that it holds."


def _is_worse(metric: Metric) -> bool:
    sign = HEADLINE[metric.name]
    best = metric.low if sign > 0 else metric.high
    return best is not None and metric.source is not None and sign * (best - metric.source) > 0


def judged(cert: Certificate) -> Certificate:
    """A refusal of a single threshold says whether it fails, or only cannot be shown to hold."""
    if cert.refusal is None or not cert.one_candidate:
        return cert
    why, unproven = cert.refusal.message, "The given threshold cannot be shown to hold"
    doubtful = [risk for risk in cert.risks if risk.estimate is not None and _breaks(risk, risk.bound)]
    if cert.refusal.kind == "no-overlap" or not doubtful:
        return replace(cert, refusal=replace(cert.refusal, message=f"{unproven}. {why}"))
    if failing := next((risk for risk in doubtful if _breaks(risk, _best_end(cert, risk))), None):
        start = (
            f"The given threshold does not hold: {_standing(failing)} at best {_best_end(cert, failing):.3g}"
        )
    else:
        risk = next((each for each in doubtful if _breaks(each, each.estimate)), doubtful[0])
        start = f"{unproven}: {_standing(risk)} at worst {risk.bound:.3g}"
    if cert.refusal.kind != "too-few-labels":
        # The other reasons speak of the best of many candidates. Only their outlook on labels applies here.
        why = " ".join(each for each in re.split(r"(?<=\.) ", why) if "more labels" in each.lower())
    message = " ".join(filter(None, (f"{start}.", why.replace("That is", "The risk is"), SEARCH)))
    return replace(cert, refusal=replace(cert.refusal, message=message))


def _standing(risk: RiskResult) -> str:
    goal = risk.claim.replace(f"in group {risk.group}", f"in group {risk.group!r}")
    return f"the goal is {goal}, and the estimate is {risk.estimate:.3g},"


def _breaks(risk: RiskResult, value: float | None) -> bool:
    return value is not None and (value < risk.level if risk.at_least else value > risk.level)


def _best_end(cert: Certificate, risk: RiskResult) -> float | None:
    """The end of the interval that favours the threshold, if the risk is one of the metrics."""
    for metric in cert.metrics:
        for other, flip in goals_on(cert, metric.name):
            end = metric.high if risk.at_least != flip else metric.low
            if other is risk and end is not None:
                return 1 - end if flip else end
    return None
