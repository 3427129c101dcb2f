"""Every rule, with and without a source, and the options that an audit takes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shiftcert
from shiftcert import InputError, Loss


def classes(n, seed, multilabel=False):
    rng = np.random.default_rng(seed)
    scores = rng.dirichlet([0.25] * 4, n)
    rows = {f"score_{name}": scores[:, j] for j, name in enumerate("abcd")}
    if multilabel:
        return rows | {f"label_{name}": rng.random(n) < scores[:, j] for j, name in enumerate("abcd")}
    return rows | {"label": np.array([*"abcd"])[(scores.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)]}


def regression(n, seed):
    rng = np.random.default_rng(seed)
    score = rng.normal(100, 10, n)
    return {
        "score": score,
        "label": score + rng.normal(size=n),
        "region": rng.choice(["x", "y"], n, p=[0.9, 0.1]),
    }


def answers(target, rows):
    return {name: values[rows] for name, values in target.items() if name.startswith("label")}


RULES = {
    "recall": (None, {"at_least": {"recall": 0.8}}),
    "precision": (None, {"at_least": {"precision": 0.6}}),
    "opposite risks": (None, {"at_most": {"fpr": 0.35}, "at_least": {"recall": 0.6}}),
    "groups": (None, {"at_most": {"fpr": 0.2}, "by": "region"}),
    "per group": (None, {"at_most": {"fpr": 0.2}, "by": "region", "per_group": True}),
    "accuracy per class": (None, {"at_least": {"accuracy": 0.5}, "by": "label"}),
    "flag rate": (None, {"at_most": {"flag_rate": 0.1}}),
    "sets": (classes, {"at_most": {"miscoverage": 0.1}}),
    "per class": (classes, {"at_most": {"miscoverage": 0.2}, "by": "label", "per_group": True}),
    "selective": (classes, {"at_most": {"selective_error": 0.2}}),
    "multilabel": (lambda n, seed: classes(n, seed, True), {"at_most": {"multilabel_fnr": 0.2}}),
    "intervals": (regression, {"at_most": {"interval_miscoverage": 0.1}}),
    "intervals in groups": (regression, {"at_most": {"interval_miscoverage": 0.1}, "by": "region"}),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "guided"),
    [(name, guided) for name in RULES for guided in (True, False) if guided or "per class" not in name],
)
def test_each_rule_is_certified_usefully_and_survives_a_file(name, guided, flags, hide, tmp_path):
    draw, options = RULES[name][0] or flags, RULES[name][1]
    target, population = draw(3000, 1), draw(40_000, 2)
    audit = shiftcert.audit(draw(1000, 0) if guided else None, hide(target), confidence=0.99, **options)
    cert = audit.certify(answers(target, audit.rows))
    assert len(set(audit.rows)) == 300
    assert (cert.certified, cert.guarantee, cert.method, cert.warnings) == (
        True,
        "finite-sample",
        "audit",
        (),
    )
    assert "preprint" in " ".join(cert.assumptions)
    truth = shiftcert.certify(population, **options | {"thresholds": cert.candidates})
    used = []
    for risk in truth.risks:
        found = risk.estimates[dict(cert.chosen).get(risk.group, cert.chosen[0][1])]
        used.append((1 - found) / (1 - risk.level) if risk.at_least else found / risk.level)
    assert 0.25 < max(used) < 1.01
    assert len(cert.predict(hide(target))) == 3000
    if guided:
        audit.save(tmp_path / "audit.json")
        assert (
            shiftcert.load_audit(tmp_path / "audit.json", hide(target)).certify(answers(target, audit.rows))
            == cert
        )


def test_a_small_group_gets_more_than_its_share(hide):
    target = regression(6000, 1)
    audit = shiftcert.audit(regression(500, 0), hide(target), **RULES["intervals in groups"][1])
    assert np.mean(target["region"][audit.rows] == "y") > 0.3


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
def test_your_own_loss_gets_the_labelled_rows_as_the_target_came(container, flags, hide, tmp_path):
    def wrong(rows, cut):
        assert isinstance(rows, container)
        return (np.asarray(rows["score"]) >= cut) != np.asarray(rows["label"])

    loss, rows = Loss(wrong, name="error"), flags(2000, 1)
    target = container(hide(rows))
    audit = shiftcert.audit(None, target, at_most={loss: 0.35}, thresholds=[0.7, 0.1])
    assert audit.certify(rows["label"][audit.rows]).threshold == 0.7
    audit.save(tmp_path / "a.json")
    with pytest.raises(InputError, match="losses="):
        shiftcert.load_audit(tmp_path / "a.json", target)
    again = shiftcert.load_audit(tmp_path / "a.json", target, losses=[loss])
    assert again.certify(rows["label"][audit.rows]).threshold == 0.7


def test_losses_as_columns_are_what_the_labeller_fills_in(tmp_path):
    source, target = {"loss_1": [0, 0.1] * 50, "loss_2": [1, 0.5] * 50}, {"case": np.arange(500)}
    shiftcert.audit(source, target, at_most={Loss("loss_*"): 0.2}, budget=80).save(tmp_path / "a.json")
    audit = shiftcert.load_audit(tmp_path / "a.json", target)
    assert audit.certify(np.tile([0.05, 0.9], (80, 1))).threshold == "1"


@pytest.mark.parametrize("n", [1, 40, 300, 350, 700])
def test_a_small_target_is_labelled_whole(n, flags, hide):
    target = flags(n, 1)
    audit = shiftcert.audit(flags(500, 0), hide(target), at_most={"fpr": 0.2})
    assert len(set(audit.rows)) == min(n, 300)
    assert audit.certify(target["label"][audit.rows]).certified == (n > 1)


def test_positions_are_those_of_the_whole_table_when_it_is_sampled_or_has_units(flags, hide):
    target = flags(4000, 1) | {"customer": np.arange(4000) // 2}
    options = {"at_most": {"fpr": 0.1}, "unit": "customer", "max_target_rows": 2500}
    audit = shiftcert.audit(None, hide(target), **options)
    assert len(set(target["customer"][audit.rows])) == 300
    assert audit.certify(target) == audit.certify(
        {name: values[audit.rows] for name, values in target.items()}
    )


def test_a_source_that_misleads_is_set_aside_with_a_warning(flags, hide):
    source, target = flags(1000, 0), flags(2000, 1)
    alone = shiftcert.audit(None, hide(target), at_most={"fpr": 0.1})
    for bad in (source | {"label": 1 - source["label"]}, target):
        audit = shiftcert.audit(bad, target, at_most={"fpr": 0.1})
        assert np.array_equal(audit.rows, alone.rows)
        assert "set the source aside" in audit.certify(target).warnings[0]


def test_labels_in_hand_gain_from_the_unlabelled_rows(flags, hide):
    target, rows, goal = flags(20_000, 1, drift=0.1), np.arange(200)[::-1], {"at_most": {"fpr": 0.05}}
    source = flags(2000, 0, drift=0.1)
    audit = shiftcert.audit(source, hide(target), labelled=rows, **goal)
    cert = audit.certify(target["label"][rows])
    assert np.array_equal(audit.rows, rows)
    assert cert.threshold < shiftcert.certify({k: v[rows] for k, v in target.items()}, **goal).threshold
    assert "uniform random sample" in " ".join(cert.assumptions)
    gaps = target | {"label": np.where(np.arange(20_000) < 200, target["label"], np.nan)}
    assert shiftcert.audit(source, gaps, labelled=True, **goal).certify().threshold == cert.threshold
    with pytest.raises(InputError, match="no uniform sample"):
        shiftcert.audit(source, hide(target), labelled=target["score"] > 0.9, **goal)


@pytest.mark.parametrize(
    ("goal", "budget", "kind", "words"),
    [
        ({"at_least": {"recall": 0.99}}, 30, "too-few-labels", "would do"),
        ({"at_most": {"fpr": 0.05}, "thresholds": [0.2, 0.3]}, 300, "risk-too-high", "reaches about 0.5"),
        ({"at_most": {"fpr": 0.02}, "at_least": {"recall": 0.95}}, 300, "conflict", "conflict"),
    ],
)
def test_refusals_say_why(goal, budget, kind, words, flags, hide):
    target = flags(3000, 1)
    cert = shiftcert.audit(flags(1000, 0), hide(target), budget=budget, **goal).certify(target)
    assert (cert.refusal.kind, words in cert.reason) == (kind, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": 0}, "budget"),
        ({"budget": 2.5}, "whole number"),
        ({"rounds": 5, "budget": 3}, "too few"),
        ({"method": "ltt"}, "no option method"),
        ({"selection": "root"}, "does not go with"),
        ({"labelled": [1, 1]}, "distinct positions"),
        ({"labelled": [1], "budget": 5}, "no budget"),
        ({"at_most": {Loss(np.zeros(100)): 0.1}}, "is an array"),
    ],
)
def test_bad_options(options, words, flags):
    with pytest.raises(InputError, match=words):
        shiftcert.audit(flags(100, 0), flags(100, 1), **{"at_most": {"fpr": 0.1}} | options)


def test_sample_weights_undo_a_source_that_kept_few_negatives(flags, hide):
    source, target, goal = flags(20_000, 0, drift=0.2), hide(flags(2000, 1)), {"at_most": {"fpr": 0.1}}
    kept = (source["label"] == 1) | (np.arange(20_000) % 10 == 0)
    thinned = {name: values[kept] for name, values in source.items()}
    thinned["w"] = np.where(thinned["label"], 1, 10)
    whole, weighted, plain = (
        shiftcert.audit(rows, target, **goal, **more).record.rounds[0].goals[0].forecast.intercept
        for rows, more in ((source, {}), (thinned, {"sample_weight": "w"}), (thinned, {}))
    )
    assert (weighted, plain) == pytest.approx((whole, whole + np.log(10)), abs=0.2)


def test_rows_that_are_not_independent_are_named(flags, hide):
    source, target, goal = flags(500, 0), hide(flags(500, 1)), {"at_most": {"fpr": 0.1}}
    with pytest.raises(InputError, match="same rows 3 times"):
        shiftcert.audit(source, {name: np.tile(values, 3) for name, values in target.items()}, **goal)
    source["customer"], target["customer"] = ([f"{side}{i // 5}" for i in range(500)] for side in "st")
    assert "unit='customer'" in shiftcert.audit(source, target, **goal).warnings[0]


def test_groups_that_the_source_or_the_pilot_lacks(flags, hide):
    source, target, goal = flags(500, 0), flags(300, 1), {"at_most": {"fpr": 0.3}, "by": "region"}
    del source["region"]
    assert shiftcert.audit(source, hide(target), **goal).certify(target).certified
    target = flags(3000, 1)
    target["region"][:3] = "east"
    assert "'east'" in shiftcert.audit(source, hide(target), **goal).certify(target).reason
