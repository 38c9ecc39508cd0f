"""Learn from the rechecked rows about all the others, by one softmax regression on the classes.

A class's score is the log of its probability in the first audit, plus four blocks of features:

    doubt        slopes on that log and on its share of the votes; for the label, its first log-odds
    covariates   for the label alone
    pairs        the class, and its pair with the label
    voters       who voted for the class
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..._utils.data.blocks import blocks
from ..._utils.threads import thread_map
from ..votes import Votes
from .log_odds import LARGE_EFFECT, MAX_LOGIT, SMALL_EFFECT, bounded_logit, rivals
from .regression import Regression, fit_regression
from .shortlist import KEPT_CLASSES, MAX_FULL_CLASSES

DOUBT, COVARIATES, PAIRS, VOTERS = range(4)
SPREADS = np.array([LARGE_EFFECT, SMALL_EFFECT, SMALL_EFFECT, SMALL_EFFECT])
# People's errors often look like right labels, so answers on top suspects say little about the
# rest. The first audit's log-odds may therefore shift by themselves near each of these values.
KNOTS = np.arange(-9, 10, 3)
# A label may be wrong in one region alone, so this many of the commonest get their own covariates.
MAX_INTERACTING = 6


def learn_from_answers(
    first_proba: np.ndarray,
    labels: np.ndarray,
    covariates: np.ndarray,
    votes: Votes | None,
    answers: np.ndarray,
) -> np.ndarray:
    """Return each row's probabilities of the true classes, by all answers but its own.

    That and `first_proba` have the shape (n_rows, n_classes). `labels` and `answers` are positions
    in the classes, of shape (n_rows,). An answer is negative where there is none to learn from.
    """
    features = Features(first_proba, labels, covariates, votes or Votes(*np.empty((3, 0), np.intp)))
    answered = np.flatnonzero(answers >= 0)
    with thread_map():  # BLAS's threads only slow such small products
        label_weights, class_weights, candidates, left_out = features.fit(answers)
    proba = np.empty_like(first_proba)
    for rows in blocks(len(labels), len(label_weights) + 4 * features.k):
        scores = features.scores(rows, label_weights, class_weights)
        own = slice(*np.searchsorted(answered, [rows.start, rows.stop]))
        scores[answered[own, None] - rows.start, candidates[own]] += left_out[own]
        proba[rows] = softmax(scores, axis=1)
        proba[rows] /= proba[rows].sum(axis=1, keepdims=True)  # the scores are in float32
    return proba


class Features:
    """Makes the features of some rows at a time, as those of all may not fit in memory."""

    def __init__(
        self, proba: np.ndarray, labels: np.ndarray, covariates: np.ndarray, votes: Votes
    ) -> None:
        self.proba = proba
        self.labels = labels
        self.covariates = covariates
        self.votes = votes
        self.k = proba.shape[1]
        self.commonest = np.argsort(-np.bincount(labels), kind="stable")[:MAX_INTERACTING]
        # The features of a class are the two slopes, the classes, the pairs and the voters.
        self.ends = np.cumsum([2, self.k, self.k**2, votes.annotators.max(initial=0) + 1])

    def of_label(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return the shape (n_rows, n_features): first the doubt, then the covariates."""
        labels = self.labels[rows]
        doubt = bounded_logit(rivals(self.proba[rows], labels)[0])[:, None]
        bumps = np.exp(-(((doubt - KNOTS) / np.diff(KNOTS)[0]) ** 2))
        covariates = self.covariates[rows]
        by_label = (covariates * (labels[:, None] == label) for label in self.commonest)
        return np.hstack([np.ones_like(doubt), bumps, covariates, *by_label], dtype=np.float32)

    def first_scores(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return the log-probabilities, with the odds of an error bounded; (n_rows, n_classes)."""
        floor = np.exp(-MAX_LOGIT) / (self.k - 1)
        proba = np.add(self.proba[rows], floor, dtype=np.float32)  # whose logarithm is far faster
        proba[np.arange(len(proba)), self.labels[rows]] += (self.k - 2) * floor
        return np.log(proba, out=proba)

    def scores(self, rows: slice, of_label: np.ndarray, of_class: np.ndarray) -> np.ndarray:
        """Apply the weights to a block of rows; (n_rows, n_classes)."""
        (sharpness, by_share), classes, pairs, voters = np.split(of_class, self.ends[:-1])
        labels = self.labels[rows]
        scores = self.first_scores(rows)
        scores *= 1 + sharpness
        scores += classes
        scores += pairs.reshape(self.k, self.k)[labels]
        scores[np.arange(len(labels)), labels] += self.of_label(rows) @ of_label
        votes = self.votes.of(rows)
        by_vote = voters[votes.annotators] + by_share / np.bincount(votes.rows)[votes.rows]
        np.add.at(scores, (votes.rows, votes.labels), by_vote)
        return scores

    def fit(self, answers: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the weights for `scores`, and the answered rows' candidates with their changes.

        Those have the shape (n_answers, width), and take each row's own answer out of its scores.
        """
        rows = np.flatnonzero(answers >= 0)
        votes = self.votes.select(answers >= 0)
        n_votes = np.bincount(votes.rows).max(initial=1)
        width = self.k if self.k <= MAX_FULL_CLASSES else min(self.k, KEPT_CLASSES + n_votes)
        parts = blocks(len(rows), 4 * self.k)
        found = [self._candidates(rows[part], answers, votes.of(part), width) for part in parts]
        candidates, offsets = map(np.vstack, zip(*found, strict=True))
        sparse, used = self._of_classes(self.labels[rows], candidates, offsets, votes)
        dense = self.of_label(rows)
        of_dense = np.where(np.arange(dense.shape[1]) <= len(KNOTS), DOUBT, COVARIATES)
        of_sparse = np.select([used < self.ends[0], used < self.ends[2]], [DOUBT, PAIRS], VOTERS)
        is_true = np.ascontiguousarray(answers[rows] == candidates.T)
        model = Regression(offsets.T.copy(), is_true, dense, sparse, np.r_[of_dense, of_sparse])
        weights, left_out = fit_regression(model, SPREADS)
        class_weights = np.zeros(self.ends[-1], np.float32)
        label_weights, class_weights[used] = np.split(np.float32(weights), [len(of_dense)])
        return label_weights, class_weights, candidates, left_out.T

    def _of_classes(
        self, labels: np.ndarray, candidates: np.ndarray, offsets: np.ndarray, votes: Votes
    ) -> tuple[csr_array, np.ndarray]:
        """Return the features that `scores` applies to a class, and the numbers of those in use."""
        lines = np.arange(offsets.size).reshape(offsets.shape, order="F")
        voted = lines[votes.rows][candidates[votes.rows] == votes.labels[:, None]]
        single = np.s_[:, : -1 if offsets.shape[1] < self.k else None]  # candidates of one class
        pairs = self.k * labels[:, None] + candidates
        centred = offsets - np.einsum("ij,ij->i", softmax(offsets, axis=1), offsets)[:, None]
        entries = [  # each has lines, columns and values
            np.broadcast_arrays(lines, 0, centred),
            np.broadcast_arrays(voted, 1, 1 / np.bincount(votes.rows)[votes.rows]),
            np.broadcast_arrays(lines[single], self.ends[0] + candidates[single], 1),
            np.broadcast_arrays(lines[single], self.ends[1] + pairs[single], 1),
            np.broadcast_arrays(voted, self.ends[2] + votes.annotators, 1),
        ]
        lines, columns, values = zip(*entries, strict=True)
        places = [np.concatenate(part, None, dtype=np.int32) for part in (lines, columns)]
        used = np.flatnonzero(np.bincount(places[1]))
        return csr_array((np.concatenate(values, None, dtype=np.float32), places))[:, used], used

    def _candidates(
        self, rows: np.ndarray, answers: np.ndarray, votes: Votes, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's label, answer, votes and likeliest classes, and their first scores.

        Both have the shape (n_rows, width). The last candidate stands for all the classes left.
        """
        scores = self.first_scores(rows)
        priority = -scores
        priority[votes.rows, votes.labels] = -1
        priority[np.arange(len(rows)), answers[rows]] = -1
        priority[np.arange(len(rows)), self.labels[rows]] = -2
        order = np.argpartition(priority, [0, width - 1], axis=1)
        scores = np.take_along_axis(scores, order, axis=1)
        scores[:, width - 1] = np.log(np.exp(scores[:, width - 1 :]).sum(axis=1))
        return order[:, :width].copy(), scores[:, :width].copy()
