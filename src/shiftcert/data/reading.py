"""Read a file, or a uniform sample of its rows, into a table."""

import os
from contextlib import suppress
from pathlib import Path

import duckdb

from shiftcert.data.columns import Stored
from shiftcert.data.engine import Engine, as_double, open_engine
from shiftcert.data.names import clean_names
from shiftcert.data.sources import Source, list_files, stage
from shiftcert.data.table import Table, sample_rows


def read_table(
    name: str | os.PathLike[str], role: str, encoding: str, max_rows: int | None, seed: int
) -> Table:
    path = Path(os.path.expanduser(name))
    files = list_files(path, role)
    total, sample = 0, None

    def load(source: Source) -> None:
        nonlocal total, sample
        query = source.query
        if max_rows is not None:
            total = engine.one(f"SELECT count(*) FROM ({query})")
            if (sample := sample_rows(total, max_rows, seed)) is not None:
                engine.db.register("chosen", {"i": sample})
                query = (
                    f"SELECT * EXCLUDE (i) FROM (SELECT row_number() OVER () - 1 AS i, * FROM ({query})) "
                    "WHERE i IN (FROM chosen) ORDER BY i"
                )
        _create_staged(engine, source, query)

    with open_engine() as engine:
        source = stage(engine, files, encoding, load)
        length = engine.one("SELECT count(*) FROM staged")
        stored = _columns(engine, source, role) if length else {}
    numbers = range(1, length + 1) if sample is None else sample + 1
    return Table(role, stored, numbers, total or length, path, decimal_marks=source.decimal_marks)


def _create_staged(engine: Engine, source: Source, query: str) -> None:
    """Text columns that start with plain numerals are converted on the way in, which saves their memory."""
    if source.layout and source.layout.numeric:
        casts = ", ".join(
            f"{as_double(f'c{j}', source.decimal_marks)} AS c{j}" for j in source.layout.numeric
        )
        with suppress(duckdb.ConversionException, duckdb.InvalidInputException):
            engine.db.execute(f"CREATE TABLE staged AS SELECT * REPLACE ({casts}) FROM ({query})")
            return
    engine.db.execute(f"CREATE TABLE staged AS {query}")


def _columns(engine: Engine, source: Source, role: str) -> dict[str, Stored]:
    """All columns but those with neither a name nor a value, which a separator at the line's end makes."""
    stored = {}
    kinds = engine.describe("staged").items()
    for written, name, (column, kind) in zip(
        source.names, clean_names(source.names, role), kinds, strict=True
    ):
        if written.strip() or engine.one(f"SELECT bool_or(trim({column}::VARCHAR) <> '') FROM staged"):
            stored[name] = Stored(engine.column(column, kind, "staged", source.decimal_marks))
    return stored
