"""Cut rows into folds."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from .._validation.labels import check_groups
from .._validation.parameters import check_count
from .dataset import Dataset
from .splits import deal

Fold = tuple[np.ndarray, np.ndarray]
# Beyond so many, a thinned training set grows as the square root of the table's.
WHOLE_ROWS = 8000


def make_folds(
    cv: Any, data: Dataset, groups: Any, split_params: dict[str, Any], seed: int
) -> list[Fold]:
    """Return training and test indices, without the rows of zero weight.

    `groups` shape the folds of an integer `cv`, and `split_params` go to a splitter.
    """
    X, y, weights = data.X, data.classes[data.codes], data.weights
    check_groups(groups, y)
    kept = np.flatnonzero(weights)
    if cv is None or isinstance(cv, Integral):
        n_folds = check_count(5 if cv is None else cv, "cv", 2)
        if groups is None:
            tests = deal(data.codes, kept, n_folds, np.random.default_rng(seed))
            return [(np.setdiff1d(kept, test, assume_unique=True), test) for test in tests]
        # Groups are renumbered at random, as shuffle=True loses the strata in scikit-learn 1.7.
        names, numbers = np.unique(np.ravel(groups), return_inverse=True)
        split_params = {"groups": np.random.default_rng(seed).permutation(len(names))[numbers]}
        cv = StratifiedGroupKFold(n_folds)
    rows = np.arange(len(y))
    splits = ((rows[a], rows[b]) for a, b in check_cv(cv).split(X, y, **split_params))
    folds = [(a[weights[a] > 0], b[weights[b] > 0]) for a, b in splits]
    folds = [(a, b) for a, b in folds if len(a) and len(b)]
    if not folds:
        raise ValueError("cv gave no split with both training and test rows. Pass another cv.")
    return folds


def thin(rows: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cut down a large training set, keeping each class's share and at least one of its rows."""
    if len(rows) <= WHOLE_ROWS:
        return rows
    share, labels = np.sqrt(WHOLE_ROWS / len(rows)), codes[rows]
    order, counts = np.lexsort((rng.random(len(rows)), labels)), np.bincount(labels)
    place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[labels[order]]
    return np.sort(rows[order[place < share * counts[labels[order]]]])


def mean_by_row(folds: list[Fold], parts: list[np.ndarray], n_rows: int) -> np.ndarray:
    """Average each fold's results for its test rows; a row that no fold tests gets zeros."""
    rows = np.concatenate([test for _, test in folds])
    total = np.zeros((n_rows, parts[0].shape[1]))
    np.add.at(total, rows, np.concatenate(parts))
    return total / np.maximum(np.bincount(rows, minlength=n_rows), 1)[:, None]


def tested_rows(folds: list[Fold]) -> np.ndarray:
    return np.unique(np.concatenate([test for _, test in folds]))
