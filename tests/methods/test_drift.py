"""The drift margin: its formula, and its guarantee when the odds move by the whole factor."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from shiftcert import InputError, Loss, certify, estimate_weights
from shiftcert.rules import constraints
from shiftcert.rules.custom import TableLosses
from shiftcert.rules.flags import ScoredFlags
from shiftcert.shift.drift import drifted
from shiftcert.shift.recalibration import class_share_change
from tests.certify.tables import METHODS, RULES, holds, tables

DELTA, FACTOR = 0.2, 2.0
X = np.linspace(0, 1, 2001)
ONE = np.array([0])


@pytest.mark.parametrize("risk", ["fpr", "fnr", "fdr", "flag_rate"])
def test_the_drifted_loss_bounds_the_worst_odds_for_any_guess_and_meets_them_for_a_right_one(risk):
    rng, [constraint] = np.random.default_rng(0), constraints({risk: 0.2}, None)
    scores, chance, rows = rng.random(200), rng.random(200), np.arange(200)
    plain = [
        ScoredFlags(scores, np.full(200, label), True).losses(constraint, np.array([0.5]))
        for label in (False, True)
    ]

    def mean(losses, chance):
        negative, positive = (each.observed(rows, ONE)[0][0] for each in losses)
        return (1 - chance) * negative + chance * positive

    worst = np.max(
        [mean(plain, expit(logit(chance) + step)) for step in np.log(FACTOR) * np.linspace(-1, 1, 9)], axis=0
    )
    assert mean([drifted(each, FACTOR, 1, chance, 1) for each in plain], chance) == pytest.approx(worst)
    wrong = [drifted(each, FACTOR, 1, 1 - scores, 1) for each in plain]
    assert np.all(mean(wrong, chance) >= worst - 1e-12)
    assert all(np.all(each.observed(rows, ONE)[0] <= each.high - each.alpha + 1e-12) for each in wrong)


@pytest.mark.parametrize("event_share", [0.1, 1.0])
def test_a_loss_with_many_values_is_bounded_under_any_reweighting_of_its_labels(event_share):
    rng = np.random.default_rng(1)
    for _ in range(200):
        [constraint] = constraints({Loss([0], (-1, 2), [1]): rng.uniform(-0.9, 1.9)}, None)
        plain = TableLosses(constraint, rng.uniform(-1, 2, (1, 5)), 1.0 * (rng.random((1, 5)) < 0.7))
        z, chances = plain.observed(np.arange(5), ONE)[0][0], rng.dirichlet(np.ones(5))
        worst = max(np.average(z, weights=chances * np.where(z >= cut, FACTOR, 1)) for cut in z)
        assert (
            drifted(plain, FACTOR, 1, None, event_share).observed(np.arange(5), ONE)[0][0] @ chances
            >= worst - 1e-12
        )


def test_the_class_shares_maximise_the_likelihood():
    rng = np.random.default_rng(2)
    source, target, factors = (
        rng.beta(2, 3, 500),
        rng.beta(2, 3.3, 700),
        np.geomspace(0.05, 20, 2001)[:, None],
    )
    likelihood = np.log(1 - target + target * factors).mean(axis=1) - np.log(
        1 - source.mean() * (1 - factors[:, 0])
    )
    assert class_share_change(source, np.ones(500), target) == pytest.approx(
        factors[likelihood.argmax(), 0], rel=0.01
    )


def chance(score):
    return expit(4 * score - 2)


def flag_risk(name, threshold):
    """The risk when every row's odds have moved by the whole factor, in the direction that does harm."""
    flagged = threshold <= X
    positive = expit(logit(chance(X)) + np.log(FACTOR) * np.where(flagged, -1, 1))
    event, loss = {
        "fpr": (1 - positive, flagged),
        "fnr": (positive, ~flagged),
        "fdr": (flagged, 1 - positive),
    }[name]
    return np.average(loss, weights=event)


def certificates(draws, make, **options):
    found = [
        certify(*make(np.random.default_rng(seed)), confidence=1 - DELTA, **options) for seed in range(draws)
    ]
    assert np.mean([cert.certified for cert in found]) > 0.5
    return [cert for cert in found if cert.certified], draws


