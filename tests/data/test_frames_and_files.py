"""A file gives what its frame gives: partitions, saved indexes, wrapped headers, durations, damage."""

import datetime as dt
import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shiftcert
from shiftcert import InputError
from shiftcert.data import as_table, delimited, objects, sources

FRAME = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "score": [0.1, 0.2, 0.3, 0.4]})


def assert_same(data, frame, **options):
    table, expected = as_table(data, "source", **options), as_table(frame, "source")
    assert (len(table), len(table.names)) == (len(expected), len(expected.names))
    for name in expected.names:
        assert table.digest([name]) == expected.digest([name])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("value", ["FR", "a/b c=é", 2024, "007"])
def test_partition_keys_come_from_below_the_folder_alone(tmp_path, value):
    """Case 30."""
    frame, folder = FRAME.assign(country=value), tmp_path / "run=1" / "rows"
    frame.to_parquet(folder, partition_cols=["country"])
    for path in (folder, folder / "*", folder / "*" / "*.parquet", folder / "**"):
        assert_same(path, frame)
    (partition,) = folder.iterdir()
    for path in (partition, partition / "*.parquet", *partition.iterdir()):
        assert_same(path, FRAME)


def test_every_parquet_file_of_a_folder_is_read(tmp_path):
    folder = tmp_path / "rows"
    write(folder / "_day=1" / "000000_0", FRAME[:1].to_parquet())
    write(folder / "_day=2" / "a.parquet", FRAME[1:2].rename(columns=str.upper).to_parquet())
    write(tmp_path / "elsewhere" / "a.parquet", FRAME[2:].astype({"x": "float32"}).to_parquet())
    (folder / "_day=__HIVE_DEFAULT_PARTITION__").symlink_to(tmp_path / "elsewhere")
    write(folder / "README.md", "Rows")
    assert_same(folder, FRAME.assign(_day=[1, 2, None, None]))
    (folder / "gone.parquet").symlink_to(tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"gone\.parquet"):
        as_table(folder, "source")


def resaved(frame, path):
    frame.to_csv(path)
    return pd.read_csv(path)


SAVES = {
    "a.csv": pd.DataFrame.to_csv,
    "a.xlsx": pd.DataFrame.to_excel,
    "a.parquet": pd.DataFrame.to_parquet,
    "twice.csv": lambda frame, path: resaved(frame, path).to_csv(path),
    "levels.csv": lambda frame, path: frame.set_index([frame.index, -frame.index]).to_csv(path),
    "named.parquet": lambda frame, path: frame.rename_axis("customer").to_parquet(path),
    "reset.jsonl": lambda frame, path: frame.reset_index().to_json(path, orient="records", lines=True),
    "frame": resaved,
    "arrow": lambda frame, _: pa.Table.from_pandas(frame.rename_axis("customer")),
}


