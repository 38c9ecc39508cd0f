"""Detect when a column's centre or scale drifts between the batches of `partial_fit`."""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy.sparse import issparse

from .._utils.data.rows import Block, Rows, Terms
from .columns import Columns, measure_columns
from .outliers import Bounds, measure_inlier_columns
from .settings import Settings
from .stream_state import StreamState, Window

# Drift is tested on windows of at least this many rows, so that a few outliers decide nothing. The
# first window sets the columns' centres and scales (`Columns.step_scale`).
WINDOW_ROWS = 100
# A column has grown if FAR_SHARE of a window lies over FAR_DISTANCE scales from its centre. Without
# drift, at most 3% can, by Chebyshev's inequality.
FAR_SHARE, FAR_DISTANCE = 0.15, 6
# It has shrunk if its scale falls by this factor although most of its cells are non-zero.
SHRINK_FACTOR = 20
# A column that has grown or shrunk is "off". That counts as drift once it has lasted
# LASTING_WINDOWS, and also either LASTING_SHARE of the rows seen or LASTING_ROWS. Anything shorter
# is taken for a temporary fault in the data.
LASTING_WINDOWS, LASTING_SHARE, LASTING_ROWS = 3, 0.2, 3000
# Cells are clipped this many scales from the centre. One beyond it can spoil Adam's moments for
# thousands of steps.
CLIP_DISTANCE = 50
# This many rows of a batch show where a column's typical cells lie.
TESTED_ROWS = 20


def follow_columns(
    stream: StreamState,
    columns: Columns,
    rows: Rows,
    rows_seen: int,
    share: float,
    settings: Settings,
) -> Columns:
    """Return the centres and spreads, updated for a batch that has `share` of the weight so far.

    `stream` keeps the current window, and for how many windows and rows each column has been off.
    """
    try:
        latest = measure_inlier_columns(rows, columns.centre.dtype, settings.fit_intercept)[0]
    except ValueError:  # the batch overflows, so keep the old statistics
        if settings.t1 == 1:  # but an unbounded loss cannot ignore such rows
            raise
        return columns
    if rows_seen < WINDOW_ROWS:
        return columns.pooled(latest, share)
    no_counts = np.zeros((2, rows.n_features), int)
    window = stream.pop("window", _window(0, no_counts, latest))
    n_rows = window["n_rows"] + rows.n_rows
    recent = Columns(window["centre"], window["spread"]).pooled(latest, rows.n_rows / n_rows)
    counts = window["counts"] + rows.total(partial(_count_cells, columns))[0]
    n_far, n_filled = counts
    has_changed = (columns.spread == 0) & (n_far > 0)  # constant so far, so its scale was a guess
    if n_rows < WINDOW_ROWS:
        stream["window"] = _window(n_rows, counts, recent)
    else:
        has_shrunk = (recent.spread > 0) & (SHRINK_FACTOR * recent.step_scale < columns.step_scale)
        is_off = (n_far > FAR_SHARE * n_rows) | (has_shrunk & (n_filled > n_rows / 2))
        # Extend each column's run of windows and of rows in which it was off, or reset it to 0.
        n_windows, n_off = run = is_off * (stream.get("odd_run", 0) + np.array([[1], [n_rows]]))
        has_changed |= (n_windows >= LASTING_WINDOWS) & (n_off >= _lasting_rows(rows_seen))
        stream["odd_run"] = run * ~has_changed
    return Columns(*(np.where(has_changed, *pair) for pair in zip(recent, columns, strict=True)))


def changed_columns(stream: StreamState, rows: Rows, X: np.ndarray, rows_seen: int) -> np.ndarray:
    """Return which columns' lasting change this batch completes, of shape (n_features,).

    An entry is 1 if the column has moved far, -1 if it has shrunk, and otherwise 0. This is a quick
    test for Newton steps, which need no scales and are not hurt by far cells. It keeps the columns'
    statistics in `stream`, and measures them anew after a change.
    """
    n_measured = stream.get("n_measured", WINDOW_ROWS if "spread" in stream else 0)
    if n_measured < WINDOW_ROWS:
        with suppress(ValueError):  # the batch overflows, so wait for the next
            columns = measure_columns(rows, np.dtype(float), fit_intercept=True)
            if n_measured:
                share = rows.n_rows / (n_measured + rows.n_rows)
                columns = Columns(stream["centre"], stream["spread"]).pooled(columns, share)
            stream["centre"], stream["spread"] = columns
            stream["n_measured"] = n_measured + rows.n_rows
        return np.zeros(rows.n_features, int)
    columns = Columns(stream["centre"], stream["spread"])
    distances = np.abs(X[:TESTED_ROWS] - columns.centre)
    is_far = (distances > FAR_DISTANCE * columns.step_scale).mean(axis=0) > FAR_SHARE
    # A rare level's column is constant in most batches, which is no sign that it has shrunk.
    lowest, highest = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    is_small = SHRINK_FACTOR * np.maximum(-lowest, highest) < columns.spread
    has_shrunk = is_small & (lowest < highest)
    direction = np.where(has_shrunk, -1, is_far & (columns.spread > 0))
    run = stream.get("rows_off", 0)
    stream["rows_off"] = rows_off = run * (run * direction > 0) + direction * rows.n_rows
    enough = max(_lasting_rows(rows_seen), LASTING_WINDOWS * max(WINDOW_ROWS, rows.n_rows))
    has_changed = np.abs(rows_off) >= enough
    if has_changed.any():
        stream["n_measured"], stream["rows_off"] = 0, np.zeros_like(rows_off)
    return direction * has_changed


def _lasting_rows(rows_seen: int) -> float:
    return min(LASTING_SHARE * rows_seen, LASTING_ROWS)


def _window(n_rows: int, counts: np.ndarray, columns: Columns) -> Window:
    return Window(n_rows=n_rows, counts=counts, centre=columns.centre, spread=columns.spread)


def clip_batch(rows: Rows, columns: Columns, *, is_bounded: bool) -> Rows:
    """Clip the columns that are far off in this batch, and under a bounded loss any outlier."""
    is_off = rows.total(partial(_count_cells, columns))[0][0] > FAR_SHARE * rows.n_rows
    if not (is_bounded or is_off.any()):
        return rows
    n_scales = np.where(is_off, FAR_DISTANCE, CLIP_DISTANCE if is_bounded else np.inf)
    distance = n_scales * columns.step_scale
    return rows.edited(Bounds(columns.centre - distance, columns.centre + distance).clip)


def _count_cells(columns: Columns, block: Block) -> Terms:
    """Count each column's cells that are far from its centre, and those that are not 0."""
    X, limit = block.X, FAR_DISTANCE * columns.step_scale
    if not issparse(X):
        return (np.array([(np.abs(X - columns.centre) > limit).sum(axis=0), (X != 0).sum(axis=0)]),)
    is_far = np.abs(X.data - columns.centre[X.indices]) > limit[X.indices]
    return (np.array([np.bincount(X.indices, is_, X.shape[1]) for is_ in (is_far, X.data != 0)]),)
