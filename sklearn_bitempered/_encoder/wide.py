"""Score many numbers as one matrix: the columns of a wide table, or a column of vectors."""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils.data.blocks import blocks
from .cells import sample_of
from .fitted import Scaling
from .numbers import (
    SCORE_BOUND,
    SPREAD_QUANTILE,
    mark_inliers,
    measure,
    soft_score,
    without_infinities,
)

# Scores with an infinite bound are clipped here, where float32 stops resolving a difference of 1.
MAX_UNBOUNDED_SCORE = 1e7


def fit_dense(matrix: np.ndarray) -> Scaling:
    """Measure a sample of the rows, and all of them for a column that is constant in it."""
    centres, scales = np.zeros((2, matrix.shape[1]))
    for rows in sample_of(matrix), matrix:
        left = np.flatnonzero(scales == 0)
        for columns in (left[block] for block in blocks(len(left), len(rows)) if len(left)):
            known = np.sort(without_infinities(np.ascontiguousarray(rows[:, columns].T)))
            centres[columns], scales[columns], _ = measure(known)
    return _scaling(centres, scales)


def fit_sparse(matrix: Any, *, keep_scaled: bool) -> Scaling:
    """Measure as `measure` does, but with 0 for every median, and without making `matrix` dense.

    With `keep_scaled`, a matrix with no value beyond ±1, such as tf-idf, is left as it is.
    """
    matrix, (n_rows, n_columns) = _clean_csr(matrix), matrix.shape
    matrix.eliminate_zeros()
    columns = matrix.indices
    sizes = np.abs(matrix.data)
    if keep_scaled and not (sizes > 1 + 1e-6).any():
        return _scaling(np.zeros(n_columns), np.ones(n_columns)) | {"bound": np.inf}
    # Find every column's spread with one sort, of integers that hold the column above the size.
    # The bits of a positive float32 sort in the same order as its value.
    bits = sizes.clip(1e-37, 1e38).astype(np.float32).view(np.uint32)
    ranked = np.append(np.sort(columns.astype(np.int64) << 32 | bits), 0).astype(np.uint32)
    n_stored = np.bincount(columns, minlength=n_columns)
    last = n_stored - np.bincount(columns[np.isnan(sizes)], minlength=n_columns) - 1
    places = np.cumsum(n_stored) - n_stored + (SPREAD_QUANTILE * last).astype(np.intp)
    spread = np.where(last >= 0, ranked[places].view(np.float32), 1).astype(np.float64)
    is_inlier = mark_inliers(sizes, spread[columns])
    standard = np.where(is_inlier, matrix.data, 0) / spread[columns]
    n_inliers = (n_rows - np.bincount(columns, ~is_inlier, n_columns)).clip(1)
    mean, square = (np.bincount(columns, standard**k, n_columns) / n_inliers for k in (1, 2))
    return _scaling(spread * mean, spread * np.sqrt((square - mean**2).clip(0)))


def _scaling(centres: np.ndarray, scales: np.ndarray) -> Scaling:
    factors = np.divide(1, scales, out=np.zeros(len(scales)), where=scales > 1e-300)
    return {"means": centres, "factors": factors, "bound": SCORE_BOUND}


def _clean_csr(matrix: Any) -> Any:
    matrix = matrix.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.data = without_infinities(matrix.data)
    return matrix


def score_matrix(matrix: Any, scaling: Scaling, *, keep_zeros: bool) -> Any:
    """Return float32, in CSR format if `matrix` is sparse.

    With `keep_zeros`, each column is shifted so that 0 stays 0. A model's intercept absorbs that.
    """
    means, factors, bound = scaling["means"], scaling["factors"], scaling["bound"]
    if sparse.issparse(matrix):
        out = _clean_csr(matrix)
        scores = np.empty(matrix.nnz, np.float32)
        for cells in blocks(out.nnz, 8):
            columns = out.indices[cells]
            scores[cells] = _scores(out.data[cells], means[columns], factors[columns], bound, True)
        out.data = scores[: out.nnz]
        return out
    out = np.empty(matrix.shape, np.float32)
    for rows in blocks(len(matrix), 8 * matrix.shape[1]):
        out[rows] = _scores(without_infinities(matrix[rows]), means, factors, bound, keep_zeros)
    return out


def _scores(values: Any, means: Any, factors: Any, bound: float, keep_zeros: bool) -> np.ndarray:
    scores = soft_score(values - means, factors, bound)
    scores[np.isnan(scores)] = 0
    scores += keep_zeros * soft_score(means, factors, bound)
    return scores.clip(-MAX_UNBOUNDED_SCORE, MAX_UNBOUNDED_SCORE, out=scores)
