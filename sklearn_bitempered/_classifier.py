"""BiTemperedClassifier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ._columns import Columns, measure_columns
from ._diagnostics import (
    warn_of_unpredicted_classes,
    warn_of_unreachable_columns,
    warn_unless_converged,
)
from ._kernels import working_dtype
from ._minibatch import new_state, run_epoch
from ._objective import NetworkLoss, Objective
from ._prediction import NetworkPredictionMixin
from ._rows import Rows, RowSource, split_holdout
from ._settings import Settings, resolve_settings
from ._training import Problem, Result, build_loss, refuse_divergence, train
from ._validation import (
    all_or_nothing,
    check_class_weight,
    check_classes,
    check_labels,
    check_some_weight,
    check_training_data,
    draw_seed,
    encode_labels,
    name_some,
)

# A stream's columns are measured until this many rows have been seen.
ROWS_TO_MEASURE = 50


def _has_minibatch_solver(estimator: BiTemperedClassifier) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='auto', 'adam' or 'sgd', not 'lbfgs'.")
    return True


class BiTemperedClassifier(NetworkPredictionMixin, ClassifierMixin, BaseEstimator):
    """A linear or MLP classifier that withstands wrong labels.

    It minimises the bi-tempered logistic loss. At ``t1 = t2 = 1`` the linear model is
    ``LogisticRegression(C=1 / alpha)``.

    Parameters
    ----------
    t1 : float, default=0.5
        From 0 to 1. Below 1 the loss is bounded, so that a wrong label far from the boundary
        cannot dominate.
    t2 : float, default=1.3
        From 0.3 to 10, and at least `t1`. Above 1 the probabilities have a heavy tail, which
        forgives wrong labels near the boundary.
    hidden_layer_sizes : tuple of int, default=()
        The width of each hidden layer. With none, the model is linear.
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        The hidden layers' activation.
    alpha : float, default=1.0
        Strength of the L2 penalty, against the summed loss, for every model and solver.
        ``MLPClassifier``'s `alpha` times ``n_samples / batch_size`` is comparable.
    fit_intercept : bool, default=True
        Whether the layers have intercepts. They carry no penalty.
    solver : {"auto", "lbfgs", "sgd", "adam"}, default="auto"
        "auto" is L-BFGS for a linear model, and Adam for an MLP or in `partial_fit`. "sgd" has
        Nesterov momentum of 0.9.
    class_weight : dict or "balanced", default=None
        Multiplies each row's sample weight. "balanced" gives every class the same total weight.
    label_smoothing : float, default=0.0
        The share taken from the given class and spread evenly over the others. It must be below
        ``1 - 1 / n_classes``.
    max_iter : int or "auto", default="auto"
        The most L-BFGS steps, or epochs. "auto" is 2000 for L-BFGS or up to 200 rows, else 500.
    tol : float or "auto", default="auto"
        L-BFGS stops when its next step promises less than ``tol**2`` of the objective; "auto" is
        1e-3. For epochs it is the least fall in the loss that counts as progress; "auto" is 1e-4.
    batch_size : int or "auto", default="auto"
        "auto" is a single batch for up to 200 rows, and else a sixteenth of the rows, kept
        between 32 and 200.
    learning_rate_init : float or "auto", default="auto"
        The step size on scaled columns. "auto" is 0.03 for SGD and 0.015 for Adam, and less for
        an MLP with wide layers or a very heavy tail. Without early stopping, `fit` halves it on a
        plateau.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out and keep the weights with the lowest loss on them. "auto" does so
        for an MLP on more than 200 rows.
    validation_fraction : float, default=0.15
        The share of each class that early stopping holds out.
    n_iter_no_change : int, default=15
        Stop after this many epochs, or with early stopping L-BFGS steps, without progress.
    warm_start : bool, default=False
        Whether `fit` starts from the weights of the previous fit.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights, the holdout and the order of the batches.
    verbose : int, default=0
        Above 0, print the objective at each iteration.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels of the rows with a sample weight above zero.
    t1_, t2_ : float
        The temperatures of the fit.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (n_inputs, n_outputs), and intercepts. Two classes have one
        output. A linear model also has `coef_` and `intercept_`, as in ``LogisticRegression``.
    n_iter_ : int
        The steps or epochs that were run.
    loss_curve_ : list of float
        The objective after each of them.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bitempered import BiTemperedClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> noisy = y.copy()
    >>> noisy[:10] = 2
    >>> model = BiTemperedClassifier().fit(X, noisy)
    >>> model.predict(X[:3])
    array([0, 0, 0])
    """

    def __init__(
        self,
        *,
        t1: float = 0.5,
        t2: float = 1.3,
        hidden_layer_sizes: Sequence[int] | int = (),
        activation: str = "relu",
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        label_smoothing: float = 0.0,
        max_iter: int | str = "auto",
        tol: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate_init: float | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 15,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.t1 = t1
        self.t2 = t2
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.class_weight = class_weight
        self.label_smoothing = label_smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. float32 is kept, and is faster.
        y : array-like of shape (n_samples,)
            Their labels, of which some may be wrong.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice, and 0 removes it.

        Returns
        -------
        self
            The fitted estimator.
        """
        with all_or_nothing(self):
            is_warm = self._is_warm()
            X, y, weights = check_training_data(self, X, y, sample_weight, reset=not is_warm)
            check_some_weight(weights.sum())
            if not is_warm:
                self.classes_ = check_classes(np.unique(y[weights > 0]))
            labels, weights = self._encode(y, weights)
            check_some_weight(weights.sum())
            subset = None if weights.all() else np.flatnonzero(weights)
            settings = resolve_settings(self, int(np.count_nonzero(weights)))
            seed, holdout = draw_seed(self.random_state), None
            if settings.early_stopping:
                rng, fraction = np.random.default_rng(seed), settings.validation_fraction
                subset, held = split_holdout(labels, np.flatnonzero(weights), fraction, rng)
                if len(held):
                    holdout = Rows(X, labels, weights, held)
                elif self.early_stopping != "auto":
                    raise ValueError(
                        "There are too few rows in each class to hold any out. Set "
                        "early_stopping=False, or raise validation_fraction."
                    )
            self._fit_rows(settings, Rows(X, labels, weights, subset), X.dtype, holdout, seed)
        return self

    @available_if(_has_minibatch_solver)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, going on from any earlier `fit` or `partial_fit`.

        The penalty is divided by the weight seen so far. The first call, or as many as bring 50
        rows, sets the scale of the steps for each column, so those rows should be typical.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next training rows.
        y : array-like of shape (n_samples,)
            Their labels, which need not cover every class.
        classes : array-like of shape (n_classes,), default=None
            Every label that will ever come. Needed on the first call only.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice, and 0 removes it.

        Returns
        -------
        self
            The updated estimator.
        """
        with all_or_nothing(self):
            is_first = not hasattr(self, "coefs_")
            self._check_streaming(classes, is_first)
            X, y, weights = check_training_data(self, X, y, sample_weight, reset=is_first)
            labels, weights = self._encode(y, weights)
            rows = Rows(X, labels, weights, None if weights.all() else np.flatnonzero(weights))
            settings = resolve_settings(self, rows.n_rows, streaming=True)
            if is_first:
                check_some_weight(rows.total_weight)
                self.loss_curve_: list[float] = []
                self._weight_seen, self._rows_seen = 0.0, 0
            if rows.n_rows:
                self._stream_rows(settings, rows, is_first)
        return self

    def _is_warm(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "coefs_")

    def _encode(self, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return class indices, and weights that include `class_weight`."""
        labels, counts = np.zeros(len(y), np.intp), weights > 0
        labels[counts] = encode_labels(y[counts], self.classes_)
        totals = np.bincount(labels, weights, len(self.classes_))
        weights *= check_class_weight(self.class_weight, self.classes_, totals)[labels]
        return labels, weights

    def _check_streaming(self, classes: Any, is_first: bool) -> None:
        if self.early_stopping not in ("auto", False):
            raise ValueError("partial_fit has no holdout. Set early_stopping to 'auto' or False.")
        if isinstance(self.class_weight, str):
            raise ValueError(
                f"partial_fit cannot use class_weight={self.class_weight!r}, since one batch does "
                "not show the classes' sizes. Pass a dict, such as compute_class_weight suggests."
            )
        if classes is None:
            if is_first:
                raise ValueError("The first call to partial_fit needs classes: every label.")
            return
        classes = np.unique(check_labels(classes, "classes"))
        if is_first:
            self.classes_ = check_classes(classes)
        elif not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"classes {name_some(classes)} differ from the model's {name_some(self.classes_)}. "
                "For new classes, start from a clone of the estimator."
            )

    def _fit_rows(
        self, settings: Settings, rows: RowSource, dtype: np.dtype, holdout: Rows | None, seed: int
    ) -> None:
        """Fit to rows that are already checked and encoded by `classes_`."""
        problem = self._pose(settings, rows, dtype, holdout, seed)
        warn_of_unreachable_columns(settings, problem.columns)
        (result,) = train(settings, [problem])
        self._keep(problem, result)
        warn_unless_converged(settings, problem, result)
        warn_of_unpredicted_classes(problem.loss.network, result.parameters, rows, self.classes_)

    def _pose(
        self, settings: Settings, rows: RowSource, dtype: np.dtype, holdout: Rows | None, seed: int
    ) -> Problem:
        dtype = working_dtype(dtype, len(self.classes_), settings.t2)
        columns = measure_columns(rows, dtype, settings.fit_intercept)
        loss = build_loss(settings, columns, len(self.classes_), rows.is_sparse)
        start = self._start(loss, columns, seed, self._is_warm())
        return Problem(loss, columns, start, rows, holdout, seed)

    def _keep(self, problem: Problem, result: Result) -> None:
        self.loss_curve_ = result.loss_curve
        self._publish(problem.loss, result.parameters)
        self._weight_seen, self._rows_seen = problem.rows.total_weight, problem.rows.n_rows
        self._stream: dict[str, Any] = problem.columns._asdict()

    def _stream_rows(self, settings: Settings, rows: Rows, is_first: bool) -> None:
        stream = deepcopy(getattr(self, "_stream", {}))  # the old one must outlive a failure
        dtype = self.coefs_[0].dtype if not is_first else rows.X.dtype
        dtype = working_dtype(dtype, len(self.classes_), settings.t2)
        if "centre" not in stream:
            stream |= measure_columns(rows, dtype, settings.fit_intercept)._asdict()
        columns = Columns(stream["centre"].astype(dtype), stream["spread"])
        if not settings.fit_intercept:
            columns = Columns(0 * columns.centre, np.hypot(*columns))
        loss = build_loss(settings, columns, len(self.classes_), rows.is_sparse)
        if stream.get("solver") != settings.solver or stream["velocity"].dtype != dtype:
            stream |= new_state(loss.network.n_parameters, dtype, draw_seed(self.random_state))
            stream["solver"] = settings.solver
        parameters = self._start(loss, columns, stream["seed"], not is_first).astype(dtype)
        self._weight_seen += rows.total_weight
        if 0 < self._rows_seen < ROWS_TO_MEASURE:
            latest = measure_columns(rows, dtype, settings.fit_intercept)
            pooled = columns.pooled(latest, rows.total_weight / self._weight_seen)
            # The weights follow, or those drawn for a poor guess at the scale would stay.
            first_weights = loss.network.layers(parameters)[0][0]
            first_weights *= (columns.step_scale / pooled.step_scale)[:, None]
            columns, stream = pooled, stream | pooled._asdict()
            loss = build_loss(settings, columns, len(self.classes_), rows.is_sparse)
        self._rows_seen += rows.n_rows
        objective = Objective(loss, rows, settings.alpha / self._weight_seen)
        with np.errstate(all="ignore"):
            value = run_epoch(
                objective, rows, parameters, stream,
                solver=settings.solver, learning_rate=settings.learning_rate,
                step_sizes=objective.step_sizes(columns.step_scale).astype(dtype),
                batch_size=settings.batch_size, mean_weight=self._weight_seen / self._rows_seen,
            )  # fmt: skip
        refuse_divergence(parameters, value)
        refuse_divergence(stream["mean_square"], value)  # infinite, it would freeze Adam for good
        self._stream, self.loss_curve_ = stream, [*self.loss_curve_, value]
        self._publish(loss, parameters)
        if settings.verbose:
            print(f"Iteration {self.n_iter_}: objective {value:.6f}", flush=True)

    def _start(self, loss: NetworkLoss, columns: Columns, seed: int, is_warm: bool) -> np.ndarray:
        network = loss.network
        if not is_warm:
            return network.initial_parameters(columns.step_scale, np.random.default_rng([seed, 1]))
        if network.sizes != self._layer_sizes():
            raise ValueError(
                f"hidden_layer_sizes changed from {self._layer_sizes()[1:-1]} to "
                f"{network.sizes[1:-1]}, so training cannot go on from the old weights. Call fit "
                "with warm_start=False."
            )
        return network.adopt(self._layers(), len(self.classes_) ** (self.t2_ - 1))

    def _publish(self, loss: NetworkLoss, parameters: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            layers = loss.network.publish(parameters, loss.output_scale)
        refuse_divergence(layers[-1][0], 0.0)
        self.coefs_, self.intercepts_ = [w for w, _ in layers], [b for _, b in layers]
        self.t1_, self.t2_, self._activation = loss.t1, loss.t2, loss.network.activation
        self.n_iter_ = len(self.loss_curve_)
