"""audit_labels: from data to out-of-fold probabilities, and from those to an audit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import indexable

from ._audit import LabelAudit, build_audit, without_verdicts
from ._cv import N_AVERAGED_CANDIDATES, BiTemperedClassifierCV, fitted_attributes, search_family
from ._inputs.dataset import Dataset, check_dataset
from ._inputs.features import check_features
from ._inputs.labels import check_labels
from ._inputs.parameters import draw_seed
from ._inputs.routing import Metadata, route, weights_unless_plain
from ._noise.model import MIN_SIGNAL, NoiseModel, fit_noise_model, signal_strength, true_class_proba
from ._selection.folds import Fold, make_folds, tested_rows
from ._selection.out_of_fold import cross_predict
from ._selection.search import search
from ._selection.tuning import final_members
from ._utils.state import store
from ._utils.warning_classes import NoVerdictWarning, warn

# Smaller than the search's own grids: probabilities, unlike accuracy, gain little from the rest.
DEFAULT_SEARCHES: list[dict[str, Any]] = [
    {"temperatures": ((1, 1), (0.5, 1.3), (0.5, 2))},
    {"temperatures": ((0.5, 1.5),), "hidden_layer_sizes": (100,)},
]


def audit_labels(
    X: Any,
    y: Any,
    *,
    estimator: Any = None,
    groups: Any = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> LabelAudit:
    """Estimate how noisy the labels are, and which of them are wrong.

    Each row is judged by models that were not trained on it.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or anything else that `estimator` takes, such as a list of texts.
    y : array-like of shape (n_samples,)
        The labels to audit.
    estimator : classifier with predict_proba, default=None
        It is cloned, never changed. By default a linear and an MLP
        :class:`BiTemperedClassifierCV` on standardised columns are combined; for sparse `X`, the
        linear one is used alone.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group, such as duplicates or one patient's, stay in one fold.
    cv : int, splitter or iterable of splits, default=5
        It must test every row. An integer gives shuffled, stratified folds.
    n_jobs : int, default=None
        The number of joblib workers.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the default models.

    Returns
    -------
    LabelAudit
        The findings.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_bitempered import audit_labels
    >>> X, y = load_wine(return_X_y=True)
    >>> y[:4] = 2
    >>> audit = audit_labels(X, y, random_state=0)
    >>> audit.is_suspect[:6]
    array([ True,  True,  True,  True, False, False])
    >>> audit.suggested_label[:4]
    array([0, 0, 0, 0])
    """
    metadata = {} if groups is None else {"groups": groups}
    return run_audit(X, y, estimator, metadata, cv, n_jobs, random_state).audit


class AuditRun(NamedTuple):
    audit: LabelAudit
    noise: NoiseModel
    data: Dataset
    metadata: Metadata
    default_models: list[Any]


def run_audit(
    X: Any,
    y: Any,
    estimator: Any,
    metadata: Metadata,
    cv: Any,
    n_jobs: int | None,
    random_state: Any,
) -> AuditRun:
    index, y = _pandas_index(X, y), check_labels(y)
    data = check_dataset(indexable(X)[0], y, metadata.get("sample_weight"))
    metadata = metadata | {"sample_weight": weights_unless_plain(data.weights)}
    metadata = {name: value for name, value in metadata.items() if value is not None}
    seed, counted = draw_seed(random_state), data.counted
    split_params = route(cv, "split", metadata, "groups")
    folds = make_folds(cv, data, metadata.get("groups"), split_params, seed)
    if len(tested_rows(folds)) < len(counted):
        raise ValueError("cv must test every row, to audit it. Use a splitter such as KFold.")
    if estimator is None:
        models, proba = _search_defaults(data, folds, n_jobs, seed)
    else:
        models, proba = [], cross_predict(estimator, data, folds, metadata, n_jobs)[None]

    evidence = proba[:, counted], data.codes[counted], data.weights[counted]
    noise = fit_noise_model(*evidence)
    prior = np.full(proba.shape[1:], np.nan)
    prior[counted] = true_class_proba(evidence[0], noise.sharpness, noise.bias)
    audit = build_audit(data.classes, y, data.weights, prior, noise.transition, index)
    if signal_strength(*evidence) < MIN_SIGNAL:
        audit = without_verdicts(audit)
        warn(
            NoVerdictWarning(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: noise_rate is NaN and no row is flagged. Try more "
                "rows, other features or another estimator."
            )
        )
    return AuditRun(audit, noise, data, metadata, models)


def _search_defaults(
    data: Dataset, folds: list[Fold], n_jobs: int | None, seed: int
) -> tuple[list[Any], np.ndarray]:
    """Return the default models, and the probabilities that their searches gave the test rows."""
    try:
        X = check_features(None, data.X)
    except ValueError as error:
        raise ValueError(
            "The default estimator needs a numeric table with no missing values. For anything "
            f"else, pass as estimator a Pipeline that encodes it. {error}"
        ) from None
    scalers = [] if issparse(X) else [StandardScaler().fit(data.X, sample_weight=data.weights)]
    data = replace(data, X=np.asarray(scalers[0].transform(data.X)) if scalers else X)
    models, proba = [], []
    for settings in DEFAULT_SEARCHES[: 1 if issparse(X) else None]:
        model = BiTemperedClassifierCV(
            **settings, class_weight=None, cv=len(folds), n_jobs=n_jobs, random_state=seed
        )
        family, n_members = search_family(model, data), N_AVERAGED_CANDIDATES * len(folds)
        found = search(family, data, folds, n_members=n_members, n_jobs=n_jobs)
        members = final_members(family, found, data, folds, debias=False)
        store(model, fitted_attributes(found, members, data.classes))
        models.append(make_pipeline(*scalers, model))
        proba.append(found.proba)
    return models, np.array(proba)


def _pandas_index(X: Any, y: Any) -> Any:
    """Return the index of X, or else of y, or None. Rows are paired by position, as ever."""
    indexes = [data.index for data in (X, y) if hasattr(data, "iloc")]
    return indexes[0] if indexes else None
