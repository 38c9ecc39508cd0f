"""Checks on the weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import compute_class_weight

from .features import check_finite_array
from .labels import name_some


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_finite_array(sample_weight, "sample_weight", non_negative=True)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each row, shape ({n_rows},); got "
            f"{weights.shape}."
        )
    return np.full(n_rows, weights, dtype=np.float64)


def check_some_weight(total: float) -> None:
    if not total > 0:
        raise ValueError("Every weight is zero; give some rows a weight above zero.")


def check_class_weight(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return a factor for each class, given the sum of sample weights in each."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        balanced = np.zeros(len(classes))
        present = np.flatnonzero(totals > 0)
        balanced[present] = compute_class_weight(
            class_weight, classes=present, y=present, sample_weight=totals[present]
        )
        return balanced
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}. To undo a "
            "drift of wrong labels toward some classes, wrap the model in "
            "NoiseCalibratedClassifier."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A spare key is harmless when every class has one: a fold may lack that class.
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown}, which are not among the classes {name_some(classes)}. "
            "Use the labels of y as its keys."
        )
    factors = [class_weight.get(label, 1.0) for label in labels]
    return check_finite_array(factors, "class_weight", non_negative=True)


def check_tag_weight(class_weight: Any, totals: np.ndarray, total_weight: float) -> np.ndarray:
    """Return factors of shape (2, n_tags) for classes 0 and 1. `totals` is each tag's weight."""
    by_class = np.column_stack([total_weight - totals, totals])
    return np.column_stack([check_class_weight(class_weight, np.arange(2), t) for t in by_class])
