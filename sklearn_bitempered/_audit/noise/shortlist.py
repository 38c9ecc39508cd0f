"""Cut each row's classes down to the few that could be its true one."""

import numpy as np

from ..._utils.data.blocks import blocks
from .observations import Observations, log_scores, mean_proba

# With more classes than the first, a row keeps its likeliest, and one that stands for the rest.
MAX_FULL_CLASSES, KEPT_CLASSES = 30, 12


def shortlist(observed: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's candidate classes, the classifiers' log-probabilities, and log-counts.

    The shapes are (n_rows, width), (n_classifiers, n_rows, width) and (width,). A count is that of
    the classes for which a place stands.
    """
    n_rows, k = observed.proba[0].shape
    if k <= MAX_FULL_CLASSES:
        classes = np.broadcast_to(np.arange(k), (n_rows, k))
        return classes, log_scores(np.array(observed.proba), k), np.zeros(k)
    width = min(k, KEPT_CLASSES + np.bincount(observed.votes.rows).max())
    classes = np.vstack([_likeliest(observed, rows, width) for rows in blocks(n_rows, k)])
    kept = np.array([np.take_along_axis(part, classes, 1) for part in observed.proba], np.float64)
    n_others = k - width + 1
    totals = np.array([part.sum(axis=1) for part in observed.proba])
    kept[:, :, -1] = np.maximum(totals - kept[:, :, :-1].sum(axis=2), 0) / n_others
    return classes, log_scores(kept, k), np.r_[np.zeros(width - 1), np.log(n_others)]


def _likeliest(observed: Observations, rows: slice, width: int) -> np.ndarray:
    """Return the classes that were voted for or verified, and the most probable; the least last."""
    claim = mean_proba(observed.proba, rows)
    votes = observed.votes.of(rows)
    verified = observed.verified[rows]
    claim[votes.rows, votes.labels] = 2
    claim[verified >= 0, verified[verified >= 0]] = 2
    return np.argpartition(-claim, width - 1, axis=1)[:, :width].copy()
