"""Columns of pandas, Polars and Arrow tables, through Narwhals."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shiftcert.data.categories import Text, as_text
from shiftcert.errors import InputError


def eager_frame(data: object, role: str) -> nw.DataFrame[Any]:
    """Wrap a dataframe, and collect it if it is lazy."""
    try:
        frame: Any = nw.from_native(data, pass_through=True)
        if not isinstance(frame, nw.DataFrame | nw.LazyFrame) and hasattr(data, "schema"):
            frame = nw.from_arrow(data, backend="pyarrow")
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The {role} table repeats a column name. Rename or drop one. {error}") from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            f"The {role} table has type {type(data).__name__}. "
            'Give a pandas, Polars or Arrow table, a path, or a dict of arrays such as {"score": scores}.'
        )
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def series_values(series: nw.Series[Any]) -> NDArray[Any] | Text:
    """Numbers and times as an array, without a copy where possible, and all else as text."""
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError("nested values")
    if dtype.is_integer() and series.null_count():
        return _factorise(series)  # Floats would round long ids.
    if dtype.is_numeric() and dtype != nw.Decimal:
        return series.to_numpy()
    if dtype == nw.Boolean and not series.null_count():
        return series.to_numpy().astype(bool, copy=False)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Duration) and (times := series.to_numpy()).dtype.kind in "mM":
        return times
    return _factorise(series)


def _factorise(series: nw.Series[Any]) -> Text:
    """Let the library that holds the column find its distinct values. Narwhals has no call for this."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        codes, distinct = native.factorize()
        return _with_gaps(codes, distinct.tolist())
    if series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return as_text(np.array(series.to_list(), dtype=object))
    native = series.cast(nw.String).to_native()
    if series.implementation.is_polars():
        distinct = native.drop_nulls().unique(maintain_order=True)
        codes = native.cast(nw.get_native_namespace(series).Enum(distinct)).to_physical().cast(int)
        return _with_gaps(codes.fill_null(-1).to_numpy(), distinct.to_list())
    encoded = native.combine_chunks().dictionary_encode()
    return _with_gaps(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())


def _with_gaps(codes: NDArray[Any], distinct: list[object]) -> Text:
    values = list(map(str, distinct))
    return Text(codes + 1, ["", *values]) if (codes < 0).any() else Text(codes, values)
