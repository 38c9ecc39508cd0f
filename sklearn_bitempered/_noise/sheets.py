"""Choose the rows to recheck next."""

import numpy as np

# One row in so many is drawn at random, for the interval. Random rows are rarely wrong, so a sheet
# finds about a third fewer errors.
RANDOM_EVERY = 3
# With missed cases, the features may get the direction of the errors wrong. So early sheets hold
# suspects of every label: a label's n-th suspect has PROBE_BONUS / n added to its chance.
PROBE_BONUS = 4.0


def interleave(suspects: np.ndarray, at_random: np.ndarray, n_rows: int, n_done: int) -> np.ndarray:
    """Take rows from two orders of the same ones, so that any top part of a sheet serves as one.

    The pattern goes on from the `n_done` rows so far, so that short sheets have random rows too.
    """
    queues = iter(suspects), iter(at_random)
    taken: dict[int, None] = {}
    for place in range(min(n_rows, len(suspects))):
        is_random = (n_done + place + 1) % RANDOM_EVERY == 0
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
