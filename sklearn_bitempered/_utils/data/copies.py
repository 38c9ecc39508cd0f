"""Find rows that are copies of each other, as a join or oversampling leaves them.

A held-out copy would vouch for its twin's wrong label. But the rows of a few categories are alike
by nature, and a model can learn about each only from the others.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from .blocks import SMALL_SAMPLE, as_floats, sample_rows
from .dataset import Dataset
from .fingerprints import row_fingerprints

# If more than this share of the sets of equal rows have mixed labels, each row was labelled by
# itself, and they are no copies.
MAX_DISAGREEMENT = 0.1
# Equal rows that make up more of a table than this share, such as blank ones, are no copies either,
# unless they are few.
MAX_COPY_SHARE, FEW_COPIES = 0.02, 10


def with_copies_marked(data: Dataset) -> Dataset:
    """Return numeric data in which copies act as one row with a weight, and are never split."""
    return replace(data, originals=find_originals(data.X, data, np.ones(data.X.shape[1], bool)))


def find_originals(X: Any, data: Dataset, is_compared: np.ndarray) -> np.ndarray | None:
    """Return each row's first copy or else its own position, (n_rows,); None if none is a copy.

    X is numeric, and `data` has its labels. `is_compared` is a mask of shape (n_features,).
    """
    counted = data.counted
    keys = row_fingerprints(X, np.where(is_compared, 1, np.inf))[counted]
    if np.diff(np.sort(keys)).all():  # the usual case, which needs far less memory
        return None
    if (originals := first_with_key(keys, data)) is None:
        return None
    distinct = np.sort(counted[np.unique(keys, return_index=True)[1]])
    return originals if _twins_are_unlikely(X, distinct, is_compared) else None


def first_with_key(keys: np.ndarray, data: Dataset) -> np.ndarray | None:
    """Do as `find_originals` does from `keys`: one for each counted row, equal for equal rows."""
    codes, counted = data.codes, data.counted
    _, firsts, kinds, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    twins = counted[firsts[kinds]]
    max_size = max(FEW_COPIES, MAX_COPY_SHARE * len(counted))
    is_copy = (twins != counted) & (sizes[kinds] <= max_size)
    twins = twins[is_copy]
    own = counted[is_copy]
    n_sets = len(np.unique(twins))
    n_split = len(np.unique(twins[codes[twins] != codes[own]]))
    if not n_sets or n_split > MAX_DISAGREEMENT * n_sets:
        return None
    originals = np.arange(len(codes))
    originals[own] = twins
    return originals


def _twins_are_unlikely(X: Any, distinct: np.ndarray, is_compared: np.ndarray) -> bool:
    """Return whether the columns' values could combine to over twice the `distinct` rows.

    That number is the exponential of the sum of the columns' entropies. Each column's usual
    value is left out, so that one-hot columns add up to their category's entropy. So is a level
    that only one distinct row has: once its twins are held out, nothing can be learnt of it.
    """
    sample = distinct[sample_rows(len(distinct), SMALL_SAMPLE)]
    cells = coo_array(as_floats(X[sample]) if isinstance(X, np.ndarray) else X[sample])
    counts = pd.DataFrame({"column": cells.col, "value": cells.data}).value_counts()
    # Zeros are not among the cells. In a column with none, the commonest value stands for them.
    by_column = counts.groupby("column")
    counts = counts[(by_column.cumcount() > 0) | (by_column.transform("sum") < len(sample))]
    is_lone_level = counts.groupby("column").transform("sum").to_numpy() == 1
    is_counted = is_compared[counts.index.get_level_values("column")] & ~is_lone_level
    shares = counts.to_numpy()[is_counted] / len(sample)
    return bool(-shares @ np.log(shares) > np.log(2 * len(distinct)))
