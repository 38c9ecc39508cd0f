"""The public loss functions: check, shape, call a kernel."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import boxcox

from .._utils.validation.features import check_finite_array
from .._utils.validation.parameters import (
    check_label_smoothing,
    check_number,
    check_t2,
    check_temperatures,
)
from . import kernels
from .arguments import check_activations, check_binary_labels, check_loss_labels


def log_t(x: ArrayLike, t: float) -> np.ndarray:
    """Compute the tempered logarithm, ``(x**(1 - t) - 1) / (1 - t)``.

    Parameters
    ----------
    x : array-like
        Finite values, none negative.
    t : float
        Any finite temperature. At 1 this is the natural logarithm; below 1 it is bounded below.

    Returns
    -------
    ndarray
        Shaped like `x`; float32 if `x` is.

    Examples
    --------
    >>> from sklearn_bitempered import log_t
    >>> log_t([0, 1, 4], 0.5)
    array([-2.,  0.,  2.])
    """
    x = check_finite_array(x, "x", non_negative=True)
    power = 1 - check_number(t, "t")
    with np.errstate(over="ignore"):
        return _like(boxcox(x.astype(np.float64, copy=False), power), x)


def exp_t(x: ArrayLike, t: float) -> np.ndarray:
    """Compute the tempered exponential, ``max(0, 1 + (1 - t) * x)**(1 / (1 - t))``.

    Parameters
    ----------
    x : array-like
        Finite values.
    t : float
        Any finite temperature. At 1 this is the exponential. Above 1 it has a heavy left tail,
        and is infinite from ``x = 1 / (t - 1)`` on.

    Returns
    -------
    ndarray
        Shaped like `x`; float32 if `x` is.

    Examples
    --------
    >>> from sklearn_bitempered import exp_t
    >>> exp_t([-9, -1, 0], 2)
    array([0.1, 0.5, 1. ])
    """
    x = check_finite_array(x, "x")
    power = 1 - check_number(t, "t")
    wide = x.astype(np.float64, copy=False)
    with np.errstate(divide="ignore", over="ignore"):
        return _like(np.exp(np.log1p(np.maximum(power * wide, -1)) / power if power else wide), x)


def tempered_softmax(activations: ArrayLike, t: float) -> np.ndarray:
    """Compute ``exp_t(a - normaliser)``, with the normaliser that makes each row sum to 1.

    Parameters
    ----------
    activations : array-like of shape (..., n_classes)
        Finite scores.
    t : float
        From 0.3 to 10. At 1 this is the softmax; above 1 the tail is heavy; below 1 low scores
        get a probability of exactly 0.

    Returns
    -------
    ndarray of shape (..., n_classes)
        Probabilities; float32 if `activations` is.

    Examples
    --------
    >>> from sklearn_bitempered import tempered_softmax
    >>> tempered_softmax([0, 1, 8], 1).round(3)
    array([0.   , 0.001, 0.999])
    >>> tempered_softmax([0, 1, 8], 2).round(3)
    array([0.108, 0.121, 0.772])
    """
    t = check_t2(t, "t")
    activations = check_activations(activations)
    rows = _as_rows(activations, t)
    return _like(kernels.softmax(rows, t).reshape(activations.shape), activations)


def tempered_sigmoid(activations: ArrayLike, t: float) -> np.ndarray:
    """Compute the second class's probability in the tempered softmax of ``[0, a]``.

    Parameters
    ----------
    activations : array-like
        Finite scores.
    t : float
        From 0.3 to 10. At 1 this is the logistic sigmoid.

    Returns
    -------
    ndarray
        Shaped like `activations`; float32 if that is.

    Examples
    --------
    >>> from sklearn_bitempered import tempered_sigmoid
    >>> tempered_sigmoid([-10, 0, 10], 2).round(3)
    array([0.09, 0.5 , 0.91])
    """
    t = check_t2(t, "t")
    activations = check_finite_array(activations, "activations")
    proba = kernels.softmax(_as_rows(activations[..., None], t), t)
    return _like(proba[:, 1].copy().reshape(activations.shape), activations)


def bi_tempered_logistic_loss(
    activations: ArrayLike, labels: ArrayLike, t1: float, t2: float, *, label_smoothing: float = 0.0
) -> np.ndarray:
    """Compute the bi-tempered logistic loss of each row.

    With ``p = tempered_softmax(activations, t2)`` and a label distribution ``y``, the loss is
    ``sum(y * (log_t(y, t1) - log_t(p, t1)) - (y**(2 - t1) - p**(2 - t1)) / (2 - t1))``.

    Parameters
    ----------
    activations : array-like of shape (..., n_classes)
        Finite scores.
    labels : array-like of shape (...,) or (..., n_classes)
        Class indices, or distributions that sum to 1.
    t1 : float
        From 0 to 1. Below 1 the loss is bounded.
    t2 : float
        From 0.3 to 10, and at least `t1`. Above 1 the probabilities have a heavy tail.
    label_smoothing : float, default=0.0
        The share taken from the given class and spread evenly over the others.

    Returns
    -------
    ndarray of shape (...,)
        Losses; float32 if `activations` is.

    Examples
    --------
    A confidently wrong row costs 20 under the logistic loss, and little at ``(0.5, 1.5)``:

    >>> from sklearn_bitempered import bi_tempered_logistic_loss
    >>> bi_tempered_logistic_loss([[0, 20], [0, 20]], [1, 0], 1, 1).round(2)
    array([ 0., 20.])
    >>> bi_tempered_logistic_loss([[0, 20], [0, 20]], [1, 0], 0.5, 1.5).round(2)
    array([0.  , 1.81])
    """
    return bi_tempered_logistic_loss_and_gradient(
        activations, labels, t1, t2, label_smoothing=label_smoothing
    )[0]


def bi_tempered_logistic_loss_and_gradient(
    activations: ArrayLike, labels: ArrayLike, t1: float, t2: float, *, label_smoothing: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the loss of each row and its analytic gradient in the activations.

    Parameters
    ----------
    activations : array-like of shape (..., n_classes)
        Finite scores.
    labels : array-like of shape (...,) or (..., n_classes)
        Class indices, or distributions that sum to 1.
    t1, t2 : float
        Temperatures, as in :func:`bi_tempered_logistic_loss`.
    label_smoothing : float, default=0.0
        The share taken from the given class and spread evenly over the others.

    Returns
    -------
    loss : ndarray of shape (...,)
        Losses; float32 if `activations` is.
    gradient : ndarray of shape (..., n_classes)
        The derivative of each row's loss by that row's activations.

    Examples
    --------
    >>> from sklearn_bitempered import bi_tempered_logistic_loss_and_gradient
    >>> loss, gradient = bi_tempered_logistic_loss_and_gradient([[0, 0]], [1], 1, 1)
    >>> gradient
    array([[ 0.5, -0.5]])
    """
    activations = check_activations(activations)
    labels = check_loss_labels(labels, activations.shape)
    loss, gradient = _evaluate(activations, labels, t1, t2, label_smoothing)
    return loss, _like(gradient.reshape(activations.shape), activations)


