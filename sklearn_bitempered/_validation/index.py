"""A pandas index as plain arrays."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

Index = tuple[tuple[np.ndarray, ...], tuple[Any, ...]]


def plain_index(*candidates: Any) -> Index:
    """Return the levels and names of the first pandas index."""
    index = next((data.index for data in candidates if hasattr(data, "iloc")), None)
    if index is None:
        return (), ()
    levels = tuple(np.array(index.get_level_values(i)) for i in range(index.nlevels))
    return levels, tuple(index.names)


def refuse_other_order(values: Any, index_levels: tuple[np.ndarray, ...], name: str) -> None:
    """Rows pair by position, so the same index in another order can only be a mistake."""
    if not hasattr(values, "iloc") or not index_levels:
        return
    own, wanted = (
        list(zip(*levels, strict=True)) for levels in (plain_index(values)[0], index_levels)
    )
    if own != wanted and Counter(own) == Counter(wanted):
        raise ValueError(
            f"{name} has the index of the audited rows in another order. Pass "
            f"{name}.reindex(X.index), or {name}.to_numpy() to pair the rows by position."
        )
