import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import shiftcert
from shiftcert.report import notebook_html, write_report

ELEMENTS = {
    *("html", "head", "meta", "title", "style", "body", "main", "header", "section", "div", "h1", "h2", "p"),
    *("b", "span", "code", "ul", "li", "dl", "dt", "dd", "table", "thead", "tbody", "tr", "th", "td"),
    *("figure", "figcaption", "svg", "path", "text", "details", "summary"),
}


class Page(HTMLParser):
    """A page's text by element. Parsing fails on bad nesting, and on anything that could run or fetch."""

    def __init__(self, markup):
        super().__init__()
        self.open, self.pieces = [], []
        self.feed(markup)
        assert not self.open

    def handle_starttag(self, name, attributes):
        assert name in ELEMENTS
        assert not [key for key, _ in attributes if key in ("href", "src", "style") or key.startswith("on")]
        assert not re.search("nan|inf", dict(attributes).get("d", ""))
        self.open += [name] * (name != "meta")

    def handle_endtag(self, name):
        assert self.open.pop() == name

    def handle_data(self, data):
        self.pieces.append((set(self.open), data))

    def within(self, name):
        return [data for names, data in self.pieces if name in names]

    @property
    def text(self):
        return "".join(self.within("main"))


@pytest.mark.filterwarnings("error")
def test_every_kind_of_certificate_gets_a_small_self_contained_page(cert):
    markup = write_report(cert)
    page = Page(markup)
    (headline,) = page.within("h1")
    assert headline.startswith("Nothing is certified") != cert.certified
    assert len(headline) < 250
    assert len(markup) < 150_000
    assert not re.search(r"url\(|@import|https?:", markup)
    for expected in (
        cert.reason or "",
        *cert.assumptions,
        cert.provenance.source.digest,
        shiftcert.__version__,
    ):
        assert expected in page.text
    assert all(risk.claim in page.text for risk in cert.risks)
    assert ("Drift in the labels" in page.within("h2")) == (cert.population == "target")
    assert page.within("h2")[-1] == "Sign-off"
    assert ("Overlap" in page.within("h2")) == (cert.population == "target")


def test_the_notebook_display_is_compact_and_scoped(cert):
    markup = cert._repr_html_()
    page = Page(markup)
    assert len(markup) < 6000
    assert page.within("b")[len(cert.warnings)].startswith("Nothing is certified") != cert.certified
    selectors = re.findall(r"([^{}]+)\{", *page.within("style"))
    assert all(each.strip().startswith(".shiftcert") for rule in selectors for each in rule.split(","))


def test_the_page_gives_the_verdict_the_naive_choice_and_the_price(case):
    cert = case("flags")
    page, naive, chosen = Page(cert.report()), cert.shift.naive, cert.chosen[0][1]
    assert page.within("h1") == [cert.verdict]
    assert f"would have given the threshold {cert.candidates[naive]!r}." in page.text
    assert f"is {cert.risks[0].estimates[naive]:.3g}, above the level of 0.1" in page.text
    assert {f"{price.values[at]:.3g}" for price in cert.prices for at in (naive, chosen)} < {
        *page.within("td")
    }


@pytest.mark.parametrize(
    ("factor", "side"), [(0.5, "below the level of 0.7"), (1, "which meets the level of 0.7")]
)
def test_a_lower_limit_is_broken_from_below(case, factor, side):
    cert = case("several")
    recall = replace(cert.risks[1], estimates=tuple(factor * each for each in cert.risks[1].estimates))
    assert side in Page(replace(cert, risks=(recall,)).report()).text


def test_a_bound_just_past_the_level_does_not_round_to_it(case):
    cert = case("too few")
    assert "0.0010004" in notebook_html(replace(cert, risks=(replace(cert.risks[0], bound=0.0010004),)))


def test_each_group_has_its_own_threshold_in_full(case):
    cert = case("own thresholds")
    assert set(map(repr, cert.threshold.values())) < set(Page(cert.report()).within("td"))


def test_missing_overlap_is_named(case):
    cert = case("no overlap")
    assert cert.refusal.kind == "no-overlap"
    assert cert.shift.uncovered_columns[0] == "x"
    assert f"set apart by {', '.join(cert.shift.uncovered_columns)}." in Page(cert.report()).text


def test_names_stay_text_in_the_page_and_in_its_plots(case, awkward_names):
    page = Page(case("awkward").report())
    for name in awkward_names:
        assert name in page.text
        assert name in page.within("text") or len(name) > 24
    assert {"$a_$", "<b>", "<i>$cost_$"} < set(Page(case("custom").report()).within("text"))


def test_characters_that_cannot_be_written_or_seen_are_spelled_out(case, tmp_path):
    replace(case("no target"), assumptions=("a\udc80\x00\u202eb",)).report(tmp_path / "report.html")
    assert r"a\udc80\x00\u202eb" in (tmp_path / "report.html").read_text(encoding="utf-8")
