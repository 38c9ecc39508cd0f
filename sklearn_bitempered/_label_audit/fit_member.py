"""Fit one member of an audit to the folds and to all rows, and predict with the members."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import cycle, takewhile
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._data.folds import Fold, mean_by_row
from .._utils.progress import Progress
from .._utils.threads import openmp_threads_for
from .._validation.features import from_records, is_dask_frame
from .._validation.routing import weights_unless_plain
from .cross_fit import FittedModel, TrainingSet, cross_fit, fit_model
from .encoded_table import dense_if_faster
from .inputs import AuditInput
from .members import Member


class MemberScores(NamedTuple):
    proba: np.ndarray  # out of fold, of shape (n_rows, n_classes)
    measures_noise: bool = True  # as in Member
    # If the member gives reasons, the positions of each fold's test rows, and its model.
    linear_models: Sequence[tuple[np.ndarray, FittedModel]] = ()


def fit_member(
    member: Member,
    given: AuditInput,
    weights: np.ndarray,
    folds: list[Fold],
    fit_final_model: bool,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[MemberScores, FittedModel | None]:
    """Return the member's scores, and on request its model for new rows."""
    estimator, data, is_ours = member.estimator, given.corrected, member.encoded is not None
    tests = [test for _, test in folds]
    # Rows with no vote are in no fold, so every fold's model scores them.
    unlabelled = np.flatnonzero(~given.has_vote & (data.weights == 0))
    folds = [(rows, np.r_[test, unlabelled]) for rows, test in folds]
    if is_ours:
        # The encoder and the fixed functions after it run once on all rows, not on each fold.
        fixed = list(takewhile(lambda s: isinstance(s, FunctionTransformer), estimator[1:]))
        X, n_shared = member.encoded, 1 + len(fixed)
        for step in fixed:
            X = step.transform(X)
        # Copies would also meet across the folds by which these models stop and encode levels.
        weights, is_used = given.merge_copies(weights), given.stand_ins == np.arange(len(weights))
        data = replace(data, X=dense_if_faster(X), weights=data.weights * is_used)
        folds = [(rows[is_used[rows]], test[is_used[test]]) for rows, test in folds]
        estimator, weights = estimator[n_shared:], weights / weights[data.counted].mean()
        training = TrainingSet(data, {}, weights_unless_plain(weights))
    else:
        is_unchanged = np.array_equal(weights, data.weights)
        training = TrainingSet(data, given.metadata, None if is_unchanged else weights)

    with own_settings(len(weights)) if is_ours else nullcontext():
        if member.shares_folds:
            kept: list[FittedModel] = []
            proba, model = _fit_search(estimator, training, folds, n_jobs, progress)
        else:
            keep, model = member.gives_reasons, None
            proba, kept = cross_fit(estimator, training, folds, n_jobs, progress, keep_models=keep)
        proba = proba[given.stand_ins] if is_ours else proba
        scores = MemberScores(proba, member.measures_noise, list(zip(tests, kept, strict=False)))
        if not fit_final_model:
            return scores, None
        model = model or fit_model(estimator, training, data.counted)
    if is_ours:
        name, fitted = estimator.steps[-1][0], model.estimator
        steps = fitted.steps if isinstance(fitted, Pipeline) else [(name, fitted)]
        model = model._replace(estimator=Pipeline(member.estimator.steps[:n_shared] + steps))
    return scores, model


def _fit_search(
    pipeline: Pipeline,
    training: TrainingSet,
    folds: list[Fold],
    n_jobs: int | None,
    progress: Progress,
) -> tuple[np.ndarray, FittedModel]:
    """Fit a Pipeline of one BiTemperedClassifierCV, whose networks each leave out a fold."""
    data, rows, (search,) = training.data, training.data.counted, pipeline
    own_folds = [
        tuple(np.searchsorted(rows, part[data.weights[part] > 0]) for part in fold)
        for fold in folds
    ]
    model = fit_model(clone(search).set_params(cv=own_folds, n_jobs=n_jobs), training, rows)
    model.estimator.set_params(cv=search.cv, n_jobs=None)  # so that a clone makes its own folds
    networks, tests, parts = model.estimator.estimators_, [], []
    for network, (_, test) in zip(progress.stage(networks, len(networks)), cycle(folds)):
        tests.append(test)
        parts.append(
            FittedModel(network, model.columns).predict_proba(data.X[test], len(data.classes))
        )
    return mean_by_row(tests, parts, len(data.codes)), model


def predict_defaults(models: list[FittedModel], encoded: Any, n_classes: int) -> list[np.ndarray]:
    """Return each default Pipeline's probabilities, (n_rows, n_classes), for encoded rows."""
    proba = []
    with openmp_threads_for(encoded.shape[0]):
        for pipeline, columns in models:
            X = encoded
            for _, step in pipeline.steps[1:-1]:
                X = step.transform(X)
            # In float32, a row's result would depend a little on its place in the batch.
            X = X.astype(np.float64)
            proba.append(FittedModel(pipeline[-1], columns).predict_proba(X, n_classes))
    return proba


def predict_users(models: list[FittedModel], X: Any, n_classes: int) -> list[np.ndarray]:
    """Return the same for a user's estimator, which may take any `X`."""
    X = X.compute() if is_dask_frame(X) else X  # or its columns would go by position
    return [model.predict_proba(from_records(X, model.estimator), n_classes) for model in models]


@contextmanager
def own_settings(n_rows: int) -> Iterator[None]:
    """Fit our own models without the user's routing, and without advice on their parameters."""
    with (
        config_context(enable_metadata_routing=False),
        warnings.catch_warnings(action="ignore", category=UserWarning),
        openmp_threads_for(n_rows),
    ):
        yield
