"""Products of a block of CSR rows with a dense matrix, which are most of a sparse fit's time.

SciPy's own products use no wide SIMD instructions, and build a new matrix for each transpose.
"""

from typing import Any

import numpy as np

from .._utils.jit import Matrix, OutMatrix, Unsigned, Vector, kernel


def sparse_product(X: Any, weights: np.ndarray) -> np.ndarray:
    """Return X @ weights, of shape (n_rows, n_outputs). Both have the same dtype."""
    out = np.zeros((X.shape[0], weights.shape[1]), weights.dtype)
    add_product(out, *csr_arrays(X), np.ascontiguousarray(weights))
    return out


def sparse_transposed_product(X: Any, delta: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, of shape (n_features, n_outputs), with X.T @ delta."""
    out[:] = 0
    add_transposed_product(out, *csr_arrays(X), delta)


def sum_by_column(X: Any, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return weights @ X in float64, of shape (n_features,), with `cells` in place of X.data."""
    sums, cells = np.zeros((X.shape[1], 1)), np.ascontiguousarray(cells, np.float64)
    add_transposed_product(sums, cells, *csr_arrays(X)[1:], weights[:, None])
    return sums[:, 0]


def csr_arrays(X: Any) -> tuple[np.ndarray, ...]:
    """Return data, indices and indptr. Unsigned indices spare numba's check for negative ones."""
    return (
        np.ascontiguousarray(X.data),
        np.ascontiguousarray(X.indices, np.int32).view(np.uint32),
        np.ascontiguousarray(X.indptr, np.int32).view(np.uint32),
    )


@kernel
def add_product(
    out: OutMatrix, values: Vector, columns: Unsigned, starts: Unsigned, weights: Matrix
) -> None:
    n_outputs = out.shape[1]
    for i in range(len(out)):
        if n_outputs < 8:  # too few for SIMD, so the sums stay in registers, two at a time
            for k in range(1, n_outputs, 2):
                left, right = out[i, k - 1], out[i, k]
                for at in range(starts[i], starts[i + 1]):
                    left += values[at] * weights[columns[at], k - 1]
                    right += values[at] * weights[columns[at], k]
                out[i, k - 1], out[i, k] = left, right
            if n_outputs % 2:
                total = out[i, -1]
                for at in range(starts[i], starts[i + 1]):
                    total += values[at] * weights[columns[at], -1]
                out[i, -1] = total
        else:
            for at in range(starts[i], starts[i + 1]):
                value, column = values[at], columns[at]
                for k in range(n_outputs):
                    out[i, k] += value * weights[column, k]


@kernel
def add_transposed_product(
    out: OutMatrix, values: Vector, columns: Unsigned, starts: Unsigned, delta: Matrix
) -> None:
    n_outputs = out.shape[1]
    for i in range(len(delta)):
        if n_outputs < 8:
            for k in range(1, n_outputs, 2):
                left, right = delta[i, k - 1], delta[i, k]
                for at in range(starts[i], starts[i + 1]):
                    value, column = values[at], columns[at]
                    out[column, k - 1] += value * left
                    out[column, k] += value * right
            if n_outputs % 2:
                factor = delta[i, -1]
                for at in range(starts[i], starts[i + 1]):
                    out[columns[at], -1] += values[at] * factor
        else:
            for at in range(starts[i], starts[i + 1]):
                value, column = values[at], columns[at]
                for k in range(n_outputs):
                    out[column, k] += value * delta[i, k]
