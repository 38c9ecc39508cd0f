"""Put answers on the rows of a record, from a vector, a sheet or an earlier audit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._data.votes import Votes
from .._utils.warning_classes import LabelWarning, warn
from .._validation import answers as reader
from .._validation.answers import UNKNOWN, as_cells, match_labels
from .._validation.features import as_pandas
from .._validation.index import pandas_index
from .._validation.labels import name_some
from .._validation.slips import warn_of_unconfirmed
from .estimates import count_confusions
from .keys import Keys
from .record import Record

# Whoever corrects the errors that were found leaves at most this share of them.
UNCORRECTED = 0.1
GIVE_IDS = (
    "A row is known by its ID, or else by all its cells, so give the table an ID as its index "
    "before the first audit, as with set_index('id'). Name any tags, as a dataframe's columns."
)


def add_answers(record: Record, verified: Any) -> Record:
    """Return a record that also holds `verified`. A new answer replaces an earlier one."""
    if verified is None:
        return record
    if isinstance(verified, Record):
        return _add_earlier(record, verified)
    verified = record.tags.flatten(verified, "verified") if record.tags else verified
    if hasattr(verified, "columns"):
        return _add_sheet(record, reader.read_columns(as_pandas(verified)))
    answers = reader.read_answers(verified, record.classes, record.labels_now, record.index)
    rows = np.flatnonzero(answers != UNKNOWN)
    if not record.has_evidence:  # nothing tells which of them were drawn at random
        record = replace(record, draws=np.where(answers == UNKNOWN, record.draws, np.nan))
    return _answer(record, rows, answers[rows])


def warn_if_only_corrections(record: Record, rows: np.ndarray) -> None:
    """Warn if the answers on `rows` hardly ever confirm a label, although many should."""
    rows = rows[record.answers[rows] >= 0]
    n_expected = np.nansum(record.first_proba[rows, record.labels[rows]])
    warn_of_unconfirmed(record.answers[rows], record.labels[rows], n_expected)


def _answer(record: Record, rows: np.ndarray, answers: np.ndarray) -> Record:
    merged = record.answers.copy()
    merged[rows[answers != UNKNOWN]] = answers[answers != UNKNOWN]
    record = replace(record, answers=merged)
    if record.has_evidence:
        warn_if_only_corrections(record, rows[answers != UNKNOWN])
    return record


def _add_sheet(record: Record, sheet: dict[str, np.ndarray]) -> Record:
    blank = np.full(len(sheet["verified_label"]), None)
    rows = np.full(len(blank), -1)
    is_keyed, is_relabelled = np.zeros((2, len(rows)), bool)
    if record.digests is not None and "row_key" in sheet:
        wanted, is_keyed = Keys.parse(sheet["row_key"])
        near = record.rows_with(wanted.digests)
        own = record.keys(near)
        found = own.find(wanted)
        rows[is_keyed] = np.r_[near, -1][found]
        is_relabelled[is_keyed] = np.append(own.variants, np.uint64(0))[found] != wanted.variants
    positions = sheet.get("position", blank)[~is_keyed]
    rows[~is_keyed] = reader.read_positions(positions, len(record.labels))
    shown = sheet.get("given_label", blank)
    reader.refuse_other_labels(shown[~is_relabelled], record.given_label, rows[~is_relabelled])
    labels = np.where(is_relabelled, match_labels(shown, record.classes), record.labels[rows])
    answers = reader.read_sheet_answers(sheet, record.classes, rows, labels)
    is_gone = (rows < 0) & (answers != UNKNOWN)
    _report_gone(sheet["position" if "position" in sheet else "row_key"][is_gone], answers, "sheet")
    is_here = rows >= 0
    record = _restore_labels(record, rows[is_here], labels[is_here], answers[is_here])
    return _answer(record, rows[is_here], answers[is_here])


def _add_earlier(record: Record, earlier: Record) -> Record:
    codes = match_labels(as_cells(earlier.classes), record.classes)
    rows = _find_rows(record, earlier, codes)
    gone = np.flatnonzero((rows < 0) & (earlier.answers != UNKNOWN))
    _report_gone(pandas_index(earlier.index, gone).to_numpy(), earlier.answers, "earlier audit")
    old = np.flatnonzero(rows >= 0)
    answers = earlier.answers[old]
    named = earlier.classes[np.unique(answers[answers >= 0])]
    reader.check_known_labels(named, record.classes, "The earlier audit")
    answers = np.where(answers >= 0, codes[answers], answers)
    if not record.has_evidence or len(earlier.sample.rows) > len(record.sample.rows):
        draws = record.draws.copy()
        is_kept = np.isfinite(earlier.draws[old]) | (answers != UNKNOWN)
        draws[rows[old[is_kept]]] = earlier.draws[old[is_kept]]
        reach = earlier.sample_end if len(earlier.sample.rows) else 0.0
        record = replace(record, draws=draws, reach=reach)
    labels = np.where(earlier.has_vote, codes[earlier.labels], UNKNOWN)[old]
    restored = _restore_labels(record, rows[old], labels, answers)
    if record.votes and earlier.votes:
        votes = _restore_votes(record, earlier, rows, codes, restored.labels != record.labels)
        restored = replace(restored, votes=votes)
    return _answer(restored, rows[old], answers)


def _find_rows(record: Record, earlier: Record, codes: np.ndarray) -> np.ndarray:
    """Return the position in `record` of each earlier row, or -1. `codes` map the classes."""
    corrected = np.where(earlier.answers >= 0, earlier.answers, earlier.labels_now)
    if record.digests is None or earlier.digests is None:
        if len(record.labels) == len(earlier.labels):
            is_same = (record.labels_now == codes[[earlier.labels_now, corrected]]).any(axis=0)
            if is_same[record.has_vote].all():
                return np.arange(len(corrected))
        raise ValueError(
            "The rows of the earlier audit can only be found by position, but this table has other "
            "labels or another length. Pass it whole and in the same order. To change a table "
            "between audits, give it an ID as its index, as with set_index('id')."
        )
    # Only the label tells equal rows apart, so each set of them may or may not have been corrected.
    own = record.keys()
    as_given, as_corrected = (own.find(earlier.keys(labels=y)) for y in (None, corrected))
    gains = pd.Series(np.sign(as_corrected + 1) - np.sign(as_given + 1))
    return np.where(gains.groupby(earlier.digests).transform("sum") > 0, as_corrected, as_given)


def _report_gone(names: np.ndarray, answers: np.ndarray, source: str) -> None:
    if not len(names):
        return
    if len(names) == np.count_nonzero(answers != UNKNOWN):
        raise ValueError(
            f"None of the rows that the {source} has answers for is in this table. It may be "
            f"another table's, or the columns may have changed. {GIVE_IDS}"
        )
    where = "at its positions " * (source == "sheet")
    warn(
        LabelWarning(
            f"{len(names):,} of the {source}'s answers are left out, since this table lacks their "
            f"rows: {where}{name_some(names)}. If those were only edited: {GIVE_IDS}"
        )
    )


def _restore_labels(
    record: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> Record:
    """Give the rechecked ones of `rows` the `labels` that they had then, where those are known.

    Corrected rows would pass for confirmations, and the errors left in the others would vanish.
    """
    now = record.labels[rows]
    is_changed = (labels >= 0) & (labels != now) & (record.weights[rows] > 0)
    is_answered = answers >= 0
    n_found = np.count_nonzero(is_answered & (answers != labels))
    is_corrected = np.count_nonzero(is_answered & (answers != now)) <= UNCORRECTED * n_found
    rows = rows[is_changed & is_answered]
    labels = labels[is_changed & is_answered]
    # If the whole table was labelled anew, the old labels say nothing about the present ones.
    is_anew = not is_corrected and np.sum(is_changed & ~is_answered) > len(rows)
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


def _restore_votes(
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
