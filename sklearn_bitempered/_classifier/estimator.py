"""BiTemperedClassifier."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._utils.data.dataset import Dataset, check_dataset, check_holdout, check_tagged_dataset
from .._utils.state import all_or_nothing, store
from .._utils.stored import Versioned, public
from .._utils.validation.features import check_features, check_finite_array
from .._utils.validation.labels import check_classes, check_labels, name_some
from .._utils.validation.parameters import (
    check_count,
    check_hidden_layer_sizes,
    check_temperatures,
    draw_seed,
    is_auto,
)
from .._utils.validation.tags import (
    check_tags,
    is_tag_matrix,
    order_tags,
    tag_names,
    warn_if_one_hot,
)
from .._utils.validation.weights import check_some_weight
from .._utils.warning_classes import warn_once_each
from .callbacks import CallbackSupportMixin, FitTask, with_callbacks
from .fit import fit_dataset, settings_for
from .fitted import FittedNetwork, NetworkFit, winning_class
from .migrations import CLASSIFIER_STEPS
from .minibatch_stream import continue_minibatches
from .newton_stream import continue_newton
from .settings import Settings
from .solvers.stopping import report_iteration
from .stream_state import StreamState

NO_COEF = "An MLP has no coef_ or intercept_; see coefs_ and intercepts_."


def _has_minibatch_solver(estimator: BiTemperedClassifier) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='auto', 'adam' or 'sgd', not 'lbfgs'.")
    return True


@public
class BiTemperedClassifier(Versioned, CallbackSupportMixin, ClassifierMixin, BaseEstimator):
    """A linear or MLP classifier that withstands wrong labels.

    It minimises the bi-tempered logistic loss. At ``t1 = t2 = 1`` the linear model is
    ``LogisticRegression(C=1 / alpha)``, for a numeric `alpha`. Given a multilabel target, it has a
    binary output for each label, or tag, and `n_classes` below is the number of tags.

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
    alpha : float or "auto", default="auto"
        Strength of the penalty, against the summed loss, for every model and solver.
        ``MLPClassifier``'s `alpha` times ``n_samples / batch_size`` is comparable. "auto" chooses
        it from the data with no search, and lets `fit` recalibrate a linear model that the penalty
        has left clearly underconfident. If you pass a number, the model is not recalibrated.
    l1_ratio : float or "auto", default="auto"
        The share of the penalty that is L1, from 0 to 1, as in ``LogisticRegression``. The rest is
        L2. In an MLP it acts on each input's weights as a group. L-BFGS gives exact zeros. "auto"
        is 0, except in an MLP that Adam or SGD fits with ``alpha="auto"``. There each input gets a
        penalty of its own, so that the network learns to ignore useless columns.
    fit_intercept : bool, default=True
        Whether the layers have intercepts. They carry no penalty.
    solver : {"auto", "lbfgs", "sgd", "adam"}, default="auto"
        "auto" is Adam for an MLP. For a linear model it is L-BFGS in `fit`, and online Newton steps
        in `partial_fit`, or Adam under an L1 penalty. "sgd" has Nesterov momentum of 0.9.
    class_weight : dict or "balanced", default=None
        Multiplies each row's sample weight. "balanced" gives every class the same total weight.
        With tags it applies to each tag's own classes, 0 and 1.
    label_smoothing : float, default=0.0
        The share taken from the given class and spread evenly over the others. It must be below
        ``1 - 1 / n_classes``.
    max_iter : int or "auto", default="auto"
        The most L-BFGS steps, or epochs. "auto" is 2000 for L-BFGS or up to 200 rows, else 500.
    tol : float or "auto", default="auto"
        L-BFGS stops when its next step promises less than ``tol**2`` of the objective; "auto" is
        1e-3, or up to 4e-3 for a linear fit to many rows that ends in few steps. For epochs, and on
        a holdout, it is the least fall in the loss that counts as progress; "auto" is 1e-4.
    batch_size : int or "auto", default="auto"
        "auto" is a single batch for up to 200 rows, and else a sixteenth of the rows, kept
        between 32 and 200.
    learning_rate_init : float or "auto", default="auto"
        The step size on scaled columns. "auto" is 0.03 for SGD and 0.015 for Adam, and less for
        an MLP with wide layers or a very heavy tail. Without early stopping, `fit` halves it on a
        plateau.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out and keep the weights with the lowest loss on them. "auto" does so
        for an MLP on more than 200 rows, and waits three times as long if a class is rare. But on
        51 to 1,000 rows, a new fit by Adam or SGD trains on all, and stops at the epoch that is
        best across four folds. Given `X_val`, any fit stops by those rows, and holds out no others.
        Copies of a row are first merged into one row with a weight.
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
        The sorted labels, or the tags' positions. A class whose rows all weigh 0 is not trained on,
        and gets next to no probability.
    t1_, t2_ : float
        The temperatures of the fit.
    alpha_ : float
        The penalty of the fit. If the inputs have their own penalties, those are multiples of it.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (n_inputs, n_outputs), and intercepts. Two classes have one
        output. A linear model also has `coef_` and `intercept_`, as in ``LogisticRegression``.
        Those can be assigned, and a warm start goes on from them. ``exp(coef_)`` is an odds ratio
        only if `t2` is 1.
    n_iter_ : int
        The steps or epochs that were run.
    loss_curve_ : list of float
        The objective after each of them.
    validation_loss_curve_ : list of float or None
        The loss on the held-out rows or folds after each of them, without the penalty. It is None
        if no rows were held out. On `X_val` the scores are first scaled up by the factor that suits
        `y_val` best, since a model of noisy labels is underconfident on clean ones.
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

    _migrations = CLASSIFIER_STEPS

    classes_: np.ndarray
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    t1_: float
    t2_: float
    _activation: str
    alpha_: float
    loss_curve_: list[float]
    validation_loss_curve_: list[float] | None
    _weight_seen: float
    _rows_seen: int
    _stream: StreamState
    _tag_format: str | None = None  # "dense" or "sparse" after a fit to tags
    _tag_names: list[Any] | None = None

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
        self.l1_ratio = l1_ratio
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
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        label_proba: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fit the model. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. float32 is kept, and is faster.
        y : array-like of shape (n_samples,), or matrix of shape (n_samples, n_tags)
            Their labels, of which some may be wrong. Tags are 0 or 1, dense or sparse.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice, and 0 removes it.
        label_proba : array-like of shape (n_samples, n_classes), default=None
            A distribution for each row, such as the shares of its raters, which replaces `y` in
            the loss. Its columns are the sorted labels, or a dataframe's names, which may add
            classes that `y` lacks.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Rows that decide when to stop, and are not trained on. In a ``Pipeline``, pass
            ``transform_input=["X_val"]`` so that they are transformed as `X` is.
        y_val : array-like of shape (n_val,), or matrix of shape (n_val, n_tags), default=None
            Their labels or tags, best ones that you trust.

        Returns
        -------
        self
            The fitted estimator.
        """
        max_steps = None if is_auto(self.max_iter) else check_count(self.max_iter, "max_iter")
        task = FitTask(self, "fit", max_steps, X, y, sample_weight=sample_weight)
        with all_or_nothing(self):
            is_warm = bool(self.warm_start) and hasattr(self, "coefs_")
            start = self._last_fit().minimum if is_warm else None
            classes = getattr(self, "classes_", None) if is_warm else None
            X = check_features(self, X, reset=classes is None)
            y = self._match_tags(y, reset=classes is None)
            data = _check_training_data(X, y, sample_weight, label_proba, classes, start)
            data = replace(data, holdout=self._check_holdout(X_val, y_val, data))
            if data.tags is not None:
                warn_if_one_hot(data.tags)
            attributes = partial(
                fitted_attributes, classes=data.classes, tag_format=_tag_format(y, data)
            )
            observer = task.observer.through(attributes)
            fit = fit_dataset(vars(self), data, draw_seed(self.random_state), start, observer)
            self.__dict__.update(attributes(fit))
            warn_once_each(fit.diagnostics)
            task.end()
        return self

    @available_if(_has_minibatch_solver)
    @with_callbacks
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        label_proba: Any = None,
    ) -> Self:
        """Train for one epoch on these rows, going on from any earlier `fit` or `partial_fit`.

        With ``solver="auto"``, a linear model takes a Newton step for each row. That needs no step
        size, and changes `coef_` in place. Adam and SGD divide the penalty by the weight seen so
        far. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next training rows.
        y : array-like of shape (n_samples,), or matrix of shape (n_samples, n_tags)
            Their labels or tags, which need not cover every class.
        classes : array-like of shape (n_classes,), default=None
            Every label that will ever come. Needed on the first call only, and not for tags.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice, and 0 removes it.
        label_proba : array-like of shape (n_samples, n_classes), default=None
            As in `fit`, with a column for each of `classes`.

        Returns
        -------
        self
            The updated estimator.
        """
        task = FitTask(self, "partial_fit", 0, X, y, sample_weight=sample_weight)
        with all_or_nothing(self):
            previous = self._last_fit() if hasattr(self, "coefs_") else None
            is_first = not hasattr(self, "classes_")
            if classes is None and is_first and is_tag_matrix(y):
                classes = np.arange(np.shape(y)[1])
            classes = self._check_streaming(classes, is_first)
            X = check_features(self, X, reset=is_first)
            start = previous.network if previous else None
            y = self._match_tags(y, reset=is_first)
            data = _check_training_data(X, y, sample_weight, label_proba, classes, start)
            rows = data.weighted_by(self.class_weight).rows()
            settings = settings_for(vars(self), rows, streaming=True)
            if is_first:
                check_some_weight(rows.total_weight)
            if rows.n_rows:
                if self._streams_by_newton(settings):
                    fit = continue_newton(settings, rows, previous)
                else:
                    fit = continue_minibatches(settings, rows, previous, self.random_state)
                if settings.verbose:
                    report_iteration(len(fit.loss_curve), fit.loss_curve[-1])
                self.__dict__.update(fitted_attributes(fit, data.classes, _tag_format(y, data)))
            task.end()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the activations, whose tempered softmax at `t2_` is `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, a positive score means ``classes_[1]``, and for a tag that it applies.
        """
        X = self._check_features(X)
        scores = network_of(self).map_scores(X, lambda scores: scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,), or matrix of shape (n_samples, n_tags)
            Labels from `classes_`; or 1 for each tag that is more likely than not, in a sparse
            matrix if `y` was one.
        """
        X = self._check_features(X)
        network = network_of(self)
        if not network.has_tags:
            return network.map_scores(X, lambda scores: self.classes_[winning_class(scores)])
        tags = network.map_scores(X, lambda scores: (scores > 0).astype(int))
        return csr_matrix(tags) if self._tag_format == "sparse" else tags

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability that each row is given each label.

        These describe the noisy labels. For the probabilities of the true classes, wrap the model
        in :class:`NoiseCalibratedClassifier`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`. The probabilities of tags do not sum to 1.
        """
        X = self._check_features(X)
        return network_of(self).predict_proba(X)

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
        return network_of(self).predict_proba(X, log=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows whose label, or whose every tag, is predicted.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,), or matrix of shape (n_samples, n_tags)
            Their labels or tags.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            The accuracy.
        """
        if self._tag_format:
            y = check_tags(self._match_tags(y, reset=False))
        return super().score(X, y, sample_weight)

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's weights, of shape (n_classes, n_features); one row for two classes."""
        return self._only_layer()[0].T

    @coef_.setter
    def coef_(self, values: Any) -> None:
        weights = np.atleast_2d(check_finite_array(values, "coef_")).T.copy()
        if not hasattr(self, "coefs_"):
            self._start_from_zeros(weights)
        self._assign("coef_", self.coef_.shape, weights.T.shape, coefs_=[weights])

    @property
    def intercept_(self) -> np.ndarray:
        """A linear model's intercepts, of shape (n_classes,); one for two classes."""
        return self._only_layer()[1]

    @intercept_.setter
    def intercept_(self, values: Any) -> None:
        if not hasattr(self, "coefs_"):
            raise NotFittedError("This model has no weights yet. Fit it, or assign coef_ first.")
        shape = self.intercept_.shape
        intercepts = check_finite_array(values, "intercept_")
        intercepts = np.full(intercepts.shape or shape, intercepts)
        self._assign("intercept_", shape, intercepts.shape, intercepts_=[intercepts])

    def _assign(
        self, name: str, shape: tuple[int, ...], given: tuple[int, ...], **attributes: Any
    ) -> None:
        if given != shape:
            raise ValueError(f"{name} must keep its shape, {shape}; got {given}.")
        # A warm start would first undo the last fit's rescaling and restore its ruled-out classes.
        # Neither applies to assigned weights.
        stream = self._stream.copy()
        stream.pop("scaling", None)
        stream.pop("is_ruled_out", None)
        self.__dict__.update(attributes, _stream=stream)

    def _start_from_zeros(self, like: np.ndarray) -> None:
        """Give an unfitted model weights, as for a first round of federated learning."""
        if check_hidden_layer_sizes(self.hidden_layer_sizes):
            raise AttributeError(NO_COEF)
        if like.ndim != 2:
            raise ValueError(
                f"coef_ must have the shape (n_classes, n_features); got {like.T.shape}."
            )
        layers = [(np.zeros_like(like), np.zeros_like(like[0]))]
        network = FittedNetwork(layers, self.activation, *check_temperatures(self.t1, self.t2))
        blank = fitted_attributes(NetworkFit(network, np.nan, [], 0.0, 0, {}), np.empty(0))
        del blank["classes_"]
        self.__dict__.update(blank)

    def _only_layer(self) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if len(self.coefs_) > 1:
            raise AttributeError(NO_COEF)
        return self.coefs_[0], self.intercepts_[0]

    def _check_features(self, X: Any) -> Any:
        if not hasattr(self, "coefs_"):  # the full check is slow beside one row's prediction
            check_is_fitted(self)
        return check_features(self, X)

    def _match_tags(self, y: Any, *, reset: bool) -> Any:
        """Keep the names of the tags, or put the columns of `y` in their order."""
        names = tag_names(y) if is_tag_matrix(y) else None
        if reset:
            store(self, {"_tag_names": names})
        return check_tags(y)[:, order_tags(y, self._tag_names)] if names else y

    def _check_holdout(self, X_val: Any, y_val: Any, data: Dataset) -> Dataset | None:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        try:
            return check_holdout(
                check_features(self, X_val), self._match_tags(y_val, reset=False), data
            )
        except ValueError as error:
            raise ValueError(f"X_val and y_val must be like X and y. {error}") from None

    def _last_fit(self) -> NetworkFit:
        return NetworkFit(
            network_of(self),
            self.alpha_,
            self.loss_curve_,
            self._weight_seen,
            self._rows_seen,
            self._stream,
        )

    def _streams_by_newton(self, settings: Settings) -> bool:
        """A stream that began with a minibatch solver keeps it, and L1 penalties need one."""
        has_minibatch_state = "solver" in getattr(self, "_stream", {})
        needs_minibatches = settings.hidden_layer_sizes or settings.l1_ratio or has_minibatch_state
        return is_auto(self.solver) and not needs_minibatches

    def _check_streaming(self, classes: Any, is_first: bool) -> np.ndarray:
        """Refuse what a stream cannot do, and return the classes."""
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
            return self.classes_
        classes = np.unique(check_labels(classes, "classes"))
        if is_first:
            return check_classes(classes)
        if not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"classes {name_some(classes)} differ from the model's {name_some(self.classes_)}. "
                "For new classes, start from a clone of the estimator."
            )
        return self.classes_


