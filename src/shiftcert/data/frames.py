"""Columns of pandas, Polars and Arrow tables, through Narwhals."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shiftcert.data.categories import Text, as_text, cell_text
from shiftcert.data.columns import Stored
from shiftcert.data.names import clean_names
from shiftcert.data.table import Table
from shiftcert.errors import InputError


def frame_table(data: Any, role: str) -> Table:
    """Wrap a dataframe, and collect it if it is lazy."""
    if nw.dependencies.is_pandas_dataframe(data):  # Pandas cannot pick rows in another machine's byte order.
        swapped = {
            n: t.newbyteorder() for n, t in data.dtypes.items() if isinstance(t, np.dtype) and not t.isnative
        }
        data = data.astype(swapped) if swapped else data
    try:
        frame: Any = nw.from_native(data, pass_through=True)
        if not isinstance(frame, nw.DataFrame | nw.LazyFrame) and hasattr(data, "schema"):
            frame = nw.from_arrow(data, backend="pyarrow")
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The {role} table repeats a column name. Rename one. {error}") from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            f"The {role} table has type {type(data).__name__}. "
            'Give a pandas, Polars or Arrow table, a path, or a dict of arrays such as {"score": scores}.'
        )
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    stored = dict(zip(clean_names(frame.columns, role), map(Stored, frame.iter_columns()), strict=True))
    metadata = frame.to_native().schema.pandas_metadata if frame.implementation.is_pyarrow() else None
    table = Table(role, stored, range(1, len(frame) + 1), len(frame)).with_indexes(metadata)
    if table.indexes:  # They go last, so that a column has the same position in `names` and in the frame.
        frame = frame[:, [list(stored).index(name) for name in (*table.names, *table.indexes)]]
    return replace(table, frame=Stored(frame))


def series_values(series: nw.Series[Any]) -> NDArray[Any] | Text:
    """Numbers and times as an array, without a copy where possible, and all else as text."""
    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):  # Floats would round long ids.
        return series.to_numpy()
    if series.implementation.is_pandas_like() and dtype not in (nw.Datetime, nw.Duration, nw.Boolean):
        if dtype.is_nested():
            raise TypeError("nested values")
        codes, distinct = series.to_native().factorize()
        values = list(map(cell_text, distinct.tolist()))
        return Text(codes + 1, ["", *values]) if (codes < 0).any() else Text(codes, values)
    if dtype == nw.Object:
        return as_text(np.fromiter(series.to_list(), object))
    from shiftcert.data.arrow import arrow_values

    series = series.cast(nw.String) if dtype.is_integer() else series  # Arrow lacks Polars' widest ones.
    return arrow_values(series.to_frame().to_arrow().column(0))
