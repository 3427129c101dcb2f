"""Columns of pandas, Polars and Arrow tables, through Narwhals."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shiftcert.data.categories import Text, as_text, cell_text
from shiftcert.errors import InputError


def eager_frame(data: Any, role: str) -> nw.DataFrame[Any]:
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
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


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

    return arrow_values(series.to_frame().to_arrow().column(0))