@pytest.mark.parametrize("name", SAVES)
def test_a_saved_index_is_no_feature(tmp_path, name):
    """Case 31."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(300), "score": rng.random(300), "label": 0, "w": 1}).round(6)
    frames = [
        rows[:150].sample(100, random_state=0),
        rows[150:].drop(columns="label").sample(100, random_state=0),
    ]
    paths = [tmp_path / f"{role}-{name}" for role in ("source", "target")]
    made = [SAVES[name](frame, path) for frame, path in zip(frames, paths, strict=True)]
    ours, theirs = (
        shiftcert.certify(*tables, at_most={"fpr": 0.2}, weights="w")
        for tables in (paths if made[0] is None else made, frames)
    )
    assert ours.provenance.features == theirs.provenance.features
    assert ours.threshold == theirs.threshold is not None


def test_an_index_can_be_named_and_its_look_alikes_stay_features(tmp_path):
    FRAME.set_axis(pd.RangeIndex(7, 11, name="id")).to_parquet(tmp_path / "a.parquet")
    table = as_table(tmp_path / "a.parquet", "source")
    assert (table.names, table.numbers("id").tolist()) == (("x", "score"), [7, 8, 9, 10])
    table = as_table(write(tmp_path / "a.csv", "index,,x,y\n1,2,3,4\n1,5,6,7\n"), "source")
    assert table.names == ("index", "Unnamed: 1", "x", "y")


@pytest.mark.parametrize("inside", ["\n", "\r\n"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_wrapped_header_loses_no_row(tmp_path, inside, end):
    """Case 32."""
    frame = FRAME.rename(columns={"x": "day of week"})
    wrapped = frame.rename(columns={"day of week": f"day of{inside}week"})
    frame[:2].to_csv(tmp_path / "a.csv", index=False)
    wrapped[2:].to_csv(tmp_path / "b.csv", index=False, lineterminator=end)
    wrapped.to_excel(tmp_path / "a.xlsx", index=False)
    assert_same(tmp_path / "b.csv", frame[2:])
    assert_same(tmp_path / "*.csv", frame)
    assert_same(tmp_path / "a.xlsx", frame)


@pytest.mark.parametrize("content", ["", "\n", "y\n", "x,score\n1\n"])
def test_a_glob_names_the_file_that_it_cannot_read(tmp_path, content):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    write(tmp_path / "b.csv", content)
    with pytest.raises(InputError, match=r"b\.csv"):
        as_table(tmp_path / "*.csv", "source")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz"])
def test_all_damage_that_gzip_shows_is_an_error(tmp_path, name):
    """Case 33."""
    frame = pd.DataFrame({"x": range(1000), "y": 1})
    text = frame.to_csv(index=False) if "csv" in name else frame.to_json(orient="records", lines=True)
    whole = gzip.compress(text.encode())
    assert_same(write(tmp_path / name, whole), frame)
    places = [len(whole) // 2, *range(len(whole) - 9, len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places[:1] + places[2:]]
    for damaged in [*(whole[:at] for at in places), *flipped, whole + b"more", whole + whole[:30]]:
        with pytest.raises(InputError, match=name):
            as_table(write(tmp_path / name, damaged), "source", max_rows=10)


def test_a_workbook_with_a_wrong_checksum_is_an_error(tmp_path):
    FRAME.to_excel(tmp_path / "a.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name))
    write(tmp_path / "b.xlsx", (tmp_path / "b.xlsx").read_bytes().replace(b">2.5<", b">9.5<"))
    with pytest.raises(InputError, match="checksum"):
        as_table(tmp_path / "b.xlsx", "source")


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("row", ["{note}|{score}", "{score}|{note}"])
def test_stray_quotes_never_join_rows(tmp_path, separator, row):
    """Case 36."""
    cells = [("note", "score"), ('"big', 0.1), ("plain", 0.2), ('5"', 0.3), ("last", 0.4)]
    text = "".join(row.format(note=note, score=score) + "\n" for note, score in cells)
    with pytest.raises(InputError, match=r"quote.*line 2"):
        as_table(write(tmp_path / "a.tsv", text.replace("|", separator)), "source")


def test_durations_are_seconds_in_every_format(tmp_path):
    waits = [dt.timedelta(seconds=90), None, dt.timedelta(days=2, seconds=0.5), dt.timedelta(seconds=-1)]
    frame = pd.DataFrame({"wait": waits, "x": 1})
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.json", orient="records", date_format="iso")
    for data in (frame, pa.table(frame), {"wait": waits}, *tmp_path.iterdir()):
        np.testing.assert_array_equal(as_table(data, "source").column("wait"), [90, np.nan, 172800.5, -1])


def test_parquet_intervals_are_durations(tmp_path):
    """The file is DuckDB's, with the intervals 90 seconds, null and 2 days."""
    path = Path(__file__).with_name("intervals.parquet")
    np.testing.assert_array_equal(as_table(path, "source").column("wait"), [90, np.nan, 172800])
    cert = shiftcert.certify({"score": np.linspace(0, 1, 99), "label": [0] * 99}, at_most={"fpr": 0.1})
    shiftcert.apply(cert, path, tmp_path / "out.parquet")
    waits = pq.read_table(tmp_path / "out.parquet")["wait"].to_pylist()
    assert waits == [dt.timedelta(seconds=90), None, dt.timedelta(days=2)]


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    frame = FRAME.assign(shop=["a", "a", "a", "b"], day=[1, 2, 3, 1])
    frame.set_index(["shop", "day"]).to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    assert_same(tmp_path / "a.xlsx", frame)


