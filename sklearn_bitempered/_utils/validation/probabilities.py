"""Match the columns of a matrix of probabilities with the classes."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .features import SUM_SLACK, check_finite_array
from .frames import as_pandas
from .index import name_rows, plain_index, refuse_other_order
from .label_matching import match_labels
from .labels import check_labels, name_some

# The given order of the columns is refused only if another beats it, in labels matched, by this
# factor.
FAR_BETTER = 1.5
# A lead of this many standard errors is taken for more than chance.
BEYOND_CHANCE = 3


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


def refuse_misplaced_columns(
    proba: np.ndarray, columns: np.ndarray, labels: np.ndarray, name: str, cure: str
) -> None:
    """Refuse `proba`, of shape (n_rows, n_classes), if its columns seem to be of other classes.

    `columns` has the class that each was taken for, and `labels` a class for each row.
    """
    order = np.argsort(columns)
    rows = np.arange(len(labels))
    own = order[np.searchsorted(columns[order], labels).clip(max=len(columns) - 1)]
    by_class = csr_array((np.ones(len(rows)), (own, rows)), (len(columns), len(rows)))
    sizes = np.bincount(own, minlength=len(columns))
    # A class's favourite is the column that is most above its usual level on that class's rows.
    lift = by_class @ proba - np.outer(sizes, proba.mean(axis=0))
    favourite = np.where(sizes > 0, lift.argmax(axis=1), np.arange(len(columns)))
    # Wrong labels may favour another class's column, but that class then keeps it too.
    is_misplaced = favourite[favourite] != favourite
    rows = rows[is_misplaced[own]]
    top = proba.max(axis=1)[rows]
    agrees = proba[rows, own[rows]] == top
    would_agree = (proba[rows, favourite[own[rows]]] == top) & ~agrees
    # Discount one row for each class: a favourite chosen on these rows matches one by luck alone.
    n_rows, n_other = np.array([len(rows), would_agree.sum()]) - is_misplaced.sum()
    n_own = agrees.sum()
    if n_other <= max(n_rows / 2, FAR_BETTER * n_own):
        return
    if n_other - n_own > BEYOND_CHANCE * np.sqrt(n_other + n_own):
        label = np.argmax(sizes * is_misplaced)
        raise ValueError(
            f"The columns of {name} were taken for the classes {name_some(columns)}, in that "
            f"order, but another order agrees far better with y: the rows labelled "
            f"{columns.tolist()[label]!r} favour column {favourite[label]}, not {label}. {cure}"
        )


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
    refuse_misplaced_columns(proba, columns, labels, "label_proba", cure)
    order = np.argsort(columns)
    return np.ascontiguousarray(proba[:, order] / sums[:, None]), columns[order]
