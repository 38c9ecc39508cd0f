"""Checks on a matrix of tags, in which a row may have any number of them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..warning_classes import LabelWarning, warn
from .features import refuse_masked
from .frames import as_pandas
from .index import name_rows, plain_name
from .labels import FEW_ROWS, MAKE_TAG_MATRIX, name_some


def is_tag_matrix(y: Any) -> bool:
    """Return whether `y` has several columns. Lists of unequal length have none."""
    try:
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    except ValueError:
        return False
    return len(shape) == 2 and shape[1] > 1


def check_tags(y: Any, name: str = "y") -> np.ndarray:
    """Return a mask of shape (n_rows, n_tags), from a dense or sparse matrix of 0 and 1."""
    refuse_masked(y, name)
    y = y.tocsr() if issparse(y) else as_pandas(y)
    cells = y.data if issparse(y) else np.asarray(y)
    if (is_null := pd.isna(cells)).any():
        where = "" if issparse(y) else f" at the {name_rows(y, is_null.any(axis=1))}"
        raise ValueError(
            f"Input {name} contains NaN or None{where}. If a blank means that the row lacks the "
            "tag, fill it with 0; otherwise remove the row."
        )
    if (is_odd := (cells != 0) & (cells != 1)).any():
        raise ValueError(
            f"{name} has several columns, so it must be a matrix of tags, with only the numbers 0 "
            f"and 1; got {name_some(pd.unique(cells[is_odd]))}. {MAKE_TAG_MATRIX} For several "
            "targets with their own classes, use MultiOutputClassifier."
        )
    return (y != 0).toarray(order="C") if issparse(y) else np.array(cells, bool, order="C")


def tag_names(y: Any) -> list[Any] | None:
    """Return a table's column names as plain objects, or None if nobody has named them."""
    columns = getattr(as_pandas(y), "columns", None)
    is_numbered = isinstance(columns, pd.RangeIndex) and (columns.start, columns.step) == (0, 1)
    is_named = columns is not None and not is_numbered
    return list(map(plain_name, columns)) if is_named else None  # type: ignore[arg-type]


def order_tags(y: Any, names: list[Any] | None, name: str = "y") -> slice | list[int]:
    """Return the indexer that orders the columns of `y` as `names`. Unnamed ones go by position."""
    if (own := tag_names(y)) is None or names is None or own == names:
        return slice(None)
    if len(set(own)) == len(own) == len(names) and set(own) == set(names):
        return [own.index(tag) for tag in names]
    if list(range(len(names))) in (own, names):
        return slice(None)
    raise ValueError(
        f"{name} has the columns {name_some(own)}, but the tags are "
        f"{name_some(names)}. Name them as in the first Y."
    )


def warn_if_one_hot(tags: np.ndarray) -> None:
    if len(tags) > FEW_ROWS and (tags.sum(axis=1) == 1).all():
        warn(
            LabelWarning(
                "Every row has exactly one tag, but tags are taken to be independent, so a row may "
                "be given none or several. If they are one-hot classes, pass their argmax instead."
            )
        )
