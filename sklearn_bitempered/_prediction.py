"""The predicting half of BiTemperedClassifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._inputs.features import check_features
from ._networks.fitted import FittedNetwork, winning_class


class NetworkPredictionMixin:
    """Methods that read only the published weights."""

    classes_: np.ndarray
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    t1_: float
    t2_: float
    _activation: str

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the activations, whose tempered softmax at `t2_` is `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, a positive score means ``classes_[1]``.
        """
        X = self._check_features(X)
        scores = self._network().map_scores(X, lambda scores: scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        X = self._check_features(X)
        return self._network().map_scores(X, lambda scores: self.classes_[winning_class(scores)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability that each row is given each label.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        X = self._check_features(X)
        return self._network().predict_proba(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Compute the logarithm of `predict_proba`, exact even where that rounds to 0.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        X = self._check_features(X)
        return self._network().predict_proba(X, log=True)

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's weights, of shape (n_classes, n_features); one row for two classes."""
        return self._only_layer()[0].T

    @property
    def intercept_(self) -> np.ndarray:
        """A linear model's intercepts, of shape (n_classes,); one for two classes."""
        return self._only_layer()[1]

    def _only_layer(self) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if len(self.coefs_) > 1:
            raise AttributeError("An MLP has no coef_ or intercept_; see coefs_ and intercepts_.")
        return self.coefs_[0], self.intercepts_[0]

    def _network(self) -> FittedNetwork:
        layers = list(zip(self.coefs_, self.intercepts_, strict=True))
        return FittedNetwork(layers, self._activation, self.t1_, self.t2_)

    def _check_features(self, X: Any) -> Any:
        check_is_fitted(self)
        return check_features(self, X)
