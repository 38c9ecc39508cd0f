"""Cut rows into folds."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from ..validation.parameters import check_count
from .dataset import Dataset

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(
    cv: Any, data: Dataset, groups: Any, split_params: dict[str, Any], seed: int
) -> list[Fold]:
    """Return training and test indices, without the rows of zero weight.

    An integer `cv` keeps each of the `groups` in one fold. `split_params` go to a splitter.
    """
    X, y, weights = data.X, data.classes[data.codes], data.weights
    if cv is None or isinstance(cv, Integral):
        n_folds = check_count(5 if cv is None else cv, "cv", 2)
        if groups is None:
            return data.deal(n_folds, np.random.default_rng(seed))
        # Groups are renumbered at random, as shuffle=True loses the strata in scikit-learn 1.7.
        names, numbers = np.unique(np.ravel(groups), return_inverse=True)
        if len(names) < n_folds:
            raise ValueError(
                f"There are {len(names)} groups, too few for cv={n_folds} folds. Lower cv, or "
                "pass smaller groups."
            )
        split_params = {"groups": np.random.default_rng(seed).permutation(len(names))[numbers]}
        cv = StratifiedGroupKFold(n_folds)
    rows = np.arange(len(y))
    splits = ((rows[a], rows[b]) for a, b in check_cv(cv).split(X, y, **split_params))
    folds = [(a[weights[a] > 0], b[weights[b] > 0]) for a, b in splits]
    folds = [(a, b) for a, b in folds if len(a) and len(b)]
    if not folds:
        raise ValueError("cv gave no split with both training and test rows. Pass another cv.")
    return folds


def rows_tested(folds: list[Fold], data: Dataset) -> np.ndarray:
    """Return a mask of shape (n_rows,): whether some fold model can score the row's label.

    A fold model cannot score a class that it never saw, as when the class came late in time. A
    class of fewer rows than there are folds counts all the same, since that label may be a typo.
    """
    k = len(data.classes)
    is_held, is_tested = np.zeros((2, len(data.codes)), bool)
    is_stray = np.bincount(data.codes[data.counted], minlength=k) < len(folds)
    for rows, test in folds:
        is_seen = np.bincount(data.codes[rows], minlength=k) > 0
        is_held[test] = True
        is_tested[test] |= (is_seen | is_stray)[data.codes[test]]
    return is_tested if is_tested.any() else is_held  # if none, an audit will report no signal


def folds_for_a_third(folds: list[Fold], data: Dataset) -> list[Fold]:
    """Return the fewest folds, from two, that test a third of each class's tested rows.

    They are the last ones, since in a time series those have the most rows to train on.
    """
    k = len(data.classes)
    counts = [np.bincount(data.codes[test], minlength=k) for _, test in folds[::-1]]
    tested = np.cumsum(counts, axis=0)
    is_enough = (3 * tested >= tested[-1]).all(axis=1)
    return folds[-max(2, 1 + int(is_enough.argmax())) :]


def mean_by_row(tests: list[np.ndarray], parts: list[np.ndarray], n_rows: int) -> np.ndarray:
    """Average `parts`, each of shape (n_test_rows, n_classes), to the shape (n_rows, n_classes).

    `tests` holds each part's rows. A row that is in none gets zeros.
    """
    total, counts = np.zeros((n_rows, parts[0].shape[1])), np.zeros(n_rows)
    for rows, part in zip(tests, parts, strict=True):
        np.add.at(total, rows, part)
        np.add.at(counts, rows, 1)
    return total / np.maximum(counts, 1)[:, None]
