"""The page's sections about what the result rests on: the shift, the assumptions, and the inputs."""

from functools import partial
from typing import Any

from shiftcert.records import Balance, Result, Rows
from shiftcert.report import plots, words
from shiftcert.report.markup import Html, facts, figure, join, note, section, table, tag
from shiftcert.report.style import SIZE, rows_size
from shiftcert.report.svg import inline_svg
from shiftcert.report.words import number, percent

NOTABLE_DISTANCE = 0.1


def audit(cert: Result) -> Html | None:
    if cert.audit is None:
        return None
    return section(
        "The audit", tag("p", cert.audit.description, " Its id is ", tag("code", cert.audit.id), ".")
    )


def features(cert: Result) -> Html | None:
    if cert.audit is not None:
        return None
    if cert.shift is None:
        given = cert.provenance.target is not None
        why = (
            f"The method {cert.method!r} ignores the target." if given else "No target or weights were given."
        )
        limit = (
            "No shift was measured or corrected, so this page says nothing about risk in another population."
        )
        return section("What shifted", tag("p", f"{why} {limit}"))
    if not (balance := cert.shift.balance):
        return section(
            "What shifted", tag("p", "Balance was not measured: that needs features of target rows.")
        )
    rows = ([each.column, f"{each.before:.3f}", f"{each.after:.3f}"] for each in balance[:6])
    text = [
        tag("p", _balance_summary(balance, len(cert.provenance.features))),
        table(["Distance from the target", "Unweighted", "Weighted"], rows),
        note(
            "0 is alike and 1 is disjoint: Kolmogorov’s distance for numbers, total variation for "
            "categories. Sampling alone leaves some distance. Good balance in each feature does not prove "
            "the weights right."
        ),
    ]
    drawn = inline_svg(partial(plots.plot_balance, cert), "Balance of each feature", rows_size(len(balance)))
    return section("What shifted", text, figure(drawn))


def _balance_summary(balance: tuple[Balance, ...], total: int) -> str:
    start = f"The largest shift is in {balance[0].column}. "
    if total > len(balance):
        start += f"This section covers the {len(balance)} of {total:,} features that shifted most. "
    if remaining := [each.column for each in balance if each.after > NOTABLE_DISTANCE]:
        return f"{start}Weighting leaves a distance above {NOTABLE_DISTANCE:g} in {words.listing(remaining)}."
    return f"{start}The largest distance left after weighting is {max(each.after for each in balance):.3f}."


def weights(cert: Result) -> Html | None:
    if cert.shift is None:
        return None
    rows, effective = cert.provenance.source.used, cert.effective_sample_size
    part = "the covered part of the target" if cert.uncovered_share >= 0.01 else "the target"
    text = [
        tag(
            "p",
            "A weight says how much more common a row’s kind is in the target than in the source. "
            f"Uneven weights cost labels: these {rows:,} rows count about as much as {effective:,.0f} "
            f"drawn from {part}.",
        ),
        facts(
            [
                ("Weights", cert.shift.weights),
                ("Largest weight", number(cert.shift.largest_weight)),
                ("Effective sample size", f"{effective:,.0f} ({percent(effective / rows)} of the rows)"),
            ]
        ),
    ]
    drawn = inline_svg(partial(plots.plot_weights, cert), "Histogram of the weights", (SIZE[0], 2.3))
    return section("The weights", text, figure(drawn))


def overlap(cert: Result) -> Html | None:
    if cert.shift is None:
        return None
    if cert.provenance.target is None:
        text = "Overlap was not checked, since there are no target rows. It rests on the given weights."
    elif not cert.uncovered_share:
        text = (
            "No part of the target was found where the source has no rows. "
            "A check on samples can miss a part that is very small."
        )
    else:
        columns = cert.shift.uncovered_columns
        text = join(
            tag("b", words.sentence_case(percent(cert.uncovered_share))),
            " of the target lies where the source has no rows",
            f", set apart by {words.listing(columns, 10)}" if columns else None,
            ". No weight can reach those rows, so they count as the worst case. Labelling some would help.",
        )
    return section("Overlap", tag("p", text))


def assumptions(cert: Result) -> Html:
    kind = (
        "It is finite-sample: it holds at any number of rows"
        if cert.guarantee == "finite-sample"
        else "It is asymptotic: it becomes exact as the number of rows grows"
    )
    meaning = (
        f"Over fresh samples, the chance of certifying a {words.noun(cert)} that breaks a level is at most "
        f"{100 * (1 - cert.confidence):.10g}%. That is the guarantee. {kind}, provided that these hold."
    )
    start = (
        meaning if cert.certified else f"A certificate would have been {cert.guarantee}, and assumed these."
    )
    if not cert.risks:
        start = "The estimates and intervals rest on these."
    return section(
        "Assumptions", [tag("p", start), tag("ul", (tag("li", each) for each in cert.assumptions))]
    )


def reproduction(cert: Result) -> Html:
    origin = cert.provenance
    arguments = [_argument(name, value) for name, value in origin.settings if name != "seed"]
    pairs = [
        ("Software", f"shiftcert {origin.version}"),
        ("Method", cert.method),
        ("Seed", str(origin.seed)),
        ("Settings", tag("code", ", ".join(arguments))),
        ("Scores", words.listing(cert.rule.columns)),
        (
            "Label",
            origin.label
            + ("" if origin.positive is None else f", with the positive class {origin.positive}"),
        ),
        ("Features", words.listing(origin.features, 200)),
        ("Labelled target rows" if cert.audit else "Source", _input(origin.source)),
        ("Source", _input(cert.audit.source) if cert.audit and cert.audit.source else ""),
        ("Target", _input(origin.target) if origin.target else "none"),
    ]
    closing = note(
        "Other settings have their defaults. Each digest covers the values in the columns that were used."
    )
    return section("To reproduce it", [facts(pair for pair in pairs if pair[1]), closing])


def _argument(name: str, value: Any) -> str:
    if name in ("at_most", "at_least"):
        return f"{name}={{{', '.join(f'{risk!r}: {level!r}' for risk, level in value)}}}"
    return f"{name}={list(value) if isinstance(value, tuple) else value!r}"


def _input(rows: Rows) -> Html:
    part = f" of {rows.total:,}" if rows.total != rows.used else ""
    return join(f"{rows.used:,}{part} rows, SHA-256 ", tag("code", rows.digest))