def bi_tempered_binary_logistic_loss(
    activations: ArrayLike, labels: ArrayLike, t1: float, t2: float, *, label_smoothing: float = 0.0
) -> np.ndarray:
    """Compute the bi-tempered logistic loss of two classes with activations ``[0, a]``.

    Parameters
    ----------
    activations : array-like
        Finite scores for class 1.
    labels : array-like, shaped like `activations`
        0 or 1, or the probability of class 1.
    t1, t2 : float
        Temperatures, as in :func:`bi_tempered_logistic_loss`.
    label_smoothing : float, default=0.0
        The share moved from the given class to the other.

    Returns
    -------
    ndarray
        Shaped like `activations`; float32 if that is.

    Examples
    --------
    >>> from sklearn_bitempered import bi_tempered_binary_logistic_loss
    >>> bi_tempered_binary_logistic_loss([20, 20], [1, 0], 0.5, 1.5).round(2)
    array([0.  , 1.81])
    """
    activations = check_finite_array(activations, "activations")
    labels = check_binary_labels(labels, activations.shape)
    return _evaluate(activations[..., None], labels, t1, t2, label_smoothing)[0]


def _evaluate(
    activations: np.ndarray, labels: np.ndarray, t1: float, t2: float, label_smoothing: float
) -> tuple[np.ndarray, np.ndarray]:
    t1, t2 = check_temperatures(t1, t2)
    smoothing = check_label_smoothing(label_smoothing)
    rows = _as_rows(activations, t2)
    labels = np.require(labels, np.intp if labels.ndim == 1 else rows.dtype, ["C", "A"])
    gradient = np.empty_like(rows)
    unscaled = np.ones(len(rows), rows.dtype)
    losses = kernels.RowLosses(labels, max(2, rows.shape[1]), t1, t2, smoothing, unscaled)
    losses.fill(rows, gradient)
    loss = losses.collect()
    return _like(loss.reshape(activations.shape[:-1]), activations), gradient


def _as_rows(activations: np.ndarray, t2: float) -> np.ndarray:
    width = activations.shape[-1]
    dtype = kernels.working_dtype(activations.dtype, max(2, width), t2)
    return np.require(activations.reshape(-1, width), dtype, ["C", "A"])


def _like(result: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Give `result` the dtype of `source`, and make it a scalar if it has no axes."""
    return result.astype(source.dtype, copy=False)[()]
