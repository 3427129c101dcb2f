"""The usual metrics at one threshold: their formulas, their coverage, and the verdict."""

import datetime

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta

import shiftcert
from shiftcert import InputError
from shiftcert.methods.confusion import predicted_cells

THRESHOLD = 0.3
KNOWN = {"weights": "w", "features": ["x"]}


def draw(n, mean, seed, negatives=1.0):
    """The weights are true for a shift from 0 to 0.5. `negatives` is the share of those that is kept."""
    rng = np.random.default_rng(seed)
    x = rng.normal(mean, 1, n)
    score = expit(x + rng.normal(size=n) - 1.5)
    label = rng.random(n) < score
    kept = label | (rng.random(n) < negatives)
    rows = {"x": x, "score": score, "label": label, "w": np.exp(0.5 * x - 0.125)}
    return {name: each[kept] for name, each in rows.items()} | {
        "stands": np.where(label, 1, 1 / negatives)[kept]
    }


def target(n, seed):
    return {name: each for name, each in draw(n, 0.5, seed).items() if name in ("x", "score", "w")}


def literal(flagged, positive, weights):
    tp, fp, fn, tn = (np.sum(weights * f * p) for f in (flagged, ~flagged) for p in (positive, 1 - positive))
    return {
        "fpr": fp / (fp + tn),
        "recall": tp / (tp + fn),
        "precision": tp / (tp + fp),
        "specificity": tn / (fp + tn),
        "npv": tn / (tn + fn),
        "accuracy": (tp + tn) / (tp + fp + fn + tn),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "flag_rate": (tp + fp) / (tp + fp + fn + tn),
    }


def truth(drift):
    """With the odds moved against the rule: down where it flags, and up elsewhere."""
    score = target(400_000, 0)["score"]
    odds = score / (1 - score) * np.where(score >= THRESHOLD, 1 / drift, drift)
    return literal(score >= THRESHOLD, odds / (1 + odds), 1)


def by_name(cert):
    return {each.name: each for each in cert.metrics}


def test_known_weights_give_the_weighted_counts():
    rows = draw(3000, 0, 1, negatives=0.3)
    cert = shiftcert.certify(rows, weights="w", sample_weight="stands", thresholds=THRESHOLD)
    decided = rows["score"] >= THRESHOLD, rows["label"] * 1
    for field, weights in (("estimate", rows["w"] * rows["stands"]), ("source", rows["stands"])):
        found = {each.name: getattr(each, field) for each in cert.metrics}
        assert found == pytest.approx(literal(*decided, weights))
    assert cert.positives.count == rows["label"].sum()
    assert cert.positives.share == pytest.approx(np.average(rows["label"], weights=rows["stands"]))


@pytest.mark.parametrize("threshold", [0.3, 0.9, 2])
def test_equal_weights_give_clopper_and_pearsons_limits(threshold):
    rows = draw(500, 0, 2)
    fpr = by_name(shiftcert.certify(rows, thresholds=threshold))["fpr"]
    n, k = np.sum(~rows["label"]), np.sum(~rows["label"] & (rows["score"] >= threshold))
    assert fpr.high == pytest.approx(beta.ppf(0.95, k + 1, n - k))
    assert fpr.low == pytest.approx(beta.ppf(0.05, k, n - k + 1) if k else 0)


def test_the_running_sums_equal_the_formula_at_each_candidate():
    rng = np.random.default_rng(3)
    cuts, chances, own, residuals = (
        rng.integers(0, 6, 90),
        rng.random(90),
        rng.integers(0, 6, 70),
        rng.normal(0.1, 0.5, 70),
    )
    cells = predicted_cells(5, (cuts, chances), (own, residuals))
    for at, flagged in np.ndindex(5, 2):
        side, terms = (at < cuts) == flagged, residuals * ((at < own) == flagged)
        shrunk = np.sign(terms.mean()) * max(abs(terms.mean()) - np.sqrt(terms @ terms) / 70, 0)
        positive = np.clip(np.mean(side * chances) + shrunk, 0, side.mean())
        assert cells[flagged, :, at] == pytest.approx([side.mean() - positive, positive])


def misses(true, draws, negatives, **options):
    """For each metric, how often the truth is below the interval, and how often above."""
    options |= {"sample_weight": "stands"} if negatives < 1 else {}
    found = [
        shiftcert.certify(
            draw(2500, 0, seed, negatives), target(2000, seed + 10_000), thresholds=THRESHOLD, **options
        )
        for seed in range(1, draws + 1)
    ]
    return np.mean(
        [[(true[m.name] < m.low, true[m.name] > m.high) for m in c.metrics] for c in found], axis=0
    )


