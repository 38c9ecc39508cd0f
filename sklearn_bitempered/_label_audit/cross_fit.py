"""Fit any classifier to the folds, and get its probabilities for rows that it did not see."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data.dataset import Dataset
from .._data.folds import Fold, mean_by_row
from .._utils.progress import SILENT, Progress
from .._validation.features import check_probabilities
from .._validation.labels import match_columns
from .._validation.routing import Metadata, is_routing, route, take_rows


class TrainingSet(NamedTuple):
    data: Dataset
    metadata: Metadata  # routed to the estimator, which must take any `sample_weight` in it
    own_weights: np.ndarray | None = None  # (n_rows,): replace those, if the estimator takes them


class FittedModel(NamedTuple):
    estimator: Any
    columns: np.ndarray  # for each column of its probabilities, the position in all the classes

    def predict_proba(self, X: Any, n_classes: int) -> np.ndarray:
        """Return the shape (n_rows, n_classes), with zeros for the classes that it never saw."""
        source = f"{type(self.estimator).__name__}.predict_proba"
        own = check_probabilities(self.estimator.predict_proba(X), source, len(self.columns))
        proba = np.zeros((len(own), n_classes))
        proba[:, self.columns] = own
        return proba


def cross_fit(
    estimator: Any,
    training: TrainingSet,
    folds: list[Fold],
    n_jobs: int | None = None,
    progress: Progress = SILENT,
    *,
    keep_models: bool = False,
) -> tuple[np.ndarray, list[FittedModel]]:
    """Return out-of-fold probabilities of shape (n_rows, n_classes), and any kept fold models."""
    tasks = (delayed(_fit_fold)(estimator, training, fold, keep_models) for fold in folds)
    results = progress.stage(Parallel(n_jobs, return_as="generator")(tasks), len(folds))
    parts, models = zip(*results, strict=True)
    proba = mean_by_row([test for _, test in folds], list(parts), len(training.data.codes))
    return proba, [model for model in models if model]


def _fit_fold(
    estimator: Any, training: TrainingSet, fold: Fold, keep_model: bool
) -> tuple[np.ndarray, FittedModel | None]:
    (rows, test), data = fold, training.data
    model = fit_model(estimator, training, rows)
    proba = model.predict_proba(select_input(estimator, data.X, test, rows), len(data.classes))
    return proba, model if keep_model else None


def fit_model(estimator: Any, training: TrainingSet, rows: np.ndarray) -> FittedModel:
    """Fit a clone of the estimator to the `rows`, which are positions."""
    data, metadata, own_weights = training
    X, codes = select_input(estimator, data.X, rows, rows), data.codes[rows]
    if not np.ptp(codes):  # most classifiers refuse a single class
        return FittedModel(DummyClassifier().fit(X, data.classes[codes]), codes[:1])

    def fit_with(metadata: Metadata) -> FittedModel:
        params = take_rows(_fit_params(estimator, metadata), rows, len(data.codes))
        return _fit_clone(estimator, X, codes, data.classes, params)

    if own_weights is not None:
        # A wrapper may take weights and pass them to a model that does not, so only a try tells.
        with suppress(Exception):
            return fit_with(metadata | {"sample_weight": own_weights})
    return fit_with(metadata)


def _fit_clone(
    estimator: Any, X: Any, codes: np.ndarray, classes: np.ndarray, params: Metadata
) -> FittedModel:
    """Fit to the labels `classes[codes]`, or to their numbers if the estimator refuses them."""
    seen, numbers = np.unique(codes, return_inverse=True)
    labels = classes[seen]
    try:
        model = clone(estimator).fit(X, labels[numbers], **params)
    except ValueError as error:
        # Some, such as XGBoost, take only the labels 0, 1, 2 and so on. To others the user's own
        # labels matter, and renumbering would silently give their weights to other classes.
        is_keyed = any(
            name.endswith("class_weight") and isinstance(value, Mapping)
            for name, value in estimator.get_params().items()
        )
        if is_keyed or np.array_equal(labels, np.arange(len(seen))):
            raise
        try:
            model, labels = clone(estimator).fit(X, numbers, **params), np.arange(len(seen))
        except ValueError:
            raise error from None
    return FittedModel(model, seen[match_columns(model, labels)])


def is_pairwise(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise


def select_input(estimator: Any, X: Any, rows: np.ndarray, training: np.ndarray) -> Any:
    """Select rows, and of precomputed distances only those to the `training` rows."""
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
    """Return the arguments of `fit`. Without routing, a Pipeline's weights go to its last step."""
    params, step, prefix = route(estimator, "fit", metadata, "sample_weight"), estimator, ""
    if "sample_weight" not in params:
        return params
    while isinstance(step, Pipeline) and not is_routing():
        prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
    parameters = inspect.signature(step.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        raise ValueError(f"{type(step).__name__} takes no sample_weight. Leave the weights out.")
    return {prefix + name: value for name, value in params.items()}
