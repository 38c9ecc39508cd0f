"""Fit a user's estimator, and get probabilities for rows that it was not trained on."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._inputs.dataset import Dataset
from .._inputs.routing import Metadata, is_routing, route, take_rows
from .folds import Fold, mean_by_row


def cross_predict(
    estimator: Any, data: Dataset, folds: list[Fold], metadata: Metadata, n_jobs: int | None
) -> np.ndarray:
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"estimator needs predict_proba, which {type(estimator).__name__} lacks. Wrap it in "
            "CalibratedClassifierCV."
        )
    tasks = (delayed(_predict_fold)(estimator, data, fold, metadata) for fold in folds)
    return mean_by_row(folds, Parallel(n_jobs)(tasks), len(data.codes))


def fit_clone(estimator: Any, data: Dataset, rows: np.ndarray, metadata: Metadata) -> Any:
    params = take_rows(_fit_params(estimator, metadata), rows, len(data.codes))
    X = _cut(estimator, data.X, rows, rows)
    return clone(estimator).fit(X, data.classes[data.codes[rows]], **params)


def is_pairwise(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise


def _cut(estimator: Any, X: Any, rows: np.ndarray, training: np.ndarray) -> Any:
    """Select rows, and of precomputed distances only those to the training rows."""
    if not is_pairwise(estimator):
        return _safe_indexing(X, rows)
    X = X if hasattr(X, "shape") else np.asarray(X)
    if len(X.shape) != 2 or X.shape[0] != X.shape[1]:
        raise ValueError(
            f"{type(estimator).__name__} takes precomputed distances or a kernel, so X must be "
            f"square; got shape {X.shape}."
        )
    return _safe_indexing(_safe_indexing(X, rows), training, axis=1)


def _fit_params(estimator: Any, metadata: Metadata) -> Metadata:
    """Without routing, a Pipeline's weights go to its last step."""
    params, step, prefix = route(estimator, "fit", metadata, "sample_weight"), estimator, ""
    if "sample_weight" not in params:
        return params
    while isinstance(step, Pipeline) and not is_routing():
        prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
    parameters = inspect.signature(step.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        raise ValueError(f"{type(step).__name__} takes no sample_weight. Leave the weights out.")
    return {prefix + name: value for name, value in params.items()}


def aligned_proba(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return probabilities over `classes`, with 0 for those that the model never saw."""
    known = model.predict_proba(X)
    if not np.isfinite(known).all():
        raise ValueError(f"{type(model).__name__} gave NaN probabilities. Check its fit and X.")
    proba = np.zeros((len(known), len(classes)))
    proba[:, np.searchsorted(classes, model.classes_)] = known
    return proba


def _predict_fold(estimator: Any, data: Dataset, fold: Fold, metadata: Metadata) -> np.ndarray:
    training, test = fold
    seen = np.unique(data.codes[training])
    if len(seen) == 1:  # which most classifiers refuse
        return np.tile(np.arange(len(data.classes)) == seen[0], (len(test), 1)).astype(float)
    model = fit_clone(estimator, data, training, metadata)
    return aligned_proba(model, _cut(estimator, data.X, test, training), data.classes)
