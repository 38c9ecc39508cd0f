"""Checks on the activations and labels that the public loss functions take."""

from typing import Any

import numpy as np

from .._utils.validation.features import check_finite_array, refuse_masked


def check_activations(activations: Any) -> np.ndarray:
    array = check_finite_array(activations, "activations")
    if array.ndim == 0 or array.shape[-1] < 2:
        raise ValueError(
            f"activations need at least 2 classes on their last axis; got shape {array.shape}. "
            "For one score a row, use tempered_sigmoid or bi_tempered_binary_logistic_loss."
        )
    return array


def check_loss_labels(labels: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return class indices of shape (rows,), or distributions of shape (rows, classes)."""
    refuse_masked(labels, "labels")
    values = np.asarray(labels)
    n_classes = shape[-1]
    is_integer = values.dtype.kind in "iu" and values.shape != shape
    values = values if is_integer else check_finite_array(values, "labels")
    if values.shape == shape:
        rows = values.reshape(-1, n_classes)
        sums = rows.sum(axis=1, dtype=np.float64)
        # Loose enough for distributions that were once stored as float32.
        bad = np.flatnonzero((np.abs(sums - 1) > 1e-5) | (rows < 0).any(axis=1))
        if len(bad):
            raise ValueError(
                f"A distribution in labels must sum to 1 with no negative entry; row {bad[0]} has "
                f"sum {sums[bad[0]]:g} and minimum {rows[bad[0]].min():g}. Normalise the rows."
            )
        return rows
    if values.shape != shape[:-1]:
        raise ValueError(
            f"labels must have shape {shape[:-1]} (class indices) or {shape} (distributions) to "
            f"match the activations; got {values.shape}."
        )
    values = values.ravel()
    invalid = (values < 0) | (values >= n_classes)
    if not is_integer:
        invalid |= values != np.floor(values)
    if invalid.any():
        raise ValueError(
            f"Class indices in labels must be integers in the range 0 to {n_classes - 1}; got "
            f"{values[invalid][0]:g}. LabelEncoder converts other labels."
        )
    return values.astype(np.intp, copy=False)


def check_binary_labels(labels: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return what `check_loss_labels` does, for 0/1 labels or probabilities of class 1."""
    values = check_finite_array(labels, "labels")
    if values.shape != shape:
        raise ValueError(f"labels must have the activations' shape {shape}; got {values.shape}.")
    values = values.ravel()
    if ((values < 0) | (values > 1)).any():
        raise ValueError(
            f"Binary labels must be in the range 0 to 1; got values from {values.min():g} to "
            f"{values.max():g}. For labels of -1 and 1, pass labels > 0."
        )
    is_hard = (values == np.floor(values)).all()
    return values.astype(np.intp) if is_hard else np.column_stack([1.0 - values, values])
