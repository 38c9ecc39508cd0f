"""What a model of the noise is fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..votes import Votes
from .annotators import Voters


class Observations(NamedTuple):
    proba: Sequence[np.ndarray]  # each classifier's, out of fold, of shape (n_rows, n_classes)
    votes: Votes
    weights: np.ndarray  # (n_rows,), above 0
    verified: np.ndarray  # (n_rows,): the true class, or a negative number if it is not known
    voters: Voters
    trusted: np.ndarray = np.empty(0, np.intp)  # the classes whose labels are never wrong

    @property
    def n_classes(self) -> int:
        return self.proba[0].shape[1]

    def select(self, is_kept: np.ndarray) -> Observations:
        if is_kept.all():
            return self
        proba = [part[is_kept] for part in self.proba]
        votes = self.votes.select(is_kept)
        weights, verified = self.weights[is_kept], self.verified[is_kept]
        return self._replace(proba=proba, votes=votes, weights=weights, verified=verified)


def log_scores(proba: np.ndarray, n_classes: int) -> np.ndarray:
    return np.log(proba.astype(np.float64) + 1e-3 / n_classes)  # trees give exact zeros


def mean_proba(proba: Sequence[np.ndarray], rows: slice) -> np.ndarray:
    """Average the classifiers over a block of rows, to the shape (n_rows, n_classes)."""
    return np.array([part[rows] for part in proba], np.float64).mean(axis=0)
