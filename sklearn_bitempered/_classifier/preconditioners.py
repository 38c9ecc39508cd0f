"""Preconditioners for L-BFGS: cheap approximations to the inverse of a linear model's Hessian.

The loss is not convex, so the Hessian is replaced by the generalised Gauss-Newton matrix, which is
positive semi-definite. For one row with probabilities p over K classes, that of the scaled loss in
the outputs is

    G = (I - e 1') diag(h) (I - 1 e'),   h = (K p)^(2 t2 - t1) / K,   e = p^t2 / sum(p^t2)

where e is called the escort distribution. At t1 = t2 = 1, G is the softmax's diag(p) - p p'. With
z = [x, 1], and s a row's share of the total weight, the matrix in the parameters is

    H = sum over rows of s kron(z z', G) + penalty * I      (no penalty on the intercepts)

Parameters and gradients are flat vectors. Reshaped to (n_features + 1, n_outputs), they have the
intercepts as their last row. Three approximations of H are used, the best that is cheap enough:

    coupled     G ~ diag(h) - h h' / sum(h), which is exact if t1 = t2. One matrix, with a row and
                a column for every parameter.
    classwise   Only the diagonal of that G, so H is block-diagonal: one matrix of the shape
                (n_features + 1, n_features + 1) for each class.
    shared      G ~ c I, where a row's curvature c is the mean non-zero eigenvalue of its G. One
                matrix serves all classes: the columns' covariance with the rows weighted by s c,
                or only its diagonal if X is wide. See `Moments`.

Two classes have one output, and always use the shared one. So do tags, which do not interact.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky
from scipy.linalg.lapack import dtrtri
from scipy.sparse import issparse

from .._utils.data.rows import Block, RowSource, Terms
from .columns import Columns, weighted_squares
from .model import Network, product
from .objective import NetworkLoss, Objective
from .solvers.lbfgs import SUM_ROUNDING, Preconditioner

# Beyond this many columns only the diagonal is kept, so that nothing is square in the columns.
MAX_FULL_COLUMNS = 1024
# In passes over the rows. A more expensive preconditioner costs more than the steps that it saves.
MAX_REBUILD_COST = 16
# With more classes, any two compete for too few rows for the terms between them to matter.
MAX_COUPLED_CLASSES = 12
# Keeps the matrix invertible when the classes are separable.
MIN_CURVATURE = 1e-6
# Powers of probabilities are cut off at this logarithm, well within float32's range.
MIN_LOG_POWER = -60
# Tags whose masses lie within this factor share one factorisation.
TAG_BAND = 4


def plan_rebuilds(
    objective: Objective, columns: Columns
) -> tuple[Callable[[np.ndarray], Preconditioner], float]:
    """Pick the kind of preconditioner. Return its builder, and the step at which to first call it.

    The builder takes the current parameters. A rebuild is due once L-BFGS has spent about as many
    passes over the rows as the rebuild costs.
    """
    network = objective.loss.network
    (n_features, n_outputs), n_classes = network.sizes, objective.rows.n_classes
    centre = columns.centre if network.shift is None else columns.centre - network.shift
    # Costs are in passes over the rows: a few to gather the curvature, plus the matrix product's
    # work over that of one pass, which grows with the classes and columns. The factors were timed.
    cost = 3 + network.n_parameters**2 / (700 * n_outputs + 20 * n_features)
    if 2 < n_classes <= MAX_COUPLED_CLASSES and cost <= MAX_REBUILD_COST:
        return partial(_coupled_preconditioner, objective, centre), cost
    cost = 2 + (n_features + 1) ** 2 * (16 + n_outputs) / (200 * n_outputs + 20 * n_features)
    if n_classes > 2 and cost <= MAX_REBUILD_COST:
        return partial(_classwise_preconditioner, objective, centre), cost
    cost = 2 + (n_features <= MAX_FULL_COLUMNS) * n_features / (4 * n_outputs + 20)
    return partial(_shared_preconditioner, objective), 2 * cost


class Moments(NamedTuple):
    """The columns' mean and covariance, with each row weighted by its share times its curvature.

    `mass` is the sum of those weights. On columns centred at `mean`, an output's Hessian splits
    into `mass * covariance + penalty * I` for its weights, and `mass` for its intercept. Each tag
    has its own mass and mean, and all share one covariance.
    """

    mass: np.ndarray  # (n_tags,), or (1,) for all the classes
    mean: np.ndarray  # (n_features, len(mass))
    covariance: np.ndarray  # (n_features, n_features), or only its diagonal if X is wide
    rounding: np.ndarray  # (n_features,): a ridge that keeps constant or equal columns invertible

    def preconditioner(self, network: Network, penalty: float) -> Preconditioner:
        """Return the function that multiplies a flat gradient by the inverse Hessian."""
        solvers = [
            (outputs, _solver(*self._hessian(mass, penalty))) for outputs, mass in self._bands()
        ]

        def precondition(gradient: np.ndarray) -> np.ndarray:
            ((weights, intercepts),) = network.layers(gradient)
            # Move to centred columns, solve there, and move the intercepts' step back.
            step = weights - self.mean * intercepts
            for outputs, solve in solvers:
                step[:, outputs] = solve(step[:, outputs])
            carried = np.einsum("ij,ij->j", self.mean, step)
            return np.concatenate([step.ravel(), intercepts / self.mass - carried])

        return precondition

    def n_determined(self, penalty: float) -> float:
        """Return the effective number of parameters: of one class, or of all tags together.

        It is the sum of e / (e + penalty) over the eigenvalues e of the loss's Hessian H, which
        equals trace(I - penalty * inv(H + penalty * I)) and so needs no eigenvalues.
        """
        total = 0.0
        for outputs, mass in self._bands():
            hessian, ridge = self._hessian(mass, penalty)
            # With H + ridge = U'U, the inverse's diagonal holds the squared row norms of inv(U).
            if hessian.ndim == 2:
                inverse_diagonal = np.square(dtrtri(_cholesky(hessian, ridge))[0]).sum(axis=1)
            else:
                inverse_diagonal = 1 / (hessian + ridge)
            total += len(self.mass[outputs]) * (1 - ridge * inverse_diagonal).sum()
        return total

    def leverage(self, penalty: float) -> Callable[[Any], np.ndarray]:
        """Return the function that gives mass * z' inv(Hessian) z for each centred row z.

        Its result has the shape (n_rows, len(mass)).
        """
        centre = self.mean @ self.mass / self.mass.sum()
        forms = [
            (outputs, mass, _inverse_form(*self._hessian(mass, penalty), centre))
            for outputs, mass in self._bands()
        ]

        def leverage_of(X: Any) -> np.ndarray:
            result = np.empty((X.shape[0], len(self.mass)))
            for outputs, mass, form in forms:
                result[:, outputs] = mass * form(X)[:, None]
            return result

        return leverage_of

    def _bands(self) -> list[tuple[slice | np.ndarray, float]]:
        """Group the outputs of similar mass. Return each group's indexer and its mean mass."""
        bands = np.log(self.mass.max() / self.mass) // np.log(TAG_BAND)
        groups = [bands == band for band in np.unique(bands)] if bands.any() else [slice(None)]
        return [(outputs, self.mass[outputs].mean()) for outputs in groups]

    def _hessian(self, mass: float, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the loss's Hessian at this mass, and the ridge to add to its diagonal."""
        ridge = mass * self.rounding + penalty
        return mass * self.covariance, np.where(ridge > 0, ridge, mass)


def measure_moments(loss: NetworkLoss, rows: RowSource, parameters: np.ndarray) -> Moments:
    """Measure the `Moments` of a linear model at `parameters`, in one pass over the rows."""
    network, is_full = loss.network, rows.n_features <= MAX_FULL_COLUMNS
    terms = partial(
        _moment_terms, loss, parameters.astype(network.dtype), rows.total_weight, is_full
    )
    size = rows.n_features**2 if is_full else network.n_parameters
    mass, first, second = rows.total(terms, network.row_cost, size)
    mean = first / mass * network.fit_intercept
    shares = mass / mass.sum()
    second = second / mass.sum()
    rounding = SUM_ROUNDING * np.finfo(np.float64 if rows.is_sparse else network.dtype).eps
    if is_full:
        return Moments(mass, mean, second - (shares * mean) @ mean.T, rounding * second.diagonal())
    return Moments(mass, mean, np.maximum(second - mean**2 @ shares, 0), rounding * second)


def measure_mass(loss: NetworkLoss, rows: RowSource, parameters: np.ndarray) -> np.ndarray:
    """Measure `Moments.mass` alone, which needs no product of the columns with each other."""
    terms = partial(_mass_terms, loss, parameters.astype(loss.network.dtype), rows.total_weight)
    return rows.total(terms, loss.network.row_cost, loss.network.n_parameters)[0]


def _shared_preconditioner(objective: Objective, parameters: np.ndarray) -> Preconditioner:
    moments = measure_moments(objective.loss, objective.rows, parameters)
    return moments.preconditioner(objective.loss.network, objective.penalty)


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

    return partial(_solve_centred, solve, centre, k)


def _solve_centred(
    solve: Preconditioner, centre: np.ndarray, k: int, gradient: np.ndarray
) -> np.ndarray:
    """Apply `solve`, which was built for X - centre, to a gradient for X itself.

    Centring is a change of variables: the last `k` entries, the intercepts, absorb the shift.
    """
    centred = gradient.copy()
    centred[:-k] -= np.outer(centre, gradient[-k:]).ravel()
    step = solve(centred)
    step[-k:] -= centre @ step[:-k].reshape(-1, k)
    return step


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
    return partial(_solve_centred, _solver(matrix, ridge), centre, k)


def _solver(matrix: np.ndarray, ridge: np.ndarray) -> Preconditioner:
    """Return a function that applies inv(matrix + diag(ridge)). A 1-D `matrix` is a diagonal."""
    if matrix.ndim == 1:
        return partial(np.multiply, 1 / (matrix + ridge)[:, None])
    return partial(cho_solve, (_cholesky(matrix, ridge), False), check_finite=False)


def _inverse_form(
    matrix: np.ndarray, ridge: np.ndarray, centre: np.ndarray
) -> Callable[[Any], np.ndarray]:
    """Return a function that gives z' inv(matrix + diag(ridge)) z for each row z of X - centre."""
    if matrix.ndim == 1:
        inverse = 1 / (matrix + ridge)
        pull = inverse * centre
        return lambda X: weighted_squares(X.T, inverse) - 2 * (X @ pull) + centre @ pull
    root = dtrtri(_cholesky(matrix, ridge))[0]
    offset = centre @ root
    return lambda X: np.square(X @ root - offset).sum(axis=1)


def _cholesky(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Return the upper factor of matrix + diag(ridge), raising `ridge` in place until it exists."""
    while True:
        try:
            return cholesky((matrix + np.diag(ridge)).T, overwrite_a=True)
        except LinAlgError:
            ridge *= 10


def _moment_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, is_full: bool, block: Block
) -> Terms:
    """Return a block's sums of 1, x and x x' (or only x^2), weighted by the rows' curvatures."""
    X, by_output = weighted_curvature(loss, parameters, total_weight, block)
    mass = by_output.sum(axis=0)
    if issparse(X):  # it cannot be centred beforehand, so its sums need float64
        X = X.astype(np.float64, copy=False)
    first = product(by_output.T.astype(X.dtype), X).T
    curvature = by_output.sum(axis=1).astype(X.dtype)
    if not is_full:
        second = weighted_squares(X, curvature)
    elif issparse(X):
        second = (X.T @ X.multiply(curvature[:, None])).toarray()
    else:
        scaled = X * np.sqrt(curvature)[:, None]
        second = scaled.T @ scaled
    return mass, first.astype(np.float64), second.astype(np.float64, copy=False)


def _mass_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, block: Block
) -> Terms:
    return (weighted_curvature(loss, parameters, total_weight, block)[1].sum(axis=0),)


def weighted_curvature(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, block: Block
) -> tuple[Any, np.ndarray]:
    """Return the network's input, and each row's curvature c times its share of the weight.

    The latter has the shape (n_rows, n_tags), or without tags (n_rows, 1).
    """
    network, scaled, shares = loss.network, loss.scaled, block.weights[:, None] / total_weight
    if scaled.tag_weights is not None:
        shares = shares * scaled.cell_weights(block.labels)
    # At zero all probabilities are 1 / K, so the curvature is known without a forward pass.
    if not parameters.any():
        return network.inputs(block.X), shares / (4 if scaled.n_classes == 2 else scaled.n_classes)
    X, outputs = network.forward(network.layers(parameters), block.X)
    return X, shares * _row_curvature(loss, outputs.reshape(shares.size, -1)).reshape(shares.shape)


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
    powers = np.exp((2 * scaled.t2 - scaled.t1) * _log_relative(loss, outputs).astype(X.dtype))
    return X, np.maximum(powers, MIN_CURVATURE) / scaled.n_classes


def _log_relative(loss: NetworkLoss, outputs: np.ndarray) -> np.ndarray:
    """Return log(K p) in float32. That is precise enough, and the factor K keeps it in range."""
    log_p = loss.scaled.log_proba(outputs)
    return np.maximum(log_p + np.log(loss.scaled.n_classes), MIN_LOG_POWER / loss.scaled.t2).astype(
        np.float32
    )


def _row_curvature(loss: NetworkLoss, outputs: np.ndarray) -> np.ndarray:
    """Return each row's curvature c, of shape (n_rows,): the mean non-zero eigenvalue of G.

    That is trace(G) / (K - 1). Two classes have one output, whose curvature is half the trace.
    """
    k = loss.scaled.n_classes
    t1 = loss.scaled.t1
    t2 = loss.scaled.t2
    log_relative = _log_relative(loss, outputs)
    ones = np.ones(k, np.float32)
    # The shift keeps the powers within float32's range, and cancels when they are normalised.
    escort = np.exp(t2 * (log_relative - np.float32(np.log(k) / 2)))
    escort /= (escort @ ones)[:, None]
    # trace(G) is the sum over the classes of h (1 - 2 e + |e|^2).
    spread = 1 - 2 * escort + ((escort * escort) @ ones)[:, None]
    trace = (np.exp((2 * t2 - t1) * log_relative.astype(outputs.dtype)) * spread) @ ones / k
    return np.maximum(trace, MIN_CURVATURE) / (2 if k == 2 else k - 1)
