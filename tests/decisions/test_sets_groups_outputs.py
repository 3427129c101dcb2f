"""Sets that are never empty, groups from several columns, and several regression outputs."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from shiftcert import InputError, certify
from tests.certify.tables import SETS, draw, holds, tables

SOURCE, TARGET = tables(2000, 2000)
LOOSE = {"at_most": {"miscoverage": 0.3}, **SETS}
JOINT = {"at_most": {"interval_miscoverage": 0.2}, "score": "mid_*", "label": "y_*"}


def price(cert, name):
    return cert.curve[name][cert.chosen[0][1]]


def test_the_share_of_empty_sets_is_a_price():
    cert = certify(SOURCE, TARGET, weights="w", **LOOSE)
    assert price(cert, "empty sets") == pytest.approx(np.mean(~cert.predict(TARGET).any(axis=1)))
    assert price(cert, "empty sets") > 0.05


@pytest.mark.parametrize(
    "options",
    [
        LOOSE,
        LOOSE | {"by": "class"},
        {"at_most": {"multilabel_fnr": 0.4}, "score": "tag_*", "label": "has_*"},
    ],
    ids=["sets", "classes", "multilabel"],
)
def test_nonempty_sets_keep_the_top_class_and_are_tested_as_they_decide(options):
    cert = certify(SOURCE, nonempty=True, **options)
    kept, scores = cert.predict(SOURCE), SOURCE[options["score"][:-2]]
    assert np.array_equal(kept, (scores >= cert.threshold) | (scores == scores.max(axis=1, keepdims=True)))
    assert (price(cert, "empty sets"), price(cert, "mean set size")) == (0, pytest.approx(kept.sum() / 2000))
    truth = (
        SOURCE["has"] if "multilabel_fnr" in options["at_most"] else np.eye(3, dtype=bool)[SOURCE["class"]]
    )
    rows = SOURCE["class"] == 0 if "by" in options else truth.any(axis=1)
    missed = (truth & ~kept)[rows].sum(axis=1) / truth[rows].sum(axis=1)
    assert cert.risks[0].estimate == pytest.approx(missed.mean())


def test_where_the_top_class_is_enough_the_threshold_stays_a_probability():
    cert = certify(SOURCE, nonempty=True, thresholds=[0.1, 0.6, 0.9, 50], **LOOSE)
    assert (cert.threshold, price(cert, "mean set size")) == (0.6, 1)


def test_nonempty_sets_hold_at_the_boundary():
    large = draw(200_000, 99)
    own = large["p"][np.arange(200_000), large["class"]]
    risk = np.mean((own < 0.3) & (large["p"].argmax(axis=1) != large["class"]))
    options = {"at_most": {"miscoverage": risk - 0.002}, "thresholds": [0.3], "confidence": 0.8, **SETS}
    found = [certify(draw(500, seed), nonempty=True, **options) for seed in range(60)]
    assert holds([cert.certified for cert in found], 0.2)
    assert not holds([cert.risks[0].estimate < risk for cert in found], 0.2)


def with_region(rows):
    return rows | {"region": np.where(rows["x"] < 0.5, "West", "East")}


@pytest.mark.parametrize("per_group", [False, True])
def test_several_columns_group_as_their_combination_does(per_group):
    both = [with_region(each) for each in (SOURCE, TARGET)]
    both = [each | {"cell": np.char.add(np.char.add(each["group"], ", "), each["region"])} for each in both]
    options = {
        "at_most": {"fpr": 0.3},
        "weights": "w",
        "per_group": per_group,
        "thresholds": np.arange(20) / 20,
    }
    cert, joined = (certify(*both, by=by, **options) for by in (["group", "region"], "cell"))
    assert cert.certified
    assert (set(cert.risks), cert.threshold) == (set(joined.risks), joined.threshold)
    shouted = both[1] | {"region": np.char.upper(both[1]["region"])}
    assert np.array_equal(cert.predict(shouted), joined.predict(both[1]))
    with pytest.raises(InputError, match="'a, North', for which nothing is certified"):
        cert.predict({"score": [0.5], "group": ["a"], "region": ["North"]})


def test_names_with_commas_and_numerals_stay_apart_and_are_known_again():
    rows = {"score": SOURCE["score"], "a": ["x, y", "x"] * 1000, "b": ["1.0", "y, 1"] * 1000}
    cert = certify(rows | {"label": SOURCE["label"]}, at_most={"fpr": 0.3}, by=["a", "b"], per_group=True)
    assert len(cert.threshold) == 2
    assert cert.predict({"score": [0.999], "a": ["X, Y"], "b": [1]}).tolist() == [True]


def outputs(n, seed):
    """Two outputs with independent normal errors, in different units."""
    rng = np.random.default_rng(seed)
    middle, scale = rng.normal(size=(n, 2)) * [1, 100], np.array([1, 100])
    return {"mid": middle, "sd": np.tile(scale, (n, 1)), "y": rng.normal(middle, scale)}


def test_several_outputs_are_covered_together_at_the_boundary():
    edge = ndtri((1 + np.sqrt(0.7999)) / 2)
    assert (2 * ndtr(edge) - 1) ** 2 < 0.8
    options = {"thresholds": [edge], "confidence": 0.8}
    assert holds(
        [certify(outputs(400, i), spread="sd_*", **JOINT, **options).certified for i in range(60)], 0.2
    )
    alone = JOINT | {"score": "mid_0", "label": "y_0"}
    assert not holds([certify(outputs(400, i), **alone, **options).certified for i in range(10)], 0.2)


@pytest.mark.parametrize("score", ["mid", ["low_*", "high_*"]])
def test_each_output_gets_its_interval(score):
    rows = outputs(1000, 0)
    rows |= {"low": rows["mid"] - rows["sd"], "high": rows["mid"] + rows["sd"]}
    cert = certify(rows, spread="sd", **JOINT | {"score": score})
    ends = cert.predict(rows)
    covered = ((ends[..., 0] <= rows["y"]) & (rows["y"] <= ends[..., 1])).all(axis=1)
    assert (ends.shape, cert.warnings) == ((1000, 2, 2), ())
    assert cert.risks[0].estimate == pytest.approx(1 - covered.mean())
    assert price(cert, "mean width") == pytest.approx(np.ptp(ends, axis=2).mean())


def test_outputs_in_different_units_are_told_to_give_spreads():
    assert "each need a spread" in certify(outputs(500, 0), **JOINT).warnings[0]


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (SOURCE, {"at_most": {"fpr": 0.1}, "nonempty": True}, "about prediction sets"),
        (SOURCE, {"at_most": {"fpr": 0.1}, "by": ["group", "label"]}, "mixes the label"),
        (SOURCE, {"at_most": {"fpr": 0.1}, "by": ["group", "regio"]}, "no column 'regio'"),
        (SOURCE, {"at_most": {"fpr": 0.1}, "by": []}, "Give the name of a column"),
        (outputs(50, 0) | {"y": np.zeros((50, 3))}, JOINT, "The output '2' needs both"),
        (outputs(50, 0) | {"y": np.zeros(50)}, JOINT | {"label": "y"}, "one for each output"),
    ],
)
def test_bad_requests(rows, options, words):
    with pytest.raises(InputError, match=words):
        certify(rows, **options)
