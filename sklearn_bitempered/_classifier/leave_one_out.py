"""Approximate leave-one-out cross-validation: the scores that a row would get without itself.

They are one Newton step from those of the full fit, f, of shape (n_rows, n_outputs):

    f_left_out = f + q g / (1 - c q),   q = z' inv(H) z

Here z is the row with a 1 for the intercept, g and c are the gradient and the curvature of its term
of the objective in f, and H is the shared Hessian of moments.py. c q is the row's leverage, and
q / (1 - c q) is called its sensitivity below. In a large or wide table, each row's own q costs much
and changes little, so they all get the mean one, as in generalised cross-validation.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from .._utils.data.fingerprints import row_fingerprints
from .._utils.data.rows import Block, Rows, Terms, class_totals
from .auto_alpha import AlphaChoice
from .curvature import weighted_curvatures
from .fitted import as_matrix
from .model import Network, transposed_product
from .moments import InverseHessian, measure_moments
from .objective import Objective

# A row that alone determines a weight has a leverage of 1, which would divide by 0.
MAX_LEVERAGE = 0.95


def change_if_left_out(
    objective: Objective,
    parameters: np.ndarray,
    sample: Rows,
    outputs: np.ndarray,
    choice: AlphaChoice,
    row_by_row: bool,
) -> np.ndarray:
    """Return f_left_out - f for a `sample` of the objective's rows, whose `outputs` are f.

    A row's copies leave with it, so that a weight of 2 still equals a repeated row. `row_by_row`
    gives each row its own q, which needs a whole covariance.
    """
    loss, network = objective.loss, objective.loss.network
    total_weight = objective.rows.total_weight
    add_copies = _sum_over_copies(sample, choice.copies_scale)
    gradients = outputs.copy()
    loss.scaled.evaluate(gradients, sample.labels, sample.weights, total_weight)
    own = weighted_curvatures(loss.scaled, outputs, sample.labels, sample.weights / total_weight)
    mass = own.sum(axis=0) * (total_weight / sample.total_weight)
    if row_by_row:
        moments = measure_moments(loss, sample, parameters, np.arange(sample.n_features))
        hessian = moments.inverse_hessian(objective.penalty)
        forms = sample.by_row(
            lambda block: hessian.leverage(network.inputs(block.X)), sample.n_features
        )
        forms += network.fit_intercept  # mass * q
        leverage = add_copies(own.sum(axis=1, keepdims=True)) / mass.sum() * forms
        sensitivity = forms / mass / (1 - np.minimum(leverage, MAX_LEVERAGE))
    elif choice.moments.is_diagonal:
        # A diagonal Hessian overstates q, by about as much as the leverage would add.
        moments = measure_moments(loss, sample, parameters, np.arange(0))
        hessian = moments.inverse_hessian(objective.penalty)
        sensitivity = _mean_q(hessian, network)
    else:
        # The model can bend to any one row, so to the others a row adds a curvature of only
        # c / (1 + c q). The mean q at that lower mass stands for the sensitivity.
        hessian = choice.moments._replace(mass=mass).inverse_hessian(objective.penalty)
        lowered = own / (1 + add_copies(own) * _mean_q(hessian, network))
        mass = mass * lowered.sum(axis=0) / own.sum(axis=0)
        hessian = choice.moments._replace(mass=mass).inverse_hessian(objective.penalty)
        sensitivity = _mean_q(hessian, network)
    if sample.n_classes > 2:
        sensitivity *= _share_within_classes(hessian, network, sample, choice.unit)
    return sensitivity * add_copies(gradients)


def _mean_q(hessian: InverseHessian, network: Network) -> np.ndarray:
    return (hessian.n_determined() + network.fit_intercept) / hessian.mass


def _share_within_classes(
    hessian: InverseHessian, network: Network, sample: Rows, unit: float
) -> float:
    """Return the share of the mean q that is left if each row is measured from its class's mean.

    Among many classes, an output's curvature comes mostly from the rows of its own class. Those
    hold it firmly along their mean, which the shared Hessian does not know.
    """
    totals = class_totals(sample)
    factors = 1 / np.sqrt(sample.total_weight * np.where(totals > 0, totals, np.inf))
    terms = partial(_class_sums, network, factors)
    (means,) = sample.total(terms, network.row_cost, network.n_parameters, network.copies_rows)
    between = means @ hessian.preconditioner()(means) / _mean_q(hessian, network)[0]
    # A class's mean includes the row itself, and so lies closer to it than the others' mean does.
    own_part = np.count_nonzero(totals) * unit / sample.total_weight
    return float(np.clip((1 - between) / (1 - own_part) ** 2, 0, 1)) if own_part < 1 else 1.0


def _class_sums(network: Network, factors: np.ndarray, block: Block) -> Terms:
    """Return each class's weighted sum of z, times its factor, laid out like the parameters."""
    labels = as_matrix(block.labels, len(factors))
    by_class = (labels * block.weights[:, None] * factors).astype(network.dtype)
    sums = transposed_product(network.inputs(block.X), by_class)
    counts = by_class.sum(axis=0) * network.fit_intercept
    return (np.concatenate([sums.ravel(), counts], dtype=np.float64),)


def _sum_over_copies(sample: Rows, scale: np.ndarray | None) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that gives each row the sum of some values over all rows equal to it."""
    if scale is None:
        return np.asarray
    groups = np.unique(row_fingerprints(sample.X, scale), return_inverse=True)[1]
    by_group = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return lambda values: (by_group @ values)[groups]
