"""Choose alpha with no search, by MacKay's evidence rule on a linear logistic model.

The penalty alpha / 2 |W|^2 is a Gaussian prior on the weights. The evidence framework, also called
empirical Bayes or type-II maximum likelihood, picks the alpha under which the labels are likeliest,
using a Laplace approximation. That leads to a fixed-point iteration. One run of L-BFGS fits W, and
each time that it comes near the minimum, it goes on with

    gamma = (K - 1) sum_j e_j / (e_j + alpha)
    alpha = dispersion * gamma / |W|^2

W has the shape (n_features, n_outputs), and K is the number of classes. The e_j are the n_features
eigenvalues of the summed loss's Hessian for one output, as `Moments` approximates it. With tags, K
is 2 and the sum runs over every tag's eigenvalues. gamma is the effective number of parameters: the
weights that the data determine, rather than the prior. The dispersion is 1 for ordinary rows: see
dispersion.py.

The result suits the logistic loss. An empirical factor then adapts it to a bounded loss:

    ((m - 1) / 3)^(1/3),   where m = 1 / sum(class shares^2) is the effective number of classes
"""

import math
from typing import NamedTuple

import numpy as np

from .._utils.data.rows import RowSource, class_totals, sample_if_large, weight_of_a_row
from .columns import Columns
from .dispersion import Groups
from .moments import Moments, cheap_pivots, measure_mass, measure_moments
from .objective import NetworkLoss, Objective
from .solvers.lbfgs import Descent
from .start import log_odds

# The first alpha is that of a prior under which the activations have this variance.
FIRST_VARIANCE = 10.0
# Accuracy is flat near the best alpha, so a few rough rounds come close enough. They end early once
# alpha moves by less than the factor SETTLED_ALPHA_RATIO.
MAX_EVIDENCE_ROUNDS, SETTLED_ALPHA_RATIO = 5, 1.5
# The tolerance of a rough fit, which leaves the objective within about a thousandth of its minimum.
ROUGH_TOL = 0.04
# A round also ends once L-BFGS predicts a decrease of under this share of the penalty term. |W| is
# then within about a sixth of its size at the minimum.
ROUGH_SHARE = 0.05
# alpha hardly moves with more rows than the larger of these, so a large table is sampled. The
# second matters for wide tables, such as text.
ALPHA_SAMPLE_ROWS, ROWS_FOR_EACH_COLUMN = 4000, 10
# If the sample's rows have more copies than this, the table has few distinct rows. Only all of it
# shows how many copies each one has.
MAX_SAMPLED_COPIES = 1.2
# A bounded loss needs a larger alpha among many classes, and a smaller one beside a rare class.
# With four equal classes, so that m - 1 = 3, the logistic loss's alpha is used unchanged.
NEUTRAL_OTHER_CLASSES = 3


class AlphaChoice(NamedTuple):
    """The chosen alpha, and the logistic fit and its moments, which can start the real fit."""

    alpha: float  # for weights in multiples of `unit`, so the objective's alpha is their product
    unit: float  # the sample weight that counts as one row
    has_few_distinct_rows: bool  # whether a typical row has equal ones
    copies_scale: np.ndarray | None  # the `Groups.column_scale`, or None if no rows are equal
    parameters: np.ndarray
    moments: Moments

    def alpha_at(self, l1_ratio: float) -> float:
        """Return the elastic net's alpha, whose prior has about the same variance as this one's.

        An L1 penalty of strength s is a Laplace prior with the precision s^2 / 2. So this solves
        a (1 - l1_ratio) + (a l1_ratio)^2 / 2 = alpha for a, in multiples of `unit`.
        """
        l2_ratio = 1 - l1_ratio
        root = math.sqrt(l2_ratio**2 + 2 * l1_ratio**2 * self.alpha / self.unit)
        return 2 * self.alpha / (l2_ratio + root)


