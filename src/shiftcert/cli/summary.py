"""A certificate in words that need no statistics."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from shiftcert.cli.console import facts, percent, table, text
from shiftcert.cli.flags import in_shell_terms

if TYPE_CHECKING:
    from shiftcert.certificate import Certificate, Rows

Fact = tuple[str, str | tuple[str, ...]]

_GUARANTEES = {
    "finite-sample": "Finite-sample: it holds for any number of rows.",
    "asymptotic": "Asymptotic: it rests on an approximation, which the assumptions state.",
}


def summary(cert: Certificate) -> Iterator[RenderableType]:
    """The blocks of the summary, for `show`."""
    from shiftcert.report import words  # It loads NumPy, which --help must not wait for.

    for warning in cert.warnings:
        yield text(f"Warning. {in_shell_terms(warning)}", "bold yellow")
    if cert.reason is None:
        yield text(f"{words.status(cert)}. {cert.verdict}", "bold" if cert.warnings else "bold green")
        yield facts(_thresholds(cert))
    else:
        yield text(
            f"Nothing is certified. {in_shell_terms(cert.reason)}", "bold red" if cert.risks else "bold"
        )
    if cert.risks:
        yield _risks(cert, words.has_drift(cert))
    if cert.metrics and (cert.certified or cert.one_candidate):
        header, *rows = words.metric_rows(cert, percent)
        yield table(header, rows)
        yield text(words.about_intervals(cert), "dim")
    if cert.drift and any(at is not None for _, at in cert.drift.sensitivity):
        header, *rows = words.drift_rows(cert, _price_figure)
        yield table(header, rows)
    parts = (_price, _ignoring_the_shift, _positives, _features, _rows, _guarantee)
    yield facts(
        [
            *((name, value) for name, value in words.details(cert) if value),
            *(fact for part in parts for fact in part(cert)),
        ]
    )


def _thresholds(cert: Certificate) -> list[Fact]:
    return [
        ("Threshold" if group is None else f"Threshold for {group}", cert.rule.name_of(cert.candidates[at]))
        for group, at in cert.chosen
    ]


def _figure(cert: Certificate, value: float | None) -> str:
    """Built-in risks are shares. A user's own loss has its own scale."""
    return percent(value) if value is None or cert.rule.numeric else f"{value:.4g}"


def _risks(cert: Certificate, drifts: bool) -> RenderableType:
    header = (
        f"On the {cert.population}" if cert.certified or cert.one_candidate else "At the closest candidate",
        "Goal",
        "Estimate (no drift)" if drifts else "Estimate",
        f"With {100 * cert.confidence:g}% confidence",
    )
    rows = []
    for risk in cert.risks:
        side = "at least" if risk.at_least else "at most"
        name = risk.title if risk.group is None else f"{risk.title}, {risk.group}"
        level = f"{risk.level:g}" if not cert.rule.numeric else f"{100 * risk.level:g}%"
        bound = "unknown" if risk.bound is None else f"{side} {_figure(cert, risk.bound)}"
        rows.append((name, f"{side} {level}", _figure(cert, risk.estimate), bound))
    return table(header, rows)


def _price(cert: Certificate) -> Iterator[Fact]:
    """Prices are known for one threshold on all rows, and a user's own loss has none."""
    at = dict(cert.chosen).get(None)
    if at is None or not cert.rule.numeric:
        return
    known = [(price.name, value) for price in cert.prices if (value := price.values[at]) is not None]
    if parts := [f"{name} {_price_figure(name, value)}" for name, value in known]:
        yield "Price", f"{', '.join(parts).capitalize()}."


def _price_figure(name: str, value: float | None) -> str:
    return f"{value:.4g}" if value is not None and name.startswith("mean") else percent(value)


def _positives(cert: Certificate) -> Iterator[Fact]:
    from shiftcert.report import words

    if shares := words.positive_shares(cert):
        yield "Positives", tuple(f"{name}: {percent(value)}" for name, value in shares)


def _ignoring_the_shift(cert: Certificate) -> Iterator[Fact]:
    if cert.audit is not None:
        yield "Audit", cert.audit.description
    elif cert.shift is None:
        yield "Shift", "None was corrected, so this says nothing about another population."
    elif cert.one_candidate:
        return
    elif (at := cert.shift.naive) is not None:
        risks = [risk for risk in cert.risks if risk.group is None and risk.estimates[at] is not None]
        figures = " and ".join(f"{risk.title} about {_figure(cert, risk.estimates[at])}" for risk in risks)
        outcome = f", with {figures} on the target" if figures else ""
        yield "Ignoring the shift", f"Would have chosen {cert.rule.name_of(cert.candidates[at])}{outcome}."
    elif cert.shares_threshold:
        yield "Ignoring the shift", "Would have certified nothing."


def _features(cert: Certificate) -> Iterator[Fact]:
    if cert.shift is not None and (total := len(cert.provenance.features)):
        most = ", ".join(each.column for each in cert.shift.balance[:3])
        columns = "1 column describes" if total == 1 else f"{total:,} columns describe"
        yield "Features", f"{columns} the shift." + (f" It is largest in {most}." if most else "")


def _rows(cert: Certificate) -> Iterator[Fact]:
    def used(rows: Rows, role: str) -> str:
        return f"{rows.used:,} of {rows.total:,} {role} rows"

    source, target = cert.audit.source if cert.audit else cert.provenance.source, cert.provenance.target
    parts = [used(rows, role) for rows, role in ((source, "source"), (target, "target")) if rows]
    if parts:
        yield "Rows used", f"{', '.join(parts)}."
    if cert.shift is not None:
        worth = f"{cert.effective_sample_size:,.0f}"
        yield "Effective sample size", f"{worth}: the source is worth that many labelled target rows."
    if cert.shift is not None and target is not None:
        yield (
            "Not covered",
            f"{percent(cert.uncovered_share)} of the target lies where the source has no rows.",
        )


def _guarantee(cert: Certificate) -> Iterator[Fact]:
    yield "Guarantee" if cert.certified else "Test", f"{_GUARANTEES[cert.guarantee]} Method: {cert.method}."
    yield "Assumptions", cert.assumptions
