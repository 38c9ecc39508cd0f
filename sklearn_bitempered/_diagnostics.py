"""Warnings about fits that succeed, but not as the user would hope."""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._columns import Columns
from ._network import Network
from ._prediction import winning_class
from ._rows import Block, Rows, RowSource, Terms
from ._settings import Settings
from ._training import Problem, Result
from ._validation import name_some


def warn_of_unreachable_columns(settings: Settings, columns: Columns) -> None:
    """Gradient steps suit large columns by `step_scale`, but not those dwarfed by the rest."""
    spread = columns.spread[columns.spread > 0]
    if settings.is_preconditioned or not len(spread):
        return
    if spread.min() < min(0.03, 1e-5 * spread.max()):
        warnings.warn(
            f"The columns' scales run from {spread.min():.2g} to {spread.max():.2g}, so the model "
            "will hardly use the smallest. Scale X, for example with StandardScaler.",
            stacklevel=4,
        )


def warn_unless_converged(settings: Settings, problem: Problem, result: Result) -> None:
    if result.verdict is None:
        trouble = (
            f"stopped at max_iter={settings.max_iter} before it converged. Raise max_iter, tol or "
            "alpha."
        )
    elif result.verdict == "stalled":
        trouble = (
            "stalled before it converged: no step lowers the objective. Scale X, raise alpha, "
            "move the temperatures toward 1, or try solver='adam'."
        )
    elif settings.solver != "lbfgs" and min(result.loss_curve) > 1.2 * problem.loss.at_chance:
        trouble = (
            "did worse than a uniform guess, so its steps are too long. Lower learning_rate_init."
        )
    else:
        return
    warnings.warn(f"The {settings.solver} solver {trouble}", ConvergenceWarning, stacklevel=4)


def warn_of_unpredicted_classes(
    network: Network, parameters: np.ndarray, rows: RowSource, classes: np.ndarray
) -> None:
    count = partial(_count_classes, network, parameters.astype(network.dtype))
    # A sample nearly always shows every class, and spares a pass.
    if isinstance(rows, Rows) and count(rows.take(slice(0, None, rows.n_rows // 500 + 1)))[0].all():
        return
    with rows.parallel():
        predicted, given = rows.total(count, network.row_cost)
    lost = classes[(predicted == 0) & (given > 0)]
    if len(lost):
        warnings.warn(
            f"The model never predicts the classes {name_some(lost)} on its training rows; a rare "
            "class can pass for noise. Try class_weight='balanced', temperatures nearer 1, a lower "
            "alpha, or scaling X.",
            stacklevel=4,
        )


def _count_classes(network: Network, parameters: np.ndarray, block: Block) -> Terms:
    scores = network.forward(network.layers(parameters), block.X)[-1]
    count = partial(np.bincount, weights=block.weights, minlength=max(2, scores.shape[1]))
    return count(winning_class(scores)), count(block.labels)
