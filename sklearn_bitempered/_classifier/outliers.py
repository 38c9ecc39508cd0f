"""Find outliers: the few cells, such as a sentinel of 9999, far from the rest of their column.

A bounded loss ignores their rows once a model is nearly right. But they would set the columns'
scales, and at a start from zero their gradient would outweigh all the other rows.

The test is a robust z-score. With m a column's median in a sample (0 if X is sparse):

    scale = mean(|x - m|^(1/4))^4     over the cells that differ from m
    x is an outlier if  |x - m| > OUTLIER_DISTANCE * scale
                   and  the column's root mean square about m > INFLATED_SPREAD * scale

The rows with no outlier are the inliers. Medians, scales and bounds have the shape (n_features,).
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.blocks import SMALL_SAMPLE, as_floats
from .._utils.data.rows import (
    Block,
    RowSource,
    Terms,
    class_totals,
    is_labelled_with,
    sum_of_weights,
)
from .._utils.jit import Matrix, OutVector64, Vector64, kernel, use_widest_vectors
from .columns import Columns, measure_columns
from .sparse_products import sum_by_column

# Both in robust scales, of which one is 0.6 standard deviations in a normal column. Far cells do no
# harm unless they inflate the spread. A merely heavy-tailed column can have a spread of six scales.
INFLATED_SPREAD, OUTLIER_DISTANCE = 8, 25
# Columns are screened on a sample of about this many cells, and of at least this many rows.
SCREENING_CELLS, MIN_SCREENING_ROWS = 2**16, 16
# The median needs only about this many of those rows.
MEDIAN_ROWS = 100
# Extreme outliers mask milder ones in the same column, so the search is repeated.
MAX_OUTLIER_ROUNDS = 4
# If the inliers hold less than this share of a table's or a class's weight, the extreme cells are
# normal for it, and its rows are not dropped.
MIN_INLIER_SHARE = 0.4


class Bounds(NamedTuple):
    """Bounds on the cells of each column; infinite where there are none."""

    low: np.ndarray
    high: np.ndarray
    spared: tuple[int, ...] = ()  # the classes or tags whose rows are never dropped

    def clip(self, block: Block) -> Block:
        return block._replace(X=self._clipped(block.X)[0])

    def drop(self, block: Block) -> Block:
        """Give rows with an outlier no weight. They are clipped too, so that nothing overflows."""
        X, outlier_rows = self._clipped(block.X)
        weights = block.weights.copy()
        weights[outlier_rows] *= is_labelled_with(block.labels[outlier_rows], self.spared)
        return Block(X, block.labels, weights)

    def _clipped(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return a clipped copy of X, and the positions of the rows that had an outlier."""
        X = X.astype(np.result_type(X.dtype, np.float32))
        if issparse(X):
            low, high = self.low[X.indices], self.high[X.indices]
            outliers = np.flatnonzero((X.data < low) | (X.data > high))
            X.data[outliers] = X.data[outliers].clip(low[outliers], high[outliers])
            return X, np.searchsorted(X.indptr, outliers, side="right") - 1
        bounded = np.flatnonzero(np.isfinite(self.high))
        cells, low, high = X[:, bounded], self.low[bounded], self.high[bounded]
        X[:, bounded] = cells.clip(low, high)
        return X, np.flatnonzero(((cells < low) | (cells > high)).any(axis=1))


class ColumnSummary(NamedTuple):
    columns: Columns
    bounds: Bounds | None  # None if there are no outliers


