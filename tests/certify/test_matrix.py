"""Every method works with every rule and every option, and the certified rule holds on fresh target rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import shiftcert
from shiftcert import InputError, Loss, certify
from shiftcert.weights import KMM, VFKMM
from tests.certify.tables import BOUND, METHODS, RULES, WEIGHTED, draw, overshoot, profit, tables

SOURCE, TARGET = tables()
FRESH = {"source": draw(40_000, 1), "target": draw(40_000, 1, target=True)}
KNOWN = {"weights": "w", "features": ["x"]}
LINEAR = {"outcome_model": LinearRegression()}


def measured(cert, risk, rows):
    """The risk, worked out from the decisions that the certificate makes."""
    if cert.rule.kind == "custom":
        if risk.name == "overshoot":
            return overshoot(rows, cert.threshold).mean()
        if risk.at_least:
            return profit(rows, cert.threshold).mean()
        return (rows["score"] >= cert.threshold[0] + cert.threshold[1] * rows["x"])[rows["label"] == 0].mean()
    made, y, every = cert.predict(rows), rows["label"] == 1, np.ones(len(rows["x"]), dtype=bool)
    values, event = {
        "fpr": lambda: (made, ~y),
        "fnr": lambda: (~made, y),
        "fdr": lambda: (~y, made),
        "recall": lambda: (made, y),
        "specificity": lambda: (~made, ~y),
        "precision": lambda: (y, made),
        "npv": lambda: (~y, ~made),
        "accuracy": lambda: (made == y, every),
        "flag_rate": lambda: (made, every),
        "miscoverage": lambda: (~made[np.arange(len(y)), rows["class"]], every),
        "interval_miscoverage": lambda: ((rows["y"] < made[:, 0]) | (rows["y"] > made[:, 1]), every),
        "multilabel_fnr": lambda: (
            (rows["has"] & ~made).sum(axis=1) / np.maximum(rows["has"].sum(axis=1), 1),
            rows["has"].any(axis=1),
        ),
        "selective_error": lambda: (made != rows["class"].astype(str), made.astype(bool)),
    }[risk.name]()
    return values[event & (every if risk.group is None else rows[cert.by].astype(str) == risk.group)].mean()


def check(cert, tolerance=0.07):
    assert cert.certified, cert.reason
    for risk in cert.risks:
        truth, sign = measured(cert, risk, FRESH[cert.population]), -1 if risk.at_least else 1
        assert sign * (truth - risk.level) < 0.02
        assert sign * risk.estimate <= sign * risk.bound <= sign * risk.level + 1e-12
        assert abs(truth - risk.estimate) < tolerance * (2 if cert.by or cert.rule.kind == "custom" else 1)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("method", METHODS)
def test_each_method_certifies_each_rule_with_known_weights(method, rule, tmp_path):
    learner = LINEAR if method in ("one-step", "tmle") else {}
    cert = certify(SOURCE, TARGET, method=method, weight_bound=BOUND, **KNOWN, **learner, **RULES[rule])
    check(cert)
    assert cert.guarantee == ("asymptotic" if learner else "finite-sample")
    cert.save(tmp_path / "cert.json")
    assert shiftcert.load(tmp_path / "cert.json") == cert


@pytest.mark.parametrize("rule", RULES)
def test_the_default_method_certifies_each_rule_with_estimated_weights(rule):
    # The gain's range is so wide that the default margin puts its level out of reach.
    cert = certify(SOURCE, TARGET, features=["x"], drift=1.1 if rule == "gain" else "auto", **RULES[rule])
    check(cert)
    assert cert.guarantee == "asymptotic"


@pytest.mark.parametrize(
    "levels",
    [{"at_most": {name: 0.3}} for name in ("fpr", "fnr", "fdr", "flag_rate")]
    + [{"at_least": {name: 0.7}} for name in ("recall", "specificity", "precision", "npv", "accuracy")]
    + [
        {"at_least": {"flag_rate": 0.5}},
        {"at_most": {"fpr": 0.4}, "at_least": {"precision": 0.6, "npv": 0.6}},
    ],
    ids=str,
)
def test_each_binary_risk(levels):
    check(certify(SOURCE, **levels))
    for method in ("augmented", "ltt-iw"):
        check(certify(SOURCE, TARGET, method=method, **KNOWN, **levels))


SOURCE_TESTS = ["gaffke", "betting", "wsr", "hoeffding-bentkus", "bernstein", "normal"]
OPTIONS = [
    *({"method": m, "p_value": p} for m in ("ltt", "ltt-iw", "ltt-rs") for p in SOURCE_TESTS),
    *({"method": m, "p_value": "clopper-pearson"} for m in ("ltt", "ltt-rs")),
    *({"p_value": p} for p in ("betting", "normal")),
    *({"method": m, "selection": s} for m in METHODS for s in ("split", "bonferroni", "holm")),
    *({"method": m, "selection": "root", "p_value": "gaffke"} for m in ("ltt", "ltt-iw", "ltt-rs")),
    {"selection": "fixed-sequence", "starts": 3},
    {"method": "ltt-iw", "permutations": 3},
    {"method": "ltt-iw", "control_variate": True},
    {"method": "ltt-iw", "control_variate": True, "selection": "split"},
    {"method": "ltt-iw", "weight_bins": 2, "weight_smoothness": 0.001},
    *({"method": m, "bound_factor": 1.5} for m in ("ltt-iw", "ltt-rs")),
    *({"method": m, "per_threshold": True, **LINEAR} for m in ("one-step", "tmle")),
    {
        "method": "one-step",
        "outcome_model": make_pipeline(StandardScaler(), LogisticRegression()),
        "folds": 2,
    },
]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(map(str, options.values()))[:40])
def test_each_option(options):
    learner = LINEAR if options.get("method") in ("one-step", "tmle") else {}
    grid = {"thresholds": np.linspace(0.5, 3, 12)}
    check(certify(SOURCE, TARGET, **KNOWN | learner | grid | RULES["intervals"] | options))


def test_the_self_normalised_bound_needs_no_bound_on_the_weights():
    options = {"method": "ltt-iw", "p_value": "self-normalised", "second_moment": 1.12, "weights": "w"}
    cert = certify(
        draw(20_000, 0), **options | RULES["intervals"] | {"at_most": {"interval_miscoverage": 0.3}}
    )
    check(cert)
    assert cert.guarantee == "finite-sample"
    assert certify(SOURCE, **options, **RULES["fpr"]).refusal.rows_needed > 600


@pytest.mark.parametrize("method", ["augmented", "ltt-iw", "one-step"])
@pytest.mark.parametrize(
    "model", ["kmm", VFKMM(sample_size=200, coverage=0.99), LogisticRegression()], ids=["kmm", "vfkmm", "own"]
)
def test_each_weight_model_on_class_scores(method, model):
    check(certify(SOURCE, TARGET, method=method, weight_model=model, features="p_*", **RULES["sets"]), 0.1)


def test_a_loss_without_a_label_model_gets_a_boosted_fit_for_each_candidate():
    check(certify(SOURCE, TARGET, method="one-step", folds=2, **KNOWN, **RULES["loss"]))


def test_kernel_options_reach_the_solver():
    weights = shiftcert.estimate_weights(SOURCE, TARGET, features=["x"], weight_model=KMM(cap=1.2, epsilon=0))
    assert weights.source.max() == pytest.approx(1.2, abs=0.02)
    bounds = shiftcert.weights.binned_bounds(SOURCE["w"], TARGET["w"], bins=3)
    assert bounds.lower.mean() < 1 < bounds.upper.mean()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_copes_with_a_column_whose_type_and_spelling_differ(frame):
    source = frame({"Age": (SOURCE["x"] * 50).astype(int), "label": SOURCE["label"]})
    target = frame({"age": np.floor(TARGET["x"] * 50)})
    model = make_pipeline(StandardScaler(), LogisticRegression())
    weights = shiftcert.estimate_weights(source, target, weight_model=model).source
    assert np.corrcoef(weights, SOURCE["w"])[0, 1] > 0.8


def test_a_loss_may_be_a_function_a_table_or_columns():
    widths = [3.0, 2.0, 1.5, 0.0]
    table = np.column_stack([overshoot(SOURCE, width) for width in widths])
    wide = SOURCE["x"] > 0.3
    forms = [(overshoot, lambda rows, _: rows["x"] > 0.3), (table, wide), ("loss_*", "wide")]
    rows, names = SOURCE | {"loss": table, "wide": wide}, ["wide", "medium", "narrow", "none"]
    found = [
        certify(rows, at_most={Loss(values, (-1, 1), event): -0.7}, thresholds=widths, weights="w")
        for values, event in forms
    ]
    assert found[0].certified
    assert found[0].risks == found[1].risks == found[2].risks
    cheapest = Loss(table, (-1, 1), cost=[2, 1, 3, 0])
    assert certify(rows, at_most={cheapest: -0.6}, thresholds=names).threshold == "medium"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ltt_iv"}, "must be one of"),
        ({"confidense": 0.9}, "Did you mean confidence"),
        ({"p_value": "wsr"}, "lower bound"),
        ({"p_value": "clopper-pearson"}, "unweighted"),
        ({"method": "one-step", "p_value": "gaffke"}, "has no option p_value"),
        ({"method": "ltt-rs", "control_variate": True}, "belongs to ltt-iw"),
        ({"method": "ltt-iw", "control_variate": "no"}, "True or False"),
        ({"method": "ltt-iw", "p_value": "gaffke", "permutations": 3}, "belongs to p_value='wsr'"),
        ({"method": "ltt-iw", "p_value": "self-normalised"}, "needs second_moment"),
        ({"method": "ltt-iw", "weight_bins": 2, "control_variate": True}, "Use one"),
        ({"method": "ltt-iw", "weight_bins": 9, "weight_smoothness": 0.5}, "too few source rows"),
        ({"selection": "root"}, "monotone"),
        ({"selection": "holm", "starts": 2}, "starts belongs"),
        ({"per_group": True}, "without by"),
        ({"by": "label", "per_group": True}, "only prediction sets"),
        ({"spread": "sd"}, "scales an interval"),
        ({"weight_model": "kmm"}, "are known"),
        ({"weights": None, "weight_model": SVC()}, "predict_proba"),
        ({"method": "one-step", "outcome_model": SVC()}, "predict_proba"),
        ({"weights": SOURCE["w"]}, "name of a column"),
        ({"score": SOURCE["score"]}, "name of a column"),
        ({"at_most": {"recall": 0.9}}, "better when higher"),
        ({"at_most": {"fpr": 0.1, "miscoverage": 0.1}}, "different kinds"),
        ({"at_most": {"fpr": 5}}, "write 5% as 0.05"),
        ({"at_most": {Loss(overshoot): 0.1}}, "give its candidates"),
        ({"at_most": {Loss(overshoot): 0.1}, "thresholds": [1]}, r"row \d+, .* within bounds"),
        ({"at_most": {Loss(lambda rows, _: 0): 0.1}, "thresholds": [1]}, "a value for each row"),
        ({"thresholds": []}, "0 candidates"),
    ],
)
def test_nonsense_gets_a_clear_error(options, message):
    with pytest.raises(InputError, match=message):
        certify(SOURCE, TARGET, **KNOWN | RULES["fpr"] | options)


@pytest.mark.parametrize("method", WEIGHTED[1:])
def test_a_correction_needs_something_to_correct_for(method):
    with pytest.raises(InputError, match="needs a target table"):
        certify(SOURCE, method=method, **RULES["fpr"])
