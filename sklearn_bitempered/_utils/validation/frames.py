"""Take a frame of any library, through narwhals, and give one of pandas."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse


def as_pandas(X: Any) -> Any:
    """Convert a polars, Arrow or Dask frame, or a list of dicts. Anything else is unchanged."""
    if isinstance(X, pd.DataFrame | np.ndarray) or issparse(X):
        return X
    if _are_records(X):
        return pd.DataFrame(X)
    if is_dask_frame(X):
        return X.compute()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return X.to_pandas() if hasattr(X, "column_names") else X  # such as a record batch
    if frame.implementation.is_polars():  # whose own conversion needs pyarrow
        return pd.DataFrame({column.name: _cells(column) for column in frame.iter_columns()})
    table = frame.to_pandas()  # which restores an index that pandas stored
    floats = table.select_dtypes("float").columns
    for name in (name for name in floats if frame.schema[str(name)].is_integer()):
        table[name] = _cells(frame[str(name)])
    return table


def _cells(column: Any) -> Any:
    """Keep what NumPy's types would lose: levels, a zone, and long integers beside a null."""
    dtype = column.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_numpy())
    if dtype == nw.Datetime and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
    if dtype in (nw.List, nw.Array) and dtype.inner.is_float():
        return pd.Series(list(column.to_numpy()), dtype=object)
    if dtype.is_nested() or dtype in (nw.Int128, nw.UInt128):
        return pd.Series(column.to_list(), dtype=object)
    if dtype.is_integer() and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    return column.to_numpy()


def _are_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and all(isinstance(row, Mapping) for row in X)


def from_records(X: Any, estimator: Any) -> Any:
    """Turn a list of dicts into a frame of the named columns that the estimator was fitted on."""
    if not _are_records(X) or (names := getattr(estimator, "feature_names_in_", None)) is None:
        return X
    frame = pd.DataFrame(X)
    return frame[[name for name in names if name in frame]]  # the estimator reports missing ones


def is_dask_frame(X: Any) -> bool:
    return hasattr(type(X), "to_dask_array")
