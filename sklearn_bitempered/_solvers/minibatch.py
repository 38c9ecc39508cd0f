"""Steps of Adam, or of SGD with Nesterov momentum."""

from typing import Any

import numpy as np

from .._utils.jit import OutVector, Real, Vector, kernel

# As in MLPClassifier.
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.999
# Smaller values are set to 0, since decaying moments and weights would otherwise sink into
# denormal numbers, which many processors handle a hundred times more slowly.
NEGLIGIBLE = 1e-25


def new_state(n_parameters: int, dtype: np.dtype, seed: int) -> dict[str, Any]:
    """Return what a run carries between epochs. `partial_fit` pickles it, so it is plain data."""
    velocity, mean_square = np.zeros((2, n_parameters), dtype)
    return {"velocity": velocity, "mean_square": mean_square, "n_steps": 0, "seed": seed}


def take_step(
    solver: str,
    state: dict[str, Any],
    parameters: np.ndarray,
    gradient: np.ndarray,
    step_sizes: np.ndarray,
    n_penalised: int,
    penalty: float,
    learning_rate: float,
) -> None:
    """Move `parameters` in place, adding an L2 penalty on the first `n_penalised` of them."""
    state["n_steps"] = n = state["n_steps"] + 1
    shared = parameters, gradient, step_sizes, n_penalised, penalty
    if solver == "adam":
        rate = learning_rate * (1 - SQUARE_MOMENTUM**n) ** 0.5 / (1 - MOMENTUM**n)
        _adam_step(*shared, rate, state["velocity"], state["mean_square"])
    else:
        _sgd_step(*shared, learning_rate, state["velocity"])


@kernel
def _adam_step(
    parameters: OutVector,
    gradient: Vector,
    step_sizes: Vector,
    n_penalised: int,
    penalty: Real,
    rate: Real,
    velocity: OutVector,
    mean_square: OutVector,
) -> None:
    real = parameters.dtype.type
    zero, negligible = real(0), real(NEGLIGIBLE)
    for i in range(len(parameters)):
        value, unit = parameters[i], step_sizes[i]
        slope = (gradient[i] + (penalty if i < n_penalised else zero) * value) * unit
        slope = zero if abs(slope) < real(1e-15) else slope  # so that its square is not denormal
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
    n_penalised: int,
    penalty: Real,
    rate: Real,
    velocity: OutVector,
) -> None:
    real = parameters.dtype.type
    zero, negligible = real(0), real(NEGLIGIBLE)
    for i in range(len(parameters)):
        value, unit = parameters[i], step_sizes[i]
        slope = (gradient[i] + (penalty if i < n_penalised else zero) * value) * unit
        speed = real(MOMENTUM) * velocity[i] + slope
        value -= rate * unit * (real(MOMENTUM) * speed + slope)
        parameters[i] = zero if abs(value) < negligible * unit else value
        velocity[i] = zero if abs(speed) < negligible else speed
