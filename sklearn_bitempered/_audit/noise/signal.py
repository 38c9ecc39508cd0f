"""Test whether the probabilities favour the given labels more than chance would."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import chi2
from scipy.stats import t as student

from ..._utils.data.blocks import blocks
from ..votes import Votes
from .observations import mean_proba

# The one-sided level of the noise model's tests. Out-of-fold rows are not independent, so chance
# passes the test of a signal more often than this.
TEST_LEVEL = 0.01
# The least degrees of freedom. With two groups, the exact test would deny nearly any verdict.
MIN_FREEDOM = 4
# On a few hundred rows with heavy noise, models on folds may hardly beat chance. A lead of this
# many standard errors is then enough, if the columns themselves differ between the labels.
FAINT = 1.0
# A weak signal fits clean labels as well as heavy noise, and correcting for that noise would make a
# model overconfident. So the correction fades in between these two leads, in standard errors.
CLEAR = (3, 6)


def has_signal(
    proba: Sequence[np.ndarray], votes: Votes, groups: np.ndarray | None, covariates: Any = None
) -> bool:
    """Return whether the probabilities predict the votes better than chance.

    `groups` has the shape (n_rows,), and `covariates` (n_rows, n_covariates).
    """
    gains, error = _gains(proba, votes)
    if gains.sum() <= student.isf(TEST_LEVEL, len(gains) - 1) * error:
        is_faint = gains.sum() > FAINT * error and groups is None
        return is_faint and covariates is not None and differ_by_label(covariates, votes)
    if groups is None:
        return True
    # Rows of one group may repeat each other, so it is the groups that must agree.
    excess = np.bincount(np.unique(groups, return_inverse=True)[1], gains - gains.mean())
    freedom = max(1, len(excess) - 1)
    error = float(np.sqrt(excess @ excess * len(excess) / freedom))
    return bool(gains.sum() > student.isf(TEST_LEVEL, max(freedom, MIN_FREEDOM)) * error)


def clarity(proba: Sequence[np.ndarray], votes: Votes) -> float:
    """Return 0 for a signal that chance could give, rising to 1 for one that is beyond doubt."""
    gains, error = _gains(proba, votes)
    return float(np.interp(gains.sum() / error, CLEAR, (0, 1)))


def strength(proba: Sequence[np.ndarray], votes: Votes) -> float:
    """Return Cohen's kappa between the votes and labels drawn from the probabilities."""
    shares = np.bincount(votes.labels, minlength=proba[0].shape[1]) / len(votes.labels)
    agreement = np.mean([part[votes.rows, votes.labels].mean() for part in proba])
    chance = np.mean([part.mean(axis=0) @ shares for part in proba])
    return float((agreement - chance) / (1 - chance + 1e-12))


def _gains(proba: Sequence[np.ndarray], votes: Votes) -> tuple[np.ndarray, float]:
    """Return how far each row's probabilities favour its votes, and the sum's standard error.

    Rows count once each, whatever their weight: a few heavy ones would hide the others.
    """
    n_rows, k = proba[0].shape
    parts = blocks(n_rows, k)
    shares = np.bincount(votes.labels, minlength=k) / len(votes.labels)
    mean = sum(mean_proba(proba, rows).sum(axis=0) for rows in parts) / n_rows
    gains = np.empty(n_rows)
    variance = 1e-12
    for rows in parts:
        lift = (mean_proba(proba, rows) - mean) / np.sqrt(shares + 1e-12)
        lift -= (lift @ shares)[:, None]
        own = votes.of(rows)
        gains[rows] = np.bincount(own.rows, lift[own.rows, own.labels]) / np.bincount(own.rows)
        variance += (lift**2 @ shares).sum()
    return gains, float(np.sqrt(variance))


def differ_by_label(covariates: np.ndarray, votes: Votes) -> bool:
    """Return whether the covariates' means differ between the labels, by a chi-squared test."""
    centred = covariates[votes.rows] - covariates[votes.rows].mean(axis=0, dtype=np.float64)
    covariance = centred.T @ centred / len(centred)
    labels = np.unique(votes.labels)
    if not covariance.any():
        return False
    by_class = (centred[votes.labels == label] for label in labels)
    spread = sum(len(rows) * (rows.mean(axis=0) ** 2).sum() for rows in by_class)
    scale = (covariance**2).sum() / covariance.trace()
    freedom = (len(labels) - 1) * covariance.trace() / scale
    return bool(chi2.sf(spread / scale, freedom) < TEST_LEVEL)
