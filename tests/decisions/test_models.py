"""Models as users have them, and the wrappers' new options."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shiftcert import (
    CertifiedClassifier,
    CertifiedIntervalRegressor,
    CertifiedSetPredictor,
    InputError,
    certify,
)

RNG = np.random.default_rng(0)
Y = (RNG.random(1500) < 0.2).astype(int)
X = pd.DataFrame(RNG.normal(size=(1500, 2)) + [3, 0.5] * Y[:, None], columns=["a", "b c"])
FPR = {"at_most": {"fpr": 0.1}}
MODEL = LogisticRegression().fit(X, Y)
SCORES = MODEL.predict_proba(X)


def booster(y, **settings):
    return lightgbm.train({"verbose": -1, "num_threads": 1} | settings, lightgbm.Dataset(X[:700], y[:700]), 5)


def test_a_native_booster_flags_as_its_scores_do():
    model = booster(Y, objective="binary")
    wrapped = clone(CertifiedClassifier(model, **FPR)).fit(X[["b c", "a"]], Y)
    cert = certify({"score": model.predict(X), "label": Y}, **FPR)
    assert wrapped.certificate_.threshold == cert.threshold
    assert np.array_equal(pickle.loads(pickle.dumps(wrapped)).predict(X), cert.predict(model.predict(X)))
    with pytest.raises(InputError, match="is at least"):
        wrapped.to_sklearn()


def test_native_boosters_give_sets_and_intervals():
    classes = Y + (X["b c"] > 1)
    model = booster(classes, objective="multiclass", num_class=3)
    sets = CertifiedSetPredictor(model, at_most={"miscoverage": 0.4}, nonempty=True).fit(X, classes)
    assert sets.predict(X)[np.arange(1500), model.predict(X).argmax(axis=1)].all()
    model = booster(X["a"])
    ends = CertifiedIntervalRegressor(model, at_most={"interval_miscoverage": 0.1}).fit(X, X["a"]).predict(X)
    assert ends.mean(axis=1) == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("labels", "positive"),
    [([0, 1], None), ([1, -1], None), ([-1, 1], 1), ([False, True], None), (["ok", "bad"], "bad")],
)
def test_an_anomaly_detector_flags_its_low_scores(labels, positive):
    model = make_pipeline(StandardScaler(), IsolationForest(n_estimators=10, random_state=0)).fit(X[Y == 0])
    wrapped = CertifiedClassifier(model, positive=positive, **FPR).fit(X, np.array(labels)[Y])
    flagged = -model.decision_function(X) >= wrapped.certificate_.threshold
    assert np.array_equal(wrapped.predict(X), np.array(labels)[flagged.astype(int)])
    assert flagged[Y == 0].mean() < 0.1 < 0.5 < flagged[Y == 1].mean()


@pytest.mark.parametrize("normal", [0, 1])
def test_a_detector_needs_no_anomaly_for_its_false_positive_rate(normal):
    model = IsolationForest(n_estimators=10, random_state=0).fit(X)
    wrapped = CertifiedClassifier(model, **FPR).fit(X[Y == 0], np.full(np.sum(Y == 0), normal))
    assert 0.05 < np.mean(wrapped.predict(X[Y == 0]) != normal) < 0.1


def test_scores_in_one_column_of_an_array():
    class Network:
        classes_ = (0, 1)

        def predict_proba(self, X):
            return MODEL.predict_proba(X)[:, 1:]

    cert = certify({"score": SCORES[:, 1:], "label": Y[:, None]}, **FPR)
    assert cert == certify({"score": SCORES[:, 1], "label": Y}, **FPR)
    assert np.array_equal(
        CertifiedClassifier(Network(), **FPR).fit(X, Y).predict(X), cert.predict(SCORES[:, 1:])
    )


def test_what_cannot_work_says_what_to_pass():
    with pytest.raises(InputError, match="pass minus the score"):
        certify({"score": -SCORES[:, 1], "label": Y}, **FPR)
    with pytest.raises(InputError, match="score='score_1'"):
        certify({"score": SCORES, "label": Y}, **FPR)
    with pytest.raises(InputError, match="put the scores in the table"):
        certify({"label": Y}, score=booster(Y), **FPR)
    with pytest.raises(InputError, match="Give the dataframe or array"):
        CertifiedClassifier(booster(Y), **FPR).fit(lightgbm.Dataset(X), Y)
    with pytest.raises(InputError, match="novelty=True"):
        CertifiedClassifier(LocalOutlierFactor().fit(X), **FPR).fit(X, Y)


def test_triage_by_value_in_the_wrapper():
    amounts, options = (
        RNG.uniform(1, 5, 1500),
        {"rule": "triage", "at_most": {"fnr": 0.04, "fpr_by_count": 0.01}},
    )
    wrapped = CertifiedClassifier(MODEL, **options).fit(X, Y, values=amounts)
    cert = certify({"score": SCORES[:, 1], "label": Y, "value": amounts}, value="value", **options)
    assert wrapped.certificate_.risks == cert.risks
    assert set(wrapped.predict(X)) == {"approve", "review", "block"}
    with pytest.raises(InputError, match="target_values"):
        wrapped.fit(X, Y, values=amounts, X_target=X[:500])


def test_groups_and_values_from_columns_of_x():
    wide = X.assign(side=X["b c"] > 0, half=np.arange(1500) % 2, amount=1 + X["b c"].abs())
    model = LogisticRegression().fit(wide, Y)
    wrapped = CertifiedClassifier(model, by=["side", "half"], per_group=True, value="amount", **FPR).fit(
        wide, Y
    )
    assert len(wrapped.certificate_.threshold) == 4
    scored = wide.assign(score=model.predict_proba(wide)[:, 1])
    assert np.array_equal(wrapped.predict(wide), wrapped.certificate_.predict(scored))


def test_a_regressor_with_a_dozen_outputs():
    y = RNG.normal(X[["a"]].to_numpy() * np.arange(12))
    model = LinearRegression().fit(X, y)
    ends = CertifiedIntervalRegressor(model, at_most={"interval_miscoverage": 0.1}).fit(X, y).predict(X)
    assert ends.mean(axis=2) == pytest.approx(model.predict(X))
    assert 0.9 < ((ends[..., 0] <= y) & (y <= ends[..., 1])).all(axis=1).mean() < 0.93
