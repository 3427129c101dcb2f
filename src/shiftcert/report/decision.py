"""The page's sections about the decision: the risk, the groups, ignoring the shift, and the price."""

from collections.abc import Iterator
from functools import partial

from shiftcert.records import Result, RiskResult
from shiftcert.report import plots, reading, words
from shiftcert.report.markup import Html, figure, join, note, section, table, tag
from shiftcert.report.style import rows_size
from shiftcert.report.svg import inline_svg
from shiftcert.report.words import number

LISTED_GROUPS = 12


def risk(cert: Result) -> Html | None:
    if not (risks := reading.binding(cert)):
        return None
    curves = [
        figure(inline_svg(partial(plots.plot_risk, cert, risk=each), f"Estimate and bound of {each.claim}"))
        for each in risks
        if not (reading.is_joint(cert) and each.title == cert.rule.price)
    ]
    text = [tag("p", _where(cert, risks[0])), words.risk_table(cert, risks), note(*_risk_notes(cert))]
    if len(curves) > 1:
        return section(f"Risk on the {cert.population}", [text, tag("div", curves, class_="gallery")])
    return section(f"Risk on the {cert.population}", text, curves)


def _where(cert: Result, risk: RiskResult) -> str:
    noun, count, at = words.noun(cert), len(cert.candidates), reading.described(cert, risk)
    groups = " The figures are those of the tightest group." if cert.by else ""
    if not cert.shares_threshold:
        return f"Each group of {cert.by} is tested for a {noun} of its own.{groups}"
    if reading.is_joint(cert) and at is not None:
        which = (
            f"Of the pairs that pass, the lowest {cert.rule.price} is at"
            if cert.certified
            else "No pair passed. The closest was"
        )
        return (
            f"Each threshold was tested against its own goals. {which} {words.candidate(cert, at)}.{groups} "
            f"The plots follow one path of pairs through it, from a high {cert.rule.price} to none."
        )
    if count == 1:
        return f"One {noun} was tested: {words.candidate(cert, 0)}.{groups}"
    if cert.certified:
        chosen = "The most useful of them" if sum(risk.passed) > 1 else "It"
        return (
            f"Of {count:,} candidates, {sum(risk.passed):,} passed. "
            f"{chosen} is {words.candidate(cert, at or 0)}.{groups}"
        )
    closest = "" if at is None else f" The closest was {words.candidate(cert, at)}."
    return f"None of {count:,} candidates passed.{closest}{groups}"


def _risk_notes(cert: Result) -> Iterator[str]:
    yield "Only the level is guaranteed. " if cert.certified else "None of these figures is guaranteed. "
    if cert.drift and words.has_drift(cert):
        yield f"The estimate assumes no drift, and the bound allows for a factor of {cert.drift.factor:g}. "
    if len(cert.candidates) > 1:
        yield "The table’s bound also allows for the choice among candidates"
        yield ", so it is often the level itself. " if cert.certified else ". "
        yield (
            f"The plotted bound does not: it is for one {words.noun(cert)} at a time, by normal "
            "approximation, so it cannot justify another. "
        )
    yield _charges(cert)


def _charges(cert: Result) -> str:
    charges = ["the margins demanded"] * words.has_margin(cert)
    charges += ["the uncovered part of the target"] * (cert.uncovered_share > 0)
    figures = "Estimates and bounds" if any(each.worst_case for each in cert.risks) else "Bounds"
    return f"{figures} include the worst case for {' and for '.join(charges)}." if charges else ""


def groups(cert: Result) -> Html | None:
    if cert.by is None:
        return None
    constraints = reading.constraints(cert)
    count = len(constraints[0])
    size = rows_size(min(count, plots.MOST_ROWS))
    caption = f"The {plots.MOST_ROWS} tightest of {count:,} groups." if count > plots.MOST_ROWS else None
    drawn = [
        figure(
            inline_svg(
                partial(plots.plot_groups, cert, risk=words.constraint(risks[0])), "Risk in each group", size
            ),
            caption,
        )
        for risks in constraints
    ]
    sharing = "one shared threshold" if cert.shares_threshold else "a threshold for each"
    text = tag(
        "p",
        f"Column {cert.by} has {count:,} group{'s' * (count != 1)}, with {sharing}. ",
        "The confidence covers all of them at once. " if cert.certified else "All must pass. ",
        "The tightest come first" + (", and the last section lists them all." if _has_many(cert) else "."),
    )
    listed = [each for risks in constraints for each in risks[:LISTED_GROUPS]]
    return section("Groups", [text, words.risk_table(cert, listed)], drawn)


