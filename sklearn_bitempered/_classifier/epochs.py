"""One pass of a minibatch solver over shuffled rows."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._loss.kernels import run_tiles
from .._utils.data.blocks import BLOCK_VALUES
from .._utils.data.rows import Rows
from .._utils.jit import pointer_to
from .._utils.threads import Map, thread_map
from .activations import ACTIVATIONS
from .batches import train_on_batches
from .model import Network
from .objective import Objective
from .settings import Settings
from .solvers.minibatch import MinibatchState
from .sparse_products import csr_arrays

# Multiply-adds in a batch. BLAS's threads gain little on fewer, and on a busy machine lose much.
THREADED_BATCH = 2**23
# Multiply-adds in an epoch. The kernel uses SciPy's BLAS, and the code between epochs uses NumPy's.
# After each switch, the idle one's threads spin for longer than a shorter epoch takes.
THREADED_EPOCH = 2**29


def batch_threads(settings: Settings, network: Network, n_rows: int) -> AbstractContextManager[Map]:
    """Return a context that yields a `map` on BLAS's threads, unless large batches need those."""
    is_large = settings.batch_size * network.n_weights >= THREADED_BATCH
    is_long = n_rows * network.n_weights >= THREADED_EPOCH
    return nullcontext(map) if is_large and is_long else thread_map()


def run_epoch(
    settings: Settings,
    objective: Objective,
    parameters: np.ndarray,
    state: MinibatchState,
    *,
    learning_rate: float,
    step_sizes: np.ndarray,
    decay_rates: np.ndarray,
    mean_weight: float,
) -> float:
    """Update `parameters` and `state` in place; return the objective, averaged over the batches."""
    network, rows = objective.loss.network, objective.rows
    assert isinstance(rows, Rows)
    dtype = network.dtype
    batch_size = min(settings.batch_size, rows.n_rows)
    architecture = np.array(network.sizes, np.intp), ACTIVATIONS.index(network.activation)
    step_arguments = (
        settings.solver == "adam", learning_rate, step_sizes, decay_rates,
        state["velocity"], state["mean_square"],
    )  # fmt: skip
    order = np.random.default_rng([state["seed"], state["n_steps"]]).permutation(rows.n_rows)
    # Rows are gathered and passed to the kernel in chunks of up to 32 batches.
    chunk_size = batch_size * max(1, min(32, BLOCK_VALUES // 2 // (batch_size * rows.n_features)))
    # Dense rows are shifted as they are gathered, and sparse ones within the kernel.
    shift = network.shift if rows.is_sparse and network.shift is not None else np.empty(0, dtype)
    total = 0.0
    for start in range(0, rows.n_rows, chunk_size):
        X, labels, weights = rows.take(order[start : start + chunk_size])
        n_rows = len(labels)
        # The last batch may be short. Each gives an estimate of the mean over all rows.
        sizes = np.minimum(batch_size, n_rows - np.arange(n_rows) // batch_size * batch_size)
        batch_weights = mean_weight * sizes
        losses, shares = objective.loss.scaled.row_losses(labels, weights, batch_weights, dtype)
        state["n_steps"] = train_on_batches(
            parameters, *architecture, network.fit_intercept, batch_size, *kernel_rows(network, X),
            shift, max(1, rows.n_tags), pointer_to(run_tiles, dtype), losses.arguments,
            state["n_steps"], step_arguments,
        )  # fmt: skip
        total += batch_weights @ (shares * losses.collect()).reshape(n_rows, -1).sum(axis=1)
    return float(total) / rows.total_weight + objective.penalty_value(parameters)


def kernel_rows(network: Network, X: Any) -> tuple[np.ndarray, ...]:
    """Return dense rows, and the arrays of sparse rows. Those not in use are empty.

    A dense X is overwritten if the network has a shift.
    """
    X = network.inputs(X, overwrite=True)
    nothing = np.empty(0, network.dtype)
    if not issparse(X):
        return np.require(X, requirements=("C", "A")), nothing, *np.empty((2, 0), np.uint32)
    return nothing.reshape(0, 0), *csr_arrays(X)
