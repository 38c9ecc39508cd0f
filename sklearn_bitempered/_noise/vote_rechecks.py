"""Learn from rechecked rows whose votes to trust.

With several votes a row, the question is which class is right, not only whether the commonest vote
is. So a softmax regression over the classes corrects the first audit's log-probabilities.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from scipy.special import log_softmax, softmax

from .._data.blocks import blocks
from .._data.votes import Votes
from .observations import log_scores
from .regression import SMALL_EFFECT

# One voter may be far better than the first audit thought, or none. So the answers choose one of
# these prior spreads, for each voter's, class's and confusion's effect.
EFFECTS = (0.1, 0.4, 1.5)
N_FOLDS = 5


def reweigh_votes(
    first_proba: np.ndarray, given: np.ndarray, votes: Votes, answers: np.ndarray
) -> np.ndarray:
    """Return each row's chances of the true classes, from the answers on other rows.

    That and `first_proba` have the shape (n_rows, n_classes). `given` and `answers` are positions
    of shape (n_rows,). An answer is negative where there is none to learn from.
    """
    (n_rows, k), n_annotators = first_proba.shape, votes.annotators.max() + 1
    is_answered = answers >= 0
    offsets = log_scores(first_proba[is_answered], k)
    design = _design(offsets, given[is_answered], votes.select(is_answered), n_annotators)
    used, truth = np.unique(design.indices), np.eye(k, dtype=bool)[answers[is_answered]]
    design = design[:, used]

    choices = (np.where(used < 2, SMALL_EFFECT, effect) for effect in EFFECTS)
    fits = [(*_fit(design * spreads, offsets, truth), spreads) for spreads in choices]
    found, _, spreads = max(fits, key=lambda fit: fit[1])
    weights, result = np.zeros(2 + n_annotators + k + k * k), np.empty_like(first_proba)
    weights[used] = found * spreads
    for rows in blocks(n_rows, k):
        scores = log_scores(first_proba[rows], k)
        change = _design(scores, given[rows], votes.of(rows), n_annotators) @ weights
        result[rows] = softmax(scores + change.reshape(-1, k), axis=1)

    # An interval needs guesses for the answered rows that did not see their own answers.
    design, folds = csr_array(design * spreads), np.arange(len(truth)) % N_FOLDS
    for fold in np.unique(folds):
        is_held = folds == fold
        change = design @ _fit(design, offsets, truth & ~is_held[:, None])[0]
        held = softmax(offsets + change.reshape(-1, k), axis=1)[is_held]
        result[np.flatnonzero(is_answered)[is_held]] = held
    return result


def _design(scores: np.ndarray, given: np.ndarray, votes: Votes, n_annotators: int) -> csr_array:
    """Return a line for each row and class, and the columns: two slopes, voters, classes, pairs."""
    k, lines = scores.shape[1], np.arange(scores.size)
    voted, classes = votes.rows * k + votes.labels, lines % k

    def indicators(lines: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        return csr_array((np.ones(len(lines)), (lines, columns)), (scores.size, width))

    shares = np.bincount(voted, 1 / np.bincount(votes.rows)[votes.rows], scores.size)
    parts = [
        csr_array(np.column_stack([(scores - scores.max(axis=1, keepdims=True)).ravel(), shares])),
        indicators(voted, votes.annotators, n_annotators),
        indicators(lines, classes, k) / 2,
        indicators(lines, given[lines // k] * k + classes, k * k),
    ]
    return hstack(parts, "csr")


def _fit(design: csr_array, offsets: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """Return weights under a standard normal prior, and roughly their marginal log-likelihood.

    `offsets` and the one-hot `truth` have the shape (n_rows, n_classes). Rows of zeros are unused.
    """
    counts = truth.sum(axis=1, keepdims=True)

    def log_proba(weights: np.ndarray) -> np.ndarray:
        return log_softmax(offsets + (design @ weights).reshape(offsets.shape), axis=1)

    def cost_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = log_proba(weights)
        by_logit = counts * np.exp(scores) - truth
        return weights @ weights / 2 - scores[truth].sum(), weights + by_logit.ravel() @ design

    found = minimize(cost_and_gradient, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B")
    proba = np.exp(log_proba(found.x))
    curvature = (counts * proba * (1 - proba)).ravel() @ design.power(2)  # about the diagonal
    return found.x, -found.fun - np.log1p(curvature[2:]).sum() / 2
