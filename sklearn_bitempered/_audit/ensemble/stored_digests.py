"""The digests of rows that models and audits of release 0.4.0 hold, which must never change.

By them a stored model knows its training rows, and a stored audit with no IDs its table.
"""

from numbers import Real
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.sparse import csr_array, issparse

from ..._utils.tables import NUMBER_KINDS, NUMBER_OBJECTS, as_table, as_text, get_column
from ..._utils.validation.frames import as_pandas

MISSING = np.uint64(2**63)
# The bits of a fraction are set apart from the whole numbers that people use.
FRACTION = 2**62
MAX_DIGITS = 19  # of a number that fits 64 bits
ENCODE = methodcaller("encode", "utf-8", "surrogatepass")


def stored_digests(X: Any) -> np.ndarray:
    """Return the shape (n_rows,), for a table or for any sequence, such as texts or images."""
    return hash_array(_of_rows(X) + np.uint64(1))


def _of_rows(X: Any) -> np.ndarray:
    X = as_pandas(X)
    try:
        table, labels = as_table(X)
    except (TypeError, ValueError):  # no table, so each row is one cell
        return _of_cells(pd.Series(np.fromiter(X, object), dtype=object))
    names = np.arange(table.shape[1]) if labels is None else np.fromiter(labels, object)
    # Odd factors lose no bits, and a cell of 0 adds nothing, so sparse tables need no other path.
    factors = hash_array(_of_cells(names) + np.uint64(1)) | np.uint64(1)
    if issparse(table):
        table = csr_array(table)
        cells = csr_array((_of_numbers(table.data), table.indices, table.indptr), table.shape)
        return cells @ factors
    columns = (_of_cells(get_column(table, j)) * factor for j, factor in enumerate(factors))
    return sum(columns, np.zeros(table.shape[0], np.uint64))


def _of_cells(column: Any) -> np.ndarray:
    """Return a digest of each cell of an array, a Series or an Index; shape (n_rows,)."""
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).as_unit("us").asi8.view(np.uint64)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in NUMBER_KINDS:
        return _of_numbers(np.asarray(column))
    cells = np.asarray(column.astype(object))
    is_filled = ~pd.isna(cells)
    cells = cells[is_filled]
    digests = np.full(len(is_filled), MISSING)
    kind = pd.api.types.infer_dtype(cells)
    if kind in NUMBER_OBJECTS:
        numbers = pd.to_numeric(cells)
        numbers = numbers.astype(float) if numbers.dtype == object else numbers
        digests[is_filled] = _of_numbers(numbers)
    else:
        texts = np.fromiter(map(ENCODE if kind == "string" else _as_bytes, cells), object)
        digests[is_filled] = _of_texts(texts)
    return digests


def _of_texts(texts: np.ndarray) -> np.ndarray:
    """Digits count as their number, which is what a reader of CSV files makes of them."""
    digests = np.where(texts == b"", MISSING, hash_array(texts, categorize=False))
    digits = np.flatnonzero(np.fromiter(map(bytes.isdigit, texts), bool, len(texts)))
    digits = digits[np.fromiter(map(len, texts[digits]), int) <= MAX_DIGITS]
    digests[digits] = np.fromiter(map(int, texts[digits]), np.uint64)
    return digests


def _of_numbers(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers count exactly. Others count to 7 digits, as a CSV file may change the last."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.uint64)
    with np.errstate(invalid="ignore", over="ignore"):
        short = numbers.astype(np.float32)
        digests = short.view(np.uint32).astype(np.int64) + FRACTION
        numbers = np.where(np.rint(numbers) == numbers, numbers, short)
        is_whole = (np.rint(numbers) == numbers) & (np.abs(numbers) < FRACTION)
        np.copyto(digests, numbers, "unsafe", is_whole)
    return np.where(np.isnan(numbers), MISSING, digests.view(np.uint64))


def _as_bytes(cell: Any) -> bytes:
    if not isinstance(cell, str | np.generic) and hasattr(cell, "__array__"):
        cell = np.asarray(cell)  # whose text would be cut short
    elif isinstance(cell, list | tuple) and all(isinstance(item, Real) for item in cell):
        cell = np.array(cell)  # as which it comes back from Parquet
    if isinstance(cell, np.ndarray) and cell.size and cell.dtype.kind not in "OU":
        return cell.tobytes()
    return ENCODE(as_text(cell))
