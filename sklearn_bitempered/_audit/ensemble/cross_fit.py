"""Fit any classifier to the folds, and get its probabilities for rows that it did not see."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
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


class Job(NamedTuple):
    """What a classifier is fitted to, and how."""

    data: Dataset
    metadata: Metadata  # routed to the estimator, which must take any `sample_weight` in it
    folds: list[Fold]
    needs_final_model: bool = False
    n_jobs: int | None = None
    progress: Progress = SILENT
    on_threads: bool = False  # whether the folds are fitted side by side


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


# The out-of-fold probabilities of shape (n_rows, n_classes), any fold models, and any final model.
FoldFits = tuple[np.ndarray, list[FittedModel], FittedModel | None]
FoldFit = tuple[np.ndarray, FittedModel | None]


def cross_fit(estimator: Any, job: Job, *, keep_models: bool = False) -> FoldFits:
    """Fit a clone of the estimator to each fold, and on request one to all rows."""
    data, folds = job.data, job.folds
    fit_fold = _fit_fold if data.tags is None else _fit_tags
    # This may go to other processes, so it holds neither the bar nor the other folds.
    fit = partial(fit_fold, estimator, Job(data, job.metadata, []), keep_models)

    def fit_on_thread(fold: Fold) -> FoldFit:
        with openmp_threads_for(len(data.codes), n_at_once=len(folds)):
            return fit(fold)

    with thread_map() if job.on_threads else nullcontext() as run:
        results = run(fit_on_thread, folds) if run else run_jobs(fit, folds, job.n_jobs)
        parts, models = zip(*job.progress.stage(results, len(folds)), strict=True)
    proba = mean_by_row([test for _, test in folds], list(parts), len(data.codes))
    final = fit_model(estimator, job, data.counted) if job.needs_final_model else None
    return proba, [model for model in models if model], final


def _fit_fold(estimator: Any, job: Job, keep_model: bool, fold: Fold) -> FoldFit:
    rows, test = fold
    model = fit_model(estimator, job, rows)
    X = select_input(estimator, job.data.X, test, rows)
    return model.predict_proba(X, len(job.data.classes)), model if keep_model else None


def fit_model(estimator: Any, job: Job, rows: np.ndarray) -> FittedModel:
    """Fit a clone of the estimator to the `rows`, which are positions."""
    data = job.data
    X = select_input(estimator, data.X, rows, rows)
    seen, numbers = np.unique(data.codes[rows], return_inverse=True)
    labels = data.classes[seen]
    if len(seen) == 1:  # most classifiers refuse a single class
        return FittedModel(DummyClassifier().fit(X, labels[numbers]), seen)
    params = take_rows(fit_params(estimator, job.metadata), rows, len(data.codes))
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


def _fit_tags(estimator: Any, job: Job, keep_model: bool, fold: Fold) -> FoldFit:
    rows, test = fold
    X = select_input(estimator, job.data.X, rows, rows)
    tags = job.data.targets[rows]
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
    own = model.predict_proba(select_input(estimator, job.data.X, test, rows))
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
