import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import estimator_checks_generator

import shiftcert
from shiftcert import CertifiedClassifier, CertifiedIntervalRegressor, CertifiedSetPredictor, InputError
from shiftcert.estimators import classifier, intervals, sets, to_sklearn

FPR = {"at_most": {"fpr": 0.1}}
MISS = {"at_most": {"miscoverage": 0.1}}
SMALL = {"n_estimators": 15, "verbose": -1, "n_jobs": 1}


def draw(seed, n=600, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(shift, size=(n, 3))
    return X, (X[:, 0] - X[:, 1] / 2 + rng.normal(size=n) / 2 > 0.5).astype(int)


def frame(seed, n=600, shift=0.0):
    """A shuffled index, a text column, gaps, and features that are called score and label."""
    (X, y), rng = draw(seed, n, shift), np.random.default_rng(seed + 50)
    columns = {"score": X[:, 0], "Label": X[:, 1], "net income": np.where(X[:, 2] > 1, np.nan, X[:, 2])}
    index = rng.permutation(n)
    return pd.DataFrame(columns | {"city": rng.choice(["Oslo", "Rome"], n)}, index), pd.Series(y, index)


def pipeline():
    columns = [(OneHotEncoder(), ["city"]), (SimpleImputer(), ["score", "Label", "net income"])]
    return make_pipeline(make_column_transformer(*columns), LogisticRegression())


class FirstColumn(ClassifierMixin, BaseEstimator):
    """A fitted model for any numeric table, whose score is the first column. It cannot be fitted again."""

    classes_ = np.array([0, 1])

    def fit(self, X, y):
        raise AssertionError("The model was refitted.")

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return check_array(X)[:, 0]

    def predict_proba(self, X):
        return np.column_stack([1 - self.predict(X), self.predict(X)])


@pytest.mark.parametrize("module", [classifier, sets, intervals])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("known", [True, False])
def test_a_risk_that_only_the_shift_breaks_is_refused(known):
    group, lost = np.repeat([0, 0, 1, 1], [760, 40, 140, 60]), np.repeat([0, 1, 0, 1], [760, 40, 140, 60])
    X, y = np.column_stack([0.1 + 0.8 * lost, group]), np.zeros(1000, dtype=int)
    target = np.repeat([[0.1, 0], [0.9, 0], [0.1, 1], [0.9, 1]], [190, 10, 560, 240], axis=0)
    wrapper = CertifiedClassifier(FirstColumn(), at_most={"fpr": 0.15}, thresholds=[0.5])
    assert wrapper.fit(X, y).certificate_.certified
    wrapper.fit(X, y, **({"weights": np.where(group, 4, 0.25)} if known else {"X_target": target}))
    assert wrapper.certificate_.risks[0].estimate == pytest.approx(0.25, abs=0.02)
    with pytest.raises(InputError, match="Nothing was certified"):
        wrapper.predict(X)
    with pytest.raises(InputError, match="Nothing was certified"):
        wrapper.to_sklearn()


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_any_spelling_of_the_labels_gives_the_same_threshold(model):
    (X, y), (source, labels), found = draw(0), draw(1), []
    for names, positive in [
        ((0, 1), None),
        ((-1, 1), None),
        ((False, True), None),
        (("ok", "fraud"), "fraud"),
        ((1, 0), 0),
    ]:
        names = np.array(names)
        wrapper = CertifiedClassifier(clone(model).fit(X, names[y]), positive=positive, **FPR)
        predicted = wrapper.fit(source, names[labels]).predict(X)
        assert np.array_equal(wrapper.to_sklearn().predict(X), predicted)
        assert np.array_equal(to_sklearn(wrapper.certificate_, wrapper.estimator).predict(X), predicted)
        found.append((wrapper.certificate_.threshold, predicted == names[1]))
    assert all(t == pytest.approx(found[0][0]) and np.array_equal(flags, found[0][1]) for t, flags in found)
    assert 0.02 < found[0][1][y == 0].mean() < 0.12


def test_a_pipeline_gets_its_frame_and_the_result_is_that_of_certify():
    model, (X, y), (target, _) = pipeline().fit(*frame(0)), frame(1), frame(2, shift=0.2)
    before, mixed = X.copy(), target.iloc[:, ::-1]
    wrapper = CertifiedClassifier(model, **FPR).fit(X, y, X_target=mixed)
    source, scored = (rows.assign(p=model.predict_proba(rows)[:, 1]) for rows in (X, target))
    direct = shiftcert.certify(source.assign(y=y), scored, score="p", label="y", **FPR)
    assert wrapper.certificate_.threshold == direct.threshold
    assert set(X) < set(wrapper.certificate_.provenance.features)
    assert np.array_equal(wrapper.predict(mixed), direct.predict(scored))
    pd.testing.assert_frame_equal(X, before)
    polars = clone(wrapper).fit(pl.from_pandas(X), pl.Series(y), X_target=pl.from_pandas(mixed))
    assert np.array_equal(polars.predict(pl.from_pandas(mixed)), direct.predict(scored))


def test_a_pipeline_can_estimate_the_weights():
    wrapper = CertifiedClassifier(pipeline().fit(*frame(0)), weight_model=pipeline(), **FPR)
    certificate = wrapper.fit(*frame(1), X_target=frame(2, shift=0.2)[0]).certificate_
    assert certificate.certified
    assert certificate.shift.weights == "estimated"


def test_lightgbm_gets_its_columns_by_name():
    (train, y), (X, labels) = ((rows.astype({"city": "category"}), y) for rows, y in (frame(0), frame(1)))
    model = LGBMClassifier(**SMALL).fit(train, y)
    wrapper = CertifiedClassifier(model, **FPR).fit(X.iloc[:, ::-1].assign(month=1), labels)
    flagged = model.predict_proba(train)[:, 1] >= wrapper.certificate_.threshold
    assert np.array_equal(wrapper.predict(train.assign(month=1)), flagged)
    assert np.array_equal(wrapper.to_sklearn().predict(train), flagged)


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_the_model_survives_clone_pickle_and_a_later_refit(wrap):
    model, (X, y) = LogisticRegression().fit(*draw(0)), draw(1)
    wrapper = CertifiedClassifier(wrap(model), **FPR).fit(X, y)
    predicted, exported = wrapper.predict(X), wrapper.to_sklearn()
    with pytest.raises(NotFittedError):
        clone(wrapper).predict(X)
    assert clone(wrapper).fit(X, y).certificate_ == wrapper.certificate_
    assert cross_val_score(CertifiedClassifier(wrap(model), **FPR), X, y, cv=2).min() > 0.7
    model.fit(X, 1 - y)
    assert np.array_equal(pickle.loads(pickle.dumps(wrapper)).predict(X), predicted)
    assert np.array_equal(clone(exported).fit(X, 1 - y).predict(X), predicted)


@pytest.mark.parametrize("threshold", [0.7, 0.5, float(np.float32(0.7))])
def test_the_export_decides_identically_at_ties_in_float32(threshold, tmp_path):
    rows = {"score": [0.1] * 100 + [0.9] * 20, "label": [0] * 100 + [1] * 20}
    certificate = shiftcert.certify(rows, thresholds=[threshold], **FPR)
    certificate.save(tmp_path / "cert.json")
    tie = np.float32(threshold)
    X = np.array([[np.nextafter(tie, np.float32(0))], [tie], [np.nextafter(tie, np.float32(1))]])
    expected = [float(score) >= threshold for score in X[:, 0]]
    exported = to_sklearn(tmp_path / "cert.json", FirstColumn())
    assert clone(exported).predict(X).tolist() == certificate.predict(X).tolist() == expected


def test_groups_come_from_a_column_or_an_array():
    model, (X, y) = pipeline().fit(*frame(0)), frame(1)
    by_column = CertifiedClassifier(model, by="city", per_group=True, **FPR).fit(X, y)
    by_array = CertifiedClassifier(model, per_group=True, **FPR).fit(X, y, groups=X.city)
    expected = model.predict_proba(X)[:, 1] >= X.city.map(by_column.certificate_.threshold)
    assert np.array_equal(by_column.predict(X), expected)
    assert np.array_equal(by_array.predict(X, groups=X.city), expected)
    with pytest.raises(InputError, match="each row's group"):
        by_array.predict(X)
    with pytest.raises(InputError, match="one threshold"):
        by_column.to_sklearn()


def test_text_needs_a_function_to_describe_its_shift():
    X, y = draw(0)
    texts = [f"w{round(row[0])}x".replace("-", "m") for row in X]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, y)
    wrapper = CertifiedClassifier(model, method="ltt", **FPR)
    with pytest.raises(InputError, match="cannot describe the shift"):
        wrapper.fit(texts, y, X_target=texts[:300])
    wrapper.set_params(features=model[0].transform).fit(texts, y, X_target=texts[:300])
    assert wrapper.predict(texts)[y == 0].mean() <= 0.1


