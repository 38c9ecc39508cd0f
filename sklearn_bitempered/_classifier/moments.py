"""The shared approximation of a linear model's Hessian: one matrix that serves all its outputs.

Each row's Gauss-Newton matrix is taken to be c I, with the curvature c of curvature.py. Let s be a
row's share of the total weight. Then on columns that are centred at their mean, with the rows
weighted by s c, an output's Hessian splits into

    mass * covariance + penalty * I    for its weights
    mass                               for its intercept,    where mass = sum(s c)

It preconditions L-BFGS, counts the parameters for alpha="auto", and gives the rows' leverages.
Parameters and gradients are flat vectors. Reshaped to (n_features + 1, n_outputs), they have the
intercepts as their last row.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.rows import Block, RowSource, Terms
from .columns import Columns, column_sums
from .covariance import Inverse, LowRank, Whole
from .curvature import weighted_curvatures
from .model import product, transposed_product
from .objective import NetworkLoss
from .solvers.lbfgs import SUM_ROUNDING, Preconditioner

# A covariance with this many pivots costs a few passes over the rows, and so does a whole one of
# twice as many columns. More outputs make a pass slower, and so pay for more pivots.
MIN_PIVOTS, PIVOTS_PER_OUTPUT, MAX_PIVOTS = 32, 6, 128
# Beyond this many columns a whole covariance is never built, so that nothing is square in them.
MAX_WHOLE_COLUMNS = 1024
# As a fit goes on the curvature falls, and the penalty becomes more of the Hessian. Counting
# it this many times at the start keeps the first steps out of directions of little variance.
DAMPING = 5
# Tags whose masses lie within this factor share one factorisation.
TAG_BAND = 4


class Moments(NamedTuple):
    """The terms of the formula above. Each tag has its own mass and mean."""

    mass: np.ndarray  # (n_tags,), or (1,) for all the classes
    mean: np.ndarray  # (n_features, len(mass))
    covariance: Whole | LowRank
    rounding: np.ndarray  # (n_features,): a ridge that keeps constant or equal columns invertible

    @property
    def is_whole(self) -> bool:
        return isinstance(self.covariance, Whole)

    @property
    def is_diagonal(self) -> bool:
        return isinstance(self.covariance, LowRank) and not self.covariance.factor.size

    def inverse_hessian(self, penalty: float) -> InverseHessian:
        bands = []
        for outputs in self._similar_outputs():
            masses = self.mass[outputs]
            mass = float(masses.sum()) / len(masses)
            ridge = mass * self.rounding + penalty
            ridge[ridge <= 0] = mass
            bands.append(_Band(outputs, mass, ridge, self.covariance.inverse(mass, ridge)))
        return InverseHessian(self.mass, self.mean, bands)

    def first_guess(self, penalty: float) -> Preconditioner:
        """Return the preconditioner with which a fit starts."""
        return self.inverse_hessian(DAMPING * penalty).preconditioner()

    def _similar_outputs(self) -> list[slice | np.ndarray]:
        if len(self.mass) == 1:
            return [slice(None)]
        bands = np.log(self.mass.max() / self.mass) // np.log(TAG_BAND)
        return [bands == band for band in np.unique(bands)]


class _Band(NamedTuple):
    """Some outputs of about one mass, and the inverse of mass * covariance + diag(ridge)."""

    outputs: slice | np.ndarray
    mass: float
    ridge: np.ndarray
    inverse: Inverse


class InverseHessian(NamedTuple):
    mass: np.ndarray
    mean: np.ndarray
    bands: list[_Band]

    def preconditioner(self) -> Preconditioner:
        """Return the function that multiplies a flat gradient by the inverse Hessian."""
        n_rows = len(self.mean) + 1
        if len(self.mass) == 1:
            solve = self.bands[0].inverse.with_intercept(self.mean[:, 0], self.mass[0])
            return lambda gradient: solve(gradient.reshape(n_rows, -1)).ravel()
        origin = np.zeros(len(self.mean))
        solvers = [band.inverse.with_intercept(origin, band.mass) for band in self.bands]

        def solve_tags(gradient: np.ndarray) -> np.ndarray:
            step = gradient.reshape(n_rows, -1)
            for band, solve in zip(self.bands, solvers, strict=True):
                step[:, band.outputs] = solve(step[:, band.outputs])
                step[-1, band.outputs] *= band.mass / self.mass[band.outputs]
            return step

        return partial(solve_centred, solve_tags, self.mean)

    def n_determined(self) -> np.ndarray:
        """Return the effective number of parameters of one class or of each tag; (len(mass),).

        It is the sum of e / (e + penalty) over the eigenvalues e of the loss's Hessian H, which
        equals trace(I - penalty * inv(H + penalty * I)) and so needs no eigenvalues. It is also the
        mean of `leverage` over the rows.
        """
        result = np.empty(len(self.mass))
        for band in self.bands:
            result[band.outputs] = len(self.mean) - band.inverse.trace_with(band.ridge)
        return result

    def leverage(self, X: Any) -> np.ndarray:
        """Return mass * z' inv(Hessian) z for each centred row z; (n_rows, len(mass)).

        The covariance must be whole.
        """
        centre = self.mean @ self.mass / self.mass.sum()
        result = np.empty((X.shape[0], len(self.mass)))
        for band in self.bands:
            root = band.inverse.root
            scores = product(X, root.astype(X.dtype)) - (centre @ root).astype(X.dtype)
            result[:, band.outputs] = band.mass * np.einsum("ij,ij->i", scores, scores)[:, None]
        return result


def solve_centred(solve: Preconditioner, centre: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Apply `solve`, which was built for X - centre, to a flat gradient for X itself.

    Centring is a change of variables, which the intercepts absorb. `centre` has the shape
    (n_features, 1), or a column for each output. `solve` may overwrite what it is given.
    """
    centred = gradient.reshape(len(centre) + 1, -1).copy()
    centred[:-1] -= centre * centred[-1]
    step = solve(centred.ravel()).reshape(centred.shape)
    step[-1] -= np.einsum("ij,ij->j", centre, step[:-1])
    return step.ravel()


