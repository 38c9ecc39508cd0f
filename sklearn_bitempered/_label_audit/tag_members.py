"""The classifiers of an audit of tags, and their probabilities for rows that they did not see."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.utils.parallel import Parallel, delayed

from .._classifier import BiTemperedClassifier
from .._data.folds import Fold, mean_by_row
from .._tables.columns import MAX_NARROW_COLUMNS
from .._utils.progress import Progress
from .cross_fit import select_input
from .encoded_table import EncodedTable, dense_if_faster
from .fit_member import own_settings
from .members import MIN_EPOCHS, MLP_ROWS, Member, linear_model
from .views import for_linear_model


def default_tag_members(table: EncodedTable, seed: int) -> list[Member]:
    """The MLP's tags share their hidden units, so it knows what the linear model cannot."""
    view = for_linear_model(table)
    X = view.steps[0].transform(table.X) if view else table.X
    # Each step of an MLP moves all its weights, so it gets only the columns most often filled.
    commonest = np.sort(np.argsort(-table.counts, kind="stable")[:MAX_NARROW_COLUMNS])
    mlp = BiTemperedClassifier(
        hidden_layer_sizes=(100,),
        max_iter=max(MIN_EPOCHS, MLP_ROWS // X.shape[0]),
        tol=1e-3,
        n_iter_no_change=6,
        random_state=seed,
    )
    return [
        Member("a linear model", linear_model(), dense_if_faster(X), gives_reasons=True),
        Member("an MLP", mlp, dense_if_faster(X[:, commonest])),
    ]


def cross_fit_tags(
    members: list[Member],
    X: Any,
    tags: np.ndarray,
    folds: list[Fold],
    n_jobs: int | None,
    verbose: int,
) -> tuple[list[np.ndarray], list[Any]]:
    """Return each member's probabilities, (n_rows, n_tags), and the models that give reasons."""
    proba: list[np.ndarray] = []
    kept: list[Any] = []
    with Progress(verbose, len(members)) as progress:
        for member in members:
            progress.say(f"Fitting {member.name} to {len(folds)} folds")
            is_ours = member.encoded is not None
            own = member.encoded if is_ours else X
            tasks = (
                delayed(_fit_fold)(member.estimator, own, tags, fold, member.gives_reasons)
                for fold in folds
            )
            with own_settings(len(tags)) if is_ours else nullcontext():
                results = Parallel(n_jobs, return_as="generator")(tasks)
                parts, models = zip(*progress.stage(results, len(folds)), strict=True)
            proba.append(mean_by_row([test for _, test in folds], list(parts), len(tags)))
            kept += [model for model in models if model is not None]
    return proba, kept


def _fit_fold(
    estimator: Any, X: Any, tags: np.ndarray, fold: Fold, keep_model: bool
) -> tuple[np.ndarray, Any]:
    rows, test = fold
    # Many classifiers refuse a tag that these rows all have or all lack.
    is_fitted = np.ptp(tags[rows], axis=0) > 0
    is_fitted |= keep_model or is_fitted.sum() < 2
    model = _fit_clone(estimator, select_input(estimator, X, rows, rows), tags[rows][:, is_fitted])
    own = model.predict_proba(select_input(estimator, X, test, rows))
    if isinstance(own, list):  # an array for each tag, with a column for each class that it saw
        parts = zip(own, model.classes_, strict=True)
        own = np.column_stack([part @ classes for part, classes in parts])
    own, shape = np.asarray(own, float), (len(test), int(is_fitted.sum()))
    if own.shape != shape or not ((own >= 0) & (own <= 1)).all():
        raise ValueError(
            f"{type(model).__name__}.predict_proba must give a probability for each row and tag, "
            f"in the shape {shape}. Wrap the estimator in OneVsRestClassifier, or pass another."
        )
    proba = np.tile(tags[rows[0]].astype(float), (len(test), 1))
    proba[:, is_fitted] = own
    return proba, model if keep_model else None


def _fit_clone(estimator: Any, X: Any, tags: np.ndarray) -> Any:
    """Most classifiers take one label a row, and each refuses a matrix in its own way."""
    try:
        return clone(estimator).fit(X, tags)
    except Exception:
        if isinstance(estimator, OneVsRestClassifier | MultiOutputClassifier | ClassifierChain):
            raise
    return OneVsRestClassifier(estimator).fit(X, tags)
