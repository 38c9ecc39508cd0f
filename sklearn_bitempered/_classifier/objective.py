"""The training objective: the weighted loss, summed over blocks of rows, plus an L2 penalty.

For a network f with weights W, sample weights s_i with the sum S, and the `ScaledLoss` l:

    objective = sum_i s_i l(f(x_i), y_i) / S + penalty / 2 |W|^2,   penalty = alpha / S

The intercepts carry no penalty. The parameters and the gradient are flat vectors of the shape
(n_parameters,), laid out as `Network` says. The gradient comes from backpropagation. Each block is
computed in the network's dtype, and the blocks are added up in float64.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg.blas import daxpy, ddot
from scipy.optimize import minimize_scalar

from .._loss.scaled import ScaledLoss
from .._utils.data.rows import Block, Rows, RowSource, Terms
from .model import Layers, Network

# Caps the factor of `sharpened_mean`, which would be infinite if every row is predicted right.
MAX_SHARPENING = 20


@dataclass(frozen=True, eq=False)
class NetworkLoss:
    """The loss of a network on one block. It holds no data, so it is cheap to send to a worker."""

    network: Network
    scaled: ScaledLoss

    def evaluate(
        self, layers: Layers, block: Block, total_weight: float, gradients: Layers | None = None
    ) -> float:
        """Return the block's share of the mean loss, and fill `gradients` with its gradient."""
        values = self.network.forward(layers, block.X)
        value = self.scaled.evaluate(values[-1], block.labels, block.weights, total_weight)
        if gradients is not None:
            self.network.backward(layers, values, gradients)
        return value

    def mean(self, parameters: np.ndarray, rows: RowSource) -> float:
        """Return the weighted mean loss on `rows`, without the penalty."""
        layers = self.network.layers(parameters.astype(self.network.dtype))
        return rows.total(
            lambda block: (self.evaluate(layers, block, rows.total_weight),), self.network.row_cost
        )[0]

    def sharpened_mean(self, parameters: np.ndarray, rows: Rows) -> float:
        """Return the lowest mean loss that multiplying the outputs by a factor of 1 or more gives.

        A model of noisy labels is underconfident on clean ones. Its plain loss there goes on
        falling as it grows more confident, long after it has begun to learn the noise.
        """
        network = self.network
        layers = network.layers(parameters.astype(network.dtype))
        outputs = rows.by_row(lambda block: network.forward(layers, block.X)[-1], network.row_cost)

        def loss_at(log_factor: float) -> float:
            sharpened = math.exp(log_factor) * outputs
            return self.scaled.evaluate(sharpened, rows.labels, rows.weights, rows.total_weight)

        bounds = 0, math.log(MAX_SHARPENING)
        found = minimize_scalar(loss_at, bounds=bounds, options={"xatol": 0.02})
        return min(loss_at(0), float(found.fun))  # the search never tries the bound itself

    def terms(self, parameters: np.ndarray, total_weight: float, block: Block) -> Terms:
        """Return the block's share of the mean loss and of its gradient, for `RowSource.total`."""
        network = self.network
        gradient = np.zeros(len(parameters), parameters.dtype)
        value = self.evaluate(
            network.layers(parameters), block, total_weight, network.layers(gradient)
        )
        return value, gradient.astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Objective:
    """The mean loss over `rows` plus the L2 term. `penalty` is alpha over the total weight."""

    loss: NetworkLoss
    rows: RowSource
    penalty: float

    def penalty_value(self, parameters: np.ndarray) -> float:
        weights = parameters[: self.loss.network.n_weights]
        return self.penalty / 2 * float(weights @ weights)

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient."""
        network, rows = self.loss.network, self.rows
        terms = partial(
            self.loss.terms, parameters.astype(network.dtype, copy=False), rows.total_weight
        )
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
        curvature[: network.n_weights] += self.penalty
        return curvature**-0.5
