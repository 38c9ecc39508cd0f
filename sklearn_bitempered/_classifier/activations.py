"""The hidden units' activation functions. Kernels take one by its position in ACTIVATIONS."""

from .._loss.kernels import split_exp
from .._utils.jit import Matrix, OutMatrix, Vector, kernel, use_widest_vectors

ACTIVATIONS = ("relu", "tanh", "logistic", "identity")
RELU, TANH, SIGMOID, IDENTITY = range(len(ACTIVATIONS))


@kernel
def activate(values: OutMatrix, intercepts: Vector, activation: int) -> None:
    """Add the intercepts to `values`, of shape (n_rows, n_units), and apply the activation."""
    use_widest_vectors()
    real = values.dtype.type
    one = real(1)
    for i in range(len(values)):
        for j in range(len(intercepts)):
            values[i, j] += intercepts[j]
    cells = values.reshape(values.size)
    if activation == RELU:
        for i in range(len(cells)):
            cells[i] = real(0) if cells[i] < 0 else cells[i]
    elif activation == TANH:
        for i in range(len(cells)):
            scale, rest = split_exp(real(-2) * abs(cells[i]))
            # tanh|x| = -expm1(-2|x|) / (2 + expm1(-2|x|)), which is accurate near 0.
            expm1 = scale * rest + (scale - one)
            cells[i] = (expm1 if cells[i] < 0 else -expm1) / (real(2) + expm1)
    elif activation == SIGMOID:
        for i in range(len(cells)):
            scale, rest = split_exp(-abs(cells[i]))
            odds = scale * rest + scale
            cells[i] = (odds if cells[i] < 0 else one) / (one + odds)


@kernel
def multiply_by_slope(delta: OutMatrix, values: Matrix, activation: int) -> None:
    """Multiply `delta` by the activation's derivative at the units that gave `values`."""
    use_widest_vectors()
    real = delta.dtype.type
    one = real(1)
    factors = delta.reshape(delta.size)
    cells = values.reshape(values.size)
    if activation == RELU:
        for i in range(len(cells)):
            factors[i] *= real(cells[i] > 0)  # a conditional would compile to a slow masked store
    elif activation == TANH:
        for i in range(len(cells)):
            factors[i] *= one - cells[i] * cells[i]
    elif activation == SIGMOID:
        for i in range(len(cells)):
            factors[i] *= cells[i] * (one - cells[i])
