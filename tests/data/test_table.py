"""Every container and file format gives the same table."""

import datetime as dt
import gzip
import json
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from shiftcert.data import as_table, binary_labels, canonical, positive_label, shared_features
from shiftcert.errors import InputError

ROWS = {
    "score": [0.25, 0.1, 0.7000000000000001, 1e-9],
    "count": [3, None, -2, 3],
    "city": ["Oslo", " new  York", None, "OSLO"],
    "flag": [True, None, False, True],
    "day": [dt.date(1970, 1, 2), dt.date(2024, 2, 29), None, dt.date(1969, 12, 31)],
    "label": [0, 1, 1, 0],
}
FRAMES = {
    "lists": dict,
    "arrays": lambda rows: {name: np.array(values) for name, values in rows.items()},
    "pandas": lambda rows: pd.DataFrame(rows).rename(index=lambda i: -i),
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "categorical": lambda rows: pd.DataFrame(rows).astype("category"),
    "pandas-arrow": lambda rows: pa.table(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "batch": pa.RecordBatch.from_pydict,
}
KINDS = [*FRAMES, "csv", "tsv", "csv.gz", "parquet", "jsonl", "xlsx", "folder", "glob"]


def save(rows, kind, folder):
    if kind in FRAMES:
        return FRAMES[kind](rows)
    path, frame = folder / f"it's [1].{kind}", pl.DataFrame(rows)
    if kind in ("csv", "tsv"):
        frame.write_csv(path, separator="," if kind == "csv" else "\t")
    elif kind == "csv.gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode()))
    elif kind == "parquet":
        frame.write_parquet(path)
    elif kind == "jsonl":
        path.write_text("".join(json.dumps(row, default=str) + "\n" for row in frame.to_dicts()))
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in [frame.columns, *frame.rows()]:
            book.active.append(row)
        book.save(path)
    elif kind == "folder":
        frame[:3].write_parquet(folder / "a.parquet")
        frame[3:].write_parquet(folder / "b.parquet")
        (folder / "_SUCCESS").touch()
        return folder
    else:
        frame[:3].write_csv(folder / "a.csv")
        frame[3:].select(frame.columns[::-1]).write_csv(folder / "b.csv", separator=";")
        return str(folder / "*.csv")
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_same_values_from_every_container(kind, tmp_path):
    table = pickle.loads(pickle.dumps(as_table(save(ROWS, kind, tmp_path), "source")))
    assert (table.names, len(table), table.total_rows) == (tuple(ROWS), 4, 4)
    np.testing.assert_array_equal(table.numbers("score"), ROWS["score"])
    np.testing.assert_array_equal(table.column("count"), [3, np.nan, -2, 3])
    np.testing.assert_array_equal(table.column("flag"), [1, np.nan, 0, 1])
    np.testing.assert_array_equal(table.column("day") / 86400, [1, 19782, np.nan, -1])
    assert table.column("city").levels == ("new york", "oslo")
    assert table.column("city").codes.tolist() == [1, 0, -1, 1]
    assert binary_labels(table, "label").tolist() == [False, True, True, False]
    assert table.digest(table.names[::-1]) == as_table(ROWS, "source").digest(ROWS)
    part = table.take(np.array([3, 1, 0]))
    assert part.categories("day").levels == ("1969-12-31", "1970-01-02", "2024-02-29")
    assert part.take(slice(0, 3, 2)).categories("city").levels == ("oslo",)
    with pytest.raises(InputError, match=r"'count' of the source table has a missing value.* row 2,"):
        part.numbers("count")


@pytest.mark.parametrize("kind", ["arrays", "pandas", "polars", "csv", "parquet", "jsonl", "folder", "glob"])
def test_a_seed_samples_the_same_rows_from_every_container(kind, tmp_path):
    rows = {"i": list(range(5000)), "text": ["x"] * 5000}
    table = as_table(save(rows, kind, tmp_path), "target", max_rows=500, seed=3)
    chosen = table.numbers("i")
    assert (len(set(chosen)), table.total_rows) == (500, 5000)
    np.testing.assert_array_equal(chosen, as_table(rows, "target", max_rows=500, seed=3).numbers("i"))
    np.testing.assert_array_equal(chosen, table.native["i"])
    assert abs(chosen.mean() - 2500) < 4 * 1443 / np.sqrt(500)
    with pytest.raises(InputError, match=f"'x' in row {chosen[0] + 1:.0f},"):
        table.numbers("text")


@pytest.mark.parametrize("kind", ["lists", "polars", "arrow", "csv", "parquet", "jsonl"])
def test_long_ids_keep_their_digits(kind, tmp_path):
    ids = [7] * 400 + [2**60, 2**60 + 1, None]
    table = as_table(save({"id": ids, "x": [0] * 403}, kind, tmp_path), "source")
    assert table.take(slice(402)).categories("id").levels == (str(2**60), str(2**60 + 1), "7")


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "parquet", "jsonl", "csv"])
def test_times_with_a_zone_are_utc(kind, tmp_path):
    moment = dt.datetime(1970, 1, 1, 3, 0, 30, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    assert as_table(save({"t": [moment]}, kind, tmp_path), "source").numbers("t") == [3630]


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "parquet", "jsonl"])
def test_a_nested_column_is_refused_only_when_read(kind, tmp_path):
    table = as_table(save({"x": [1, 2], "tags": [[1], [2, 3]]}, kind, tmp_path), "source")
    assert table.numbers("x").tolist() == [1, 2]
    with pytest.raises(InputError, match=r"'tags'.*lists"):
        table.column("tags")


