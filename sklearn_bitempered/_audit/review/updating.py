"""Put answers on the rows of a record, from a vector, a sheet or an earlier audit."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.validation.frames import as_pandas
from ..._utils.validation.index import pandas_index
from ..._utils.validation.label_matching import NO_CLASS, UNKNOWN, as_cells, match_labels
from ..._utils.validation.labels import name_some
from ..._utils.warning_classes import LabelWarning, warn
from ..validation import answers as reader
from ..validation.slips import ONLY_CORRECTIONS
from . import changes, matching
from .keys import shorten
from .new_classes import add_classes, answered_only
from .record import Record
from .sampling import add_to_sample


def add_answers(record: Record, verified: Any, is_random: bool = False, X: Any = None) -> Record:
    """Return a record that also holds `verified`. A new answer replaces an earlier one.

    `X` is the record's table, if that is still at hand.
    """
    if verified is None:
        return record
    if isinstance(verified, Record):
        if is_random:
            raise ValueError("An audit knows which of its rows are random, so leave is_random out.")
        return _add_earlier(add_classes(record, answered_only(verified)), verified, X)
    verified = record.tags.flatten(verified, "verified") if record.tags else verified
    if hasattr(verified, "columns"):
        record, rows = _add_sheet(record, reader.read_columns(as_pandas(verified)))
    else:
        record, rows = _add_vector(record, verified)
    return add_to_sample(record, rows) if is_random else record


def warn_if_only_corrections(record: Record, rows: np.ndarray) -> None:
    """Warn if the answers on `rows` hardly ever confirm a label, although many should.

    Suspects that were answered from the top with none skipped may well all be wrong.
    """
    answered = rows[record.answers[rows] >= 0]
    if record.has_only_corrections(np.setdiff1d(answered, record.targeted_rows)):
        warn(LabelWarning(ONLY_CORRECTIONS))


def _answer(record: Record, rows: np.ndarray, answers: np.ndarray) -> Record:
    merged = record.answers.copy()
    is_placed = (rows >= 0) & (answers != UNKNOWN)
    merged[rows[is_placed]] = answers[is_placed]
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
    rows, has_cells, table_hashes = matching.find_sheet_rows(record, sheet)
    shown = sheet.get("given_label", np.full(len(rows), None))
    is_here = rows >= 0
    labels = np.where(is_here, record.labels[rows], UNKNOWN)
    is_unchanged = _has_hash(record, record.labels, table_hashes)
    if is_unchanged:  # so any other label on the sheet was typed over
        is_compared = is_here & (record.labels == record.labels_now)[rows] & record.has_vote[rows]
        reader.refuse_other_labels(shown[is_compared], record.given_label, rows[is_compared])
    else:
        labels = np.where((codes := match_labels(shown, record.classes)) >= 0, codes, labels)
    answers = reader.read_sheet_answers(sheet, record.classes, rows, labels)
    names = sheet["position" if "position" in sheet else "row_key"]
    _report_gone(names[~is_here & (answers != UNKNOWN)], answers, "sheet")
    if not is_unchanged:
        _check_labels(record, rows, labels, answers, has_cells)
    restored = changes.restore_labels(record, rows, labels, answers)
    is_removed = ~is_here | ((record.weights[rows] == 0) & record.has_vote[rows])
    is_same_table = is_unchanged or _has_hash(record, restored.labels, table_hashes)
    if is_removed[answers != UNKNOWN].any() or not is_same_table:
        restored = changes.restart_sample(restored, rows, labels, answers)
    return _answer(restored, rows, answers), rows[is_here & (answers != UNKNOWN)]


def _has_hash(record: Record, labels: np.ndarray, hashes: np.ndarray) -> bool:
    """Return whether a sheet was drawn from the record's rows when they had these labels."""
    return not len(hashes) or bool((hashes == shorten(record.hash_labels(labels))).all())


def _add_earlier(record: Record, earlier: Record, X: Any) -> Record:
    rows, has_cells = matching.find_earlier_rows(record, earlier, X)
    is_here = rows >= 0
    gone = np.flatnonzero(~is_here & (earlier.answers != UNKNOWN))
    _report_gone(pandas_index(earlier.index, gone).to_numpy(), earlier.answers, "earlier audit")
    codes = match_labels(as_cells(earlier.classes), record.classes)
    answers = np.where(earlier.answers >= 0, codes[earlier.answers.clip(0)], earlier.answers)
    if len(lost := np.unique(earlier.answers[is_here & (answers == NO_CLASS)])):
        raise ValueError(
            f"The earlier audit has the answers {name_some(earlier.classes[lost])}, which are not "
            f"among the classes {name_some(record.classes)}. Spell the labels as they were, or "
            "give the rechecked rows their answers as labels."
        )
    labels, last = np.where(earlier.has_vote, codes[[earlier.labels, earlier.labels_now]], UNKNOWN)
    is_changed = _check_labels(record, rows, last, answers, has_cells)
    is_removed = ~is_here | ((record.weights[rows] == 0) & (earlier.weights > 0))
    n_sampled = len(earlier.drawn) + len(earlier.table_sample)
    # The sample holds while the table has the same rows, and only answered labels have changed.
    if len(rows) != len(record.labels) or is_removed.any() or is_changed[answers == UNKNOWN].any():
        record = changes.restart_sample(record, rows, labels, answers)
    elif not record.has_evidence or n_sampled > len(record.drawn):
        record = changes.carry_over_sample(record, earlier, rows)
    record = changes.ignore(record, rows[earlier.ignored_rows])
    restored = changes.restore_labels(record, rows, labels, answers)
    is_restored = restored.labels != record.labels
    if is_restored.any() and record.has_evidence and earlier.has_evidence:
        restored = changes.restore_error_proba(restored, earlier, rows, labels)
    if record.votes and earlier.votes:
        votes = changes.restore_votes(record, earlier, rows, codes, is_restored)
        restored = replace(restored, votes=votes)
    return _answer(restored, rows, answers)


def _check_labels(
    record: Record, rows: np.ndarray, labels: np.ndarray, answers: np.ndarray, has_cells: bool
) -> np.ndarray:
    """Refuse `rows` that once had quite other `labels`, and return a mask of those that changed."""
    then = changes.settle_ties(record, rows, labels)
    now = np.where(record.has_vote, record.labels_now, UNKNOWN)[rows]
    known = np.flatnonzero((rows >= 0) & (then != UNKNOWN) & (now != UNKNOWN))
    matching.refuse_other_labels(then[known], now[known], answers[known], has_cells)
    return (rows >= 0) & (then != now)


def _report_gone(names: np.ndarray, answers: np.ndarray, source: str) -> None:
    if not len(names):
        return
    if len(names) == np.count_nonzero(answers != UNKNOWN):
        raise ValueError(
            f"None of the rows that the {source} has answers for is in this table. It may be "
            f"another table's, or the IDs or the tags may have changed. {matching.GIVE_IDS}"
        )
    where = "at its positions " * (source == "sheet")
    warn(
        LabelWarning(
            f"{len(names):,} of the {source}'s answers are left out, since this table lacks their "
            f"IDs: {where}{name_some(names)}."
        )
    )
