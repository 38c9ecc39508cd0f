"""Tell which rows are equal, without comparing them cell by cell."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..jit import Matrix, OutVector64, Vector64, summing_kernel, use_widest_vectors
from .blocks import as_floats, blocks, row_width, take_rows


def row_fingerprints(X: Any, column_scale: np.ndarray) -> np.ndarray:
    """Return a number for each row of a dense or sparse X that, in practice, only equal rows share.

    It is the projection of X / column_scale on a fixed random direction. The scale keeps a huge
    column from rounding the others away, and an infinite one leaves a column out.
    """
    direction = _direction(X.shape[1]) / column_scale
    keys = np.empty(X.shape[0])
    for rows in blocks(len(keys), row_width(X)):
        if issparse(X):
            keys[rows] = take_rows(X, rows) @ direction
        else:
            _project(as_floats(X[rows]), direction, keys[rows])
    return keys


@lru_cache(maxsize=1)
def _direction(n_features: int) -> np.ndarray:
    return np.random.default_rng(0).random(n_features)


# BLAS would round equal rows differently, depending on their position.
@summing_kernel
def _project(X: Matrix, direction: Vector64, out: OutVector64) -> None:
    use_widest_vectors()
    for i in range(len(X)):
        total = 0.0
        for j in range(len(direction)):
            total += X[i, j] * direction[j]
        out[i] = total
