"""From a path to a DuckDB query over its rows, for each file format."""

import glob
import os
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import numpy as np

from shiftcert.data.categories import canonical, listing
from shiftcert.data.delimited import Layout, find_layout, write_regular_copy
from shiftcert.data.engine import Engine, first_line, identifier, literal
from shiftcert.data.excel import write_sheet_as_csv
from shiftcert.data.names import name_key
from shiftcert.errors import InputError

TEXT = "VARCHAR"
FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
}
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})


@dataclass(frozen=True)
class Source:
    """A query whose columns c0, c1, ... are the file's columns `names`."""

    query: str
    names: list[str]
    layout: Layout | None = None

    @property
    def decimal_marks(self) -> str:
        return self.layout.decimal_marks if self.layout else ""


def suffix_of(path: Path) -> str:
    """The suffix that gives the format: ".csv" for "rows.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def list_files(path: Path, role: str) -> list[Path]:
    """The file itself, the Parquet files under a folder, or the files that fit a glob."""
    if os.path.isdir(path):
        visible = (f for f in path.rglob("*") if not any(p[0] in "._" for p in f.relative_to(path).parts))
        files = [file for file in visible if FORMATS.get(file.suffix.lower()) == "parquet" and file.is_file()]
        problem = "is a folder without Parquet files. For other formats give a glob, such as folder/*.csv"
    else:
        names = [str(path)] if os.path.exists(path) else glob.glob(str(path), recursive=True)
        files = [Path(name) for name in names if os.path.isfile(name)]
        problem = "is a pipe or a device. Save it to a file" if os.path.exists(path) else "does not exist"
    if not files:
        raise InputError(f"The {role} file {str(path)!r} {problem}.")
    if len(files) == 1 and not files[0].stat().st_size:
        raise InputError(f"The {role} file {str(path)!r} is empty.")
    if len({FORMATS.get(suffix_of(file)) for file in files}) > 1:
        raise InputError(
            f"{path} fits files of several formats: {listing([f.name for f in files])}. Narrow it."
        )
    return sorted(files)


def stage(engine: Engine, files: Sequence[Path], encoding: str, load: Callable[[Source], None]) -> Source:
    """Have `load` fill the table `staged` from a query over the files. Errors name the files."""
    kind = FORMATS.get(suffix_of(files[0]))
    try:
        if kind is None:
            layouts = [find_layout(file, encoding) for file in files]
            source = _stage_delimited(engine, files, layouts, encoding, load)
        elif kind == "excel":
            source = _stage_sheets(engine, files, load)
        else:
            load(source := _parquet(engine, files) if kind == "parquet" else _json(engine, files))
        if source.layout:
            _refuse_totals(engine, source.layout, files[-1])
    except (duckdb.Error, OSError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Cannot read {listing(list(map(str, files)), 3)}: {reason}.") from error
    return source


def _refuse_totals(engine: Engine, layout: Layout, file: Path) -> None:
    """A last row is a spreadsheet's totals if it says so, and holds the sum of some column."""
    count = engine.one("SELECT count(*) FROM staged")
    last = engine.db.execute(f"FROM staged WHERE rowid = {count - 1}").fetchone() or ()
    if not any(canonical(cell).rstrip(":") in _TOTALS for cell in last):
        return
    for j in layout.numeric:
        cells = engine.array(
            f"SELECT coalesce(try_cast(replace(c{j}::TEXT, ',', '.') AS DOUBLE), 0) FROM staged"
        )
        above = cells[:-1][np.isfinite(cells[:-1])]
        if np.count_nonzero(above) > 2 and np.isclose(cells[-1], above.sum(), rtol=1e-3):
            raise InputError(
                f"The last row of {file} holds totals, such as the sum of {layout.header[j]!r}. Remove it."
            )


def _stage_sheets(engine: Engine, books: Sequence[Path], load: Callable[[Source], None]) -> Source:
    copies, layouts = [engine.scratch / f"{i}-{book.stem[:100]}.csv" for i, book in enumerate(books)], []
    for book, copy in zip(books, copies, strict=True):
        write_sheet_as_csv(book, copy)
        try:
            layouts.append(find_layout(copy, "utf-8"))
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(book))) from None
    return _stage_delimited(engine, copies, layouts, "utf-8", load)


