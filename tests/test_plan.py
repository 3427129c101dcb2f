import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import betabinom, binom

from shiftcert import InputError, Loss, audit, certify, plan
from shiftcert.cli import main
from shiftcert.synthetic import FraudShift

FRAUD = FraudShift()
KNOWN = {"at_most": {"fpr": 0.05}, "weights": "weight", "features": ["score"]}
GRID = np.geomspace(0.9, 1e-3, 500)
FPR = FRAUD.true_risk(GRID)
INTERVAL = {"at_most": {"interval_miscoverage": 0.1}}


def threshold_with(fpr):
    return float(np.interp(fpr, FPR, GRID))


def with_misses(misses, n):
    """Rows of which this many lie outside score ± 1."""
    return {"score": np.zeros(n), "label": np.append(np.linspace(0, 0.9, n - misses), 2 + np.arange(misses))}


@pytest.mark.parametrize(("misses", "n"), [(0, 15), (7, 100), (40, 500), (280, 3000)])
def test_without_a_shift_the_prediction_is_the_beta_binomial_one(misses, n):
    added = [n, 4 * n, 20 * n]
    found = plan(with_misses(misses, n), threshold=1, added=added, **INTERVAL)
    allowed = [binom.ppf(0.05, n + more, 0.1) - 1 - misses for more in added]
    exact = betabinom.cdf(allowed, added, misses + 0.5, n - misses + 0.5)
    assert found.probabilities == pytest.approx(exact, abs=0.07)


@pytest.mark.slow
def test_predictions_match_what_adding_the_labels_gives():
    predicted, reached = [], []
    for seed, fpr in enumerate(np.linspace(0.015, 0.05, 50)):
        pool, target = FRAUD.draw(2000, 1500, seed, weights=True)
        first, wanted = {name: column[:500] for name, column in pool.items()}, threshold_with(fpr)
        predicted += plan(first, target, threshold=wanted, added=[1500], **KNOWN).probabilities
        reached.append((certify(pool, target, **KNOWN).threshold or 1) <= wanted)

    def calibrated(chances):
        halves = (chances < 0.5, chances >= 0.5)
        gaps = [np.sum(np.array(reached)[half] - chances[half]) for half in halves]
        spreads = [np.sqrt(np.sum(chances[half] * (1 - chances[half]))) for half in halves]
        return all(abs(gap) <= 2.8 * spread for gap, spread in zip(gaps, spreads, strict=True))

    assert calibrated(np.array(predicted))
    assert not calibrated(np.where(np.array(predicted) > 0.1, 0.97, 0.03))


@pytest.mark.slow
def test_the_advised_audit_reaches_the_aim_about_as_often_as_predicted():
    predicted, reached = [], []
    for seed, fpr in enumerate(np.linspace(0.028, 0.04, 40)):
        source, target = FRAUD.draw(300, 4000, seed, weights=True, labels=True)
        labels, wanted = target.pop("label"), threshold_with(fpr)
        found = plan(source, target, threshold=wanted, probability=0.7, **KNOWN)
        if found.audit_budget:
            assert f"audit of about {found.audit_budget:,} target rows" in found.verdict
            assert found.audit_budget < (found.rows_to_add or np.inf)
            chosen = audit(
                source, target, at_most={"fpr": 0.05}, thresholds=[wanted], budget=found.audit_budget
            )
            predicted.append(found.audit_table["probability"][-1])
            reached.append(chosen.certify(labels[chosen.rows]).certified)
    assert len(reached) >= 8
    assert abs(np.mean(reached) - np.mean(predicted)) <= 2.5 * np.sqrt(0.15 / len(reached))


def test_the_advice_is_the_first_count_with_the_wanted_probability():
    rows = with_misses(41, 500)
    found, surer = (plan(rows, threshold=1, probability=chance, **INTERVAL) for chance in (0.5, 0.8))
    table = found.table
    assert 0 < found.rows_to_add < surer.rows_to_add
    assert found.rows_to_add == table["added"][table["probability"] >= 0.5][0]
    assert table["probability"][0] == 0
    assert f"About {found.rows_to_add:,} more labels, {found.rows_needed:,} in all" in found.verdict


def test_an_aim_is_already_reached_exactly_when_certify_reaches_it():
    tables = FRAUD.draw(1000, 1000, weights=True)
    certified = certify(*tables, **KNOWN).threshold
    assert plan(*tables, threshold=certified, **KNOWN).rows_to_add == 0
    assert plan(*tables, threshold=certified * 0.99, **KNOWN).rows_to_add != 0


