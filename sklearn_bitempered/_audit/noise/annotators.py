"""What the votes show by themselves: who is a rule, who copies whom, and who is idle."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..votes import Votes, count_pairs

# A voter who names few classes is a rule only with this many votes for each; fewer may be chance.
VOTES_A_CLASS = 5
# Language models and rules may copy each other. Two voters count as one by their correlation to
# this power, which is high because good annotators also correlate, through the true class.
COPY_POWER = 8
# A voter of one class is idle if others agree with it clearly less than this share above chance.
MIN_LIFT = 0.1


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
    counts = count_pairs(votes.annotators, votes.labels, (n_annotators, n_classes))
    first, correlation = _correlations(votes, counts.toarray())
    weights = 1 / (1 + np.bincount(first, correlation**COPY_POWER, n_annotators))
    return Voters(mark_rules(counts, votes.rows[-1] + 1), weights)


def mark_idle_votes(votes: Votes, n_classes: int) -> np.ndarray:
    """Return a mask of the votes of those who always name one class, whatever the row.

    A rule names one class too, but where it fires, the voters who vary name that class more often.
    """
    counts = count_pairs(votes.annotators, votes.labels)
    is_single = (np.diff(counts.indptr) == 1)[votes.annotators]
    if is_single.all() or not is_single.any():
        return np.zeros_like(is_single)
    others, single = votes.subset(~is_single), votes.subset(is_single)
    by_row = count_pairs(others.rows, others.labels, (votes.rows[-1] + 1, n_classes))
    n_beside = np.bincount(single.annotators, by_row.sum(axis=1)[single.rows], counts.shape[0])
    n_agreeing = np.bincount(single.annotators, by_row[single.rows, single.labels], counts.shape[0])
    usual = (by_row.sum(axis=0) / len(others.rows))[counts.toarray().argmax(axis=1)]
    # Two standard errors, which vanish for a voter who stands beside all the others' votes.
    margin = np.sqrt(n_beside * (1 - n_beside / len(others.rows)))
    is_idle = n_agreeing + margin < n_beside * (usual + MIN_LIFT * (1 - usual))
    return is_single & (is_idle & (usual > 0))[votes.annotators]


def mark_rules(counts: csr_array, n_rows: int) -> np.ndarray:
    """`counts` of the votes have the shape (n_annotators, n_classes)."""
    n_votes = counts.sum(axis=1)
    n_named = np.diff(counts.indptr)
    is_narrow = (2 * n_named <= counts.shape[1]) & (n_votes >= VOTES_A_CLASS * n_named)
    return np.asarray((is_narrow | (n_named == 1)) & (n_votes < n_rows))


def _correlations(votes: Votes, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each two voters who ever agree, return the first, and their votes' correlation.

    `counts` has the shape (n_annotators, n_classes). A vote is one-hot, and silence all zeros.
    """
    n_rows, k = votes.rows[-1] + 1, counts.shape[1]
    one_hot = count_pairs(votes.annotators, votes.rows * k + votes.labels)
    agreements = (one_hot @ one_hot.T).tocoo()
    is_pair = agreements.row != agreements.col
    first, second = agreements.row[is_pair], agreements.col[is_pair]
    by_chance = sum(column[first] * column[second] for column in counts.T) / n_rows
    # The 2 keeps voters of a row or two from being copies by chance.
    spreads = np.sqrt(counts.sum(axis=1) - (counts**2).sum(axis=1) / n_rows + 2)
    covariance = (agreements.data[is_pair] - by_chance).clip(0)
    return first, covariance / (spreads[first] * spreads[second])
