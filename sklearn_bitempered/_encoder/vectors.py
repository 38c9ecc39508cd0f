"""Read a column whose cells are lists or arrays of numbers, such as an embedding."""

from collections import Counter
from typing import Any

import numpy as np

from .._utils.warning_classes import ColumnWarning, warn
from .cells import STRAY_SHARE, Reading

NO_VECTOR = np.empty(0)


def as_vector(cell: Any) -> np.ndarray:
    """Return no numbers for a cell that is no vector. A CSV file holds one as "[0.1, 0.2]"."""
    if isinstance(cell, str) and cell.startswith("["):
        cell = cell.strip("[] ").replace(",", " ").split()
    elif not isinstance(cell, list | tuple | np.ndarray) or isinstance(next(iter(cell), ""), str):
        return NO_VECTOR  # "12" in a list is a word
    try:
        return np.asarray(cell, np.float64).ravel()
    except (TypeError, ValueError):
        return NO_VECTOR


def find_size(name: str, cells: np.ndarray) -> int:
    """Return how many numbers nearly every vector holds, or 0 if most `cells` are none."""
    vectors = [vector for vector in map(as_vector, cells) if len(vector)]
    if 2 * len(vectors) <= len(cells):
        return 0
    size, n_cells = Counter(map(len, vectors)).most_common(1)[0]
    if n_cells >= (1 - STRAY_SHARE) * len(vectors):
        return size
    if any((vector % 1 > 0).any() for vector in vectors):
        warn(
            ColumnWarning(
                f"Column {name!r} holds lists of unequal length, so their numbers count as words. "
                "If they are measurements, pad them with NaN, or summarise them."
            )
        )
    return 0


def read_vectors(column: Any, reading: Reading) -> np.ndarray:
    """Return the shape (n_rows, size), with NaN for a missing value."""
    matrix = np.full((len(column), reading["size"]), np.nan)
    n_strays = 0
    for row, vector in enumerate(map(as_vector, column)):
        if len(vector) == reading["size"]:
            matrix[row] = vector
        elif len(vector) and (n_strays := n_strays + 1) > STRAY_SHARE * len(column):
            raise ValueError(
                f"Column {reading['name']!r} held {reading['size']:,} numbers a cell in fit, but "
                f"now has cells of {len(vector):,}. Make them as in fit, or fit again."
            )
    return matrix


def mark_missing_vectors(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(np.isnan(matrix).all(axis=1))
