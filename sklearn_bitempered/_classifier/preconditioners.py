"""Preconditioners for L-BFGS: cheap approximations to the inverse of a linear model's Hessian.

Let G be a row's Gauss-Newton matrix, and h its classes' curvatures, as in curvature.py. With
z = [x, 1], and s a row's share of the total weight, the matrix in the parameters is

    H = sum over rows of s kron(z z', G) + penalty * I      (no penalty on the intercepts)

Parameters and gradients are flat vectors. Reshaped to (n_features + 1, n_outputs), they have the
intercepts as their last row. Three approximations of H are used:

    coupled     G ~ diag(h) - h h' / sum(h), which is exact if t1 = t2. One matrix, with a row and
                a column for every parameter.
    classwise   Only the diagonal of that G, so H is block-diagonal: one matrix of the shape
                (n_features + 1, n_features + 1) for each class.
    shared      G ~ c I, so that one matrix serves all classes. See moments.py.

Two classes have one output, and always use the shared one. So do tags, which do not interact. A fit
starts with the cheapest form of the shared one. Only if it lasts does it pay for a better one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrs
from scipy.sparse import issparse

from .._utils.data.rows import Block, Terms
from .columns import Columns
from .covariance import cholesky
from .curvature import MIN_CURVATURE, class_curvatures
from .moments import MAX_WHOLE_COLUMNS, cheap_pivots, measure_moments, solve_centred
from .objective import NetworkLoss, Objective
from .solvers.lbfgs import SUM_ROUNDING, Preconditioner

# In passes over the rows. A more expensive preconditioner costs more than the steps that it saves.
MAX_REBUILD_COST = 16
# With more classes, any two compete for too few rows for the terms between them to matter.
MAX_COUPLED_CLASSES = 12


def plan_rebuilds(
    objective: Objective, columns: Columns
) -> tuple[Callable[[np.ndarray], Preconditioner], float]:
    """Pick the kind of preconditioner. Return its builder, and the step at which to first call it.

    The builder takes the current parameters. A rebuild is due once L-BFGS has spent about as many
    passes over the rows as the rebuild costs.
    """
    network, rows = objective.loss.network, objective.rows
    (n_features, n_outputs), n_classes = network.sizes, rows.n_classes
    centre = columns.centre if network.shift is None else columns.centre - network.shift
    # Weights count as rows here, so that a weight of 2 takes the same path as a repeated row.
    n_dense_rows = max(rows.n_rows, rows.total_weight) * rows.row_width / n_features

    def cost(product: float, size: int) -> float:
        """Return passes: a few to gather the curvature, the matrix product's, and the inversion's.

        Inverting a matrix of this size takes as long as its product over four times as many rows.
        """
        return 3 + product * (1 + 4 * size / n_dense_rows)

    # Each product's work is divided by that of one pass. The factors were timed.
    size = network.n_parameters
    coupled = cost(size**2 / (700 * n_outputs + 20 * n_features), size)
    if 2 < n_classes <= MAX_COUPLED_CLASSES and coupled <= MAX_REBUILD_COST:
        return partial(_coupled_preconditioner, objective, centre), coupled
    size = n_features + 1
    classwise = cost(size**2 * (16 + n_outputs) / (200 * n_outputs + 20 * n_features), size)
    if n_classes > 2 and classwise <= MAX_REBUILD_COST:
        return partial(_classwise_preconditioner, objective, centre), classwise
    pivots, shared = np.arange(n_features), cost(n_features / (4 * n_outputs + 20), n_features)
    if n_features > MAX_WHOLE_COLUMNS:
        pivots, shared = cheap_pivots(rows, columns), cost(3, 0)
    # The shared kind saves fewer steps than the others, so it waits twice as long.
    return partial(_shared_preconditioner, objective, pivots), 2 * shared


def _shared_preconditioner(
    objective: Objective, pivots: np.ndarray, parameters: np.ndarray
) -> Preconditioner:
    moments = measure_moments(objective.loss, objective.rows, parameters, pivots)
    return moments.inverse_hessian(objective.penalty).preconditioner()


def _classwise_preconditioner(
    objective: Objective, centre: np.ndarray, parameters: np.ndarray
) -> Preconditioner:
    """Invert each class's own block of the Gauss-Newton matrix."""
    network = objective.loss.network
    width = network.sizes[0] + 1
    k = network.sizes[1]
    terms = partial(
        _classwise_terms, objective.loss, parameters, objective.rows.total_weight, centre
    )
    blocks = objective.rows.total(terms, network.row_cost + width**2 // 2, k * width**2)[0]
    blocks = blocks.reshape(k, width, width)
    diagonal = np.arange(width)
    ridge = width * SUM_ROUNDING * np.finfo(network.dtype).eps * blocks[:, diagonal, diagonal]
    ridge[:, :-1] += objective.penalty
    blocks[:, diagonal, diagonal] += np.where(ridge > 0, ridge, 1)
    inverses = np.linalg.inv(blocks)
    typical = inverses.mean(axis=0)

    def solve(gradient: np.ndarray) -> np.ndarray:
        # Moving all classes together changes no probability. The blocks do not know that, so the
        # gradient's mean over the classes is split off, and solved with the mean inverse.
        common = gradient.reshape(width, k).mean(axis=1)
        step = (inverses @ (gradient.reshape(width, k).T - common)[:, :, None])[:, :, 0]
        return (step - step.mean(axis=0) + typical @ common).T.ravel()

    return partial(solve_centred, solve, centre[:, None])


def _coupled_preconditioner(
    objective: Objective, centre: np.ndarray, parameters: np.ndarray
) -> Preconditioner:
    """Invert the Gauss-Newton matrix, taking a row's to be diag(h) - h h' / sum(h)."""
    network, rows = objective.loss.network, objective.rows
    (n_features, k), size = network.sizes, network.n_parameters
    terms = partial(_coupled_terms, objective.loss, parameters, rows.total_weight, centre)
    pairs = rows.total(terms, network.row_cost + size, size**2)[0]
    # For each pair of columns, a (k, k) matrix of how strongly each pair of classes competes.
    pairs = pairs.reshape(-1, k, n_features + 1, k).transpose(0, 2, 1, 3) * (1 - np.eye(k))
    # Each row of G sums to 0, so the diagonal follows from the other entries.
    own = pairs.sum(axis=3, keepdims=True)
    # Moving all classes together changes nothing, so that direction gets a typical curvature.
    blocks = own * np.eye(k) - pairs + own.mean(axis=2, keepdims=True) / k
    matrix = blocks.transpose(0, 2, 1, 3).reshape(size, size)
    ridge = SUM_ROUNDING * np.finfo(network.dtype).eps * matrix.diagonal()
    ridge[: network.n_weights] += objective.penalty
    ridge[ridge <= 0] = 1
    factor = cholesky(matrix, ridge)
    return partial(solve_centred, lambda gradient: dpotrs(factor, gradient)[0], centre[:, None])


def _classwise_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, centre: np.ndarray, block: Block
) -> Terms:
    """Return each class's sum of s G_kk z z', of shape (k, (n_features + 1)^2)."""
    X, h = _inputs_and_curvatures(loss, parameters, centre, block)
    h *= np.maximum(1 - h / h.sum(axis=1, keepdims=True), MIN_CURVATURE)
    h *= (block.weights / total_weight)[:, None]
    return ((h.T @ np.einsum("ij,ik->ijk", X, X).reshape(len(X), -1)).astype(np.float64),)


def _coupled_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, centre: np.ndarray, block: Block
) -> Terms:
    """Return the sum of s kron(z z', h h' / sum(h)), of shape (n_parameters, n_parameters)."""
    X, h = _inputs_and_curvatures(loss, parameters, centre, block)
    h *= np.sqrt(block.weights / total_weight / h.sum(axis=1))[:, None]
    factor = np.einsum("ij,ik->ijk", X, h).reshape(len(X), -1)
    return ((factor.T @ factor).astype(np.float64, copy=False),)


def _inputs_and_curvatures(
    loss: NetworkLoss, parameters: np.ndarray, centre: np.ndarray, block: Block
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred rows z, of shape (n_rows, n_features + 1), and h, of (n_rows, k)."""
    network, scaled = loss.network, loss.scaled
    X, outputs = network.forward(network.layers(parameters.astype(network.dtype)), block.X)
    if issparse(X):  # the products are dense anyway, and blocks are cut to keep them small
        X = X @ np.eye(X.shape[1], dtype=X.dtype)
    X = np.column_stack([X - centre, np.full(len(X), network.fit_intercept, X.dtype)])
    return X, class_curvatures(scaled, outputs)
