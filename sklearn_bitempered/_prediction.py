"""Prediction from a network's published weights, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _kernels
from ._network import Layers, Network
from ._rows import block_slices
from ._threads import thread_map
from ._validation import check_features


def winning_class(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)


class NetworkPredictionMixin:
    """The predicting half of :class:`BiTemperedClassifier`."""

    classes_: np.ndarray
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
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
        scores = self._map_scores(X, lambda scores: scores)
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
        return self._map_scores(X, lambda scores: self.classes_[winning_class(scores)])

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
        return self._map_scores(X, lambda scores: _kernels.softmax(scores, self.t2_))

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
        return self._map_scores(X, lambda scores: _kernels.softmax(scores, self.t2_, log=True))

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

    def _layers(self) -> Layers:
        return list(zip(self.coefs_, self.intercepts_, strict=True))

    def _layer_sizes(self) -> tuple[int, ...]:
        return len(self.coefs_[0]), *(len(intercepts) for intercepts in self.intercepts_)

    def _map_scores(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        is_float32 = self.coefs_[0].dtype == np.float32
        dtype = _kernels.working_dtype(
            X.dtype if is_float32 else np.dtype(float), len(self.classes_), self.t2_
        )
        network = Network(self._layer_sizes(), self._activation, dtype)
        layers = [
            (np.asarray(w, dtype), np.require(b, dtype, ["C", "A"])) for w, b in self._layers()
        ]

        def compute(rows: slice) -> np.ndarray:
            with np.errstate(all="ignore"):
                scores = network.forward(layers, X[rows])[-1]
            if not np.isfinite(scores).all():
                raise ValueError(
                    f"X has values so large that the activations overflow {dtype}. Scale it as "
                    "the training data were scaled."
                )
            return finish(scores)

        no_rows = finish(np.empty((0, network.sizes[-1]), dtype))
        result = np.empty((X.shape[0], *no_rows.shape[1:]), no_rows.dtype)

        def fill(rows: slice) -> None:
            result[rows] = compute(rows)

        with thread_map() as run:
            list(run(fill, block_slices(X, X.shape[0], network.row_cost)))
        return result
