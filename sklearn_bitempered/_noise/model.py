"""Separate the true class from the label noise, given out-of-fold probabilities.

The model is P(given label | x) = softmax(sum_m s_m log p_m(x) + b) T, over one or more
classifiers m. The softmax is the true class's probability, and row k of the transition matrix T
holds the labels that true class k is given. `proba` has shape (classifiers, rows, classes).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from .._utils.threads import thread_map

# Precisions of Gaussian priors: on each log s, on b, and on how T's logits leave uniform noise.
SHARPNESS_PRIOR, BIAS_PRIOR, TRANSITION_PRIOR = 1.0, 7.0, 0.4
# As if this many wrong labels had been seen, which keeps the rate off the flat ground at 0.
PRIOR_ERRORS = 1.5
# From a low start alone, one-way noise can pass for a shifted boundary.
STARTING_RATES = (0.02, 0.3)
# In standard errors. Out-of-fold rows are not independent, so chance often reaches 2.
MIN_SIGNAL = 3.0


class NoiseModel(NamedTuple):
    sharpness: np.ndarray
    bias: np.ndarray
    transition: np.ndarray
    cost: float  # minus the log-posterior


def true_class_proba(proba: np.ndarray, sharpness: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return softmax(np.tensordot(sharpness, _scores(proba), 1) + bias, axis=1)


def _scores(proba: np.ndarray) -> np.ndarray:
    return np.log(proba.astype(np.float64) + 1e-3 / proba.shape[-1])  # trees give exact zeros


def signal_strength(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Return by how many standard errors the probabilities favour the given labels over chance."""
    shares = np.bincount(labels, weights, proba.shape[-1]) / weights.sum()
    mean = proba.mean(axis=0, dtype=np.float64)
    lift = (mean - np.average(mean, axis=0, weights=weights)) / np.sqrt(shares + 1e-12)
    lift -= (lift @ shares)[:, None]
    variance = weights**2 @ (lift**2 @ shares)
    return float(weights @ lift[np.arange(len(labels)), labels] / np.sqrt(variance + 1e-12))


def fit_noise_model(
    proba: np.ndarray, labels: np.ndarray, weights: np.ndarray, *, fit_bias: bool = True
) -> NoiseModel:
    """Return the most probable model."""
    n_models, _, k = proba.shape
    scores, identity = _scores(proba), np.eye(k)
    weights = weights * (np.count_nonzero(weights) / weights.sum())  # the priors count in rows
    cells = (labels[:, None] + k * np.arange(k)).ravel()

    def unpack(x: np.ndarray) -> tuple[np.ndarray, ...]:
        log_sharpness, diagonal, bias, deviation = np.split(x, np.cumsum([n_models, 1, k]))
        return log_sharpness, diagonal, bias * fit_bias, deviation.reshape(k, k)

    def model_at(x: np.ndarray, cost: float = np.nan) -> NoiseModel:
        log_sharpness, diagonal, bias, deviation = unpack(x)
        transition = softmax(diagonal * identity + deviation, axis=1)
        return NoiseModel(np.exp(log_sharpness) / n_models, bias, transition, cost)

    def cost_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        log_sharpness, diagonal, bias, deviation = unpack(x)
        sharpness, _, transition, _ = model_at(x)
        prior = softmax(np.tensordot(sharpness, scores, 1) + bias, axis=1)
        joint = prior * transition.T[labels]
        likelihood = joint.sum(axis=1) + 1e-300
        posterior = joint * (weights / likelihood)[:, None]
        by_score = prior * weights[:, None] - posterior
        counts = np.bincount(cells, posterior.ravel(), k * k).reshape(k, k)
        by_logit = transition * counts.sum(axis=1, keepdims=True) - counts
        rate = expit(np.log(k - 1) - diagonal[0])
        cost = -weights @ np.log(likelihood) - PRIOR_ERRORS * np.log(rate)
        cost += SHARPNESS_PRIOR / 2 * log_sharpness @ log_sharpness + BIAS_PRIOR / 2 * bias @ bias
        cost += TRANSITION_PRIOR / 2 * (deviation**2).sum()
        gradient = (
            sharpness * np.tensordot(scores, by_score, 2) + SHARPNESS_PRIOR * log_sharpness,
            [np.trace(by_logit) + PRIOR_ERRORS * (1 - rate)],
            (by_score.sum(axis=0) + BIAS_PRIOR * bias) * fit_bias,
            (by_logit + TRANSITION_PRIOR * deviation).ravel(),
        )
        return cost, np.concatenate(gradient)

    def fit_from(rate: float) -> NoiseModel:
        diagonal = np.log((k - 1) * (1 - rate) / rate)
        start = np.r_[np.full(n_models, np.log1p(5 * rate)), diagonal, np.zeros(k + k * k)]
        bounds = [(-8, 5)] * n_models + [(0, 30)] + [(None, None)] * (k + k * k)
        options = {"maxiter": 200, "ftol": 1e-8}
        found = minimize(
            cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return model_at(found.x, found.fun)

    with thread_map():  # BLAS's threads only slow such small products
        return min(map(fit_from, STARTING_RATES), key=lambda model: model.cost)


def debiasing_weights(
    proba: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray | None:
    """Return class weights that undo the labels' drift toward some classes, if any is evident.

    Weighting a class by w adds log w to its log-probability, so exp(b / s) moves the boundaries
    to where the true class changes.
    """
    if signal_strength(proba, labels, weights) < MIN_SIGNAL:
        return None
    model = fit_noise_model(proba, labels, weights)
    gain = fit_noise_model(proba, labels, weights, fit_bias=False).cost - model.cost
    freedom = proba.shape[-1] - 1
    if 2 * gain < freedom + np.sqrt(2 * freedom):  # within chance, for a chi-squared
        return None
    factors = np.exp(np.clip(model.bias / model.sharpness.sum(), -2, 2))
    return factors / np.average(factors[labels], weights=weights)
