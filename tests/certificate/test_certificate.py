import copy
import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftcert import InputError, Loss, certify, load
from tests.certify.tables import RULES, tables

SOURCE, _ = tables(300, 300)
CERT = certify(SOURCE, thresholds=[0.4, 0.6, np.inf], **RULES["fpr"])
KEPT = Path(__file__).parent / "format1"


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rows", [300, 4], ids=["enough rows", "refusal"])
def test_a_certificate_survives_saving_and_pickling(rule, rows, tmp_path):
    cert = certify(*tables(rows, 100), weights="w", features=["x"], **RULES[rule])
    cert.save(tmp_path / "cert.json")
    for again in (load(tmp_path / "cert.json"), pickle.loads(pickle.dumps(cert)), copy.deepcopy(cert)):
        assert again == cert
        assert (again.to_json(), again.verdict) == (cert.to_json(), cert.verdict)
    document = json.loads(cert.to_json(), parse_constant=pytest.fail)
    assert (document["certified"], document["reason"]) == (cert.certified, cert.reason)
    assert len(pd.DataFrame(cert.curve)) == len(cert.candidates)


def test_the_verdict_does_not_list_each_groups_threshold():
    rows = {"score": np.linspace(0, 1, 400), "label": np.zeros(400), "shop": np.arange(400) % 2}
    cert = certify(rows, at_most={"flag_rate": 0.5}, by="shop", per_group=True)
    assert "score ≥ (the group’s own threshold): flag rate ≤ 0.5" in repr(cert)


PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
KEYS = PLAIN | st.sampled_from(["$tuple", "$float", "$dict"])
NESTED = st.recursive(
    PLAIN,
    lambda part: st.lists(part, max_size=2) | st.tuples(part, part) | st.dictionaries(KEYS, part, max_size=2),
)


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(candidate=NESTED)
def test_any_plain_candidate_comes_back_as_it_was(candidate, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "candidate.json"
    certify({"x": np.zeros(60)}, at_most={Loss(np.zeros(60)): 0.1}, thresholds=[candidate]).save(path)
    assert load(path).certified
    assert repr(load(path).threshold) == repr(candidate)


def test_array_candidates_become_tuples(tmp_path):
    cert = certify({"x": np.zeros(60)}, at_most={Loss(np.zeros((60, 2))): 0.1}, thresholds=list(np.eye(2)))
    cert.save(tmp_path / "cert.json")
    assert load(tmp_path / "cert.json") == cert
    assert cert.threshold == (0, 1)


def test_a_certificate_cannot_be_changed():
    for part, field in (
        (CERT, "chosen"),
        (CERT, "threshold"),
        (CERT.risks[0], "bound"),
        (CERT.rule, "columns"),
    ):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(part, field, None)
    mine = {"cut": [1]}
    cert = certify({"x": np.zeros(60)}, at_most={Loss(np.zeros(60)): 0.1}, thresholds=[mine])
    before = cert.to_json()
    mine["cut"].append(2)
    cert.threshold["cut"].append(3)
    cert.curve["loss"][:] = 1
    assert cert.to_json() == before


def test_risks_with_one_name_each_keep_their_columns():
    levels = {Loss(np.full(60, value), name="cost"): 0.9 for value in (0.1, 0.2)}
    curve = certify({"x": np.zeros(60)}, at_most=levels).curve
    assert [curve[name][0] for name in ("cost_", "cost__", "cost")] == pytest.approx([0.1, 0.2, 1])


TEXT = CERT.to_json()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *((TEXT[:end], "cut short") for end in (0, 1, len(TEXT) // 2, -1)),
        ("[]", "no format number"),
        (TEXT.replace('"threshold": 0.6', '"threshold": 0.5'), "was changed"),
        (TEXT.replace('"confidence": 0.95', '"confidence": 0.99'), "was changed"),
        (TEXT.replace('"checksum"', '"sum"'), "was changed"),
        (TEXT.replace('"format": 2', '"format": 3'), "has format 3"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_damaged_certificate_is_refused(content, message, tmp_path):
    (tmp_path / "cert.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "cert.json")


def test_other_files_are_refused_and_other_layouts_are_not(tmp_path):
    (path := tmp_path / "cert.json").write_bytes(pickle.dumps(CERT))
    for wrong in (path, tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="certificate"):
            load(wrong)
    path.write_text(json.dumps(json.loads(TEXT), indent=4, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert load(path) == CERT


def holds(now, saved):
    """Whether everything that was saved is still there. Later formats may add fields."""
    if isinstance(saved, dict):
        return all(holds(now[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return all(holds(*pair) for pair in zip(now, saved, strict=True))
    return now == saved


def loaded_whole(path):
    cert, saved = load(path), json.loads(path.read_text("utf-8"))
    assert holds(
        json.loads(cert.to_json()), {key: saved[key] for key in saved.keys() - {"format", "checksum"}}
    )
    return cert


@pytest.mark.parametrize(
    "name",
    ["flag", "audit", "value", "triage", "triage-by-value", "nonempty", "two-columns", "outputs", "refusal"],
)
def test_format_2_always_loads(name):
    """These files stand for those that users have saved. Never write them again."""
    folder = KEPT.with_name("format2")
    cert, recorded = (
        loaded_whole(folder / f"{name}.json"),
        json.loads((folder / "decisions.json").read_text("utf-8")),
    )
    assert (cert.predict(recorded["rows"]).tolist() if cert.certified else cert.refusal.kind) == recorded[
        name
    ]
    assert cert.risks[0].title in cert.report()


@pytest.mark.parametrize(
    "name",
    ["flag", "set", "multilabel", "selective", "interval", "custom", "per-group", "per-class", "refusal"],
)
def test_format_1_always_loads(name):
    """These files stand for those that users have saved. Never write them again."""
    cert = loaded_whole(KEPT / f"{name}.json")
    recorded = json.loads((KEPT / "decisions.json").read_text("utf-8"))
    if name == "custom":
        assert cert.threshold == (0.5, 0.3)
    elif name == "refusal":
        assert cert.refusal.kind == "too-few-labels"
    else:
        assert cert.predict(recorded["rows"]).tolist() == recorded[name]
