"""NoiseCalibratedClassifier, and audit_labels, which is its audit without the final model."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from ._audit import LabelAudit, build_audit, without_verdicts
from ._folds import Data, make_folds
from ._noise_model import MIN_SIGNAL, fit_noise_model, signal_strength, true_class_proba
from ._out_of_fold import aligned_proba, cross_predict, fit_weighted, search_defaults
from ._validation import (
    all_or_nothing,
    check_classes,
    check_labels,
    check_sample_weight,
    check_some_weight,
    draw_seed,
    warn_of_lookalike_labels,
)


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
    model = NoiseCalibratedClassifier(estimator, cv=cv, n_jobs=n_jobs, random_state=random_state)
    model._audit(X, y, None, groups)
    return model.audit_


class NoiseCalibratedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose probabilities are those of the true class, not of the noisy label.

    A model that is trained on 40% noise is only 60% sure of anything. This one audits the labels
    as :func:`audit_labels` does, and takes the estimated noise out of its predictions.

    Parameters
    ----------
    estimator : classifier with predict_proba, default=None
        The model to correct. See :func:`audit_labels` for the default.
    cv : int, splitter or iterable of splits, default=5
        It must test every row. An integer gives shuffled, stratified folds.
    n_jobs : int, default=None
        The number of joblib workers.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the default models.

    Attributes
    ----------
    audit_ : LabelAudit
        The audit of the training labels.
    estimators_ : list of classifiers
        The models that are corrected: a clone of `estimator` fitted on all rows, or the defaults.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_features_in_ : int
        The number of columns, if `X` had columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_bitempered import NoiseCalibratedClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> y[::5] = (y[::5] + 1) % 3
    >>> model = NoiseCalibratedClassifier(random_state=0).fit(X, y)
    >>> round(model.audit_.noise_rate, 1)
    0.2
    >>> bool(model.predict_proba(X).max(axis=1).mean() > 0.9)
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Audit the labels and fit the model. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or anything else that `estimator` takes.
        y : array-like of shape (n_samples,)
            Their labels, of which some may be wrong.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the model and the estimate of the noise. A row of weight 0 is not audited.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter.

        Returns
        -------
        self
            The fitted estimator.
        """
        with all_or_nothing(self):
            data = self._audit(X, y, sample_weight, groups)
            if self.estimator is not None:
                self.estimators_ = [
                    fit_weighted(self.estimator, data, np.flatnonzero(data.weights))
                ]
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
                if hasattr(self.estimators_[0], name):
                    setattr(self, name, getattr(self.estimators_[0], name))
        return self

    def _audit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
        index = _pandas_index(X, y)
        (X,), y = indexable(X), check_labels(y)
        check_consistent_length(X, y)
        data = Data(X, y, check_sample_weight(sample_weight, len(y)))
        check_some_weight(data.weights.sum())
        counted = data.weights > 0
        self.classes_ = check_classes(np.unique(y[counted]))
        warn_of_lookalike_labels(self.classes_)
        seed = draw_seed(self.random_state)
        folds = make_folds(self.cv, data, groups, seed)
        if not np.isin(np.flatnonzero(counted), np.concatenate([test for _, test in folds])).all():
            raise ValueError("cv must test every row, to audit it. Use a splitter such as KFold.")
        if self.estimator is None:
            self.estimators_, proba = search_defaults(data, folds, self.n_jobs, seed)
        else:
            proba = cross_predict(self.estimator, data, folds, self.classes_, self.n_jobs)[None]

        labels = np.searchsorted(self.classes_, y[counted])
        evidence = proba[:, counted], labels, data.weights[counted]
        self._sharpness, self._bias, transition, _ = fit_noise_model(*evidence)
        prior = np.full(proba.shape[1:], np.nan)
        prior[counted] = true_class_proba(evidence[0], self._sharpness, self._bias)
        self.audit_ = build_audit(self.classes_, y, data.weights, prior, transition, index)
        if signal_strength(*evidence) < MIN_SIGNAL:
            self.audit_ = without_verdicts(self.audit_)
            warnings.warn(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: noise_rate is NaN and no row is flagged. Try more "
                "rows, other features or another estimator.",
                stacklevel=3,
            )
        return data

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each true class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        check_is_fitted(self)
        proba = np.array([aligned_proba(model, X, self.classes_) for model in self.estimators_])
        return true_class_proba(proba, self._sharpness, self._bias)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable true class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


def _pandas_index(X: Any, y: Any) -> Any:
    """Return the index of X, or else of y, or None. Rows are paired by position, as ever."""
    indexes = [data.index for data in (X, y) if hasattr(data, "iloc")]
    return indexes[0] if indexes else None
