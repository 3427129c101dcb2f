import csv
import json

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import shiftcert
from shiftcert import InputError
from shiftcert.cli import main
from shiftcert.data import delimited
from shiftcert.jobs.apply import batches

CLASSES = ["=1+1", "@home", 'a, "b"', "é", *"cdefgh"]


@pytest.fixture(autouse=True)
def _small_batches_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "BATCH_CELLS", 0)
    monkeypatch.setattr(batches, "FEWEST_ROWS", 150)
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 5000)


@pytest.fixture
def flags():
    rows = {"score": np.linspace(0, 1, 500), "label": np.arange(500) >= 450, "shop": ["a", "b"] * 250}
    pl.DataFrame(rows).write_csv("rows.csv")
    return rows


@pytest.fixture
def cert(flags):
    return shiftcert.certify(flags, at_most={"fpr": 0.1})


@pytest.fixture
def classes():
    rng = np.random.default_rng(0)
    chances = softmax(5 * rng.normal(size=(500, len(CLASSES))), axis=1)
    rows = {f"score_{name}": column for name, column in zip(CLASSES, chances.T, strict=True)}
    rows["label"] = [str(rng.choice(CLASSES, p=row)) for row in chances]
    pl.DataFrame(rows).write_parquet("rows.parquet")
    return rows


def decisions(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [row["decision"] for row in csv.DictReader(file)]


def test_cells_stay_as_they_were_written(cert, tmp_path):
    cert.save("cert.json")
    (tmp_path / "odd.csv").write_bytes("id;Score;note\n007;0,10;café\n008;0,990;\n".encode("cp1252"))
    assert shiftcert.apply("cert.json", "odd.csv", "out.csv", encoding="cp1252") == 2
    expected = "id;Score;note;decision\n007;0,10;café;false\n008;0,990;;true\n"
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize("groups", [{}, {"by": "shop", "per_group": True}])
def test_batches_decide_as_predict_does(flags, groups):
    cert, heard = shiftcert.certify(flags, at_most={"fpr": 0.1}, **groups), []
    shiftcert.apply(cert, "rows.csv", "out.csv", progress=heard.append)
    assert pl.read_csv("out.csv").equals(pl.DataFrame(flags | {"decision": cert.predict(flags)}))
    assert (len(heard), heard[-1]) == (3, "Decided 500 rows")


@pytest.mark.parametrize("level", [0.03, 0.5])
def test_sets_are_json_lists(classes, level):
    cert = shiftcert.certify(classes, at_most={"miscoverage": level})
    shiftcert.apply(cert, "rows.parquet", "out.csv")
    expected = [np.array(cert.rule.classes)[kept].tolist() for kept in cert.predict(classes)]
    assert list(map(json.loads, decisions("out.csv"))) == expected
    assert len(set(map(len, expected))) > 1


def test_answers_are_text_and_abstentions_are_empty(classes):
    cert = shiftcert.certify(classes, at_most={"selective_error": 0.15})
    expected = cert.predict(classes).tolist()
    assert {"=1+1", "@home", None} <= set(expected)
    shiftcert.apply(cert, "rows.parquet", "out.parquet")
    assert pl.read_parquet("out.parquet")["decision"].to_list() == expected
    shiftcert.apply(cert, "rows.parquet", "out.csv")
    cells = {"=1+1": "'=1+1", "@home": "'@home", None: ""}
    assert decisions("out.csv") == [cells.get(answer, answer) for answer in expected]

    pl.DataFrame({name: [0.1] * 3 for name in cert.rule.columns}).write_csv("unsure.csv")
    shiftcert.apply(cert, "unsure.csv", "out.csv")
    assert decisions("out.csv") == [""] * 3


def test_interval_ends_take_a_prefix_on_a_clash(capsys):
    rows = {"Lower": -np.ones(300), "Upper": np.ones(300), "label": np.linspace(-3, 3, 300)}
    pl.DataFrame(rows).write_csv("rows.csv")
    cert = shiftcert.certify(rows, at_most={"interval_miscoverage": 0.1}, score=["Lower", "Upper"])
    cert.save("cert.json")
    line = ["apply", "cert.json", "rows.csv", "--out", "out.csv"]
    assert main(line) == 2
    assert "'Lower'. Give the new one another name with --prefix certified_." in capsys.readouterr().err
    assert main([*line, "--prefix", "="]) == 2
    assert main([*line, "--prefix", "certified_"]) == 0
    lower, upper = cert.predict(rows).T
    assert pl.read_csv("out.csv").equals(
        pl.DataFrame(rows | {"certified_lower": lower, "certified_upper": upper})
    )


def test_inputs_are_never_overwritten(cert, tmp_path):
    cert.save("cert.jsonl")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for out in ("cert.jsonl", "./rows.csv"):
        with pytest.raises(InputError, match="never overwritten"):
            shiftcert.apply("cert.jsonl", "rows.csv", out)
        assert main(["apply", "cert.jsonl", "rows.csv", "--out", out]) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"score": [0.5] * 450 + [None], "id": range(451)}, r"'score'.*row 451"),
        ({"score": [0.5], "Decision": [1]}, "already have a column 'Decision'"),
        ({"risk": [0.5]}, "The certificate decides by 'score'"),
        ({"score": np.linspace(0, 100, 50)}, "same scale"),
    ],
)
def test_bad_rows_leave_no_output(cert, tmp_path, columns, message):
    pl.DataFrame(columns).write_csv("rows.csv")
    with pytest.raises(InputError, match=message):
        shiftcert.apply(cert, "rows.csv", "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_a_refusal_gives_its_reason(flags):
    refusal = shiftcert.certify(flags, at_most={"fpr": 0.001})
    with pytest.raises(InputError, match=r"no threshold to apply\. Too few labels"):
        shiftcert.apply(refusal, "rows.csv", "out.csv")


def test_a_table_in_memory_is_sent_to_predict(cert, flags):
    with pytest.raises(InputError, match=r"cert\.predict"):
        shiftcert.apply(cert, flags, "out.csv")
