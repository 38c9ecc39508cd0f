"""Undo the shrinkage of a linear fit with alpha="auto", by Platt scaling on leave-one-out scores.

The penalty that ranks the rows best can leave all scores far too small, above all under a bounded
loss, whose gradient fades once a row is right. The model is then underconfident: a rare class gets
too much probability overall, and yet is too seldom predicted.

Platt scaling finds one slope, and a shift for each output, that minimise the log loss of
`slope * f + shifts`. The scores f, of shape (n_rows, n_outputs), must be held-out ones. They come
from approximate leave-one-out cross-validation, which is one Newton step from the full fit:

    f_left_out = f + q g / (1 - c q),   q = z' inv(H) z

Here z is the row with a 1 for the intercept, g and c are the gradient and the curvature of its term
of the objective in f, and H is the shared Hessian of `preconditioners`. c q is the row's leverage.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from .._loss.scaled import ScaledLoss
from .._utils.data.blocks import LARGE_SAMPLE, row_fingerprints
from .._utils.data.rows import (
    Block,
    Rows,
    Terms,
    class_totals,
    hard_labels,
    sample_if_large,
    weight_of_a_row,
)
from .auto_alpha import ALPHA_SAMPLE_ROWS
from .fitted import scores_to_proba, winning_class
from .objective import Objective
from .preconditioners import measure_moments, weighted_curvature

# A large table is sampled down to about this many values and scores.
SAMPLE_VALUES = 2**22
# Any mispredicted row may have a wrong label, and calibrating to those would undo what the loss
# gains. So a fit is rescaled only if the relative fall in log loss is over this many times the
# error rate, or if rare classes get too much probability (see `_overstatement`).
GAIN_PER_ERROR = 1.25
# A slope or an overstatement below this factor is not worth correcting.
MIN_FACTOR = 1.1
# A row that alone determines a weight has a leverage of 1, which would divide by 0.
MAX_LEVERAGE = 0.95


class Scaling(NamedTuple):
    """Maps scores to `slope * scores + shifts`, at which their mean log loss is `loss`."""

    slope: float
    shifts: np.ndarray  # (n_outputs,)
    loss: float


def find_scaling(objective: Objective, parameters: np.ndarray, scale: np.ndarray) -> Scaling | None:
    """Return how to rescale a linear model's outputs, or None unless it is clearly underconfident.

    `parameters` minimise the objective. `scale`, of shape (n_features,), is each column's size.
    """
    network, scaled = objective.loss.network, objective.loss.scaled
    # The log loss is infinite at the exact zeros of t2 < 1, so there the nearest loss is used.
    log_loss = replace(scaled, t1=min(1, scaled.t2))
    sample = _sample(objective)
    layers = network.layers(parameters.astype(network.dtype))
    with sample.parallel():
        outputs = sample.by_row(lambda block: network.forward(layers, block.X)[-1])
    scores = Rows(outputs, sample.labels, sample.weights, sample.n_classes)
    # A cheap test first. Larger scores help most on the training scores themselves, so if the
    # loss's derivative in the slope promises too little there, skip the leave-one-out step.
    with scores.parallel():
        value, gradient = _loss_and_gradient(log_loss, scores, 1, np.zeros(scores.n_features))
        if not _is_worthwhile(-gradient[0] / value, log_loss, scores):
            return None
    with sample.parallel():
        outputs += _change_if_left_out(objective, parameters, sample, outputs, scale)
    with scores.parallel():
        return _fit_scaling(log_loss, scores, network.fit_intercept)


def _sample(objective: Objective) -> Rows:
    """Return the objective's rows, or a sample if they are many, as one matrix in memory."""
    rows = objective.rows
    width = objective.loss.network.row_cost + (0 if rows.is_sparse else rows.n_features)
    size = int(np.clip(SAMPLE_VALUES // width, ALPHA_SAMPLE_ROWS, LARGE_SAMPLE))
    return sample_if_large(rows, size) or Rows(*rows.sample(rows.n_rows), rows.n_classes)


def _change_if_left_out(
    objective: Objective,
    parameters: np.ndarray,
    sample: Rows,
    outputs: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    """Return how a Newton step that removes a row moves its `outputs`, of (n_rows, n_outputs).

    A row's copies leave with it, so that a weight of 2 still equals a repeated row.
    """
    loss, network = objective.loss, objective.loss.network
    total_weight = objective.rows.total_weight
    gradients = outputs.copy()
    loss.scaled.evaluate(gradients, sample.labels, sample.weights, total_weight)
    add_copies = _sum_over_copies(sample, scale)
    moments = measure_moments(loss, sample, parameters)
    is_full = moments.covariance.ndim == 2
    leverage_of = moments.leverage(objective.penalty)
    width = sample.n_features if is_full else 0  # sparse rows turn dense in a full matrix
    leverage = sample.by_row(lambda block: leverage_of(network.inputs(block.X)), width)
    leverage += network.fit_intercept
    # So far `leverage` is mass * q. Dividing by 1 - c q takes the row itself out of the Hessian
    # (Sherman-Morrison). A diagonal Hessian already overstates q, and gets no such correction.
    if is_full:
        point = parameters.astype(network.dtype)
        own = sample.by_row(lambda block: weighted_curvature(loss, point, total_weight, block)[1])
        shares = add_copies(own.sum(axis=1, keepdims=True)) / moments.mass.sum()
        leverage /= 1 - np.minimum(shares * leverage, MAX_LEVERAGE)
    return leverage / moments.mass * add_copies(gradients)


def _sum_over_copies(sample: Rows, scale: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that gives each row the sum of some values over all rows equal to it."""
    keys = row_fingerprints(sample.X, scale)
    keys = (keys - keys.mean()).astype(np.float32)  # equal rows may differ in the last digits
    groups = np.unique(keys, return_inverse=True)[1]
    by_group = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return lambda values: (by_group @ values)[groups]


def _fit_scaling(loss: ScaledLoss, scores: Rows, fit_intercept: bool) -> Scaling | None:
    """Return the scaling with the least loss on the left-out scores, if it is worthwhile."""
    n_rows = scores.total_weight / weight_of_a_row(scores.total_weight, scores.n_rows)
    # As in Platt's method, a little smoothing keeps the slope finite if no row is mispredicted.
    loss = replace(loss, label_smoothing=max(loss.label_smoothing, 1 / (n_rows + 2)))
    no_shifts = np.zeros(scores.n_features)
    plain = Scaling(1, no_shifts, _loss_and_gradient(loss, scores, 1, no_shifts)[0])
    best = _minimise(loss, scores, plain, with_shifts=False)
    if fit_intercept:
        shifted = _minimise(loss, scores, best, with_shifts=True)
        # Shifts change predictions, so each must earn its cost in Akaike's criterion (AIC).
        if shifted.loss + len(no_shifts) / n_rows < best.loss:
            best = shifted
    gain = 1 - best.loss / plain.loss
    return best if best.slope > MIN_FACTOR and _is_worthwhile(gain, loss, scores) else None


def _is_worthwhile(gain: float, loss: ScaledLoss, scores: Rows) -> bool:
    """Return whether to rescale, given `gain`, the relative fall in the log loss."""
    if not gain > 0:
        return False
    return gain > GAIN_PER_ERROR * _error_rate(scores) or _overstatement(loss, scores) > MIN_FACTOR


def _minimise(loss: ScaledLoss, scores: Rows, start: Scaling, *, with_shifts: bool) -> Scaling:
    """Fit the slope from `start`, and the shifts too if `with_shifts`. `scores.X` holds f."""
    # In these units all variables have about the same curvature, which saves most of the steps.
    shares = class_totals(scores)[-scores.n_features :] / scores.total_weight
    shares = np.maximum(np.minimum(shares, 1 - shares), loss.label_smoothing)
    units = np.r_[1, np.sqrt(shares.sum() / shares) if with_shifts else []]

    def split(point: np.ndarray) -> tuple[float, np.ndarray]:
        return point[0], (units * point)[1:] if with_shifts else start.shifts

    def function(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _loss_and_gradient(loss, scores, *split(point))
        # The logarithm makes the tolerance relative.
        return np.log(value), units * gradient[: len(point)] / value

    first = np.r_[start.slope, start.shifts if with_shifts else []] / units
    found = minimize(function, first, jac=True, method="L-BFGS-B", options={"gtol": 2e-3})
    return Scaling(*split(found.x), np.exp(found.fun))


def _loss_and_gradient(loss: ScaledLoss, scores: Rows, slope: float, shifts: np.ndarray) -> Terms:
    """Return the mean loss, and its gradient in the slope and then the shifts."""

    def terms(block: Block) -> Terms:
        outputs = float(slope) * block.X
        outputs += shifts.astype(outputs.dtype)
        value = loss.evaluate(outputs, block.labels, block.weights, scores.total_weight)
        by_slope = np.einsum("ij,ij->", outputs, block.X)
        return value, np.r_[by_slope, np.einsum("ij->j", outputs)].astype(np.float64)

    return scores.total(terms, scores.n_features)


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
    proba = np.exp(scores_to_proba(activations, loss.t2, has_tags=scores.n_tags > 0, log=True))
    given = class_totals(scores)
    return float(np.mean((scores.weights @ proba)[given > 0] / given[given > 0]))
