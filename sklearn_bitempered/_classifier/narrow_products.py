"""Products of a block of dense rows with a matrix of few columns, one for each class.

BLAS first copies the block into its own layout, which for a few classes takes several times as long
as the arithmetic. These kernels read the block where it is, four rows at a time, so that each
weight is loaded once for all four.
"""

import numpy as np

from .._utils.jit import Matrix, OutMatrix, summing_kernel, use_widest_vectors

# BLAS is faster for a single output, for more outputs than this, and on rows that are shorter.
MAX_NARROW_OUTPUTS, MIN_NARROW_FEATURES = 7, 32


def suits_narrow(X: np.ndarray, n_outputs: int) -> bool:
    is_narrow = 1 < n_outputs <= MAX_NARROW_OUTPUTS and X.shape[1] >= MIN_NARROW_FEATURES
    return is_narrow and X.flags.c_contiguous and X.flags.aligned


def narrow_product(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return X @ weights, of shape (n_rows, n_outputs). Both have the same dtype."""
    out = np.empty((len(X), weights.shape[1]), X.dtype)
    _multiply(X, np.ascontiguousarray(weights.T), out)
    return out


def narrow_transposed_product(X: np.ndarray, delta: np.ndarray) -> np.ndarray:
    """Return X.T @ delta, of shape (n_features, n_outputs)."""
    by_output = np.zeros((delta.shape[1], X.shape[1]), X.dtype)
    _add_transposed(X, np.ascontiguousarray(delta), by_output)
    return by_output.T


@summing_kernel
def _multiply(X: Matrix, by_output: Matrix, out: OutMatrix) -> None:
    use_widest_vectors()
    last = len(X) - 1
    for a in range(0, len(X), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)  # the last row may repeat
        for k in range(len(by_output)):
            sum_a = sum_b = sum_c = sum_d = X.dtype.type(0)
            for j in range(X.shape[1]):
                weight = by_output[k, j]
                sum_a += X[a, j] * weight
                sum_b += X[b, j] * weight
                sum_c += X[c, j] * weight
                sum_d += X[d, j] * weight
            out[a, k], out[b, k], out[c, k], out[d, k] = sum_a, sum_b, sum_c, sum_d


@summing_kernel
def _add_transposed(X: Matrix, delta: Matrix, by_output: OutMatrix) -> None:
    use_widest_vectors()
    n_whole = len(X) // 4 * 4
    for i in range(0, n_whole, 4):
        for k in range(len(by_output)):
            a, b, c, d = delta[i, k], delta[i + 1, k], delta[i + 2, k], delta[i + 3, k]
            for j in range(X.shape[1]):
                by_output[k, j] += a * X[i, j] + b * X[i + 1, j] + c * X[i + 2, j] + d * X[i + 3, j]
    for i in range(n_whole, len(X)):
        for k in range(len(by_output)):
            for j in range(X.shape[1]):
                by_output[k, j] += delta[i, k] * X[i, j]
