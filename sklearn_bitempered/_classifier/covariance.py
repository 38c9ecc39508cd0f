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

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

# Each column keeps this share of its variance to itself, or the Woodbury identity would cancel.
MIN_REST = 1e-3


class Inverse(NamedTuple):
    """The matrix root root' or, if there is a `diagonal`, diag(diagonal) - root root'."""

    root: np.ndarray  # (n_features, rank)
    diagonal: np.ndarray | None = None  # (n_features,)

    def with_intercept(self, mean: np.ndarray, mass: float) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function that solves for weights and intercepts; (n_features + 1, n_outputs).

        This matrix M is the inverse for columns that are centred at `mean`, where the intercept
        has the curvature `mass`. For the columns themselves the inverse is T M T' + e e' / mass,
        with T = [I; -mean'] and e the last unit vector. That is multiplied out here, once.
        """
        n_features, rank = self.root.shape
        left = np.zeros((n_features + 1, rank + 2), order="F")
        left[:-1, :rank] = self.root
        left[-1, :rank] = -np.dot(mean, self.root)
        if self.diagonal is None:
            left[-1, rank] = mass**-0.5
            return lambda values: np.dot(left, np.dot(left.T, values))
        # With D for M's diagonal, T D T' is a diagonal less p e' and e p', where p = [D mean; 0].
        pull = left[:-1, -2] = self.diagonal * mean
        left[-1, -1] = 1
        right = left[:, [*range(rank), -1, -2]].T
        diagonal = np.append(self.diagonal, pull @ mean + 1 / mass)[:, None]

        def solve(values: np.ndarray) -> np.ndarray:
            step = diagonal * values
            step -= np.dot(left, np.dot(right, values))
            return step

        return solve

    def trace_with(self, weights: np.ndarray) -> float:
        """Return the sum of this matrix's diagonal times `weights`, of shape (n_features,)."""
        part = np.einsum("ij,ij->i", self.root, self.root)
        return float(weights @ (part if self.diagonal is None else self.diagonal - part))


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
        diagonal = 1 / (scale * self.rest + ridge)
        damped = self.factor * diagonal[:, None]
        inner = self.factor.T @ damped
        return Inverse(damped @ _inverse_root(inner, np.full(len(inner), 1 / scale)), diagonal)


def _inverse_root(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Return inv(U), where U' U = matrix + diag(ridge). `ridge` is raised in place until U exists.

    It calls LAPACK itself, since SciPy's functions spend longer on checks than on a small matrix.
    """
    while matrix.size:
        ridged = matrix.copy()
        ridged.ravel()[:: len(ridge) + 1] += ridge
        factor, failure = dpotrf(ridged.T, overwrite_a=True)
        if not failure:
            return dtrtri(factor, overwrite_c=True)[0]
        ridge *= 10
        np.asarray_chkfinite([matrix.sum(), ridge.sum()])  # or the loop would never end
    return matrix
