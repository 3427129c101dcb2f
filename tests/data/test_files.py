"""Files as users save them give the clean file's values, or a message that names the cause."""

import gzip
import sys

import numpy as np
import openpyxl
import polars as pl
import pytest

from shiftcert.data import as_table
from shiftcert.errors import InputError

CLEAN = "name,rate,score\n#1,4.956,0.25\nZoë €,1.405,0.5\nb,,0.75\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "decimal commas": EUROPEAN,
    "pipes": CLEAN.replace(",", "|"),
    "byte order mark": '\ufeff"name"' + CLEAN[4:],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "separator rows": CLEAN.replace("\n", "\n,,\n"),
    "uneven separator rows": CLEAN.replace("\n", "\n,\n,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "title": 'Scores, 5" disks\n\n' + CLEAN,
    "padded title": "Scores;;\nExported;today;\n;;\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "markers": CLEAN.replace("b,,", "b,N/A,"),
    "full-width digits": CLEAN.replace("4.956", "４．９５６"),
    "percentages": CLEAN.replace("0.25", "25%"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return as_table(tmp_path / name, "source", **options)

    return read


def assert_clean(table):
    assert table.names == ("name", "rate", "score")
    assert table.categories("name").spellings == ("#1", "b", "Zoë €")
    np.testing.assert_array_equal(table.column("rate"), [4.956, 1.405, np.nan])
    assert table.numbers("score").tolist() == [0.25, 0.5, 0.75]


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants(read, variant):
    assert_clean(read(VARIANTS[variant]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(read, encoding):
    assert_clean(read(CLEAN.encode(encoding), encoding=encoding))
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))


def test_a_category_may_be_named_total(read):
    assert len(read("brand,litres\nTotal,1\nShell,2\nAgip,4\nTotal,5\n")) == 4


LONG = "a,b\n" + "1,2\n" * 5000


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (LONG + "3\n4,5\n", "a.csv", "Line 5002 has 1 values"),
        (LONG + "3,4,5\n", "a.csv", "Line 5002 has 3 values"),
        (LONG + "3,4,,5\n", "a.csv", "Line 5002 has 4 values"),
        ("a,b,c\n1\n1,2,3\n1,2,3\n", "a.csv", "Line 2 "),
        (LONG + '3,"4\n5,6\n', "a.csv", "quote.*line 5002"),
        (LONG.encode() + b"\xe9,1\n", "a.csv", "--encoding"),
        (gzip.compress(LONG.encode())[:-20], "a.csv.gz", "end of GZIP stream|end-of-stream"),
        (gzip.compress(CLEAN.encode())[:-20], "a.csv.gz", "cut short"),
        ("a,b\nx,1\ny,\nz,2\nx,4\nTotal,7\n", "a.csv", "last row says 'Total'. If it holds totals"),
        ("a,Total\nx,1\ny,3\nTotal,2\n", "a.csv", "holds totals"),
        ("a,,,,b\n1,2,3,4,5\n", "a.csv", "no header"),
        ("a;b\nx;0,5\ny;1\nz;2\nSUM:;3,5\n;\n", "a.csv", "holds totals"),
        ("1,2\n3,4\n", "a.csv", "no header"),
        ("a,a\n3,4\n", "a.csv", "two columns named 'a'"),
        ("a,b\n", "a.csv", "empty"),
        ("\n\n", "a.csv", "empty"),
        ("", "a.jsonl", "empty"),
        ('{"a": 1}\n{"a": \n{"a": 3}\n', "a.jsonl", "Malformed JSON"),
        ('a,"b\n1,x\n2,5"\n3,y\n', "a.csv", "quote.*in the header"),
        (LONG, "a.parquet", "Cannot read"),
        (LONG, "a.xlsx", "workbook"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "bytes",
)
def test_broken_files(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1,234;0,5\n", [1.234]),
        ("x;y\n1.234;0,5\n", [1234]),
        ('x,y\n"1,234",0.5\n', [1234]),
        ("x;y\n1.234;1\n", [1.234]),
        ("x;y\n1.234,5;1\n1 000;1\n", [1234.5, 1000]),
        ("x,\n0.5,a note\n0.25,another\n", [0.5, 0.25]),
        ("x;y\n-$3;1\n$-1,000.5;1\n2 €;1\n5 %;1\n-inf;1\n", [-3, -1000.5, 2, 0.05, -np.inf]),
        ("x\nPT90S\n-PT0.5S\nP0D\nP-1DT23H0M0S\n", [90, -0.5, 0, -3600]),
        ("x\n00:01:30\n2 days 00:00:01\n-00:00:02\n-1 day -01:00:00\n", [90, 172801, -2, -90000]),
        ("x\n0,5\n\n0,25\n", [0.5, 0.25]),
        ('x\n1\n""\n2\n', [1, np.nan, 2]),
        (",x\n0,0.5\n1,0.25\n", [0.5, 0.25]),
        ("x,y\n13/01/1970,1\n02/01/1970,1\n", [12 * 86400, 86400]),
        ("x,y\n1/13/1970 00:01,1\n1/2/1970 00:00,1\n", [12 * 86400 + 60, 86400]),
    ],
)
def test_numerals_and_dates(read, content, expected):
    np.testing.assert_array_equal(read(content).column("x"), expected)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("x;y\n7;1\n1,234;1\n", "a.csv", "'1,234' in row 2, which is ambiguous.*1234.*1.234"),
        ("x;y;z\n1.234;0,5;0.5\n", "a.csv", "'1.234' in row 1, which is ambiguous"),
        ("x,y\n01/02/2024,1\n", "a.csv", "'01/02/2024' in row 1.*YYYY-MM-DD"),
        ('{"x": "01-02-2024"}\n', "a.jsonl", "'01-02-2024' in row 1.*YYYY-MM-DD"),
    ],
)
def test_ambiguous_values_matter_only_when_read(read, content, name, message):
    table = read(content, name)
    with pytest.raises(InputError, match=message):
        table.column("x")


