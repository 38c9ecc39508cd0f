"""Detect when a column's centre or scale drifts between the batches of `partial_fit`."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._utils.data.rows import Rows
from .columns import Columns
from .outliers import Bounds
from .stream_state import StreamState, Window

# Drift is tested on windows of at least this many rows, so that a few outliers decide nothing. The
# first window sets the columns' centres and scales (`Columns.step_scale`).
WINDOW_ROWS = 100
# A column has grown if FAR_SHARE of a window lies over FAR_DISTANCE scales from its centre. Without
# drift, at most 3% can, by Chebyshev's inequality.
FAR_SHARE, FAR_DISTANCE = 0.15, 6
# It has shrunk if its spread falls by this factor, but not to 0, as a rare level's often does.
SHRINK_FACTOR = 20
# A column that has grown or shrunk is "off". That counts as drift once it has lasted
# LASTING_WINDOWS, and also either LASTING_SHARE of the rows seen or LASTING_ROWS. Anything shorter
# is taken for a temporary fault in the data.
LASTING_WINDOWS, LASTING_SHARE, LASTING_ROWS = 3, 0.2, 3000
# Cells are clipped this many scales from the centre. One beyond it can spoil Adam's moments for
# thousands of steps.
CLIP_DISTANCE = 50


def follow_columns(
    stream: StreamState, latest: Columns, n_far: np.ndarray, n_rows: int, rows_seen: int
) -> np.ndarray:
    """Update the centres and spreads in `stream`, and return a mask of the columns that drifted.

    `latest` and `n_far`, from `count_far_cells`, describe a batch of `n_rows` rows. `stream` also
    keeps the current window, and for how many windows and rows each column has been off.
    """
    columns = stream_columns(stream)
    has_drifted = np.zeros(len(columns.centre), bool)
    if rows_seen < WINDOW_ROWS:
        stream["centre"], stream["spread"] = columns.pooled(latest, n_rows / (rows_seen + n_rows))
        return has_drifted
    if window := stream.pop("window", None):
        share = n_rows / (window["n_rows"] + n_rows)
        latest = Columns(window["centre"], window["spread"]).pooled(latest, share)
        n_rows, n_far = window["n_rows"] + n_rows, window["n_far"] + n_far
    if n_rows < WINDOW_ROWS:
        stream["window"] = Window(
            n_rows=n_rows, n_far=n_far, centre=latest.centre, spread=latest.spread
        )
    else:
        has_shrunk = (latest.spread > 0) & (SHRINK_FACTOR * latest.spread < columns.spread)
        is_off = (n_far > FAR_SHARE * n_rows) | has_shrunk
        # Extend each column's run of windows and of rows in which it was off, or reset it to 0.
        n_windows, n_off = run = is_off * (stream.get("odd_run", 0) + np.array([[1], [n_rows]]))
        lasting_rows = min(LASTING_SHARE * rows_seen, LASTING_ROWS)
        has_drifted = (n_windows >= LASTING_WINDOWS) & (n_off >= lasting_rows)
        stream["odd_run"] = run * (~has_drifted & (columns.spread > 0))
    # The scale of a column that was constant so far is a guess, which need not wait for a window.
    if (is_new := has_drifted | ((columns.spread == 0) & (n_far > 0))).any():
        stream["centre"] = np.where(is_new, latest.centre, columns.centre)
        stream["spread"] = np.where(is_new, latest.spread, columns.spread)
    return has_drifted


def stream_columns(stream: StreamState) -> Columns:
    return Columns(stream["centre"], stream["spread"])


def clip_batch(rows: Rows, columns: Columns, *, is_bounded: bool) -> Rows:
    """Clip the columns that are far off in this batch, and under a bounded loss any outlier."""
    is_off = count_far_by_blocks(rows, columns) > FAR_SHARE * rows.n_rows
    if not (is_bounded or is_off.any()):
        return rows
    n_scales = np.where(is_off, FAR_DISTANCE, CLIP_DISTANCE if is_bounded else np.inf)
    distance = n_scales * columns.step_scale
    return rows.edited(Bounds(columns.centre - distance, columns.centre + distance).clip)


def count_far_by_blocks(rows: Rows, columns: Columns) -> np.ndarray:
    """Do as `count_far_cells` does, a block at a time."""
    return rows.total(lambda block: (count_far_cells(block.X, columns),))[0]


def count_far_cells(X: Any, columns: Columns) -> np.ndarray:
    """Count each column's cells that are far from its centre; (n_features,)."""
    limit = FAR_DISTANCE * columns.step_scale
    if not issparse(X):
        return (np.abs(X - columns.centre) > limit).sum(axis=0)
    is_far = np.abs(X.data - columns.centre[X.indices]) > limit[X.indices]
    return np.bincount(X.indices, is_far, X.shape[1])
