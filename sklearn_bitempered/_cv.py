"""BiTemperedClassifierCV."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from copy import copy
from functools import reduce
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._classifier import BiTemperedClassifier
from ._folds import Data, make_folds
from ._noise_model import debiasing_weights
from ._search import Candidate, Search, Trial, tabulate
from ._settings import resolve_settings
from ._validation import (
    all_or_nothing,
    check_classes,
    check_count,
    check_grid,
    check_hidden_layer_sizes,
    check_some_weight,
    check_training_data,
    draw_seed,
    is_auto,
)

LINEAR_TEMPERATURES = ((1, 1), (0.5, 1.3), (0.5, 2), (0, 1))
LINEAR_ALPHAS = (1000, 300, 100, 30, 10, 3, 1, 0.3, 0.1, 0.01)
MLP_TEMPERATURES = ((1, 1), (0.5, 1.5), (0.2, 2))
MLP_ALPHAS = (10, 1, 0.1)
N_AVERAGED_CANDIDATES = 3
# Ranking candidates needs less precision than the final fit.
SEARCH_TOL = 1e-2


def _is_linear(search: BiTemperedClassifierCV) -> bool:
    if hasattr(search, "estimators_"):
        return hasattr(search, "best_estimator_")
    return not check_hidden_layer_sizes(search.hidden_layer_sizes)


class BiTemperedClassifierCV(ClassifierMixin, BaseEstimator):
    """A :class:`BiTemperedClassifier` that chooses `t1`, `t2` and `alpha` from noisy labels.

    A linear search follows a warm-started path of alphas, and refits the best candidate on all
    rows. An MLP search picks each candidate's epoch across the folds, and averages the networks
    of the best candidates.

    Parameters
    ----------
    temperatures : sequence of (t1, t2) or "auto", default="auto"
        "auto" is ``(1, 1), (0.5, 1.3), (0.5, 2), (0, 1)`` for a linear model, and
        ``(1, 1), (0.5, 1.5), (0.2, 2)`` for an MLP. A tie goes to the earlier candidate.
    alphas : sequence of float or "auto", default="auto"
        "auto" is ten values from 1000 to 0.01 for a linear model, and 10, 1, 0.1 for an MLP.
    hidden_layer_sizes : tuple of int, default=()
        The width of each hidden layer. With none, the model is linear.
    ensemble_size : int or "auto", default="auto"
        The most networks to average; each fold of each candidate gives one. "auto" takes those of
        the best three candidates. A linear search ignores it.
    activation, fit_intercept, max_iter, tol
        As in :class:`BiTemperedClassifier`.
    class_weight : "auto", dict, "balanced" or None, default="auto"
        "auto" searches without weights, then looks for evidence that wrong labels drift toward
        some classes, and if so weights the final model to undo that. It raises accuracy on true
        labels, and may lower it on noisy ones. The others are as in :class:`BiTemperedClassifier`.
    cv : int, splitter or iterable of splits, default=5
        An integer gives shuffled, stratified folds, which keep any `groups` whole.
    scoring : str or callable, default=None
        A scikit-learn scorer, applied to the noisy held-out labels. None is accuracy.
    n_jobs : int, default=None
        The number of joblib workers.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the networks.
    verbose : int, default=0
        Above 0, print a line as each part of the search ends.

    Attributes
    ----------
    t1_, t2_, alpha_ : float
        The best candidate.
    best_score_ : float
        Its mean score on noisy labels, which understates its score on true ones.
    cv_results_ : dict of ndarray
        Each candidate's parameters and scores, laid out as in ``GridSearchCV``.
    estimators_ : list of BiTemperedClassifier
        The models whose probabilities are averaged. Their `class_weight` shows any that were found.
    best_estimator_ : BiTemperedClassifier
        A linear search's one model, whose `coef_` and `intercept_` the search has too.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_iter_ : int
        The steps or epochs of the first of `estimators_`.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bitempered import BiTemperedClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> noisy = y.copy()
    >>> noisy[:10] = 2
    >>> search = BiTemperedClassifierCV(random_state=0).fit(X, noisy)
    >>> search.t1_ < 1 and search.score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        *,
        temperatures: Sequence[tuple[float, float]] | str = "auto",
        alphas: Sequence[float] | str = "auto",
        hidden_layer_sizes: Sequence[int] | int = (),
        ensemble_size: int | str = "auto",
        activation: str = "relu",
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = "auto",
        max_iter: int | str = "auto",
        tol: float | str = "auto",
        cv: Any = 5,
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.temperatures = temperatures
        self.alphas = alphas
        self.hidden_layer_sizes = hidden_layer_sizes
        self.ensemble_size = ensemble_size
        self.activation = activation
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and fit the final model. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels, of which some may be wrong.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for both fitting and scoring.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, sample_weight, groups)
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return the test rows of each fold in turn with their predicted probabilities."""
        with all_or_nothing(self):
            final = self._final_model()
            candidates = self._candidates(is_linear=not final.hidden_layer_sizes)
            search = self._prepare_search(final, X, y, sample_weight, groups)
            n_members = self._n_members(len(search.folds))
            trials = search.run(candidates, self.n_jobs, self.verbose)
            self.cv_results_ = tabulate(candidates, trials, len(search.folds))
            means = self.cv_results_["mean_test_score"]
            order = np.argsort(self.cv_results_["rank_test_score"], kind="stable")
            ranked = list(dict.fromkeys(candidates[i] for i in order if not np.isnan(means[i])))
            self.t1_, self.t2_, self.alpha_ = ranked[0]
            self.best_score_ = float(means[order[0]])

            n_leaders = math.ceil(n_members / len(search.folds)) if final.hidden_layer_sizes else 1
            leaders = ranked[:n_leaders]
            members = [_fold_models(search, trials, candidate) for candidate in leaders]
            rows, proba = _predict_test_rows(search, members)
            if is_auto(self.class_weight):
                final.class_weight = _debiasing_class_weight(search, rows, proba)

            self.__dict__.pop("best_estimator_", None)
            if not final.hidden_layer_sizes:
                final.set_params(**ranked[0]._asdict())
                self.best_estimator_ = final.fit(X, y, sample_weight)
                self.estimators_ = [self.best_estimator_]
            else:
                if final.class_weight is not search.template.class_weight:
                    search.template.class_weight = final.class_weight
                    members = [search.fit_folds(candidate) for candidate in leaders]
                self.estimators_ = [model for models in members for model in models][:n_members]
                if hasattr(self, "feature_names_in_"):
                    for model in self.estimators_:
                        model.feature_names_in_ = self.feature_names_in_
            self.n_iter_ = self.estimators_[0].n_iter_
        return rows, proba

    def _final_model(self) -> BiTemperedClassifier:
        return BiTemperedClassifier(
            hidden_layer_sizes=check_hidden_layer_sizes(self.hidden_layer_sizes),
            activation=self.activation,
            fit_intercept=self.fit_intercept,
            class_weight=None if is_auto(self.class_weight) else self.class_weight,
            max_iter=self.max_iter,
            tol=self.tol,
            random_state=draw_seed(self.random_state),
        )

    def _candidates(self, *, is_linear: bool) -> list[Candidate]:
        temperatures: Any = LINEAR_TEMPERATURES if is_linear else MLP_TEMPERATURES
        alphas: Any = LINEAR_ALPHAS if is_linear else MLP_ALPHAS
        temperatures, alphas = check_grid(
            temperatures if is_auto(self.temperatures) else self.temperatures,
            alphas if is_auto(self.alphas) else self.alphas,
        )
        return [Candidate(t1, t2, alpha) for (t1, t2), alpha in product(temperatures, alphas)]

    def _n_members(self, n_folds: int) -> int:
        if is_auto(self.ensemble_size):
            return N_AVERAGED_CANDIDATES * n_folds
        return check_count(self.ensemble_size, "ensemble_size")

    def _prepare_search(
        self, final: BiTemperedClassifier, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> Search:
        data = Data(*check_training_data(self, X, y, sample_weight, reset=True))
        check_some_weight(data.weights.sum())
        self.classes_ = check_classes(np.unique(data.y[data.weights > 0]))
        template = copy(final)
        template.classes_, template.n_features_in_ = self.classes_, self.n_features_in_
        if is_auto(self.tol) and not final.hidden_layer_sizes:
            template.tol = SEARCH_TOL
        # What would fail every candidate is better refused now.
        resolve_settings(template, len(data.y))
        template._encode(data.y, data.weights.copy())
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one scorer, since it has to pick one candidate.")
        seed = draw_seed(final.random_state)
        folds = make_folds(self.cv, data, groups, seed)
        scorer = check_scoring(template, self.scoring) if self.scoring else _accuracy
        return Search(template, data, folds, scorer, seed)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Average the probabilities of `estimators_`.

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
        proba = (model.predict_proba(X) for model in self.estimators_)
        return reduce(np.add, proba) / len(self.estimators_)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Compute the logarithm of `predict_proba`.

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
        logs = (model.predict_log_proba(X) for model in self.estimators_)
        return reduce(np.logaddexp, logs) - math.log(len(self.estimators_))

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
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    @available_if(_is_linear)
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the activations of `best_estimator_`. An MLP search has no such method.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, a positive score means ``classes_[1]``.
        """
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    @property
    def coef_(self) -> np.ndarray:
        """The weights of a linear search's `best_estimator_`."""
        check_is_fitted(self)
        return self.estimators_[0].coef_

    @property
    def intercept_(self) -> np.ndarray:
        """The intercepts of a linear search's `best_estimator_`."""
        check_is_fitted(self)
        return self.estimators_[0].intercept_


