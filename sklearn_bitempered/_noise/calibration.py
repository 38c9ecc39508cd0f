"""Carry what rechecks showed over to the probabilities of new rows."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from .model import NoiseModel
from .observations import log_scores


def recalibrate(
    model: NoiseModel, proba: Sequence[np.ndarray], beliefs: np.ndarray, weights: np.ndarray
) -> NoiseModel:
    """Refit the sharpness and the bias to `beliefs`, an audit's probabilities of the true classes.

    Those have learnt from the rechecks which rows are wrong. They and each of `proba` have the
    shape (n_rows, n_classes).
    """
    rows, m, k = weights > 0, len(proba), beliefs.shape[1]
    scores, beliefs = log_scores(np.array(proba)[:, rows], k), beliefs[rows]
    shares = weights[rows, None] / weights.sum()

    def cost_and_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = log_softmax(np.tensordot(at[:m], scores, 1) + at[m:], axis=1)
        by_logit = shares * (np.exp(log_proba) - beliefs)
        gradient = np.r_[np.tensordot(scores, by_logit, 2), by_logit.sum(axis=0)]
        return -(shares * beliefs * log_proba).sum(), gradient

    start, bounds = np.r_[model.sharpness, model.bias], [(0, None)] * m + [(None, None)] * k
    found = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return model._replace(sharpness=found[:m], bias=found[m:])
