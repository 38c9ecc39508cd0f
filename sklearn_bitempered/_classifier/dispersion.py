"""How much weight counts as one independent label, which alpha="auto" needs to know.

A weight of 50 may stand for 50 observations that were added up, or for one that was copied, or
grossed up by a survey. The labels of equal rows tell these apart. So rows with equal cells form a
group, with the total weight W, the label distribution y and the model's probabilities p. As in
quasi-likelihood, the dispersion is the labels' variance over what independent labels would have:

    dispersion = typical W * error / (error + variance)
    error      = sum over the groups of W |y - p|^2
    variance   = sum over the groups of W sum(y (1 - y))

The fraction is about 1 / n for groups of n independent labels, and 1 if each group has one label.
So the dispersion is 1 for ordinary rows and for counts, 50 for rows that were copied 50 times, and
1 / n for soft labels that are the shares of n raters.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from .._utils.data.fingerprints import row_fingerprints
from .._utils.data.rows import Block, RowSource, Terms, weight_of_a_row
from .fitted import as_matrix, scores_to_proba
from .objective import NetworkLoss

# The figures come from a random sample of at most this many groups.
MAX_GROUPS = 10_000
# Soft labels count as the shares of at most a hundred raters, however well the model fits them.
MIN_DISPERSION = 0.01
# Multiplying by a large odd number shuffles the fingerprints, so the lowest are a random sample.
SHUFFLER = np.uint64(0x9E3779B97F4A7C15)


class Groups(NamedTuple):
    """The groups of equal rows. `keys` are sorted, and with the arrays below are (n_groups,)."""

    rows: RowSource
    column_scale: np.ndarray  # (n_features,), as `row_fingerprints` takes it
    keys: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray  # in rows

    @classmethod
    def of(cls, rows: RowSource, column_scale: np.ndarray) -> Groups:
        (parts,) = rows.total(partial(_find_groups, column_scale), copies_rows=False)
        joined = map(np.concatenate, zip(*parts, strict=True))
        return cls(rows, column_scale, *(parts[0] if len(parts) == 1 else _merge(*joined)))

    @property
    def has_copies(self) -> bool:
        return bool(self.sizes.max() > 1)

    @property
    def typical_size(self) -> float:
        return _geometric_mean(self.sizes)

    @property
    def max_dispersion(self) -> float:
        """The dispersion if each group has one label. Its unit is `weight_of_a_row`."""
        # Unlike the mean, this hardly moves if one row, such as a blank one, is very common.
        typical_weight = _geometric_mean(self.weights)
        return max(1.0, typical_weight / weight_of_a_row(self.rows.total_weight, self.rows.n_rows))

    def dispersion(self, loss: NetworkLoss, parameters: np.ndarray, n_determined: float) -> float:
        """Return the dispersion about a fit that has used `n_determined` degrees of freedom."""
        rows, highest = self.rows, self.max_dispersion
        lowest = MIN_DISPERSION if rows.has_soft_labels else 1.0
        if not rows.has_soft_labels and (highest == 1 or not self.has_copies):
            return highest
        terms = partial(_sum_groups, loss, parameters, self.keys, self.column_scale)
        given, expected = rows.total(terms, loss.network.row_cost) / self.weights[:, None]
        error = self.weights @ np.square(given - expected).sum(axis=1)
        variance = self.weights @ (given * (1 - given)).sum(axis=1)
        # Training error is too low, so correct it for the degrees of freedom that the fit has used.
        n_values = rows.total_weight / self.weights.mean() * (rows.n_tags or rows.n_classes - 1)
        error /= max(1 - n_determined / n_values, MIN_DISPERSION)
        return max(lowest, highest * error / (error + variance)) if variance > 0 else highest


def _geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).sum() / len(values)))


def _keys(block: Block, column_scale: np.ndarray) -> np.ndarray:
    return row_fingerprints(block.X, column_scale).view(np.uint64) * SHUFFLER


def _find_groups(column_scale: np.ndarray, block: Block) -> Terms:
    """Return a block's groups in a list, so that adding up the blocks' terms joins them."""
    is_counted = block.weights > 0
    weights = block.weights[is_counted]
    keys = _keys(block, column_scale)[is_counted]
    return ([_merge(keys, weights, np.ones(len(weights)))],)


def _merge(keys: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Add up the entries of equal keys, and keep the lowest keys."""
    order = keys.argsort()
    keys, weights, sizes = keys[order], weights[order], sizes[order]
    if (is_repeat := keys[1:] == keys[:-1]).any():
        starts = np.flatnonzero(np.r_[True, ~is_repeat])
        keys, weights, sizes = keys[starts], *np.add.reduceat([weights, sizes], starts, axis=1)
    return keys[:MAX_GROUPS], weights[:MAX_GROUPS], sizes[:MAX_GROUPS]


def _sum_groups(
    loss: NetworkLoss,
    parameters: np.ndarray,
    keys: np.ndarray,
    column_scale: np.ndarray,
    block: Block,
) -> Terms:
    """Return each group's weighted sums of y and of p, both of shape (n_groups, n_classes)."""
    own_keys = _keys(block, column_scale)
    groups = np.searchsorted(keys, own_keys).clip(max=len(keys) - 1)
    weights = block.weights * (keys[groups] == own_keys)
    outputs = loss.network.outputs(parameters, block.X)
    # The loss is the logistic one, so its outputs have no scale.
    proba = scores_to_proba(outputs, 1, has_tags=block.labels.dtype == bool, log=False)
    by_group = csc_array((weights, groups, np.arange(len(groups) + 1)), (len(keys), len(groups)))
    return by_group @ as_matrix(block.labels, loss.scaled.n_classes), by_group @ proba
