"""Take many rows a block at a time, or take a sample of them."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

# A block of this many values stays in the processor's cache, and keeps temporary arrays small.
BLOCK_VALUES = 2**19
# Enough rows to estimate a proportion within about two percentage points.
SMALL_SAMPLE = 1000
# Enough rows for a model of a few parameters, or for statistics of the columns.
LARGE_SAMPLE = 50_000


def blocks(n_rows: int, width: int, min_values: int = 0) -> list[slice]:
    """Cut rows of `width` values into equal blocks of about max(BLOCK_VALUES, min_values) values.

    Several blocks come in an even number, which two threads can share. The cut ignores the number
    of threads, so that sums come out the same on any machine.
    """
    n_blocks = -(-n_rows * width // max(BLOCK_VALUES, min_values))
    if n_blocks <= 1:
        return [slice(0, n_rows)]
    n_blocks = min(n_rows, n_blocks + n_blocks % 2)
    return [slice(*ends) for ends in pairwise(n_rows * i // n_blocks for i in range(n_blocks + 1))]


def row_width(X: Any) -> int:
    """Return the number of values that a row of a dense or sparse matrix takes, on average."""
    return X.nnz // X.shape[0] + 1 if issparse(X) else X.shape[1]


def take_rows(X: Any, rows: slice | np.ndarray) -> Any:
    """Return X[rows], or X itself if the slice is all of it: SciPy would copy a sparse matrix."""
    n_rows = X.shape[0]
    return X if isinstance(rows, slice) and rows.indices(n_rows) == (0, n_rows, 1) else X[rows]


def as_floats(X: np.ndarray) -> np.ndarray:
    """Return a dense block as kernels take it: in C order, and in float32 or else in float64."""
    floats = np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64)
    return floats if floats.flags.aligned else floats.copy()


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Return `size` sorted positions, or all if there are no more. Every call gives the same ones.

    One is drawn from each of `size` equal ranges, since a fixed stride could match a cycle in X.
    """
    if size >= n_rows:
        return np.arange(n_rows)
    if size == 1:  # seeding a generator would take longer than a small table's pass
        return np.array([n_rows // 2])
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