def cheap_pivots(rows: RowSource, columns: Columns) -> np.ndarray:
    """Return the pivots of a covariance that costs only a few passes: all, some or no columns."""
    n_pivots = min(max(PIVOTS_PER_OUTPUT * (rows.n_tags or rows.n_classes), MIN_PIVOTS), MAX_PIVOTS)
    if rows.n_features <= 2 * n_pivots:
        return np.arange(rows.n_features)
    varying = np.flatnonzero(columns.spread)
    if rows.is_sparse and rows.n_features > MAX_WHOLE_COLUMNS:  # F would outweigh X
        return varying[:0]
    n_pivots = min(n_pivots, len(varying))
    return varying[np.arange(n_pivots) * len(varying) // max(1, n_pivots)]


def measure_moments(
    loss: NetworkLoss, rows: RowSource, parameters: np.ndarray, pivots: np.ndarray
) -> Moments:
    """Measure the `Moments` at `parameters` in one pass. With all columns as pivots, C is whole."""
    network = loss.network
    point = parameters.astype(network.dtype)
    terms = partial(_moment_terms, loss, point, rows.total_weight, pivots)
    size = max(rows.n_features * len(pivots), network.n_parameters)
    mass, first, squares, crossed = rows.total(terms, network.row_cost + len(pivots), size)
    total = mass.sum()
    mean = first * (network.fit_intercept / mass)
    weighted_mean = mean * (mass / total)
    squares /= total
    columns = crossed / total - weighted_mean @ mean[pivots].T
    epsilon = np.finfo(np.float64 if rows.is_sparse else network.dtype).eps
    rounding = SUM_ROUNDING * epsilon * squares
    if len(pivots) == rows.n_features:
        return Moments(mass, mean, Whole(columns), rounding)
    variances = np.maximum(squares - np.einsum("ij,ij->i", weighted_mean, mean), 0)
    return Moments(mass, mean, LowRank.of(columns, pivots, variances, rounding), rounding)


def measure_mass(loss: NetworkLoss, rows: RowSource, parameters: np.ndarray) -> np.ndarray:
    """Measure `Moments.mass` alone, which needs no product of the columns with each other."""
    network = loss.network
    terms = partial(_mass_terms, loss, parameters.astype(network.dtype), rows.total_weight)
    return rows.total(terms, network.row_cost, network.n_parameters, network.copies_rows)[0]


def _moment_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, pivots: np.ndarray, block: Block
) -> Terms:
    """Return a block's sums of 1, x, x^2 and x x[pivots]', weighted by s c."""
    X, by_output = _inputs_and_curvatures(loss, parameters, total_weight, block)
    curvature = by_output.sum(axis=1)
    first, squares = column_sums(X, curvature, np.zeros(X.shape[1]))
    if issparse(X):  # it cannot be centred beforehand, so its sums need float64
        X = X.astype(np.float64, copy=False)
    first = first[:, None]
    if by_output.shape[1] > 1:
        first = transposed_product(X, by_output.astype(X.dtype)).astype(np.float64)
    crossed = _crossed(X, curvature.astype(X.dtype)[:, None], pivots)
    return by_output.sum(axis=0), first, squares, crossed.astype(np.float64, copy=False)


def _crossed(X: Any, weights: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """Return X' diag(weights) X[:, pivots], for `weights` of shape (n_rows, 1)."""
    n_features = X.shape[1]
    if not len(pivots):
        return np.empty((n_features, 0))
    if len(pivots) == n_features:
        if issparse(X):
            return (X.T @ X.multiply(weights)).toarray()
        scaled = X * np.sqrt(weights)  # a symmetric product takes half as long
        return scaled.T @ scaled
    if issparse(X):
        chosen = product(X, np.equal.outer(np.arange(n_features), pivots).astype(X.dtype))
    else:
        chosen = X.take(pivots, axis=1)
    chosen *= weights
    return transposed_product(X, chosen)


def _mass_terms(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, block: Block
) -> Terms:
    return (_inputs_and_curvatures(loss, parameters, total_weight, block)[1].sum(axis=0),)


def _inputs_and_curvatures(
    loss: NetworkLoss, parameters: np.ndarray, total_weight: float, block: Block
) -> tuple[Any, np.ndarray]:
    """Return the network's input, and each row's s c, as `weighted_curvatures` does."""
    network = loss.network
    layers = network.layers(parameters)
    ((weights, intercepts),) = layers
    if weights.any():
        X, outputs = network.forward(layers, block.X)
    else:  # every row has the same outputs
        X, outputs = network.inputs(block.X), intercepts[None]
    return X, weighted_curvatures(loss.scaled, outputs, block.labels, block.weights / total_weight)
