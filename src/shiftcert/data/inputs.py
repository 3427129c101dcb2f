"""The way in. PyArrow and Narwhals are imported only when a file or a dataframe needs them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shiftcert.data.table import Table, sample_rows, store_arrays
from shiftcert.errors import InputError


def as_table(
    data: Any,
    role: str,
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    max_rows: int | None = None,
    seed: int = 0,
) -> Table:
    """Wrap a dataframe, a dict of arrays, or the file, glob or Parquet folder at a path.

    `role` names the table in messages. An input of more than `max_rows` rows is sampled uniformly, and
    the same seed picks the same rows from any container. A `Table` is returned as it is.
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from shiftcert.data.sources import Source

        table = Source(Path(data), role, encoding, separator, decimal).read(max_rows, seed)
    elif isinstance(data, Mapping):
        stored, length = store_arrays(data, role)
        table = Table(role, stored, range(1, length + 1), length).with_indexes()
    else:
        from shiftcert.data.frames import frame_table

        table = frame_table(data, role)
    if not len(table) or not table.stored:
        where = f" ({table.path})" if table.path else ""
        raise InputError(f"The {role} table{where} is empty: it has no rows.")
    rows = sample_rows(len(table), max_rows, seed)
    return table if rows is None else table.take(rows)
