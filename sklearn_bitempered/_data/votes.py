"""Labels from one or several annotators, as a list of votes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._utils.warning_classes import LabelWarning, warn
from .._validation.answers import as_cells, is_blank
from .._validation.index import plain_name
from .._validation.labels import check_classes, check_labels, meaning_of


class Votes(NamedTuple):
    """Three arrays of shape (n_votes,), sorted by row."""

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
        """Sum values of shape (n_votes, ...) to the shape (n_rows, ...). Each row needs a vote."""
        if len(self.rows) == self.rows[-1] + 1:
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.rows, prepend=-1)))

    def plurality(self) -> np.ndarray:
        """Return the commonest label of each row that has a vote.

        Ties are broken with a fixed seed, so that one audit's sheets also fit a repeat of it.
        """
        k, rng = self.labels.max() + 1, np.random.default_rng(0)
        keys, counts = np.unique(self.rows * k + self.labels, return_counts=True)
        order = np.lexsort((rng.random(len(keys)), -counts, keys // k))
        return keys[order[np.flatnonzero(np.diff(keys[order] // k, prepend=-1))]] % k

    def share_of(self, labels: np.ndarray) -> np.ndarray:
        """Return the share of each row's votes that go to its entry in `labels`."""
        n_votes = np.bincount(self.rows, minlength=len(labels)).clip(1)
        return np.bincount(self.rows, self.labels == labels[self.rows], len(labels)) / n_votes


class Annotations(NamedTuple):
    votes: Votes
    classes: np.ndarray
    names: list[Any]  # of the annotators
    n_rows: int


def read_annotations(table: Any, y: Any = None) -> Annotations:
    """Read a table of shape (n_rows, n_annotators). Any `y` is one more annotator, named "y"."""
    if issparse(table):
        raise ValueError(
            "annotations is sparse, so a label of 0 cannot be told from no label. Pass a dense "
            "table with NaN or None where there is none."
        )
    if not hasattr(table, "columns"):
        table = as_cells(table) if isinstance(table, list | tuple) else np.asanyarray(table)
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(
            f"annotations must have a row for each row of X and a column for each annotator; got "
            f"shape {table.shape}. Pivot a long table first; for one label a row, use audit_labels."
        )
    n_rows, n_columns = table.shape
    names = list(map(plain_name, getattr(table, "columns", range(n_columns))))
    # One column at a time, so that the table is never copied whole.
    found = [_filled_cells(getattr(table, "iloc", table)[:, j]) for j in range(n_columns)]
    _warn_of_minus_one([cells for _, cells in found], n_rows)
    if y is not None:
        if (y := as_cells(y)).shape not in [(n_rows,), (n_rows, 1)]:
            raise ValueError(
                f"y must have a label or a blank for each of the {n_rows:,} rows of annotations; "
                f"got shape {y.shape}."
            )
        found, names = [*found, _filled_cells(y.ravel())], [*names, "y"]
    rows, cells = map(np.concatenate, zip(*found, strict=True))
    if not len(rows):
        raise ValueError("annotations is blank throughout. Pass the labels that were given.")
    annotators = np.repeat(np.arange(len(found)), [len(part) for part, _ in found])
    classes, codes = np.unique(check_labels(cells, "annotations"), return_inverse=True)
    order = np.argsort(rows, kind="stable")
    votes = Votes(rows[order], annotators[order], codes[order])
    return Annotations(votes, check_classes(classes, len(codes)), names, n_rows)


def _filled_cells(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the cells that are not blank, and those cells."""
    filled = np.flatnonzero(~np.asarray(_is_null(column)))
    cells = as_cells(getattr(column, "iloc", column)[filled])
    is_vote = ~pd.Index(cells, object).isin([cell for cell in pd.unique(cells) if is_blank(cell)])
    return filled[is_vote], cells[is_vote]


def _warn_of_minus_one(columns: list[np.ndarray], n_rows: int) -> None:
    """Warn if -1 may mean no vote, as in Snorkel. In a table with blanks, it must be a class."""
    if any(len(cells) < n_rows for cells in columns):
        return
    labels = {meaning_of(cell) for cells in columns for cell in pd.unique(cells)}
    negative = {label for label in labels if not isinstance(label, str) and label < 0}
    if negative == {-1} and labels != {-1, 1}:
        warn(
            LabelWarning(
                "annotations holds -1, which counts as a class. If it means no vote, as in "
                "Snorkel, pass numpy.where(annotations == -1, numpy.nan, annotations), or for a "
                "DataFrame annotations.mask(annotations == -1)."
            )
        )


def _is_null(values: Any) -> Any:
    if hasattr(values, "is_null"):  # polars
        return values.is_null()
    return np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else pd.isna(values)
