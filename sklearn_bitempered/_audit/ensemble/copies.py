"""Find the copies among a table's rows, and keep them in one fold whatever the splitter."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..._utils.data import copies
from ..._utils.data.dataset import Dataset
from ..._utils.data.fingerprints import row_fingerprints
from ..._utils.data.folds import Fold
from .encoded_table import EncodedTable, is_one_text_a_row

# Groups are joined only as far as every fold keeps this share of the fewest training rows.
MIN_TRAINING = 0.7


def find_originals(table: EncodedTable | None, data: Dataset) -> np.ndarray:
    """Return for each row the position of its first copy, or else its own; shape (n_rows,)."""
    originals = None
    if table is not None:
        originals = copies.find_originals(table.X, data, _is_compared(table))
    elif is_one_text_a_row(data.X):
        originals = copies.first_with_key(np.asarray(data.X, object)[data.counted], data)
    return np.arange(len(data.codes)) if originals is None else originals


def first_alike(originals: Any, labels: np.ndarray, answers: np.ndarray) -> np.ndarray | None:
    """Return each row's first copy that has its label and answer too, or None with no copies."""
    if np.array_equal(originals, np.arange(len(labels))):
        return None
    kinds = np.column_stack([originals, labels, answers])
    _, firsts, numbers = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
    return firsts[numbers.ravel()]


def fingerprints(table: EncodedTable) -> np.ndarray:
    """Return a number for each row that only equal rows share."""
    return row_fingerprints(table.X, np.where(_is_compared(table), 1, np.inf))


def _is_compared(table: EncodedTable) -> np.ndarray:
    """Return a mask over the outputs. Row numbers differ even between copies."""
    return ~table.outputs.is_serial & (table.outputs.role != "step")


def keep_together(
    folds: list[Fold], originals: np.ndarray, groups: np.ndarray | None, counted: np.ndarray
) -> tuple[list[Fold], np.ndarray]:
    """Return new folds, and each row's first copy among those that now share its folds.

    `originals` and `groups` have the shape (n_rows,). `counted` are the rows of the folds.
    """
    rows = np.arange(len(originals))
    if np.array_equal(originals, rows):
        return folds, originals
    if groups is None:
        return _follow(folds, originals), originals
    numbers = np.unique(groups, return_inverse=True)[1]
    links = np.unique(np.column_stack([numbers, numbers[originals]])[originals != rows], axis=0)
    representatives = np.zeros(numbers.max() + 1, np.intp)  # one row of each group
    representatives[numbers[counted]] = counted
    max_rows = len(rows)
    while True:
        hosts = _join(links, np.bincount(numbers), max_rows)[numbers]
        leaders = rows.copy()
        leaders[counted] = np.where(hosts == numbers, rows, representatives[hosts])[counted]
        moved = _follow(folds, leaders)
        if _fewest_training_rows(moved) >= MIN_TRAINING * _fewest_training_rows(folds):
            break
        max_rows //= 2
    # Copies in groups that stay apart are not trained on while their twins are tested.
    purged = [(_without_twins(training, test, originals), test) for training, test in moved]
    kinds = hosts * len(rows) + originals
    _, firsts, places = np.unique(kinds, return_index=True, return_inverse=True)
    return purged, firsts[places]


def _follow(folds: list[Fold], leaders: np.ndarray) -> list[Fold]:
    """Move each row to where its leader is, in every fold."""
    moved = [[np.flatnonzero(np.isin(leaders, part)) for part in fold] for fold in folds]
    return [(training, test) for training, test in moved if len(training) and len(test)]


def _join(links: np.ndarray, sizes: np.ndarray, max_rows: int) -> np.ndarray:
    """Return the group that each one joins, or itself. `links` has the shape (n_links, 2)."""
    linked = np.unique(links)
    sets = DisjointSet(linked.tolist())
    totals = sizes.tolist()
    for a, b in links.tolist():
        if not sets.connected(a, b) and (total := totals[sets[a]] + totals[sets[b]]) <= max_rows:
            sets.merge(a, b)
            totals[sets[a]] = total
    hosts = np.arange(len(sizes))
    hosts[linked] = [sets[group] for group in linked.tolist()]
    return hosts


def _fewest_training_rows(folds: list[Fold]) -> int:
    return min((len(training) for training, _ in folds), default=0)


def _without_twins(training: np.ndarray, test: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """If most rows have one, the groups repeat each other by design, as with a shared task list."""
    kept = training[~np.isin(originals[training], originals[test])]
    return kept if 2 * len(kept) >= len(training) else training