@pytest.mark.parametrize(
    ("values", "form"),
    [
        ([1, 1.0, "1", " 1.0", "+01", "1e0", np.float32(1)], "1"),
        ([True, np.True_, "TRUE "], "true"),
        ([0, -0.0, "0.00"], "0"),
        ([1e-5, "0.000010"], "0.00001"),
        ([10**40 + 1, f"{10**40 + 1}.0"], str(10**40 + 1)),
        (["Große  Straße", "grosse\u00a0strasse"], "grosse strasse"),
        (["é", "E\u0301"], "é"),
    ],
)
def test_canonical(values, form):
    assert {canonical(value) for value in values} == {form} == {canonical(form)}


def test_a_score_matrix_is_neither_copied_nor_widened():
    scores = np.random.default_rng(0).random((20_000, 100), dtype=np.float32)
    tracemalloc.start()
    table = as_table({"score": scores}, "source")
    columns = table.match("score")
    matrix, _ = table.matrix(columns.values()), table.digest(table.names)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix is scores
    assert peak < scores.nbytes / 4
    assert list(columns) == list(map(str, range(100))) == list(table.match("score_*"))
    swapped = table.take(slice(5)).matrix(["score_2", "score_1"])
    np.testing.assert_array_equal(swapped, scores[:5, [2, 1]], strict=True)
    scores[[7, 9], [50, 3]] = np.inf
    with pytest.raises(InputError, match=r"'score_50'.*inf in row 8"):
        table.matrix(columns.values())


def test_an_array_of_one_column_keeps_its_name():
    assert as_table({"score": np.array([[0.5], [1]])}, "source").numbers("score").tolist() == [0.5, 1]


def test_names():
    table = as_table({name: [0] for name in (" Day of Week ", "P c10", "p_C2", "ab", "AB", "x1_2")}, "target")
    assert (table.find("day_of_week"), table.find("AB"), table.find("x12")) == ("Day of Week", "AB", None)
    assert list(table.match("p_*").items()) == [("C2", "p_C2"), ("c10", "P c10")]
    assert table.match("ab") == {}
    with pytest.raises(InputError, match="several columns"):
        table.find("Ab")
    with pytest.raises(InputError, match=r"Did you mean 'Day of Week'.*score= \(--score\)"):
        table.require("day of weak", "score")
    assert as_table(pd.DataFrame(np.eye(2)), "source").numbers("1").tolist() == [0, 1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "empty"),
        (pl.DataFrame({"a": []}), "empty"),
        ({"a": [1], "b": [1, 2]}, "same length"),
        ({"a": [1], " a": [1]}, "two columns named 'a'"),
        ({"a": [[1, 2]], "a_0": [1]}, "two columns named 'a_0'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "repeats a column name"),
        (pa.table([[1], [2]], names=["a", "a"]), "repeats a column name"),
        ({"a": 1}, "shape"),
        (np.zeros(3), "dict of arrays"),
        (pd.Series([1]), "dict of arrays"),
        ("no-such-file.csv", "does not exist"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(InputError, match=message):
        as_table(data, "source")


def test_numbers_columns_and_digests():
    x = np.array([0.0, np.inf])
    table = as_table({"x": x, "text": ["1", "high"], "region": ["NA", "EU"]}, "source")
    assert table.numbers("x", infinite=True) is x
    assert table.categories("region").spellings == ("EU", "NA")
    with pytest.raises(InputError, match="'high' in row 2"):
        table.numbers("text")
    assert table.with_columns({"x": [-0.0, np.inf]}).digest(["x"]) == table.digest(["x"])
    assert table.with_columns({"x": x[::-1]}).digest(["x"]) != table.digest(["x"])


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [
        (0, 1, None),
        (-1, 1, None),
        (0.0, 1.0, "1"),
        ("0.0", " 1", None),
        (False, True, None),
        (False, True, 1),
        ("NO", "Yes", None),
        ("ok", "Fraud", "fraud "),
        ("fraud", "none", "none"),
        (1, 0, 0),
        (1, 2, "2"),
        (2, 1, 1.0),
        (-1, 0, 0),
    ],
)
def test_labels(no, yes, positive):
    table = as_table({"y": [no, yes, no]}, "source")
    assert binary_labels(table, "y", positive).tolist() == [False, True, False]
    saved = positive_label(table, "y", positive)
    assert [binary_labels(table.take([i]), "y", saved, strict=False)[0] for i in (0, 1)] == [False, True]


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["ok", "Fraud"], None, "'Fraud', 'ok'.*positive="),
        (["ok", "Fraud"], "frod", "no label 'frod'.*'Fraud', 'ok'"),
        (["ok", "ok"], "fraud", "no label 'fraud'"),
        ([1, 2], None, "positive="),
        ([0, -1], None, "positive="),
        ([-1, 0, 1], 1, "3 different labels: '-1', '0', '1'"),
        ([0, 1, np.nan], None, "missing.*row 3"),
        (["yes", "NA", "no"], None, "missing.*row 2"),
    ],
)
def test_bad_labels(labels, positive, message):
    with pytest.raises(InputError, match=message):
        binary_labels(as_table({"y": labels}, "source"), "y", positive)