def all_groups(cert: Result) -> Html | None:
    if not _has_many(cert):
        return None
    return section("All groups", words.risk_table(cert, cert.risks))


def _has_many(cert: Result) -> bool:
    return cert.by is not None and len(reading.constraints(cert)[0]) > LISTED_GROUPS


def ignoring_shift(cert: Result) -> Html | None:
    if cert.shift is None or not cert.shares_threshold or not cert.risks or cert.one_candidate:
        return None
    title, at = "If the shift were ignored", reading.naive(cert)
    if at is None:
        also = "" if cert.certified else " either"
        return section(
            title, tag("p", f"Taking the source for the target would have certified nothing{also}.")
        )
    same = ": the same as with it corrected" if cert.chosen == ((None, at),) else ""
    chosen = tag("b", words.candidate(cert, at))
    start = join(
        f"Taking the source for the target would have given the {words.noun(cert)} ", chosen, f"{same}."
    )
    found = filter(None, (reading.worst_at(risks, at) for risks in reading.constraints(cert)))
    charges = _charges(cert) if any(each.worst_case for each in cert.risks) else None
    return section(title, tag("p", start, (_naive_outcome(*pair) for pair in found), " ", charges))


def _naive_outcome(risk: RiskResult, value: float) -> Html:
    broken = reading.slack(risk, value) < 0
    shown = tag("b", words.beside(value, risk.level), class_="broken" if broken else None)
    side = ("below" if risk.at_least else "above") if broken else "which meets"
    start = f" On the target, its estimated {words.measure(risk)} is "
    return join(start, shown, f", {side} the level of {risk.level:g}.")


def price(cert: Result) -> Html | None:
    if (cert.metrics and cert.one_candidate) or not cert.risks:
        return None
    if not cert.rule.numeric and cert.prices[0].values == tuple(range(len(cert.candidates), 0, -1)):
        return section("The price", tag("p", "Of the candidates that pass, the last one listed wins."))
    places = {
        "Certified" if cert.certified else "Closest": reading.described(cert, cert.risks[0]),
        "Ignoring the shift": reading.naive(cert),
    }
    known = {name: at for name, at in places.items() if at is not None and cert.shares_threshold}
    rows = [[words.noun(cert).title(), *(words.candidate(cert, at) for at in known.values())]]
    if reading.is_joint(cert):
        rows = [
            [f"{name.title()} threshold", *(repr(cert.candidates[at][place]) for at in known.values())]
            for place, name in enumerate(cert.rule.threshold_names)
        ]
    rows += [
        [words.sentence_case(each.name), *(number(each.values[at]) for at in known.values())]
        for each in cert.prices
    ]
    text = [tag("p", _price_meaning(cert)), table(["", *known], rows) if known else None]
    if len(cert.candidates) == 1:
        return section("The price", text)
    drawn = inline_svg(partial(plots.plot_price, cert), "The price of each candidate")
    return section("The price", [text, note("These figures are not guaranteed.")], figure(drawn))


def _price_meaning(cert: Result) -> str:
    if not cert.rule.numeric:
        return "Of the candidates that pass, the cheapest wins."
    rows = (
        "the target’s rows"
        if cert.provenance.target or cert.audit
        else "the source’s rows" + ", unweighted" * bool(cert.shift)
    )
    text = f"The {cert.rule.price} is measured on {rows}."
    if cert.rule.has_recall and cert.audit:
        text += " Recall is estimated from the audit’s labels."
    elif cert.rule.has_recall:
        text += f" Recall is estimated from the source’s labels{', for the target' * bool(cert.shift)}."
    if cert.value is not None:
        text += f" These figures count rows, not {cert.value.column}."
    if not cert.shares_threshold:
        text += " The plot shows one threshold applied to all rows, not each group’s own."
    return text
