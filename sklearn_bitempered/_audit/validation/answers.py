"""Read the answers of whoever rechecked rows, as they come back from a CSV or a spreadsheet."""

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.validation.index import Index, refuse_other_order
from ..._utils.validation.label_matching import (
    NO_CLASS,
    UNKNOWN,
    as_cells,
    is_blank,
    match_labels,
    may_mean,
)
from ..._utils.validation.labels import meaning_of, name_some
from .slips import check_lost_answers, refuse_unrelated, warn_of_blanks

UNDECIDED = -2
CANNOT_DECIDE = "?"
READ_COLUMNS = ("position", "row_key", "given_label", "suggested_label", "verified_label")


def read_answers(
    verified: Any, classes: np.ndarray, labels: np.ndarray, index: Index
) -> np.ndarray:
    """Return each row's true class, UNKNOWN or UNDECIDED. `labels` are positions in `classes`."""
    cells = as_cells(verified)
    if cells.shape != labels.shape:
        raise ValueError(
            f"verified must have an entry for each of the {len(labels):,} rows, with None or NaN "
            f"where there is no answer; got shape {cells.shape}. Or pass the sheet of to_recheck, "
            "or the audit that holds the answers."
        )
    refuse_other_order(verified, index, "verified")
    answers = match_labels(cells, classes)
    refuse_unrelated(cells, answers, labels, classes)
    check_lost_answers(cells, classes, [])
    return _complete_answers(answers, cells, classes, np.arange(len(cells)))


def write_answers(answers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Undo `read_answers`."""
    return np.array([*classes.tolist(), CANNOT_DECIDE, None], dtype=object)[answers]


def check_known_labels(labels: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Return each label's position in `classes`, or refuse those that name none of them."""
    codes = match_labels(cells := as_cells(labels).ravel(), classes)
    if (codes < 0).any():
        raise ValueError(
            f"{name} holds {name_some(pd.unique(cells[codes < 0]))}, which are not among the "
            f"classes {name_some(classes)}. Correct the spelling, or leave those out."
        )
    return codes


def _complete_answers(
    answers: np.ndarray, cells: np.ndarray, classes: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Mark the unmatched cells that hold CANNOT_DECIDE as UNDECIDED, and refuse any others."""
    unmatched = np.flatnonzero(answers == NO_CLASS)
    answers[[i for i in unmatched if meaning_of(cells[i]) == CANNOT_DECIDE]] = UNDECIDED
    bad = answers == NO_CLASS
    if bad.any():
        raise ValueError(
            f"The answers {name_some(cells[bad])} at the positions {name_some(rows[bad])} do not "
            f"each name one of the classes {name_some(classes)}. Correct them, leave them blank, "
            f"or write {CANNOT_DECIDE} where nobody can decide. For a class that no label has, "
            "call audit.update(answers, new_classes=[...]). If the reader has changed them, read "
            "the sheet with dtype=str."
        )
    return answers


def read_columns(sheet: Any) -> dict[str, np.ndarray]:
    """Return the cells of a sheet's own columns, without the rows that are blank in them."""
    names = {str(name).strip().casefold(): name for name in sheet.columns}
    names |= {name: name for name in names if name in sheet.columns}  # an exact name wins
    found = {name: as_cells(sheet[names[name]]) for name in READ_COLUMNS if name in names}
    if "verified_label" not in found or not {"position", "row_key"} & set(found):
        lacking = [name for name in ("position", "verified_label") if name not in found]
        raise ValueError(
            f"The sheet lacks the columns {lacking}; it has {list(sheet.columns)}. Keep those of "
            "to_recheck, and check the separator that it was read with."
        )
    essential = [found[name] for name in ("position", "row_key", "verified_label") if name in found]
    is_used = ~np.vectorize(is_blank, [bool])(np.array(essential)).all(axis=0)
    return {name: cells[is_used] for name, cells in found.items()}


def read_sheet_answers(
    sheet: dict[str, np.ndarray], classes: np.ndarray, rows: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return the answer on each line of a sheet.

    `rows` are the lines' positions in the audit, or -1, and `labels` the positions in `classes` of
    the labels that they showed, or a negative number.
    """
    cells = sheet["verified_label"]
    written = np.where(labels >= 0, as_cells(classes)[labels.clip(0)], "")
    shown = [(cell, None) for cell in sheet.get("suggested_label", ())]
    shown += zip(sheet.get("given_label", ()), written, strict=False)
    check_lost_answers(cells, classes, shown)
    answers = match_labels(cells, classes)
    answers[(rows < 0) & (answers == NO_CLASS)] = UNDECIDED  # its class may be gone with its row
    answers = _complete_answers(answers, cells, classes, sheet.get("position", rows))
    warn_of_blanks(answers, labels)
    is_placed = (answers != UNKNOWN) & (rows >= 0)
    pairs = np.unique(np.column_stack([rows, answers])[is_placed], axis=0)
    clashes = is_placed & np.isin(rows, pairs[1:, 0][np.diff(pairs[:, 0]) == 0])
    if clashes.any():
        raise ValueError(
            f"The sheet has different answers for one row: {name_some(cells[clashes])} at the "
            f"positions {name_some(rows[clashes])}. Keep one for each."
        )
    return answers


def read_positions(cells: np.ndarray, n_rows: int) -> np.ndarray:
    numbers: list[Any] = [meaning_of(cell) for cell in cells]
    bad = np.array([isinstance(n, str) or n % 1 != 0 or not 0 <= n < n_rows for n in numbers], bool)
    if bad.any():
        raise ValueError(
            f"The sheet has the positions {name_some(cells[bad])}, but this audit's run from 0 to "
            f"{n_rows - 1}. Leave that column as it was, and update the audit that made the sheet."
        )
    return np.array([int(number) for number in numbers], np.intp)


def refuse_other_labels(cells: np.ndarray, given: np.ndarray, rows: np.ndarray) -> None:
    """Refuse a sheet whose `cells` under given_label are not the labels `given[rows]`."""
    pairs = zip(cells, given[rows].tolist(), strict=True)
    bad = np.array([not (is_blank(a) or a == b or may_mean(a, b)) for a, b in pairs], bool)
    if bad.any():
        raise ValueError(
            f"The sheet gives the labels {name_some(cells[bad])} at the positions "
            f"{name_some(rows[bad])}, where this audit has {name_some(given[rows[bad]])}. Update "
            "the audit that made the sheet, and write answers only in verified_label."
        )
