"""Fit a linear model in the span of the rows, if X has far more columns than rows.

Under an L2 penalty the best weights are a combination of the rows (the representer theorem). Let
Z = X - centre, of shape (n_rows, n_features), and let the columns of Q, of shape
(n_features, rank), be an orthonormal basis of its rows. Then for W = Q V,

    Z W = L V   and   |W| = |V|,   where L = Z Q has the shape (n_rows, rank)

so a fit of V to L is the same problem, with at most one column for each row. Q is never formed. L
is the pivoted Cholesky factor of the Gram matrix Z Z'. If B are the `rank` pivot rows, then
T = L[B] is lower triangular, and Q = Z[B]' inv(T').
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from .._utils.data.blocks import blocks
from .._utils.data.rows import Rows, RowSource
from .._utils.threads import thread_map
from .fitted import FittedNetwork
from .moments import MAX_WHOLE_COLUMNS
from .outliers import ColumnSummary

# Finding the span costs the same for any number of classes or tags, but a pass over X costs more
# for many. It saves time once the weights outnumber the rows 20 to 30 times. The low end is taken,
# since in the span every row gets its exact leverage, and the rescaling is more reliable.
SPAN_WEIGHTS_PER_ROW = 20
# The Gram matrix loses a column to rounding if its spread is this factor below the largest one.
MAX_SPREAD_RATIO = 1e4


def suits_span(rows: RowSource, summary: ColumnSummary) -> bool:
    """Return whether X is dense, in memory, free of outliers, evenly scaled and wide enough."""
    if not isinstance(rows, Rows) or rows.is_sparse or summary.bounds is not None:
        return False
    spread = summary.columns.spread[summary.columns.spread > 0]
    # The Gram matrix must be small enough to build whole, where the covariance is not.
    is_smaller = rows.n_rows <= MAX_WHOLE_COLUMNS < len(spread)
    n_weights = len(spread) * max(rows.n_classes, rows.n_tags)
    is_wide = is_smaller and n_weights > SPAN_WEIGHTS_PER_ROW * rows.n_rows
    return is_wide and spread.max() < MAX_SPREAD_RATIO * np.median(spread)


class Span:
    """An orthonormal basis for the source's rows less `centre`. `rows` holds their coordinates."""

    def __init__(self, source: Rows, centre: np.ndarray) -> None:
        self.source = source
        self.centre = centre.astype(np.float64)
        self.parts = blocks(len(centre), source.n_rows)  # of the columns
        with thread_map() as run:
            factor, order, rank, _ = dpstrf(sum(run(self._inner_products, self.parts)), lower=1)
        # The basis is made of the first `rank` rows in this order; the others depend on them.
        order = order - 1  # LAPACK counts from 1
        factor = np.tril(factor)[:, :rank]
        self.basis_rows, self.triangle = order[:rank], factor[:rank]
        self.rows = Rows(factor[np.argsort(order)], source.labels, source.weights, source.n_classes)

    def project(self, network: FittedNetwork) -> FittedNetwork:
        """Turn a model of X into one of the coordinates: V = Q' W = inv(T) Z[B] W."""
        ((weights, intercepts),) = network.layers
        scores = np.sum([self._centred(part) @ weights[part] for part in self.parts], axis=0)
        inner = solve_triangular(self.triangle, scores[self.basis_rows], lower=True)
        return replace(network, layers=[(inner, intercepts + self.centre @ weights)])

    def lift(self, network: FittedNetwork, dtype: np.dtype) -> FittedNetwork:
        """Turn a model of the coordinates into one of X: W = Q V = Z[B]' inv(T') V."""
        ((inner, intercepts),) = network.layers
        by_row = np.zeros((self.source.n_rows, len(intercepts)))
        with thread_map() as run:
            by_row[self.basis_rows] = solve_triangular(self.triangle, inner, trans="T", lower=True)
            weights = np.vstack(list(run(lambda part: self._centred(part).T @ by_row, self.parts)))
            intercepts = intercepts - self.centre @ weights
        return replace(network, layers=[(weights.astype(dtype), intercepts.astype(dtype))])

    def _centred(self, part: slice) -> np.ndarray:
        """Return the columns `part` of Z."""
        rows = slice(None) if self.source.subset is None else self.source.subset
        return self.source.X[rows, part] - self.centre[part]

    def _inner_products(self, part: slice) -> np.ndarray:
        block = self._centred(part)
        return block @ block.T
