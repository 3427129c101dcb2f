"""Risks in which each row counts by its amount."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ndtri

import shiftcert
from shiftcert import InputError, Loss, certify
from shiftcert.rules.values import tail_mean
from tests.certify.tables import METHODS, holds
from tests.decisions.payments import FRAUD, HIDDEN, Payments

LIGHT = Payments("log-normal", 0.7, large=0.1)
HEAVY = [Payments("log-normal", 2.0, large=0.002), Payments("pareto", 1.3, large=0.001)]
SOURCE, TARGET = LIGHT.tables(1500, 2000)
GOAL = {"at_most": {"fnr": 0.4}, "value": "amount"}
GRID = np.linspace(0.02, 0.9, 23)
WEIGHTS = {"no target": {}, "known": {"weights": "w"}, "estimated": {"features": ["x", "amount"], "drift": 1}}


def wrongly_certified(law, weights, draws, n, **options):
    """Whether each draw certifies the one threshold whose whole missed share is just above the level."""
    shifted = weights != "no target"
    edge = brentq(lambda t: law.fnr(t, shifted) - 0.4001, 0, 1)
    options = GOAL | WEIGHTS[weights] | {"thresholds": [edge], "confidence": 0.9} | options
    return [certify(*law.tables(n, n, seed)[: 1 + shifted], **options).certified for seed in range(draws)]


def test_the_true_risks_are_those_of_a_large_sample():
    rows = LIGHT.draw(400_000, 0)
    missed, positive = rows["score"] < 0.4, rows["label"] * rows["amount"] * rows["w"]
    assert LIGHT.fnr(0.4) == pytest.approx(np.average(missed, weights=positive), abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("law", [LIGHT, *HEAVY], ids=["light", "log-normal", "pareto"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_uncapped_share_is_not_claimed_falsely(law, weights):
    assert holds(wrongly_certified(law, weights, 20 if weights == "estimated" else 60, 600), 0.1)


@pytest.mark.parametrize("control", [{"value": None}, {"value_cap": 100}], ids=["by count", "a low cap"])
def test_the_simulation_catches_a_test_that_ignores_the_tail(control):
    assert not holds(wrongly_certified(HEAVY[1], "no target", 20, 600, **control), 0.1)


def certifies_a_hidden_tail(seed, *, target=False, largest_as_cap=False):
    """Frauds hold nearly all of the amount. The largest are too rare for most samples, and all pass."""
    rare, index, rng = 0.0003, 1.2, np.random.default_rng(seed)
    share, label = rare ** (1 - 1 / index), np.arange(1000) < 800

    def draw():
        tail, score = 1 - rng.random((2, 1000))
        amount = np.where(label, tail ** (-1 / index), 1 + tail)
        return {"amount": amount, "score": np.where(label, score * (tail > rare), score / 3)}

    source = draw() | {"label": label}
    return certify(
        source,
        draw() if target else None,
        at_most={"fnr": share + (1 - share) * 0.1 - 1e-4},
        value="amount",
        value_cap=source["amount"].max() if largest_as_cap else None,
        thresholds=[0.1],
        drift=1,
    ).certified


@pytest.mark.slow
def test_the_allowance_for_unseen_amounts_is_needed_and_enough():
    assert holds([certifies_a_hidden_tail(seed) for seed in range(60)], 0.05)
    assert holds([certifies_a_hidden_tail(seed, target=True) for seed in range(50)], 0.05)
    assert not holds([certifies_a_hidden_tail(seed, largest_as_cap=True) for seed in range(20)], 0.05)


@pytest.mark.slow
def test_the_share_holds_under_the_worst_drift():
    """Odds of fraud rise by the factor where rows pass, and fall by it where they are flagged."""
    rows, factor, edge = LIGHT.draw(400_000, 99, target=True), 1.5, 0.3
    passed, score = rows["score"] < edge, rows["score"]
    large = rows["amount"] > 10 * (1 + rows["x"]) * np.exp(-LIGHT.shape * ndtri(LIGHT.large))
    fraud, honest = np.where(large, HIDDEN, 3 - 2 * rows["x"]), 6 - 3 * rows["x"]
    odds = (
        FRAUD * fraud * score ** (fraud - 1) / ((1 - FRAUD) * honest * (1 - score) ** (honest - 1) + 1e-300)
    )
    chances = [1 - 1 / (1 + odds * each) for each in (1, np.where(passed, factor, 1 / factor))]
    calm, worst = (np.average(passed, weights=rows["amount"] * each) for each in chances)
    assert calm == pytest.approx(LIGHT.fnr(edge), abs=0.005)
    options = {"at_most": {"fnr": worst - 0.003}, "value": "amount", "weights": "w", "thresholds": [edge]}

    def certified(drift, draws):
        return [
            certify(*LIGHT.tables(5000, 5000, i), drift=drift, confidence=0.8, **options).certified
            for i in draws
        ]

    assert holds(certified(factor, range(30)), 0.2)
    assert not holds(certified(1, range(15)), 0.2)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_certifies_and_estimates_the_share_of_the_amount(method):
    source, target = LIGHT.tables(4000, 3000)
    cert = certify(source, target, weights="w", method=method, thresholds=GRID, value_cap=60, **GOAL)
    counts = source["label"] * np.minimum(source["amount"], 60) * (1 if method == "ltt" else source["w"])
    assert cert.risks[0].estimate == pytest.approx(
        np.average(source["score"] < cert.threshold, weights=counts), abs=0.03
    )
    assert "false negative rate by amount (capped at 60) ≤ 0.4" in cert.verdict


def test_a_risk_by_value_beside_one_by_count():
    levels = {"fnr": 0.5, "fpr_by_count": 0.4, "fpr": 0.5}
    cert = certify(SOURCE, at_most=levels, value="amount", thresholds=GRID)
    flagged, label, amount = SOURCE["score"] >= cert.threshold, SOURCE["label"], SOURCE["amount"]
    shares = [(~flagged, label * amount), (flagged, 1 - label), (flagged, (1 - label) * amount)]
    assert [risk.estimate for risk in cert.risks] == pytest.approx(
        [np.average(a, weights=b) for a, b in shares]
    )


def test_the_certificate_says_which_cap_it_assumed_or_was_given():
    assumed = certify(SOURCE, TARGET, weights="w", thresholds=GRID, **GOAL)
    assert assumed.value.cap >= max(SOURCE["amount"].max(), TARGET["amount"].max())
    assert f"No row's amount is above {assumed.value.cap:,.0f}" in " ".join(assumed.assumptions)
    stated = certify(SOURCE, value_cap=50, thresholds=GRID, **GOAL)
    assert (assumed.guarantee, stated.guarantee) == ("asymptotic", "finite-sample")
    assert "Nothing is claimed of what lies above it" in " ".join(stated.assumptions)


def test_a_refusal_says_that_the_cap_is_what_costs_labels():
    rows = HEAVY[0].draw(600, 0)
    assert "A lower value_cap needs fewer labels" in certify(rows, thresholds=GRID, **GOAL).reason
    assert certify(rows, thresholds=GRID, value_cap=100, **GOAL).certified


def test_equal_values_and_any_unit_of_money_change_nothing():
    alike = certify(SOURCE | {"amount": np.full(1500, 7.0)}, thresholds=GRID, **GOAL)
    assert alike.threshold == certify(SOURCE, at_most={"fnr": 0.4}, thresholds=GRID).threshold
    cents = certify(SOURCE | {"amount": 100 * SOURCE["amount"]}, thresholds=GRID, **GOAL)
    assert cents.threshold == certify(SOURCE, thresholds=GRID, **GOAL).threshold


def test_the_tail_mean_of_a_pareto_sample():
    values = np.random.default_rng(0).random(200_000) ** -0.5
    assert tail_mean(values) / values.max() == pytest.approx(2.1, rel=0.1)
    assert tail_mean(np.zeros(3)) == 0


def test_a_row_without_value_does_not_count():
    free = SOURCE["x"] < 0.3
    rows = SOURCE | {"amount": np.where(free, 0, SOURCE["amount"])}
    other = rows | {"label": np.where(free, 0, rows["label"])}
    assert certify(rows, thresholds=GRID, **GOAL).risks == certify(other, thresholds=GRID, **GOAL).risks


def test_your_own_loss_counts_by_value_too():
    missed = Loss(lambda rows, t: rows["score"] < t, event=lambda rows, _: rows["label"] == 1, monotone=True)
    options = {"value": "amount", "value_cap": 100, "thresholds": GRID}
    assert (
        certify(SOURCE, at_most={missed: 0.4}, **options).threshold
        == certify(SOURCE, at_most={"fnr": 0.4}, **options).threshold
    )


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ({"amount": np.r_[1, -2, np.ones(1498)]}, {}, "row 2.*cannot be negative"),
        ({"amount": np.r_[1, np.nan, np.ones(1498)]}, {}, "row 2"),
        ({"amount": np.zeros(1500)}, {}, "0 in every row"),
        ({}, {"value": "amont"}, "Did you mean 'amount'"),
        ({"loss": SOURCE["amount"]}, {"value": "loss"}, "known before its label"),
        ({}, {"value": None, "value_cap": 5}, "no meaning without value"),
        ({}, {"value_cap": 0}, "value_cap is 0"),
        ({}, {"at_most": {"fnr_by_count": 0.3}}, "no effect"),
        ({}, {"at_most": {"fnr_by_value": 0.3}}, "fnr_by_count counts rows alike"),
    ],
)
def test_bad_values(source, options, words):
    with pytest.raises(InputError, match=words):
        certify(SOURCE | source, TARGET, weights="w", **GOAL | options)


def test_a_value_that_is_no_feature_is_warned_of():
    cert = certify(SOURCE, TARGET, features=["x"], thresholds=GRID, **GOAL)
    assert any("'amount', which is no feature" in each for each in cert.warnings)


def test_a_plan_aims_at_the_recall_of_the_amount():
    options = {"at_most": {"fpr_by_count": 0.1, "fpr": 0.2}, "value": "amount", "thresholds": GRID}
    cert = certify(SOURCE, **options)
    between = 1 - np.mean([LIGHT.fnr(cert.threshold, False, by_value) for by_value in (True, False)])
    assert shiftcert.plan(SOURCE, recall=between, at_most={"fpr": 0.1}, thresholds=GRID).rows_to_add == 0
    found = shiftcert.plan(SOURCE, recall=between, **options)
    assert found.rows_to_add != 0
    assert "by amount" in found.verdict


def test_the_monitor_sees_a_rise_in_the_missed_amount_that_counting_would_not():
    cert = certify(SOURCE, value_cap=100, thresholds=GRID, **GOAL)
    first, second = LIGHT.draw(2000, 1), LIGHT.draw(2000, 2)
    state = shiftcert.monitor(cert, first)
    assert not state.alarm
    second["amount"] = np.where(second["score"] < cert.threshold, 20, 1) * second["amount"]
    state = shiftcert.monitor(cert, second, state=state)
    both = {name: np.append(first[name], second[name]) for name in first}
    counts = both["label"] * np.minimum(both["amount"], 100)
    assert state.risks[0].estimate == pytest.approx(
        np.average(both["score"] < cert.threshold, weights=counts)
    )
    assert shiftcert.monitor(cert, second).alarm


def test_the_monitor_notes_rows_above_an_assumed_cap():
    batch = LIGHT.draw(200, 1)
    batch["amount"][0] = 1e6
    assert (
        "above the assumed cap" in shiftcert.monitor(certify(SOURCE, thresholds=GRID, **GOAL), batch).verdict
    )


@pytest.mark.slow
def test_an_audit_by_value_holds_at_the_boundary():
    edge, found = brentq(lambda t: LIGHT.fnr(t, False) - 0.4001, 0, 1), {"amount": [], None: []}
    for value, draws in (("amount", 40), (None, 10)):
        for seed in range(draws):
            rows = LIGHT.draw(3000, seed + 1)
            label = rows.pop("label")
            audit = shiftcert.audit(
                SOURCE, rows, thresholds=[edge], confidence=0.8, **GOAL | {"value": value}
            )
            found[value].append(audit.certify(label[audit.rows]).certified)
    assert holds(found["amount"], 0.2)
    assert not holds(found[None], 0.2)
