"""Bring any input to one of two forms: a numeric matrix, or a pandas frame."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

NUMBER_KINDS = "biuf"
KINDS = dict.fromkeys(NUMBER_KINDS, "number") | {"M": "date", "m": "duration"}
# What pandas calls an object column whose cells are all Python numbers.
NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def as_table(X: Any) -> tuple[Any, list[Any] | None]:
    """Return the table, and its column labels if it has any. It may share memory with `X`."""
    if "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame):
        # polars' own to_pandas would need pyarrow.
        X = pd.DataFrame({c.name: _polars_cells(c) for c in X})
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}. Give at least one row and one column.")
        return X, list(X.columns)
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
    X = check_array(X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False)
    if X.dtype.kind in NUMBER_KINDS:
        return X, None
    return pd.DataFrame(X.astype(str) if X.dtype.kind == "S" else X), None


def _polars_cells(column: Any) -> Any:
    if str(column.dtype).startswith(("Categorical", "Enum")):
        return pd.Categorical(column.to_numpy())
    has_no_numpy_type = column.dtype.is_nested() or str(column.dtype).endswith("Int128")
    return column.to_list() if has_no_numpy_type else column.to_numpy()


def typed_kinds(table: Any, *, keep_categorical: bool) -> dict[int, str]:
    """Return, by position, the kind of each column whose dtype settles it."""
    if not hasattr(table, "iloc"):
        return dict.fromkeys(range(table.shape[1]), "number")
    kinds = {j: KINDS[dtype.kind] for j, dtype in enumerate(table.dtypes) if dtype.kind in KINDS}
    for j, dtype in enumerate(table.dtypes):
        if keep_categorical and _is_categorical(dtype):
            kinds[j] = "category"
        elif (
            j not in kinds and pd.api.types.infer_dtype(table.iloc[:, j].dropna()) in NUMBER_OBJECTS
        ):
            kinds[j] = "number"
    return kinds


def _is_categorical(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) or str(dtype).startswith("dictionary<")  # Arrow's


def get_column(table: Any, position: int) -> Any:
    """Return a pandas Series, or a vector of numbers."""
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    return table[:, [position]].toarray().ravel() if sparse.issparse(table) else table[:, position]


def take(table: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    """Select by position."""
    return getattr(table, "iloc", table)[rows, columns]


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Return the same `size` random positions on every call, or all of them."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))


def column_names(labels: Iterable[Any]) -> list[str]:
    """Name integer labels as scikit-learn names an array's columns."""
    return make_unique(f"x{c}" if isinstance(c, int | np.integer) else str(c) for c in labels)


def make_unique(names: Iterable[str]) -> list[str]:
    """Add " (2)", " (3)" and so on to a name that is taken."""
    copies: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in copies:
            copies[name] += 1
            candidate = f"{name} ({copies[name]})"
        copies[candidate] = 1
    return list(copies)


def select_named(table: Any, names: list[str], wanted: list[str]) -> Any:
    """Return the `wanted` columns of a frame, in that order."""
    if names == wanted:
        return table
    positions = {name: position for position, name in enumerate(names)}
    if missing := [name for name in wanted if name not in positions]:
        raise ValueError(
            f"X lacks {len(missing)} of the columns seen in fit: {str(missing[:20])[1:-1]}. "
            "Add them, empty if their values are unknown, or fit again without them."
        )
    return take(table, columns=[positions[name] for name in wanted])
