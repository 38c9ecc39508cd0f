"""Put earlier answers on a table whose rows or labels may have changed since."""

from dataclasses import replace

import numpy as np

from ..._utils.validation.label_matching import UNKNOWN
from ..noise.log_odds import with_errors
from ..votes import Votes
from .estimates import count_confusions
from .record import Record


def settle_ties(record: Record, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the `labels` that the `rows` once had, but the present one where the two tie in votes.

    A tie falls either way when a table is sorted, and that is no change of the label.
    """
    if not record.votes:
        return labels
    is_known = (rows >= 0) & (labels >= 0)
    then = record.labels_now.copy()
    then[rows[is_known]] = labels[is_known]
    is_tied = record.votes.share_of(then) == record.votes.share_of(record.labels_now)
    return np.where(is_known & is_tied[rows], record.labels_now[rows], labels)


def restart_sample(
    record: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> Record:
    """Take the newly answered `rows` out of the random order: they came from another table.

    The arrays have an entry for each earlier row: its position or -1, its label and its answer.
    """
    new = rows[(rows >= 0) & (answers != UNKNOWN) & (record.answers[rows] == UNKNOWN)]
    draws = record.draws.copy()
    draws[new] = np.nan
    # If the errors found were removed, the confirmations alone would teach that the table is clean.
    # So the same share of those is set aside.
    is_gone = (rows < 0) | (record.weights[rows] == 0)
    is_wrong = (answers >= 0) & (labels >= 0) & (answers != labels)
    is_confirmed = (answers >= 0) & (answers == labels)
    confirmed = rows[is_confirmed & ~is_gone]
    n_teaching = round(is_confirmed.sum() * (1 - is_gone[is_wrong].sum() / max(1, is_wrong.sum())))
    ignored = np.random.default_rng(0).permutation(confirmed)[n_teaching:]
    record = replace(record, draws=draws, is_restarted=record.is_restarted or bool(len(new)))
    return ignore(record, ignored)


def ignore(record: Record, rows: np.ndarray) -> Record:
    """Add to `ignored_rows` those of `rows` that are not -1."""
    return replace(record, ignored_rows=np.union1d(record.ignored_rows, rows[rows >= 0]))


def carry_over_sample(record: Record, earlier: Record, rows: np.ndarray) -> Record:
    """Go on with the random order of an audit of the same rows, which are now at `rows`."""
    draws = record.draws.copy()
    is_ordered = np.isfinite(earlier.draws) | (earlier.answers != UNKNOWN)
    draws[rows[is_ordered]] = earlier.draws[is_ordered]
    moved = {name: rows[getattr(earlier, name)] for name in ("targeted_rows", "table_sample")}
    flags = {name: getattr(earlier, name) for name in ("is_restarted", "stored_reach")}
    return replace(record, draws=draws, **moved, **flags)


def restore_labels(
    record: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> Record:
    """Give the `rows` that have `answers` the `labels` that they had then, where those are known.

    Corrected rows would pass for confirmations, and the errors left in the others would vanish.
    """
    is_known = (rows >= 0) & (answers >= 0) & (labels >= 0) & (record.weights[rows] > 0)
    is_changed = is_known & (labels != record.labels[rows])
    restored = record.labels.copy()
    restored[rows[is_changed]] = labels[is_changed]
    if not record.has_evidence or not is_changed.any():
        return replace(record, labels=restored)
    # The noise was fitted with those errors corrected, so it is too low for every row. Bayes' rule
    # takes that noise out of the first probabilities, and puts in that of the restored labels.
    first, is_audited = record.first_proba, record.weights > 0
    floor = len(record.classes) ** -2.0  # one row in all, as more would hide how low the noise was
    fitted, wanted = (
        (count_confusions(first, each, is_audited) + floor).astype(first.dtype).T[each]
        for each in (record.labels, restored)
    )
    proba = np.where(is_audited[:, None], first * wanted / fitted, first)
    return replace(record, labels=restored, first_proba=proba / proba.sum(axis=1, keepdims=True))


def restore_error_proba(
    record: Record, earlier: Record, rows: np.ndarray, labels: np.ndarray
) -> Record:
    """Take the earlier probabilities of an error, for the `rows` that still have those `labels`.

    Models that saw the corrections found little noise, and so doubt the other rows too little.
    """
    old = np.flatnonzero((rows >= 0) & earlier.is_in_doubt)
    old = old[record.is_in_doubt[rows[old]] & (record.labels[rows[old]] == labels[old])]
    proba = record.first_proba.copy()
    proba[rows[old]] = with_errors(proba[rows[old]], labels[old], earlier.first_error_proba(old))
    return replace(record, first_proba=proba)


def restore_votes(
    record: Record, earlier: Record, rows: np.ndarray, codes: np.ndarray, is_restored: np.ndarray
) -> Votes:
    """Return the votes, with the earlier ones on the rows of the mask `is_restored`."""
    assert record.votes and earlier.votes and record.annotator_names and earlier.annotator_names
    numbers = {name: j for j, name in enumerate(record.annotator_names)}
    annotators = np.array([numbers.get(name, -1) for name in earlier.annotator_names])
    old = earlier.votes
    then = np.array([rows[old.rows], annotators[old.annotators], codes[old.labels]])
    then = then[:, (then >= 0).all(axis=0) & is_restored[then[0]]]
    now = np.array(record.votes)
    is_replaced = np.isin(now[0], then[0]) & np.isin(now[1], annotators)
    merged = np.hstack([now[:, ~is_replaced], then])
    return Votes(*merged[:, np.lexsort(merged[1::-1])])