def stays(risk, level, found):
    certified, draws = found
    return holds(
        [risk(cert.threshold) > level for cert in certified] + [False] * (draws - len(certified)), DELTA
    )


def flags(rng):
    source, target = rng.random((2, 1000))
    return {"score": source, "label": rng.random(1000) < chance(source), "w": np.ones(1000)}, {
        "score": target,
        "w": np.ones(1000),
    }


def residuals(rng):
    source, target = flags(rng)
    return source | {"label": source["score"] + rng.random(1000)}, target


PATHS = [{"method": method, "weights": "w"} for method in METHODS] + [{"ignore": ["w"]}]


@pytest.mark.slow
@pytest.mark.parametrize("options", PATHS, ids=str)
@pytest.mark.parametrize(("name", "level"), [("fpr", 0.25), ("fnr", 0.25), ("fdr", 0.45)])
def test_flags_hold_under_the_worst_drift_of_the_stated_size(name, level, options):
    options = options | {
        "at_most": {name: level},
        "thresholds": np.linspace(0.05, 0.8, 40),
        "selection": "fixed-sequence",
    }
    if options.get("method") in ("one-step", "tmle"):
        options |= {"outcome_model": LogisticRegression(), "folds": 2}
    for drift, draws in ((FACTOR, 40), (1, 6)):
        found = certificates(draws, flags, drift=drift, **options)
        assert stays(lambda t: flag_risk(name, t), level, found) == (drift > 1)


@pytest.mark.slow
@pytest.mark.parametrize("options", PATHS, ids=str)
def test_intervals_hold_under_the_worst_drift_of_the_stated_size(options):
    options = options | {"at_most": {"interval_miscoverage": 0.3}, "thresholds": np.linspace(0.5, 0.99, 50)}
    for drift, draws in ((FACTOR, 40), (1, 6)):
        found = certificates(draws, residuals, drift=drift, **options)
        assert stays(lambda t: expit(logit(1 - t) + np.log(FACTOR)), 0.3, found) == (drift > 1)


def down_sampled(rng):
    scores = rng.random(8000)
    label = rng.random(8000) < chance(scores)
    kept = np.flatnonzero(label | (rng.random(8000) < 0.1))[:3000]
    return {"score": scores[kept], "label": label[kept], "n": 10 - 9 * label[kept]}, {
        "score": rng.random(3000)
    }


@pytest.mark.slow
@pytest.mark.parametrize(("name", "level"), [("fpr", 0.1), ("fdr", 0.44)])
def test_a_down_sampled_source_holds_whether_or_not_it_is_declared(name, level):
    def risk(t):
        wrong = 1 - chance(X)
        return np.average(t <= X, weights=wrong) if name == "fpr" else wrong[t <= X].mean()

    asked = {"at_most": {name: level}}
    undeclared = certificates(30, down_sampled, **asked)
    declared = certificates(30, down_sampled, sample_weight="n", **asked)
    exact = certificates(40, down_sampled, sample_weight="n", drift=1, **asked)
    alone = certificates(60, lambda rng: down_sampled(rng)[:1], sample_weight="n", **asked)
    assert all(stays(risk, level, found) for found in (undeclared, declared, exact, alone))
    assert np.median([cert.drift.class_shares for cert in undeclared[0]]) == pytest.approx(0.1, rel=0.2)
    declared_use, undeclared_use = (
        sum(risk(cert.threshold) for cert in each[0]) for each in (declared, undeclared)
    )
    assert declared_use > undeclared_use
    assert not stays(risk, level, certificates(6, down_sampled, drift=1, **asked))


@pytest.mark.parametrize("method", METHODS)
def test_sample_weights_count_on_any_scale_under_every_method(method):
    source, target = down_sampled(np.random.default_rng(0))
    options = {"at_most": {"fpr": 0.2}, "method": method, "sample_weight": "n", "drift": 1}
    cert = certify(source, target, **options)
    assert cert.risks[0].estimate == pytest.approx(
        np.average(cert.threshold <= X, weights=1 - chance(X)), abs=0.04
    )
    assert certify(source | {"n": source["n"] * 1024}, target, **options).threshold == cert.threshold
    with pytest.raises(InputError, match=r"row 1\b.*above zero"):
        certify(source | {"n": 0 * source["n"]}, target, **options)