def network_of(model: BiTemperedClassifier) -> FittedNetwork:
    """Return a fitted model's weights, which predict with no checks on X."""
    layers = list(zip(model.coefs_, model.intercepts_, strict=True))
    activation = model._activation  # noqa: SLF001
    has_tags = bool(model._tag_format)  # noqa: SLF001
    return FittedNetwork(layers, activation, model.t1_, model.t2_, has_tags)


def weights_of(inner: Callable[[Any], BiTemperedClassifier], name: str) -> Any:
    """Return a property that reads and assigns `coef_` or `intercept_` of an estimator's model."""

    def model_of(estimator: Any) -> BiTemperedClassifier:
        check_is_fitted(estimator)
        return inner(estimator)

    return property(
        lambda estimator: getattr(model_of(estimator), name),
        lambda estimator, values: setattr(model_of(estimator), name, values),
        doc=f"The `{name}` of a linear model.",
    )


def _tag_format(y: Any, data: Dataset) -> str | None:
    """As in MLPClassifier, predicted tags are sparse if the given ones were."""
    return None if data.tags is None else "sparse" if issparse(y) else "dense"


def _check_training_data(
    X: Any,
    y: Any,
    sample_weight: Any,
    label_proba: Any,
    classes: np.ndarray | None,
    start: FittedNetwork | None,
) -> Dataset:
    """Check labels or tags, which must suit any `classes` and network to go on from."""
    has_tags = is_tag_matrix(y)
    if start is not None and start.has_tags != has_tags:
        was = "a matrix of tags" if start.has_tags else "one label a row"
        raise ValueError(
            f"The model was fitted to {was}, and can only go on with the same. For another kind "
            "of y, start from a clone of the estimator."
        )
    if not has_tags:
        return check_dataset(X, y, sample_weight, classes, label_proba)
    if label_proba is not None:
        raise ValueError("label_proba is for one label a row, but y is a matrix of tags. Omit it.")
    data = check_tagged_dataset(X, y, sample_weight)
    if classes is not None and len(classes) != len(data.classes):
        raise ValueError(
            f"y has {len(data.classes)} tags, but the classes are {name_some(classes)}. Give y a "
            "column for each class, in the same order every time."
        )
    return data


