"""Warnings about fits that succeed, but not as the user would hope."""

from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.data.rows import Block, Terms, hard_labels, sum_by_class
from .._utils.validation.labels import name_some
from .._utils.warning_classes import ColumnScaleWarning, UnpredictedClassWarning
from .columns import Columns
from .fitted import winning_class
from .model import Network
from .settings import Settings
from .solvers.stopping import Result
from .training import Problem

# A column with a spread below SMALL_SPREAD needs a large weight, which the penalty forbids and a
# minibatch solver hardly reaches. Columns of rare words are that small too, so the warning also
# needs the spread to be below SPREAD_RATIO times the largest column's.
SMALL_SPREAD, SPREAD_RATIO = 0.03, 1e-5
# Smoothing and the penalty can leave a sound fit a little above the loss of a uniform guess.
WORSE_THAN_CHANCE = 1.2


def diagnose(
    settings: Settings, problem: Problem, result: Result, classes: np.ndarray, columns: Columns
) -> tuple[Warning, ...]:
    found = (
        _unreachable_columns(settings, columns),
        _unconverged(settings, problem, result),
        _unpredicted_classes(problem, result.parameters, classes),
    )
    return tuple(filter(None, found))


def _unreachable_columns(settings: Settings, columns: Columns) -> Warning | None:
    # Rounding can leave a constant column of a sparse matrix with a tiny spread.
    spread = columns.spread[columns.spread > SPREAD_RATIO * np.abs(columns.centre).clip(max=1)]
    is_scale_free = settings.is_preconditioned and settings.alpha == 0
    if is_scale_free or not len(spread):
        return None
    if spread.min() >= min(SMALL_SPREAD, SPREAD_RATIO * spread.max()):
        return None
    return ColumnScaleWarning(
        f"The columns' scales run from {spread.min():.2g} to {spread.max():.2g}, so the model "
        "will hardly use the smallest. Scale X, for example with StandardScaler."
    )


def _unconverged(settings: Settings, problem: Problem, result: Result) -> Warning | None:
    worse_than_chance = WORSE_THAN_CHANCE * problem.loss.scaled.at_chance
    if result.status is None:
        trouble = (
            f"stopped at max_iter={settings.max_iter} before it converged. Raise max_iter, tol or "
            "alpha."
        )
    elif result.status == "stalled":
        trouble = (
            "stalled before it converged: no step lowers the objective. Scale X, raise alpha, "
            "move the temperatures toward 1, or try solver='adam'."
        )
    elif settings.solver != "lbfgs" and min(result.loss_curve) > worse_than_chance:
        trouble = (
            "did worse than a uniform guess, so its steps are too long. Lower learning_rate_init."
        )
    else:
        return None
    return ConvergenceWarning(f"The {settings.solver} solver {trouble}")


def _unpredicted_classes(
    problem: Problem, parameters: np.ndarray, classes: np.ndarray
) -> Warning | None:
    network, rows = problem.loss.network, problem.rows
    count = partial(_count_classes, network, parameters.astype(network.dtype))
    with rows.parallel():
        predicted, given = rows.total(count, network.row_cost, 0, network.copies_rows)
    lost = classes[(predicted == 0) & (given > 0)]
    if not len(lost):
        return None
    return UnpredictedClassWarning(
        f"The model never predicts the {'tags' if rows.n_tags else 'classes'} {name_some(lost)} on "
        "its training rows; a rare class can pass for noise. Try class_weight='balanced', "
        "temperatures nearer 1, a lower alpha, or scaling X."
    )


def _count_classes(network: Network, parameters: np.ndarray, block: Block) -> Terms:
    scores = network.outputs(parameters, block.X)
    predicted = scores > 0 if block.labels.dtype == bool else winning_class(scores)
    count = partial(sum_by_class, weights=block.weights, n_classes=max(2, scores.shape[1]))
    return count(predicted), count(hard_labels(block.labels))
