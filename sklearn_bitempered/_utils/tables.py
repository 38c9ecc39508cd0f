"""Bring any table to one of two forms, a numeric matrix or a pandas frame, and name its columns."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .validation.frames import as_pandas

NUMBER_KINDS = "biuf"
# What pandas calls an object column whose cells are all Python numbers.
NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def as_table(X: Any) -> tuple[Any, list[Any] | None]:
    """Return the table, and its column labels if it has any. It may share memory with `X`."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}. Give at least one row and one column.")
        return X, list(X.columns)
    if isinstance(X, list | tuple):
        X = np.array(X, object) if (array := np.asarray(X)).dtype.kind == "U" else array
    X = check_array(X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False)
    if X.dtype.kind in NUMBER_KINDS:
        return X, None
    X = np.char.decode(X, errors="surrogateescape") if X.dtype.kind == "S" else X
    # pandas' own type for strings cannot hold surrogate escapes.
    return pd.DataFrame(X, dtype=object if X.dtype.kind in "OUT" else None), None


def get_column(table: Any, position: int) -> Any:
    """Return a pandas Series, or a vector of numbers. A sparse table should be CSC, for speed."""
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    if not sparse.issparse(table):
        return table[:, position]
    # SciPy's indexing would take long over all the columns of a wide table.
    table, column = table.tocsc(), np.zeros(table.shape[0], table.dtype)
    cells = slice(*table.indptr[position : position + 2])
    np.add.at(column, table.indices[cells], table.data[cells])
    return column


def take(table: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    """Select by position."""
    return getattr(table, "iloc", table)[rows, columns]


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


def name_at(names: list[str] | None, position: int) -> str:
    return names[position] if names else f"x{position}"


def are_strings(labels: list[Any] | None) -> bool:
    return labels is not None and all(isinstance(label, str) for label in labels)


def select_named(table: Any, labels: list[Any], wanted: list[str], were_strings: bool) -> Any:
    """Return a frame's `wanted` columns in order. `were_strings`: the labels in fit were strings.

    A CSV file turns the label 0 into "0", which still names the same column.
    """
    names = make_unique(map(str, labels)) if were_strings else column_names(labels)
    if names == wanted:
        return table
    positions = {name: position for position, name in enumerate(names)}
    if not were_strings:
        positions = {f"x{name}": j for name, j in positions.items() if name.isdigit()} | positions
    missing = [name for name in wanted if name not in positions]
    if not missing:
        return take(table, columns=[positions[name] for name in wanted])
    # Names cannot be matched with bare numbers, so those go by position.
    if were_strings and not any(isinstance(label, str) for label in labels):
        return table
    if not were_strings and are_strings(labels) and all(re.fullmatch(r"x\d+", n) for n in wanted):
        return table
    raise ValueError(
        f"X lacks {len(missing)} of the columns seen in fit: {str(missing[:20])[1:-1]}. "
        "Add them, empty if their values are unknown, or fit again without them."
    )


def as_text(cell: Any) -> str:
    """Spell any sequence as a CSV file spells a list. Parquet turns lists into arrays."""
    if not isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return str(cell)
    items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
    return str([item.item() if isinstance(item, np.generic) else item for item in items])


def printable(name: Any) -> str:
    """Spell out surrogate escapes, which can neither be printed nor name a frame's column."""
    return str(name).encode(errors="backslashreplace").decode()
