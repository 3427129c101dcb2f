"""What a certificate implies: which risk binds, which candidate its figures describe, and where to look."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.records import Result, RiskResult

FEW_CANDIDATES = 12
MOST_POINTS = 400


def tightest_first(risks: Iterable[RiskResult]) -> list[RiskResult]:
    """By how far the bound is past the level, or how little short of it. No bound at all is worst."""
    return sorted(risks, key=lambda risk: -np.inf if risk.bound is None else slack(risk, risk.bound))


def slack(risk: RiskResult, value: Any) -> Any:
    """How far the value lies on the good side of the level."""
    return value - risk.level if risk.at_least else risk.level - value


def constraints(cert: Result) -> list[list[RiskResult]]:
    """For each constraint, its result in each group, the tightest first."""
    found: dict[tuple[str, bool, float], list[RiskResult]] = {}
    for risk in cert.risks:
        found.setdefault((risk.name, risk.at_least, risk.level), []).append(risk)
    return [tightest_first(risks) for risks in found.values()]


def binding(cert: Result) -> list[RiskResult]:
    """For each constraint, its result in the tightest group."""
    return [risks[0] for risks in constraints(cert)]


def described(cert: Result, risk: RiskResult) -> int | None:
    """The position of the candidate that a risk's figures describe: the certified one, or the closest."""
    if cert.certified:
        return dict(cert.chosen)[None if cert.shares_threshold else risk.group]
    if risk.position is not None:
        return risk.position if any(each is not None for each in risk.estimates) else None
    peers = [each for each in cert.risks if cert.shares_threshold or each.group == risk.group]
    if all(each.estimate is None for each in peers):
        return None
    places: Iterable[int] = range(len(cert.candidates))
    for each in peers:
        places = [at for at in places if (each.estimates[at], each.bounds[at]) == (each.estimate, each.bound)]
    return next(iter(places), None)


def naive(cert: Result) -> int | None:
    return cert.shift.naive if cert.shift else None


def worst_at(risks: Sequence[RiskResult], at: int) -> tuple[RiskResult, float] | None:
    """The group whose estimate is worst at a candidate, with that estimate."""
    known = [(risk, value) for risk in risks if (value := risk.estimates[at]) is not None]
    return min(known, key=lambda pair: slack(*pair), default=None)


def is_joint(cert: Result) -> bool:
    """Whether a candidate holds several thresholds. The candidates then run along a falling price."""
    return len(cert.rule.threshold_names) > 1


def is_listed(cert: Result) -> bool:
    """Whether the candidates stand side by side under their names, rather than on a number line."""
    few = len(cert.candidates) <= FEW_CANDIDATES
    return (
        not cert.rule.numeric or len(cert.candidates) == 1 or (few and bool(np.isinf(cert.candidates).any()))
    )


def abscissae(cert: Result) -> Floats:
    if is_listed(cert):
        return np.arange(len(cert.candidates), dtype=float)
    return np.array(cert.prices[0].values if is_joint(cert) else cert.candidates, dtype=float)


def window(cert: Result, risks: Sequence[RiskResult]) -> Ints:
    """The candidates to draw: around the answer, the naive choice, and where the risk crosses its level."""
    x = -abscissae(cert) if is_joint(cert) else abscissae(cert)
    finite = np.flatnonzero(np.isfinite(x))
    if len(finite) <= FEW_CANDIDATES:
        return finite
    marks = [naive(cert), *(at for risk in risks for at in _landmarks(cert, risk, finite))]
    kept = np.intersect1d([at for at in marks if at is not None], finite).astype(np.intp)
    if len(kept) > 1:
        # Candidates are spaced unevenly, so the room around the marks is limited in number and in length.
        low, high = kept[0], kept[-1]
        count, length = high - low, 0.4 * (x[high] - x[low])
        first = min(max(low - count, np.searchsorted(x, x[low] - length)), low - 1)
        last = max(min(high + count, np.searchsorted(x, x[high] + length) - 1), high + 1)
        finite = finite[(first <= finite) & (finite <= last)]
    return np.union1d(finite[np.linspace(0, len(finite) - 1, MOST_POINTS).astype(np.intp)], kept)


def _landmarks(cert: Result, risk: RiskResult, finite: Ints) -> list[int]:
    """The described candidate, the nearest that meets the level, and the nearest that plainly breaks it."""
    at = described(cert, risk)
    if at is None or risk.estimate is None or risk.bound is None:
        return [finite[0], finite[-1]]
    room = slack(risk, np.array(risk.estimates, dtype=float)[finite])
    scale = np.ptp(room[~np.isnan(room)]) if not cert.rule.numeric else min(risk.level, 1 - risk.level)
    reach = max(0.4 * scale, min(abs(risk.bound - risk.estimate), scale))
    sides = finite[room >= 0], finite[room < -reach]
    if not all(map(len, sides)):
        # Nothing stands out, so show the whole curve, up to where it goes flat.
        steps = np.flatnonzero(np.abs(np.diff(room)) > 1e-9)
        return [at, *finite[steps[[0, -1]] if len(steps) else [0, -1]]]
    return [at, *(side[np.abs(side - at).argmin()] for side in sides)]
