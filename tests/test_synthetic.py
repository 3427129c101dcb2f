"""The generator's stated truth, against counts in large samples of its own rows."""

import doctest

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest

from shiftcert import InputError, synthetic
from shiftcert.synthetic import FraudShift

FRAUD = FraudShift()
N = 300_000


@pytest.fixture(scope="module")
def rows():
    return dict(zip(("source", "target"), FRAUD.draw(N, N, weights=True, labels=True), strict=True))


@pytest.mark.parametrize("of", ["source", "target"])
@pytest.mark.parametrize("threshold", [0.01, 0.1, 0.5])
def test_true_risks_match_counts(rows, of, threshold):
    flagged, fraud = rows[of]["score"] >= threshold, rows[of]["label"] == 1
    outcomes = {
        "fpr": flagged[~fraud],
        "fnr": ~flagged[fraud],
        "recall": flagged[fraud],
        "precision": fraud[flagged],
        "npv": ~fraud[~flagged],
        "accuracy": flagged == fraud,
        "flag_rate": flagged,
    }
    for risk, hits in outcomes.items():
        assert binomtest(hits.sum(), len(hits), FRAUD.true_risk(threshold, risk, of=of)).pvalue > 1e-4, risk


def test_true_weights_turn_the_source_into_the_target(rows):
    def terms(table):
        missing, app = np.isnan(table["months_at_address"]), table["channel"] == "app"
        return np.array([np.ones(N), table["label"], table["score"], table["age"], missing, app])

    def gap_in_standard_errors(weights):
        source, target = weights * terms(rows["source"]), terms(rows["target"])
        return np.abs(source.mean(1) - target.mean(1)) / np.sqrt((source.var(1) + target.var(1)) / N + 1e-30)

    assert gap_in_standard_errors(rows["source"]["weight"]).max() < 4
    assert gap_in_standard_errors(1)[1:].min() > 10
    assert 0.99 * FRAUD.weight_bound < rows["target"]["weight"].max() <= FRAUD.weight_bound


def test_ignoring_the_shift_doubles_the_false_positive_rate():
    threshold = brentq(lambda t: FRAUD.true_risk(t, of="source") - 0.05, 0, 1)
    assert FRAUD.true_risk(threshold) == pytest.approx(0.1, abs=0.01)
    assert FraudShift(0.1, 0.1).true_risk(threshold) == pytest.approx(0.05)
    assert FRAUD.true_risk([-np.inf, 0, 1, np.inf]) == pytest.approx([1, 1, 0, 0])


def test_draws_follow_their_seed_and_hide_what_a_user_lacks():
    source, target = FRAUD.draw(50, 30, seed=1)
    np.testing.assert_equal(FRAUD.draw(50, 99, seed=1)[0], source)
    assert list(source) == [*target, "label"] == list(FRAUD.population(5))
    assert "weight" not in source
    for other in (target, FRAUD.draw(50, 30, seed=2)[0], FRAUD.population(50, seed=1)):
        assert not np.isin(other["score"], source["score"]).any()


def test_bad_arguments():
    with pytest.raises(InputError, match="source_share is 0"):
        FraudShift(0, 0.5)
    with pytest.raises(InputError, match="miscoverage"):
        FRAUD.true_risk(0.5, "miscoverage")


def test_the_example():
    assert tuple(doctest.testmod(synthetic)) == (0, 5)
