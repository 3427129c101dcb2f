"""A certificate notices another scale, order or group, and accepts a shift or a choice of rows."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax

from shiftcert import CertifiedClassifier, InputError, apply, certify, load, monitor

FPR, MISS = {"at_most": {"fpr": 0.2}}, {"at_most": {"miscoverage": 0.1}}
WIDTH = {"at_most": {"interval_miscoverage": 0.1}}
FORMS = {"p": lambda p: p, "logit": logit, "percent": lambda p: 100 * p, "log": np.log}
CLASSES = ["score_low", "score_medium", "score_high"]


def binary(seed, form="p", shift=0.0, n=2000, share=0.2):
    rng = np.random.default_rng(seed)
    label = rng.random(n) < share
    score = expit(rng.normal(np.where(label, 2, -2) + shift))
    return pd.DataFrame({"score": FORMS[form](score), "label": label.astype(int)})


def classes(seed, shares=(0.6, 0.3, 0.1), n=1500):
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, n, p=shares)
    scores = softmax(rng.normal(size=(n, 3)) + 3 * np.eye(3)[truth], axis=1)
    return pd.DataFrame(scores, columns=CLASSES).assign(label=np.array(["low", "medium", "high"])[truth])


def minutes(seed, shift=0.0):
    rng = np.random.default_rng(seed)
    middle, spread = np.exp(rng.normal(5 + shift, 0.4, 1000)), rng.uniform(5, 15, 1000)
    ends = {"lo": middle - spread, "hi": middle + spread, "spread": spread}
    return pd.DataFrame(ends | {"label": rng.normal(middle, spread)})


@pytest.mark.parametrize(("before", "now"), list(permutations(FORMS, 2)))
def test_every_change_of_scale_is_an_error(before, now):
    source, later = binary(0, before), binary(1, now, shift=0.2)
    cert = certify(source, **FPR)
    for use in (cert.predict, lambda rows: monitor(cert, rows), lambda rows: certify(source, rows, **FPR)):
        with pytest.raises(InputError, match="same scale"):
            use(later)
    assert cert.predict(later, check_scale=False).tolist() == (later.score >= cert.threshold).tolist()


def test_a_saved_certificate_for_logits_is_not_applied_to_probabilities(tmp_path):
    certify(binary(0, "logit"), **FPR).save(tmp_path / "cert.json")
    binary(1).to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(InputError, match="same scale"):
        apply(tmp_path / "cert.json", tmp_path / "rows.csv", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(("form", "other"), [("p", lambda p: 1 - p), ("logit", np.negative)])
def test_the_other_classs_score_is_an_error(form, other):
    with pytest.raises(InputError, match=r"wrong way|other class"):
        certify(binary(0, form), **FPR).predict(other(binary(1, form, shift=0.2).score))


@pytest.mark.parametrize(
    ("form", "scores"),
    [
        ("p", [37.0]),
        ("p", [-2.2]),
        ("log", [0.7]),
        ("percent", [-3.0]),
        ("logit", [730.0]),
        ("logit", np.arange(1, 9) / 9),
    ],
)
def test_a_few_impossible_scores_are_an_error(form, scores):
    with pytest.raises(InputError, match="same scale"):
        certify(binary(0, form), **FPR).predict(scores)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("share", [0.05, 0.2, 0.5])
def test_a_shift_or_a_choice_of_rows_is_accepted(form, share):
    cert = certify(binary(0, form, share=share), **FPR)
    for shift in (-1, 0, 1):
        rows = binary(1, form, shift, 10_000, share).sort_values("score")
        chosen = [
            rows,
            rows[rows.label == 0],
            rows[rows.label == 1],
            rows[-30:],
            rows[-1:],
            rows[:1],
            rows[-1000:],
        ]
        for each in (*chosen, *(rows[start : start + 250] for start in range(0, 10_000, 250))):
            assert cert.predict(each).tolist() == (each.score >= cert.threshold).tolist()


@pytest.mark.parametrize(("before", "now"), list(permutations(FORMS, 2)))
def test_class_scores_keep_their_scale(before, now):
    def written(rows, form):
        return rows.assign(**FORMS[form](rows[CLASSES]))

    cert, later = certify(written(classes(0), before), **MISS), classes(1, (0.3, 0.4, 0.3))
    for rows in (later, later[later.label == "high"], later[:1]):
        assert cert.predict(written(rows, before)).shape == (len(rows), 3)
    for rows in (later, later[:1]) if now != "logit" else (later,):
        with pytest.raises(InputError, match="same scale"):
            cert.predict(written(rows, now))


def test_class_scores_keep_their_order():
    cert, later = certify(classes(0), **MISS), classes(1)[CLASSES]
    with pytest.raises(InputError, match="which column is which"):
        cert.predict(later.to_numpy())
    with pytest.raises(InputError, match="another order"):
        cert.predict(later.set_axis(CLASSES[::-1], axis=1))
    with pytest.raises(InputError, match="wrong way"):
        cert.predict(1 - later)
    in_order = certify(classes(0).sort_index(axis=1), **MISS)
    assert np.array_equal(in_order.predict(later.sort_index(axis=1).to_numpy()), cert.predict(later))


def test_intervals_keep_their_units_and_their_ends():
    cert, later = certify(minutes(0), score=["lo", "hi"], spread="spread", **WIDTH), minutes(1, shift=0.4)
    for rows in (later, later.nlargest(30, "lo"), later[:1]):
        assert cert.predict(rows).shape == (len(rows), 2)
    for rows in (
        later * 60,
        later / 60,
        later[:1] * 1000,
        np.log(later),
        later.assign(spread=later.spread**2),
    ):
        with pytest.raises(InputError, match="same scale"):
            cert.predict(rows)
    with pytest.raises(InputError, match="another order"):
        cert.predict(later.rename(columns={"lo": "hi", "hi": "lo"}))


def test_format_1_keeps_its_check():
    cert = load(Path(__file__).parent / "format1" / "flag.json")
    with pytest.raises(InputError, match="same scale"):
        cert.predict(np.linspace(0, 100, 50))
    assert cert.predict([50.0]).tolist() == [True]


def test_a_shared_threshold_does_not_serve_an_unseen_group():
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    rows = binary(0).assign(region=["north", "south"] * 1000)
    model = make_pipeline(make_column_transformer(("passthrough", ["score"])), LogisticRegression())
    X = rows.drop(columns="label")
    wrapper = CertifiedClassifier(model.fit(X, rows.label), by="region", **FPR).fit(X, rows.label)
    for rule in (certify(rows, by="region", **FPR), wrapper):
        assert np.array_equal(rule.predict(X.assign(region=" North")), rule.predict(X))
        with pytest.raises(InputError, match="'west', for which nothing is certified"):
            rule.predict(X.assign(region="west"))