@pytest.mark.parametrize("units", ["kg,", "kg,probability"])
def test_a_row_of_units_is_named(read, units):
    with pytest.raises(InputError, match=r"row 1,.*holds units"):
        read(f"x,score\n{units}\n1,0.5\n").numbers("score")


def test_times_of_day_and_codes_are_no_durations(read):
    table = read("at,country\n09:30:00,PT\n10:00:00,P\n")
    assert [table.column(name).levels for name in table.names] == [("09:30:00", "10:00:00"), ("p", "pt")]


def test_names_that_look_like_numbers_stay_apart(read):
    table = read("a;b;c;d;e\n1_2;5%;1,0;NA;0,5\n12;5;1;NA;0,5\n")
    assert [table.categories(name).levels for name in "abcd"] == [("12", "1_2"), ("5", "5%"), ("1",), ("na",)]


def test_late_keys_and_types_in_json_lines(read):
    table = read('{"a": 1}\n' * 30_000 + '{"a": "2.5", "b\\"": 1}\n', "a.jsonl")
    assert (table.numbers("a")[-1], table.column('b"')[-1]) == (2.5, 1)


def test_class_columns_in_json_lines(read):
    assert read('{"p": 0, "p_1": 0.5}\n', "a.jsonl").numbers("p_1") == [0.5]


def test_partition_folders_are_columns(tmp_path):
    pl.DataFrame({"x": [1, 2], "city": ["a", "b"]}).write_parquet(tmp_path / "rows", partition_by="city")
    assert as_table(tmp_path / "rows", "target").categories("city").levels == ("a", "b")


def test_text_cells_and_number_cells_in_one_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [["text", "number", "score"], ["2.029", 2.029, "0,5"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = as_table(tmp_path / "a.xlsx", "source")
    assert table.matrix(table.names).tolist() == [[2029, 2.029, 0.5]]


def test_workbooks(tmp_path, monkeypatch):
    path, book = tmp_path / "a.xlsx", openpyxl.Workbook()
    book.active.append(["A note"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], ["name", "rate", "score"], ["#1", 4.956, "0,25"], ["Zoë €", 1.405, "0,5"]]:
        sheet.append(row)
    sheet.append(["b", None, "0,75"])
    book.save(path)
    assert_clean(as_table(path, "source"))
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="'Data', 'Data Copy'"):
        as_table(path, "source")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r'pip install "\.\[xlsx\]"'):
        as_table(path, "source")
