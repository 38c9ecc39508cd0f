"""The bi-tempered classifier on data that is spread over a Dask cluster."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from ._classifier.estimator import BiTemperedClassifier, as_classifier, weights_of
from ._classifier.fit import fit_network, settings_for
from ._classifier.migrations import DASK_STEPS
from ._classifier.settings import resolve_settings
from ._classifier.weightless_classes import WeightedClasses
from ._utils.stored import Versioned
from ._utils.validation.labels import check_labels, kind_of, name_some
from ._utils.validation.parameters import draw_seed
from ._utils.validation.weights import check_sample_weight, check_some_weight
from ._utils.warning_classes import warn_once_each

try:
    import dask

    from ._classifier.dask_rows import DaskRows, aligned_chunks, as_array
except ImportError as error:
    raise ImportError(
        'sklearn_bitempered.dask needs dask: run `pip install "dask[array,dataframe,distributed]"`.'
    ) from error

__all__ = ["DaskBiTemperedClassifier"]


class DaskBiTemperedClassifier(Versioned, ClassifierMixin, BaseEstimator):
    """:class:`~sklearn_bitempered.BiTemperedClassifier` by L-BFGS, on Dask arrays or dataframes.

    Rows stay on the workers, and only parameters and gradients travel. It uses the current Dask
    client or scheduler. The result is that of an in-memory fit with ``solver="lbfgs"`` and
    ``early_stopping=False``. A sample of the rows comes to the client, to find outliers and for
    ``alpha="auto"``.

    Parameters
    ----------
    t1, t2, hidden_layer_sizes, activation, alpha, l1_ratio, fit_intercept, class_weight
        As in :class:`~sklearn_bitempered.BiTemperedClassifier`.
    label_smoothing, max_iter, tol, random_state, verbose
        Likewise.

    Attributes
    ----------
    estimator_ : BiTemperedClassifier
        The fitted model, which needs no Dask to load or to predict. Its fitted attributes, such
        as `classes_`, `coef_` and `n_iter_`, can be read from this estimator too.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bitempered.dask import DaskBiTemperedClassifier
    >>> X, y = (da.from_array(part, chunks=50) for part in load_iris(return_X_y=True))
    >>> model = DaskBiTemperedClassifier().fit(X, y)
    >>> model.predict(X)[:3].compute()
    array([0, 0, 0])
    """

    _migrations = DASK_STEPS

    def __init__(
        self,
        *,
        t1: float = 0.5,
        t2: float = 1.3,
        hidden_layer_sizes: Sequence[int] | int = (),
        activation: str = "relu",
        alpha: float | str = "auto",
        l1_ratio: float | str = "auto",
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        label_smoothing: float = 0.0,
        max_iter: int | str = "auto",
        tol: float | str = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.t1 = t1
        self.t2 = t2
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.label_smoothing = label_smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    coef_ = weights_of(attrgetter("estimator_"), "coef_")
    intercept_ = weights_of(attrgetter("estimator_"), "intercept_")

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. The workers hold the rows in memory until it ends.

        Parameters
        ----------
        X : Dask array or dataframe of shape (n_samples, n_features)
            The training rows. Chunks may be empty, lack classes or have unknown lengths.
        y : Dask array or series of shape (n_samples,)
            Their labels. Where lengths are unknown, its chunks must match those of `X`.
        sample_weight : Dask array or series of shape (n_samples,), default=None
            A weight of 2 counts a row twice, and 0 removes it.

        Returns
        -------
        self
            The fitted estimator.
        """
        params = BiTemperedClassifier(solver="lbfgs", early_stopping=False).get_params()
        params |= self.get_params()
        names = np.array(getattr(X, "columns", []), dtype=object)
        has_names = len(names) and all(isinstance(name, str) for name in names)
        X = as_array(X, 2)
        # Bad parameters are refused before any work is done.
        resolve_settings(params, n_rows=1, n_features=X.shape[1], n_classes=None)
        rows = DaskRows(X, y, sample_weight, self.class_weight)
        seed = draw_seed(self.random_state)
        weighted = WeightedClasses(rows.has_weight)
        fitted_classes = rows.classes[weighted.is_fitted]
        fit = fit_network(settings_for(params, rows), rows, fitted_classes, seed=seed)
        fit = fit if rows.has_weight.all() else weighted.widen(fit)
        warn_once_each(fit.diagnostics)
        self.estimator_ = as_classifier(params, fit, rows.classes, names if has_names else None)
        self._column_names = list(map(str, names))  # scikit-learn records only strings
        return self

    def predict(self, X: Any) -> Any:
        """Return a lazy Dask array of the most probable classes."""
        return self._map_chunks("predict", X)

    def predict_proba(self, X: Any) -> Any:
        """Return a lazy Dask array of probabilities, whose columns follow `classes_`."""
        return self._map_chunks("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Any:
        """Return a lazy Dask array of the logarithms of the probabilities."""
        return self._map_chunks("predict_log_proba", X)

    def decision_function(self, X: Any) -> Any:
        """Return a lazy Dask array of activations."""
        return self._map_chunks("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy on the workers."""
        model = self._chunk_model(X)
        X = as_array(X, 2)
        count = dask.delayed(partial(_count_hits, model), traverse=False)
        chunks = aligned_chunks(X, y, sample_weight)
        hits, total = np.sum(dask.compute(*(count(*c) for c in chunks)), axis=0)
        check_some_weight(total)
        return float(hits / total)

    def _chunk_model(self, X: Any) -> BiTemperedClassifier:
        check_is_fitted(self)
        model = copy(self.estimator_)
        expected = model.__dict__.pop("feature_names_in_", None)  # the chunks are bare arrays
        names = list(map(str, getattr(X, "columns", [])))
        if expected is None and sorted(names) == sorted(self._column_names):
            expected = self._column_names
        if names and expected is not None and names != list(expected):
            raise ValueError(
                f"X has the columns {names}, but the model was fitted on {list(expected)}. Select "
                "those, in that order."
            )
        return model

    def _map_chunks(self, method: str, X: Any) -> Any:
        predict = getattr(self._chunk_model(X), method)
        X = as_array(X, 2)
        no_rows = predict(np.zeros((1, X.shape[1]), X.dtype))[:0]
        return X.map_blocks(
            partial(_predict_chunk, predict, no_rows),
            chunks=(X.chunks[0], *((size,) for size in no_rows.shape[1:])),
            drop_axis=[] if no_rows.ndim == 2 else [1],
            meta=no_rows,
        )


def _predict_chunk(predict: Any, no_rows: np.ndarray, X: Any) -> np.ndarray:
    return predict(X) if X.shape[0] else no_rows


def _count_hits(model: BiTemperedClassifier, X: Any, y: Any, weights: Any) -> tuple[float, float]:
    check_consistent_length(X, y)
    weights = check_sample_weight(weights, len(y))
    if not weights.any():
        return 0.0, 0.0
    labels = check_labels(y)
    if kind_of(labels) != kind_of(model.classes_):
        raise ValueError(
            f"y holds {kind_of(labels)}, but the model's classes are {kind_of(model.classes_)}: "
            f"{name_some(model.classes_)}. Convert y to their type."
        )
    return float(weights @ (model.predict(X) == labels)), float(weights.sum())
