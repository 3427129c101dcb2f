"""Refusals, errors and warnings say what is wrong, and their advice is safe to follow."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from shiftcert import InputError, Loss, certify
from shiftcert.synthetic import FraudShift
from tests.certify.tables import WEIGHTED, holds

FPR = {"at_most": {"fpr": 0.1}}


def rows(n, seed, labelled=True):
    rng = np.random.default_rng(seed)
    found = {"x": rng.normal(size=n), "score": rng.random(n)}
    return found | {"label": rng.random(n) < found["score"]} if labelled else found


SOURCE, TARGET = rows(2000, 0), rows(3000, 1, labelled=False)


def test_a_healthy_certificate_has_no_warnings():
    assert certify(SOURCE, TARGET, **FPR).warnings == certify(SOURCE, **FPR).warnings == ()


@pytest.mark.parametrize(
    ("source", "target", "options", "words"),
    [
        (SOURCE, None, FPR | {"thresholds": [0.99]}, "next to useless: its estimated recall"),
        (SOURCE, None, {"at_least": {"recall": 0.9}, "thresholds": [0.02]}, "next to useless: it flags"),
        (rows(80, 0), TARGET, {"at_most": {"fpr": 0.3}}, "Few effective rows"),
        (SOURCE, rows(3000, 1), FPR, "target has labels"),
        (SOURCE | {"region": np.resize(["n", "s"], 2000)}, TARGET, FPR, "target lacks 'region'"),
        (
            SOURCE | {"w": np.where(SOURCE["x"] > 0, 1.6, 0.4)},
            TARGET,
            FPR | {"weights": "w", "weight_margin": 3},
            "worsens the balance of 'x'",
        ),
    ],
)
def test_a_certificate_warns(source, target, options, words):
    cert = certify(source, target, **options)
    assert cert.certified
    assert [each for each in cert.warnings if words in each]


@pytest.mark.parametrize("values", [["north", "south", "east"], [1.5, 2.5, 4.0]])
def test_one_column_under_two_names_is_an_error(values):
    with pytest.raises(InputError, match=r"'region'.*'region_name'"):
        certify(
            SOURCE | {"region": np.resize(values, 2000)},
            TARGET | {"region_name": np.resize(values, 3000)},
            **FPR,
        )


def customers(seed, names):
    """Ten rows for each of 150 customers, whose scores and labels are nearly alike."""
    rng = np.random.default_rng(seed)
    both = []
    for own in names(rng.permutation(300)).reshape(2, -1):
        level = np.repeat(rng.random(150), 10)
        label = np.repeat(rng.random(150), 10) < level
        both.append(
            {"customer": np.repeat(own, 10), "score": level + 1e-4 * rng.random(1500), "label": label}
        )
    del both[1]["label"]
    return both


@pytest.mark.parametrize("names", [lambda ids: np.char.add("c", ids.astype(str)), np.sort])
def test_rows_of_one_customer_lead_to_unit_and_never_to_ignore(names):
    both = customers(0, names)
    reason = certify(*both, **FPR).reason
    assert ("unit='customer'" in reason, "ignore" in reason) == (True, False)
    assert certify(*both, unit="customer", **FPR).certified
    assert any("unit='customer'" in each for each in certify(*both, ignore=["customer"], **FPR).warnings)


@pytest.mark.slow
def test_customers_with_mixed_numbers_count_as_one_draw_each():
    def false(draws, **options):
        found = (
            certify(*customers(seed, np.array), drift=1, at_most={"fpr": 0.25}, **options)
            for seed in range(draws)
        )
        return [cert.certified and cert.threshold < 0.5 for cert in found]

    assert holds(false(80), 0.05)
    assert not holds(false(40, ignore=["customer"]), 0.05)


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_table_that_was_pasted_in_again_is_named(copies, shuffled):
    def pasted(table):
        order = np.tile(np.arange(len(table["x"])), copies)
        order = np.random.default_rng(0).permutation(order) if shuffled else order
        return {name: values[order] for name, values in table.items()}

    for both, role in (((pasted(SOURCE), TARGET), "source"), ((SOURCE, pasted(TARGET)), "target")):
        with pytest.raises(InputError, match=f"{role} seems to hold the same rows {copies} times"):
            certify(*both, **FPR)


def test_only_a_column_that_looks_like_an_id_is_asked_about():
    for name, ours, theirs in (
        ("amount", SOURCE["x"], TARGET["x"] + 9),
        ("g", np.full(2000, "a"), np.full(3000, "b")),
    ):
        reason = certify(SOURCE | {name: ours}, TARGET | {name: theirs}, **FPR).reason
        assert (repr(name) in reason, "ignore" in reason) == (True, False)
    whole = {"score": np.arange(2000), "label": SOURCE["score"] < np.arange(2000) / 2000}
    reason = certify(whole, {"score": np.arange(1900, 3000)}, **FPR).reason
    assert ("'score'" in reason, "ignore" in reason) == (True, False)


@pytest.mark.parametrize("method", WEIGHTED)
def test_tables_with_nothing_in_common_give_no_estimate(method):
    cert = certify(
        SOURCE | {"g": np.full(2000, "a")}, TARGET | {"g": np.full(3000, "b")}, method=method, **FPR
    )
    assert (cert.refusal.kind, cert.risks[0].estimate, cert.risks[0].bound) == ("no-overlap", None, None)


def test_a_goal_is_not_within_reach_on_three_rows():
    few = {"score": np.linspace(0, 1, 300), "label": np.arange(300) >= 297}
    reason = certify(few, at_least={"recall": 0.8}).reason
    assert ("within reach" in reason, "about 3 effective rows" in reason) == (False, True)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("in_target", [False, True])
def test_sampling_weights_given_as_weights_lead_to_sample_weight(scaled, in_target):
    w = np.where(SOURCE["label"], 1.0, 10.0)
    target = TARGET | {"x": TARGET["x"] + 1} | ({"w": np.ones(3000)} if in_target else {})
    with pytest.raises(InputError, match="sample_weight"):
        certify(SOURCE | {"w": w / (w.mean() if scaled else 1)}, target, weights="w", **FPR)


@pytest.mark.parametrize("in_target", [False, True])
def test_given_weights_must_match_the_target(in_target):
    def weighted(table, move):
        return table | {"w": np.exp(move * table["x"] - move**2 / 2)}

    target = TARGET | {"x": TARGET["x"] + 0.6}
    assert certify(
        weighted(SOURCE, 0.6), weighted(target, 0.6) if in_target else target, weights="w", **FPR
    ).certified
    with pytest.raises(InputError, match=r"still differs from the target in 'x'.*sample_weight"):
        certify(weighted(SOURCE, 0), weighted(target, 0) if in_target else target, weights="w", **FPR)


@pytest.mark.slow
def test_more_labels_do_not_make_a_certificate_rarer_and_rows_needed_are_about_enough():
    def table(rng, n, share):
        heavy, score = rng.random(n) < share, rng.random(n)
        label = rng.random(n) < np.where(score > 0.8, 0.9, 0.05)
        return {"heavy": heavy, "w": np.where(heavy, 16, 4 / 19), "score": score, "label": label}

    def run(n, seed):
        rng = np.random.default_rng([seed, n])
        return certify(
            table(rng, n, 0.05), table(rng, 2000, 0.8), at_most={"fpr": 0.05}, weights="w", seed=seed
        )

    found = {n: [run(n, seed) for seed in range(30)] for n in (30, 60, 300)}
    shares = [np.mean([cert.certified for cert in certs]) for certs in found.values()]
    assert shares[0] - 0.15 < shares[1] < shares[2] + 0.15
    needed = [
        cert.refusal.rows_needed
        for certs in found.values()
        for cert in certs
        if cert.refusal and cert.refusal.rows_needed
    ]
    assert np.mean([run(n, 100 + seed).certified for seed, n in enumerate(needed)]) > 0.4


def test_the_reported_bound_allows_for_the_selection():
    tables = (np.random.default_rng(seed).random((1000, 50)) < 0.075 for seed in range(200))
    found = [certify({"x": np.zeros(1000)}, at_most={Loss(each): 0.1}, selection="holm") for each in tables]
    assert holds([cert.risks[0].bound < 0.075 for cert in found], 0.05)
    assert not holds(
        [cert.certified and cert.risks[0].bounds[cert.threshold] < 0.075 for cert in found], 0.05
    )


def test_no_interval_ends_below_its_start():
    rng = np.random.default_rng(0)
    half = np.where(np.arange(2000) % 20, 5.0, 0.1)
    table = {"low": -half, "high": half, "label": rng.normal(size=2000)}
    cert = certify(table, at_most={"interval_miscoverage": 0.2}, score=["low", "high"])
    lower, upper = cert.predict(table).T
    assert cert.threshold < -0.1
    assert np.all(lower <= upper)


def test_a_version_column_is_no_class():
    scores = np.random.default_rng(0).dirichlet(np.ones(3), 500)
    table = {f"score_{name}": column for name, column in zip("abc", scores.T, strict=True)}
    table["label"] = np.array(list("abc"))[scores.argmax(axis=1)]
    for version in (3, 0.5, np.arange(500) % 2 + 1):
        with pytest.raises(InputError, match="'score_version'"):
            certify(table | {"score_version": np.broadcast_to(version, 500)}, at_most={"miscoverage": 0.1})


def test_the_order_of_candidates_of_equal_cost_decides_nothing():
    loss = Loss(lambda table, cut: table["score"] > cut, cost=lambda cut: 1.0)
    assert (
        len(
            {
                certify(SOURCE, at_most={loss: 0.3}, thresholds=order).threshold
                for order in ([0.8, 0.9], [0.9, 0.8])
            }
        )
        == 1
    )


class Watchful(TransformerMixin, BaseEstimator):
    """Fails unless it gets categories, under the caller's configuration."""

    def fit(self, X, y=None):
        assert str(X["kind"].dtype).lower().startswith("categor")
        assert sklearn.get_config()["transform_output"] == "pandas"
        return self

    def transform(self, X):
        return pd.DataFrame({"kind": list(X["kind"])})


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_gets_categories_and_its_configuration(n_jobs, frame):
    def framed(table, kinds):
        built = frame(table | {"kind": np.resize(kinds, len(table["x"]))})
        return (
            built.astype({"kind": "category"})
            if frame is pd.DataFrame
            else built.cast({"kind": pl.Categorical})
        )

    model = make_pipeline(
        Watchful(), OneHotEncoder(handle_unknown="ignore", sparse_output=False), LogisticRegression()
    )
    source, target = framed(SOURCE, ["a", "b"]), framed(TARGET, ["a", "b"] * 200 + ["c"])
    with sklearn.config_context(transform_output="pandas"):
        assert certify(source, target, weight_model=model, n_jobs=n_jobs, **FPR).certified