def months(rng, spread, count=8, rows=600):
    """Intervals whose odds of a miss move from month to month. The last month is the target's."""
    moves = rng.normal(0, spread, count + 1)
    month = np.repeat(np.arange(count), rows)
    source = {"x": rng.random(len(month)), "score": np.zeros(len(month)), "month": month}
    label = expit(rng.logistic(size=len(month)) + moves[month])
    return source | {"label": label}, {"x": rng.random(1000), "score": np.zeros(1000)}, moves[-1]


@pytest.mark.slow
def test_a_stable_business_pays_less_and_a_volatile_one_more_and_both_hold():
    asked, factors = {"at_most": {"interval_miscoverage": 0.1}, "confidence": 0.9}, {}
    for spread in (0.0, 1.0):
        draws = [months(np.random.default_rng(seed), spread) for seed in range(50)]
        found = [certify(source, target, domain="month", **asked) for source, target, _ in draws]

        def false(certs, draws=draws):
            return [
                c.certified and expit(each[2] - logit(c.threshold)) > 0.1
                for c, each in zip(certs, draws, strict=True)
            ]

        assert holds(false(found), 0.1)
        factors[spread] = np.median([cert.drift.factor for cert in found])
    default = certify(*draws[0][:2], **asked).drift.factor
    assert factors[0] < default < factors[1]
    assert not holds(false([certify(source, target, drift=1, **asked) for source, target, _ in draws]), 0.1)


def test_each_domains_miss_is_recorded_and_the_domain_is_no_feature():
    source, target, _ = months(np.random.default_rng(0), 0.0, count=4, rows=3000)
    source["label"] = np.where(
        source["month"] == 2, expit(logit(source["label"]) + np.log(3)), source["label"]
    )
    asked = {"at_most": {"interval_miscoverage": 0.1}, "domain": "month"}
    cert = certify(source, target | {"month": np.full(1000, 9)}, **asked)
    assert "month" not in cert.provenance.features
    assert [each.domain for each in cert.drift.domains] == list("0123")
    assert cert.drift.domains[2].factor == pytest.approx(3, rel=0.2)
    assert certify(source, **asked).drift.origin == "measured"
    with pytest.raises(InputError, match="from 2 to"):
        certify(source | {"month": 0 * source["month"]}, target, **asked)
    with pytest.raises(InputError, match="Give one of them"):
        certify(source, target, drift=2, **asked)


def test_only_the_default_method_with_estimated_weights_has_a_margin_unasked():
    source, target = tables()
    asked = RULES["fpr"] | {"features": ["x"]}
    default = certify(source, target, **asked)
    assert f"a factor of at most {default.drift.factor:g}" in default.verdict
    assert all(
        any(word in each for each in default.assumptions)
        for word in ("target labels", "allowance", "preprint")
    )
    for cert in (
        certify(source, **RULES["fpr"]),
        certify(source, target, weights="w", **asked),
        certify(source, target, method="one-step", **asked),
    ):
        assert cert.drift is None
    assert "do not drift" in certify(source, target, drift=1, **asked).verdict


@pytest.mark.parametrize("rule", ["fpr", "recall", "precision", "sets", "intervals", "multilabel", "event"])
def test_the_table_of_margins_shows_what_each_would_certify(rule):
    source, target = tables(1500, 1500)
    asked = RULES[rule] | {"weights": estimate_weights(source, target, features=["x"])}
    cert = certify(source, target, **asked)
    assert len({at for _, at in cert.drift.sensitivity}) > 1
    for factor, at in cert.drift.sensitivity:
        assert certify(source, target, drift=factor, **asked).threshold == (
            None if at is None else cert.candidates[at]
        )


@pytest.mark.parametrize("drift", [0.5, True, "none", None, np.nan])
def test_a_drift_is_a_factor_of_at_least_one(drift):
    with pytest.raises(InputError, match="drift is"):
        certify(tables()[0], drift=drift, **RULES["fpr"])
