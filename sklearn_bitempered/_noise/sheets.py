"""Choose the rows to recheck next."""

import numpy as np

from .._validation.answers import UNKNOWN
from .rechecks import Ledger

# One row in so many is drawn at random, for the interval. Random rows are rarely wrong, so a sheet
# finds about a third fewer errors.
RANDOM_EVERY = 3
# With missed cases, the features may get the direction of the errors wrong. So early sheets hold
# suspects of every label: a label's n-th suspect has PROBE_BONUS / n added to its chance.
PROBE_BONUS = 4.0


def next_rows(ledger: Ledger, error_proba: np.ndarray, n_rows: int) -> np.ndarray:
    """Interleave suspects and random rows, so that any top part of a sheet serves as a sheet.

    The pattern goes on from the rows answered so far, so that short sheets have random rows too.
    """
    n_done = int((ledger.answers[ledger.random_order] != UNKNOWN).sum())
    is_open = (ledger.answers == UNKNOWN) & ledger.is_in_doubt
    orders = _rank_suspects(ledger, error_proba, np.flatnonzero(is_open)), ledger.random_order
    queues, rows = [iter(order) for order in orders], []
    for place in range(min(n_rows, int(is_open.sum()))):
        is_random = (n_done + place + 1) % RANDOM_EVERY == 0
        rows.append(next(row for row in queues[is_random] if is_open[row]))
        is_open[rows[-1]] = False
    return np.array(rows, np.intp)


def _rank_suspects(ledger: Ledger, error_proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Sort the positions `rows` by their chance of an error and their label's bonus."""
    is_probe = ledger.answers >= 0
    is_probe[ledger.sample.rows] = False
    n_answered = np.bincount(ledger.given[is_probe], minlength=ledger.first_proba.shape[1])
    rows = rows[np.lexsort((-error_proba[rows], ledger.given[rows]))]
    labels = ledger.given[rows]
    n_ahead = np.arange(len(rows)) - np.searchsorted(labels, labels)  # among those of its label
    bonus = PROBE_BONUS / (1 + n_answered[labels] + n_ahead)
    return rows[np.argsort(-error_proba[rows] - bonus, kind="stable")]