def test_sparse_rows_give_the_dense_result():
    wrapper, (X, y) = CertifiedClassifier(LogisticRegression().fit(*draw(0)), **FPR), draw(1)
    assert np.array_equal(wrapper.fit(csr_array(X), y).predict(csr_array(X)), wrapper.fit(X, y).predict(X))


@pytest.mark.parametrize("model", [LGBMClassifier(**SMALL), RidgeClassifier()])
def test_set_columns_follow_the_models_classes(model):
    (train, _), (X, _) = draw(0), draw(1)
    names = np.array(["c2", "c10", "Z"])  # Sorted one way as text, and another way as people count.
    y, model = names[X.argmax(axis=1)], model.fit(train, names[train.argmax(axis=1)])
    scores = model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)
    wrapper = CertifiedSetPredictor(model, **MISS).fit(X, y)
    assert np.array_equal(wrapper.predict(X), scores >= wrapper.certificate_.threshold)
    wrapper.set_params(by="label", per_group=True).fit(X, y)
    assert np.array_equal(
        wrapper.predict(X), scores >= [wrapper.certificate_.threshold[c] for c in model.classes_]
    )


def test_selective_and_multilabel_rules():
    (train, _), (X, _) = draw(0), draw(1)
    model = LogisticRegression().fit(train, 10 * train.argmax(axis=1))
    selective = CertifiedSetPredictor(model, at_most={"selective_error": 0.01}).fit(X, 10 * X.argmax(axis=1))
    sure = model.predict_proba(X).max(axis=1) >= selective.certificate_.threshold
    assert selective.predict(X).tolist() == np.where(sure, model.predict(X), None).tolist()
    model = MultiOutputClassifier(LogisticRegression()).fit(train, train > 0)
    kept = CertifiedSetPredictor(model, at_most={"multilabel_fnr": 0.1}).fit(X, X > 0).predict(X)
    assert 0.9 < kept[X > 0].mean() < 1