def fitted_attributes(
    fit: NetworkFit, classes: np.ndarray, tag_format: str | None = None
) -> dict[str, Any]:
    """List what a fit leaves on a classifier. The private names are part of the stored format."""
    network = fit.network
    return {
        "classes_": classes,
        "n_features_in_": network.sizes[0],
        "coefs_": [weights for weights, _ in network.layers],
        "intercepts_": [intercepts for _, intercepts in network.layers],
        "t1_": network.t1,
        "t2_": network.t2,
        "alpha_": fit.alpha,
        "loss_curve_": fit.loss_curve,
        "validation_loss_curve_": fit.holdout_curve,
        "n_iter_": len(fit.loss_curve),
        "_activation": network.activation,
        "_weight_seen": fit.weight_seen,
        "_rows_seen": fit.rows_seen,
        "_stream": fit.stream,
        "_tag_format": tag_format,
    }


def as_classifier(
    params: Mapping[str, Any],
    fit: NetworkFit,
    classes: np.ndarray,
    feature_names: np.ndarray | None = None,
) -> BiTemperedClassifier:
    """Wrap a finished fit in the estimator that `params` describe."""
    model = BiTemperedClassifier(**params)
    model.__dict__.update(fitted_attributes(fit, classes))
    store(model, {"feature_names_in_": feature_names})
    return model
