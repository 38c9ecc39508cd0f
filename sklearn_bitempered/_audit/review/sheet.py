"""Choose the rows to recheck next, and list them with their findings, keys, reasons and cells."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..._utils.tables import as_table, column_names, make_unique, take
from ..._utils.validation.frames import as_pandas
from ..._utils.validation.index import Index, as_column, pandas_index, refuse_other_order
from ..validation.tag_layout import apart_from_tag
from .keys import write_keys
from .reasons import describe
from .record import Record

# By default this share of a sheet is drawn at random, for the intervals. Random rows are rarely
# wrong, so a sheet finds about a third fewer errors.
RANDOM_SHARE = 1 / 3
# The models may doubt the wrong class, so early sheets hold suspects of every label: a label's
# n-th suspect has PROBE_BONUS / n added to its probability.
PROBE_BONUS = 4.0
# The audit's opinions of a row. People copy what they are shown, so a workbook hides these.
OPINIONS = ("suggested_label", "error_proba", "is_suspect", "reason")
OURS = ("given_label", *OPINIONS, "position", "row_key", "verified_label")


def next_rows(record: Record, error_proba: np.ndarray, n: int, random_share: float) -> np.ndarray:
    """Return the positions of the rows for the next sheet."""
    rows = np.flatnonzero(record.is_open)
    is_probe = record.answers >= 0
    is_probe[record.drawn] = False
    n_probed = np.bincount(record.labels[is_probe], minlength=len(record.classes))
    suspects = rows[_rank_suspects(error_proba[rows], record.labels[rows], n_probed)]
    n_done = np.count_nonzero(record.is_in_doubt & ~record.is_open & np.isfinite(record.draws))
    at_random = rows[np.argsort(record.draws[rows])]
    return _interleave(suspects, at_random, n, int(n_done), random_share)


def _interleave(
    suspects: np.ndarray, at_random: np.ndarray, n_rows: int, n_done: int, random_share: float
) -> np.ndarray:
    """Take rows from two orders of the same ones, so that any top part of a sheet serves as one.

    The pattern goes on from the `n_done` rows so far, so that short sheets have random rows too.
    """
    queues = iter(suspects), iter(at_random)
    places = n_done + np.arange(min(n_rows, len(suspects)) + 1)
    n_random = np.floor(np.round(places * random_share, 6))  # 49 * (1 / 49) is below 1
    taken: dict[int, None] = {}
    for is_random in np.diff(n_random).astype(int):
        taken[next(row for row in queues[is_random] if row not in taken)] = None
    return np.array(list(taken), np.intp)


def _rank_suspects(error_proba: np.ndarray, labels: np.ndarray, n_probed: np.ndarray) -> np.ndarray:
    """Sort rows by their probability of an error and their label's bonus.

    `n_probed` counts each label's suspects that were answered so far.
    """
    order = np.lexsort((-error_proba, labels))
    labels = labels[order]
    n_ahead = np.arange(len(order)) - np.searchsorted(labels, labels)  # among those of its label
    bonus = PROBE_BONUS / (1 + n_probed[labels] + n_ahead)
    return order[np.argsort(-error_proba[order] - bonus, kind="stable")]


def list_rows(audit: Any, record: Record, rows: np.ndarray) -> pd.DataFrame:
    """Return the audit's findings on the positions `rows`, under the input's index."""
    names = "given_label", "suggested_label", "error_proba", "is_suspect"
    columns = {name: as_column(getattr(audit, name)[rows]) for name in names}
    return pd.DataFrame(columns | {"position": rows}, pandas_index(record.index, rows))


def make_sheet(audit: Any, record: Record, rows: np.ndarray, X: Any) -> pd.DataFrame:
    sheet = list_rows(audit, record, rows)
    sheet.index.names = _apart_from_ours(sheet.index.names)
    if record.cells is not None or record.ids is not None:
        cells = np.uint64(0) if record.cells is None else record.cells[rows // record.width]
        checks = cells, record.hash_columns(), record.hash_labels(record.labels)
        sheet["row_key"] = write_keys(record.keys[rows], *checks)
    sheet["verified_label"] = np.full(len(rows), None)
    if X is None:
        return sheet
    own = _select_rows(X, rows // record.width, record.n_table_rows, record.table_index)
    reasons = [""] * len(rows)
    if record.reasons:
        suggested = np.searchsorted(record.classes, audit.suggested_label[rows])
        reasons = describe(record.reasons, rows, record.labels[rows], suggested, own)
    sheet["reason"] = as_column(np.array(reasons, object))
    names = _apart_from_ours(map(apart_from_tag, own) if record.tags else own)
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
