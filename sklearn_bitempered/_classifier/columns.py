"""Measure each column's centre and spread, which the optimisers use to standardise X."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.blocks import as_floats
from .._utils.data.rows import Block, RowSource, Terms
from .._utils.jit import Matrix, OutVector64, Vector64, kernel, use_widest_vectors
from .sparse_products import sum_by_column

# In standard deviations. A mean this near 0 does not slow training, and is not worth subtracting.
NEGLIGIBLE_OFFSET = 0.01
# In standard deviations. With a larger mean, sums of squares lose about two digits to cancellation.
LARGE_OFFSET = 8
# A variance below this part of the mean square is rounding error, so the column is constant.
VARIANCE_ROUNDING = 1e-14


class Columns(NamedTuple):
    """Each column's mean and standard deviation; with no intercept, 0 and its root mean square."""

    centre: np.ndarray
    spread: np.ndarray

    @property
    def is_centred(self) -> bool:
        return bool((np.abs(self.centre) <= NEGLIGIBLE_OFFSET * self.spread).all())

    @property
    def is_far_from_zero(self) -> bool:
        """Whether products with the uncentred columns would lose digits to cancellation."""
        return bool((np.abs(self.centre) > LARGE_OFFSET * self.spread).any())

    @property
    def step_scale(self) -> np.ndarray:
        """What a gradient method divides each column by.

        Columns of small spread, such as rare words or edge pixels, get the typical spread (at most
        1) instead of their own. Scaling them up further would let a network memorise rows by them.
        """
        typical = np.sqrt(np.mean(self.spread**2))
        return np.maximum(self.spread, min(1.0, typical) or 1.0)

    @property
    def total_variance(self) -> float:
        """The sum of the variances, capped so that a few columns in large units do not dominate."""
        variances = self.spread[self.spread > 0] ** 2
        if not len(variances):
            return 1.0
        lower_quartile = np.sort(variances)[(len(variances) - 1) // 4]
        return float(variances.clip(max=max(1, lower_quartile)).sum())

    def pooled(self, other: Columns, share: float) -> Columns:
        """Return the statistics of both sets of rows, where `other` has `share` of the weight."""
        gap = other.centre.astype(np.float64) - self.centre
        square = (1 - share) * (self.spread**2 + share * gap**2) + share * other.spread**2
        return Columns((self.centre + share * gap).astype(self.centre.dtype), np.sqrt(square))


def measure_columns(rows: RowSource, dtype: np.dtype, fit_intercept: bool) -> Columns:
    """Return the weighted centres and spreads. Centring needs an intercept to absorb the shift."""
    origin = np.zeros(rows.n_features)
    if fit_intercept and not rows.is_sparse:  # measured from a row of X, squares do not cancel
        origin += rows.sample(1).X[0]
    with rows.parallel(), np.errstate(all="ignore"):
        terms = partial(_column_terms, origin, rows.total_weight)
        offset, square = rows.total(terms, 0, rows.n_features, copies_rows=False)
        refuse_overflow(square.max(), dtype)
    offset *= fit_intercept
    variance = square - offset**2
    variance[variance < VARIANCE_ROUNDING * square] = 0
    return Columns((origin + offset).astype(dtype), np.sqrt(variance))


def refuse_overflow(square: float, dtype: np.dtype) -> None:
    if not square < float(np.finfo(dtype).max):
        raise ValueError(
            f"X has values whose squares overflow {dtype}. Scale it, for example with "
            "StandardScaler."
        )


def column_sums(X: Any, weights: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted sums of X - origin and of its squares, in float64; each (n_features,).

    `origin` must be 0 if X is sparse.
    """
    if issparse(X):
        squares = np.square(X.data, dtype=np.float64)
        return sum_by_column(X, X.data, weights), sum_by_column(X, squares, weights)
    sums, squares = np.zeros((2, X.shape[1]))
    _add_column_sums(as_floats(X), weights, origin, sums, squares)
    return sums, squares


def _column_terms(origin: np.ndarray, total_weight: float, block: Block) -> Terms:
    return column_sums(block.X, block.weights / total_weight, origin)


@kernel
def _add_column_sums(
    X: Matrix, weights: Vector64, origin: Vector64, sums: OutVector64, squares: OutVector64
) -> None:
    use_widest_vectors()
    for i in range(len(X)):
        weight = weights[i]
        for j in range(len(origin)):
            deviation = X[i, j] - origin[j]
            sums[j] += weight * deviation
            squares[j] += weight * deviation * deviation
