"""What a fitted classifier keeps so that `partial_fit` or a warm start can go on from it.

These are plain dicts at run time, and are pickled with the estimator. So their keys are part of the
stored format, and renaming one needs a migration.
"""

from typing import TypedDict

import numpy as np

from .solvers.minibatch import MinibatchState


class Window(TypedDict):
    """The rows that have come since drift was last tested, as statistics of their columns."""

    n_rows: int
    n_far: np.ndarray  # (n_features,): the cells far from the centre
    centre: np.ndarray  # (n_features,)
    spread: np.ndarray  # (n_features,)


class StreamState(MinibatchState, total=False):
    """Any key may be absent. A model whose `coef_` was assigned before any fit has none."""

    # The fields of `Columns`, each of shape (n_features,).
    centre: np.ndarray
    spread: np.ndarray
    # Whether alpha="auto" has been decided, so that later batches keep the fitted alpha.
    is_alpha_chosen: bool
    # The `Moments.mass` of a linear fit, if it has measured that.
    mass: np.ndarray
    # (n_features + 1, n_outputs): what the rows have added to each precision of online_newton.py.
    curvature: np.ndarray
    origin: np.ndarray  # (n_features,): the running mean that `curvature` is kept about
    # The slope and the shifts, of shape (n_outputs,), by which `fit` rescaled the activations.
    scaling: tuple[float, np.ndarray] | None
    # A mask of shape (n_classes,): the classes that had no weight, and so got a very low intercept.
    is_ruled_out: np.ndarray
    # The solver that the keys of `MinibatchState` belong to. Only `partial_fit` stores those.
    solver: str
    # Drift: the unfinished window, and an array of shape (2, n_features) that counts the
    # consecutive windows, and their rows, in which each column has been off its centre or scale.
    window: Window
    odd_run: np.ndarray
