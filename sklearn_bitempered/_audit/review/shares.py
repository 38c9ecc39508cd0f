"""A table of the true classes' or tags' shares, over all rows or within groups."""

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.validation.frames import as_pandas
from ..._utils.validation.index import Index, as_column, refuse_other_order
from ..._utils.validation.label_matching import is_blank
from ..._utils.validation.spellings import merge_spellings
from .estimates import estimate_shares, speaks_for_table
from .record import Record

COLUMNS = ["share", "share_low", "share_high"]


def tabulate_shares(record: Record, by: Any) -> pd.DataFrame:
    """Return a row for each class or tag; with `by`, for each of its values and each of those."""
    tags, n_rows = record.tags, record.n_table_rows
    index = as_column(tags.names if tags else record.classes).rename("tag" if tags else "class")
    width = len(index)
    groups = np.zeros(n_rows, np.intp)
    if by is not None:
        groups, values = _check_by(by, n_rows, record.table_index)
        levels = [values.get_level_values(i).repeat(width) for i in range(values.nlevels)]
        names = [f"{name} (by)" if name == index.name else name for name in values.names]
        levels.append(index[np.tile(np.arange(width), len(values))])
        index = pd.MultiIndex.from_arrays(levels, names=[*names, index.name])
    if not (record.has_rate or speaks_for_table(record)):
        return pd.DataFrame(np.nan, index, COLUMNS)
    if tags:  # each tag's cells are a group, and its share is that of their class 1
        cells = (width * groups[:, None] + np.arange(width)).ravel()
        return pd.DataFrame(estimate_shares(record, cells)[:, 1], index, COLUMNS)
    return pd.DataFrame(estimate_shares(record, groups).reshape(len(index), -1), index, COLUMNS)


def _check_by(by: Any, n_rows: int, index: Index) -> tuple[np.ndarray, pd.Index]:
    """Return each row's group, of shape (n_rows,), and the groups' sorted values."""
    by = by.to_frame(index=False) if isinstance(by, pd.MultiIndex) else as_pandas(by)
    if np.shape(by)[:1] != (n_rows,) or 0 in np.shape(by):
        got = repr(by) if isinstance(by, str) else f"shape {np.shape(by)}"
        raise ValueError(
            f"by must have a value for each of the {n_rows:,} rows; got {got}. An audit does not "
            "keep the table, so pass the column itself, as in by=table['region']."
        )
    refuse_other_order(by, index, "by")
    if hasattr(by, "columns"):
        columns = [pd.Series(by[name], name=name) for name in by.columns]
    elif np.ndim(by) == 2:
        columns = [column.rename(None) for _, column in pd.DataFrame(by).items()]
    else:
        columns = [pd.Series(by, name=getattr(by, "name", None))]
    keys = [_merge_spellings(column.reset_index(drop=True)) for column in columns]
    grouped = keys[0].groupby(keys, dropna=False, observed=True)
    return grouped.ngroup().to_numpy(), grouped.size().index


def _merge_spellings(column: pd.Series) -> pd.Series:
    """Give texts their commonest spelling. A blank is NaN."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    filled = column[~column.map(is_blank).astype(bool)]
    merged = merge_spellings(filled.to_numpy(object), "by")
    return pd.Series(as_column(merged), filled.index, name=column.name).reindex(column.index)
