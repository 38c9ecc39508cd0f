"""Lay a matrix of tags out as a vector, since an audit of tags treats each cell as a row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..._utils.validation.frames import as_pandas
from ..._utils.validation.index import Index, refuse_other_order, select_index
from ..._utils.validation.tags import is_tag_matrix, order_tags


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
        columns = (str(column).strip().casefold() for column in getattr(values, "columns", ()))
        if "verified_label" in columns:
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
