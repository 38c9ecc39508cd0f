"""Fit any classifier to the folds, and get its probabilities for rows that it did not see."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.utils import _safe_indexing, get_tags

from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import Fold, mean_by_row
from ..._utils.progress import SILENT, Progress
from ..._utils.threads import openmp_threads_for, run_jobs, thread_map
from ..._utils.validation.features import check_probabilities
from ..._utils.validation.labels import match_columns
from ..._utils.validation.routing import Metadata, take_rows
from ..._utils.warning_classes import without_advice
from .weights import fit_params


class TrainingSet(NamedTuple):
    data: Dataset
    metadata: Metadata  # routed to the estimator, which must take any `sample_weight` in it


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
    on_threads: bool = False,
) -> tuple[np.ndarray, list[FittedModel]]:
    """Return out-of-fold probabilities of shape (n_rows, n_classes), and any kept fold models."""
    fit_fold = _fit_fold if training.data.tags is None else _fit_tags

    def fit_on_thread(fold: Fold) -> tuple[np.ndarray, FittedModel | None]:
        with openmp_threads_for(len(training.data.codes), n_at_once=len(folds)):
            return fit_fold(estimator, training, fold, keep_models)

    if on_threads:
        with thread_map() as run:
            results = list(progress.stage(run(fit_on_thread, folds), len(folds)))
    else:
        fit = partial(fit_fold, estimator, training, keep_model=keep_models)
        results = list(progress.stage(run_jobs(fit, folds, n_jobs), len(folds)))
    parts, models = zip(*results, strict=True)
    proba = mean_by_row([test for _, test in folds], list(parts), len(training.data.codes))
    return proba, [model for model in models if model]


def _fit_fold(
    estimator: Any, training: TrainingSet, fold: Fold, keep_model: bool
) -> tuple[np.ndarray, FittedModel | None]:
    rows, test = fold
    data = training.data
    model = fit_model(estimator, training, rows)
    proba = model.predict_proba(select_input(estimator, data.X, test, rows), len(data.classes))
    return proba, model if keep_model else None


def fit_model(estimator: Any, training: TrainingSet, rows: np.ndarray) -> FittedModel:
    """Fit a clone of the estimator to the `rows`, which are positions."""
    data = training.data
    X = select_input(estimator, data.X, rows, rows)
    seen, numbers = np.unique(data.codes[rows], return_inverse=True)
    labels = data.classes[seen]
    if len(seen) == 1:  # most classifiers refuse a single class
        return FittedModel(DummyClassifier().fit(X, labels[numbers]), seen)
    params = take_rows(fit_params(estimator, training.metadata), rows, len(data.codes))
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
        labels = np.arange(len(seen))
        try:
            model = clone(estimator).fit(X, numbers, **params)
        except ValueError:
            raise error from None
    return FittedModel(model, seen[match_columns(model, labels)])


def _fit_tags(
    estimator: Any, training: TrainingSet, fold: Fold, keep_model: bool
) -> tuple[np.ndarray, FittedModel | None]:
    rows, test = fold
    X = select_input(estimator, training.data.X, rows, rows)
    tags = training.data.targets[rows]
    # Many classifiers refuse a tag that these rows all have or all lack.
    is_fitted = tags.any(axis=0) & ~tags.all(axis=0)
    is_fitted |= keep_model or is_fitted.sum() < 2
    y = tags[:, is_fitted].astype(int)
    try:
        model = clone(estimator).fit(X, y)
    except Exception as error:
        if not _refuses_tags(estimator, error):
            raise
        model = OneVsRestClassifier(estimator).fit(X, y)
    own = model.predict_proba(select_input(estimator, training.data.X, test, rows))
    if isinstance(own, list):  # an array for each tag, with a column for each class that it saw
        own = np.column_stack([p @ classes for p, classes in zip(own, model.classes_, strict=True)])
    own = np.asarray(own, float)
    if own.shape != (len(test), y.shape[1]) or not ((own >= 0) & (own <= 1)).all():
        raise ValueError(
            f"{type(model).__name__}.predict_proba must give a probability for each row and tag, "
            f"in the shape {len(test), y.shape[1]}. Wrap the estimator in OneVsRestClassifier, or "
            "pass another."
        )
    proba = np.tile(tags[0].astype(float), (len(test), 1))
    proba[:, is_fitted] = own
    return proba, FittedModel(model, np.flatnonzero(is_fitted)) if keep_model else None


def _refuses_tags(estimator: Any, error: Exception) -> bool:
    """Return whether the error may only mean that the estimator takes one label a row.

    Libraries say so by a ValueError, a TypeError or a class of their own.
    """
    takes_tags = isinstance(
        estimator, OneVsRestClassifier | MultiOutputClassifier | ClassifierChain
    )
    is_own = type(error).__module__ != "builtins" and type(error).__bases__ == (Exception,)
    return not takes_tags and (isinstance(error, ValueError | TypeError) or is_own)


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


@contextmanager
def own_settings() -> Iterator[None]:
    """Fit our own models without the user's routing, and without advice on their parameters."""
    with config_context(enable_metadata_routing=False), without_advice():
        yield
