"""The parameters that training starts from."""

import numpy as np
from scipy.special import boxcox, logit

from .._loss.scaled import ScaledLoss
from .._utils.data.rows import RowSource, class_totals
from .columns import Columns
from .fitted import FittedNetwork
from .objective import NetworkLoss

# Keeps the first intercepts finite if a class or a tag has no rows.
MIN_SHARE = 1e-4


def starting_point(
    loss: NetworkLoss, rows: RowSource, columns: Columns, start: FittedNetwork | None, seed: int
) -> np.ndarray:
    network = loss.network
    if start is not None:
        return start.parameters_for(network)
    if network.is_linear:
        return np.zeros(network.n_parameters)
    parameters = network.initial_parameters(columns.step_scale, np.random.default_rng([seed, 1]))
    if rows.n_tags and network.fit_intercept:
        parameters[-rows.n_tags :] = _tag_intercepts(loss.scaled, rows)
    return parameters


def _tag_intercepts(loss: ScaledLoss, rows: RowSource) -> np.ndarray:
    """Return initial intercepts of shape (n_tags,), from each tag's odds against the commonest.

    From 0, the hidden units would be spent on learning that a tag is rare, and its few rows would
    pass for noise.
    """
    totals = loss.cell_weights(np.ones(rows.n_tags, bool)) * class_totals(rows)
    totals = np.minimum(totals, rows.total_weight / 2) + rows.total_weight / rows.n_rows
    proba = totals / (totals + totals.max())
    t2 = min(loss.t2, 1)  # t2 > 1 needs huge intercepts
    # boxcox(p, 1 - t) is log_t(p), so this inverts the tempered sigmoid and the output scale.
    return (boxcox(proba, 1 - t2) - boxcox(1 - proba, 1 - t2)) / 2 ** (t2 - 1)


def log_odds(shares: np.ndarray, *, has_tags: bool) -> np.ndarray:
    """Return the intercepts at which a logistic model with no weights predicts these shares."""
    shares = shares.clip(MIN_SHARE, 1 - MIN_SHARE)
    if has_tags or len(shares) == 2:
        return logit(shares if has_tags else shares[1:])
    log_shares = np.log(shares)
    return log_shares - log_shares.mean()
