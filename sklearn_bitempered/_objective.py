"""The training objective: the weighted loss, summed over blocks of rows, plus the penalty.

    [K^(1 - t1) sum_i s_i L(K^(t2 - 1) f(x_i), y_i) + alpha / 2 |W|^2] / sum_i s_i

The powers of K, the number of classes, make the gradient at f = 0 the logistic one at any
temperatures, so that one `alpha` and one step size suit them all.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from . import _kernels
from ._network import Layers, Network
from ._rows import Block, RowSource, Terms


@dataclass(frozen=True, eq=False)
class NetworkLoss:
    """The loss of a network on one block. It holds no data, so it is cheap to send to a worker."""

    network: Network
    t1: float
    t2: float
    label_smoothing: float

    @cached_property
    def n_classes(self) -> int:
        return max(2, self.network.sizes[-1])

    @cached_property
    def output_scale(self) -> float:
        return self.n_classes ** (self.t2 - 1)

    @property
    def at_chance(self) -> float:
        """The loss of any row, without smoothing, when all outputs are 0."""
        scores, label = np.zeros((1, self.n_classes), self.network.dtype), np.zeros(1, np.intp)
        loss = _kernels.loss_and_gradient(
            scores, label, self.t1, self.t2, 0.0, scores[0], scores.copy()
        )
        return self.n_classes ** (1 - self.t1) * float(loss[0])

    def evaluate(
        self, layers: Layers, block: Block, total_weight: float, gradients: Layers | None = None
    ) -> float:
        """Return the block's share of the mean loss, and fill `gradients` with its gradient."""
        values = self.network.forward(layers, block.X)
        shares = block.weights * (self.n_classes ** (1 - self.t1) / total_weight)
        losses = _kernels.loss_and_gradient(
            values[-1], block.labels, self.t1, self.t2, self.label_smoothing,
            gradient_scale=(shares * self.output_scale).astype(self.network.dtype),
            gradient=values[-1],
            activation_scale=self.output_scale,
        )  # fmt: skip
        if gradients is not None:
            self.network.backward(layers, values, gradients)
        return float(shares @ losses)

    def mean(self, parameters: np.ndarray, rows: RowSource) -> float:
        layers = self.network.layers(parameters.astype(self.network.dtype))
        return rows.total(
            lambda block: (self.evaluate(layers, block, rows.total_weight),), self.network.row_cost
        )[0]

    def terms(self, parameters: np.ndarray, total_weight: float, block: Block) -> Terms:
        network, gradient = self.network, np.zeros_like(parameters)
        value = self.evaluate(
            network.layers(parameters), block, total_weight, network.layers(gradient)
        )
        return value, gradient.astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Objective:
    """`penalty` is alpha over the sum of the weights."""

    loss: NetworkLoss
    rows: RowSource
    penalty: float

    def penalty_value(self, parameters: np.ndarray) -> float:
        weights = parameters[: self.loss.network.n_weights]
        return self.penalty / 2 * float(weights @ weights)

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient."""
        network, rows = self.loss.network, self.rows
        terms = partial(self.loss.terms, parameters.astype(network.dtype), rows.total_weight)
        value, gradient = rows.total(terms, network.row_cost, network.n_parameters)
        gradient[: network.n_weights] += self.penalty * parameters[: network.n_weights]
        return value + self.penalty_value(parameters), gradient

    def step_sizes(self, column_scale: np.ndarray) -> np.ndarray:
        """Return each parameter's natural unit: one over the root of its rough curvature."""
        network = self.loss.network
        curvature = np.ones(network.n_parameters)
        network.layers(curvature)[0][0][:] = column_scale[:, None] ** 2
        curvature[: network.n_weights] += self.penalty
        return curvature**-0.5
