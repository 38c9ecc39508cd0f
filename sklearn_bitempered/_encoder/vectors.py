"""Read a column whose cells are lists or arrays of numbers, such as an embedding."""

from collections import Counter
from typing import Any

import numpy as np

from .._utils.warning_classes import ColumnWarning, warn
from .cells import STRAY_ROW_SHARE
from .fitted import VectorReading


def as_vector(cell: Any) -> np.ndarray:
    """Return a cell's numbers, also from "[0.1, 0.2]", or an empty array if it is no vector."""
    if isinstance(cell, str) and cell.startswith("["):
        cell = cell.strip("[] ").replace(",", " ").split()
    elif not isinstance(cell, list | tuple | np.ndarray) or isinstance(next(iter(cell), ""), str):
        return np.empty(0)  # a list of strings holds words, even if they are digits
    try:
        return np.asarray(cell, np.float64).ravel()
    except (TypeError, ValueError):
        return np.empty(0)


def find_size(name: str, cells: np.ndarray) -> int:
    """Return the length that nearly all vectors share, or 0 if it is no column of vectors."""
    vectors = [vector for vector in map(as_vector, cells) if len(vector)]
    if 2 * len(vectors) <= len(cells):
        return 0
    size, n_cells = Counter(map(len, vectors)).most_common(1)[0]
    if n_cells >= (1 - STRAY_ROW_SHARE) * len(vectors):
        return size
    if any((vector % 1 > 0).any() for vector in vectors):
        warn(
            ColumnWarning(
                f"Column {name!r} holds lists of unequal length, so their numbers count as words. "
                "If they are measurements, pad them with NaN, or summarise them."
            )
        )
    return 0


def read_vectors(column: Any, reading: VectorReading) -> np.ndarray:
    """Return an array of shape (n_rows, size), with NaN for a missing value."""
    matrix = np.full((len(column), reading["size"]), np.nan)
    n_strays = 0
    for row, vector in enumerate(map(as_vector, column)):
        if len(vector) == reading["size"]:
            matrix[row] = vector
        elif len(vector) and (n_strays := n_strays + 1) > STRAY_ROW_SHARE * len(column):
            raise ValueError(
                f"Column {reading['name']!r} held {reading['size']:,} numbers a cell in fit, but "
                f"now has cells of {len(vector):,}. Make them as in fit, or fit again."
            )
    return matrix


def mark_missing_vectors(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(np.isnan(matrix).all(axis=1))
