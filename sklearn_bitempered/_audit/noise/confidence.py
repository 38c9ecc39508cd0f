"""Weigh the labeller's own confidence as evidence of the true class.

Before the features are seen, a row's true class has a probability that is proportional to

    stated ** a * usual ** b

`stated` is the labeller's distribution, and `usual` the mean posterior over the rows of the same
label. (a, b) = (1, 0) takes the labeller at its word, and (0, 1) ignores it.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from ..._utils.data.blocks import BLOCK_VALUES, blocks, sample_rows
from ..votes import count_pairs
from .observations import log_scores

# The means of standard normal priors on a and b. Labellers tend to be too sure of themselves.
PRIOR_POWERS = np.array([0.5, 0.5])


def weigh_confidence(
    posterior: np.ndarray, stated: np.ndarray, labels: np.ndarray, verified: np.ndarray
) -> np.ndarray:
    """Update `posterior`, which rests on the features and the labels, by the `stated` confidence.

    Those have the shape (n_rows, n_classes). `labels` and `verified` are positions of shape
    (n_rows,), and the latter is negative where it is not known.
    """
    n_rows, k = posterior.shape
    totals = count_pairs(labels, np.arange(n_rows), (k, n_rows)) @ posterior
    log_usual = log_softmax(np.log(totals + 1 / k), axis=1)

    def terms(rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return log(stated) and log(usual), stacked, and the features' log-likelihood ratios."""
        usual = log_usual[labels[rows]]
        ratios = np.log(posterior[rows] + np.finfo(posterior.dtype).tiny) - usual
        return np.array([log_scores(stated[rows], k), usual]), ratios

    sample = np.union1d(sample_rows(n_rows, BLOCK_VALUES // k + 1), np.flatnonzero(verified >= 0))
    scores, ratios = terms(sample)
    answers = verified[sample, None]
    ratios = np.where(answers < 0, ratios, np.where(answers == np.arange(k), 0, -np.inf))

    def cost_and_gradient(powers: np.ndarray) -> tuple[float, np.ndarray]:
        log_prior = log_softmax(np.tensordot(powers, scores, 1), 1)
        offsets = powers - PRIOR_POWERS
        by_logit = np.exp(log_prior) - softmax(log_prior + ratios, axis=1)
        cost = offsets @ offsets / 2 - logsumexp(log_prior + ratios, axis=1).sum()
        return cost, offsets + np.tensordot(scores, by_logit, 2)

    powers = minimize(cost_and_gradient, PRIOR_POWERS, jac=True, bounds=[(0, None)] * 2).x
    result = np.empty_like(posterior)
    for rows in blocks(n_rows, k):
        scores, ratios = terms(rows)
        result[rows] = softmax(np.tensordot(powers, scores, 1) + ratios, axis=1)
    return result
