"""Put answers on the rows of a record, from a vector, a sheet or an earlier audit."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils.warning_classes import LabelWarning, warn
from .._validation import answers as reader
from .._validation.answers import NO_CLASS, UNKNOWN, as_cells, match_labels
from .._validation.frames import as_pandas
from .._validation.index import pandas_index
from .._validation.labels import name_some
from .._validation.slips import warn_of_unconfirmed
from . import changes
from .keys import Keys
from .record import Record
from .sampling import add_to_sample

GIVE_IDS = (
    "A row is known by its ID, or else by all its cells, and among equal rows by its label. So "
    "give the table an ID as its index, as with set_index('id'). That must have no repeats, and if "
    "it is made of integers, a name."
)


def add_answers(record: Record, verified: Any, is_random: bool = False) -> Record:
    """Return a record that also holds `verified`. A new answer replaces an earlier one."""
    if verified is None:
        return record
    if isinstance(verified, Record):
        if is_random:
            raise ValueError("An audit knows which of its rows are random, so leave is_random out.")
        return _add_earlier(record, verified)
    verified = record.tags.flatten(verified, "verified") if record.tags else verified
    if hasattr(verified, "columns"):
        record, rows = _add_sheet(record, reader.read_columns(as_pandas(verified)))
    else:
        record, rows = _add_vector(record, verified)
    return add_to_sample(record, rows) if is_random else record


def holds_answers(record: Record, sheet: pd.DataFrame) -> bool:
    """Return whether the record already has every answer of the sheet, on the same row."""
    columns = reader.read_columns(sheet)
    n_answers = sum(not reader.is_blank(cell) for cell in columns["verified_label"])
    if not n_answers:
        return True
    try:
        with warnings.catch_warnings(action="ignore", category=LabelWarning):
            updated, rows = _add_sheet(record, columns)
    except ValueError:  # they are another table's, or need mending
        return False
    return len(rows) == n_answers and np.array_equal(updated.answers, record.answers)


def warn_if_only_corrections(record: Record, rows: np.ndarray) -> None:
    """Warn if the answers on `rows` hardly ever confirm a label, although many should.

    Suspects that were answered from the top with none skipped may well all be wrong.
    """
    rows = np.setdiff1d(rows[record.answers[rows] >= 0], record.known_anyway)
    n_expected = record.expected_confirmations(rows)
    warn_of_unconfirmed(record.answers[rows], record.labels[rows], n_expected)


def _answer(record: Record, rows: np.ndarray, answers: np.ndarray) -> Record:
    merged = record.answers.copy()
    merged[rows[answers != UNKNOWN]] = answers[answers != UNKNOWN]
    return replace(record, answers=merged)


def _add_vector(record: Record, verified: Any) -> tuple[Record, np.ndarray]:
    """Return the new record, and the positions of the rows that the vector answers."""
    answers = reader.read_answers(verified, record.classes, record.labels_now, record.index)
    rows = np.flatnonzero(answers != UNKNOWN)
    if not record.has_evidence:  # nothing tells which of them were drawn at random
        record = replace(record, draws=np.where(answers == UNKNOWN, record.draws, np.nan))
    return _answer(record, rows, answers[rows]), rows


def _add_sheet(record: Record, sheet: dict[str, np.ndarray]) -> tuple[Record, np.ndarray]:
    """Return the same for a sheet."""
    blank = np.full(len(sheet["verified_label"]), None)
    rows = np.full(len(blank), -1)
    is_keyed, is_relabelled = np.zeros((2, len(rows)), bool)
    if record.digests is not None and "row_key" in sheet:
        wanted, is_keyed = Keys.parse(sheet["row_key"])
        keyed = record if len(record.rows_with(wanted.digests)) else record.without_ids()
        near = keyed.rows_with(wanted.digests)
        own = keyed.keys(near)
        found = own.find(wanted)
        rows[is_keyed] = np.r_[near, -1][found]
        is_relabelled[is_keyed] = np.append(own.variants, np.uint64(0))[found] != wanted.variants
    positions = sheet.get("position", blank)
    rows[~is_keyed] = reader.read_positions(positions[~is_keyed], len(record.labels))
    if not is_keyed.all() and (pd.to_numeric(positions, "coerce") != rows)[is_keyed].any():
        raise ValueError(
            f"The sheet has no row_key at the positions {name_some(positions[~is_keyed])}, and its "
            "other rows have moved in this table. Restore those keys, or update the audit that "
            "made the sheet."
        )
    is_relabelled |= (record.labels != record.labels_now)[rows] & is_keyed
    shown = sheet.get("given_label", blank)
    reader.refuse_other_labels(shown[~is_relabelled], record.given_label, rows[~is_relabelled])
    labels = np.where(is_relabelled, match_labels(shown, record.classes), record.labels[rows])
    answers = reader.read_sheet_answers(sheet, record.classes, rows, labels)
    is_gone = (rows < 0) & (answers != UNKNOWN)
    names = sheet["position" if "position" in sheet else "row_key"][is_gone]
    _report_gone(record, names, answers, "sheet")
    confirmed = changes.settle_ties(record, rows, np.where(answers == labels, labels, UNKNOWN))
    changes.refuse_unrelated_labels(record, rows, confirmed)
    is_here = rows >= 0
    if changes.were_errors_removed(record, rows, labels, answers):
        record = changes.set_aside(record, rows[is_here & (answers != UNKNOWN)])
    record = changes.restore_labels(record, rows[is_here], labels[is_here], answers[is_here])
    return _answer(record, rows[is_here], answers[is_here]), rows[is_here & (answers != UNKNOWN)]


def _add_earlier(record: Record, earlier: Record) -> Record:
    codes = match_labels(as_cells(earlier.classes), record.classes)
    rows = _find_rows(record, earlier, codes)
    gone = np.flatnonzero((rows < 0) & (earlier.answers != UNKNOWN))
    names = pandas_index(earlier.index, gone).to_numpy()
    _report_gone(record, names, earlier.answers, "earlier audit")
    old = np.flatnonzero(rows >= 0)
    all_answers = np.where(earlier.answers >= 0, codes[earlier.answers.clip(0)], earlier.answers)
    answers = all_answers[old]
    if (answers == NO_CLASS).any():
        lost = earlier.classes[np.unique(earlier.answers[old[answers == NO_CLASS]])]
        raise ValueError(
            f"The earlier audit has the answers {name_some(lost)}, which are not among the classes "
            f"{name_some(record.classes)}. Spell the labels as they were, or give the rechecked "
            "rows their answers as labels."
        )
    last_labels = np.where(earlier.has_vote, codes[earlier.labels_now], UNKNOWN)
    last_labels = changes.settle_ties(record, rows, last_labels)
    changes.refuse_unrelated_labels(record, rows, last_labels)
    if not record.has_evidence or len(earlier.drawn) > len(record.drawn):
        record = changes.take_random_order(record, earlier, rows)
    labels = np.where(earlier.has_vote, codes[earlier.labels], UNKNOWN)
    # A rechecked row keeps the label that it had, since a tie may come from the correction.
    labels = np.where(all_answers >= 0, labels, changes.settle_ties(record, rows, labels))
    if changes.were_others_corrected(record, earlier, rows, labels, all_answers):
        record = changes.set_aside(record, rows[old][answers != UNKNOWN])
        record = replace(record, has_rate=record.has_rate and record.has_evidence)
        return _answer(record, rows[old], answers)
    record = changes.keep_what_was_learnt(record, earlier, rows, last_labels)
    restored = changes.restore_labels(record, rows[old], labels[old], answers)
    is_restored = restored.labels != record.labels
    if is_restored.any() and record.has_evidence and earlier.has_evidence:
        restored = changes.restore_doubt(restored, earlier, rows, codes[earlier.labels])
    if record.votes and earlier.votes:
        votes = changes.restore_votes(record, earlier, rows, codes, is_restored)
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
    has_one_ids = (record.cell_digests is None) != (earlier.cell_digests is None)
    if has_one_ids and not len(record.rows_with(earlier.digests)):
        record = record.without_ids()
        earlier = earlier.without_ids()
    # Only the label tells equal rows apart, so each set of them may or may not have been corrected.
    own = record.keys(labels=record.labels_now)
    as_given = own.find(earlier.keys(labels=earlier.labels_now))
    as_corrected = own.find(earlier.keys(labels=corrected))
    gains = pd.Series(np.sign(as_corrected + 1) - np.sign(as_given + 1))
    rows = np.where(gains.groupby(earlier.digests).transform("sum") > 0, as_corrected, as_given)
    # Where only some were, match the remaining answered rows by their corrected label.
    lost = np.flatnonzero((rows < 0) & (earlier.answers >= 0))
    free = np.flatnonzero(~np.isin(np.arange(len(record.labels)), rows))
    found = record.keys(free, record.labels_now).find(earlier.keys(lost, corrected))
    found = np.r_[free, -1][found]
    rows[lost] = np.where(record.labels_now[found] == codes[corrected[lost]], found, -1)
    return rows


def _report_gone(record: Record, names: np.ndarray, answers: np.ndarray, source: str) -> None:
    if not len(names):
        return
    if len(names) == np.count_nonzero(answers != UNKNOWN):
        of_tags = " Name the tags too, as a dataframe's columns." if record.tags else ""
        raise ValueError(
            f"None of the rows that the {source} has answers for is in this table. It may be "
            f"another table's, or its IDs or columns may have changed. {GIVE_IDS}{of_tags}"
        )
    where = "at its positions " * (source == "sheet")
    warn(
        LabelWarning(
            f"{len(names):,} of the {source}'s answers are left out, since this table lacks their "
            f"rows: {where}{name_some(names)}. If those were only edited: {GIVE_IDS}"
        )
    )
