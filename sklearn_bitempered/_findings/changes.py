"""Allow for what was done to a table after some of its rows were rechecked."""

from dataclasses import replace

import numpy as np
from scipy.stats import fisher_exact

from .._data.votes import Votes
from .._noise.log_odds import with_errors
from .._noise.signal import LEVEL
from .._validation.answers import UNKNOWN
from .._validation.slips import BEYOND_CHANCE
from .estimates import count_confusions, weigh_answers
from .record import Record

# Up to this share of missed or extra corrections counts as none.
NEGLIGIBLE = 0.1
# If so many labels have changed, the old and the new ones must agree more than chance would.
MANY_CHANGES = 10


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


def refuse_unrelated_labels(record: Record, rows: np.ndarray, labels: np.ndarray) -> None:
    """Refuse `rows` that once had the `labels`, if the present ones agree only by chance."""
    is_compared = (rows >= 0) & (labels >= 0) & record.has_vote[rows]
    then = labels[is_compared]
    now = record.labels_now[rows[is_compared]]
    if (n_changed := np.count_nonzero(then != now)) < MANY_CHANGES:
        return
    chance = np.bincount(then, minlength=len(record.classes))[now].mean() / len(now)
    margin = BEYOND_CHANCE * np.sqrt(len(now) * chance * (1 - chance))
    if len(now) - n_changed <= len(now) * chance + margin:
        raise ValueError(
            f"The answers seem to be another table's: of {len(now):,} rows that were matched, "
            f"{n_changed:,} have another label now, which is as many as by chance. Number the "
            "classes as before, and use an index whose IDs name the same rows in every table. If "
            "the rows are the same, pass the answers as a vector in this table's order."
        )


def were_errors_removed(
    record: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> bool:
    """Return whether the `rows` that proved wrong are gone more often than the confirmed ones.

    The answers that are left would then make any table look clean. A row that is gone is -1.
    """
    is_kept = (rows >= 0) & (record.weights[rows] > 0)
    cells = (2 * is_kept + (answers == labels))[answers >= 0]
    counts = np.bincount(cells, minlength=4).reshape(2, 2)
    return bool(counts[0, 0]) and fisher_exact(counts, alternative="greater").pvalue < LEVEL


def were_others_corrected(
    record: Record, earlier: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> bool:
    """Return whether many labels that nobody had rechecked were corrected.

    Then the rechecked rows stand for the others neither as they were nor as they are. The arrays
    have an entry for each earlier row: its position in `record` or -1, its label and its answer.
    """
    is_known = (rows >= 0) & (labels >= 0) & record.has_vote[rows]
    now = np.where(is_known, record.labels_now[rows], labels)
    n_changed = np.count_nonzero((labels != now) & (answers < 0))
    if n_changed < MANY_CHANGES or not earlier.has_evidence:
        return False
    if _is_labelled_anew(labels[is_known], now[is_known], answers[is_known]):
        return False
    n_left = np.nansum(weigh_answers(earlier).error_proba[answers < 0])
    return bool(n_changed > NEGLIGIBLE * n_left)


def _is_labelled_anew(labels: np.ndarray, now: np.ndarray, answers: np.ndarray) -> bool:
    """Return whether the rechecked rows got their present labels as the others did, unaided."""
    is_answered = answers >= 0
    is_wrong = is_answered & (answers != now)
    is_changed = labels != now
    n_others = np.count_nonzero(is_changed & ~is_answered)
    if n_others >= MANY_CHANGES and np.count_nonzero(is_changed & is_wrong) > 1:
        return True
    is_corrected = is_wrong.sum() <= NEGLIGIBLE * np.sum(is_answered & (answers != labels))
    return bool(not is_corrected and n_others > np.sum(is_changed & is_answered))


def set_aside(record: Record, rows: np.ndarray) -> Record:
    """Let the answers on `rows` hold for those alone, and say nothing about the others."""
    draws = record.draws.copy()
    draws[rows] = np.nan
    return replace(record, draws=draws, aside=np.union1d(record.aside, rows))


def take_random_order(record: Record, earlier: Record, rows: np.ndarray) -> Record:
    """`rows` holds the position in `record` of each earlier row, or -1."""
    is_kept = (rows >= 0) & (np.isfinite(earlier.draws) | (earlier.answers != UNKNOWN))
    draws = record.draws.copy()
    draws[rows[is_kept]] = earlier.draws[is_kept]
    is_skipped = (earlier.answers == UNKNOWN) & (earlier.draws < earlier.sample_end)
    is_added = np.ones(len(draws), bool)
    is_added[rows[is_kept & earlier.is_in_doubt & ~is_skipped]] = False
    known = rows[earlier.known_anyway]
    return replace(
        record, draws=draws, added=np.flatnonzero(is_added), known_anyway=known[known >= 0]
    )


def keep_what_was_learnt(
    record: Record, earlier: Record, rows: np.ndarray, last_labels: np.ndarray
) -> Record:
    """If the errors found were removed, carry over the earlier findings in place of the answers."""
    aside = rows[earlier.aside]
    error_proba = earlier.earlier_error
    if were_errors_removed(record, rows, earlier.labels, earlier.telling_answers):
        aside = rows[earlier.answers != UNKNOWN]
        error_proba = weigh_answers(earlier).error_proba
    record = set_aside(record, aside[aside >= 0])
    if error_proba is None:
        return record
    is_same = (rows >= 0) & (last_labels == record.labels_now[rows])
    carried = np.full(len(record.labels), np.nan)
    carried[rows[is_same]] = error_proba[is_same]
    return replace(record, earlier_error=carried)


def restore_labels(
    record: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> Record:
    """Give the rechecked ones of `rows` the `labels` that they had then, where those are known.

    Corrected rows would pass for confirmations, and the errors left in the others would vanish.
    """
    now = record.labels[rows]
    is_changed = (labels >= 0) & (labels != now) & (record.weights[rows] > 0)
    # If the whole table was labelled anew, the old labels say nothing about the present ones.
    is_anew = _is_labelled_anew(np.where(is_changed, labels, now), now, answers)
    rows = rows[is_changed & (answers >= 0)]
    labels = labels[is_changed & (answers >= 0)]
    if is_anew or not len(rows):
        return record
    restored = record.labels.copy()
    restored[rows] = labels
    if not record.has_evidence:
        return replace(record, labels=restored)
    # Bayes' rule takes the present label out of the first chances, and puts the old one in.
    counts = count_confusions(record.first_proba, record.labels, record.weights > 0) + 1
    changed = record.first_proba[rows] * (counts[:, labels] / counts[:, record.labels[rows]]).T
    proba = record.first_proba.copy()
    proba[rows] = changed / changed.sum(axis=1, keepdims=True)
    return replace(record, labels=restored, first_proba=proba)


def restore_doubt(record: Record, earlier: Record, rows: np.ndarray, labels: np.ndarray) -> Record:
    """Take the earlier first chances of an error, for the `rows` that still have those `labels`.

    Models that saw the corrections found little noise, and so doubt the other rows too little.
    """
    old = np.flatnonzero((rows >= 0) & earlier.is_in_doubt)
    old = old[record.is_in_doubt[rows[old]] & (record.labels[rows[old]] == labels[old])]
    proba = record.first_proba.copy()
    proba[rows[old]] = with_errors(proba[rows[old]], labels[old], earlier.first_doubt(old))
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
