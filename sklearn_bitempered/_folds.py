"""Cut rows into folds, and fit BiTemperedClassifiers to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from ._classifier import BiTemperedClassifier
from ._rows import Rows
from ._settings import resolve_settings
from ._training import train
from ._validation import check_count, check_groups

Fold = tuple[np.ndarray, np.ndarray]


class Data(NamedTuple):
    """Checked input. `weights` are the user's, without class weights."""

    X: Any
    y: np.ndarray
    weights: np.ndarray


def make_folds(cv: Any, data: Data, groups: Any, seed: int) -> list[Fold]:
    """Return training and test indices, without the rows of zero weight."""
    X, y, weights = data
    check_groups(groups, y)
    kept = np.flatnonzero(weights)
    if cv is None or isinstance(cv, Integral):
        n_folds = check_count(5 if cv is None else cv, "cv", 2)
        if groups is None:
            return _deal(y, kept, n_folds, seed)
        cv = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
    rows = np.arange(len(y))
    splits = ((rows[a], rows[b]) for a, b in check_cv(cv).split(X, y, groups))
    folds = [(a[weights[a] > 0], b[weights[b] > 0]) for a, b in splits]
    folds = [(a, b) for a, b in folds if len(a) and len(b)]
    if not folds:
        raise ValueError("cv gave no split with both training and test rows. Pass another cv.")
    return folds


def _deal(y: np.ndarray, rows: np.ndarray, n_folds: int, seed: int) -> list[Fold]:
    """Stratify as StratifiedKFold does, but take classes with fewer rows than folds in stride."""
    shuffled = np.random.default_rng(seed).permutation(rows)
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    tests = (np.sort(by_class[start::n_folds]) for start in range(min(n_folds, len(rows))))
    return [(np.setdiff1d(rows, test, assume_unique=True), test) for test in tests]


def fit_path(
    template: BiTemperedClassifier, alphas: Sequence[float], data: Data, rows: np.ndarray
) -> Iterator[BiTemperedClassifier | Exception]:
    """Yield a linear model of `rows` for each alpha, each started from the one before.

    `template` has `classes_` set, so that a fold that lacks a class still has its column.
    """
    labels, weights = template._encode(data.y[rows], data.weights[rows])
    fold = Rows(data.X[rows], labels, weights)
    model = copy(template).set_params(warm_start=True)
    for alpha in alphas:
        model = copy(model)
        model.alpha = alpha
        try:
            settings = resolve_settings(model, fold.n_rows)
            problem = model._pose(settings, fold, data.X.dtype, None, 0)
            model._keep(problem, *train(settings, [problem]))
        except (ValueError, ArithmeticError) as error:
            yield error
        else:
            yield model


def fit_in_step(
    template: BiTemperedClassifier, data: Data, folds: list[Fold], seed: int
) -> list[BiTemperedClassifier]:
    """Fit an MLP to each fold, all to the one epoch that is best over all the test rows."""
    labels, weights = template._encode(data.y, data.weights.copy())
    settings = resolve_settings(template, max(len(training) for training, _ in folds))
    problems = [
        template._pose(
            settings,
            Rows(data.X, labels, weights, training),
            data.X.dtype,
            Rows(data.X, labels, weights, test),
            seed + number,
        )
        for number, (training, test) in enumerate(folds)
    ]
    models = [copy(template) for _ in folds]
    for model, problem, result in zip(models, problems, train(settings, problems), strict=True):
        model._keep(problem, result)
    return models
