"""What the pattern of the votes shows by itself: who is a rule, and who copies whom."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._data.votes import Votes

# A voter who names few classes is a rule only with this many votes for each; fewer may be chance.
VOTES_A_CLASS = 5
# Language models and rules may copy each other. Two voters count as one by their correlation to
# this power, which is high because good annotators also correlate, through the true class.
COPY_POWER = 8


class Voters(NamedTuple):
    """Two arrays of shape (n_annotators,).

    A rule names few classes, and whether it fires is its evidence. Any other annotator, such as a
    person or a language model, picks among all classes, and its silence means nothing.
    """

    is_rule: np.ndarray
    weights: np.ndarray  # of a vote: 1 if it is independent, 1/3 for three copies

    @classmethod
    def plain(cls, n_annotators: int) -> Voters:
        return cls(np.zeros(n_annotators, bool), np.ones(n_annotators))

    def votes_a_row(self, votes: Votes) -> tuple[float, float]:
        """Return the mean weight of a row's votes: of those not from rules, and of the rest."""
        totals = np.bincount(self.is_rule[votes.annotators], self.weights[votes.annotators], 2)
        return tuple(totals / (votes.rows[-1] + 1))


def survey_voters(votes: Votes, n_annotators: int, n_classes: int) -> Voters:
    """Every row must have a vote."""
    n_rows, ones = votes.rows[-1] + 1, np.ones(len(votes.rows))
    counts = csr_array((ones, (votes.annotators, votes.labels)), (n_annotators, n_classes))
    n_votes, n_named = counts.sum(axis=1), np.diff(counts.indptr)
    is_narrow = (2 * n_named <= n_classes) & (n_votes >= VOTES_A_CLASS * n_named)
    is_rule = (is_narrow | (n_named == 1)) & (n_votes < n_rows)

    first, correlation = _correlations(votes, counts.toarray())
    return Voters(is_rule, 1 / (1 + np.bincount(first, correlation**COPY_POWER, n_annotators)))


def _correlations(votes: Votes, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each two voters who ever agree, return the first, and their votes' correlation.

    `counts` has the shape (n_annotators, n_classes). A vote is one-hot, and silence all zeros.
    """
    n_rows, k = votes.rows[-1] + 1, counts.shape[1]
    places = votes.annotators, votes.rows * k + votes.labels
    one_hot = csr_array((np.ones(len(votes.rows)), places), (len(counts), n_rows * k))
    agreements = (one_hot @ one_hot.T).tocoo()
    is_pair = agreements.row != agreements.col
    first, second = agreements.row[is_pair], agreements.col[is_pair]
    by_chance = sum(column[first] * column[second] for column in counts.T) / n_rows
    # The 2 keeps voters of a row or two from being copies by chance.
    spreads = np.sqrt(counts.sum(axis=1) - (counts**2).sum(axis=1) / n_rows + 2)
    covariance = (agreements.data[is_pair] - by_chance).clip(0)
    return first, covariance / (spreads[first] * spreads[second])
