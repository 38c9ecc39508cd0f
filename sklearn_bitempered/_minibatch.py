"""Minibatch training by Adam, or by SGD with Nesterov momentum."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ._jit import OutVector, Real, Vector, kernel
from ._network import Network
from ._objective import Objective
from ._rows import BLOCK_VALUES, Block, Rows

MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.999
# Smaller values are set to 0, since decaying moments and weights would otherwise sink into
# denormal numbers, which many processors handle a hundred times more slowly.
NEGLIGIBLE = 1e-25


def new_state(n_parameters: int, dtype: np.dtype, seed: int) -> dict[str, Any]:
    """Return what a run carries between epochs. `partial_fit` pickles it, so it is plain data."""
    velocity, mean_square = np.zeros((2, n_parameters), dtype)
    return {"velocity": velocity, "mean_square": mean_square, "n_steps": 0, "seed": seed}


def run_epoch(
    objective: Objective,
    rows: Rows,
    parameters: np.ndarray,
    state: dict[str, Any],
    *,
    solver: str,
    learning_rate: float,
    step_sizes: np.ndarray,
    batch_size: int,
    mean_weight: float,
) -> float:
    """Pass over shuffled rows once, in place, and return the objective as it was on the way."""
    network = objective.loss.network
    gradient = np.zeros_like(parameters)
    layers, gradients = network.layers(parameters), network.layers(gradient)
    rng = np.random.default_rng([state["seed"], state["n_steps"]])
    loss = objective.loss
    if not rows.is_sparse:  # dense batches come shifted
        loss = replace(loss, network=replace(network, shift=None))
    total = 0.0
    for batch in _batches(rows, network, batch_size, rng):
        batch_weight = mean_weight * len(batch.labels)
        total += batch_weight * loss.evaluate(layers, batch, batch_weight, gradients)
        state["n_steps"] += 1
        shared = parameters, gradient, step_sizes, network.n_weights, objective.penalty
        if solver == "adam":
            n = state["n_steps"]
            rate = learning_rate * (1 - SQUARE_MOMENTUM**n) ** 0.5 / (1 - MOMENTUM**n)
            _adam_step(*shared, rate, state["velocity"], state["mean_square"])
        else:
            _sgd_step(*shared, learning_rate, state["velocity"])
    return total / rows.total_weight + objective.penalty_value(parameters)


def _batches(
    rows: Rows, network: Network, batch_size: int, rng: np.random.Generator
) -> Iterator[Block]:
    """Yield shuffled batches. Several are gathered at a time, which is cheaper for small ones."""
    order = rng.permutation(rows.n_rows)
    chunk_size = batch_size * max(1, min(32, BLOCK_VALUES // 4 // (batch_size * rows.n_features)))
    for chunk_start in range(0, rows.n_rows, chunk_size):
        X, labels, weights = rows.take(order[chunk_start : chunk_start + chunk_size])
        X = network.inputs(X, overwrite=True)
        for start in range(0, len(labels), batch_size):
            batch = slice(start, start + batch_size)
            yield Block(X[batch], labels[batch], weights[batch])


@kernel
def _adam_step(
    parameters: OutVector,
    gradient: Vector,
    step_sizes: Vector,
    n_weights: int,
    penalty: Real,
    rate: Real,
    velocity: OutVector,
    mean_square: OutVector,
) -> None:
    real = parameters.dtype.type
    zero, negligible = real(0), real(NEGLIGIBLE)
    for i in range(len(parameters)):
        value, unit = parameters[i], step_sizes[i]
        slope = (gradient[i] + (penalty if i < n_weights else zero) * value) * unit
        slope = zero if abs(slope) < real(1e-15) else slope  # so that its square is normal
        mean = velocity[i] + real(1 - MOMENTUM) * (slope - velocity[i])
        square = mean_square[i] + real(1 - SQUARE_MOMENTUM) * (slope * slope - mean_square[i])
        value -= rate * unit * mean / (np.sqrt(square) + real(1e-8))
        parameters[i] = zero if abs(value) < negligible * unit else value
        velocity[i] = zero if abs(mean) < negligible else mean
        mean_square[i] = zero if square < negligible else square


@kernel
def _sgd_step(
    parameters: OutVector,
    gradient: Vector,
    step_sizes: Vector,
    n_weights: int,
    penalty: Real,
    rate: Real,
    velocity: OutVector,
) -> None:
    real = parameters.dtype.type
    zero, negligible = real(0), real(NEGLIGIBLE)
    for i in range(len(parameters)):
        value, unit = parameters[i], step_sizes[i]
        slope = (gradient[i] + (penalty if i < n_weights else zero) * value) * unit
        speed = real(MOMENTUM) * velocity[i] + slope
        value -= rate * unit * (real(MOMENTUM) * speed + slope)
        parameters[i] = zero if abs(value) < negligible * unit else value
        velocity[i] = zero if abs(speed) < negligible else speed
