"""Choose alpha with no search, by MacKay's evidence rule on a linear logistic model.

The penalty alpha / 2 |W|^2 is a Gaussian prior on the weights. The evidence framework, also called
empirical Bayes or type-II maximum likelihood, picks the alpha under which the labels are likeliest,
using a Laplace approximation. That leads to a fixed-point iteration. Fit W at the current alpha,
and then set

    gamma = (K - 1) sum_j e_j / (e_j + alpha)
    alpha = dispersion * gamma / |W|^2

W has the shape (n_features, n_outputs), and K is the number of classes. The e_j are the n_features
eigenvalues of the summed loss's Hessian for one output, as `Moments` approximates it. With tags, K
is 2 and the sum runs over every tag's eigenvalues. gamma is the effective number of parameters: the
weights that the data determine, rather than the prior. `dispersion` is 1 unless labels are soft.

The result suits the logistic loss. An empirical factor then adapts it to a bounded loss:

    ((m - 1) / 3)^(1/3),   where m = 1 / sum(class shares^2) is the effective number of classes
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils.data.rows import Block, Rows, RowSource, Terms, class_totals, sample_if_large
from .objective import NetworkLoss, Objective
from .preconditioners import Moments, measure_mass, measure_moments
from .solvers.lbfgs import minimise

FIRST_ALPHA = 10.0
# Accuracy is flat near the best alpha, so a few rough fits come close enough. They end early once
# alpha moves by less than the factor SETTLED_ALPHA_RATIO.
MAX_EVIDENCE_ROUNDS, ROUGH_FIT_TOL, SETTLED_ALPHA_RATIO = 4, 0.04, 1.5
# alpha hardly moves with more rows than the larger of these, so a large table is sampled. The
# second matters for wide tables, such as text.
ALPHA_SAMPLE_ROWS, ROWS_FOR_EACH_COLUMN = 4000, 10
# A bounded loss needs a larger alpha among many classes, and a smaller one beside a rare class.
# With four equal classes, so that m - 1 = 3, the logistic loss's alpha is used unchanged.
NEUTRAL_OTHER_CLASSES = 3
# Soft labels count as the shares of at most a hundred raters, however well the model fits them.
MIN_DISPERSION = 0.01


class AlphaChoice(NamedTuple):
    """The chosen alpha, and the last logistic fit and its moments, which can start the real fit."""

    alpha: float
    parameters: np.ndarray
    moments: Moments


def choose_alpha(linear: NetworkLoss, rows: RowSource, ceiling: float, unit: float) -> AlphaChoice:
    """Run the evidence rule on the architecture of `linear`, whose temperatures are ignored.

    `ceiling` caps alpha within the iteration. `unit` is the sample weight that counts as one row:
    the penalty in use is `alpha * unit`, and the caller multiplies the result by it too.
    """
    network = linear.network
    shares = class_totals(rows) / rows.total_weight
    n_sampled = max(ALPHA_SAMPLE_ROWS, ROWS_FOR_EACH_COLUMN * rows.n_features)
    rows = sample_if_large(rows, n_sampled) or rows
    loss = NetworkLoss(network, replace(linear.scaled, t1=1, t2=1, label_smoothing=0))
    alpha = FIRST_ALPHA
    parameters = np.zeros(network.n_parameters)
    epsilon = float(np.finfo(network.dtype).eps)
    with rows.parallel(), np.errstate(all="ignore"):
        moments = measure_moments(loss, rows, parameters)
        for _ in range(MAX_EVIDENCE_ROUNDS):
            objective = Objective(loss, rows, alpha * unit / rows.total_weight)
            precondition = moments.preconditioner(network, objective.penalty)
            parameters = minimise(objective, parameters, precondition, ROUGH_FIT_TOL, epsilon)
            # Only the total curvature is updated. The covariance at W = 0 is kept, as it is costly.
            moments = moments._replace(mass=measure_mass(loss, rows, parameters))
            weights = parameters[: network.n_weights]
            n_determined = (rows.n_classes - 1) * moments.n_determined(objective.penalty)
            dispersion = _dispersion(loss, rows, parameters, n_determined)
            proposal = dispersion * n_determined / (weights @ weights)
            if not 0 < proposal < np.inf:  # the columns carry no signal, so keep the last alpha
                break
            alpha, before = min(float(proposal), dispersion * ceiling), alpha
            if alpha == ceiling or 1 / SETTLED_ALPHA_RATIO < alpha / before < SETTLED_ALPHA_RATIO:
                break
    # Tags count as two classes, with the share of a mean tag.
    if rows.n_tags:
        shares = np.array([1 - shares.mean(), shares.mean()])
    n_other_classes = max(1 / (shares @ shares) - 1, unit / rows.total_weight)
    return AlphaChoice(
        alpha * float(np.cbrt(n_other_classes / NEUTRAL_OTHER_CLASSES)), parameters, moments
    )


def _dispersion(
    loss: NetworkLoss, rows: RowSource, parameters: np.ndarray, n_determined: float
) -> float:
    """Return how noisy soft labels are, relative to hard ones: about 1 / n for n raters' shares.

    It is the model's squared error on the distributions y, over its expected squared error on hard
    labels drawn from them. The latter is larger by the variance sum(y (1 - y)).
    """
    if not isinstance(rows, Rows) or rows.labels.dtype.kind != "f":
        return 1.0
    layers = loss.network.layers(parameters.astype(loss.network.dtype))

    def squares(block: Block) -> Terms:
        proba = np.exp(loss.scaled.log_proba(loss.network.forward(layers, block.X)[-1]))
        terms = (block.labels - proba) ** 2, block.labels * (1 - block.labels)
        return tuple(block.weights @ term.sum(axis=1) for term in terms)

    error, label_variance = rows.total(squares, loss.network.row_cost)
    # Training error is too low, so correct it for the degrees of freedom that the fit has used.
    freedom = 1 - n_determined / (rows.n_rows * (rows.n_classes - 1))
    error /= max(freedom, MIN_DISPERSION)
    return max(MIN_DISPERSION, error / (error + label_variance)) if label_variance else 1.0
