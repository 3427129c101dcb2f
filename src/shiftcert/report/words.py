"""Figures and phrases that the page, the notebook display and the plots share."""

import math
from collections.abc import Sequence
from typing import Any

from shiftcert.records import Result, RiskResult
from shiftcert.report import reading
from shiftcert.report.markup import Html, table, tag

MISSING = "–"
MARGINS = ("weight_margin", "label_margin")


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return MISSING
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def beside(value: float | None, level: float) -> str:
    """A figure with enough digits to show on which side of the level it lies."""
    if value is None or value == level:
        return number(value, 6)
    return number(value, min(max(3, 1 + math.ceil(math.log10(abs(value) / abs(value - level) + 1))), 6))


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{100 * share:.1f}".removesuffix(".0") + "%"


def candidate(value: Any) -> str:
    """In full: a rounded threshold is another threshold."""
    return value if isinstance(value, str) else repr(value)


def listing(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def noun(cert: Result) -> str:
    return "candidate" if not cert.rule.numeric else "threshold"


def measure(risk: RiskResult) -> str:
    return risk.title if risk.group is None else f"{risk.title} in group {risk.group}"


def constraint(risk: RiskResult) -> str:
    """The claim without its group."""
    return risk.claim.removesuffix(f" in group {risk.group}")


def status(cert: Result) -> str:
    if not cert.certified:
        return "Not certified"
    return "Certified, with warnings" if cert.warnings else "Certified"


def tone(cert: Result) -> str:
    """The CSS class that colours the verdict."""
    return "refused" if not cert.certified else "warned" if cert.warnings else "certified"


def warnings(cert: Result) -> Html | None:
    items = [tag("p", tag("b", "Warning. "), each) for each in cert.warnings]
    return tag("div", items, class_="warnings") if items else None


def has_margin(cert: Result) -> bool:
    return any(name in MARGINS for name, _ in cert.provenance.settings)


def headline(cert: Result) -> str:
    """The verdict, without a refusal's reason."""
    if not cert.certified:
        claims = " and ".join(map(constraint, reading.binding(cert)))
        groups = f", in every group of {cert.by}" if cert.by else ""
        return f"Nothing is certified: {claims} could not be shown on the {cert.population}{groups}."
    return cert.verdict


def risk_table(cert: Result, risks: Sequence[RiskResult]) -> Html:
    own = cert.certified and not cert.shares_threshold
    thresholds = cert.threshold

    def row(risk: RiskResult) -> list[str]:
        bound = beside(risk.bound, risk.level)
        fails = not cert.certified and (risk.bound is None or reading.slack(risk, risk.bound) < 0)
        return [
            risk.claim,
            *([candidate(thresholds[risk.group])] if own else []),
            beside(risk.estimate, risk.level),
            tag("span", bound, class_="broken") if fails else bound,
            "<0.001" if risk.p_value < 0.001 else number(risk.p_value),
        ]

    header = ["Constraint", *([noun(cert).title()] if own else []), "Estimate", "Bound", "p-value"]
    return table(header, map(row, risks))
