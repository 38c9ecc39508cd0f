"""The training objective: the weighted loss, summed over blocks of rows, plus the penalties.

For a network f with weights W, sample weights s_i with the sum S, and the `ScaledLoss` l:

    objective  = sum_i s_i l(f(x_i), y_i) / S + penalty / 2 |W|^2 + l1_penalty |W|_1
    penalty    = alpha (1 - l1_ratio) / S
    l1_penalty = alpha l1_ratio / S

In an MLP's first layer, |W|_1 is the sum of each input's Euclidean norm: a group lasso.

The intercepts carry no penalty. The parameters and the gradient are flat vectors of the shape
(n_parameters,), laid out as `Network` says. The gradient comes from backpropagation. Each block is
computed in the network's dtype, and the blocks are added up in float64.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg.blas import daxpy, ddot
from scipy.optimize import minimize_scalar

from .._loss.scaled import ScaledLoss
from .._utils.data.rows import Block, Rows, RowSource, Terms
from .model import Network

# Caps the factor of `sharpened_mean`, which would be infinite if every row is predicted right.
MAX_SHARPENING = 20


@dataclass(frozen=True, eq=False)
class NetworkLoss:
    """The loss of a network on one block. It holds no data, so it is cheap to send to a worker."""

    network: Network
    scaled: ScaledLoss

    def logistic(self) -> Self:
        """Return the plain logistic loss of the same network."""
        return replace(self, scaled=replace(self.scaled, t1=1, t2=1, label_smoothing=0))

    def outputs(self, parameters: np.ndarray, rows: Rows) -> np.ndarray:
        """Return the network's outputs on all `rows`, of shape (n_rows, n_outputs)."""
        network = self.network
        costs = network.row_cost, network.copies_rows
        return rows.by_row(lambda block: network.outputs(parameters, block.X), *costs)

    def mean(self, parameters: np.ndarray, rows: RowSource) -> float:
        """Return the weighted mean loss on `rows`, without the penalty."""

        def terms(block: Block) -> Terms:
            outputs = self.network.outputs(parameters, block.X)
            return (self.scaled.evaluate(outputs, block.labels, block.weights, rows.total_weight),)

        return rows.total(terms, self.network.row_cost)[0]

    def sharpened_mean(self, parameters: np.ndarray, rows: Rows) -> float:
        """Return the lowest mean loss that multiplying the outputs by a factor of 1 or more gives.

        A model of noisy labels is underconfident on clean ones. Its plain loss there goes on
        falling as it grows more confident, long after it has begun to learn the noise.
        """
        outputs = self.outputs(parameters, rows)

        def loss_at(log_factor: float) -> float:
            sharpened = math.exp(log_factor) * outputs
            return self.scaled.evaluate(sharpened, rows.labels, rows.weights, rows.total_weight)

        bounds = 0, math.log(MAX_SHARPENING)
        found = minimize_scalar(loss_at, bounds=bounds, options={"xatol": 0.02})
        return min(loss_at(0), float(found.fun))  # the search never tries the bound itself

    def terms(self, parameters: np.ndarray, total_weight: float, block: Block) -> Terms:
        """Return the block's share of the mean loss and of its gradient, for `RowSource.total`."""
        layers = self.network.layers(parameters)
        gradient = np.zeros(len(parameters), parameters.dtype)
        values = self.network.forward(layers, block.X)
        value = self.scaled.evaluate(values[-1], block.labels, block.weights, total_weight)
        self.network.backward(layers, values, self.network.layers(gradient))
        return value, gradient.astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Objective:
    """The mean loss over `rows` plus the penalties, as in the formula above."""

    loss: NetworkLoss
    rows: RowSource
    penalty: float
    l1_penalty: float = 0.0

    @classmethod
    def of(cls, loss: NetworkLoss, rows: RowSource, strength: float, l1_ratio: float) -> Self:
        """Split `strength`, which is alpha over the total weight, between the two penalties."""
        return cls(loss, rows, strength * (1 - l1_ratio), strength * l1_ratio)

    def l1_value(self, parameters: np.ndarray) -> float:
        if not self.l1_penalty:
            return 0.0
        weights = parameters[: self.loss.network.n_weights]
        norms = self.loss.network.group_norms(weights)
        return self.l1_penalty * float(weights @ (weights / np.where(norms > 0, norms, 1)))

    def penalty_value(self, parameters: np.ndarray) -> float:
        weights = parameters[: self.loss.network.n_weights]
        return self.penalty / 2 * float(weights @ weights) + self.l1_value(parameters)

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient of the smooth part, which is all but the L1 term."""
        network, rows = self.loss.network, self.rows
        point = parameters.astype(network.dtype, copy=False)
        terms = partial(self.loss.terms, point, rows.total_weight)
        value, gradient = rows.total(
            terms, network.row_cost, network.n_parameters, network.copies_rows
        )
        weights = parameters[: network.n_weights]
        gradient = daxpy(weights, gradient, n=len(weights), a=self.penalty)
        return value + self.penalty / 2 * ddot(weights, weights), gradient

    def step_sizes(self, column_scale: np.ndarray) -> np.ndarray:
        """Return each parameter's step scale: 1 / sqrt of a rough estimate of its curvature."""
        network = self.loss.network
        curvature = np.ones(network.n_parameters)
        network.layers(curvature)[0][0][:] = column_scale[:, None] ** 2
        curvature[: network.n_weights] += self.penalty + self.l1_penalty**2
        return curvature**-0.5

    def decay_rates(self, parameters: np.ndarray, resolution: np.ndarray) -> np.ndarray:
        """Return the L2 penalty of each parameter that has the penalties' gradient at this point.

        That is l1_penalty / |w| for the L1 term, as in iteratively reweighted least squares. A
        weight counts as no smaller than its `resolution`, or one at 0 could never leave.
        """
        network = self.loss.network
        rates, weights = np.zeros_like(parameters), slice(network.n_weights)
        rates[weights] = self.penalty
        if self.l1_penalty:
            norms = np.maximum(network.group_norms(parameters[weights]), resolution[weights])
            rates[weights] += self.l1_penalty / norms
        return rates
