"""Mistakes that would give a false certificate, and that can be seen."""

import numpy as np
import polars as pl
import pytest

from shiftcert import InputError, Loss, certify, estimate_weights
from tests.certify.tables import RULES, tables

SOURCE, TARGET = tables()
FPR, SETS = RULES["fpr"], RULES["sets"]


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        ({}, {"label": np.zeros(900)}, FPR | {"features": ["x", "label"]}, "which is the label"),
        ({}, {}, FPR | {"features": ["x", "w"], "weights": "w"}, "which is the known weights"),
        ({}, {}, RULES["multilabel"] | {"features": ["has_1"]}, "which is the label"),
        ({"w": np.append(9999, SOURCE["w"][1:])}, {}, FPR | {"weights": "w"}, "reaches 9999 in the source"),
        ({}, {}, FPR | {"features": ["y"]}, "target table has no column 'y'"),
        ({}, {}, FPR | {"ignore": ["idd"]}, "no column 'idd'"),
        ({"score": 1 - SOURCE["score"]}, {}, FPR, "points the wrong way"),
        ({}, {}, FPR | {"positive": 0}, "points the wrong way"),
        ({}, {"score": 100 * TARGET["score"]}, FPR, "same scale"),
        ({"score": 100 * SOURCE["score"]}, {}, FPR, "same scale"),
        ({"p": SOURCE["p"][:, [1, 0, 2]]}, {}, SETS, "another order"),
        ({"p": 1 - SOURCE["p"]}, {}, SETS, "wrong way"),
        ({"class": SOURCE["class"] + 1}, {}, SETS, "no score column is named after"),
        ({}, {}, RULES["quantiles"] | {"score": ["high", "low"]}, "lower quantile first"),
        ({}, {"sd": -TARGET["sd"]}, RULES["scaled"], "'sd' of the target .* row 1, but a spread"),
        *(({}, {}, FPR | {"confidence": value}, "write 95% as 0.95") for value in (95, 0.05, 1, "0.9")),
    ],
)
def test_a_mistake_is_named(source, target, options, message):
    with pytest.raises(InputError, match=message):
        certify(SOURCE | source, TARGET | target, **options)


def test_the_label_weights_unit_and_losses_are_never_features():
    def rows(table):
        n = len(table["x"])
        extra = {"label": np.arange(n) % 2, "customer": np.arange(n), "loss": np.zeros((n, 2))}
        return {"x": table["x"], "w": table["w"]} | extra

    cert = certify(rows(SOURCE), rows(TARGET), at_most={Loss("loss_*"): 0.1}, weights="w", unit="customer")
    assert cert.provenance.features == ("x",)
    alike = estimate_weights(
        {"x": SOURCE["x"], "label": SOURCE["label"]}, {"x": TARGET["x"], "label": [1] * 900}
    )
    assert np.array_equal(alike.source, estimate_weights(SOURCE, TARGET, features=["x"]).source)


def test_the_source_cannot_be_its_own_target(tmp_path):
    frame = pl.DataFrame({name: SOURCE[name] for name in ("x", "score", "label")})
    frame.write_csv(path := tmp_path / "rows.csv")
    for pair in ((path, str(path)), (frame, frame), (frame, frame.drop("label"))):
        with pytest.raises(InputError, match="the same rows"):
            certify(*pair, **FPR)


def test_an_error_names_the_users_row_after_units_are_thinned():
    rows = {"score": [0.1] * 4, "label": [0] * 4, "w": [1, 1, 1, -1], "customer": list("aaab")}
    with pytest.raises(InputError, match="row 4"):
        certify(rows, weights="w", unit="customer", **FPR)


def test_a_certificate_refuses_the_wrong_columns():
    flags, sets = certify(SOURCE, **FPR), certify(SOURCE, **SETS)
    for cert, rows, message in (
        (flags, {"other": TARGET["score"]}, "no column 'score'"),
        (flags, 100 * TARGET["score"], "same scale"),
        (sets, TARGET["p"][:, :2], "a column for each"),
        (certify(SOURCE, **RULES["per-group"]), {"score": [0.5], "group": ["c"]}, "nothing is certified"),
        (certify(SOURCE, at_most={"fpr": 1e-4}), TARGET, "no threshold to apply"),
    ):
        with pytest.raises(InputError, match=message):
            cert.predict(rows)
    by_name = {f"p_{index}": TARGET["p"][:, index] for index in (2, 0, 1)}
    assert np.array_equal(sets.predict(by_name), sets.predict(TARGET["p"]))
    assert np.array_equal(flags.predict(pl.Series(TARGET["score"])), flags.predict(TARGET))


def test_the_assumptions_say_that_the_model_must_not_have_seen_the_source():
    assert "not trained or tuned on the source" in certify(SOURCE, **FPR).assumptions[0]


def test_a_class_without_rows_is_not_claimed():
    rows = {name: values[SOURCE["class"] < 2] for name, values in SOURCE.items()}
    assert "group '2'" in certify(rows, **RULES["classes"]).reason
    assert certify(rows, **RULES["per-class"]).predict(TARGET)[:, 2].all()


@pytest.mark.parametrize(
    ("rule", "threshold"), [("fpr", 2), ("recall", 0), ("sets", 0), ("intervals", np.inf)]
)
def test_a_rule_that_decides_nothing_is_no_certificate(rule, threshold):
    assert not certify(SOURCE, thresholds=[threshold], **RULES[rule]).certified


def test_constraints_that_conflict_are_told_apart_from_too_few_labels():
    assert certify(SOURCE, at_most={"fpr": 0.05}, at_least={"recall": 0.95}).refusal.kind == "conflict"


def test_a_refusal_does_not_count_rows_when_the_order_of_testing_is_the_cause():
    table = np.column_stack([np.arange(200) < lost for lost in (19, 0)])
    cert = certify({"x": np.zeros(200)}, at_most={Loss(table): 0.1}, selection="fixed-sequence")
    assert cert.refusal.rows_needed is None
    assert "stopped before" in cert.reason
