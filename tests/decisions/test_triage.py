"""Approve, review or block."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import shiftcert
from shiftcert import InputError, certify
from shiftcert.rules.triage import ScoredTriage
from tests.certify.tables import METHODS, holds
from tests.decisions.payments import Payments

LAW = Payments()
SOURCE, TARGET = LAW.tables(2000, 4000)
LEVELS = {"fnr": 0.1, "fpr": 0.05}
GRID = np.linspace(0.01, 0.99, 50)


def triage(source=SOURCE, target=None, levels=(), **options):
    return certify(source, target, **{"rule": "triage", "at_most": LEVELS | dict(levels)} | options)


def is_wrong(pair, shifted):
    return LAW.fnr(pair[0], shifted, by_value=False) > 0.1 or LAW.fpr(pair[1], shifted) > 0.05


def edges(shifted):
    """A safe and a barely unsafe candidate for each threshold."""
    approve = brentq(lambda t: LAW.fnr(t, shifted, by_value=False) - 0.1001, 0, 1)
    return [0.02, approve, brentq(lambda t: LAW.fpr(t, shifted) - 0.0501, 0, 1), 0.9]


@pytest.mark.slow
@pytest.mark.parametrize("shifted", [False, True])
def test_both_thresholds_hold_together(shifted):
    options = {"thresholds": edges(shifted), "confidence": 0.6} | ({"weights": "w"} if shifted else {})
    found = [triage(*LAW.tables(4000, 4000, seed)[: 1 + shifted], **options) for seed in range(100)]
    assert all(cert.certified for cert in found)
    assert holds([is_wrong(cert.threshold, shifted) for cert in found], 0.4)


@pytest.mark.slow
def test_the_simulation_catches_two_thresholds_that_do_not_share_the_error():
    options, wrong = {"thresholds": edges(False), "confidence": 0.6}, []
    for rows in (LAW.draw(4000, seed) for seed in range(100)):
        pair = [certify(rows, at_most={name: level}, **options).threshold for name, level in LEVELS.items()]
        wrong.append(is_wrong(pair, False))
    assert not holds(wrong, 0.4)


@pytest.mark.slow
@pytest.mark.parametrize("rows", ["source", "weighted source", "target"])
def test_a_review_rate_just_above_the_capacity_is_refused(rows):
    pair, shifted = (0.1, 0.8), rows != "source"
    options = {"thresholds": pair, "confidence": 0.9} | (
        {"weights": "w", "weight_bound": 1.6} if shifted else {}
    )
    rate = LAW.review_rate(pair, shifted)
    tables = [LAW.tables(1500, 1500, seed)[: 1 + (rows == "target")] for seed in range(30)]
    found = [triage(*each, levels={"review_rate": rate - 1e-4}, **options) for each in tables]
    assert holds([cert.certified for cert in found], 0.1)
    estimates = np.array([cert.risks[-1].estimate for cert in found])
    assert not holds(estimates < rate, 0.1)
    assert estimates.mean() == pytest.approx(rate, abs=0.01)
    assert triage(*tables[0], levels={"review_rate": rate + 0.12}, **options).threshold == pair


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(passed=st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=7))
def test_no_pair_that_passed_sends_fewer_rows_to_review(passed):
    scores, grid, passed = SOURCE["score"][:12], np.linspace(0, 1, len(passed)), np.array(passed).T
    pairs = [(a, b) for a, b in itertools.product(*map(np.flatnonzero, passed)) if a <= b]
    reviewed = {(a, b): np.sum((grid[a] <= scores) & (scores < grid[b])) for a, b in pairs}
    choice = ScoredTriage(scores, None, True).choose(grid, list(passed))
    assert reviewed.get(choice) == min(reviewed.values(), default=None)


def test_each_threshold_is_that_of_a_flag_at_half_the_error():
    cert = triage(at_most={"fpr": 0.05}, at_least={"npv": 0.93}, thresholds=GRID)
    alone = [{"at_least": {"npv": 0.93}}, {"at_most": {"fpr": 0.05}}]
    assert cert.threshold == tuple(
        certify(SOURCE, confidence=0.975, thresholds=GRID, **each).threshold for each in alone
    )


def test_decisions_prices_and_curves_agree():
    cert = triage(SOURCE, TARGET, {"review_rate": 0.7}, weights="w", thresholds=GRID)
    (approve, block), at, curve = cert.threshold, cert.chosen[0][1], cert.curve
    decided = cert.predict(TARGET)
    assert cert.predict([approve - 1e-9, approve, block - 1e-9, block]).tolist() == [
        *("approve", "review", "review", "block")
    ]
    for name in ("approve", "review", "block"):
        assert curve[f"{name} rate"][at] == pytest.approx(np.mean(decided == name))
    assert (curve["approve"][at], curve["block"][at]) == cert.threshold
    assert [curve[risk.name][at] for risk in cert.risks] == [risk.estimate for risk in cert.risks]
    assert curve["review rate"][at] == curve["review rate"][curve["certified"]].min()
    assert np.all(np.diff(curve["review rate"]) <= 1e-12)
    assert cert.candidates[cert.shift.naive] == triage(thresholds=GRID).threshold


def test_thresholds_that_would_cross_become_one():
    cert = triage(levels={"fnr": 0.5, "fpr": 0.3, "review_rate": 0.001})
    assert cert.threshold[0] == cert.threshold[1]
    assert set(cert.predict(SOURCE)) == {"approve", "block"}
    assert "leaves none to review" in cert.verdict


@pytest.mark.parametrize(
    ("levels", "kind", "words"),
    [
        ({"fpr": 0.0001}, "too-few-labels", "No block threshold passes"),
        ({"fnr": 0.0001}, "risk-too-high", "No approve threshold passes"),
        ({"review_rate": 0.02}, "conflict", "Raise the capacity"),
        ({"review_rate": 0.27}, "too-few-labels", "With endless labels"),
    ],
)
def test_a_refusal_names_what_failed(levels, kind, words):
    cert = triage(levels=levels)
    assert (cert.refusal.kind, cert.threshold) == (kind, None)
    assert words in cert.reason


@pytest.mark.parametrize("method", METHODS)
def test_every_method(method):
    cert = triage(SOURCE, TARGET, {"review_rate": 0.7}, weights="w", method=method, thresholds=GRID)
    assert not is_wrong(cert.threshold, method != "ltt")


def test_more_drift_widens_the_band():
    cert = triage(SOURCE, TARGET, ignore=["w"], thresholds=GRID)
    pairs = np.array([cert.candidates[at] for _, at in cert.drift.sensitivity if at is not None])
    assert np.all(np.diff(pairs[:, 0]) <= 0)
    assert np.all(np.diff(pairs[:, 1]) >= 0)
    assert tuple(pairs[0]) == triage(SOURCE, TARGET, ignore=["w"], thresholds=GRID, drift=1).threshold


def test_a_down_sampled_source_gives_the_population_its_review_rate():
    rows = LAW.draw(12_000, 0)
    kept = (rows["label"] == 1) | (np.arange(12_000) % 5 == 0)
    sample = {name: values[kept] for name, values in rows.items()}
    sample["stands_for"] = 5 - 4 * sample["label"]
    cert = triage(sample, levels={"review_rate": 0.7}, sample_weight="stands_for", thresholds=GRID)
    true = LAW.review_rate(cert.threshold, target=False)
    assert cert.risks[-1].estimate == pytest.approx(true, abs=0.03)
    assert cert.prices[0].values[cert.chosen[0][1]] == pytest.approx(true, abs=0.03)


def test_each_group_may_have_its_own_pair():
    rows = LAW.draw(5000, 0)
    rows["side"] = np.where(rows["x"] < 0.5, "left", "right")
    cert = triage(rows, levels={"review_rate": 0.7}, by="side", per_group=True, thresholds=GRID)
    approve, block = np.array([cert.threshold[side] for side in rows["side"]]).T
    wanted = np.select([rows["score"] < approve, rows["score"] < block], ["approve", "review"], "block")
    assert cert.threshold["left"] != cert.threshold["right"]
    assert cert.predict(rows).tolist() == wanted.tolist()
    assert cert.risks[2].estimate == pytest.approx(np.mean(wanted[rows["side"] == "left"] == "review"))


def test_the_monitor_watches_each_threshold_and_the_capacity():
    cert, batch = triage(levels={"review_rate": 0.45}, thresholds=GRID), LAW.draw(3000, 1)
    assert not shiftcert.monitor(cert, batch).alarm
    crowded = batch | {"score": np.where(batch["x"] < 0.5, np.mean(cert.threshold), batch["score"])}
    risks = shiftcert.monitor(cert, crowded, check_scale=False).risks
    assert [risk.name for risk in risks if risk.alarm_batch] == ["review_rate"]
    decided, positive = cert.predict(crowded, check_scale=False), batch["label"] == 1
    shares = [decided[positive] == "approve", decided[~positive] == "block", decided == "review"]
    assert [risk.estimate for risk in risks] == pytest.approx([each.mean() for each in shares])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"at_most": {"fpr": 0.05, "review_rate": 0.2}}, "Nothing binds the approve"),
        ({"at_most": {"fnr": 0.05}}, "Nothing binds the block"),
        ({"at_least": {"accuracy": 0.8}}, "accuracy has no meaning"),
        ({"rule": None, "at_most": {"fpr": 0.1, "review_rate": 0.2}}, "needs rule='triage'"),
        ({"rule": "triag"}, "The one choice is rule='triage'"),
        ({"at_most": {"miscoverage": 0.1}}, "does not go with miscoverage"),
        ({"review_rate": 0.1}, r"at_most=\{'review_rate'"),
        ({"levels": {"review_rate": 0.5}, "by": "label"}, "within each class"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(InputError, match=words):
        triage(**options)


def test_a_plan_is_for_one_threshold():
    with pytest.raises(InputError, match=r"confidence=0\.975"):
        shiftcert.plan(SOURCE, rule="triage", at_most=LEVELS, threshold=0.5)
