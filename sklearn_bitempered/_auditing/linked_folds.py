"""Keep a row and its copies on one side of every fold, without splitting any group."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .._data.folds import Fold

# Groups are joined only as far as every fold keeps this share of the fewest training rows.
MIN_TRAINING = 0.7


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
    members = np.zeros(numbers.max() + 1, np.intp)  # one row of each group
    members[numbers[counted]] = counted
    max_rows = len(rows)
    while True:
        hosts = _join(links, np.bincount(numbers), max_rows)[numbers]
        leaders = rows.copy()
        leaders[counted] = np.where(hosts == numbers, rows, members[hosts])[counted]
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
