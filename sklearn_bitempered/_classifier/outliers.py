"""Find wild cells: the few outliers, such as a sentinel of 9999, far from the rest of a column.

A bounded loss ignores their rows once a model is nearly right. But they would set the columns'
scales, and at a start from zero their gradient would outweigh all the other rows. A `Fence` holds
the bounds beyond which a cell is wild, and the rows with no wild cell are called tame.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.rows import (
    Block,
    RowSource,
    Terms,
    class_totals,
    is_labelled_with,
    sum_of_weights,
)
from .columns import Columns, measure_columns

# A column's reach is a robust measure of its distance from the median: 0.6 standard deviations if
# it is normal. Cells beyond WILD reaches are wild, but only if the spread is over INFLATED reaches,
# as otherwise they do no harm. A merely heavy-tailed column can have a spread of six reaches.
INFLATED, WILD = 8, 25
# Columns are screened on a sample of about this many cells, within these numbers of rows.
SAMPLE_CELLS, SAMPLE_ROWS = 2**16, (16, 1000)
# Extreme outliers mask milder ones in the same column, so the search is repeated.
MAX_ROUNDS = 4
# If the tame rows hold less than this share of a table's or a class's weight, the extreme cells are
# normal for it, and its rows are not dropped.
MIN_TAME_SHARE = 0.4


class Fence(NamedTuple):
    """Bounds on the cells of each column; infinite where there are none."""

    low: np.ndarray
    high: np.ndarray
    spared: tuple[int, ...] = ()  # the classes or tags whose rows are never dropped

    def clip(self, block: Block) -> Block:
        return block._replace(X=self._clipped(block.X)[0])

    def drop(self, block: Block) -> Block:
        """Give rows with a wild cell no weight. They are clipped too, so that nothing overflows."""
        X, wild_rows = self._clipped(block.X)
        weights = block.weights.copy()
        weights[wild_rows] *= is_labelled_with(block.labels[wild_rows], self.spared)
        return Block(X, block.labels, weights)

    def _clipped(self, X: Any) -> tuple[Any, np.ndarray]:
        X = X.astype(np.result_type(X.dtype, np.float32))
        if issparse(X):
            low, high = self.low[X.indices], self.high[X.indices]
            wild = np.flatnonzero((X.data < low) | (X.data > high))
            X.data[wild] = X.data[wild].clip(low[wild], high[wild])
            return X, np.searchsorted(X.indptr, wild, side="right") - 1
        fenced = np.flatnonzero(np.isfinite(self.high))
        cells, low, high = X[:, fenced], self.low[fenced], self.high[fenced]
        X[:, fenced] = cells.clip(low, high)
        return X, np.flatnonzero(((cells < low) | (cells > high)).any(axis=1))


class Survey(NamedTuple):
    columns: Columns
    fence: Fence | None


def measure_tame_columns(rows: RowSource, dtype: np.dtype, fit_intercept: bool) -> Survey:
    """Return the centres and spreads of the tame rows, and the fence, or None if all are tame."""
    columns = measure_columns(rows, dtype, fit_intercept)
    fence = None
    tame = rows
    tame_weight = rows.total(sum_of_weights)[0]
    for _ in range(MAX_ROUNDS):
        found = _find_fence(tame, columns)
        if found is None:
            break
        if fence is not None:
            found = Fence(np.maximum(found.low, fence.low), np.minimum(found.high, fence.high))
        kept = rows.edited(found.drop)
        is_spared = class_totals(kept) < MIN_TAME_SHARE * class_totals(rows)
        found = found._replace(spared=tuple(np.flatnonzero(is_spared)))
        fewer = rows.edited(found.drop)
        if not MIN_TAME_SHARE * rows.total_weight < kept.total_weight < tame_weight:
            break
        tame_weight = kept.total_weight
        columns = measure_columns(fewer, dtype, fit_intercept)
        fence = found
        tame = fewer
    return Survey(columns, fence)


def _find_fence(rows: RowSource, columns: Columns) -> Fence | None:
    n_sampled = np.clip(SAMPLE_CELLS // rows.n_features, *SAMPLE_ROWS)
    sample = rows.sample(max(SAMPLE_ROWS) if rows.is_sparse else n_sampled)
    median = np.zeros(rows.n_features)
    if not rows.is_sparse:
        median += np.sort(sample.X, axis=0)[len(sample.X) // 2]
    spread = np.hypot(columns.spread, columns.centre - median)  # about the median
    reach = _reach(*_reach_terms(median, slice(None), np.full(rows.n_features, np.inf), sample))
    suspects = np.flatnonzero(spread > INFLATED * reach)
    if not len(suspects):
        return None
    reach = np.full(len(suspects), np.inf)
    for _ in range(2):  # the second time without the cells that the first found wild
        reach = _reach(*rows.total(partial(_reach_terms, median[suspects], suspects, WILD * reach)))
    bound = np.full(rows.n_features, np.inf)
    bound[suspects] = np.where(spread[suspects] > INFLATED * reach, WILD * reach, np.inf)
    return Fence(median - bound, median + bound) if np.isfinite(bound).any() else None


def _reach(roots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (mean of |x - median|^(1/4))^4, which neither huge nor tiny deviations move much.

    Cells at the median are left out, so that a rare category is not wild.
    """
    return np.divide(roots, weights, out=np.full(len(roots), np.inf), where=weights > 0) ** 4


def _reach_terms(
    median: np.ndarray, which: slice | np.ndarray, limit: np.ndarray, block: Block
) -> Terms:
    X = block.X[:, which]
    sizes = np.abs(X.data, dtype=np.float64) if issparse(X) else np.abs(X - median)
    sizes[sizes > (limit[X.indices] if issparse(X) else limit)] = 0
    roots = np.sqrt(np.sqrt(sizes, out=sizes), out=sizes)
    if not issparse(X):
        return block.weights @ roots, block.weights @ (roots > 0)
    weights = np.repeat(block.weights, np.diff(X.indptr)) * (roots > 0)
    return tuple(np.bincount(X.indices, terms, X.shape[1]) for terms in (weights * roots, weights))
