"""scikit-learn's trees, as members of the default blend."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from .._data.dataset import Dataset
from .._data.folds import Fold, mean_by_row, thin
from .._utils.progress import Progress
from .._utils.threads import thread_map
from .._validation.routing import weights_unless_plain
from .out_of_fold import aligned_proba

# Small trees on half the columns, which are slow to learn wrong labels.
BOOSTING = {
    "learning_rate": 0.12, "max_leaf_nodes": 8, "max_features": 0.5, "l2_regularization": 5,
    "max_bins": 63, "early_stopping": False,
}  # fmt: skip
# Boosting stops at the first of these that gains less than so much log loss across the folds.
ROUNDS, MIN_GAIN = (15, 35, 65, 110, 180), 1e-3
# On fewer rows OpenMP's threads gain little, and on a busy machine lose much.
THREADED_ROWS = 20_000
# Each fold's forest judges a row once, so it can be smaller than the final one.
FOLD_TREES, FINAL_TREES = 40, 100
# Leaves grow with the table, which bounds a stored forest's size.
MIN_LEAF, MAX_LEAVES = 3, 1000
# A split tries this share of the columns, but no more than so many.
SPLIT_SHARE, MAX_SPLIT_COLUMNS = 0.3, 20


def stop_boosting(
    data: Dataset, folds: list[Fold], seed: int, progress: Progress
) -> tuple[Any, np.ndarray]:
    """Return an unfitted model with the rounds that suit all folds, and their probabilities."""
    template = HistGradientBoostingClassifier(**BOOSTING, random_state=seed)
    models, lowest = [clone(template).set_params(warm_start=True) for _ in folds], np.inf
    for n_rounds in progress.stage(ROUNDS, len(ROUNDS)):
        with _openmp_for(data):
            parts = [
                _predict_fold(data, model.set_params(max_iter=n_rounds), fold)
                for model, fold in zip(models, folds, strict=True)
            ]
        proba = mean_by_row(folds, parts, len(data.codes))
        own = proba[np.arange(len(proba)), data.codes]
        loss = -np.average(np.log(own + 1e-6), weights=data.weights)
        if loss > lowest - MIN_GAIN:
            break
        lowest, best = loss, (clone(template).set_params(max_iter=n_rounds), proba)
    return best


def grow_forests(
    data: Dataset, folds: list[Fold], seed: int, progress: Progress
) -> tuple[Any, np.ndarray]:
    """Return an unfitted forest, and its probabilities out of fold."""
    forest = ExtraTreesClassifier(
        FOLD_TREES,
        min_samples_leaf=max(MIN_LEAF, len(folds[0][0]) // MAX_LEAVES),
        max_features=min(MAX_SPLIT_COLUMNS, max(1, round(SPLIT_SHARE * data.X.shape[1]))),
        random_state=seed,
    )
    with thread_map() as run:
        results = run(lambda fold: _predict_fold(data, clone(forest), fold), folds)
        proba = mean_by_row(folds, list(progress.stage(results, len(folds))), len(data.codes))
    return forest.set_params(n_estimators=FINAL_TREES), proba


def refit_trees(model: Any, data: Dataset) -> Any:
    rows = data.counted
    if isinstance(model, ExtraTreesClassifier):  # whose time outgrows its rows
        rows = thin(rows, data.codes, np.random.default_rng(model.random_state))
    with _openmp_for(data):
        return _fit(model, data, rows)


def _openmp_for(data: Dataset) -> Any:
    return threadpool_limits(1 if len(data.codes) < THREADED_ROWS else None, "openmp")


def _fit(model: Any, data: Dataset, rows: np.ndarray) -> Any:
    weights = weights_unless_plain(data.weights[rows])
    return model.fit(data.X[rows], data.classes[data.codes[rows]], sample_weight=weights)


def _predict_fold(data: Dataset, model: Any, fold: Fold) -> np.ndarray:
    return aligned_proba(_fit(model, data, fold[0]), data.X[fold[1]], data.classes)
