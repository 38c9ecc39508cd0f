"""Training data, checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .._validation.labels import check_classes, check_labels, encode_labels
from .._validation.weights import check_class_weight, check_sample_weight, check_some_weight
from .rows import Rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """`codes` are the labels' positions in `classes`. A row of weight 0 counts as absent."""

    X: Any
    codes: np.ndarray
    weights: np.ndarray
    classes: np.ndarray

    @property
    def counted(self) -> np.ndarray:
        return np.flatnonzero(self.weights)

    def take(self, rows: np.ndarray) -> Dataset:
        """Copy some rows. The classes stay, so that a fold that lacks one still has its column."""
        return Dataset(self.X[rows], self.codes[rows], self.weights[rows], self.classes)

    def weighted_by(self, class_weight: Any) -> Dataset:
        totals = np.bincount(self.codes, self.weights, len(self.classes))
        factors = check_class_weight(class_weight, self.classes, totals)
        return replace(self, weights=self.weights * factors[self.codes])

    def rows(self, subset: np.ndarray | None = None) -> Rows:
        """View the rows `subset`, or else all that count, with no copy of X."""
        if subset is None and not self.weights.all():
            subset = self.counted
        return Rows(self.X, self.codes, self.weights, len(self.classes), subset)


def check_dataset(X: Any, y: Any, sample_weight: Any, classes: np.ndarray | None = None) -> Dataset:
    """Check the labels and weights of `X`. Unless given, the classes are those that count."""
    y = check_labels(y)
    check_consistent_length(X, y)
    weights = check_sample_weight(sample_weight, len(y))
    codes, is_counted = np.zeros(len(y), np.intp), weights > 0
    if classes is None:
        check_some_weight(weights.sum())
        classes = check_classes(np.unique(y[is_counted]), int(is_counted.sum()))
        codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)
    else:
        codes[is_counted] = encode_labels(y[is_counted], classes)
    return Dataset(X, codes, weights, classes)
