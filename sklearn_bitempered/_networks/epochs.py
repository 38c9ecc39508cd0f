"""One pass of a minibatch solver over shuffled rows."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.blocks import BLOCK_VALUES
from .._data.rows import Block, Rows
from .._solvers.minibatch import take_step
from .._utils.threads import thread_map
from .model import Network
from .objective import Objective
from .settings import Settings

# Multiply-adds in a batch. BLAS's threads gain little on fewer, and on a busy machine lose much.
THREADED_BATCH = 2**23


def batch_threads(settings: Settings, network: Network) -> AbstractContextManager[Any]:
    """Return a context that limits BLAS to one thread, unless the batches are large."""
    is_large = settings.batch_size * network.n_weights >= THREADED_BATCH
    return nullcontext() if is_large else thread_map()


def run_epoch(
    settings: Settings,
    objective: Objective,
    parameters: np.ndarray,
    state: dict[str, Any],
    *,
    learning_rate: float,
    step_sizes: np.ndarray,
    mean_weight: float,
) -> float:
    """Update `parameters` and `state` in place; return the objective, averaged over the batches."""
    loss, network, rows = objective.loss, objective.loss.network, objective.rows
    assert isinstance(rows, Rows)
    gradient = np.zeros_like(parameters)
    layers, gradients = network.layers(parameters), network.layers(gradient)
    rng = np.random.default_rng([state["seed"], state["n_steps"]])
    if not rows.is_sparse:  # `_batches` has already subtracted the shift from dense rows
        loss = replace(loss, network=replace(network, shift=None))
    total = 0.0
    for batch in _batches(rows, network, settings.batch_size, rng):
        batch_weight = mean_weight * len(batch.labels)
        total += batch_weight * loss.evaluate(layers, batch, batch_weight, gradients)
        take_step(
            settings.solver, state, parameters, gradient, step_sizes, network.n_weights,
            objective.penalty, learning_rate,
        )  # fmt: skip
    return total / rows.total_weight + objective.penalty_value(parameters)


def _batches(
    rows: Rows, network: Network, batch_size: int, rng: np.random.Generator
) -> Iterator[Block]:
    """Yield shuffled batches. Several are gathered at a time, which is cheaper for small ones."""
    order = rng.permutation(rows.n_rows)
    chunk_size = batch_size * max(1, min(32, BLOCK_VALUES // 8 // (batch_size * rows.n_features)))
    for chunk_start in range(0, rows.n_rows, chunk_size):
        X, labels, weights = rows.take(order[chunk_start : chunk_start + chunk_size])
        X = network.inputs(X, overwrite=True)
        for start in range(0, len(labels), batch_size):
            batch = slice(start, start + batch_size)
            yield Block(X[batch], labels[batch], weights[batch])