def choose_alpha(
    linear: NetworkLoss, rows: RowSource, columns: Columns, ceiling: float
) -> AlphaChoice:
    """Run the evidence rule on the architecture of `linear`, whose temperatures are ignored.

    `ceiling` caps alpha within the iteration.
    """
    loss = linear.logistic()
    shares = class_totals(rows) / rows.total_weight
    with np.errstate(all="ignore"):
        groups = _groups_to_fit(rows, np.abs(columns.centre) + columns.step_scale)
        with groups.rows.parallel():
            choice = _maximise_evidence(loss, groups, columns, shares, ceiling)
    # Tags count as two classes, with the share of a mean tag.
    if rows.n_tags:
        shares = np.array([1 - shares.mean(), shares.mean()])
    n_other_classes = max(1 / (shares @ shares) - 1, choice.unit / rows.total_weight)
    return choice._replace(alpha=choice.alpha * math.cbrt(n_other_classes / NEUTRAL_OTHER_CLASSES))


def _maximise_evidence(
    loss: NetworkLoss, groups: Groups, columns: Columns, shares: np.ndarray, ceiling: float
) -> AlphaChoice:
    """Run the fixed-point iteration. `shares` holds each class's or tag's share of the weight."""
    network, rows = loss.network, groups.rows
    row_weight = weight_of_a_row(rows.total_weight, rows.n_rows)
    precision = min(columns.total_variance / FIRST_VARIANCE, ceiling)
    dispersion = groups.max_dispersion
    objective = Objective(loss, rows, precision * dispersion * row_weight / rows.total_weight)
    parameters = np.zeros(network.n_parameters)
    if network.fit_intercept:
        parameters[network.n_weights :] = log_odds(shares, has_tags=rows.n_tags > 0)
    # Only the mass is updated later. The covariance at W = 0 is kept, as it is costly.
    moments = measure_moments(loss, rows, parameters, cheap_pivots(rows, columns))
    precondition = moments.first_guess(objective.penalty)
    descent = Descent(objective, parameters, precondition, network.epsilon)
    for _ in range(MAX_EVIDENCE_ROUNDS):
        while descent.step():
            parameters = descent.point.parameters
            if descent.is_within(ROUGH_TOL, ROUGH_SHARE * objective.penalty_value(parameters)):
                break
        moments = moments._replace(mass=measure_mass(loss, rows, parameters))
        hessian = moments.inverse_hessian(objective.penalty)
        n_determined = (rows.n_classes - 1) * hessian.n_determined().sum()
        weights = parameters[: network.n_weights]
        proposal = float(n_determined / (weights @ weights))
        if not 0 < proposal < np.inf:  # the columns carry no signal, so keep the last alpha
            break
        before = precision, dispersion
        precision = min(proposal, ceiling)
        dispersion = groups.dispersion(loss, parameters, n_determined)
        changes = math.log(precision / before[0]), math.log(dispersion / before[1])
        if sum(map(abs, changes)) < math.log(SETTLED_ALPHA_RATIO):
            break
        penalty = precision * dispersion * row_weight / rows.total_weight
        rise, objective = penalty - objective.penalty, Objective(loss, rows, penalty)
        descent.raise_penalty(objective, rise, network.n_weights)
    alpha, unit = precision * min(1, dispersion), row_weight * max(1, dispersion)
    copies_scale = groups.column_scale if groups.has_copies else None
    has_few_distinct_rows = groups.typical_size > MAX_SAMPLED_COPIES
    return AlphaChoice(alpha, unit, has_few_distinct_rows, copies_scale, parameters, moments)


def _groups_to_fit(rows: RowSource, column_scale: np.ndarray) -> Groups:
    """Return the groups of equal rows: in a sample if that will do, and otherwise in the table."""
    size = max(ALPHA_SAMPLE_ROWS, ROWS_FOR_EACH_COLUMN * rows.n_features)
    if sample := sample_if_large(rows, size):
        groups = Groups.of(sample, column_scale)
        if groups.typical_size <= MAX_SAMPLED_COPIES:
            return groups
    return Groups.of(rows, column_scale)
