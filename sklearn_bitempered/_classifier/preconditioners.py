"""Preconditioners for L-BFGS: cheap approximations to the inverse of a linear model's Hessian.

Let G be a row's Gauss-Newton matrix, and h its classes' curvatures, as in curvature.py. With
z = [x, 1], and s a row's share of the total weight, the matrix in the parameters is

    H = sum over rows of s kron(z z', G) + penalty * I      (no penalty on the intercepts)

Parameters and gradients are flat vectors. Reshaped to (n_features + 1, n_outputs), they have the
intercepts as their last row. Two approximations of H are used:

    classwise   G ~ diag(h (1 - h / sum(h))), which is its diagonal if t1 = t2. H then has a block
                of the shape (n_features + 1, n_features + 1) for each class.
    shared      G ~ c I, so that one matrix serves all classes. See moments.py.

Two classes have one output, and always use the shared one. So do tags, which do not interact. A fit
starts with the cheapest form of the shared one. Only if it lasts does it pay for a better one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import issparse

from .._utils.data.rows import Block, Terms
from .columns import Columns
from .curvature import MIN_CURVATURE, class_curvatures
from .moments import MAX_WHOLE_COLUMNS, cheap_pivots, measure_moments, solve_centred
from .objective import NetworkLoss, Objective
from .solvers.lbfgs import SUM_ROUNDING, Preconditioner

# In passes over the rows. A more expensive preconditioner costs more than the steps that it saves.
MAX_REBUILD_COST = 16
# In passes too: what the shared one costs if its covariance is not whole.
SHARED_LOW_RANK_COST = 6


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

    def cost(product: float) -> float:
        """Return passes: a few to gather the curvature, the matrix product's, and the inversion's.

        Inverting the matrix takes as long as its product over four rows for each column.
        """
        return 3 + product * (1 + 4 * n_features / n_dense_rows)

    # Each product's work is divided by that of one pass. The factors were timed.
    classwise = cost(n_features**2 * (16 + n_outputs) / (200 * n_outputs + 20 * n_features))
    if n_classes > 2 and classwise <= MAX_REBUILD_COST:
        return partial(_classwise_preconditioner, objective, centre), classwise
    pivots, shared = np.arange(n_features), cost(n_features / (4 * n_outputs + 20))
    if n_features > MAX_WHOLE_COLUMNS:
        pivots, shared = cheap_pivots(rows, columns), SHARED_LOW_RANK_COST
    # The shared kind saves fewer steps than the classwise one, so it waits twice as long.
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
    network, rows = objective.loss.network, objective.rows
    width, k = network.sizes[0] + 1, network.sizes[1]
    terms = partial(_classwise_terms, objective.loss, parameters, rows.total_weight, centre)
    blocks = rows.total(terms, network.row_cost + width**2 // 2, k * width**2)[0]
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


def _classwise_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, centre: np.ndarray, block: Block
) -> Terms:
    """Return each class's sum of s G_kk z z', of shape (k, (n_features + 1)^2)."""
    network = loss.network
    X, outputs = network.forward(network.layers(parameters.astype(network.dtype)), block.X)
    if issparse(X):  # the products are dense anyway, and blocks are cut to keep them small
        X = X @ np.eye(X.shape[1], dtype=X.dtype)
    X = np.column_stack([X - centre, np.full(len(X), network.fit_intercept, X.dtype)])
    h = class_curvatures(loss.scaled, outputs)
    h *= np.maximum(1 - h / h.sum(axis=1, keepdims=True), MIN_CURVATURE)
    h *= (block.weights / total_weight)[:, None]
    return ((h.T @ np.einsum("ij,ik->ijk", X, X).reshape(len(X), -1)).astype(np.float64),)
