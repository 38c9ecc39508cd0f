"""Checks on labels and groups."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import column_or_1d

from ..warning_classes import LabelWarning, warn
from .features import refuse_masked
from .index import name_rows

# Up to this many rows, a class for nearly every row is not suspicious, as in scikit-learn.
FEW_ROWS = 20
# What a blank cell becomes when a column is turned into strings.
BLANK_SPELLINGS = ("", "nan", "<NA>", "NaT")
MAKE_TAG_MATRIX = "MultiLabelBinarizer makes such a matrix from lists of tags."


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return the labels as a vector of strings, booleans or whole numbers."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if issparse(y) and y.ndim == 2 and y.shape[1] > 1:
        raise _several_labels_error(name)
    if issparse(y):
        raise ValueError(f"{name} is sparse; pass a dense vector with one label for each row.")
    refuse_masked(y, name)
    if hasattr(y, "to_pylist"):  # Arrow's own conversion can fill a null with another label
        y = y.to_pylist()
    is_list = isinstance(y, list | tuple)
    try:
        labels = np.asarray(y)
    except ValueError:  # rows of unequal length
        raise _several_labels_error(name) from None
    if labels.ndim == 0:
        raise ValueError(f"{name} must be a list or 1d array of labels; got {type(y).__name__}.")
    if labels.size > len(labels):
        raise _several_labels_error(name)
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)  # which refuses complex numbers
    if labels.dtype.kind == "T":  # StringDType, which much of NumPy and scikit-learn cannot take
        labels = labels.astype(object)
    # NumPy turns a list such as ["a", nan] into strings, so look at the list itself.
    if labels.dtype.kind == "O" or (is_list and labels.dtype.kind in "USf"):
        labels = _check_objects(y, labels, name)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise _missing_label_error(name, y, ~np.isfinite(labels))
    if labels.dtype.kind not in "biufUSO" or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError(
            f"Unknown label type: {name} is continuous or of dtype {labels.dtype}, and a "
            "classifier needs classes. Pass strings, booleans or whole numbers."
        )
    return labels


def _check_objects(y: Any, labels: np.ndarray, name: str) -> np.ndarray:
    """Return `labels`, as a numeric array if they are numbers. Refuse any that NumPy altered."""
    objects = np.array(y, object).ravel() if isinstance(y, list | tuple) else labels
    types = set(map(type, objects))
    if any(issubclass(kind, Collection) and not issubclass(kind, str | bytes) for kind in types):
        raise _several_labels_error(name)
    distinct = set(objects)
    if any(map(is_missing, distinct)):
        raise _missing_label_error(name, y, np.array(list(map(is_missing, objects))))
    if not any(all(issubclass(t, kind) for t in types) for kind in (str, bytes, Real | np.bool_)):
        raise ValueError(
            f"Unknown label type: {name} holds {' and '.join(sorted(t.__name__ for t in types))}. "
            "Make the labels all strings or all whole numbers."
        )
    if not all(issubclass(kind, str) for kind in types):
        labels = np.array(objects.tolist())
    kept = set(labels.tolist())
    changed = [v for v in distinct if (v.item() if isinstance(v, np.generic) else v) not in kept]
    if changed or (distinct and labels.dtype.kind == "O" and kind_of(labels) == "numbers"):
        raise ValueError(
            f"NumPy cannot hold the labels {(changed or [*distinct])[:8]} of {name} exactly, so "
            "classes could merge. Pass plain strings or smaller whole numbers."
        )
    return labels


def kind_of(labels: np.ndarray) -> str:
    first = labels[0] if len(labels) else labels.dtype.type()
    return (
        "strings" if isinstance(first, str) else "bytes" if isinstance(first, bytes) else "numbers"
    )


def _several_labels_error(name: str) -> ValueError:
    return ValueError(
        f"{name} should be a 1d array with one label for each row, but is multilabel. Take the "
        "argmax of one-hot rows. For several tags a row, pass a 0/1 matrix to audit_tags, or to "
        f"BiTemperedClassifier, which GridSearchCV can tune. {MAKE_TAG_MATRIX}"
    )


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def _missing_label_error(name: str, y: Any, is_null: np.ndarray) -> ValueError:
    return ValueError(
        f"Input {name} contains NaN, None or infinity: a missing label at the "
        f"{name_rows(y, is_null)}. Remove or label those rows; dropna(how='all') removes a "
        "table's empty ones. If a class is named 'None' or 'NA', read the file with "
        "keep_default_na=False."
    )


def check_groups(groups: Any, y: np.ndarray) -> Any:
    """Return the groups, as text if their types are mixed, so that they can be sorted.

    A large file may come with 12 in some rows and "12" in others, which is one group.
    """
    check_consistent_length(y, groups)
    if groups is None:
        return None
    cells = np.asarray(groups, dtype=object).ravel()
    if len(cells) != len(y):
        raise ValueError(
            f"groups must have one value for each row; got shape {np.shape(groups)}. Combine "
            "several columns with groupby(columns).ngroup()."
        )
    if (is_null := pd.isna(cells)).any():
        raise ValueError(
            f"groups has missing values at the {name_rows(groups, is_null)}. Give each such row a "
            "group of its own."
        )
    if not pd.api.types.infer_dtype(cells).startswith("mixed"):
        return groups
    whole = (int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell for cell in cells)
    return np.array(list(map(str, whole)), dtype=object)


def check_classes(
    classes: np.ndarray, n_rows: float = math.inf, has_weight: Any = True
) -> np.ndarray:
    """Refuse a single class, and warn of classes that are probably not what was meant.

    Only classes that have a weight get a warning. `has_weight` may be a mask of shape (n_classes,).
    """
    if len(classes) < 2:
        raise ValueError(
            "Training needs rows of at least 2 classes; got "
            f"{len(classes)} class: {classes.tolist()}."
        )
    used = classes[np.broadcast_to(has_weight, classes.shape)]
    if FEW_ROWS < n_rows < 2 * len(used):
        warn(
            LabelWarning(
                f"y has {len(used):,} classes in {n_rows:,} rows. Is it an ID column, or the "
                "target of a regression? Pass the column that holds the classes."
            )
        )
    if kind_of(classes) == "strings":
        _warn_of_odd_spellings(used.tolist())
    return classes


def _warn_of_odd_spellings(classes: list[str]) -> None:
    spellings = defaultdict(list)
    for label in classes:
        spellings[meaning_of(label)].append(label)
    # Escapes tell two Unicode forms apart, which would print alike.
    lookalikes = [
        repr(labels) if unicodedata.is_normalized("NFKC", "".join(labels)) else ascii(labels)
        for labels in spellings.values()
        if len(labels) > 1
    ]
    if lookalikes:
        warn(
            LabelWarning(
                "Some labels differ only in case, spaces, Unicode form or how a number is written, "
                f"and count as different classes: {', '.join(lookalikes[:8])}. Merge any that are "
                "one."
            )
        )
    blanks = [label for label in classes if label.strip() in BLANK_SPELLINGS]
    if blanks:
        warn(
            LabelWarning(
                f"The labels {blanks} look like missing ones, but count as classes. Remove or "
                "label those rows."
            )
        )


def meaning_of(label: Any) -> str | Decimal:
    """Return a label's normal form: a Decimal for a number, or else text without case or spaces."""
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    folded = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    try:
        number = Decimal(folded)
    except InvalidOperation:
        return folded
    return number if number.is_finite() else folded


def encode_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position in the sorted `classes`."""
    if not len(y):
        return np.zeros(0, np.intp)
    if kind_of(y) == kind_of(classes):
        codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        y = y[classes[codes] != y]
        if not len(y):
            return codes
    raise ValueError(
        f"y has new classes {name_some(np.unique(y))} that are not among the model's "
        f"{name_some(classes)}. Fit afresh with warm_start=False, or name every class in the "
        "first call to partial_fit."
    )


def match_columns(model: Any, labels: np.ndarray) -> np.ndarray:
    """Return the position of each of a fitted model's classes in the sorted `labels` of its fit."""
    if not hasattr(model, "classes_"):
        name = type(model).__name__
        raise ValueError(f"estimator must be a classifier, but a fitted {name} lacks classes_.")
    # A model may number the labels itself, which keeps their order. A resampler may lose a class.
    known = np.asarray(model.classes_)
    return np.searchsorted(np.sort(known) if len(known) == len(labels) else labels, known)


def name_some(labels: np.ndarray | list[Any]) -> str:
    more = f" and {len(labels) - 8:,} more" if len(labels) > 8 else ""
    return f"{labels[:8] if isinstance(labels, list) else labels[:8].tolist()}{more}"
