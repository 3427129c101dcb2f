"""Evidence from outside the certificate: a backtest, an audit and a monitor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

from shiftcert.errors import InputError
from shiftcert.records import Result
from shiftcert.records.backtest import Backtest
from shiftcert.records.identity import identity
from shiftcert.report import words
from shiftcert.report.backtest import plot_backtest
from shiftcert.report.markup import Html, figure, join, note, section, table, tag
from shiftcert.report.svg import inline_svg
from shiftcert.report.words import number, percent
from shiftcert.rules.risks import AT_MOST

CAPACITIES = {name for name, risk in AT_MOST.items() if risk.capacity}


@runtime_checkable
class Monitored(Protocol):
    """What the page reads of the result of `monitor`."""

    certificate: str
    risks: Sequence[Any]
    alarm: bool
    alarm_at: float
    verdict: str


@dataclass(frozen=True)
class FurtherEvidence:
    cert: Result
    backtest: Backtest | None
    audit: Result | None
    monitor: Monitored | None

    def __post_init__(self) -> None:
        for name, kind, wanted in (
            ("backtest", Backtest, "the result of shiftcert.backtest"),
            ("audit", Result, "the certificate of an audit, from audit.certify or shiftcert.load"),
            ("monitor", Monitored, "the result of shiftcert.monitor"),
        ):
            if (given := getattr(self, name)) is not None and not isinstance(given, kind):
                raise InputError(
                    f"{name} has type {type(given).__name__}. Give {wanted}. The command shiftcert report "
                    "takes saved files."
                )
        if self.audit is not None:
            if self.audit.audit is None:
                raise InputError("audit= (--audit) is a certificate, but not one from an audit.")
            if (self.audit.rule.kind, self.audit.rule.columns) != (
                self.cert.rule.kind,
                self.cert.rule.columns,
            ):
                raise InputError(
                    "The audit is about another kind of rule, or other scores, than the certificate."
                )
        if self.monitor is not None and (
            not self.cert.rule.numeric or self.monitor.certificate != identity(self.cert)
        ):
            raise InputError(
                "The monitor's state belongs to another certificate, so it says nothing of this one."
            )

    @property
    def refuted(self) -> bool:
        return self.monitor is not None and self.monitor.alarm

    def warnings(self) -> Iterator[str]:
        if self.refuted:
            yield "Monitoring raised an alarm: later labels refute this certificate. Do not rely on it."
        if self.audit is not None and self.cert.certified and (gap := self._unconfirmed()):
            yield f"The audit does not confirm this {words.noun(self.cert)}: {gap}."
        summaries = self.backtest.summaries if self.backtest else ()
        if any(row.method == self.cert.method and not row.holds for row in summaries):
            yield "In the backtest, this method was wrong more often than its confidence allows."

    def _unconfirmed(self) -> str | None:
        """Why the audit falls short of the claims that need labels, if it does."""
        assert self.audit is not None
        tested = {risk.claim for risk in self.audit.risks}
        needed = [risk.claim for risk in self.cert.risks if risk.name not in CAPACITIES]
        if lacking := [claim for claim in dict.fromkeys(needed) if claim not in tested]:
            return f"it did not test {words.series(lacking, 'or')}"
        if not self.audit.certified:
            return "it certified nothing"
        return None if self._audit_passed_here() else "it certified other thresholds, and not these"

    def _audit_passed_here(self) -> bool:
        """At this threshold, or at its neighbours on both sides."""
        cert, audit = self.cert, self.audit
        assert audit is not None
        for risk in audit.risks:
            own = cert.threshold if cert.shares_threshold else cert.threshold.get(risk.group)
            tested = list(zip(audit.candidates, risk.passed, strict=True))
            if (own, True) in tested:
                continue
            if not (cert.rule.numeric and isinstance(own, float)):
                return False
            below, above = (
                [pair for pair in tested if pair[0] <= own],
                [pair for pair in tested if pair[0] >= own],
            )
            if not (below and above and below[-1][1] and above[0][1]):
                return False
        return True

    def sections(self) -> Html:
        found = {"monitor": self._monitor(), "audit": self._audit(), "backtest": self._backtest()}
        lacking = [
            name for name, each in found.items() if each is None and not (name == "audit" and self.cert.audit)
        ]
        absent = None
        if lacking and self.cert.certified:
            names = words.series(lacking, "or")
            absent = section("Further evidence", tag("p", f"No {names} was given with this report."))
        return join(found.values(), absent)

    def _monitor(self) -> Html | None:
        if (state := self.monitor) is None:
            return None
        rows = (
            [risk.claim, f"{risk.rows:,}", number(risk.estimate), f"{risk.e_value:.3g}"]
            for risk in state.risks
        )
        header = [
            "Claim",
            "Rows that count",
            "Observed",
            f"Evidence against it (alarm at {state.alarm_at:.4g})",
        ]
        closing = note(
            "The monitor looks for a broken level in later labels. No alarm is no proof that a level holds."
        )
        verdict = tag("p", state.verdict, class_="broken" if state.alarm else None)
        return section("Evidence from monitoring", [verdict, table(header, rows), closing])

    def _audit(self) -> Html | None:
        if (audit := self.audit) is None or audit.audit is None:
            return None
        outcome = None
        if self.cert.certified:
            outcome = (
                "It agrees: this report’s threshold is among those that it certified, or between two "
                "neighbours of them."
                if not self._unconfirmed()
                else "It does not confirm all of this report’s claims at its threshold, which is no disproof."
            )
        text = [
            tag("p", audit.audit.description, " ", outcome and tag("b", outcome)),
            words.warnings(audit),
            tag("p", f"The audit’s own result: {audit.verdict}"),
            words.risk_table(audit, audit.risks),
        ]
        return section("Evidence from an audit", text)

    def _backtest(self) -> Html | None:
        if (result := self.backtest) is None:
            return None
        rows = (
            [
                row.method,
                f"{row.size:,}",
                tag("span", percent(row.violation_rate), class_=None if row.holds else "broken"),
                f"{percent(row.violation_low)} to {percent(row.violation_high)}",
                percent(row.certified),
            ]
            for row in result.summaries
        )
        start = (
            f"The certification was repeated on {result.summaries[0].draws:,} draws whose true risk is known "
            f"({words.listing(result.risks)}): {result.shift}. A method may be wrong in "
            f"{percent(1 - result.confidence)} of them."
        )
        text = [
            tag("p", start),
            table(["Method", "Size", "Wrong", "95% interval", "Certified"], rows),
            note(
                " ".join(
                    [*result.notes, "A backtest checks the procedure on other rows, not this threshold."]
                )
            ),
        ]
        drawn = inline_svg(partial(plot_backtest, result), "Share of wrong certificates in the backtest")
        return section("Evidence from a backtest", text, figure(drawn))
