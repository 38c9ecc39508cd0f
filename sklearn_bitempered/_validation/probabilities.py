"""Match the columns of a matrix of probabilities with the classes."""

from typing import Any

import numpy as np

from .answers import match_labels
from .features import SUM_SLACK, as_pandas, check_finite_array
from .index import name_rows, plain_index, refuse_other_order
from .labels import check_labels, name_some


def classes_of_columns(
    proba: Any, seen: np.ndarray, names: Any, name: str, cure: str
) -> np.ndarray:
    """Return each column's class, spelt as in `seen`, the sorted labels.

    `names` default to a frame's columns. Errors call the argument `name`, and advise `cure`.
    """
    if names is None:
        names = list(getattr(proba, "columns", seen))
        if np.ndim(proba) == 2 and np.shape(proba)[1] > len(names):
            raise ValueError(
                f"{name} has {np.shape(proba)[1]} columns, but y has only {len(seen)} classes. "
                f"{cure}"
            )
        if names == list(range(len(seen))) and not np.isin(seen, names).all():
            return seen  # a frame with no names
    names = np.array(names, dtype=object).ravel()
    codes = match_labels(names, seen)
    lacking = np.setdiff1d(np.arange(len(seen)), codes)
    if len(lacking):
        raise ValueError(
            f"y has the labels {name_some(seen[lacking])}, which are not among the classes of "
            f"{name}'s columns, {name_some(names)}. {cure}"
        )
    names[codes >= 0] = seen[codes[codes >= 0]].tolist()
    columns = check_labels(names.tolist(), "classes")
    if len(np.unique(columns)) < len(columns):
        raise ValueError(f"{name} has two columns for one class: {name_some(names)}. Add them up.")
    return columns


def check_label_proba(
    label_proba: Any, y: Any, labels: np.ndarray, classes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return distributions of shape (n_rows, n_classes), and the sorted classes of their columns.

    `labels` is the checked `y`. If a fitted model's `classes` are given, the columns must match.
    """
    label_proba = as_pandas(label_proba)
    if (index := plain_index(y))[0]:
        refuse_other_order(label_proba, index, "label_proba")
    seen = np.unique(labels) if classes is None else classes
    cure = "Pass a DataFrame with a column for each class, named by its label."
    columns = classes_of_columns(label_proba, seen, None, "label_proba", cure)
    proba = check_finite_array(label_proba, "label_proba", non_negative=True)
    if proba.shape != (len(labels), len(columns)):
        raise ValueError(
            f"label_proba must have a row for each of the {len(labels):,} labels, and a column for "
            f"each of the classes {name_some(columns)}; got shape {proba.shape}."
        )
    if classes is not None and len(columns) > len(classes):
        raise ValueError(
            f"label_proba has the columns {name_some(columns)}, but the model's classes are "
            f"{name_some(classes)}. Fit afresh, or name every class in the first partial_fit."
        )
    sums = proba.sum(axis=1, dtype=np.float64)
    if (is_bad := abs(sums - 1) > SUM_SLACK).any():
        raise ValueError(
            f"Each row of label_proba must sum to 1, but those at the "
            f"{name_rows(label_proba, is_bad)} do not. Divide counts or scores by their row's sum."
        )
    order = np.argsort(columns)
    return np.ascontiguousarray(proba[:, order] / sums[:, None]), columns[order]