def test_a_column_of_periods_leads_to_a_measured_margin():
    source, target = FraudShift().draw(2000, 2000, seed=0)
    tables = source | {"month": ["March", "April"] * 1000}, target | {"month": ["May"] * 2000}
    assert "domain='month'" in certify(*tables, at_most={"fpr": 0.1}).reason
    assert certify(*tables, at_most={"fpr": 0.1}, domain="month").certified


def test_a_source_that_looks_sampled_by_class_is_queried_where_that_matters():
    rng = np.random.default_rng(0)

    def rows(share):
        label = rng.random(3000) < share
        return {"score": rng.normal(2.0 * label), "label": label}

    source, target = rows(0.4), {"score": rows(0.04)["score"]}

    def queried(source, **goal):
        return any("sample_weight=" in each for each in certify(source, target, **goal).warnings)

    assert queried(source, at_least={"precision": 0.3})
    assert not queried(source, at_most={"fpr": 0.1})
    assert not queried(rows(0.04), at_least={"precision": 0.3})


def test_a_refusal_for_want_of_labels_says_what_an_audit_needs():
    source, target = FraudShift().draw(40, 5000, seed=0)
    cert = certify(source, target, at_most={"fpr": 0.05}, thresholds=0.3)
    assert cert.refusal.kind == "too-few-labels"
    assert "`audit`" in cert.reason
