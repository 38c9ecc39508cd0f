"""Labels from one or several annotators, as a list of votes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array


class Votes(NamedTuple):
    """Three arrays of shape (n_votes,), sorted by row."""

    rows: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray  # positions in the classes

    @classmethod
    def one_a_row(cls, labels: np.ndarray, annotators: np.ndarray | None = None) -> Votes:
        annotators = np.zeros_like(labels) if annotators is None else annotators.astype(np.intp)
        return cls(np.arange(len(labels)), annotators, labels)

    def keys(self, n_classes: int) -> np.ndarray:
        """Return a number for each vote's pair of annotator and label."""
        return self.annotators * n_classes + self.labels

    def of(self, rows: slice) -> Votes:
        """Return the votes on a block of rows, which are numbered anew."""
        part = slice(*np.searchsorted(self.rows, [rows.start, rows.stop]))
        return Votes(self.rows[part] - rows.start, self.annotators[part], self.labels[part])

    def select(self, is_kept: np.ndarray) -> Votes:
        """Return the votes on the rows of a mask, which are numbered anew."""
        kept = is_kept[self.rows]
        numbers = np.cumsum(is_kept) - 1
        return Votes(numbers[self.rows[kept]], self.annotators[kept], self.labels[kept])

    def subset(self, is_kept: np.ndarray) -> Votes:
        """Return the votes of a mask of shape (n_votes,). The rows keep their numbers."""
        return Votes(*(part[is_kept] for part in self))

    def sum_by_row(self, values: np.ndarray) -> np.ndarray:
        """Sum values of shape (n_votes, ...) to the shape (n_rows, ...). Each row needs a vote."""
        if len(self.rows) == self.rows[-1] + 1:
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.rows, prepend=-1)))

    def plurality(self) -> np.ndarray:
        """Return the commonest label of each row that has a vote.

        Ties are broken with a fixed seed, so that one audit's sheets also fit a repeat of it.
        """
        k = self.labels.max() + 1
        rng = np.random.default_rng(0)
        keys, counts = np.unique(self.rows * k + self.labels, return_counts=True)
        order = np.lexsort((rng.random(len(keys)), -counts, keys // k))
        return keys[order[np.flatnonzero(np.diff(keys[order] // k, prepend=-1))]] % k

    def share_of(self, labels: np.ndarray) -> np.ndarray:
        """Return the share of each row's votes that go to its entry in `labels`."""
        n_votes = np.bincount(self.rows, minlength=len(labels)).clip(1)
        return np.bincount(self.rows, self.labels == labels[self.rows], len(labels)) / n_votes


def count_pairs(first: np.ndarray, second: np.ndarray, shape: Any = None) -> csr_array:
    """Return a table of how often each pair of positions occurs."""
    return csr_array((np.ones(len(first)), (first, second)), shape)