@pytest.mark.slow
@pytest.mark.parametrize(("options", "draws", "most"), [(KNOWN, 150, 0.1), ({"features": ["x"]}, 200, 0.1)])
def test_the_intervals_hold_at_the_edge_of_the_drift_margin(options, draws, most):
    drifted = truth(1.5)
    assert misses(drifted, draws, 0.3, drift=1.5, **options).max() <= most
    assert misses(drifted, 8, 0.3, drift=1, **options).max() > 0.5


@pytest.mark.parametrize("options", [{}, KNOWN, {"method": "one-step"}, {"method": "ltt"}])
def test_each_quantity_has_one_figure(options):
    goals = {"at_most": {"fnr": 0.4, "fdr": 0.7}, "at_least": {"specificity": 0.3}}
    cert = shiftcert.certify(draw(2000, 0, 4), target(2000, 5), **goals | {"features": ["x"]} | options)
    (fnr, fdr, specificity), metrics, at = cert.risks, by_name(cert), cert.chosen[0][1]
    assert (
        cert.prices[1].values[at] == metrics["recall"].estimate == 1 - fnr.estimate == 1 - fnr.estimates[at]
    )
    assert (metrics["precision"].estimate, metrics["precision"].low) == (1 - fdr.estimate, 1 - fdr.bound)
    assert (metrics["fpr"].estimate, metrics["fpr"].high) == (1 - specificity.estimate, 1 - specificity.bound)
    assert all(each.low <= each.estimate <= each.high for each in cert.metrics)


def test_uncovered_rows_may_have_any_label():
    rows = target(3000, 6)
    rows["x"][:600] += 50
    cert = shiftcert.certify(draw(3000, 0, 7), rows, features=["x"], drift=1, thresholds=THRESHOLD)
    accuracy = by_name(cert)["accuracy"]
    assert 0.2 < accuracy.high - accuracy.low < 0.27
    rows["x"][600:2400] += 50
    cert = shiftcert.certify(draw(3000, 0, 7), rows, features=["x"], thresholds=THRESHOLD)
    assert (cert.metrics, cert.refusal.kind) == ((), "no-overlap")


def test_the_verdict_says_whether_the_threshold_holds():
    def verdict(level):
        return shiftcert.certify(
            draw(3000, 0, 8), thresholds=[THRESHOLD], at_most={"fpr": level}, **KNOWN | {"features": None}
        ).verdict

    fpr = truth(1)["fpr"]
    assert verdict(fpr + 0.1).startswith("The given threshold holds.")
    assert "The given threshold cannot be shown to hold: " in verdict(fpr)
    assert "The given threshold does not hold: " in verdict(fpr - 0.1)


def test_without_a_goal_nothing_is_certified_and_the_source_is_the_measure(tmp_path):
    details = {"model_name": "Cards", "model_version": 4, "review_date": datetime.date(2030, 1, 31)}
    cert = shiftcert.certify(
        draw(4000, 0, 9), target(4000, 10), features=["x"], thresholds=THRESHOLD, **details
    )
    assert (cert.certified, cert.refusal.kind, cert.risks, cert.warnings) == (False, "no-goal", (), ())
    assert "a worse false positive rate than on the source" in cert.verdict
    assert "accuracy" not in cert.verdict + repr(cert.provenance.settings)
    assert (cert.details.model_version, cert.details.review_date) == ("4", "2030-01-31")
    cert.save(tmp_path / "cert.json")
    assert shiftcert.load(tmp_path / "cert.json") == cert
    with pytest.raises(InputError, match="Name a risk"):
        shiftcert.certify(draw(100, 0, 9), thresholds=[0.1, 0.2])


def test_metrics_count_rows_beside_a_risk_by_value():
    rows, later = (each | {"amount": np.exp(each["x"])} for each in (draw(3000, 0, 11), target(2000, 12)))
    goals = {"fnr": 0.5, "fpr_by_count": 0.6}
    cert = shiftcert.certify(rows, later, features=["x"], value="amount", at_most=goals, thresholds=THRESHOLD)
    assert by_name(cert)["fpr"].estimate == cert.risks[1].estimate
    assert by_name(cert)["recall"].estimate == pytest.approx(truth(1)["recall"], abs=0.05)
    assert by_name(cert)["recall"].estimate < 1 - cert.risks[0].estimate - 0.05
