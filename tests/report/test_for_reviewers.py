"""What a reviewer needs of the page: the assumption, the details, the drift's price and further evidence."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import shiftcert
from shiftcert import InputError
from shiftcert.records import Details
from tests.report.conftest import FPR, SOURCE, TARGET, draw
from tests.report.test_page import Page

FORMAT_1 = Path(__file__).parents[1] / "certificate" / "format1"


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """They are slow, and tested elsewhere."""
    for module in ("basis", "decision"):
        monkeypatch.setattr(f"shiftcert.report.{module}.inline_svg", lambda *arguments: "")


def follows(cells, name):
    return cells[cells.index(name) + 1 :]


@pytest.mark.parametrize(
    ("name", "assumed"),
    [
        ("estimated", "label odds drift by at most ×"),
        ("flags", "label odds do not drift"),
        ("no target", "no shift at all"),
        ("margins", "label chances move by at most 0.01"),
    ],
)
def test_the_assumption_stands_beside_the_confidence(case, name, assumed):
    confidence, title, assumption, *_ = follows(Page(case(name).report()).within("header"), "Confidence")
    assert (confidence, title) == ("95%", "Assumes")
    assert assumption.startswith(assumed)


def test_a_triage_rule_opens_with_its_whole_verdict_and_counts_its_positives(case):
    cert = case("triage")
    page = Page(cert.report())
    rule, guarantee = cert.verdict.split(": f")
    assert f"{rule}.F{guarantee}" in "".join(page.within("header"))
    assert f"Source ({SOURCE['label'].sum()} of 3,000 rows)" in page.text


def test_the_badge_counts_the_warnings(case):
    for warnings, badge in (((), "Certified"), (("a", "b"), "Certified, with 2 warnings")):
        assert Page(replace(case("flags"), warnings=warnings).report()).within("header")[0] == badge


def test_each_drift_factor_has_its_threshold_and_price(case):
    cert = case("estimated")
    cells = Page(cert.report()).within("table")
    largest = cert.drift.sensitivity[-1][0]
    for factor, name in ((1, "1 (no drift)"), (largest, f"{largest:g}")):
        other = shiftcert.certify(SOURCE, TARGET, features=["x", "z"], drift=factor, **FPR)
        prices = [f"{each.values[other.chosen[0][1]]:.3g}" for each in other.prices]
        assert follows(cells, name)[:3] == [repr(other.threshold), *prices]
    assert follows(cells, f"{cert.drift.factor:g} (in force)")[0] == repr(cert.threshold)


def test_the_page_has_one_recall(case):
    cert = case("several")
    text = Page(cert.report()).within("main")
    figure = f"{cert.risks[1].estimate:.3g}"
    assert follows(text, "Estimated recall")[0] == follows(text, "recall ≥ 0.7")[0] == figure
    assert follows(text, "Recall")[1] == figure


def test_a_source_sampled_by_class_shows_in_the_positives():
    kept = (SOURCE["label"] == 1) | (np.arange(3000) % 5 == 0)
    rows = {name: each[kept] for name, each in SOURCE.items()}
    rows["stands"] = np.where(rows["label"] == 1, 1, 5)
    cert = shiftcert.certify(rows, TARGET, features=["x", "z"], sample_weight="stands", **FPR)
    cells, count = Page(cert.report()).within("table"), SOURCE["label"].sum()
    assert follows(cells, f"Source ({count} of {kept.sum():,} rows)")[0] == f"{100 * count / kept.sum():.3g}%"
    for name, table in (
        ("Source, by its sample weights", SOURCE),
        ("Target, as its scores and features imply", TARGET),
    ):
        assert float(follows(cells, name)[0][:-1]) == pytest.approx(100 * table["score"].mean(), abs=2.5)


def test_the_details_open_and_close_the_page_as_text(case):
    page = Page(replace(case("flags"), details=Details("<i>Cards", owner="Risk & Co")).report())
    assert page.within("header")[2:6] == ["Model", "<i>Cards", "Owner", "Risk & Co"]
    closing = follows(page.within("main"), "Sign-off")
    assert (follows(closing, "Review date")[0], follows(closing, "Model owner")[0]) == (
        "not given",
        "Risk & Co",
    )


@pytest.mark.parametrize(
    "path", sorted(set(FORMAT_1.glob("*.json")) - {FORMAT_1 / "decisions.json"}), ids=lambda path: path.stem
)
def test_a_certificate_of_format_1_has_a_page(path):
    cert = shiftcert.load(path)
    assert all(risk.claim in Page(cert.report()).text for risk in cert.risks)


def test_an_alarm_takes_over_the_badge(case):
    cert, batch = case("flags"), draw(400, 0.5, 3)
    calm, alarm = (shiftcert.monitor(cert, rows) for rows in (batch, batch | {"label": np.zeros(400, int)}))
    assert calm.verdict in Page(cert.report(monitor=calm)).text
    assert Page(cert.report(monitor=alarm)).within("header")[0] == "Refuted by monitoring"
    with pytest.raises(InputError, match="another certificate"):
        case("no target").report(monitor=calm)


def test_an_audit_confirms_a_threshold_or_is_a_warning(case):
    plan = shiftcert.audit(None, {"score": TARGET["score"]}, budget=600, owner="Audit team", **FPR)
    audited = plan.certify(TARGET["label"][plan.rows])
    assert "Audit team" in Page(audited.report()).within("header")
    for threshold, agrees in ((0.8, True), (0.4, False)):
        cert = replace(case("one candidate"), candidates=(threshold,))
        text = Page(cert.report(audit=audited)).text
        assert audited.verdict in text
        assert ("It agrees" in text, "Warning. The audit does not confirm" in text) == (agrees, not agrees)
    for wrong in ({"audit": case("flags")}, {"audit": "cert.json"}, {"backtest": audited}, {"monitor": {}}):
        with pytest.raises(InputError):
            case("flags").report(**wrong)
    with pytest.raises(InputError, match="another kind of rule"):
        case("sets").report(audit=audited)
