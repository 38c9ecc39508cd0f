"""Checks on a matrix of tags, in which a row may have any number of them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._utils.warning_classes import LabelWarning, warn
from .features import refuse_masked
from .frames import as_pandas
from .index import Index, name_rows, plain_name, refuse_other_order, select_index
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
        f"{name} has the columns {name_some(as_objects(own))}, but the tags are "
        f"{name_some(as_objects(names))}. Name them as in the first Y."
    )


def as_objects(names: Any) -> np.ndarray:
    return np.fromiter(names, object)  # a tuple stays one name


def warn_if_one_hot(tags: np.ndarray) -> None:
    if len(tags) > FEW_ROWS and (tags.sum(axis=1) == 1).all():
        warn(
            LabelWarning(
                "Every row has exactly one tag, but tags are taken to be independent, so a row may "
                "be given none or several. If they are one-hot classes, pass their argmax instead."
            )
        )


class TagLayout(NamedTuple):
    """The layout of a tag audit's cells: position = row * n_tags + tag. It is stored as a dict."""

    n_rows: int
    names: np.ndarray  # (n_tags,)
    row_index: Index

    def cell_index(self) -> Index:
        rows, tags = np.divmod(np.arange(self.n_rows * len(self.names)), len(self.names))
        levels, names = select_index(self.row_index, rows)
        return (*levels, self.names[tags]), (*map(apart_from_tag, names), "tag")

    def flatten(self, values: Any, name: str) -> Any:
        """Return a matrix like Y as a vector over the cells, and a sheet or a vector as it is."""
        values = as_pandas(values)
        shape = (self.n_rows, len(self.names))
        if any(
            str(n).strip().casefold() == "verified_label" for n in getattr(values, "columns", ())
        ):
            return values
        if not is_tag_matrix(values):
            _refuse_tag_by_tag(values, shape, name)
            return values
        if np.shape(values) != shape:
            raise ValueError(
                f"{name} must have the shape {shape}, as Y had; got {np.shape(values)}. A sheet "
                "needs its columns position and verified_label."
            )
        if issparse(values) and name == "verified":
            raise ValueError(
                "verified is sparse, so an empty cell may mean 0 or no answer. Pass a dense "
                "matrix, with NaN where there is no answer."
            )
        if self.row_index[0]:
            refuse_other_order(values, self.row_index, name)
        order = order_tags(values, self.names.tolist(), name)
        cells = values.toarray() if issparse(values) else values
        cells = cells if np.ma.isMaskedArray(cells) else np.asarray(cells, object)
        return cells[:, order].ravel()


def _refuse_tag_by_tag(values: Any, shape: tuple[int, int], name: str) -> None:
    index = getattr(values, "index", None)
    if isinstance(index, pd.MultiIndex) and len(index) == shape[0] * shape[1]:
        last = index.codes[-1].reshape(shape)
        if (last != last[0]).any():
            raise ValueError(
                f"{name} has its cells in another order than row by row, with the tag as the last "
                "level of the index. Pass a matrix like Y."
            )


def apart_from_tag(name: Any) -> Any:
    return "tag (table)" if name == "tag" else name
