"""The page's sections about a flag: its usual metrics, and how common the positive class is."""

from shiftcert.records import Result
from shiftcert.report import reading, words
from shiftcert.report.markup import Html, note, section, table, tag


def usual_metrics(cert: Result) -> Html | None:
    if not cert.metrics:
        return None
    at = reading.described(cert, cert.risks[0]) if cert.risks else 0
    which = "given" if cert.one_candidate else "certified" if cert.certified else "closest"
    start = (
        f"At the {which} threshold, {words.candidate(cert, at or 0)}{', over all groups' * bool(cert.by)}."
    )
    return section(
        "The usual metrics", [tag("p", start), words.metric_table(cert), note(words.about_intervals(cert))]
    )


def positives(cert: Result) -> Html | None:
    if cert.positives is None:
        return None
    rows = [(name, words.share(value)) for name, value in words.positive_shares(cert)]
    return section("The positive class", [table(["", "Share of rows"], rows), note(_advice(cert))])


def _advice(cert: Result) -> str | None:
    assert cert.positives is not None
    if cert.audit is not None:
        return "An audit may choose rows unevenly, so their plain share need not be the target’s."
    text = ""
    if cert.positives.by_class_shares is not None:
        text = (
            "The last two rows read the same scores in two "
            f"ways{', and the test allows for both' * bool(cert.risks)}. "
        )
    if "sample_weight" in dict(cert.provenance.settings):
        return f"{text}Compare the weighted share with the rate that you know from the source’s period."
    return (
        f"{text}If the source’s share is not the rate that you know from its period, its rows were sampled "
        "by class. Precision, accuracy and the weights then need sample_weight=."
    )
