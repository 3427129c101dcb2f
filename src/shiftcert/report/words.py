"""Figures and phrases that the page, the notebook display and the plots share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple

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


def share(value: float) -> str:
    return f"{number(100 * value)}%"


def candidate(cert: Result, at: int) -> str:
    """In full: a rounded threshold is another threshold."""
    value = cert.candidates[at]
    return cert.rule.name_of(value) if cert.rule.numeric or isinstance(value, str) else repr(value)


def listing(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def series(items: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def noun(cert: Result) -> str:
    return "rule" if reading.is_joint(cert) else "threshold" if cert.rule.numeric else "candidate"


def measure(risk: RiskResult) -> str:
    return risk.title if risk.group is None else f"{risk.title} in group {risk.group}"


def constraint(risk: RiskResult) -> str:
    """The claim without its group."""
    return risk.claim.removesuffix(f" in group {risk.group}")


def status(cert: Result) -> str:
    if not cert.certified:
        return "Not certified" if cert.risks else "Estimates only"
    count = len(cert.warnings)
    return f"Certified, with {count} warning{'s' * (count > 1)}" if count else "Certified"


def tone(cert: Result) -> str:
    """The CSS class that colours the verdict."""
    if cert.certified and not cert.warnings:
        return "certified"
    return "warned" if cert.certified or not cert.risks else "refused"


def assumption(cert: Result) -> str:
    """What is assumed about the shift, in a few words."""
    if cert.audit is not None:
        return "nothing about the shift"
    moves = [f"label odds drift by at most ×{cert.drift.factor:g}"] if cert.drift and has_drift(cert) else []
    if margin := dict(cert.provenance.settings).get("label_margin"):
        moves.append(f"label chances move by at most {margin:g}")
    if cert.shift is None:
        return " and ".join(["no shift in the features" if moves else "no shift at all", *moves])
    return " and ".join(moves) or "label odds do not drift"


def details(cert: Result) -> list[tuple[str, str | None]]:
    names = ("Model", "Version", "Owner", "Source dates", "Target dates", "Review date")
    return list(zip(names, astuple(cert.details), strict=True))


def about_intervals(cert: Result) -> str:
    """What the metrics' estimates and intervals allow for."""
    causes = ["sampling noise", *["any labels in the uncovered rows"] * (cert.uncovered_share > 0)]
    causes += [f"a drift of {cert.drift.factor:g}"] if cert.drift and has_drift(cert) else []
    text = (
        f"Each end of an interval holds with about {100 * cert.confidence:.10g}% confidence, and allows for "
        f"{series(causes, 'and')}. "
    )
    if has_drift(cert):
        text += "The estimates assume no drift. "
        text += "Neither allows for a change in class shares. " * bool(cert.drift and cert.drift.class_shares)
    elif cert.shift is not None:
        text += "Neither it nor the estimate allows for drift. "
    if cert.audit and cert.audit.labelled < cert.audit.asked:
        text += "Rows without a label are left out, except from a goal's figures. "
    if cert.value is not None:
        text += f"These metrics count rows, not {cert.value.column}. "
    if not cert.risks:
        return f"{text}Nothing is guaranteed."
    return f"{text}Where there is a goal, the end on its side is the test's own bound."


def positive_shares(cert: Result) -> list[tuple[str, float]]:
    if (found := cert.positives) is None:
        return []
    rows = cert.provenance.source.used
    shares = [
        (
            f"{'Audited rows' if cert.audit else 'Source'} ({found.count:,} of {rows:,} rows)",
            found.count / rows,
        )
    ]
    if cert.audit:
        shares.append(("Target, estimated from those rows", found.share))
    elif "sample_weight" in dict(cert.provenance.settings):
        shares.append(("Source, by its sample weights", found.share))
    implied = (
        ("Target, as its scores and features imply", found.implied),
        ("Target, if only the classes' shares had changed", found.by_class_shares),
    )
    return shares + [(name, value) for name, value in implied if value is not None]


def drift_rows(cert: Result, figure: Callable[[str, float | None], str]) -> list[list[str]]:
    """A header, and what each drift factor would certify, at what price."""
    assert cert.drift is not None
    prices = cert.prices if cert.rule.numeric and not cert.one_candidate else ()
    rows = [["Drift factor", sentence_case(noun(cert)), *(sentence_case(each.name) for each in prices)]]
    for factor, at in cert.drift.sensitivity:
        name = f"{factor:g}{' (no drift)' * (factor == 1)}{' (in force)' * (factor == cert.drift.factor)}"
        if cert.one_candidate:
            rows.append([name, "cannot be shown to hold" if at is None else "holds"])
        elif at is None:
            rows.append([name, "none certified", *[MISSING] * len(prices)])
        else:
            rows.append([name, candidate(cert, at), *(figure(each.name, each.values[at]) for each in prices)])
    return rows


def has_drift(cert: Result) -> bool:
    return cert.drift is not None and cert.drift.factor > 1


def warnings(cert: Result) -> Html | None:
    items = [tag("p", tag("b", "Warning. "), each) for each in cert.warnings]
    return tag("div", items, class_="warnings") if items else None


def has_margin(cert: Result) -> bool:
    return any(name in MARGINS for name, _ in cert.provenance.settings)


def headline(cert: Result) -> str:
    """The verdict, without a refusal's reason."""
    if not cert.risks:
        return f"Nothing is certified: the threshold {candidate(cert, 0)} was given without a goal."
    if not cert.certified:
        claims = " and ".join(map(constraint, reading.binding(cert)))
        groups = f", in every group of {cert.by}" if cert.by else ""
        given = f", at the {noun(cert)} {candidate(cert, 0)}" * cert.one_candidate
        return f"Nothing is certified: {claims} could not be shown on the {cert.population}{groups}{given}."
    return cert.verdict


def risk_table(cert: Result, risks: Sequence[RiskResult]) -> Html:
    own = cert.certified and not cert.shares_threshold
    chosen = dict(cert.chosen)

    def row(risk: RiskResult) -> list[str]:
        bound = beside(risk.bound, risk.level)
        fails = not cert.certified and (risk.bound is None or reading.slack(risk, risk.bound) < 0)
        return [
            risk.claim,
            *([candidate(cert, chosen[risk.group])] if own else []),
            beside(risk.estimate, risk.level),
            tag("span", bound, class_="broken") if fails else bound,
            "<0.001" if risk.p_value < 0.001 else number(risk.p_value),
        ]

    header = ["Goal", *([noun(cert).title()] if own else []), "Estimate", "Bound", "p-value"]
    return table(header, map(row, risks))


def metric_rows(cert: Result, figure: Callable[[float | None], str] = number) -> list[list[str]]:
    """A header, and each of the usual metrics."""
    compared = any(each.source is not None for each in cert.metrics)
    rows = [["Metric", *["On the source"] * compared, f"Estimate on the {cert.population}", "Interval"]]
    for each in cert.metrics:
        interval = MISSING if each.low is None else f"{figure(each.low)} to {figure(each.high)}"
        rows.append(
            [sentence_case(each.title), *[figure(each.source)] * compared, figure(each.estimate), interval]
        )
    return rows


def metric_table(cert: Result) -> Html:
    header, *rows = metric_rows(cert)
    return table(header, rows)
