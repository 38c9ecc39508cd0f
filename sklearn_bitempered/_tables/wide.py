"""Scale thousands of numeric columns at once, so that zeros stay zero."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._data.blocks import blocks
from .frames import NUMBER_KINDS, get_column, take
from .reading import read_values, without_infinities

# Squares of values this large can be summed in float64.
LARGEST_MEASURED = 1e140
# Past this, float32 no longer resolves one standard deviation.
LARGEST_OUTPUT = 1e7


def _dense_blocks(table: Any) -> Iterator[tuple[slice, np.ndarray]]:
    if hasattr(table, "iloc"):
        if all(dtype.kind in NUMBER_KINDS for dtype in set(table.dtypes)):
            table = table.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            table = np.array([read_values(get_column(table, j)) for j in range(table.shape[1])]).T
    for rows in blocks(*table.shape):
        yield rows, without_infinities(table[rows])


def _as_csr(table: Any) -> Any:
    table = table.tocsr(copy=True)
    table.sum_duplicates()
    table.data = without_infinities(table.data)
    return table


def _select(table: Any, positions: np.ndarray) -> Any:
    return table if len(positions) == table.shape[1] else take(table, columns=positions)


def _sums(table: Any, origin: np.ndarray, power: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's sum of (cell - origin) ** power, and its count of known cells."""
    n_rows, n_columns = table.shape
    if sparse.issparse(table):
        values, columns = np.clip(table.data, -LARGEST_MEASURED, LARGEST_MEASURED), table.indices
        stored = np.bincount(columns, np.nan_to_num((values - origin[columns]) ** power), n_columns)
        n_zeros = n_rows - np.bincount(columns, minlength=n_columns)
        n_gaps = np.bincount(columns[np.isnan(values)], minlength=n_columns)
        return stored + n_zeros * (-origin) ** power, n_rows - n_gaps
    total, n_known = np.zeros(n_columns), np.zeros(n_columns)
    for _, block in _dense_blocks(table):
        total += np.nansum(
            (np.clip(block, -LARGEST_MEASURED, LARGEST_MEASURED) - origin) ** power, 0
        )
        n_known += (~np.isnan(block)).sum(axis=0)
    return total, n_known


def fit_wide(
    table: Any, positions: np.ndarray, *, keep_scaled: bool = False
) -> dict[str, np.ndarray]:
    """Return each column's mean, to fill missing values, and its scale factor (0 if constant).

    With `keep_scaled`, a sparse table with no value beyond ±1, such as tf-idf, is left as it is.
    """
    table = _select(table, positions)
    table = _as_csr(table) if sparse.issparse(table) else table
    total, n_known = _sums(table, np.zeros(len(positions)), 1)
    means = total / np.maximum(n_known, 1)
    spreads = np.sqrt(_sums(table, means, 2)[0] / np.maximum(n_known, 1))
    varies = spreads * LARGEST_OUTPUT > np.abs(means)
    factors = np.zeros(len(positions))
    if keep_scaled and not (np.abs(table.data) > 1 + 1e-6).any():
        factors[:] = 1
    elif varies.any():
        factors[varies] = 1 / np.maximum(spreads[varies], np.median(spreads[varies]))
    return {"positions": positions, "means": means, "factors": factors}


def _scaled(values: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = np.where(np.isnan(values), means, values) * factors
    return np.clip(values, -LARGEST_OUTPUT, LARGEST_OUTPUT).astype(np.float32)


def scale_sparse(table: Any, fitted: dict[str, np.ndarray]) -> Any:
    """Return the scaled columns in CSR format."""
    table = _as_csr(_select(table, fitted["positions"]))
    means, factors = fitted["means"][table.indices], fitted["factors"][table.indices]
    table.data = _scaled(table.data, means, factors)
    return table


def scale_dense(table: Any, fitted: dict[str, np.ndarray]) -> np.ndarray:
    """Return the scaled columns as an array."""
    if sparse.issparse(table):
        return scale_sparse(table, fitted).toarray()
    out = np.empty((table.shape[0], len(fitted["positions"])), np.float32)
    for rows, block in _dense_blocks(_select(table, fitted["positions"])):
        out[rows] = _scaled(block, fitted["means"], fitted["factors"])
    return out
