"""Measure each column's centre and spread, which the optimisers use to standardise X."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.rows import Block, RowSource, Terms
from .model import product

# In standard deviations. A mean this near 0 does not slow training, and is not worth subtracting.
NEGLIGIBLE_OFFSET = 0.01
# In standard deviations. With a larger mean, sums of squares lose about two digits to cancellation.
LARGE_OFFSET = 8
# A variance below this times the squared offset is rounding error, so the column is constant. A
# dense column's offset is from a rough mean, and so is tiny; a sparse one's is from 0, in float64.
DENSE_ROUNDING, SPARSE_ROUNDING = 1e-4, 1e-14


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
        return float(variances.clip(max=max(1, np.quantile(variances, 0.25, method="lower"))).sum())

    def pooled(self, other: Columns, share: float) -> Columns:
        """Return the statistics of both sets of rows, where `other` has `share` of the weight."""
        gap = other.centre.astype(np.float64) - self.centre
        square = (1 - share) * (self.spread**2 + share * gap**2) + share * other.spread**2
        return Columns((self.centre + share * gap).astype(self.centre.dtype), np.sqrt(square))


def measure_columns(rows: RowSource, dtype: np.dtype, fit_intercept: bool) -> Columns:
    """Return the weighted centres and spreads. Centring needs an intercept to absorb the shift."""
    centre = np.zeros(rows.n_features, dtype)
    total = rows.total_weight
    with rows.parallel(), np.errstate(all="ignore"):
        # A rough mean comes first, so that squares do not cancel.
        if fit_intercept and not rows.is_sparse:
            centre = rows.total(partial(_mean_terms, dtype, total))[0].astype(dtype)
        offset, square = rows.total(partial(_spread_terms, centre, total), 0, rows.n_features)
        if fit_intercept:
            centre = (centre + offset).astype(dtype)
            square = square - offset**2
            square[square < (SPARSE_ROUNDING if rows.is_sparse else DENSE_ROUNDING) * offset**2] = 0
    if not np.isfinite(square).all():
        raise ValueError(
            f"X has values whose squares overflow {dtype}. Scale it, for example with "
            "StandardScaler."
        )
    return Columns(centre, np.sqrt(square))


def weighted_squares(X: Any, weights: np.ndarray) -> np.ndarray:
    return product(weights, X.multiply(X) if issparse(X) else X * X)


def _mean_terms(dtype: np.dtype, total: float, block: Block) -> Terms:
    shares = (block.weights / total).astype(dtype)
    return (product(shares, block.X.astype(dtype, copy=False)).astype(np.float64),)


def _spread_terms(centre: np.ndarray, total: float, block: Block) -> Terms:
    if issparse(block.X):
        X = block.X.astype(np.float64, copy=False)
    else:
        X = np.subtract(block.X, centre, dtype=centre.dtype)
    shares = (block.weights / total).astype(X.dtype)
    return product(shares, X).astype(np.float64), weighted_squares(X, shares).astype(np.float64)