@pytest.mark.parametrize("form", ["point", "quantiles", "scaled"])
def test_intervals_cover(form):
    (train, t), (X, y), (new, truth) = (
        (rows, rows[:, 0] + draw(9 + i)[0][:, 0]) for i in range(3) for rows in draw(i)[:1]
    )
    low, mid, high = (
        LGBMRegressor(objective="quantile", alpha=q, **SMALL).fit(train, t) for q in (0.1, 0.5, 0.9)
    )
    spread = DummyRegressor(strategy="constant", constant=2).fit(train, t)
    models = {"point": {}, "quantiles": {"estimator": low, "upper": high}, "scaled": {"spread": spread}}[form]
    wrapper = CertifiedIntervalRegressor(**{"estimator": mid} | models, at_most={"interval_miscoverage": 0.1})
    wrapper = clone(wrapper).fit(X, y)
    lower, upper = wrapper.predict(new).T
    margin = wrapper.certificate_.threshold * (2 if form == "scaled" else 1)
    assert upper == pytest.approx(models.get("upper", mid).predict(new) + margin)
    assert 0.88 < np.mean((lower <= truth) & (truth <= upper)) < 0.97


def test_mistakes_are_named():
    (X, y), words = draw(0), np.array(["ok", "fraud"])
    model, worded = LogisticRegression().fit(X, y), LogisticRegression().fit(X, words[y])
    for wrapper, labels, known, message in [
        (CertifiedClassifier(worded, **FPR), words[y], {}, "'fraud', 'ok'. Name the positive"),
        (CertifiedClassifier(worded, positive="spam", **FPR), words[y], {}, "are 'fraud', 'ok'"),
        (CertifiedClassifier(model, **FPR), y + 1, {}, "has the label 2 in row"),
        (CertifiedClassifier(model, **FPR), y[:-1], {}, "same length"),
        (CertifiedClassifier(LogisticRegression(), **FPR), y, {}, "is fitted"),
        (CertifiedClassifier(model, **MISS), y, {}, "has no risk miscoverage"),
        (CertifiedClassifier(model, options={"seed": 1}, **FPR), y, {}, "options holds seed"),
        (CertifiedClassifier(model, **FPR), y, {"X_target": X, "groups": y}, "target_groups"),
        (CertifiedClassifier(model, **FPR), y, {"X_target": pd.DataFrame(X[:99])}, "same form"),
    ]:
        with pytest.raises(InputError, match=message):
            wrapper.fit(X, labels, **known)


