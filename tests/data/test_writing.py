"""Output is whole or absent, and holds the input as it was."""

import datetime as dt
import decimal
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shiftcert.data import as_table, atomic_write, delimited, objects
from shiftcert.data.sources import Source
from shiftcert.errors import InputError
from shiftcert.jobs.apply import appending, batches


def append_columns(path, out, compute, progress=lambda _: None):
    source = Source(path, "rows", "utf-8", None, None, keep_types=True)
    return appending.append_columns(
        source, out, batches.read_batches(source, ["score", "i"], len), compute, progress
    )


def decide(rows):
    return {"decision": (rows.numbers("score") >= 1).astype(int)}


@pytest.fixture
def append(tmp_path, monkeypatch):
    for module, name in [(batches, "BATCH_CELLS"), (batches, "FEWEST_ROWS"), (delimited, "BLOCK_CHARS")]:
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(objects, "BLOCK_CHARS", 40)

    def append(content, name="in.csv", out="out.csv", compute=decide, **options):
        (tmp_path / name).write_bytes(content.encode())
        append_columns(tmp_path / name, tmp_path / out, compute, **options)
        return (tmp_path / out).read_bytes().decode(errors="replace")

    return append


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), InputError)]
)
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, raised):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(raised), atomic_write(path) as temporary:  # noqa: PT012
        temporary.write_text("new")
        raise failure
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_permissions_and_bad_paths(tmp_path):
    path, plain = tmp_path / "out.txt", tmp_path / "plain.txt"
    plain.touch()
    for mode in (plain.stat().st_mode, 0o100600):
        with atomic_write(path) as temporary:
            temporary.write_text("new")
        assert (path.read_text(), path.stat().st_mode) == ("new", mode)
        path.chmod(0o600)
    for bad in (tmp_path, tmp_path / "missing" / "out.txt"):
        with pytest.raises(InputError, match=bad.name), atomic_write(bad):
            pass


def test_csv_text_is_unchanged(append):
    lines = [";id;ID; score", '0;007;"a;""b""";1,50', '1;;"x\r\ny";0,5', '2;""; NA ;1,0']
    done = []
    written = append("\ufeffTitle\n" + "\n".join(lines).replace('2;""', "2;"), progress=done.append)
    assert written == "\ufeffTitle\n" + expected(lines).replace('2;""', "2;")
    assert append("\n".join(lines)) == expected(lines)
    assert done == [1, 2, 3]


def expected(lines):
    return "".join(f"{line};{new}\n" for line, new in zip(lines, ["decision", 1, 0, 1], strict=True))


def test_new_cells_suit_a_spreadsheet(append):
    def compute(rows):
        at = np.array(rows.row_numbers) - 1
        return {"low": np.array([0.5, -1.5])[at], "set": np.array(["=A1", "-1"])[at]}

    assert append("a;score\nx;0,5\ny;1\n", compute=compute).splitlines()[1:] == [
        "x;0,5;0,5;'=A1",
        "y;1;-1,5;-1",
    ]


@pytest.mark.parametrize("out", ["o.csv", "o.tsv", "o.csv.gz", "o.parquet", "o.jsonl"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", 'score,"it\'s ""x"""\n2,a\n0,\n1,7\n'),
        ("in.jsonl", '{"score":2,"it\'s \\"x\\"":"a"}\n{"score":0}\n{"score":1,"it\'s \\"x\\"":7}\n'),
    ],
    ids=["csv", "jsonl"],
)
def test_formats(append, tmp_path, name, content, out):
    append(content, name, out)
    table = as_table(tmp_path / out, "rows")
    assert table.names == ("score", 'it\'s "x"', "decision")
    assert table.matrix(["score", "decision"]).tolist() == [[2, 1], [0, 0], [1, 1]]
    assert table.column('it\'s "x"').levels == ("7", "a")


def test_parquet_types_are_kept(tmp_path):
    rows = pa.table(
        {
            "score": pa.array([0.1, 2], pa.float32()),
            "small": pa.array([1, None], pa.int8()),
            "id": pa.array([2**64 - 1, 0], pa.uint64()),
            "price": pa.array([decimal.Decimal("1.50"), None], pa.decimal128(5, 2)),
            "day": [dt.date(2024, 1, 2), None],
            "time": pa.array([1, 2], pa.timestamp("ns")),
            "tags": [["a"], []],
        }
    )
    pq.write_table(rows, tmp_path / "in.parquet")
    assert append_columns(tmp_path / "in.parquet", tmp_path / "out.parquet", decide) == 2
    assert pq.read_table(tmp_path / "out.parquet") == rows.append_column("decision", [[0, 1]])


def test_row_order_holds_across_row_groups(tmp_path):
    pq.write_table(pa.table({"i": np.arange(700_000)}), tmp_path / "in.parquet", row_group_size=50_000)
    append_columns(tmp_path / "in.parquet", tmp_path / "out.parquet", lambda rows: {"j": rows.numbers("i")})
    written = pq.read_table(tmp_path / "out.parquet")
    assert all(np.array_equal(written[name], np.arange(700_000)) for name in "ij")


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("a,score\n1,1\n1,1\n1,1\n1,\n", "out.csv", "missing value.*row 4,"),
        ("a,score\n", "out.csv", "empty"),
        ("a,score\n1,1\n", "out.xlsx", "Cannot tell the format"),
        ("a,score\n1,1\n", "in.csv", "never overwritten"),
    ],
)
def test_a_refusal_leaves_no_output(append, tmp_path, content, out, message):
    with pytest.raises(InputError, match=message):
        append(content, out=out)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("in.csv", content)]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_not_overwritten_through_a_link(append, tmp_path, link):
    (tmp_path / "in.csv").touch()
    link(tmp_path / "in.csv", tmp_path / "out.csv")
    with pytest.raises(InputError, match="never overwritten"):
        append("a,score\n1,1\n")
