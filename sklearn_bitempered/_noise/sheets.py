"""Choose the rows to recheck next."""

import numpy as np

# By default this share of a sheet is drawn at random, for the intervals. Random rows are rarely
# wrong, so a sheet finds about a third fewer errors.
RANDOM_SHARE = 1 / 3
# With missed cases, the features may get the direction of the errors wrong. So early sheets hold
# suspects of every label: a label's n-th suspect has PROBE_BONUS / n added to its chance.
PROBE_BONUS = 4.0


def interleave(
    suspects: np.ndarray, at_random: np.ndarray, n_rows: int, n_done: int, random_share: float
) -> np.ndarray:
    """Take rows from two orders of the same ones, so that any top part of a sheet serves as one.

    The pattern goes on from the `n_done` rows so far, so that short sheets have random rows too.
    """
    queues = iter(suspects), iter(at_random)
    places = n_done + np.arange(min(n_rows, len(suspects)) + 1)
    n_random = np.floor(np.round(places * random_share, 6))  # 49 * (1 / 49) is below 1
    taken: dict[int, None] = {}
    for is_random in np.diff(n_random).astype(int):
        taken[next(row for row in queues[is_random] if row not in taken)] = None
    return np.array(list(taken), np.intp)


def rank_suspects(error_proba: np.ndarray, labels: np.ndarray, n_probed: np.ndarray) -> np.ndarray:
    """Sort rows by their chance of an error and their label's bonus.

    `n_probed` counts each label's suspects that were answered so far.
    """
    order = np.lexsort((-error_proba, labels))
    labels = labels[order]
    n_ahead = np.arange(len(order)) - np.searchsorted(labels, labels)  # among those of its label
    bonus = PROBE_BONUS / (1 + n_probed[labels] + n_ahead)
    return order[np.argsort(-error_proba[order] - bonus, kind="stable")]
