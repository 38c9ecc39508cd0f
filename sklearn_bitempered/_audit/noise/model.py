"""A fitted model of the noise, and Bayes' rule on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from ..._utils.data.blocks import blocks
from ..votes import Votes
from .likelihood import Likelihood, Parameters, VoteModel
from .observations import log_scores

# A crowd shares more mistakes than any model of it shows, so with n votes a row the log-odds are
# divided by n to this power.
VOTES_POWER = 0.25
# On text, classifiers learn the keywords of rules and then vouch for them, which makes them seem
# sharp. So with rules the log-odds are also divided by the sharpness to this power.
SHARPNESS_POWER = 0.5


class NoiseModel(NamedTuple):
    """Plain arrays, which a fitted NoiseCalibratedClassifier stores under these names."""

    sharpness: np.ndarray  # (n_classifiers,): multiplies each one's log-probabilities
    bias: np.ndarray  # (n_classes,): is added to their sum
    vote_keys: np.ndarray  # (n_keys,): annotator * n_classes + label, sorted
    vote_log_proba: np.ndarray  # (n_keys, n_classes): of such a vote, under each true class
    log_silence: np.ndarray = np.array(0.0)  # (n_classes,): of no rule firing, under each class
    misled: np.ndarray = np.array(0.0)  # the share of rows that mislead all voters together
    temperature: np.ndarray = np.array(1.0)  # divides the posterior's log-odds
    error_rates: np.ndarray = np.empty(0)  # (n_keys,): of such a vote, in a model of new labels

    @classmethod
    def at(cls, likelihood: Likelihood, parameters: Parameters, votes: Votes) -> NoiseModel:
        """Tabulate the probabilities of the `votes`, and of any label from the first annotator."""
        k = likelihood.k
        voters = likelihood.voters
        keys = np.union1d(np.arange(k), votes.keys(k))
        annotators = keys[:, None] // k
        cells = likelihood.locate(annotators, np.arange(k), keys[:, None] % k)
        accuracy = parameters.accuracy + parameters.skill[annotators]
        vote_log_proba = np.where(
            voters.is_rule[annotators],
            log_softmax(accuracy * cells.is_right, axis=1),  # only the ratios matter
            VoteModel(likelihood, parameters).log_proba(cells),
        )
        of_others, of_rules = voters.votes_a_row(votes)
        n_votes = of_others + of_rules
        sharpness = max(1, parameters.sharpness.sum())
        power = SHARPNESS_POWER * of_rules / n_votes
        return cls(
            parameters.sharpness,
            parameters.bias,
            keys,
            voters.weights[annotators] * vote_log_proba,
            likelihood.rule_model(parameters).log_silence(k),
            np.array(expit(parameters.misled).sum()),
            np.array(max(1, n_votes) ** VOTES_POWER * sharpness**power),
        )

    def mixed_with(self, other: NoiseModel, weight: float) -> NoiseModel:
        """Return the model that lies `weight` of the way to another of the same votes."""
        return self._replace(
            sharpness=self.sharpness + weight * (other.sharpness - self.sharpness),
            bias=self.bias + weight * (other.bias - self.bias),
            log_silence=self.log_silence + weight * (other.log_silence - self.log_silence),
            vote_log_proba=np.log(
                (1 - weight) * np.exp(self.vote_log_proba) + weight * np.exp(other.vote_log_proba)
            ),
        )

    def toned_down(self, weight: float) -> NoiseModel:
        """Return a model whose `prior` makes `weight` of the correction. At 0 it only averages."""
        plain = 1 / len(self.sharpness)
        sharpness = plain + weight * (self.sharpness - plain)
        return self._replace(sharpness=sharpness, bias=weight * self.bias)

    def recalibrated(
        self, proba: Sequence[np.ndarray], posterior: np.ndarray, weights: np.ndarray
    ) -> NoiseModel:
        """Refit the sharpness and the bias to an audit's `posterior` of the true classes.

        That has learnt from the rechecks. It and each of `proba` are (n_rows, n_classes).
        """
        rows = weights > 0
        m = len(proba)
        scores = log_scores(np.array(proba)[:, rows], len(self.bias))
        targets = posterior[rows]
        shares = weights[rows, None] / weights.sum()

        def cost_and_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
            log_proba = log_softmax(np.tensordot(at[:m], scores, 1) + at[m:], axis=1)
            by_logit = shares * (np.exp(log_proba) - targets)
            gradient = np.r_[np.tensordot(scores, by_logit, 2), by_logit.sum(axis=0)]
            return -(shares * targets * log_proba).sum(), gradient

        start = np.r_[np.full(m, 1 / m), np.zeros(len(self.bias))]
        bounds = [(0, None)] * m + [(None, None)] * len(self.bias)
        found = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return self._replace(sharpness=found[:m], bias=found[m:])

    def prior(self, proba: Sequence[np.ndarray]) -> np.ndarray:
        """Return the probability of each true class, given each classifier's probabilities.

        Those and the result have the shape (n_rows, n_classes).
        """
        return softmax(self._logits(proba), axis=1)

    def posterior(self, proba: Sequence[np.ndarray], votes: Votes) -> np.ndarray:
        """Return the same, given the rows' votes too."""
        result = np.empty(proba[0].shape, np.result_type(*proba))
        for rows in blocks(*result.shape):
            own = votes.of(rows)
            places = np.searchsorted(self.vote_keys, own.keys(len(self.bias)))
            log_votes = own.sum_by_row(self.vote_log_proba[places]) + self.log_silence
            if self.misled:
                even = self.misled / len(self.bias)
                log_votes = np.log((1 - self.misled) * softmax(log_votes, axis=1) + even)
            logits = self._logits([part[rows] for part in proba]) + log_votes
            result[rows] = softmax(logits / self.temperature, axis=1)
        return result

    def certainty(self, proba: Sequence[np.ndarray]) -> float:
        """Return the mean over the rows of the likeliest true class's probability."""
        parts = (self.prior([part[rows] for part in proba]) for rows in blocks(*proba[0].shape))
        return sum(part.max(axis=1).sum() for part in parts) / len(proba[0])

    def _logits(self, proba: Sequence[np.ndarray]) -> np.ndarray:
        scores = log_scores(np.array(proba), len(self.bias))
        return np.tensordot(self.sharpness, scores, 1) + self.bias
