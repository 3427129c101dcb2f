"""The page's first and last parts: the verdict, and the place to sign it."""

from shiftcert.records import Result
from shiftcert.report import reading, words
from shiftcert.report.markup import Html, facts, note, section, table, tag

ROLES = ("Model owner", "Independent reviewer", "Approver")
DECISIONS = ("Approved", "Approved with conditions", "Not approved")


def header(cert: Result, status: str, tone: str) -> Html:
    given = [pair for pair in words.details(cert) if pair[1]]
    return tag(
        "header",
        tag("div", tag("b", status), " shiftcert report", class_="status"),
        facts(given, "details") if given else None,
        words.warnings(cert),
        _verdict(cert),
        tag("p", cert.reason) if cert.reason else None,
        facts(_key_figures(cert), "tiles"),
        class_=tone,
    )


def _verdict(cert: Result) -> list[Html]:
    """A rule with several thresholds is too long to share a heading with its guarantee."""
    if not (cert.certified and reading.is_joint(cert)):
        return [tag("h1", words.headline(cert))]
    rule, _, guarantee = cert.verdict.partition(f": {cert.risks[0].title}")
    return [
        tag("h1", f"{rule}."),
        tag("p", words.sentence_case(cert.risks[0].title), guarantee, class_="lead"),
    ]


def _key_figures(cert: Result) -> list[tuple[str, str]]:
    found = [("Confidence", f"{100 * cert.confidence:.10g}%"), ("Assumes", words.assumption(cert))]
    if cert.certified:
        found.append(("Guarantee", cert.guarantee))
    at = reading.described(cert, cert.risks[0]) if cert.certified and cert.shares_threshold else None
    if at is not None and cert.rule.numeric:
        price = cert.prices[-1 if cert.rule.has_recall else 0]
        found.append((words.sentence_case(price.name), words.number(price.values[at])))
    found.append(("Labelled rows", f"{cert.provenance.source.used:,}"))
    if cert.refusal and cert.refusal.rows_needed:
        found.append(("Labelled rows needed", f"about {cert.refusal.rows_needed:,}"))
    if cert.shift:
        found.append(("Effective rows", f"{cert.effective_sample_size:,.0f}"))
    if cert.uncovered_share:
        found.append(("Target not covered", words.percent(cert.uncovered_share)))
    return found


def sign_off(cert: Result, status: str) -> Html:
    """It repeats what is signed, since it may be printed on a sheet of its own."""
    record = [
        (name, value or tag("span", "not given", class_="absent")) for name, value in words.details(cert)
    ]
    names = (cert.details.owner, None, None)
    signatures = table(
        ["Role", "Name", "Signature", "Date"],
        ([*pair, None, None] for pair in zip(ROLES, names, strict=True)),
    )
    choices = [tag("span", each, class_="choice") for each in DECISIONS]
    return section(
        "Sign-off",
        [
            facts([("Result", [tag("b", f"{status}. "), words.headline(cert)]), *record]),
            note("The names and dates are as the user gave them. They were not checked against the data."),
            facts([("Decision", choices), ("Conditions", None)], "facts form"),
            tag("div", signatures, class_="signatures"),
        ],
    )
