"""A fitted model of the noise, and Bayes' rule on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from .likelihood import Likelihood, Parameters, VoteChances
from .observations import Observations, Votes, blocks, log_scores

# No kind of error is taken to be rarer than it would be if this share of the labels were drawn at
# random. The fitted chances of errors that hardly occur are arbitrary, and would spoil the ranking.
MIN_NOISE = 0.025


class NoiseModel(NamedTuple):
    sharpness: np.ndarray
    bias: np.ndarray
    accuracy: np.ndarray  # of each annotator, as a logit
    confusion: Any  # sparse, by label and true class
    habit: Any  # sparse, by annotator * classes + label, and true class
    log_totals: np.ndarray  # by annotator and true class

    @classmethod
    def at(cls, likelihood: Likelihood, parameters: Parameters) -> NoiseModel:
        k, cells, pairs = likelihood.k, likelihood.cells, likelihood.pairs
        voices = cells // k**2 * k + cells % k
        return cls(
            parameters.sharpness,
            parameters.bias,
            parameters.accuracy + parameters.skill,
            csr_array((parameters.confusion + likelihood.rarity, (pairs % k, pairs // k)), (k, k)),
            csr_array((parameters.habit, (voices, cells // k % k)), (len(parameters.skill) * k, k)),
            np.log(VoteChances(likelihood, parameters).totals).reshape(-1, k),
        )

    def log_chances(self, votes: Votes) -> np.ndarray:
        """Return the logarithm of each vote's chance under each true class."""
        k, (_, annotators, labels) = len(self.bias), votes
        logits = (self.confusion[labels] + self.habit[annotators * k + labels]).toarray()
        logits[np.arange(len(labels)), labels] += self.accuracy[annotators]
        return np.maximum(logits - self.log_totals[annotators], np.log(MIN_NOISE / k))


def true_class_proba(
    proba: Sequence[np.ndarray], sharpness: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Return the chance of each true class before any label is seen."""
    return softmax(_prior_logits(proba, sharpness, bias), axis=1)


def posterior(model: NoiseModel, evidence: Observations) -> np.ndarray:
    """Return the chance of each true class given the votes, but not the verified labels."""
    result = np.empty(evidence.proba[0].shape, np.result_type(*evidence.proba))
    for rows in blocks(*result.shape):
        votes = evidence.votes.of(rows)
        logits = _prior_logits([part[rows] for part in evidence.proba], model.sharpness, model.bias)
        result[rows] = softmax(logits + votes.sum_by_row(model.log_chances(votes)), axis=1)
    return result


def _prior_logits(
    proba: Sequence[np.ndarray], sharpness: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    return np.tensordot(sharpness, log_scores(np.array(proba), len(bias)), 1) + bias
