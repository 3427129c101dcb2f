"""The ways in and out. DuckDB and Narwhals are imported only when a file or a dataframe needs them."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

from shiftcert.data.columns import Stored
from shiftcert.data.names import clean_names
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
    if max_rows is not None and max_rows < 1:
        raise InputError(f"max_rows is {max_rows}, but must be at least 1.")
    if isinstance(data, str | os.PathLike):
        from shiftcert.data.reading import read_table

        table = read_table(data, role, encoding, max_rows, seed)
    else:
        table = _from_arrays(data, role) if isinstance(data, Mapping) else _from_frame(data, role)
    if not len(table) or not table.names:
        raise InputError(
            f"The {role} table{f' ({table.path})' if table.path else ''} is empty: it has no rows."
        )
    rows = sample_rows(len(table), max_rows, seed)
    return table if rows is None else table.take(rows)


def append_columns(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    compute: Callable[[Table], Mapping[str, NDArray[Any]]],
    *,
    encoding: str = "utf-8",
    progress: Callable[[int], None] | None = None,
) -> int:
    """Write the rows at `path` to `out` as they were, with the columns that `compute` makes from each batch.

    A batch can be read only while `compute` runs. `progress` is given the number of rows done so far.
    `out` is written whole or not at all, in the format of its suffix. Returns the number of rows.
    """
    from shiftcert.data.appending import write_with_columns

    return write_with_columns(path, out, compute, encoding, progress)


def _from_arrays(arrays: Mapping[Any, Any], role: str) -> Table:
    stored, length = store_arrays(arrays, role)
    return Table(role, stored, range(1, length + 1), length)


def _from_frame(data: object, role: str) -> Table:
    from shiftcert.data.frames import eager_frame

    frame = eager_frame(data, role)
    stored = dict(zip(clean_names(frame.columns, role), map(Stored, frame.iter_columns()), strict=True))
    return Table(role, stored, range(1, len(frame) + 1), len(frame), frame=Stored(frame))
