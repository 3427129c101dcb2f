"""`apply` adds its columns, and leaves all else as it came."""

import csv
import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftcert
from shiftcert.jobs.apply import batches

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
SCORES = [0.1, 0.99, 0.5]
DECISIONS = [False, True, False]


@pytest.fixture(scope="module")
def cert():
    rows = {"score": np.linspace(0, 1, 500), "label": np.arange(500) >= 450}
    return shiftcert.certify(rows, at_most={"fpr": 0.1})


@pytest.fixture(scope="module")
def applied(cert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def applied(save, name, out):
        (folder / name).write_bytes(save.encode()) if isinstance(save, str) else save(folder / name)
        shiftcert.apply(cert, folder / name, folder / f"out.{out}")
        return folder / name, folder / f"out.{out}"

    return applied


def three(values):
    return st.lists(values, min_size=3, max_size=3)


TIMES = st.integers(-(10**9), 10**9)
LEAVES = [
    (pa.bool_(), st.booleans()),
    (pa.int8(), st.integers(-128, 127)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    (pa.decimal128(30, 4), st.decimals(-(10**20), 10**20, places=4)),
    (pa.binary(), st.binary()),
    (pa.date32(), st.dates()),
    (pa.time64("us"), st.times()),
    (pa.null(), st.none()),
    *((kind, st.text()) for kind in (pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string()))),
    *((pa.duration(unit), TIMES) for unit in ("s", "ms", "ns")),
    *((pa.timestamp(unit, zone), TIMES) for unit in ("ms", "ns") for zone in (None, "Asia/Tokyo", "+05:30")),
]


def containers(inner):
    kind, values = inner[0], inner[1] | st.none()
    return st.sampled_from(
        [
            (pa.list_(kind), st.lists(values, max_size=2)),
            (pa.struct({"a": kind}), st.fixed_dictionaries({"a": values})),
            (pa.map_(pa.string(), kind), st.dictionaries(st.text("ab"), values, max_size=2)),
        ]
    )


ARRAYS = st.recursive(st.sampled_from(LEAVES), lambda inner: inner.flatmap(containers), max_leaves=3).flatmap(
    lambda pair: three(pair[1] | st.none()).map(lambda values: pa.array(values, pair[0]))
)
NAMES = st.sampled_from(["id", "ID", " id", "", "a.b", "é\n"])


@quick
@given(st.dictionaries(NAMES, ARRAYS), st.integers(1, 3))
def test_any_arrow_table_comes_back(applied, columns, group):
    fields = [pa.field(name, array.type, metadata={"unit": "m"}) for name, array in columns.items()]
    schema = pa.schema([*fields, pa.field("score", pa.float32(), nullable=False)], {"owner": "risk"})
    table = pa.table([*columns.values(), SCORES], schema=schema)
    path, out = applied(lambda path: pq.write_table(table, path, group), "in.parquet", "parquet")
    written = pq.read_table(out)
    assert written.drop_columns("decision").equals(pq.read_table(path), check_metadata=True)
    assert written["decision"].to_pylist() == DECISIONS
    lines = applied(lambda _: None, "in.parquet", "jsonl")[1].read_bytes().splitlines()
    assert [list(json.loads(line)) for line in lines] == [[*columns, "score", "decision"]] * 3
    with applied(lambda _: None, "in.parquet", "csv")[1].open(newline="", encoding="utf-8") as file:
        assert [len(row) for row in csv.reader(file)] == [len(columns) + 2] * 4


SERIES = [
    pd.to_timedelta([90, None, 1], unit="s"),
    pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
    pd.array([2**62 + 1, None, 3], "Int64"),
    pd.array([True, None, False], "boolean"),
    pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo"),
    pd.period_range("2024-01", periods=3, freq="M"),
    pd.interval_range(0, 3),
    pd.Index(["007", "x", "y"]),
]
INDEXES = [
    pd.RangeIndex(3),
    pd.RangeIndex(1000, 1003),
    pd.RangeIndex(9, 0, -3, name="id"),
    pd.Index([5, 1, 9], name="id"),
    pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["shop", None]),
    pd.DatetimeIndex(["2024-01-01", "2024-01-05", "2024-01-02"], tz="Asia/Tokyo"),
]


@quick
@given(st.lists(st.sampled_from(SERIES), max_size=4), st.sampled_from(INDEXES))
def test_any_pandas_frame_comes_back(applied, columns, index):
    """Case 34."""
    frame = pd.DataFrame({f"c{j}": column for j, column in enumerate(columns)} | {"score": SCORES})
    frame = frame.set_axis(index)
    frame.attrs = {"model": "v2"}
    path, out = applied(frame.to_parquet, "in.parquet", "parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(out), pd.read_parquet(path).assign(decision=DECISIONS))
    assert pq.read_schema(out).metadata == pq.read_schema(path).metadata


def test_ids_in_the_metadata_and_durations_reach_every_format(cert, tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta([90] * 3, unit="s"), "score": SCORES})
    frame = frame.set_axis(pd.RangeIndex(1000, 1003, name="id"))
    (tmp_path / "rows").mkdir()
    frame[:2].to_parquet(tmp_path / "rows" / "a.parquet")
    frame[2:].to_parquet(tmp_path / "rows" / "b.parquet")
    for out in ("out.parquet", "out.csv"):
        shiftcert.apply(cert, tmp_path / "rows", tmp_path / out)
    text = pd.read_csv(tmp_path / "out.csv", index_col="id")
    for found in (pd.read_parquet(tmp_path / "out.parquet"), text.assign(wait=pd.to_timedelta(text["wait"]))):
        pd.testing.assert_frame_equal(found, frame.assign(decision=DECISIONS), check_dtype=False)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@quick
