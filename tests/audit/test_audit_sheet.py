"""The way through a spreadsheet, and the record that waits for it."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftcert
from shiftcert import InputError
from shiftcert.cli import main

SAVED = Path(__file__).parent / "format1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def filled_in(path, labels):
    sheet = pd.read_csv(path)
    return sheet.assign(label=np.asarray(labels)[sheet["audit_item"].str[8:].astype(int) - 1])


@pytest.fixture
def sheet(fraud_audit):
    audit, _, labels = fraud_audit
    audit.save("audit.json", "sheet.csv")
    return filled_in("sheet.csv", labels)


def test_the_sheet_may_be_sorted_annotated_and_saved_in_any_form(fraud_audit, sheet):
    audit, target, labels = fraud_audit
    cert, later = audit.certify(labels[audit.rows]), shiftcert.load_audit("audit.json", pd.DataFrame(target))
    worked = sheet.sort_values(["label", "region"]).assign(note="unsure").rename(columns=str.upper)
    worked = pd.concat([worked, worked[:3], pd.DataFrame({"AUDIT_ITEM": ["checked twice"]})])
    worked.to_excel("back.xlsx", index=False, startrow=2)
    worked.to_csv("back.csv", sep=";", decimal=",")
    positions = {"row": audit.rows[::-1], "label": labels[audit.rows[::-1]]}
    for parts in (["back.xlsx"], ["back.csv"], [worked], [sheet[50:], sheet[:50]], [positions]):
        assert later.certify(*parts).risks == cert.risks
    assert pickle.loads(pickle.dumps(audit)).certify(sheet) == cert


def test_rows_that_are_blank_or_missing_count_as_the_worst_case(fraud_audit, sheet):
    audit = fraud_audit[0]
    lost = sheet.index[sheet["label"] == 1][:20]
    blank = audit.certify(sheet.assign(label=sheet["label"].drop(lost)))
    assert audit.certify(sheet.drop(lost)).risks == blank.risks
    assert (
        audit.certify([None if i in lost else y for i, y in enumerate(sheet["label"])]).risks == blank.risks
    )
    assert blank.threshold > audit.certify(sheet).threshold
    assert "20 of the 120 rows" in blank.warnings[0]
    assert (blank.audit.asked, blank.audit.labelled) == (120, 100)


def test_what_does_not_belong_is_an_error(fraud_audit, sheet):
    audit, target, labels = fraud_audit
    other = shiftcert.audit(None, target, at_most={"fpr": 0.1})
    unasked = f"{audit.record.id}-{np.setdiff1d(np.arange(3000), audit.rows)[0] + 1}"
    out_of_order = {"score": target["score"][audit.rows[::-1]], "label": labels[audit.rows[::-1]]}
    for who, given, words in (
        (other, sheet, "another audit"),
        (audit, pd.concat([sheet, pd.DataFrame({"audit_item": [unasked], "label": [0]})]), "not asked for"),
        (audit, pd.concat([sheet, sheet[:1].assign(label=lambda d: 1 - d["label"])]), "two labels"),
        (audit, sheet.assign(audit_item=sheet["audit_item"][1:]), "Restore it"),
        (audit, sheet.drop(columns="audit_item")[1:], "119 labels for the 120 rows"),
        (audit, "sheet.csv", "No row has a label"),
        (audit, out_of_order, "not in the order"),
    ):
        with pytest.raises(InputError, match=words):
            who.certify(given)


def test_a_changed_target_is_an_error(fraud_audit, sheet):
    audit, target, labels = fraud_audit
    frame = pd.DataFrame(target)
    for changed in (frame[1:], frame[::-1], frame.drop(columns="region"), frame.replace("south", "west")):
        with pytest.raises(InputError, match="target has changed"):
            shiftcert.load_audit("audit.json", changed)
    assert shiftcert.load_audit("audit.json", frame.assign(label=labels, more=1)).certify(sheet).certified
    target["score"][0] = 0.5
    with pytest.raises(InputError, match="target has changed"):
        audit.certify(sheet)


def test_a_misspelt_label_is_no_negative(flags, hide):
    source = flags(500, 0)
    source["label"] = np.where(source["label"], "fraud", "ok")
    audit = shiftcert.audit(source, hide(flags(900, 1)), at_most={"fpr": 0.3}, positive="fraud", budget=50)
    assert audit.certify(["OK"] * 50).certified
    with pytest.raises(InputError, match="'fruad'"):
        audit.certify(["fruad"] + [None] * 49)


def test_the_sheet_hides_scores_and_labels_and_holds_no_formula(flags):
    target = flags(100, 1) | {"=name": np.array(["=1+1", " @x", "-2+3", "-2"] * 25)}
    audit = shiftcert.audit(flags(100, 0), target, at_most={"fpr": 0.1})
    audit.save("audit.json", "plain.csv")
    audit.save("audit.json", "scored.csv", show_score=True)
    plain = pd.read_csv("plain.csv", dtype=str)
    assert list(plain) == ["audit_item", "label", "region", "'=name"]
    assert plain["label"].isna().all()
    assert set(plain["'=name"]) == {"'=1+1", "' @x", "'-2+3", "-2"}
    assert np.allclose(pd.read_csv("scored.csv")["score"], target["score"][audit.rows])


def test_ids_keep_their_leading_zeros(flags):
    pd.DataFrame(flags(500, 1) | {"case": [f"{i:05}" for i in range(500)]}).to_csv("target.csv", index=False)
    audit = shiftcert.audit(None, "target.csv", at_most={"fpr": 0.1}, budget=50, max_target_rows=300)
    audit.save("audit.json", "sheet.csv")
    assert list(pd.read_csv("sheet.csv", dtype=str)["case"]) == [f"{i:05}" for i in audit.rows]


def test_neither_labels_nor_their_record_are_ever_overwritten(fraud_audit, sheet):
    audit, target, _ = fraud_audit
    audit.save("audit.json", "sheet.csv")
    sheet.to_csv("sheet.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match="may hold labels"):
        audit.save("new.json", "sheet.csv")
    with pytest.raises(InputError, match="no earlier state"):
        shiftcert.audit(None, target, at_most={"fpr": 0.1}).save("audit.json", "new.csv")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_record_that_is_edited_or_of_another_kind_is_refused(fraud_audit, sheet):
    audit, target, _ = fraud_audit
    Path("edited.json").write_text(json.dumps(json.loads(Path("audit.json").read_text()) | {"budget": 5}))
    audit.certify(sheet).save("cert.json")
    for name, words in (
        ("edited.json", "changed after"),
        ("cert.json", "not an audit"),
        ("no.json", "cannot be read"),
    ):
        with pytest.raises(InputError, match=words):
            shiftcert.load_audit(name, target)


def test_a_record_of_format_1_gives_the_threshold_that_it_gave():
    audit = shiftcert.load_audit(SAVED / "audit.json", SAVED / "target.csv")
    cert = audit.certify(SAVED / "round1.csv", SAVED / "round2.csv")
    assert cert.threshold == json.loads((SAVED / "thresholds.json").read_text())
    assert len(audit.extend(SAVED / "round1.csv", SAVED / "round2.csv").rows) == 150


def test_the_whole_walk_in_the_shell(flags, hide, capsys):
    rows = flags(3000, 1)
    pd.DataFrame(flags(1000, 0)).to_csv("source.csv", index=False)
    pd.DataFrame(hide(rows)).to_csv("target.csv", index=False)

    def shell(line):
        return main(line.split()), " ".join("".join(capsys.readouterr()).split())

    status, words = shell("audit source.csv target.csv --at-most fpr=0.1 --budget 200 --rounds 2")
    assert (status, "--labels sheet.csv --out audit-certificate.json" in words) == (0, True)
    filled_in("sheet.csv", rows["label"]).to_excel("one.xlsx", index=False)
    assert shell("audit target.csv --labels one.xlsx --at-most fpr=0.2")[0] == 2
    assert shell("audit target.csv --labels one.xlsx --out audit.json")[0] == 2
    assert shell("audit target.csv --labels one.xlsx --sheet two.csv")[0] == 0
    filled_in("two.csv", rows["label"]).to_csv("two.csv", index=False)
    status, words = shell("audit target.csv --labels one.xlsx two.csv --out cert.json --report report.html")
    assert (status, "Finite-sample" in words, "Warning" in words) == (0, True, False)
    assert "known chances" in Path("report.html").read_text(encoding="utf-8")
    assert shell("apply cert.json target.csv --out decided.csv")[0] == 0
    assert pd.read_csv("decided.csv")["decision"].sum() == np.sum(
        rows["score"] >= shiftcert.load("cert.json").threshold
    )
    assert not shiftcert.monitor(shiftcert.load("cert.json"), flags(500, 5), state="state.json").alarm

    pd.DataFrame(rows | {"label": np.where(np.arange(3000) % 10, np.nan, rows["label"])}).to_csv(
        "some.csv", index=False
    )
    status, words = shell("audit some.csv --at-most fpr=0.1 --labelled --json")
    assert (status, json.loads(words)["certified"]) == (0, True)
