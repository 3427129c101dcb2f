"""Chosen rows in `monitor`, `backtest` and the demo."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import shiftcert
from shiftcert import InputError, Loss
from shiftcert.cli import main
from shiftcert.synthetic import FraudShift

FRAUD, GRID = FraudShift(), np.geomspace(0.9, 1e-3, 2000)


def claiming(true_rate, confidence=0.95):
    """A certificate for fpr ≤ 0.05, whose threshold has this rate on the target."""
    threshold = float(np.interp(true_rate, FRAUD.true_risk(GRID), GRID))
    source = FRAUD.population(3000)
    source["label"] = (source["score"] > threshold / 2).astype(int)
    return shiftcert.certify(source, at_most={"fpr": 0.05}, thresholds=[threshold], confidence=confidence)


def batch_of(n, seed):
    rows = FRAUD.population(n, seed, of="target")
    return {"score": rows["score"]}, rows["label"]


def watched(cert, batch, labels, budget, state=None):
    asked = shiftcert.monitor(cert, batch, budget=budget, state=state, check_scale=False)
    rows = list(asked.to_label)
    return shiftcert.monitor(cert, batch, labels=labels[rows], state=asked, check_scale=False), rows


def test_200_chosen_labels_catch_a_doubled_rate_that_uniform_ones_mostly_miss():
    cert, chosen, uniform = claiming(0.1), 0, 0
    for seed in range(20):
        batch, labels = batch_of(5000, seed)
        result, rows = watched(cert, batch, labels, 200)
        assert len(set(rows)) == 200
        assert result.risks[0].estimate == pytest.approx(0.1, abs=0.03)
        chosen += result.alarm
        uniform += shiftcert.monitor(cert, {"score": batch["score"][:200], "label": labels[:200]}).alarm
    assert chosen >= 19
    assert uniform <= 12


@pytest.mark.slow
def test_false_alarms_at_the_boundary():
    """The control takes the chosen rows for a uniform sample."""
    cert, false, control = claiming(0.05, confidence=0.7), 0, 0
    for seed in range(60):
        state = None
        for day in range(3):
            batch, labels = batch_of(1000, 3 * seed + day)
            state, rows = watched(cert, batch, labels, 100, state)
        false += state.alarm
        as_uniform = {"score": batch["score"][rows], "label": labels[rows]}
        control += shiftcert.monitor(cert, as_uniform, check_scale=False).alarm
    assert false <= binom.isf(0.01, 60, 0.3) < control


def test_a_blank_is_no_more_alarming_than_either_label():
    cert, (batch, labels) = claiming(0.08), batch_of(2000, 0)
    rows = watched(cert, batch, labels, 40)[1]

    def evidence(row, label):
        return (
            watched(cert, batch, np.where(np.arange(2000) == row, label, labels), 40)[0].risks[0].log_e_value
        )

    for row in rows[::5]:
        assert evidence(row, np.nan) == pytest.approx(min(evidence(row, 0), evidence(row, 1)), abs=1e-3)


@pytest.mark.parametrize(
    "goal",
    [
        {"at_most": {"interval_miscoverage": 0.1}, "by": "region"},
        {"at_most": {"miscoverage": 0.1}, "score": "p_*", "label": "class", "by": "class"},
    ],
)
@pytest.mark.parametrize("size", [150, 3000])
def test_other_rules_and_groups(goal, size):
    def rows(n, seed, noise):
        rng = np.random.default_rng(seed)
        score, p = rng.normal(size=n), rng.beta(0.3, 0.3, n)
        classes = (rng.random(n) < (p if noise == 1 else 0.5)).astype(int)
        known = {"score": score, "p_0": 1 - p, "p_1": p, "region": rng.choice(["a", "b"], n)}
        return known, {"label": score + noise * rng.normal(size=n), "class": classes}

    cert = shiftcert.certify(dict.__or__(*rows(2000, 0, 1)), **goal)
    for noise in (1, 3):
        batch, labels = rows(size, 1, noise)
        assert watched(cert, batch, labels[goal.get("label", "label")], 200)[0].alarm == (noise == 3)


def test_the_monitor_asks_through_a_sheet_and_counts_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    claiming(0.1).save("cert.json")
    for day in (0, 1):
        batch, labels = batch_of(4000, day)
        pd.DataFrame(batch | {"case": np.arange(4000) + 4000 * day}).to_csv(f"day{day}.csv", index=False)

    def shell(line):
        return main(f"monitor cert.json {line} --state state.json".split()), " ".join(
            "".join(capsys.readouterr()).split()
        )

    assert "asked for no rows" in shell("day1.csv --labels day0.csv")[1]
    assert [shell("day1.csv --budget 200")[0] for _ in range(2)] == [0, 0]
    assert shell("day0.csv --budget 200 --sheet other.csv")[0] == 0
    sheet = pd.read_csv("sheet.csv")
    assert list(sheet) == ["audit_item", "label", "case"]
    sheet.assign(label=labels[sheet["case"] - 4000])[5:].sample(frac=1, random_state=0).to_excel("back.xlsx")
    assert "another audit" in shell("day0.csv --labels back.xlsx")[1]
    status, words = shell("day1.csv --labels back.xlsx")
    assert (status, "after 195 rows" in words, "5 rows that were asked for" in words) == (4, True, True)
    for again in ("--labels back.xlsx", "--budget 50 --sheet new.csv"):
        assert "after 195 rows" in (words := shell(f"day1.csv {again}")[1])
        assert "not counted again" in words
    pd.read_csv("day1.csv")[::-1].to_csv("sorted.csv", index=False)
    assert "not counted again" in shell("sorted.csv --budget 50 --sheet new.csv")[1]


@pytest.mark.slow
def test_a_backtest_shows_audits_holding_under_a_drift_that_breaks_the_others(flags):
    before, after = flags(6000, 0), flags(6000, 1, drift=0.3)
    rows = {name: np.append(before[name], after[name]) for name in before} | {"day": np.arange(12_000)}
    options = {"time": "day", "cut": 6000, "sizes": [500], "n_target": 1500, "draws": 8, "budget": 150}
    found = shiftcert.backtest(rows, at_most={"fpr": 0.1}, methods=["ltt", "audit"], **options)
    assert [(row.method, row.holds, row.certified) for row in found.summaries] == [
        ("ltt", False, 1),
        ("audit", True, 1),
    ]
    own = Loss(
        lambda rows, cut: rows["score"] >= cut, event=lambda rows, _: rows["label"] == 0, monotone=True
    )
    found = shiftcert.backtest(rows, at_most={own: 0.1}, thresholds=[0.99, 0.8], methods="audit", **options)
    assert {record.threshold for record in found.draws} == {0.99}
    with pytest.raises(InputError, match="add 'audit'"):
        shiftcert.backtest(rows, at_most={"fpr": 0.1}, methods=["ltt"], **options)


def test_the_demo_shows_an_audit_catching_a_drift(capsys):
    assert main(["demo"]) == 0
    assert re.search(r"At least 85% +no +yes", capsys.readouterr().out)


def test_a_drift_multiplies_the_odds_in_rows_and_in_the_true_risk():
    drifted = FraudShift(drift=5)
    rows = drifted.population(50_000, of="target")
    passed = rows["label"][rows["score"] < 0.1]
    assert 1 - passed.mean() == pytest.approx(drifted.true_risk(0.1, "npv"), abs=0.005)
    assert drifted.true_risk(0.1, "npv") < FRAUD.true_risk(0.1, "npv") - 0.05
    assert drifted.true_risk(0.1, "npv", of="source") == FRAUD.true_risk(0.1, "npv", of="source")
