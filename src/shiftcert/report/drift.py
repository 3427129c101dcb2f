"""The page's section about the change in P(y | x) that the guarantee allows for."""

import math

from shiftcert.records import DomainMiss, Drift, Result
from shiftcert.report import words
from shiftcert.report.markup import Html, note, section, table, tag
from shiftcert.report.words import number

_ORIGINS = {
    "stated": "You stated this factor.",
    "default": "This is the default factor, which was not measured on your data.",
    "measured": "This factor was measured from the source’s own periods or sites.",
}


def allowance(cert: Result) -> Html | None:
    if cert.drift is None:
        return None
    text = [tag("p", _meaning(cert.drift)), _sensitivity(cert, cert.drift)]
    return section("Drift in the labels", text, _domains(cert.drift.domains))


def _meaning(drift: Drift) -> str:
    text = (
        f"The test allows each row’s label odds to differ in the target by a factor of up to "
        f"{number(drift.factor)}. {_ORIGINS[drift.origin]} "
    )
    if drift.class_shares is not None:
        text += (
            "The rule was also tested under a change in class shares, by a factor of "
            f"{number(drift.class_shares)} on the odds. "
        )
    return text + "Larger drift cannot be seen without target labels."


def _sensitivity(cert: Result, drift: Drift) -> Html | None:
    rows = [
        [number(factor), "none" if at is None else words.candidate(cert.candidates[at])]
        for factor, at in drift.sensitivity
    ]
    return table(["With a factor of", f"The {words.noun(cert)} would be"], rows) if rows else None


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
