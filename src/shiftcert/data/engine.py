"""A private DuckDB database, and the columns of its table `staged` as arrays."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from shiftcert.data.categories import Text

_INTEGERS = {f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")


@dataclass(frozen=True)
class Engine:
    db: duckdb.DuckDBPyConnection
    scratch: Path

    def one(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]

    def array(self, query: str) -> NDArray[Any]:
        (values,) = self.db.execute(query).fetchnumpy().values()
        return np.asanyarray(values)

    def describe(self, query: str) -> dict[str, str]:
        """Name → type of each column."""
        return {row[0]: row[1] for row in self.db.execute(f"DESCRIBE {query}").fetchall()}

    def column(self, name: str, kind: str, rows: str, decimal_marks: str) -> NDArray[Any] | Text:
        """The column `name`, of DuckDB's type `kind`, from the relation `rows`."""
        if kind in ("FLOAT", "DOUBLE"):
            return self.array(f"SELECT coalesce({name}, 'nan'::{kind}) FROM {rows}")
        if kind.startswith(("DATE", "TIMESTAMP", "INTERVAL")):
            times = self.array(f"SELECT {name} FROM {rows}")
            return np.ma.filled(times, np.array("NaT", times.dtype).flat[0])
        if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
            return np.ma.getdata(self.array(f"SELECT {name} FROM {rows}"))
        if kind in _INTEGERS or kind == "BOOLEAN":
            values = self.array(f"SELECT {name} FROM {rows}")
            if not np.ma.is_masked(values):
                return np.ma.getdata(values)
        text = f"({name} ->> '$')" if kind == "JSON" else f"{name}::VARCHAR"
        with suppress(duckdb.ConversionException, duckdb.InvalidInputException):
            values = self.array(f"SELECT {as_double(text, decimal_marks)} FROM {rows}")
            if not np.isnan(values).all():  # "NA" alone may be a name.
                return values
        return self._factorise(f"coalesce({text}, '')", rows)

    def _factorise(self, text: str, rows: str) -> Text:
        self.db.execute(
            f"CREATE OR REPLACE TYPE levels AS ENUM (SELECT DISTINCT {text} FROM {rows} ORDER BY 1)"
        )
        codes = self.array(f"SELECT enum_code({text}::levels)::INTEGER FROM {rows}")
        return Text(codes, self.one("SELECT enum_range(NULL::levels)"))


def as_double(text: str, decimal_marks: str) -> str:
    """SQL that reads plain numerals exactly, and fails on all else, which `parsing` then reads."""
    plain = f"replace({text}, '.', '?')" if "," in decimal_marks else text
    if decimal_marks == ",":
        plain = f"replace({plain}, ',', '.')"
    return (
        f"CASE WHEN coalesce({text}, '') IN ('', 'NA') THEN 'nan'::DOUBLE "
        f"WHEN contains({text}, '_') OR (strlen({text}) > 3 AND abs({plain}::DOUBLE) >= {2**53}) "
        f"THEN error('not a plain numeral') ELSE {plain}::DOUBLE END"
    )


@contextmanager
def open_engine() -> Iterator[Engine]:
    """A database of its own for each call. It loads no extension, so it never uses the network."""
    with TemporaryDirectory(prefix="shiftcert-") as scratch:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": scratch,
            "threads": min(os.cpu_count() or 1, 4),  # Each thread holds its own buffers.
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            try:
                yield Engine(db, Path(scratch))
            except RuntimeError as error:  # How DuckDB reports Ctrl-C.
                if str(error) == "Query interrupted":
                    db.interrupt()
                    raise KeyboardInterrupt from None
                raise
