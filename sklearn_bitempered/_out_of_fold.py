"""Probabilities for each row from models that were not trained on it."""

from __future__ import annotations

import inspect
import warnings
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from ._classifier import BiTemperedClassifier
from ._cv import BiTemperedClassifierCV
from ._folds import Data, Fold
from ._validation import check_features

# Smaller than the search's own grids: probabilities, unlike accuracy, gain little from the rest.
DEFAULT_SEARCHES: list[dict[str, Any]] = [
    {"temperatures": ((1, 1), (0.5, 1.3), (0.5, 2))},
    {"temperatures": ((0.5, 1.5),), "hidden_layer_sizes": (100,)},
]


def search_defaults(
    data: Data, folds: list[Fold], n_jobs: int | None, seed: int
) -> tuple[list[Any], np.ndarray]:
    """Return the default models, and the probabilities that their searches gave the test rows."""
    X, y, weights = data
    try:
        checked = check_features(BiTemperedClassifier(), X, reset=True)
    except ValueError as error:
        raise ValueError(
            "The default estimator needs a numeric table with no missing values. For anything "
            f"else, pass as estimator a Pipeline that encodes it. {error}"
        ) from None
    scalers = [] if issparse(checked) else [StandardScaler().fit(X, sample_weight=weights)]
    X = scalers[0].transform(X) if scalers else X
    models, proba = [], []
    for settings in DEFAULT_SEARCHES[: 1 if issparse(checked) else None]:
        search = BiTemperedClassifierCV(
            **settings, class_weight=None, cv=folds, n_jobs=n_jobs, random_state=seed
        )
        with warnings.catch_warnings():  # the audit has its own word for a model that learnt little
            warnings.filterwarnings("ignore", "The model never predicts")
            proba.append(_mean_by_row(*search._fit(X, y, weights, None), len(y)))
        search.cv = len(folds)  # the folds' indices would only swell a pickle
        models.append(make_pipeline(*scalers, search))
    return models, np.array(proba)


def cross_predict(
    estimator: Any, data: Data, folds: list[Fold], classes: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"estimator needs predict_proba, which {type(estimator).__name__} lacks. Wrap it in "
            "CalibratedClassifierCV."
        )
    parts = Parallel(n_jobs)(
        delayed(_predict_fold)(estimator, data, fold, classes) for fold in folds
    )
    rows = np.concatenate([test for _, test in folds])
    return _mean_by_row(rows, np.concatenate(parts), len(data.y))


def fit_weighted(estimator: Any, data: Data, rows: np.ndarray) -> Any:
    """Fit a clone to `rows`. In a Pipeline, weights go to the last step."""
    weights, step, prefix = data.weights[rows], estimator, ""
    weighting = {}
    if (weights != 1).any():
        while isinstance(step, Pipeline) and not get_config()["enable_metadata_routing"]:
            prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
        parameters = inspect.signature(step.fit).parameters.values()
        if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
            raise ValueError(
                f"{type(step).__name__} takes no sample_weight. Leave the weights out."
            )
        weighting = {f"{prefix}sample_weight": weights}
    return clone(estimator).fit(_safe_indexing(data.X, rows), data.y[rows], **weighting)


def aligned_proba(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return probabilities over `classes`, with 0 for those that the model never saw."""
    known = model.predict_proba(X)
    if not np.isfinite(known).all():
        raise ValueError(f"{type(model).__name__} gave NaN probabilities. Check its fit and X.")
    proba = np.zeros((len(known), len(classes)))
    proba[:, np.searchsorted(classes, model.classes_)] = known
    return proba


def _predict_fold(estimator: Any, data: Data, fold: Fold, classes: np.ndarray) -> np.ndarray:
    training, test = fold
    seen = np.unique(data.y[training])
    if len(seen) == 1:  # which most classifiers refuse
        return np.tile(classes == seen[0], (len(test), 1)).astype(float)
    return aligned_proba(
        fit_weighted(estimator, data, training), _safe_indexing(data.X, test), classes
    )


def _mean_by_row(rows: np.ndarray, proba: np.ndarray, n_rows: int) -> np.ndarray:
    """Average over the folds that test a row; one that none tests gets zeros."""
    total = np.zeros((n_rows, proba.shape[1]))
    np.add.at(total, rows, proba)
    return total / np.maximum(np.bincount(rows, minlength=n_rows), 1)[:, None]
