"""The covariance C of the columns, whole or in a cheaper form, and the inverse of C plus a ridge.

A whole C takes n_features passes' worth of multiplications to measure, and n_features^3 to invert.
The cheaper form is the Nystrom approximation, with its diagonal made exact. It needs only the
columns S of C, which are called the pivots:

    C ~ F F' + diag(rest),   F = C[:, S] inv(U),   U' U = C[S, S]

F has the shape (n_features, n_pivots), and holds what the other columns share with the pivots. So
it finds the few directions of large variance that correlated columns have. With no pivots, only
the diagonal is left. The Woodbury identity inverts this form by an (n_pivots, n_pivots) matrix.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

# Each column keeps this share of its variance to itself, or the Woodbury identity would cancel.
MIN_REST = 1e-3


class Inverse(NamedTuple):
    """The matrix root root' or, if there is a `diagonal`, diag(diagonal) - root root'."""

    root: np.ndarray  # (n_features, rank)
    diagonal: np.ndarray | None = None  # (n_features, 1)

    def times(self, values: np.ndarray) -> np.ndarray:
        """Multiply `values`, of shape (n_features, n_outputs)."""
        root, diagonal = self
        if not root.size:
            return diagonal * values
        part = np.dot(root, np.dot(root.T, values))
        return part if diagonal is None else diagonal * values - part

    def trace_with(self, weights: np.ndarray) -> float:
        """Return the sum of this matrix's diagonal times `weights`, of shape (n_features,)."""
        part = np.einsum("ij,ij->i", self.root, self.root)
        return float(weights @ (part if self.diagonal is None else self.diagonal[:, 0] - part))


class Whole(NamedTuple):
    matrix: np.ndarray  # (n_features, n_features)

    def inverse(self, scale: float, ridge: np.ndarray) -> Inverse:
        """Return inv(scale * C + diag(ridge))."""
        return Inverse(_inverse_root(scale * self.matrix, ridge))


class LowRank(NamedTuple):
    factor: np.ndarray  # F
    rest: np.ndarray  # (n_features,)

    @classmethod
    def of(
        cls, columns: np.ndarray, pivots: np.ndarray, variances: np.ndarray, rounding: np.ndarray
    ) -> LowRank:
        """Build it from C[:, pivots] and C's diagonal, whose errors are at most `rounding`."""
        ridge = rounding[pivots]
        factor = columns @ _inverse_root(columns[pivots], np.where(ridge > 0, ridge, 1))
        rest = variances - np.einsum("ij,ij->i", factor, factor)
        return cls(factor, np.maximum(rest, MIN_REST * variances))

    def inverse(self, scale: float, ridge: np.ndarray) -> Inverse:
        """Return inv(scale * C + diag(ridge))."""
        diagonal = 1 / (scale * self.rest + ridge)[:, None]
        damped = self.factor * diagonal
        inner = self.factor.T @ damped
        return Inverse(damped @ _inverse_root(inner, np.full(len(inner), 1 / scale)), diagonal)


def _inverse_root(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Return inv(U), where U' U = matrix + diag(ridge)."""
    return dtrtri(cholesky(matrix, ridge), overwrite_c=True)[0] if matrix.size else matrix


def cholesky(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Return the upper factor of matrix + diag(ridge), raising `ridge` in place until it exists.

    SciPy's own function spends longer on its checks than on a small matrix.
    """
    while True:
        ridged = np.asarray_chkfinite(matrix + np.diag(ridge))
        factor, failure = dpotrf(ridged.T, overwrite_a=True)
        if not failure:
            return factor
        ridge *= 10
