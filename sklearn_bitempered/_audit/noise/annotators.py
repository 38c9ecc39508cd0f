"""What the votes show by themselves: who is a rule, who copies whom, and who overrules whom."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import bdtrc

from ..votes import Votes

# A voter who names few classes is a rule only with this many votes for each; fewer may be chance.
VOTES_A_CLASS = 5
# Language models and rules may copy each other. Two voters count as one by their correlation to
# this power, which is high because good annotators also correlate, through the true class.
COPY_POWER = 8
# Rule A is an exception to rule B if B fires on MIN_OVERLAP of A's rows, and MIN_BREADTH times as
# often in all, and a test at EXCEPTION_LEVEL rules out chance.
MIN_OVERLAP, MIN_BREADTH, EXCEPTION_LEVEL = 0.9, 2, 0.01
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
    ones = np.ones(len(votes.rows))
    counts = csr_array((ones, (votes.annotators, votes.labels)), (n_annotators, n_classes))
    first, correlation = _correlations(votes, counts.toarray())
    weights = 1 / (1 + np.bincount(first, correlation**COPY_POWER, n_annotators))
    return Voters(_mark_rules(counts, votes.rows[-1] + 1), weights)


def mark_idle_votes(votes: Votes, n_classes: int) -> np.ndarray:
    """Return a mask of the votes of those who always name one class, whatever the row.

    A rule names one class too, but where it fires, the voters who vary name that class more often.
    """
    ones = np.ones(len(votes.rows))
    counts = csr_array(
        (ones, (votes.annotators, votes.labels)), (votes.annotators.max() + 1, n_classes)
    )
    is_single = (np.diff(counts.indptr) == 1)[votes.annotators]
    if is_single.all() or not is_single.any():
        return np.zeros(len(ones), bool)
    others, single = votes.subset(~is_single), votes.subset(is_single)
    by_row = csr_array(
        (ones[~is_single], (others.rows, others.labels)), (votes.rows[-1] + 1, n_classes)
    )
    n_beside = np.bincount(single.annotators, by_row.sum(axis=1)[single.rows], counts.shape[0])
    n_agreeing = np.bincount(single.annotators, by_row[single.rows, single.labels], counts.shape[0])
    usual = (by_row.sum(axis=0) / len(others.rows))[counts.toarray().argmax(axis=1)]
    # Two standard errors, which vanish for a voter who stands beside all the others' votes.
    margin = np.sqrt(n_beside * (1 - n_beside / len(others.rows)))
    is_idle = n_agreeing + margin < n_beside * (usual + MIN_LIFT * (1 - usual))
    return is_single & (is_idle & (usual > 0))[votes.annotators]


def without_overruled(votes: Votes, n_classes: int) -> Votes:
    """Drop a broad rule's votes where an exception to it fires.

    An exception is a much narrower rule for another class that fires only where the broad one does,
    as "not good" does beside "good". No model of independent voters can explain such a pair.
    """
    ones = np.ones(len(votes.rows))
    n_rows = int(np.count_nonzero(np.diff(votes.rows))) + 1
    shape = votes.annotators.max() + 1, n_classes
    counts = csr_array((ones, (votes.annotators, votes.labels)), shape)
    is_fired = _mark_rules(counts, n_rows)[votes.annotators]
    if not is_fired.any():
        return votes
    rows = votes.rows[is_fired]
    keys = (votes.annotators * n_classes + votes.labels)[is_fired]
    keys, rules, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    fired = csr_array((ones[is_fired], (rows, rules)))
    both = (fired.T @ fired).tocoo()
    narrow, broad = both.row, both.col
    is_exception = (
        (keys[narrow] % n_classes != keys[broad] % n_classes)
        & (sizes[broad] > MIN_BREADTH * sizes[narrow])
        & (both.data >= np.maximum(VOTES_A_CLASS, MIN_OVERLAP * sizes[narrow]))
        & (bdtrc(both.data - 1, sizes[narrow], sizes[broad] / n_rows) < EXCEPTION_LEVEL)
    )
    if not is_exception.any():
        return votes
    pairs = narrow[is_exception], broad[is_exception]
    exceptions = csr_array((np.ones(len(pairs[0])), pairs), both.shape)
    is_kept = ~is_fired
    is_kept[is_fired] = (fired @ exceptions)[rows, rules] == 0
    return votes.subset(is_kept)


def _mark_rules(counts: csr_array, n_rows: int) -> np.ndarray:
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
