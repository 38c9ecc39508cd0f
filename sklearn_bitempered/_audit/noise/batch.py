"""Judge newly labelled rows by the noise of the training labels.

A batch may be labelled better or worse than those were, so its odds of an error are multiplied by
a factor of its own. That is fitted to the probability of the features given the label, so a batch
with another mix of classes, or of a single label, does not pass for a noisy one.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from ..votes import Votes
from .log_odds import LARGE_EFFECT, SMALL_EFFECT, bounded_logit, with_errors
from .model import NoiseModel

# After clean training labels a batch may still be noisy. So no kind of error is taken to be rarer
# than it would be if this share of the labels were drawn at random.
MIN_NOISE = 0.025


def for_new_labels(
    noise: NoiseModel, prior: np.ndarray, labels: Votes, posterior: np.ndarray, weights: np.ndarray
) -> NoiseModel:
    """Return a model with the same `prior`, and the transition matrices that an audit implies.

    `labels` has one vote for each audited row, from annotator 1 in a noisy segment. `posterior`
    and `prior` have the shape (n_rows, n_classes), and `weights` (n_rows,). `prior` only gives the
    mix of classes, so some of its rows may be zeros.
    """
    k = posterior.shape[1]
    n_sources = labels.annotators.max() + 1
    keys = labels.keys(k)
    by_key = csr_array((weights / weights.mean(), (keys, labels.rows)), (n_sources * k, len(keys)))
    counts = (by_key @ posterior).reshape(n_sources, k, k)  # by source, label and true class
    # One row more for each label, under uniform noise, fills in the confusions that are rare.
    accuracy = (counts.trace(axis1=1, axis2=2) / counts.sum(axis=(1, 2)))[:, None, None]
    counts += k * np.where(np.eye(k), accuracy, (1 - accuracy) / (k - 1))
    vote_proba = (counts / counts.sum(axis=1, keepdims=True)).reshape(-1, k).clip(MIN_NOISE / k)
    # The rates are those that these probabilities imply. Those of clean training labels would be
    # far lower, and make right labels look as likely to be wrong as any.
    sizes = (by_key @ prior).reshape(n_sources, k, k).sum(axis=1, keepdims=True)
    joint = vote_proba.reshape(n_sources, k, k) * (sizes + 1)
    rates = 1 - joint.diagonal(axis1=1, axis2=2) / joint.sum(axis=2)
    model = NoiseModel(noise.sharpness, noise.bias, np.arange(len(vote_proba)), np.log(vote_proba))
    return model._replace(error_rates=rates.ravel())


def judge_batch(
    noise: NoiseModel, proba: Sequence[np.ndarray], labels: Votes, is_in_doubt: np.ndarray
) -> np.ndarray:
    """Return the probabilities of the true classes, shaped as each of `proba`: (n_rows, n_classes).

    Only the rows of the mask `is_in_doubt` tell how noisy the batch is.
    """
    posterior = noise.posterior(proba, labels)
    n_keys = len(noise.vote_keys)
    odds = bounded_logit(1 - posterior[labels.rows, labels.labels])
    keys = labels.keys(len(noise.bias))
    usual = bounded_logit(noise.error_rates)
    own = odds[is_in_doubt]
    own_keys = keys[is_in_doubt]
    sizes = np.bincount(own_keys, minlength=n_keys)

    def shifts(at: np.ndarray) -> np.ndarray:
        """Return each label's shift in log-odds: the whole batch's, and one of its own."""
        return LARGE_EFFECT * at[0] + SMALL_EFFECT * at[1:]

    def cost_and_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
        of_rows = own + shifts(at)[own_keys]
        of_keys = usual + shifts(at)
        cost = at @ at / 2 + log_expit(-of_rows).sum() - sizes @ log_expit(-of_keys)
        by_shift = sizes * expit(of_keys) - np.bincount(own_keys, expit(of_rows), n_keys)
        return cost, at + np.r_[LARGE_EFFECT * by_shift.sum(), SMALL_EFFECT * by_shift]

    found = minimize(cost_and_gradient, np.zeros(1 + n_keys), jac=True, method="L-BFGS-B").x
    return with_errors(posterior, labels.labels, expit(odds + shifts(found)[keys]))
