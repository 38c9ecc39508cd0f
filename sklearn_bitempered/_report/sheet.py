"""Put the rows' own columns on a sheet of rows to recheck."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._tables.frames import as_table, column_names, make_unique, take
from .._validation.features import as_pandas
from .._validation.index import Index, refuse_other_order

# The audit's verdicts on a row. People copy what they are shown, so a workbook hides these.
OPINIONS = ("suggested_label", "error_proba", "is_suspect", "reason")
OURS = ("given_label", *OPINIONS, "position", "verified_label")


def select_rows(X: Any, rows: np.ndarray, n_rows: int, index: Index) -> pd.DataFrame:
    """Return the `rows` of an audit's table of `n_rows`, with unique strings as column names."""
    X = as_pandas(X)
    if index[0]:
        refuse_other_order(X, index, "X")
    if not hasattr(X, "columns") and not issparse(X) and np.ndim(np.asarray(X[:1], object)) == 1:
        X = pd.DataFrame({getattr(X, "name", None) or "text": np.asarray(X, object)})
    table, labels = as_table(X)
    if table.shape[0] != n_rows:
        raise ValueError(
            f"X has {table.shape[0]:,} rows, but the audit has {n_rows:,}. Pass the table that was "
            "audited, whole and in the same order. It may have other columns."
        )
    part = take(table, rows)
    frame = pd.DataFrame(part.toarray() if issparse(part) else part)
    return frame.set_axis(column_names(labels or range(frame.shape[1])), axis=1)


def join_columns(sheet: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """Add the rows' `own` columns to the right of the sheet's."""
    own = own.set_axis(make_unique(apart_from_ours(own.columns)), axis=1)
    joined = pd.concat([part.reset_index(drop=True) for part in (sheet, own)], axis=1)
    return joined.set_axis(sheet.index)


def apart_from_ours(names: Iterable[Any]) -> list[Any]:
    """Add " (table)" to names that `update`, ignoring case and spaces, would take for OURS."""
    return [f"{n} (table)" if str(n).strip().casefold() in OURS else n for n in names]
