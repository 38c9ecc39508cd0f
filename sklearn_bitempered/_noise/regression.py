"""Correct a first guess at some event, by a ridge logistic regression on the verified rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, log_expit

# Prior spreads in log-odds: of a term that all rows share, and of one class's or one slope's.
LARGE_EFFECT, SMALL_EFFECT = 1.5, 0.5
# Newton's method ends at a step this small, which the priors let it reach in about ten.
SMALL_STEP = 1e-6
# No audit can be surer than these log-odds.
MAX_LOGIT = 9


class Regression(NamedTuple):
    weights: np.ndarray
    left_out: np.ndarray  # each training row's log-odds, as if it had not been among them
    log_evidence: float


def bounded_logit(proba: np.ndarray) -> np.ndarray:
    """Bound softly, so that the order is kept."""
    proba, floor = proba.astype(np.float64), np.exp(-MAX_LOGIT)
    return np.log(proba + floor) - np.log(np.maximum(1 - proba, 0) + floor)


def with_errors(proba: np.ndarray, given: np.ndarray, error_proba: np.ndarray) -> np.ndarray:
    """Return `proba`, of shape (n_rows, n_classes), with these chances that `given` is wrong.

    The other classes keep their proportions.
    """
    rows, others = np.arange(len(given)), proba + np.finfo(proba.dtype).tiny
    others[rows, given] = 0
    others /= others.sum(axis=1, keepdims=True)
    others *= error_proba[:, None]
    others[rows, given] = 1 - error_proba
    return others


def regress(features: np.ndarray, offset: np.ndarray, outcome: np.ndarray) -> Regression:
    """Each weight has a standard normal prior, so a feature's scale says how much it may matter."""
    signs, weights = 2.0 * outcome - 1, np.zeros(features.shape[1])

    def cost(at: np.ndarray) -> float:
        return at @ at / 2 - log_expit(signs * (offset + features @ at)).sum()

    while True:
        logits = offset + features @ weights
        p = expit(logits)
        factor = cho_factor(np.eye(len(weights)) + features.T @ (features * (p * (1 - p))[:, None]))
        step = cho_solve(factor, features.T @ (outcome - p) - weights)
        if not np.abs(step).max() > SMALL_STEP:
            break
        before = cost(weights)
        while cost(weights + step) > before + SMALL_STEP:
            step /= 2
        weights += step
    variance = np.einsum("ij,ji->i", features, cho_solve(factor, features.T))
    left_out = logits - variance * (outcome - p) / (1 - variance * p * (1 - p))
    return Regression(weights, left_out, -cost(weights) - np.log(factor[0].diagonal()).sum())
