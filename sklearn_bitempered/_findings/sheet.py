"""Make a sheet of rows to recheck: the findings, the keys, the reasons and the rows' cells."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._tables.frames import as_table, column_names, make_unique, take
from .._validation.frames import as_pandas
from .._validation.index import Index, as_column, pandas_index, refuse_other_order
from .._validation.tags import apart_from_tag
from .reasons import describe
from .record import Record

# The audit's verdicts on a row. People copy what they are shown, so a workbook hides these.
OPINIONS = ("suggested_label", "error_proba", "is_suspect", "reason")
OURS = ("given_label", *OPINIONS, "position", "row_key", "verified_label")


def list_rows(audit: Any, record: Record, rows: np.ndarray) -> pd.DataFrame:
    """Return the audit's findings on the positions `rows`, under the input's index."""
    names = "given_label", "suggested_label", "error_proba", "is_suspect"
    columns = {name: as_column(getattr(audit, name)[rows]) for name in names}
    return pd.DataFrame(columns | {"position": rows}, pandas_index(record.index, rows))


def make_sheet(audit: Any, record: Record, rows: np.ndarray, X: Any) -> pd.DataFrame:
    sheet = list_rows(audit, record, rows)
    sheet.index.names = _apart_from_ours(sheet.index.names)
    if record.digests is not None:
        near = record.rows_with(record.digests[rows])
        sheet["row_key"] = record.keys(near).texts(np.searchsorted(near, rows))
    sheet["verified_label"] = np.full(len(rows), None)
    if X is None:
        return sheet
    if tags := record.tags:
        own = _select_rows(X, rows // len(tags.names), tags.n_rows, tags.row_index)
    else:
        own = _select_rows(X, rows, len(record.labels), record.index)
    reasons = [""] * len(rows)
    if record.reasons:
        suggested = np.searchsorted(record.classes, audit.suggested_label[rows])
        reasons = describe(record.reasons, rows, record.labels[rows], suggested, own)
    sheet["reason"] = as_column(np.array(reasons, object))
    names = _apart_from_ours(map(apart_from_tag, own) if tags else own)
    own = own.reset_index(drop=True).set_axis(make_unique(names), axis=1)
    return pd.concat([sheet.reset_index(drop=True), own], axis=1).set_axis(sheet.index)


def _select_rows(X: Any, rows: np.ndarray, n_rows: int, index: Index) -> pd.DataFrame:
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


def _apart_from_ours(names: Iterable[Any]) -> list[Any]:
    """Add " (table)" to names that `update`, ignoring case and spaces, would take for OURS."""
    return [f"{n} (table)" if str(n).strip().casefold() in OURS else n for n in names]
