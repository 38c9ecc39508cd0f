"""Undo the shrinkage of a linear fit with alpha="auto", by Platt scaling on leave-one-out scores.

The penalty that ranks the rows best can leave all scores far too small, above all under a bounded
loss, whose gradient fades once a row is right. The model is then underconfident: a rare class gets
too much probability overall, and yet is too seldom predicted.

Platt scaling finds one slope, and a shift for each output, that minimise the log loss of
`slope * f + shifts`. The scores f, of shape (n_rows, n_outputs), must be held-out ones, and come
from leave_one_out.py.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from .._loss.scaled import ScaledLoss
from .._utils.data.blocks import LARGE_SAMPLE
from .._utils.data.rows import Block, Rows, Terms, class_totals, hard_labels, sample_if_large
from .auto_alpha import ALPHA_SAMPLE_ROWS, ROUGH_TOL, AlphaChoice
from .fitted import scores_to_proba, winning_class
from .leave_one_out import change_if_left_out
from .objective import Objective
from .solvers.lbfgs import Descent, Preconditioner

# A large table is sampled down to about this many values and scores.
SAMPLE_VALUES = 2**22
# Any mispredicted row may have a wrong label, and calibrating to those would undo what the loss
# gains. So a fit is rescaled only if the fall in log loss is over this many times the error rate,
# or if rare classes get too much probability (see `_overstatement`). The fall counts relative to
# the loss, which is capped, since among many classes even a sound model's is high.
GAIN_PER_ERROR, MAX_REFERENCE_LOSS = 1.25, 0.5
# A slope or an overstatement below this factor is not worth correcting.
MIN_FACTOR = 1.1


def find_scaling(
    objective: Objective, parameters: np.ndarray, choice: AlphaChoice, *, row_by_row: bool
) -> np.ndarray | None:
    """Return the slope and then the shifts, or None unless the model is clearly underconfident.

    `parameters` minimise the objective. `choice` is how its alpha was chosen, and `row_by_row` is
    as in `change_if_left_out`.
    """
    loss = objective.loss
    # The log loss is infinite at the exact zeros of t2 < 1, so there the nearest loss is used.
    log_loss = replace(loss.scaled, t1=min(1, loss.scaled.t2))
    sample = _sample(objective)
    with sample.parallel():
        outputs = loss.outputs(parameters, sample)
    scores = Rows(outputs, sample.labels, sample.weights, sample.n_classes)
    with sample.parallel(), scores.parallel():
        # A cheap test first. Larger scores help most on the training scores themselves, so if
        # the loss's derivative in the slope promises too little there, go no further.
        value, gradient = _loss_and_gradient(log_loss, scores, _unscaled(scores))
        if not _is_worthwhile(-gradient[0], value, log_loss, scores):
            return None
        outputs += change_if_left_out(objective, parameters, sample, outputs, choice, row_by_row)
        return _fit_scaling(log_loss, scores, choice.unit, loss.network.fit_intercept)


def _sample(objective: Objective) -> Rows:
    """Return the objective's rows, or a sample if they are many, as one matrix in memory."""
    rows = objective.rows
    width = objective.loss.network.row_cost + (0 if rows.is_sparse else rows.n_features)
    size = min(max(SAMPLE_VALUES // width, ALPHA_SAMPLE_ROWS), LARGE_SAMPLE)
    return sample_if_large(rows, size) or Rows(*rows.sample(rows.n_rows), rows.n_classes)


def _fit_scaling(
    loss: ScaledLoss, scores: Rows, unit: float, fit_intercept: bool
) -> np.ndarray | None:
    """Return the scaling with the least loss on the left-out scores, if it is worthwhile."""
    n_rows = scores.total_weight / unit
    # As in Platt's method, a little smoothing keeps the slope finite if no row is mispredicted.
    loss = replace(loss, label_smoothing=max(loss.label_smoothing, 1 / (n_rows + 2)))
    shares = class_totals(scores)[-scores.n_features :] / scores.total_weight
    shares = np.maximum(np.minimum(shares, 1 - shares), loss.label_smoothing)
    # In these units the slope and the shifts have about the same curvature.
    with_shifts = np.concatenate([[1], shares.sum() / shares])

    def along(step_sizes: np.ndarray) -> Preconditioner:
        return lambda gradient: step_sizes * gradient / descent.point.value

    start = _unscaled(scores)
    function = partial(_loss_and_gradient, loss, scores)
    descent = Descent(function, start, along(start), float(np.finfo(scores.dtype).eps))
    plain = descent.point.value
    descent.run(ROUGH_TOL)
    best = descent.point
    if fit_intercept:
        descent.restart(along(with_shifts))
        descent.run(ROUGH_TOL)
        # Shifts change predictions, so each must earn its cost in Akaike's criterion (AIC).
        if descent.point.value + scores.n_features / n_rows < best.value:
            best = descent.point
    is_worthwhile = _is_worthwhile(plain - best.value, plain, loss, scores)
    return best.parameters if is_worthwhile and best.parameters[0] > MIN_FACTOR else None


def _unscaled(scores: Rows) -> np.ndarray:
    """Return a slope of 1, followed by shifts of 0."""
    return np.eye(1, 1 + scores.n_features)[0]


def _is_worthwhile(fall: float, before: float, loss: ScaledLoss, scores: Rows) -> bool:
    """Return whether to rescale, if that lowers the log loss by `fall` from `before`."""
    gain = fall / min(before, MAX_REFERENCE_LOSS * max(1, scores.n_tags))
    if not gain > 0:
        return False
    if scores.has_soft_labels and (scores.labels % 1).any():  # they allow for mistakes already
        return True
    return gain > GAIN_PER_ERROR * _error_rate(scores) or _overstatement(loss, scores) > MIN_FACTOR


def _loss_and_gradient(
    loss: ScaledLoss, scores: Rows, point: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the mean loss and its gradient. `point` holds the slope and then the shifts."""
    slope, shifts = float(point[0]), point[1:].astype(scores.dtype)

    def terms(block: Block) -> Terms:
        outputs = slope * block.X
        outputs += shifts
        value = loss.evaluate(outputs, block.labels, block.weights, scores.total_weight)
        return value, np.vdot(outputs, block.X), np.einsum("ij->j", outputs)

    value, by_slope, by_shifts = scores.total(terms, scores.n_features)
    return value, np.concatenate([[by_slope], by_shifts], dtype=np.float64)


def _error_rate(scores: Rows) -> float:
    """Return the weighted share of the labels, or of the tags' cells, that the scores miss."""
    if scores.n_tags:
        errors = ((scores.X > 0) != scores.labels).mean(axis=1)
    else:
        errors = winning_class(scores.X) != hard_labels(scores.labels)
    return float(scores.weights @ errors / scores.total_weight)


def _overstatement(loss: ScaledLoss, scores: Rows) -> float:
    """Return a class's mean probability over its share of the rows, averaged over the classes."""
    activations = scores.X * loss.output_scale
    proba = scores_to_proba(activations, loss.t2, has_tags=scores.n_tags > 0, log=False)
    given = class_totals(scores)
    return float(np.mean((scores.weights @ proba)[given > 0] / given[given > 0]))
