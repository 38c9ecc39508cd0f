"""Checks on labels and groups."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import column_or_1d

from .._utils.warning_classes import LabelWarning, warn
from .features import refuse_masked


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return the labels as a vector of strings, booleans or whole numbers."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if issparse(y):
        raise ValueError(f"{name} is sparse; pass a dense vector with one label for each row.")
    refuse_masked(y, name)
    labels = np.asarray(y)
    if labels.ndim == 0:
        raise ValueError(f"{name} must be a list or 1d array of labels; got {type(y).__name__}.")
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    # NumPy turns a list such as ["a", nan] into strings, so look at the list itself.
    if labels.dtype.kind == "O" or (labels.dtype.kind == "U" and isinstance(y, list | tuple)):
        distinct = set(np.asarray(y, dtype=object).ravel())
        if not all(isinstance(label, str) for label in distinct):
            _refuse_mixed_labels(distinct, name)
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}. Pass strings or whole numbers.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise _missing_label_error(name)
    if labels.dtype.kind not in "biufUSO" or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError(
            f"Unknown label type: {name} is continuous or of dtype {labels.dtype}, and a "
            "classifier needs classes. Pass strings, booleans or whole numbers."
        )
    return labels


def _refuse_mixed_labels(distinct: set[Any], name: str) -> None:
    others = [label for label in distinct if not isinstance(label, str)]
    if any(map(is_missing, others)):
        raise _missing_label_error(name)
    if len(others) < len(distinct) or not all(isinstance(v, Real | np.bool_) for v in others):
        kinds = sorted({type(label).__name__ for label in distinct})
        raise ValueError(
            f"Unknown label type: {name} holds {' and '.join(kinds)}. Make the labels all strings "
            "or all whole numbers."
        )


def is_missing(value: Any) -> bool:
    # str() recognises pandas' missing values without importing it.
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def _missing_label_error(name: str) -> ValueError:
    return ValueError(
        f"Input {name} contains NaN, None or infinity: a missing label. Remove or label those rows."
    )


def check_groups(groups: Any, y: np.ndarray) -> None:
    check_consistent_length(y, groups)
    if groups is not None and any(map(is_missing, np.asarray(groups, dtype=object).ravel())):
        raise ValueError("groups has missing values. Give each such row a group of its own.")


def check_classes(classes: np.ndarray) -> np.ndarray:
    if len(classes) < 2:
        raise ValueError(
            "Training needs rows of at least 2 classes with a weight above zero; got "
            f"{len(classes)} class: {classes.tolist()}."
        )
    return classes


def warn_of_lookalike_labels(classes: np.ndarray) -> None:
    spellings = defaultdict(list)
    for label in classes.tolist():
        if isinstance(label, str):
            folded = unicodedata.normalize("NFKC", label).casefold()
            spellings["".join(folded.split())].append(label)
    lookalikes = [repr(labels) for labels in spellings.values() if len(labels) > 1]
    if lookalikes:
        warn(
            LabelWarning(
                f"Some labels differ only in case or spaces, and count as different classes: "
                f"{', '.join(lookalikes)}. If they mean the same, merge them first."
            )
        )


def encode_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position in the sorted `classes`."""
    if (y.dtype.kind in "biuf") == (classes.dtype.kind in "biuf"):
        codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        y = y[classes[codes] != y]
        if not len(y):
            return codes
    raise ValueError(
        f"y has new classes {name_some(np.unique(y))} that are not among the model's "
        f"{name_some(classes)}. Fit afresh with warm_start=False, or name every class in the "
        "first call to partial_fit."
    )


def name_some(labels: np.ndarray, limit: int = 8) -> str:
    more = f" and {len(labels) - limit} more" if len(labels) > limit else ""
    return f"{labels[:limit].tolist()}{more}"
