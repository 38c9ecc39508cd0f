"""Steps of Adam, or of SGD with Nesterov momentum."""

from typing import TypedDict

import numpy as np

from ..._utils.jit import OutVector, Vector, kernel, use_widest_vectors

# As in MLPClassifier.
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.999
# Smaller values are set to 0, since decaying moments and weights would otherwise sink into
# denormal numbers, which many processors handle a hundred times more slowly.
FLUSH_TO_ZERO = 1e-25


class MinibatchState(TypedDict, total=False):
    """What a run carries between epochs. `partial_fit` pickles it, so it is plain data."""

    velocity: np.ndarray  # (n_parameters,): Adam's first moment, or SGD's momentum
    mean_square: np.ndarray  # (n_parameters,): Adam's second moment
    n_steps: int
    seed: int  # together with `n_steps`, it decides each epoch's order of the rows


def new_state(n_parameters: int, dtype: np.dtype, seed: int) -> MinibatchState:
    velocity, mean_square = np.zeros((2, n_parameters), dtype)
    return {"velocity": velocity, "mean_square": mean_square, "n_steps": 0, "seed": seed}


@kernel
def take_step(
    parameters: OutVector,
    gradient: Vector,
    number: int,
    is_adam: bool,
    learning_rate: float,
    step_sizes: Vector,
    decay_rates: Vector,
    velocity: OutVector,
    mean_square: OutVector,
) -> None:
    """Take the step `number`, from 1, with `decay_rates` as each parameter's L2 penalty."""
    use_widest_vectors()
    real = parameters.dtype.type
    zero = real(0)
    negligible = real(FLUSH_TO_ZERO)
    bias_correction = (1 - SQUARE_MOMENTUM**number) ** 0.5 / (1 - MOMENTUM**number)
    rate = real(learning_rate * bias_correction if is_adam else learning_rate)
    for i in range(len(parameters)):
        unit = step_sizes[i]
        slope = (gradient[i] + decay_rates[i] * parameters[i]) * unit
        if is_adam:
            slope = zero if abs(slope) < real(1e-15) else slope  # or its square would be denormal
            speed = velocity[i] + real(1 - MOMENTUM) * (slope - velocity[i])
            square = mean_square[i] + real(1 - SQUARE_MOMENTUM) * (slope * slope - mean_square[i])
            mean_square[i] = zero if square < negligible else square
            direction = speed / (np.sqrt(square) + real(1e-8))
        else:
            speed = real(MOMENTUM) * velocity[i] + slope
            direction = real(MOMENTUM) * speed + slope
        value = parameters[i] - rate * unit * direction
        parameters[i] = zero if abs(value) < negligible * unit else value
        velocity[i] = zero if abs(speed) < negligible else speed