def test_a_recall_is_as_uncertain_as_the_positives_leave_it():
    """The certified threshold, which more labels hardly move, catches 30 of 50 positives."""
    score = np.concatenate([np.linspace(0, 0.5, 20_000), np.full(20, 0.1), np.full(30, 0.9)])
    rows = {"score": score, "label": np.arange(len(score)) >= 20_000}
    for recall, chance in ((0.5, 0.92), (0.6, 0.49), (0.7, 0.06)):  # From Beta(30.5, 20.5).
        found = plan(rows, at_most={"fpr": 0.05}, recall=recall)
        assert (found.probabilities[0], found.ceiling) == pytest.approx((chance, chance), abs=0.04)


def test_a_recall_that_few_weighted_positives_miss_is_not_promised():
    """None of the four positives is caught at the threshold that is certified."""
    source, target = FRAUD.draw(3300, 5000, 14, weights=True)
    first = {name: column[:300] for name, column in source.items()}
    assert max(plan(first, target, recall=0.35, added=[0, 900], **KNOWN).probabilities) < 0.3


def test_a_risk_that_is_too_high_or_too_close_is_named():
    high, close = (plan(with_misses(misses, 500), threshold=1, **INTERVAL) for misses in (75, 47))
    assert (high.obstacle, high.rows_needed, close.obstacle) == ("risk-too-high", None, "too-close")
    assert "about 0.15, against interval miscoverage ≤ 0.1" in high.verdict


def test_a_small_target_is_named_as_the_limit():
    source, target = FRAUD.draw(5000, 20_000, weights=True)
    few = {name: column[:100] for name, column in target.items()}
    assert plan(source, few, threshold=threshold_with(0.03), **KNOWN).obstacle == "too-few-target-rows"
    assert plan(source, target, threshold=threshold_with(0.03), **KNOWN).obstacle is None


def test_missing_overlap_is_named():
    source = with_misses(20, 1000) | {"region": np.resize(["north", "south"], 1000)}
    target = {"score": np.zeros(1000), "region": np.resize(["north", "south", "east"], 1000)}
    found = plan(source, target, threshold=1, **INTERVAL)
    assert found.obstacle == "no-overlap"
    assert "'region'" in found.verdict


def test_groups_other_directions_and_own_losses():
    rows = with_misses(41, 500)
    whole = plan(rows, threshold=1, added=[2000], **INTERVAL).probabilities[0]
    twice = {name: np.tile(column, 2) for name, column in rows.items()} | {"g": np.repeat(["a", "b"], 500)}
    assert plan(twice, threshold=1, added=[4000], by="g", **INTERVAL).probabilities[0] == pytest.approx(
        whole**2, abs=0.06
    )
    flags = {"score": -rows["label"], "label": np.ones(500)}
    mirrored = plan(flags, at_least={"recall": 0.9}, threshold=-1, added=[2000])
    own = Loss(lambda table, width: table["label"] > width, monotone=True)
    custom = plan(rows, at_most={own: 0.1}, thresholds=[50, 1], threshold=1, added=[2000])
    assert mirrored.probabilities + custom.probabilities == pytest.approx((whole, whole), abs=0.01)


@pytest.mark.parametrize("method", ["ltt", "ltt-iw", "ltt-rs", "one-step", "tmle"])
def test_every_method_reaches_an_easy_aim_and_not_a_hopeless_one(method):
    tables, options = FRAUD.draw(500, 3000, weights=True), KNOWN | {"method": method}
    assert plan(*tables, threshold=threshold_with(0.01), **options).rows_to_add is not None
    assert plan(*tables, threshold=threshold_with(0.3), **options).obstacle == "risk-too-high"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one aim"),
        ({"threshold": 1, "recall": 0.5}, "exactly one aim"),
        ({"recall": 80}, "write 80% as 0.8"),
        ({"recall": 0.8}, "Give threshold="),
        ({"threshold": float("nan")}, "finite number"),
        ({"threshold": 1, "thresholds": [2, 3]}, "Add it to them"),
        ({"threshold": 1, "probability": 1}, "probability is 1"),
        ({"threshold": 1, "added": [-5]}, "added is"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        plan(with_misses(5, 100), **INTERVAL, **options)


def test_the_command_shows_the_functions_plan(tmp_path, capsys):
    rows, path = with_misses(41, 500), tmp_path / "rows.csv"
    pl.DataFrame(rows).write_csv(path)
    line = ["plan", str(path), "--at-most", "interval_miscoverage=0.1", "--threshold"]
    assert main([*line, "1", "--json"]) == 0
    assert (
        json.loads(capsys.readouterr().out)["rows_needed"] == plan(rows, threshold=1, **INTERVAL).rows_needed
    )
    assert main([*line, "0.5"]) == 3
    assert "No number of labels" in capsys.readouterr().out
    assert main([*line, "wide"]) == 2
