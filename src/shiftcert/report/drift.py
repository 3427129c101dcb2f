"""The page's section about the change in P(y | x) that the guarantee allows for."""

import math

from shiftcert.records import DomainMiss, Drift, Result
from shiftcert.report import words
from shiftcert.report.markup import Html, note, section, table, tag
from shiftcert.report.words import number

_NO_MARGIN = (
    "No drift is allowed for: rows that look alike must have the same label odds in the target as in the "
    "source. That cannot be checked without target labels. To leave room for it, certify again with drift=."
)
_ORIGINS = {
    "stated": "The user stated this factor.",
    "default": "This is the default factor, which was not measured on these data.",
    "measured": "This factor was measured from the source’s own periods or sites.",
}


def allowance(cert: Result) -> Html | None:
    if cert.drift is None:
        return section("Drift in the labels", tag("p", _NO_MARGIN)) if cert.shift else None
    text = [tag("p", _meaning(cert.drift, bool(cert.risks))), _sensitivity(cert, cert.drift)]
    return section("Drift in the labels", [text, _domains(cert.drift.domains)])


def _meaning(drift: Drift, tested: bool) -> str:
    if drift.factor == 1:
        return _NO_MARGIN
    text = (
        f"Drift is a change in the label’s odds for rows that look alike. This result allows each row’s odds "
        f"to move by a factor of up to {number(drift.factor)}, in the worst direction. "
        f"{_ORIGINS[drift.origin]} "
    )
    if drift.class_shares is not None and tested:
        text += (
            "The test also allows for a change in the classes’ shares, by a factor of "
            f"{number(drift.class_shares)} on the odds. "
        )
    return text + "Larger drift cannot be seen without target labels."


def _sensitivity(cert: Result, drift: Drift) -> list[Html] | None:
    if not drift.sensitivity:
        return None
    if all(at is None for _, at in drift.sensitivity):
        return [tag("p", "The margin is not to blame: nothing would be certified without it either.")]
    header, *rows = words.drift_rows(cert, lambda _, value: number(value))
    marked = (
        [tag("b", cell) for cell in row] if factor == drift.factor else row
        for row, (factor, _) in zip(rows, drift.sensitivity, strict=True)
    )
    closing = note(
        "The prices are estimates without drift. " * (len(header) > 2),
        "Only the row in force is part of this result.",
    )
    return [table(header, marked), closing]


def _domains(misses: tuple[DomainMiss, ...]) -> list[Html] | None:
    if not misses:
        return None
    rows = ([each.domain, f"{each.rows:,}", number(each.factor), _interval(each)] for each in misses)
    return [
        table(["Held out", "Rows", "Odds factor", "95% interval"], rows),
        note(
            "Each period or site was held out in turn, and its labels were predicted from the others. "
            "The factor is how far its odds were from that prediction: 1 is no drift."
        ),
    ]


def _interval(miss: DomainMiss) -> str:
    spread = math.exp(min(1.96 * miss.stderr, 700))
    return f"{number(miss.factor / spread)} to {number(miss.factor * spread)}"