def _stage_delimited(
    engine: Engine,
    files: Sequence[Path],
    layouts: list[Layout],
    encoding: str,
    load: Callable[[Source], None],
) -> Source:
    """DuckDB reads strict CSV. What it refuses is made regular first, as its lenient mode loses values."""
    if not any(layout.title for layout in layouts):
        try:
            load(source := _delimited(files, layouts, encoding))
            return source
        except (duckdb.InvalidInputException, duckdb.BinderException):
            pass
    copies = [engine.scratch / f"regular{i}.csv" for i in range(len(files))]
    for file, layout, copy in zip(files, layouts, copies, strict=True):
        write_regular_copy(file, encoding, layout, copy)
    load(source := _delimited(copies, layouts, "utf-8"))
    return source


def _paths(files: Sequence[Path]) -> str:
    """Absolute and escaped, so that DuckDB takes none of them for a URL or a glob."""
    return "[" + ", ".join(literal(glob.escape(str(file.absolute()))) for file in files) + "]"


def _compression(file: Path) -> str:
    return literal("gzip" if file.suffix.lower() == ".gz" else "uncompressed")


def _delimited(files: Sequence[Path], layouts: Sequence[Layout], encoding: str) -> Source:
    """Every cell as text. Blank rows are left out, but a lone "" is a missing value."""
    first = layouts[0]
    columns, names = [f"c{j}" for j in range(len(first.header))], list(map(name_key, first.header))
    scans = []
    for file, layout in zip(files, layouts, strict=True):
        own = list(map(name_key, layout.header))
        if own != names and (sorted(own) != sorted(names) or len(set(own)) < len(own)):
            raise InputError(
                f"{file.name} has the columns {listing(layout.header)}, but {files[0].name} has "
                f"{listing(first.header)}. Files that are read together need the same columns."
            )
        order = columns if own == names else [columns[names.index(name)] for name in own]
        scans.append(f"SELECT {', '.join(columns)} FROM {_read_csv(file, layout.separator, order, encoding)}")
    filled = [f"regexp_matches({column}, '[^\\s\\x{{a0}}]')" for column in columns]
    keep = " OR ".join(filled) if len(columns) > 1 else f"{filled[0]} OR c0 = ''"
    marks = "".join(mark for mark in ".," if any(mark in layout.decimal_marks for layout in layouts))
    query = f"FROM ({' UNION ALL '.join(scans)}) WHERE {keep}"
    return Source(query, first.header, replace(first, decimal_marks=marks))


def _read_csv(file: Path, separator: str, columns: Sequence[str], encoding: str) -> str:
    types = ", ".join(f"{column}: {literal(TEXT)}" for column in columns)
    return (
        f"read_csv({_paths([file])}, columns = {{{types}}}, delim = {literal(separator)}, "
        f"encoding = {literal(encoding)}, compression = {_compression(file)}, buffer_size = {2**23}, "
        "auto_detect = false, header = true, strict_mode = true, hive_partitioning = false, "
        "quote = '\"', escape = '\"', allow_quoted_nulls = false)"
    )


def _parquet(engine: Engine, files: Sequence[Path]) -> Source:
    """Folders such as country=FR hold a column when they lie between the files."""
    partitioned = len(files) > 1 and all("=" in file.parent.name for file in files)
    options = f"union_by_name = true, hive_partitioning = {partitioned}"
    return _renamed(engine, f"read_parquet({_paths(files)}, {options})")


def _json(engine: Engine, files: Sequence[Path]) -> Source:
    """Types come from all rows. Strings stay strings, where DuckDB would guess at a date's format."""
    where = f"{_paths(files)}, hive_partitioning = false, compression = {_compression(files[0])}"
    kinds = engine.describe(
        f"FROM read_json({where}, records = true, sample_size = -1, union_by_name = true, "
        "map_inference_threshold = -1, field_appearance_threshold = 0)"
    )
    if any(re.search(r"_\d+$", name) for name in kinds):  # DuckDB renames the second of "id" and "ID" so.
        keys = engine.array(f"SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects({where})")
        if twins := sorted(set(keys) - set(kinds)):
            raise InputError(
                f"In {files[0]}, the key {twins[0]!r} differs from another only in case. Rename one of them."
            )
    columns = ", ".join(
        f"{identifier(name)}: {literal(TEXT if kind.startswith(('DATE', 'TIME', 'UUID')) else kind)}"
        for name, kind in kinds.items()
    )
    return _renamed(engine, f"read_json({where}, records = true, columns = {{{columns}}})")


def _renamed(engine: Engine, scan: str) -> Source:
    names = list(engine.describe(f"FROM {scan}"))
    return Source(f"FROM {scan} AS file({', '.join(f'c{j}' for j in range(len(names)))})", names)