def features(source, target, *rows):
    return shared_features(as_table(source, "source"), as_table(target, "target"), list(source), *rows)


def test_features_are_reconciled():
    source = {"n": [1, 2, 9], "Code": [1, 2, 9], "text": ["b", "A", "z"], "gaps": [np.nan] * 3}
    target = {"gaps": ["u", "N/A"], "TEXT": ["a ", "c"], "code": ["2.0", "other"], "n": ["-inf", "null"]}
    found = features(source, target, np.array([1, 0]))
    assert found.levels == (None, ("1", "2", "other"), ("a", "b", "c"), ("u",))
    assert (found.n_source, found.values.flags.f_contiguous) == (2, True)
    expected = [[2, 1, -np.inf, np.nan], [1, 0, 1, 2], [0, 1, 0, 2], [np.nan, np.nan, 0, np.nan]]
    np.testing.assert_array_equal(found.values.T, expected)


@pytest.mark.parametrize("numbers", [[0, 1, np.nan], [False, True, None], ["FALSE", "TRUE", ""]])
@pytest.mark.parametrize("words", [["No", "yes", "?!"], ["false", "True", "?!"], ["0", "1", "?!"]])
def test_yes_and_no_match_however_each_table_writes_them(numbers, words):
    one, other = features({"x": numbers}, {"x": words}), features({"x": words}, {"x": numbers})
    np.testing.assert_array_equal(one.values[:3, 0], [*one.values[3:5, 0], np.nan])
    np.testing.assert_array_equal(other.values, np.roll(one.values, 3))
    assert len(one.levels[0]) == 3


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([*range(50), "n.k."], "'n.k.' in row 51"),
        (["1 kg", "2 kg"], "'1 kg' in row 1"),
        ([f"{i}{'.,'[i % 2]}5" for i in range(51)], "'1,5' in row 2"),
    ],
)
def test_text_among_measurements_is_an_error(target, message):
    with pytest.raises(InputError, match=f"target table has {message}"):
        features({"x": np.arange(50)}, {"x": target})


def test_threads_do_not_interfere(tmp_path):
    paths = [tmp_path / f"{i}.csv" for i in range(4)]
    for i, path in enumerate(paths):
        path.write_text(f"a,b\nx{i},1\n")
    with ThreadPoolExecutor(4) as pool:
        levels = list(pool.map(lambda path: as_table(path, "rows").column("a").levels, paths))
    assert levels == [(f"x{i}",) for i in range(4)]


def test_imports_are_lazy_and_files_load_no_dataframe_library(tmp_path):
    paths = [str(save(ROWS, kind, tmp_path)) for kind in ("csv", "parquet", "jsonl")]
    script = f"""
import sys
from shiftcert.data import *
assert "pyarrow" not in sys.modules
for path in {paths!r}:
    table = as_table(path, "rows", max_rows=3)
    table.digest(table.names)
assert not {{"narwhals", "pandas", "polars", "pyarrow.dataset"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
