"""Train on several minibatches in one kernel: forward pass, loss, backpropagation and step.

This repeats `Network.forward` and `Network.backward` in compiled code. From Python, a small batch
would spend half its time between calls, and hold the GIL for all that. For each batch:

    forward    A_0 = X - shift,   A_(l+1) = activation(A_l W_l + b_l), with none on the last layer
    loss       D = the gradient of the batch's loss in the last A
    backward   dW_l = A_l' D,   db_l = the sum of D's rows,   D = (D W_l') * activation'(A_l)
    step       Adam or SGD, which also adds the penalty's gradient

A_l has the shape (batch_size, sizes[l]), and W_l the shape (sizes[l], sizes[l + 1]). `parameters`
is flat: every W_l in C order, then every b_l. Subtracting the shift would make sparse rows dense,
so for them A_0 W_0 = X W_0 - shift W_0, and dW_0 = X' D - outer(shift, db_0).
"""

from typing import Annotated, Any

import numpy as np

from .._loss.kernels import run_tiles
from .._utils.jit import (
    ArgumentsOf,
    Indices,
    Kernel,
    Matrix,
    OutMatrix,
    OutVector,
    PointerTo,
    Unsigned,
    Vector,
    allocating_kernel,
    kernel,
)
from .activations import IDENTITY, activate, multiply_by_slope
from .solvers.minibatch import take_step
from .sparse_products import add_product, add_transposed_product


@allocating_kernel
def train_on_batches(
    parameters: OutVector,
    sizes: Indices,
    activation: int,
    fit_intercept: bool,
    batch_size: int,
    X: Matrix,
    data: Vector,
    indices: Unsigned,
    indptr: Unsigned,
    shift: Vector,
    losses_a_row: int,
    run_loss: Annotated[Kernel, PointerTo(run_tiles)],
    loss_arguments: Annotated[tuple[Any, ...], ArgumentsOf(run_tiles, 3)],
    n_steps: int,
    step_arguments: Annotated[tuple[Any, ...], ArgumentsOf(take_step, 3)],
) -> int:
    """Take a step for each batch of the rows, and return `n_steps` with those added.

    The rows are either the dense `X`, which is shifted already, or the CSR matrix of `data`,
    `indices` and `indptr`. The other of the two is empty, and so is `shift` if there is none.
    `losses_a_row` is the number of tags, or 1. The labels and weights are in `loss_arguments`.
    """
    n_rows = max(len(X), len(indptr) - 1)
    last = len(sizes) - 2
    gradient = np.zeros(len(parameters), parameters.dtype)
    layers = _layers(parameters, sizes)
    gradients = _layers(gradient, sizes)
    for start in range(0, n_rows, batch_size):
        stop = min(start + batch_size, n_rows)
        dense = X[start:stop]
        sparse = data, indices, indptr[start : stop + 1]

        values = []  # type: list[np.ndarray]
        for depth in range(last + 1):
            weights, intercepts = layers[depth]
            output = np.empty((stop - start, len(intercepts)), parameters.dtype)
            if depth > 0:
                np.dot(values[-1], weights, output)
            elif len(dense):
                np.dot(dense, weights, output)
            else:
                _fill_with_shift(output, shift, weights)
                add_product(output, *sparse, weights)
            activate(output, intercepts, activation if depth < last else IDENTITY)
            values.append(output)

        delta = values[-1]
        # Each tag is a two-class row of its own. The loss overwrites `delta` with its gradient.
        outputs = delta.reshape(len(delta) * losses_a_row, sizes[-1] // losses_a_row)
        run_loss(outputs, outputs, start * losses_a_row, *loss_arguments)

        for depth in range(last, -1, -1):
            weight_gradient, intercept_gradient = gradients[depth]
            if fit_intercept:
                _sum_rows(intercept_gradient, delta)
            if depth > 0:
                below = values[depth - 1]
                np.dot(below.T, delta, weight_gradient)
                delta = np.dot(delta, layers[depth][0].T, np.empty(below.shape, below.dtype))
                multiply_by_slope(delta, below, activation)
            elif len(dense):
                np.dot(dense.T, delta, weight_gradient)
            else:
                _fill_with_gradient_of_shift(weight_gradient, shift, intercept_gradient)
                add_transposed_product(weight_gradient, *sparse, delta)

        n_steps += 1
        take_step(parameters, gradient, n_steps, *step_arguments)
    return n_steps


@allocating_kernel
def _layers(parameters: OutVector, sizes: Indices) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return views of each layer's weights and intercepts, as `Network.layers` does."""
    layers = []
    weight_at = 0
    intercept_at = len(parameters)
    for size in sizes[1:]:
        intercept_at -= size
    for depth in range(len(sizes) - 1):
        n_in = sizes[depth]
        n_out = sizes[depth + 1]
        weights = parameters[weight_at : weight_at + n_in * n_out].reshape(n_in, n_out)
        layers.append((weights, parameters[intercept_at : intercept_at + n_out]))
        weight_at += n_in * n_out
        intercept_at += n_out
    return layers


@kernel
def _sum_rows(out: OutVector, matrix: Matrix) -> None:
    for j in range(len(out)):
        out[j] = 0
    for i in range(len(matrix)):
        for j in range(len(out)):
            out[j] += matrix[i, j]


@kernel
def _fill_with_shift(out: OutMatrix, shift: Vector, weights: Matrix) -> None:
    """Fill each row of `out` with -shift @ weights."""
    for k in range(out.shape[1]):
        out[0, k] = 0
    for j in range(len(shift)):
        for k in range(out.shape[1]):
            out[0, k] -= shift[j] * weights[j, k]
    for i in range(1, len(out)):
        for k in range(out.shape[1]):
            out[i, k] = out[0, k]


@kernel
def _fill_with_gradient_of_shift(out: OutMatrix, shift: Vector, intercept_gradient: Vector) -> None:
    """Fill `out` with -outer(shift, intercept_gradient), or with zeros if `shift` is empty."""
    for j in range(len(out)):
        factor = -shift[j] if len(shift) else out.dtype.type(0)
        for k in range(out.shape[1]):
            out[j, k] = factor * intercept_gradient[k]
