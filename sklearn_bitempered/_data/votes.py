"""Labels from one or several annotators, as a list of votes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._validation.answers import as_cells, is_blank
from .._validation.index import name_rows, plain_name
from .._validation.labels import check_classes, check_labels


class Votes(NamedTuple):
    """Three arrays of shape (n_votes,), sorted by row. Every row has a vote at least."""

    rows: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray  # positions in the classes

    @classmethod
    def one_a_row(cls, labels: np.ndarray, annotators: np.ndarray | None = None) -> Votes:
        annotators = np.zeros_like(labels) if annotators is None else annotators.astype(np.intp)
        return cls(np.arange(len(labels)), annotators, labels)

    def of(self, rows: slice) -> Votes:
        """Return the votes on a block of rows, which are numbered anew."""
        part = slice(*np.searchsorted(self.rows, [rows.start, rows.stop]))
        return Votes(self.rows[part] - rows.start, self.annotators[part], self.labels[part])

    def select(self, is_kept: np.ndarray) -> Votes:
        """Return the votes on the rows of a mask, which are numbered anew."""
        kept, numbers = is_kept[self.rows], np.cumsum(is_kept) - 1
        return Votes(numbers[self.rows[kept]], self.annotators[kept], self.labels[kept])

    def sum_by_row(self, values: np.ndarray) -> np.ndarray:
        """Sum values of shape (n_votes, ...) to the shape (n_rows, ...)."""
        if len(self.rows) == self.rows[-1] + 1:
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.rows, prepend=-1)))

    def plurality(self, rng: np.random.Generator) -> np.ndarray:
        """Return each row's commonest label, with ties broken at random."""
        k = self.labels.max() + 1
        keys, counts = np.unique(self.rows * k + self.labels, return_counts=True)
        order = np.lexsort((rng.random(len(keys)), -counts, keys // k))
        return keys[order[np.flatnonzero(np.diff(keys[order] // k, prepend=-1))]] % k

    def share_of(self, labels: np.ndarray) -> np.ndarray:
        """Return the share of each row's votes that go to its entry in `labels`."""
        return np.bincount(self.rows, self.labels == labels[self.rows]) / np.bincount(self.rows)


def read_annotations(table: Any) -> tuple[Votes, np.ndarray, list[Any]]:
    """Read a table of shape (n_rows, n_annotators) as votes, classes and annotators' names."""
    if not hasattr(table, "columns"):
        table = as_cells(table) if isinstance(table, list | tuple) else np.asanyarray(table)
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(
            f"annotations must have a row for each row of X and a column for each annotator; got "
            f"shape {table.shape}. Pivot a long table first; for one label a row, use audit_labels."
        )
    n_rows, n_annotators = table.shape
    rows, cells = [], []
    for column in range(n_annotators):  # one at a time, so that the table is never copied whole
        values = getattr(table, "iloc", table)[:, column]
        filled = np.flatnonzero(~np.asarray(_is_null(values)))
        found = as_cells(getattr(values, "iloc", values)[filled])
        is_vote = np.array([not is_blank(cell) for cell in found], bool)
        rows.append(filled[is_vote])
        cells.append(found[is_vote])
    annotators = np.repeat(np.arange(n_annotators), [len(part) for part in rows])
    voted = np.concatenate(rows)
    if (is_unlabelled := np.bincount(voted, minlength=n_rows) == 0).any():
        raise ValueError(
            f"The rows at the {name_rows(table, is_unlabelled)} have no label from any annotator. "
            "Remove them from X and from annotations."
        )
    labels = check_labels(np.concatenate(cells), "annotations")
    classes, codes = np.unique(labels, return_inverse=True)
    order, names = np.argsort(voted, kind="stable"), getattr(table, "columns", range(n_annotators))
    votes = Votes(voted[order], annotators[order], codes[order])
    return votes, check_classes(classes, len(codes)), list(map(plain_name, names))


def _is_null(values: Any) -> Any:
    if hasattr(values, "is_null"):  # polars
        return values.is_null()
    return np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else pd.isna(values)
