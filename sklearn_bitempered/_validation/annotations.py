"""Read a table of rows by annotators into a list of votes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .answers import as_cells, is_blank
from .labels import check_classes, check_labels, name_some


class Annotations(NamedTuple):
    """The votes are sorted by row."""

    rows: np.ndarray
    annotators: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    names: list[Any]


def read_annotations(table: Any) -> Annotations:
    import pandas as pd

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
        filled = np.flatnonzero(~np.asarray(_is_null(values, pd)))
        found = as_cells(getattr(values, "iloc", values)[filled])
        is_vote = np.array([not is_blank(cell) for cell in found], bool)
        rows.append(filled[is_vote])
        cells.append(found[is_vote])
    annotators = np.repeat(np.arange(n_annotators), [len(part) for part in rows])
    voted = np.concatenate(rows)
    unlabelled = np.flatnonzero(np.bincount(voted, minlength=n_rows) == 0)
    if len(unlabelled):
        named = f" (index {name_some(table.index[unlabelled])})" if hasattr(table, "iloc") else ""
        raise ValueError(
            f"The rows at the positions {name_some(unlabelled)}{named} have no label from any "
            "annotator. Remove them from X and from annotations."
        )
    labels = check_labels(np.concatenate(cells), "annotations")
    classes, codes = np.unique(labels, return_inverse=True)
    order, names = np.argsort(voted, kind="stable"), getattr(table, "columns", range(n_annotators))
    classes = check_classes(classes, len(codes))
    return Annotations(voted[order], annotators[order], codes[order], classes, list(names))


def _is_null(values: Any, pandas: Any) -> Any:
    if hasattr(values, "is_null"):  # polars
        return values.is_null()
    return np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else pandas.isna(values)


def plurality(votes: Annotations, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's commonest label, with ties broken at random, and its share of the votes."""
    k = len(votes.classes)
    keys, counts = np.unique(votes.rows * k + votes.labels, return_counts=True)
    order = np.lexsort((rng.random(len(keys)), -counts, keys // k))
    winners = order[np.flatnonzero(np.diff(keys[order] // k, prepend=-1))]
    return keys[winners] % k, counts[winners] / np.bincount(votes.rows)
