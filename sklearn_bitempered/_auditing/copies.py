"""Find rows that are copies of each other, as an export or a join leaves them.

A copy in another fold would vouch for its twin's wrong label. But the rows of a few categories are
alike by nature, and a model can learn about each only from the others.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._data.blocks import SMALL_SAMPLE, blocks, row_width, sample_rows
from .._data.dataset import Dataset
from .._encoder import marks_serial_numbers
from .encoded_table import EncodedTable, is_one_text_a_row

# If more than this share of the sets of equal rows have mixed labels, each row was labelled by
# itself, and they are no copies.
MAX_DISAGREEMENT = 0.1
# Equal rows that make up more of a table than this, such as blank ones, are no copies either.
MAX_SHARE = 0.02


def find_originals(table: EncodedTable | None, data: Dataset) -> np.ndarray:
    """Return for each row the position of its first copy, or else its own; shape (n_rows,)."""
    codes = data.codes
    counted = data.counted
    originals = np.arange(len(codes))
    if table is not None:
        keys = fingerprints(table)[counted]
    elif is_one_text_a_row(data.X):
        keys = np.asarray(data.X, object)[counted]
    else:
        return originals
    _, firsts, kinds, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    twins = counted[firsts[kinds]]
    is_copy = (twins != counted) & (sizes[kinds] <= max(2, MAX_SHARE * len(counted)))
    twins = twins[is_copy]
    own = counted[is_copy]
    n_sets = len(np.unique(twins))
    n_split = len(np.unique(twins[codes[twins] != codes[own]]))
    if not n_sets or n_split > MAX_DISAGREEMENT * n_sets:
        return originals
    if table is None or _twins_are_unlikely(table, np.sort(counted[firsts])):
        originals[own] = twins
    return originals


def first_alike(originals: Any, labels: np.ndarray, answers: np.ndarray) -> np.ndarray | None:
    """Return each row's first copy that has its label and answer too, or None with no copies."""
    if np.array_equal(originals, np.arange(len(labels))):
        return None
    kinds = np.column_stack([originals, labels, answers])
    _, firsts, numbers = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
    return firsts[numbers.ravel()]


def fingerprints(table: EncodedTable) -> np.ndarray:
    """Return a number for each row that only equal rows share. Blocks bound the float64 copies."""
    X = table.X
    direction = np.random.default_rng(0).random(X.shape[1]) * _is_compared(table)
    return np.concatenate([X[rows] @ direction for rows in blocks(X.shape[0], row_width(X))])


def _is_compared(table: EncodedTable) -> np.ndarray:
    """Return a mask over the outputs. Row numbers differ even between copies."""
    return ~marks_serial_numbers(table.encoder) & (table.roles != "step")


def _twins_are_unlikely(table: EncodedTable, distinct: np.ndarray) -> bool:
    """Return whether the columns' values could combine to over twice the `distinct` rows.

    That number is the exponential of the sum of the columns' entropies. A level that only one
    distinct row has does not count: once its twins are held out, nothing can be learnt of it.
    """
    sample = distinct[sample_rows(len(distinct), SMALL_SAMPLE)]
    cells = table.X[sample].tocoo()
    counts = pd.DataFrame({"output": cells.col, "value": cells.data}).value_counts()
    outputs = counts.index.get_level_values("output")
    shares = counts.to_numpy() / len(sample)
    is_lone_level = (table.roles[outputs] == "category") & (counts.to_numpy() == 1)
    entropy = -(shares * np.log(shares))[_is_compared(table)[outputs] & ~is_lone_level].sum()
    return bool(entropy > np.log(2 * len(distinct)))
