"""The probability that a rule fires on a row of each true class.

A voter that names several classes is one rule for each. The log-odds that a rule fires are higher
on rows of its own class than on others, by the voter's accuracy. Silence is evidence too, so that
many rules for one class do not tip every row toward it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, expit, log_expit

from ..votes import Votes, count_pairs
from .annotators import VOTES_A_CLASS, Voters, mark_rules
from .signal import TEST_LEVEL

# Rule A is an exception to rule B if B fires on MIN_OVERLAP of A's rows, and MIN_BREADTH times as
# often in all, and if a test rules out chance.
MIN_OVERLAP, MIN_BREADTH = 0.9, 2


class Rules(NamedTuple):
    """Arrays of shape (n_rules,), sorted by annotator and label."""

    keys: np.ndarray  # annotator * n_classes + label
    annotators: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    start: np.ndarray  # about the log-odds of firing on its own class, if it were never wrong

    @classmethod
    def of(cls, votes: Votes, voters: Voters, k: int) -> Rules:
        is_fired = voters.is_rule[votes.annotators]
        keys, counts = np.unique(votes.keys(k)[is_fired], return_counts=True)
        start = np.log(k * counts / (votes.rows[-1] + 1))
        return cls(keys, keys // k, keys % k, voters.weights[keys // k], start)


class RuleModel:
    """`firing` has the shape (n_rules,), and `accuracy` (n_annotators,)."""

    def __init__(self, rules: Rules, firing: np.ndarray, accuracy: np.ndarray) -> None:
        self.rules, own = rules, rules.start + firing
        self.logits = np.array([own - accuracy[rules.annotators], own])  # on other classes, its own

    def log_silence(self, n_classes: int) -> np.ndarray:
        """Return the log-probability that no rule fires, under each true class; shape (n_classes,).

        A rule that does fire adds its entry of `logits` to this.
        """
        on_others, on_own = self.rules.weights * log_expit(-self.logits)
        return on_others.sum() + np.bincount(self.rules.labels, on_own - on_others, n_classes)

    def gradient(
        self, fired: np.ndarray, class_totals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the cost by each rule's `firing` and by its accuracy.

        `fired` is the weight of its votes, shaped as `logits`, and `class_totals` that of the rows.
        """
        own = class_totals[self.rules.labels]
        exposed = self.rules.weights * np.array([class_totals.sum() - own, own])
        by_logit = exposed * expit(self.logits) - fired
        return by_logit.sum(axis=0), -by_logit[0]


def without_overruled(votes: Votes, n_classes: int) -> Votes:
    """Drop a broad rule's votes where an exception to it fires.

    An exception is a much narrower rule for another class that fires only where the broad one does,
    as "not good" does beside "good". No model of independent voters can explain such a pair.
    """
    n_rows = int(np.count_nonzero(np.diff(votes.rows))) + 1
    counts = count_pairs(votes.annotators, votes.labels, (votes.annotators.max() + 1, n_classes))
    is_fired = mark_rules(counts, n_rows)[votes.annotators]
    if not is_fired.any():
        return votes
    rows = votes.rows[is_fired]
    keys, rules = np.unique(votes.keys(n_classes)[is_fired], return_inverse=True)
    sizes = np.bincount(rules)
    fired = count_pairs(rows, rules)
    both = (fired.T @ fired).tocoo()
    narrow, broad = both.row, both.col
    is_exception = (
        (keys[narrow] % n_classes != keys[broad] % n_classes)
        & (sizes[broad] > MIN_BREADTH * sizes[narrow])
        & (both.data >= np.maximum(VOTES_A_CLASS, MIN_OVERLAP * sizes[narrow]))
        & (bdtrc(both.data - 1, sizes[narrow], sizes[broad] / n_rows) < TEST_LEVEL)
    )
    exceptions = count_pairs(narrow[is_exception], broad[is_exception], both.shape)
    is_kept = ~is_fired
    is_kept[is_fired] = (fired @ exceptions)[rows, rules] == 0
    return votes.subset(is_kept)
