"""Hashes that say which row of which table an answer is about.

A row is named by its ID, or else by its position in a table of exactly these cells. All hashes are
pandas' own, of 64 bits. If pandas ever changes them, answers are refused, and never misplaced.
"""

import pickle
import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object
from scipy.sparse import csr_array, issparse

from ..._utils.data.blocks import blocks
from ..._utils.tables import NUMBER_KINDS, as_table, column_names, take
from ..._utils.validation.index import Index, pandas_index

# A sheet's row_key holds the hashes of the row's name and cells, and of the table's columns and
# labels. It starts with a letter, or read_excel might take it for a number.
KEY = re.compile("k([0-9a-f]{16})([0-9a-f]{8})([0-9a-f]{8})([0-9a-f]{8})")
# Sheets of release 0.4.0 may still be out. Their keys start with the row's stored digest.
STORED_KEY = re.compile("r([0-9a-f]{16})[0-9a-f]{16}")


def combine(*parts: Any) -> np.ndarray:
    """Hash arrays of integers, which are broadcast to one shape, into one array."""
    total = np.ones(1, np.uint64)
    for part in parts:
        mixed = total + np.asarray(part, np.uint64)
        total = hash_array(mixed.ravel()).reshape(mixed.shape)
    return total


def shorten(hashes: np.ndarray) -> np.ndarray:
    """Return the 32 bits that a sheet keeps of the hashes that it only checks."""
    return hashes >> np.uint64(32)


def hash_names(names: Any) -> np.ndarray:
    """Hash IDs, labels or names exactly: 1 equals 1.0, but not "1"."""
    plain = (int(name) if isinstance(name, float) and name % 1 == 0 else name for name in names)
    return hash_array(np.fromiter(map(ascii, plain), object), categorize=False)


def hash_ids(index: Index, n_rows: int) -> np.ndarray | None:
    """Return None unless the index names its rows. Bare integers may be read_csv's row numbers."""
    ids = pandas_index(index, np.arange(n_rows))
    levels = map(ids.get_level_values, range(ids.nlevels))
    if any(level.name is None and level.inferred_type == "integer" for level in levels):
        return None
    hashes = hash_names(ids.tolist())
    return hashes if pd.Index(hashes).is_unique else None


def hash_cells(X: Any, columns: list[str] | None = None) -> tuple[np.ndarray, list[str]] | None:
    """Return a hash of each row's cells, of shape (n_rows,), and the names of the columns.

    The columns' order does not matter. Given `columns`, use only those, or return None if X lacks
    one.
    """
    try:
        table, labels = as_table(X)
    except (TypeError, ValueError):  # no table, as with texts or images, so each row is one cell
        table, labels = pd.Series(np.fromiter(X, object), dtype=object).to_frame(), None
    names = column_names(labels or range(table.shape[1]))
    if columns is not None:
        if ((positions := pd.Index(names, object).get_indexer(columns)) < 0).any():
            return None
        table, names = take(table, columns=positions), columns
    # Each cell is hashed with its column's odd salt. A 0 stays 0, so sparse tables need no others.
    salts = hash_names(names) | np.uint64(1)
    if issparse(table):
        table = csr_array(table)
        cells = hash_array(_hash_numbers(table.data) * salts[table.indices])
        by_cell = csr_array((cells, table.indices, table.indptr), table.shape)
        return by_cell @ np.ones_like(salts), names
    frame = pd.DataFrame(table, copy=False)
    is_number = np.array([dtype.kind in NUMBER_KINDS for dtype in frame.dtypes])
    hashes = np.zeros(len(frame), np.uint64)
    for rows in blocks(*frame.shape):
        numbers = frame.iloc[rows, is_number].to_numpy(float, na_value=np.nan)
        cells = _hash_numbers(numbers.ravel()).reshape(numbers.shape) * salts[is_number]
        hashes[rows] = hash_array(cells.ravel()).reshape(cells.shape).sum(axis=1)
    for position in np.flatnonzero(~is_number):
        hashes += hash_array(_hash_others(frame.iloc[:, position]) * salts[position])
    return hashes, names


def _hash_numbers(numbers: np.ndarray) -> np.ndarray:
    """Ignore the type, and the last digits of a fraction, which a CSV file may change."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(np.rint(numbers) == numbers, numbers, numbers.astype(np.float32))
    return hash_array(np.where(np.isnan(rounded), np.nan, rounded.astype(float) + 0.0))


def _hash_others(column: pd.Series) -> np.ndarray:
    try:
        return hash_pandas_object(column, index=False).to_numpy()
    except (TypeError, ValueError):  # pandas cannot hash lists, arrays or surrogate escapes
        return hash_array(np.fromiter(map(pickle.dumps, column), object), categorize=False)


def write_keys(rows: np.ndarray, *checks: Any) -> list[str]:
    """Spell each row's hash, and the three hashes of KEY that a sheet is checked by."""
    parts = np.broadcast_arrays(rows, *map(shorten, checks))
    return ["k{:016x}{:08x}{:08x}{:08x}".format(*key) for key in zip(*parts, strict=True)]


def read_keys(cells: np.ndarray, pattern: re.Pattern[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys' parts, of shape (n_parts, n_keys), and a mask of the cells that are keys."""
    found = [pattern.fullmatch(str(cell).strip().lower()) for cell in cells]
    parts = np.array([[int(part, 16) for part in key.groups()] for key in found if key], np.uint64)
    return parts.reshape(-1, pattern.groups).T, np.array(list(map(bool, found)), bool)
