"""Write a file again with new columns, batch by batch."""

import csv
import io
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from shiftcert.data.atomic import atomic_write
from shiftcert.data.columns import Stored
from shiftcert.data.engine import Engine, first_line, identifier, literal, open_engine
from shiftcert.data.names import clean_names, name_key
from shiftcert.data.sources import Source, list_files, stage, suffix_of
from shiftcert.data.table import Table
from shiftcert.errors import InputError

Compute = Callable[[Table], Mapping[str, NDArray[Any]]]

BATCH_CELLS = 4_000_000
_FORMULA = r"^\s*([=@]|[+-].*[^\d.\s])"
_WRITERS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "json",
    ".ndjson": "json",
}


def write_with_columns(
    name: str | os.PathLike[str],
    out_name: str | os.PathLike[str],
    compute: Compute,
    encoding: str,
    progress: Callable[[int], None] | None,
) -> int:
    path, out = Path(os.path.expanduser(name)), Path(os.path.expanduser(out_name))
    files = list_files(path, "rows")
    _check_output(out, files)

    def load(source: Source) -> None:
        # Past this limit, DuckDB keeps the rows on disk. A Parquet writer holds a row group of each column.
        engine.db.execute(f"SET memory_limit = '{384 + 4 * len(source.names)}MB'")
        engine.db.execute(f"CREATE TABLE staged AS {source.query}")

    with atomic_write(out) as temporary, open_engine() as engine:
        source = stage(engine, files, encoding, load)
        total = engine.one("SELECT count(*) FROM staged")
        if not total:
            raise InputError(f"The rows table ({path}) is empty: it has no rows.")
        size = max(1, BATCH_CELLS // max(len(source.names), 8))
        added: list[str] = []
        try:
            for start in range(0, total, size):
                rows = range(start, min(start + size, total))
                added = _store(engine, source, compute(_batch(engine, source, path, rows)), rows, added)
                if progress:
                    progress(rows.stop)
            engine.db.execute(_copy_statement(engine, source, files[0], added, out, temporary))
        except duckdb.Error as error:
            raise InputError(f"Cannot write {out}: {first_line(error)}.") from error
    return total


def _check_output(out: Path, files: list[Path]) -> None:
    if suffix_of(out) not in _WRITERS or (
        out.suffix.lower() == ".gz" and _WRITERS[suffix_of(out)] == "parquet"
    ):
        raise InputError(
            f"Cannot tell the format of {out}. End its name with .csv, .tsv, .parquet or .jsonl."
        )
    if os.path.exists(out) and any(out.samefile(file) for file in files):
        raise InputError(
            f"The output {out} is the input file, which is never overwritten. Choose another name."
        )


def _batch(engine: Engine, source: Source, path: Path, rows: range) -> Table:
    """A table that fetches only the columns that are read."""
    relation = f"staged WHERE rowid BETWEEN {rows.start} AND {rows.stop - 1}"
    marks = source.decimal_marks
    stored = {
        name: Stored(partial(engine.column, column, kind, relation, marks))
        for name, (column, kind) in zip(
            clean_names(source.names, "rows"), engine.describe("staged").items(), strict=True
        )
    }
    return Table("rows", stored, range(rows.start + 1, rows.stop + 1), len(rows), path, decimal_marks=marks)


def _store(
    engine: Engine, source: Source, columns: Mapping[str, NDArray[Any]], rows: range, names: list[str]
) -> list[str]:
    """Add a batch of new values to the table `added`, and return their names."""
    taken = {name_key(name): name for name in source.names}
    for name, values in columns.items():
        if name_key(name) in taken:
            raise InputError(
                f"The rows already have a column {taken[name_key(name)]!r}, which would be lost under the "
                f"new column {name!r}. Rename or drop it first."
            )
        if np.shape(values) != (len(rows),) or list(columns) != (names or list(columns)):
            raise ValueError("compute must return the same columns for each batch, with one value a row.")
    arrays = {f"n{j}": np.ascontiguousarray(values) for j, values in enumerate(columns.values())}
    texts = {name for name, values in arrays.items() if values.dtype.kind in "UO"}
    engine.db.register("batch", {n: v.astype(object) if n in texts else v for n, v in arrays.items()})
    selected = ", ".join(f"{name}::VARCHAR AS {name}" if name in texts else name for name in arrays)
    engine.db.execute(
        f"{'INSERT INTO added' if names else 'CREATE TABLE added AS'} SELECT {selected} FROM batch"
    )
    return list(columns)


def _copy_statement(
    engine: Engine, source: Source, original: Path, added: list[str], out: Path, temporary: Path
) -> str:
    writer = _WRITERS[suffix_of(out)]
    old, new = engine.describe("staged"), engine.describe("added")
    options = f"FORMAT {writer}, USE_TMP_FILE false"
    if writer != "parquet":
        options += f", COMPRESSION {'gzip' if out.suffix.lower() == '.gz' else 'uncompressed'}"
    if writer == "csv":
        separator = _separator(source, original, out)
        kept = [f"{column} ->> '$'" if kind == "JSON" else column for column, kind in old.items()]
        columns = [*kept, *(_as_cell(column, kind, source) for column, kind in new.items())]
        head = _head(source, added, separator)
        options += f", DELIMITER {literal(separator)}, HEADER false, PREFIX {literal(head)}, SUFFIX '\n'"
    else:
        names = [
            written or name
            for written, name in zip(source.names, clean_names(source.names, "rows"), strict=True)
        ]
        columns = [
            f"{c} AS {identifier(name)}" for c, name in zip([*old, *new], [*names, *added], strict=True)
        ]
    query = f"SELECT {', '.join(columns)} FROM staged POSITIONAL JOIN added"
    return f"COPY ({query}) TO {literal(temporary)} ({options})"


def _separator(source: Source, original: Path, out: Path) -> str:
    if suffix_of(out) == ".tsv":
        return "\t"
    layout = source.layout
    if layout is None or suffix_of(original) == ".tsv":
        return ","
    return layout.separator if len(layout.header) > 1 else ";" if layout.decimal_marks == "," else ","


def _head(source: Source, added: list[str], separator: str) -> str:
    """The title and the header as they were. DuckDB's own header would rename blank and look-alike names."""
    layout, head = source.layout, io.StringIO()
    head.write("\ufeff" if layout and layout.byte_order_mark else "")
    rows = [*(layout.title if layout else []), [*source.names, *added]]
    csv.writer(head, delimiter=separator, lineterminator="\n").writerows(rows)
    return head.getvalue()


def _as_cell(column: str, kind: str, source: Source) -> str:
    """New numbers follow the file's decimal mark, and new text never becomes a spreadsheet formula."""
    if kind in ("FLOAT", "DOUBLE") and source.decimal_marks == ",":
        return f"replace({column}::VARCHAR, '.', ',')"
    if kind == "VARCHAR":
        return f"if(regexp_matches({column}, {literal(_FORMULA)}), concat(chr(39), {column}), {column})"
    return column
