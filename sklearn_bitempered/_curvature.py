"""A cheap inverse of a linear model's Hessian, which L-BFGS starts each step from.

It is one matrix for all classes: the columns' covariance, with each row weighted by its
Gauss-Newton curvature. That removes scales, offsets and correlations from the problem.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import issparse

from . import _kernels
from ._columns import weighted_squares
from ._network import product
from ._objective import NetworkLoss, Objective
from ._rows import Block, Terms

# Beyond this many columns only the diagonal is kept, so that nothing is square in the columns.
MAX_FULL_COLUMNS = 1024

Preconditioner = Callable[[np.ndarray], np.ndarray]


def passes_per_preconditioner(objective: Objective) -> float:
    """Estimate what `linear_preconditioner` costs, in evaluations of the objective."""
    n_features, n_outputs = objective.loss.network.sizes
    return 2 + (n_features <= MAX_FULL_COLUMNS) * n_features / (4 * n_outputs + 20)


def linear_preconditioner(objective: Objective, parameters: np.ndarray) -> Preconditioner:
    network, rows = objective.loss.network, objective.rows
    is_full = rows.n_features <= MAX_FULL_COLUMNS
    terms = partial(
        _terms, objective.loss, parameters.astype(network.dtype), rows.total_weight, is_full
    )
    size = rows.n_features**2 if is_full else network.n_parameters
    mass, first, second = rows.total(terms, network.row_cost, size)
    mean = first / mass * network.fit_intercept
    # The ridge outweighs rounding in the sums, even where columns are constant or repeated.
    epsilon = np.finfo(np.float64 if rows.is_sparse else network.dtype).eps
    ridge = 16 * epsilon * (second.diagonal() if is_full else second) + objective.penalty
    ridge[ridge <= 0] = mass

    solve: Preconditioner
    if is_full:
        solve = _cholesky_solver(second - mass * np.outer(mean, mean), ridge)
    else:
        solve = partial(np.multiply, 1 / (np.maximum(second - mass * mean**2, 0) + ridge)[:, None])

    def precondition(gradient: np.ndarray) -> np.ndarray:
        ((weights, intercepts),) = network.layers(gradient)
        weight_step = solve(weights - np.dot(mean[:, None], intercepts[None]))
        return np.concatenate([weight_step.ravel(), intercepts / mass - mean @ weight_step])

    return precondition


def _cholesky_solver(covariance: np.ndarray, ridge: np.ndarray) -> Preconditioner:
    while True:
        try:
            return partial(cho_solve, cho_factor(covariance + np.diag(ridge)), check_finite=False)
        except LinAlgError:
            ridge = 10 * ridge


def _terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, is_full: bool, block: Block
) -> Terms:
    network, curvature = loss.network, block.weights / total_weight
    if parameters.any():
        X, outputs = network.forward(network.layers(parameters), block.X)
        curvature *= _row_curvature(loss, outputs)
    else:
        X = network.inputs(block.X)
        curvature /= 4 if loss.n_classes == 2 else loss.n_classes
    mass = curvature.sum()
    if issparse(X):  # it cannot be centred beforehand, so its sums need the digits
        X = X.astype(np.float64, copy=False)
    curvature = curvature.astype(X.dtype)
    if not is_full:
        second = weighted_squares(X, curvature)
    elif issparse(X):
        second = (X.T @ X.multiply(curvature[:, None])).toarray()
    else:
        scaled = X * np.sqrt(curvature)[:, None]
        second = scaled.T @ scaled
    return mass, product(curvature, X).astype(np.float64), second.astype(np.float64, copy=False)


def _row_curvature(loss: NetworkLoss, outputs: np.ndarray) -> np.ndarray:
    """Return the mean eigenvalue of each row's Gauss-Newton matrix in the outputs."""
    k, t1, t2 = loss.n_classes, loss.t1, loss.t2
    # float32 is plenty here, and relative to the uniform probability it has the range.
    log_p = _kernels.softmax(outputs * loss.output_scale, t2, log=True)
    log_relative = np.maximum(log_p + np.log(k), -60 / t2).astype(np.float32)
    ones = np.ones(k, np.float32)
    escort = np.exp(t2 * (log_relative - np.float32(np.log(k) / 2)))
    escort /= (escort @ ones)[:, None]
    spread = 1 - 2 * escort + ((escort * escort) @ ones)[:, None]
    trace = (np.exp((2 * t2 - t1) * log_relative.astype(outputs.dtype)) * spread) @ ones / k
    # The floor keeps the matrix whole when the data are separated.
    return np.maximum(trace, 1e-6) / (2 if k == 2 else k - 1)
