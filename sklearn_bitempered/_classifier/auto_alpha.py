"""Choose alpha with no search, by MacKay's evidence rule on a linear logistic model.

The rule is alpha = (number of weights that the data determine) / |W|^2, taken to a fixed point.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils.data.rows import Block, Rows, RowSource, Terms, class_totals
from .objective import NetworkLoss, Objective
from .preconditioners import Moments, measure_mass, measure_moments
from .solvers.lbfgs import minimise

FIRST_ALPHA = 10.0
# Accuracy is flat near the best alpha, so a few loose fits come close enough. They end early once
# alpha moves by less than the factor SETTLED.
MAX_ROUNDS, TOL, SETTLED = 4, 0.04, 1.5
# alpha hardly moves with more rows than these. Wide tables, such as text, need the second number.
SAMPLE_ROWS, ROWS_FOR_EACH_COLUMN = 4000, 10
# A bounded loss needs a larger alpha among many classes, and a smaller one beside a rare class.
# With four equal classes, each has three rivals, and the logistic loss's alpha is used unchanged.
NEUTRAL_RIVALS = 3
# Soft labels count as the shares of at most a hundred raters, however well a line fits them.
MIN_DISPERSION = 0.01


class AlphaChoice(NamedTuple):
    """With `alpha`, what was found on the way to it, for a linear fit to start from."""

    alpha: float
    parameters: np.ndarray
    moments: Moments


def choose_alpha(linear: NetworkLoss, rows: RowSource, ceiling: float, unit: float) -> AlphaChoice:
    """`ceiling` and the result count a weight of `unit` as one row."""
    network = linear.network
    shares = class_totals(rows) / rows.total_weight
    n_sampled = max(SAMPLE_ROWS, ROWS_FOR_EACH_COLUMN * rows.n_features)
    if rows.n_rows > 2 * n_sampled:
        rows = Rows(*rows.sample(n_sampled), rows.n_classes)
    loss = NetworkLoss(network, replace(linear.scaled, t1=1, t2=1, label_smoothing=0))
    alpha = FIRST_ALPHA
    parameters = np.zeros(network.n_parameters)
    epsilon = float(np.finfo(network.dtype).eps)
    with rows.parallel(), np.errstate(all="ignore"):
        moments = measure_moments(loss, rows, parameters)
        for _ in range(MAX_ROUNDS):
            objective = Objective(loss, rows, alpha * unit / rows.total_weight)
            precondition = moments.preconditioner(network, objective.penalty)
            parameters = minimise(objective, parameters, precondition, TOL, epsilon)
            moments = moments._replace(mass=measure_mass(loss, rows, parameters))
            weights = parameters[: network.n_weights]
            n_determined = (rows.n_classes - 1) * moments.n_determined(objective.penalty)
            dispersion = _dispersion(loss, rows, parameters, n_determined)
            proposal = dispersion * n_determined / (weights @ weights)
            if not 0 < proposal < np.inf:  # the columns say nothing at all
                break
            alpha, before = min(float(proposal), dispersion * ceiling), alpha
            if alpha == ceiling or 1 / SETTLED < alpha / before < SETTLED:
                break
    if rows.n_tags:
        shares = np.array([1 - shares.mean(), shares.mean()])
    n_rivals = max(1 / (shares @ shares) - 1, unit / rows.total_weight)
    return AlphaChoice(alpha * float(np.cbrt(n_rivals / NEUTRAL_RIVALS)), parameters, moments)


def _dispersion(
    loss: NetworkLoss, rows: RowSource, parameters: np.ndarray, n_determined: float
) -> float:
    """Return the labels' noise, as a share of that of one label a row: 1 / m for m raters' shares.

    It is the model's squared error on the distributions, over that on labels drawn from them.
    """
    if not isinstance(rows, Rows) or rows.labels.dtype.kind != "f":
        return 1.0
    layers = loss.network.layers(parameters.astype(loss.network.dtype))

    def squares(block: Block) -> Terms:
        proba = np.exp(loss.scaled.log_proba(loss.network.forward(layers, block.X)[-1]))
        terms = (block.labels - proba) ** 2, block.labels * (1 - block.labels)
        return tuple(block.weights @ term.sum(axis=1) for term in terms)

    error, of_drawing = rows.total(squares, loss.network.row_cost)
    freedom = 1 - n_determined / (rows.n_rows * (rows.n_classes - 1))  # a fit flatters its own rows
    error /= max(freedom, MIN_DISPERSION)
    return max(MIN_DISPERSION, error / (error + of_drawing)) if of_drawing else 1.0