@given(three(st.dictionaries(NAMES, VALUES)), st.booleans(), st.sampled_from([None, 2]))
def test_any_json_comes_back(applied, rows, escaped, indent):
    rows = [row | {"score": score} for row, score in zip(rows, SCORES, strict=True)]
    lines = [json.dumps(row, ensure_ascii=escaped) for row in rows]
    written = applied("\n".join(lines), "in.jsonl", "jsonl")[1].read_bytes().decode().split("\n")
    added = [f',"decision":{json.dumps(decision)}}}' for decision in DECISIONS]
    assert written == [*(line[:-1] + new for line, new in zip(lines, added, strict=True)), ""]
    array = applied(json.dumps(rows, indent=indent), "in.json", "jsonl")[1].read_bytes().splitlines()
    assert list(map(json.loads, array)) == list(map(json.loads, written[:3]))
    typed = pq.read_table(applied("\n".join(lines), "in.jsonl", "parquet")[1]).to_pylist()
    for row, found in zip(rows, typed, strict=True):
        assert all(found[key] == value or json.loads(found[key]) == value for key, value in row.items())


@pytest.mark.parametrize("out", ["jsonl", "csv", "parquet"])
def test_long_numbers_keep_their_digits(applied, out):
    """Case 35."""
    ids = ["89014103211118510720", "89014103211118510721", "1.50"]
    _, path = applied("".join(f'{{"id": {each}, "score": 0.5}}\n' for each in ids), "in.jsonl", out)
    text = str(pq.read_table(path).to_pylist()) if out == "parquet" else path.read_text()
    assert all(each in text for each in ids)


@quick
@given(
    three(st.lists(st.text(' 0a,;"\r\n=é'), min_size=2, max_size=2)),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_csv_comes_back(applied, cells, separator, quoting):
    def line(row):
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        return text.getvalue()

    lines = [line(["a", "score", "A"]), *(line([a, s, b]) for (a, b), s in zip(cells, SCORES, strict=True))]
    added = [f"{separator}{new}\r\n" for new in ("decision", "false", "true", "false")]
    expected = "".join(old[:-2] + new for old, new in zip(lines, added, strict=True))
    assert applied("".join(lines), "in.csv", "csv")[1].read_bytes().decode() == expected
    typed = pq.read_table(applied("".join(lines), "in.csv", "parquet")[1]).to_pylist()
    assert [[row["a"] or "", row["A"] or ""] for row in typed] == cells


def test_the_scale_is_judged_on_all_rows_however_they_are_cut(tmp_path, monkeypatch):
    """The middle batch of these sorted logits lies in [0, 1], and no file has rows enough for the check."""
    monkeypatch.setattr(batches, "BATCH_CELLS", 0)
    logits = np.sort(np.random.default_rng(0).normal(0, 2, 6000))
    cert = shiftcert.certify({"score": logits, "label": logits > 2}, at_most={"fpr": 0.1})
    for name, scores in (("logits", logits), ("chances", 1 / (1 + np.exp(-logits[::10])))):
        for index, piece in enumerate(np.array_split(scores, 100)):
            np.savetxt(tmp_path / f"{name}{index:02}.csv", piece, header="score", comments="")
    assert shiftcert.apply(cert, tmp_path / "logits*", tmp_path / "out.csv") == 6000
    assert pd.read_csv(tmp_path / "out.csv")["decision"].tolist() == cert.predict(logits).tolist()
    with pytest.raises(shiftcert.InputError, match="scale"):
        shiftcert.apply(cert, tmp_path / "chances*", tmp_path / "other.csv")
    assert not (tmp_path / "other.csv").exists()
    assert shiftcert.apply(cert, tmp_path / "chances*", tmp_path / "other.csv", check_scale=False) == 600


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Reads the peak memory from /proc, and sends SIGTERM.")
def test_long_text_passes_in_bounded_memory_and_a_stop_leaves_no_file(cert, tmp_path):
    """Case 37. The text takes 390 MB."""
    cert.save(tmp_path / "cert.json")
    text = pa.DictionaryArray.from_arrays(np.zeros(130_000, np.int8), ["word " * 600])
    pq.write_table(
        pa.table({"text": text, "score": np.full(130_000, 0.5)}), tmp_path / "a.parquet", store_schema=False
    )
    script = """
import shiftcert
shiftcert.apply("cert.json", "a.parquet", "b.csv")
shiftcert.apply("cert.json", "b.csv", "c.parquet", prefix="p")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "cert.json"]
    assert int(subprocess.check_output(command, cwd=tmp_path)) < 390_000
    assert pq.read_metadata(tmp_path / "c.parquet").num_rows == 130_000
    (tmp_path / "b.csv").unlink()
