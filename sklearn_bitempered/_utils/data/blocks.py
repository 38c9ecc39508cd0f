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
    n_blocks = min(n_rows, n_blocks + n_blocks % 2) if n_blocks > 1 else 1
    return [slice(*ends) for ends in pairwise(n_rows * i // n_blocks for i in range(n_blocks + 1))]


def row_width(X: Any) -> int:
    """Return the number of values that a row of a dense or sparse matrix takes, on average."""
    return X.nnz // X.shape[0] + 1 if issparse(X) else X.shape[1]


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Return `size` sorted positions, or all if there are no more. Every call gives the same ones.

    One is drawn from each of `size` equal ranges, since a fixed stride could match a cycle in X.
    """
    if size >= n_rows:
        return np.arange(n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def row_fingerprints(X: Any, column_scale: np.ndarray) -> np.ndarray:
    """Return a number for each row of a dense or sparse X that, in practice, only equal rows share.

    It is the projection of X / column_scale on a fixed random direction, so a column with an
    infinite scale is ignored. Blocks keep any float64 copy of X small.
    """
    direction = np.random.default_rng(0).random(X.shape[1]) / column_scale
    return np.concatenate([X[rows] @ direction for rows in blocks(X.shape[0], row_width(X))])