class AnyTable(FirstColumn):
    def predict(self, X):
        return 0.5 + np.arctan(super().predict(X).astype(float)) / np.pi


class AnyClasses(AnyTable):
    classes_ = np.arange(4)

    def predict_proba(self, X):
        return np.tile(super().predict_proba(X), 2) / 2


LENIENT = {"confidence": 0.5}
CHECKED = [
    CertifiedClassifier(AnyTable(), at_most={"flag_rate": 0.9}, **LENIENT),
    CertifiedSetPredictor(AnyClasses(), at_most={"miscoverage": 0.9}, **LENIENT),
    CertifiedIntervalRegressor(AnyTable(), at_most={"interval_miscoverage": 0.9}, **LENIENT),
]
OTHER_CLASSES = "It fits on classes that the frozen model does not have."
INAPPLICABLE = {
    "check_array_api_input": "The wrappers claim no support for the array API.",
    "check_sample_weight_equivalence_on_dense_data": "A weighted row is less evidence than copies of it.",
    "check_classifiers_one_label_sample_weights": "It gives rows the weight 0, which no sampled row has.",
    "CertifiedClassifier.check_sample_weights_pandas_series": OTHER_CLASSES,
    "CertifiedClassifier.check_sample_weights_not_an_array": OTHER_CLASSES,
    "CertifiedClassifier.check_sample_weights_shape": OTHER_CLASSES,
    "CertifiedClassifier.check_sample_weights_not_overwritten": OTHER_CLASSES,
    "CertifiedClassifier.check_estimators_dtypes": OTHER_CLASSES,
    "CertifiedClassifier.check_classifiers_classes": OTHER_CLASSES,
    "CertifiedClassifier.check_classifier_data_not_an_array": OTHER_CLASSES,
    "CertifiedClassifier.check_fit2d_1feature": OTHER_CLASSES,
    "CertifiedClassifier.check_classifiers_one_label": "It expects fit to teach the model the only class.",
    "CertifiedClassifier.check_classifiers_train": "It expects fit to make the model accurate.",
}


@pytest.mark.parametrize(
    ("wrapper", "check"),
    [
        pytest.param(wrapper, check, id=name)
        for each in CHECKED
        for wrapper, check in estimator_checks_generator(each)
        if (name := f"{type(each).__name__}.{check.func.__name__}") not in INAPPLICABLE
        and check.func.__name__ not in INAPPLICABLE
    ],
)
def test_scikit_learns_estimator_checks(wrapper, check):
    check(wrapper)


def test_a_pipeline_must_transform_the_target_too():
    (X, y), target = draw(1), draw(2, shift=0.3)[0]
    scaler = FrozenEstimator(StandardScaler().fit(2 * X + 1))
    model = LogisticRegression().fit(scaler.transform(2 * draw(0)[0] + 1), draw(0)[1])
    by_hand = CertifiedClassifier(model, **FPR)
    by_hand.fit(scaler.transform(2 * X + 1), y, X_target=scaler.transform(2 * target + 1))
    steps = [("scale", scaler), ("rule", CertifiedClassifier(model, **FPR))]
    with pytest.raises(InputError, match="transform_input"):
        Pipeline(steps).fit(2 * X + 1, y, rule__X_target=2 * target + 1)
    with config_context(enable_metadata_routing=True):
        steps[-1][1].set_fit_request(X_target=True)
        with pytest.raises(InputError, match="transform_input"):
            Pipeline(steps).fit(2 * X + 1, y, X_target=2 * target + 1)
        piped = Pipeline(steps, transform_input=["X_target"]).fit(2 * X + 1, y, X_target=2 * target + 1)
    assert piped[-1].certificate_ == by_hand.certificate_


def test_a_threshold_on_another_scale_is_not_exported():
    model, (X, y) = LogisticRegression().fit(*draw(0)), draw(1)
    scores = {"auto": 100 * model.predict_proba(X)[:, 1], "predict_proba": model.decision_function(X)}
    for method, score in scores.items():
        with pytest.raises(InputError, match="not probabilities"):
            to_sklearn(shiftcert.certify({"score": score, "label": y}, **FPR), model, response_method=method)
