"""A softmax regression with offsets, whose priors are chosen by the marginal likelihood."""

from typing import Any, NamedTuple

import numpy as np

from ..._classifier.solvers.lbfgs import Descent

# Weights and spreads are fitted in turn, until no spread changes by this share.
MAX_PRIOR_UPDATES = 8
PRIOR_TOL = 0.07
# A block's first spread counts as this many measured weights, which keeps it above 0.
PRIOR_WEIGHTS = 0.3
# Of the weights' fit. It is small beside their uncertainty.
WEIGHTS_TOL = 0.01
EPS = float(np.finfo(float).eps)


class Regression(NamedTuple):
    """Each row has some candidate classes, of which one is true. A weight has a normal prior."""

    offsets: np.ndarray  # (n_candidates, n_rows)
    is_true: np.ndarray  # a mask of the same shape
    dense: np.ndarray  # (n_rows, n_dense), in float32: features of each row's first candidate
    sparse: Any  # CSR of shape (n_candidates * n_rows, n_sparse): features of every candidate
    blocks: np.ndarray  # (n_dense + n_sparse,): the weights of one block share a prior

    def proba(self, weights: np.ndarray) -> np.ndarray:
        n_dense = self.dense.shape[1]
        scores = self.offsets + (self.sparse @ weights[n_dense:]).reshape(self.offsets.shape)
        scores[0] += self.dense @ np.float32(weights[:n_dense])
        odds = np.exp(scores - scores.max(axis=0)) + EPS
        return odds / odds.sum(axis=0)


def fit_regression(model: Regression, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights, and how each row's scores would change if its class were not known.

    `spreads` are the blocks' standard deviations before any data. The posterior is Laplace's
    approximation, with the sparse weights taken to be independent.
    """
    n_dense = model.dense.shape[1]
    transposed = model.sparse.T
    squares = transposed.power(2)

    def cost_and_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
        proba = model.proba(at)
        residuals = proba - model.is_true
        gradient = np.r_[np.float32(residuals[0]) @ model.dense, transposed @ residuals.ravel()]
        penalty = precision * at
        return at @ penalty / 2 - np.log(proba[model.is_true]).sum(), gradient + penalty

    def uncertainty(proba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance of the dense weights, and the variances of the sparse ones."""
        curvature = proba * (1 - proba)
        dense = model.dense.T * np.float32(curvature[0]) @ model.dense
        covariance = np.linalg.inv(np.diag(precision[:n_dense]) + dense)
        return covariance, 1 / (precision[n_dense:] + squares @ curvature.ravel())

    def step(gradient: np.ndarray) -> np.ndarray:
        return np.concatenate([covariance @ gradient[:n_dense], variances * gradient[n_dense:]])

    prior = spreads**2
    precision = 1 / prior[model.blocks]
    weights = np.zeros(len(precision))
    covariance, variances = uncertainty(model.proba(weights))
    for _ in range(MAX_PRIOR_UPDATES):
        precision = 1 / prior[model.blocks]
        weights = Descent(cost_and_gradient, weights, step, EPS).run(WEIGHTS_TOL)
        proba = model.proba(weights)
        covariance, variances = uncertainty(proba)
        # MacKay's update: the sum of the squared weights, over the number that the data measure.
        measured = 1 - precision * np.concatenate([covariance.diagonal(), variances])
        total = np.bincount(model.blocks, weights**2, len(prior)) + PRIOR_WEIGHTS * spreads**2
        fitted = total / (np.bincount(model.blocks, measured, len(prior)) + PRIOR_WEIGHTS)
        if np.abs(np.sqrt(fitted / prior) - 1).max() < PRIOR_TOL:
            break
        prior = fitted
    return weights, _left_out(model, proba, covariance, variances)


def _left_out(
    model: Regression, proba: np.ndarray, covariance: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return one Newton step away from each row's own class; (n_candidates, n_rows)."""
    curvature = proba * (1 - proba)
    sparse = model.sparse.power(2)
    sparse.data *= variances[sparse.indices]
    sparse.data /= 1 - sparse.data * np.repeat(curvature, np.diff(sparse.indptr))
    steps = sparse.sum(axis=1).reshape(proba.shape)
    dense = np.einsum("ij,ij->i", model.dense @ np.float32(covariance), model.dense)
    steps[0] += dense / (1 - dense * curvature[0])
    return steps * (proba - model.is_true)