def measure_inlier_columns(rows: RowSource, dtype: np.dtype, fit_intercept: bool) -> ColumnSummary:
    """Return the inliers' centres and spreads, and the bounds, or None if no cell is an outlier."""
    columns = measure_columns(rows, dtype, fit_intercept)
    bounds = None
    inliers = rows
    inlier_weight = math.inf
    for _ in range(MAX_OUTLIER_ROUNDS):
        found = _find_bounds(inliers, columns)
        if found is None:
            break
        if bounds is not None:
            found = Bounds(np.maximum(found.low, bounds.low), np.minimum(found.high, bounds.high))
        inlier_weight = min(inlier_weight, rows.total(sum_of_weights)[0])
        kept = rows.edited(found.drop)
        is_spared = class_totals(kept) < MIN_INLIER_SHARE * class_totals(rows)
        found = found._replace(spared=tuple(np.flatnonzero(is_spared)))
        fewer = rows.edited(found.drop)
        # Stop if this round would drop too many rows, or drops no new ones.
        if not MIN_INLIER_SHARE * rows.total_weight < kept.total_weight < inlier_weight:
            break
        inlier_weight = kept.total_weight
        columns = measure_columns(fewer, dtype, fit_intercept)
        bounds = found
        inliers = fewer
    return ColumnSummary(columns, bounds)


def _find_bounds(rows: RowSource, columns: Columns) -> Bounds | None:
    """Screen the columns on a sample, then measure the flagged ones on all rows."""
    size = min(max(SCREENING_CELLS // rows.row_width, MIN_SCREENING_ROWS), SMALL_SAMPLE)
    sample = rows.sample(size if rows.n_rows > 2 * size else rows.n_rows)
    median = np.zeros(rows.n_features)
    if not rows.is_sparse:
        # The step is odd, or it would match any cycle of two in a small table.
        some = sample.X[:: len(sample.X) // MEDIAN_ROWS | 1]
        median += np.sort(some, axis=0)[len(some) // 2]
    spread = np.hypot(columns.spread, columns.centre - median)  # about the median
    no_limit = np.full(rows.n_features, np.inf)
    scale = _robust_scale(*_scale_terms(median, None, no_limit, sample))
    flagged = np.flatnonzero(spread > INFLATED_SPREAD * scale)
    if not len(flagged):
        return None
    scale = np.full(len(flagged), np.inf)
    for _ in range(2):  # the second pass leaves out the outliers that the first one found
        terms = partial(_scale_terms, median[flagged], flagged, OUTLIER_DISTANCE * scale)
        scale = _robust_scale(*rows.total(terms))
    is_inflated = spread[flagged] > INFLATED_SPREAD * scale
    distance = np.full(rows.n_features, np.inf)
    distance[flagged] = np.where(is_inflated, OUTLIER_DISTANCE * scale, np.inf)
    return Bounds(median - distance, median + distance) if np.isfinite(distance).any() else None


def _robust_scale(roots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (mean of |x - median|^(1/4))^4, which neither huge nor tiny deviations move much.

    Cells at the median are left out, so that the ones of a rare category are not outliers.
    """
    return np.divide(roots, weights, out=np.full(len(roots), np.inf), where=weights > 0) ** 4


def _scale_terms(
    median: np.ndarray, which: np.ndarray | None, limit: np.ndarray, block: Block
) -> Terms:
    """Return the two sums that `_robust_scale` takes, for the columns `which`, or for all.

    Cells further than `limit` from the median are left out.
    """
    X = block.X if which is None else block.X[:, which]
    if issparse(X):
        sizes = np.abs(X.data, dtype=np.float64)
        is_counted = (sizes > 0) & (sizes <= limit[X.indices])
        cells = np.sqrt(np.sqrt(sizes)) * is_counted, is_counted
        return tuple(sum_by_column(X, each, block.weights) for each in cells)
    roots, weights = np.zeros((2, len(median)))
    _add_roots(as_floats(X), block.weights, median, limit, roots, weights)
    return roots, weights


@kernel
def _add_roots(
    X: Matrix,
    row_weights: Vector64,
    median: Vector64,
    limit: Vector64,
    roots: OutVector64,
    weights: OutVector64,
) -> None:
    use_widest_vectors()
    for i in range(len(X)):
        for j in range(len(median)):
            size = abs(X[i, j] - median[j])
            weight = row_weights[i] * ((size > 0) & (size <= limit[j]))
            roots[j] += weight * math.sqrt(math.sqrt(size))
            weights[j] += weight
