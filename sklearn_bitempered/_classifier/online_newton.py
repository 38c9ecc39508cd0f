"""A linear model's stream: a Newton step for each row, with a diagonal Hessian and no step size.

Each weight keeps a precision P: alpha, plus the curvature that earlier rows have given it. So a
weight moves by less the more is known about it, whatever its column's scale. For one output, with
the loss's gradient g and the row's centred cells z, where the intercept has z = 1:

    h        = |g| / 2
    leverage = sum(z^2 / P)
    w       -= g z / P / (1 + h leverage)
    P       += h z^2 / (1 + h leverage)

If the model is right, the mean of h is the logistic loss's curvature p (1 - p). Unlike that, h
bounds the step for a confident mistake, and is small on a row that a bounded loss ignores.

Dense rows are centred at a running mean, in which each row counts by its h, unless its leverage is
high. Sparse rows are not, so that a row touches only its filled cells' weights.
"""

import math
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
    Real,
    Unsigned,
    Vector,
    allocating_kernel,
)

# A row of a higher leverage has cells in units that the precisions do not know yet. Its step would
# be a wild guess, so it is shortened further. The precisions must catch up, so for them the
# leverage counts only up to this.
MAX_LEVERAGE = 100
# One row multiplies a precision by at most this, so that a stray cell does not freeze its column.
MAX_GROWTH = 30


@allocating_kernel
def learn_rows(
    weights: OutMatrix,
    intercepts: OutVector,
    curvature: OutMatrix,
    origin: OutVector,
    alpha: Real,
    intercept_alpha: Real,
    row_weight: Real,
    output_scale: Real,
    order: Indices,
    X: Matrix,
    data: Vector,
    indices: Unsigned,
    indptr: Unsigned,
    losses_a_row: int,
    run_loss: Annotated[Kernel, PointerTo(run_tiles)],
    loss_arguments: Annotated[tuple[Any, ...], ArgumentsOf(run_tiles, 3)],
) -> None:
    """Update the first four arguments in place, with each row in `order`.

    `weights`, of shape (n_features, n_outputs), act on the rows themselves and include the
    `output_scale`. `curvature` is P less alpha, with the intercepts' as one more row. An infinite
    `intercept_alpha` means no intercepts and no centring. `row_weight` is the mean sample weight.
    The rows and the loss are as in `train_on_batches`.
    """
    n_features, n_outputs = weights.shape
    real = weights.dtype.type
    is_dense = len(X) > 0
    is_centred = is_dense and math.isfinite(intercept_alpha)
    all_columns = np.arange(n_features if is_dense else 0).astype(np.uint32)
    steps = np.empty(n_outputs, weights.dtype)
    gains = np.empty(n_outputs, weights.dtype)
    leverage = np.empty(n_outputs, weights.dtype)
    outputs = steps.reshape(losses_a_row, n_outputs // losses_a_row)
    mass = curvature[n_features]
    for i in order:
        cells = X[i] if is_dense else data[indptr[i] : indptr[i + 1]]
        columns = all_columns if is_dense else indices[indptr[i] : indptr[i + 1]]

        for k in range(n_outputs):
            steps[k] = intercepts[k]
            leverage[k] = real(1) / (intercept_alpha + mass[k])
        for at, j in enumerate(columns):
            shift = origin[j] if is_centred else real(0)
            square = (cells[at] - shift) ** 2
            # The curvature is kept about the origin, so an uncentred cell has this much more.
            offset = (origin[j] - shift) ** 2
            for k in range(n_outputs):
                steps[k] += cells[at] * weights[j, k]
                leverage[k] += square / (alpha + curvature[j, k] + offset * mass[k])
        overflows = not math.isfinite(steps.sum() + leverage.sum())
        for k in range(n_outputs):
            steps[k] = 0 if overflows else steps[k] / output_scale
        run_loss(outputs, outputs, i * losses_a_row, *loss_arguments)  # leaves g in `steps`
        if overflows:  # a bounded loss would ignore such a row
            continue

        trusted = real(0)
        for k in range(n_outputs):
            gains[k] = abs(steps[k]) / real(2)
            excess = max(1, leverage[k] * row_weight / MAX_LEVERAGE)
            damping = real(1 / ((1 + gains[k] * leverage[k]) * excess * excess))
            trusted += gains[k] * damping
            gains[k] /= 1 + gains[k] * min(leverage[k], MAX_LEVERAGE / row_weight)
            steps[k] *= damping * output_scale
            intercepts[k] -= steps[k] / (intercept_alpha + mass[k])
        share = trusted / (trusted + intercept_alpha + mass.sum()) if is_centred else real(0)
        for at, j in enumerate(columns):
            shift = origin[j] if is_centred else real(0)
            z = cells[at] - shift
            offset = (origin[j] - shift) ** 2
            for k in range(n_outputs):
                precision = alpha + curvature[j, k] + offset * mass[k]
                change = steps[k] * z / precision
                weights[j, k] -= change
                intercepts[k] += shift * change
                curvature[j, k] += min(gains[k] * z * z, real(MAX_GROWTH) * precision)
            origin[j] += share * z
        for k in range(n_outputs):
            mass[k] += gains[k]
