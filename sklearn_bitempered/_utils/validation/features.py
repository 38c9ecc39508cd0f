"""Checks on arrays of numbers."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from ..data.blocks import BLOCK_VALUES
from .frames import as_pandas, from_records
from .index import name_rows

# Probabilities that were stored in half precision, or to two decimals, still pass.
SUM_SLACK = 0.05
ENCODE_IT = (
    "For a table with text, dates or missing values, put sklearn_bitempered.TableEncoder() first "
    "in a Pipeline, or use NoiseCalibratedClassifier."
)


def check_features(estimator: Any, X: Any, *, reset: bool = False) -> Any:
    """Return X as an array or CSR matrix. Its dtype is kept, so that a memory map is not copied.

    Given an `estimator`, the columns are checked against its own, or with `reset` recorded on it.
    """
    if _is_ready(X) and not hasattr(estimator, "feature_names_in_"):
        if reset and estimator is not None:
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", X.shape[1]) == X.shape[1]:
            return X
    refuse_masked(X, "X")
    X = as_pandas(X if reset else from_records(X, estimator))
    try:
        if estimator is None:
            X = check_array(X, accept_sparse="csr", input_name="X")
        else:
            X = validate_data(estimator, X, reset=reset, accept_sparse="csr")
        if X.dtype.kind == "O":  # a list that holds None, for one
            return check_finite_array(X, "X")
    except (TypeError, ValueError) as error:
        is_frame_of_objects = isinstance(error, TypeError) and hasattr(X, "columns")
        is_about_cells = isinstance(error, ValueError) and re.search(
            "NaN|string|convert", str(error)
        )
        if not is_about_cells and (not is_frame_of_objects or "names" in str(error)):
            raise
        raise ValueError(f"{_name_bad_cells(X, error)}. {ENCODE_IT}") from None
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold numbers; got dtype {X.dtype}. {ENCODE_IT}")
    return X


def _is_ready(X: Any) -> bool:
    """Return whether X is a small array or CSR matrix of finite floats, which needs no conversion.

    scikit-learn's checks would take several times as long as predicting a few rows.
    """
    is_csr = issparse(X) and X.format == "csr"
    if not (is_csr or type(X) is np.ndarray) or X.ndim != 2 or not 0 < X.size <= BLOCK_VALUES:
        return False
    return X.dtype in (np.float32, np.float64) and bool(np.isfinite(X.data if is_csr else X).all())


def _name_bad_cells(X: Any, error: Exception) -> str:
    """Return the first line of scikit-learn's message, with the rows or the columns at fault."""
    cause = str(error).splitlines()[0].rstrip(".")
    if isinstance(X, pd.DataFrame):
        others = [name for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]
        if others and "NaN" not in cause:
            return f"The columns {others[:8]} of X do not hold numbers: {cause.split('. ')[0]}"
    if "NaN" in cause and isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2:
        return f"{cause} at the {name_rows(X, np.asarray(pd.isna(X).any(axis=1)))}"
    return cause


def check_finite_array(values: Any, name: str, *, non_negative: bool = False) -> np.ndarray:
    """Return `values` as native float32 if they are float32, and otherwise as float64."""
    refuse_masked(values, name)
    array = np.asarray(values)
    is_float32 = array.dtype.kind == "f" and array.dtype.itemsize == 4
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its dtype is {array.dtype}")
        array = array.astype(np.float32 if is_float32 else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of real numbers: {error}.") from None
    if not np.isfinite(array).all():
        is_bad = ~np.isfinite(array).all(axis=tuple(range(1, array.ndim)))
        where = f" at the {name_rows(values, np.asarray(is_bad))}" if array.ndim else ""
        raise ValueError(f"{name} contains NaN or infinity{where}; replace or remove those values.")
    if non_negative and (array < 0).any():
        raise ValueError(f"{name} must not be negative; its lowest value is {array.min():g}.")
    return array


def refuse_masked(values: Any, name: str) -> None:
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in or remove their rows.")


def check_probabilities(values: Any, source: str, n_classes: int) -> np.ndarray:
    """Return checked (n_rows, n_classes) probabilities. Rows of 0 pass: some models give them."""
    proba = np.asarray(values)
    if proba.ndim != 2 or proba.shape[1] != n_classes:
        raise ValueError(
            f"{source} must give a probability for each row and each of the {n_classes} classes; "
            f"got shape {proba.shape}."
        )
    proba = check_finite_array(proba, f"The probabilities from {source}")
    sums = proba.sum(axis=1)
    bad = np.flatnonzero((proba.min(axis=1) < -1e-6) | ((sums != 0) & (abs(sums - 1) > SUM_SLACK)))
    if len(bad):
        raise ValueError(
            f"{source} must give probabilities, but row {bad[0]} has sum {sums[bad[0]]:.3g} and "
            f"minimum {proba[bad[0]].min():.3g}. If they are logits, apply a softmax; if other "
            "scores, divide each row by its sum."
        )
    return np.maximum(proba, 0) if proba.min(initial=0) < 0 else proba
