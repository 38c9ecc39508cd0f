"""What is known of the rows' true classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._validation.answers import UNKNOWN

# Rows are taken in blocks of about this many probabilities, so that no temporary is large.
BLOCK_CELLS = 2**18


class Votes(NamedTuple):
    """Labels given to rows, sorted by row. Every row has one at least."""

    rows: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray

    @classmethod
    def one_a_row(cls, labels: np.ndarray, annotators: np.ndarray | None = None) -> Votes:
        annotators = np.zeros_like(labels) if annotators is None else annotators.astype(np.intp)
        return cls(np.arange(len(labels)), annotators, labels)

    def of(self, rows: slice) -> Votes:
        """Return the votes on a block of rows, which are numbered anew."""
        part = slice(*np.searchsorted(self.rows, [rows.start, rows.stop]))
        return Votes(self.rows[part] - rows.start, self.annotators[part], self.labels[part])

    def select(self, is_kept: np.ndarray) -> Votes:
        kept, numbers = is_kept[self.rows], np.cumsum(is_kept) - 1
        return Votes(numbers[self.rows[kept]], self.annotators[kept], self.labels[kept])

    def sum_by_row(self, values: np.ndarray) -> np.ndarray:
        if len(self.rows) == self.rows[-1] + 1:
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.rows, prepend=-1)))


class Observations(NamedTuple):
    proba: Sequence[np.ndarray]  # each classifier's, out of fold
    votes: Votes
    weights: np.ndarray  # above 0
    verified: np.ndarray  # a row's true class; negative if it is not known

    @classmethod
    def of_labels(
        cls, proba: Sequence[np.ndarray], labels: np.ndarray, weights: np.ndarray
    ) -> Observations:
        return cls(proba, Votes.one_a_row(labels), weights, np.full(len(labels), UNKNOWN))

    @property
    def n_classes(self) -> int:
        return self.proba[0].shape[1]

    def select(self, is_kept: np.ndarray) -> Observations:
        if is_kept.all():
            return self
        proba = [part[is_kept] for part in self.proba]
        return Observations(
            proba, self.votes.select(is_kept), self.weights[is_kept], self.verified[is_kept]
        )


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    size = max(1, BLOCK_CELLS // width)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def log_scores(proba: np.ndarray, n_classes: int) -> np.ndarray:
    return np.log(proba.astype(np.float64) + 1e-3 / n_classes)  # trees give exact zeros


def mean_proba(proba: Sequence[np.ndarray], rows: slice) -> np.ndarray:
    return np.array([part[rows] for part in proba], np.float64).mean(axis=0)