def _accuracy(
    model: BiTemperedClassifier, X: Any, y: np.ndarray, sample_weight: Any = None
) -> float:
    """On small tables, accuracy_score's checks would take longer than a warm-started fit."""
    return float(np.average(model.predict(X) == y, weights=sample_weight))


def _fold_models(
    search: Search, trials: list[Trial], candidate: Candidate
) -> list[BiTemperedClassifier]:
    kept = [t.model for t in trials if t.candidate == candidate and t.model is not None]
    return kept if len(kept) == len(search.folds) else search.fit_folds(candidate)


def _predict_test_rows(
    search: Search, members: list[list[BiTemperedClassifier]]
) -> tuple[np.ndarray, np.ndarray]:
    tests = [test for _, test in search.folds]
    proba = [
        np.mean([models[fold].predict_proba(search.data.X[test]) for models in members], axis=0)
        for fold, test in enumerate(tests)
    ]
    return np.concatenate(tests), np.concatenate(proba)


def _debiasing_class_weight(
    search: Search, rows: np.ndarray, proba: np.ndarray
) -> dict[Any, float] | None:
    # A row that several folds test is still one row's worth of evidence.
    rows, first = np.unique(rows, return_index=True)
    labels, weights = search.template._encode(search.data.y[rows], search.data.weights[rows])
    factors = debiasing_weights(proba[None, first], labels, weights)
    if factors is None:
        return None
    return dict(zip(search.template.classes_.tolist(), factors.tolist(), strict=True))
