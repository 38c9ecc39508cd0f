"""Fit a user's estimator, and get probabilities for rows that it was not trained on."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data.dataset import Dataset
from .._data.folds import Fold, mean_by_row
from .._utils.progress import Progress
from .._validation.features import check_probabilities
from .._validation.routing import Metadata, is_routing, route, take_rows


def cross_predict(
    estimator: Any,
    data: Dataset,
    folds: list[Fold],
    metadata: Metadata,
    n_jobs: int | None,
    progress: Progress,
) -> np.ndarray:
    lacking = [name for name in ("fit", "get_params") if not hasattr(estimator, name)]
    if lacking or isinstance(estimator, type):
        raise ValueError(
            f"estimator must be a scikit-learn classifier, such as LogisticRegression(); got "
            f"{estimator!r}, which lacks {' and '.join(lacking) or 'its brackets'}."
            + ("" if hasattr(estimator, "predict_proba") else " It needs predict_proba too.")
        )
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"estimator needs predict_proba, which {type(estimator).__name__} lacks. Pass a "
            "classifier, if need be wrapped in CalibratedClassifierCV."
        )
    tasks = (delayed(_predict_fold)(estimator, data, fold, metadata) for fold in folds)
    parts = progress.stage(Parallel(n_jobs, return_as="generator")(tasks), len(folds))
    return mean_by_row(folds, list(parts), len(data.codes))


def fit_clone(estimator: Any, data: Dataset, rows: np.ndarray, metadata: Metadata) -> Any:
    params = take_rows(_fit_params(estimator, metadata), rows, len(data.codes))
    X = _cut(estimator, data.X, rows, rows)
    labels = data.classes[data.codes[rows]]
    try:
        return clone(estimator).fit(X, labels, **params)
    except ValueError as error:
        # Some, such as XGBoost, take only the labels 0, 1, 2 and so on. To others the user's own
        # labels matter, and renumbering would silently give their weights to other classes.
        numbers = np.unique(labels, return_inverse=True)[1]
        is_keyed = any(
            name.endswith("class_weight") and isinstance(value, Mapping)
            for name, value in estimator.get_params().items()
        )
        if is_keyed or np.array_equal(numbers, labels):
            raise
        with suppress(ValueError):
            return clone(estimator).fit(X, numbers, **params)
        raise error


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
    """Return probabilities over `classes`, the sorted labels that the model was fitted to."""
    name = type(model).__name__
    if not hasattr(model, "classes_"):
        raise ValueError(f"estimator must be a classifier, but a fitted {name} lacks classes_.")
    known = np.asarray(model.classes_)
    given = check_probabilities(model.predict_proba(X), f"{name}.predict_proba", len(known))
    # Sorting serves the user's labels and their numbers alike. A resampler may lose a class.
    is_whole = len(known) == len(classes)
    proba = np.zeros((len(given), len(classes)))
    proba[:, np.searchsorted(np.sort(known) if is_whole else classes, known)] = given
    return proba


def _predict_fold(estimator: Any, data: Dataset, fold: Fold, metadata: Metadata) -> np.ndarray:
    training, test = fold
    seen, proba = np.unique(data.codes[training]), np.zeros((len(test), len(data.classes)))
    if len(seen) == 1:  # which most classifiers refuse
        proba[:, seen] = 1
    else:
        model = fit_clone(estimator, data, training, metadata)
        proba[:, seen] = aligned_proba(
            model, _cut(estimator, data.X, test, training), data.classes[seen]
        )
    return proba
