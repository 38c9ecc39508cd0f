"""BiTemperedClassifierCV."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._utils.data.copies import with_copies_marked
from ..._utils.data.dataset import Dataset, check_dataset
from ..._utils.data.folds import make_folds
from ..._utils.progress import Progress
from ..._utils.state import all_or_nothing, store
from ..._utils.stored import Versioned, public
from ..._utils.validation.features import check_features
from ..._utils.validation.labels import check_groups
from ..._utils.validation.parameters import (
    check_count,
    check_hidden_layer_sizes,
    draw_seed,
    is_auto,
)
from ..._utils.validation.routing import check_metadata, fit_router, route, weights_unless_plain
from ..._utils.warning_classes import UnpredictedClassWarning, warn_once_each
from ..empty_columns import FilledColumns
from ..estimator import BiTemperedClassifier, as_classifier, network_of, weights_of
from ..fit import fit_dataset
from ..fitted import NetworkFit
from ..migrations import SEARCH_STEPS
from ..weightless_classes import WeightedClasses
from .candidates import Candidate, Grid, make_grid
from .grid_search import GridSearch
from .results import rank, tabulate

N_AVERAGED_CANDIDATES = 2
# Early stopping waits for as many epochs as make about PATIENCE_ROWS rows, within these limits.
PATIENCE_ROWS, PATIENCE_LIMITS = 300_000, (3, 15)


def _is_linear(search: BiTemperedClassifierCV) -> bool:
    if hasattr(search, "estimators_"):
        return hasattr(search, "best_estimator_")
    return not check_hidden_layer_sizes(search.hidden_layer_sizes)


@public
class BiTemperedClassifierCV(Versioned, ClassifierMixin, BaseEstimator):
    """A :class:`BiTemperedClassifier` that chooses `t1`, `t2` and `alpha` from noisy labels.

    A linear search follows a warm-started path of alphas, and refits the best candidate on all
    rows. An MLP search picks each candidate's epoch across the folds, and averages the networks
    of the best candidates.

    Parameters
    ----------
    temperatures : sequence of (t1, t2) or "auto", default="auto"
        "auto" is ``(1, 1), (0.5, 1.3), (0.5, 2), (0, 1)`` for a linear model, and
        ``(1, 1), (0.5, 1.5), (0.2, 2)`` for an MLP.
    alphas : sequence of float or "auto", default="auto"
        For a linear model, "auto" is a few multiples of what ``BiTemperedClassifier()`` chooses.
        For an MLP it is ``alpha="auto"``, which gives each input its own penalty. The default grid
        also holds the logistic loss at ``alpha=1``, as a baseline.
    hidden_layer_sizes : tuple of int, default=()
        The width of each hidden layer. With none, the model is linear.
    ensemble_size : int or "auto", default="auto"
        The most networks to average; each fold of each candidate gives one. "auto" takes those of
        the best two candidates. A linear search ignores it.
    l1_ratio, activation, fit_intercept, class_weight, max_iter, tol
        As in :class:`BiTemperedClassifier`.
    cv : int, splitter or iterable of splits, default=5
        An integer gives shuffled, stratified folds, which keep any `groups` whole.
    scoring : str or callable, default=None
        A scikit-learn scorer, applied to the noisy held-out labels. None is accuracy. The
        Brier score breaks a tie, and with None also a difference that is within chance.
    n_jobs : int, default=None
        The number of joblib workers.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the networks.
    verbose : int, default=0
        Above 0, print a line as each part of the search ends, and show a bar if it takes long.

    Attributes
    ----------
    t1_, t2_, alpha_ : float
        The best candidate.
    best_params_ : dict
        The same, as parameters of :class:`BiTemperedClassifier`. An MLP's `alpha` may be "auto".
    best_score_ : float
        Its mean score on noisy labels, which understates its score on true ones.
    cv_results_ : dict of ndarray
        Each candidate's parameters and scores, laid out as in ``GridSearchCV``.
    estimators_ : list of BiTemperedClassifier
        The models whose probabilities are averaged.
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

    _migrations = SEARCH_STEPS

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    classes_: np.ndarray
    estimators_: list[BiTemperedClassifier]
    best_estimator_: BiTemperedClassifier

    def __init__(
        self,
        *,
        temperatures: Sequence[tuple[float, float]] | str = "auto",
        alphas: Sequence[float] | str = "auto",
        l1_ratio: float | str = "auto",
        hidden_layer_sizes: Sequence[int] | int = (),
        ensemble_size: int | str = "auto",
        activation: str = "relu",
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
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
        self.l1_ratio = l1_ratio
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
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
        **params : dict
            With metadata routing enabled, whatever else the splitter or the scorer asks for.

        Returns
        -------
        self
            The fitted estimator.
        """
        with all_or_nothing(self):
            data = check_dataset(check_features(self, X, reset=True), y, sample_weight)
            weights = weights_unless_plain(data.weights)
            groups = check_groups(groups, data.codes)
            metadata = check_metadata(self, params, sample_weight=weights, groups=groups)
            classes = data.classes
            weighted = WeightedClasses.of(data)
            data = weighted.narrow(data) if weighted else data
            # Empty columns are dropped for speed, unless a user's scorer might read them.
            filled = None if callable(self.scoring) else FilledColumns.of(data)
            data = with_copies_marked(filled.narrow(data) if filled else data)
            grid = self._grid(data, classes)
            split_params = route(self.cv, "split", metadata, "groups")
            folds = make_folds(self.cv, data, groups, split_params, grid.seed)
            scorer = self._scorer()
            score_params = route(scorer, "score", metadata, "sample_weight") if scorer else {}
            search = GridSearch(grid, data, folds, scorer, score_params)
            candidates, fits = zip(*self._choose(search), strict=True)
            for narrowed in filled, weighted:
                fits = tuple(map(narrowed.widen, fits)) if narrowed else fits
            names = getattr(self, "feature_names_in_", None)
            self.estimators_ = [
                as_classifier(grid.params_of(candidate), fit, classes, names)
                for candidate, fit in zip(candidates, fits, strict=True)
            ]
            best = self.estimators_[0]
            self.classes_, self.n_iter_ = classes, len(best.loss_curve_)
            self.t1_, self.t2_, self.alpha_ = best.t1_, best.t2_, best.alpha_
            store(self, {"best_estimator_": None if grid.is_mlp else best})
            warn_once_each(_shared_diagnostics(fits))
        return self

    def _choose(self, search: GridSearch) -> list[tuple[Candidate, NetworkFit]]:
        """Run the search. Return the best linear model fitted to all rows, or the leading MLPs."""
        grid, data = search.grid, search.data
        n_models = N_AVERAGED_CANDIDATES * len(search.folds)
        if not is_auto(self.ensemble_size):
            n_models = check_count(self.ensemble_size, "ensemble_size")
        with Progress(self.verbose) as progress:
            trials = search.run(self.n_jobs, progress)
        self.cv_results_ = tabulate(grid.candidates, trials)
        means = dict(zip(grid.candidates, self.cv_results_["mean_test_score"], strict=True))
        rows = np.concatenate([test for _, test in search.folds])
        tested = Dataset(None, data.codes[rows], data.weights[rows], data.classes)
        best, *_ = order = rank(means, trials, None if search.scorer else tested)
        self.best_params_, self.best_score_ = best._asdict(), float(means[best])
        if not grid.is_mlp:
            return [(best, fit_dataset(grid.params_of(best), data, grid.seed))]
        return [(c, trial.fit) for c in order for trial in trials[c] if trial.fit][:n_models]

    def _grid(self, data: Dataset, classes: np.ndarray) -> Grid:
        """Build the grid. `classes` has every label, and `data` only those that have a weight."""
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):
            left_out = np.setdiff1d(classes, data.classes).tolist()
            class_weight = {key: class_weight[key] for key in class_weight if key not in left_out}
        shared = BiTemperedClassifier(
            hidden_layer_sizes=check_hidden_layer_sizes(self.hidden_layer_sizes),
            activation=self.activation,
            l1_ratio=self.l1_ratio,
            fit_intercept=self.fit_intercept,
            class_weight=class_weight,
            max_iter=self.max_iter,
            tol=self.tol,
            n_iter_no_change=int(np.clip(PATIENCE_ROWS // len(data.counted), *PATIENCE_LIMITS)),
            random_state=draw_seed(self.random_state),
        )
        return make_grid(shared.get_params(), self.temperatures, self.alphas, data)

    def _scorer(self) -> Any:
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one scorer, since it has to pick one candidate.")
        return check_scoring(self, self.scoring) if self.scoring else None

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how `fit` routes metadata to the splitter and the scorer.

        Returns
        -------
        MetadataRouter
            As for ``GridSearchCV``, except that weights reach a scorer unless it declines them.
        """
        return fit_router(self, splitter=(self.cv, "split"), scorer=(self._scorer(), "score"))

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
        X = check_features(self, X)
        proba = (network_of(model).predict_proba(X) for model in self.estimators_)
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
        X = check_features(self, X)
        logs = (network_of(model).predict_proba(X, log=True) for model in self.estimators_)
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

    coef_ = weights_of(lambda search: search.estimators_[0], "coef_")
    intercept_ = weights_of(lambda search: search.estimators_[0], "intercept_")


def _shared_diagnostics(fits: Sequence[NetworkFit]) -> list[Warning]:
    """Return the fits' warnings, with UnpredictedClassWarning only if at least half gave one."""
    found = [warning for fit in fits for warning in fit.diagnostics]
    others = [warning for warning in found if not isinstance(warning, UnpredictedClassWarning)]
    return found if 2 * (len(found) - len(others)) >= len(fits) else others