def test_text_that_repeats_in_one_file_and_varies_in_another(tmp_path):
    frame = pd.DataFrame({"text": ["a", "b", None] * 1000 + [f"row {i}" for i in range(50)], "x": 1.5})
    frame[:3000].to_parquet(tmp_path / "a.parquet", index=False)
    assert_same(tmp_path, frame[:3000])
    frame[3000:].to_parquet(tmp_path / "b.parquet", index=False)
    assert_same(tmp_path, as_table(frame, "source", max_rows=500), max_rows=500)


def test_groups_are_spelled_as_in_the_frame(tmp_path):
    assert as_table(write(tmp_path / "a.csv", "shop\n1\n20\n"), "source").categories("shop").spellings == (
        "1",
        "20",
    )


def test_rarer_types_read_as_in_their_frame(tmp_path):
    months, spans = pd.period_range("2024", periods=4, freq="M"), pd.interval_range(0, 4)
    frame = FRAME.assign(month=months, span=spans, at=dt.time(9, 30), text=list("abcd"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert_same(tmp_path / "a.parquet", as_table(frame, "source", max_rows=3), max_rows=3)


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
def test_arrays_in_the_other_byte_order(container):
    arrays = {kind: np.arange(4).astype(kind) for kind in ("f4", "f8", "i2", "M8[s]", "m8[s]")}
    swapped = container({name: v.astype(v.dtype.newbyteorder()) for name, v in arrays.items()})
    assert_same(swapped, arrays)
    assert as_table(swapped, "source").take([3, 1]).native["f8"].tolist() == [3, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_byte_order_marks(tmp_path, encoding):
    assert_same(write(tmp_path / "a.json", FRAME.to_json(orient="records").encode(encoding)), FRAME)
    path = write(tmp_path / "a.csv", FRAME.to_csv(index=False).encode(encoding))
    assert_same(path, FRAME, encoding=encoding)
    with pytest.raises(InputError, match="--encoding"):
        as_table(path, "source", encoding="cp1252")


def test_options_settle_what_a_file_leaves_open(tmp_path):
    path = write(tmp_path / "a.csv", "price, net\tx\n1,234\t1\n")
    with pytest.raises(InputError, match="--separator"):
        as_table(path, "source")
    with pytest.raises(InputError, match="--decimal"):
        as_table(path, "source", separator="tab").numbers("price, net")
    for decimal, value in ((",", 1.234), (".", 1234)):
        assert as_table(path, "source", separator="tab", decimal=decimal).numbers("price, net") == [value]
    with pytest.raises(InputError, match="ambiguous"):
        as_table(write(path, "x,y\n1.234,0.5\n"), "target", decimal=",").numbers("x")
    for option in ("separator", "decimal"):
        with pytest.raises(InputError, match=f"--{option}"):
            as_table(path, "source", **{option: "semicolon"})


@pytest.mark.parametrize(
    "text", ['[{"a": 1}, {"a": 2}', '[{"a": 1}, 2]', '{"a": 1, "a": 2}', '{"a": 1}\n[2]']
)
def test_json_that_is_not_whole_rows(tmp_path, text):
    with pytest.raises(InputError, match="JSON"):
        as_table(write(tmp_path / "a.json", text), "source")


CELLS = st.text(' ab,;"\n\té', max_size=5).map("x{}".format) | st.none()


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.integers(0, 9) | st.floats(0, 1), CELLS), min_size=1), st.integers(1, 200))
def test_blocks_and_samples_do_not_change_the_rows(tmp_path_factory, rows, size):
    folder, frame = tmp_path_factory.mktemp("rows"), pd.DataFrame(rows, columns=["x", "text"]).assign(y=1)
    records = [
        {"x": x, "y": 1} | ({"text": text} if text or not i else {}) for i, (x, text) in enumerate(rows)
    ]
    frame.to_csv(folder / "a.csv", index=False)
    pq.write_table(pa.table(frame), folder / "a.parquet", row_group_size=2)
    write(folder / "a.json", json.dumps(records, indent=1))
    write(folder / "a.jsonl", "\n".join(map(json.dumps, records)))
    with pytest.MonkeyPatch.context() as patch:
        for module, name in [(delimited, "BLOCK_CHARS"), (objects, "BLOCK_CHARS"), (sources, "KEPT_BYTES")]:
            patch.setattr(module, name, size)
        for path in folder.iterdir():
            assert_same(path, frame)
            assert_same(path, as_table(frame, "source", max_rows=3), max_rows=3)
