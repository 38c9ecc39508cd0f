"""Read the answers of whoever rechecked rows, as they come back from a CSV or a spreadsheet."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .features import as_pandas
from .index import Index, refuse_other_order
from .labels import is_missing, meaning_of, name_some
from .slips import check_lost_answers, refuse_unrelated, warn_if_unfilled, warn_of_unconfirmed

UNKNOWN, UNDECIDED = -1, -2
CANNOT_DECIDE = "?"
# Spreadsheets and CSV readers turn booleans into numbers and back.
BOOLEAN_NUMBERS = {"true": 1, "false": 0}
NO_CLASS = -3


def read_answers(verified: Any, classes: np.ndarray, given: np.ndarray, index: Index) -> np.ndarray:
    """Return each row's true class, UNKNOWN or UNDECIDED, from a vector or a filled-in sheet."""
    if verified is None:
        return np.full(len(given), UNKNOWN)
    if hasattr(verified, "columns"):
        return _read_sheet(as_pandas(verified), classes, given)
    cells = as_cells(verified)
    if cells.shape != given.shape:
        raise ValueError(
            f"verified must have an entry for each of the {len(given):,} rows, with None or NaN "
            f"where there is no answer; got shape {cells.shape}. Or pass the sheet of to_recheck."
        )
    refuse_other_order(verified, index, "verified")
    answers = match_labels(cells, classes)
    refuse_unrelated(cells, answers, _positions_in(classes, given), classes)
    check_lost_answers(cells, classes, [])
    return _complete_answers(answers, cells, classes, np.arange(len(cells)))


def _positions_in(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return positions in `classes`. A label that is no class (at weight 0) gets any position."""
    return np.searchsorted(classes, labels).clip(max=len(classes) - 1)


def write_answers(answers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Undo `read_answers`."""
    return np.array([*classes.tolist(), CANNOT_DECIDE, None], dtype=object)[answers]


def as_cells(values: Any) -> np.ndarray:
    """Return Python objects, with nothing cast and nothing masked."""
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    for method in ("to_pylist", "to_list"):  # through NumPy, integers with gaps would be floats
        values = getattr(values, method)() if hasattr(values, method) else values
    return np.array(values, dtype=object)


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def match_labels(cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the one class that each cell can mean, UNKNOWN for a blank, or else NO_CLASS."""
    exact = {label: code for code, label in enumerate(classes.tolist())}
    meanings = defaultdict(list)
    for label, code in exact.items():
        meanings[_meaning(label)].append(code)

    def match(cell: Any) -> int:
        if is_missing(cell):
            return UNKNOWN
        codes = [exact[cell]] if cell in exact else meanings.get(_meaning(cell), [])
        return codes[0] if len(codes) == 1 else UNKNOWN if is_blank(cell) else NO_CLASS

    known: dict[Any, int] = {}
    return np.array(
        [known[c] if c in known else known.setdefault(c, match(c)) for c in cells], np.intp
    )


def check_known_labels(labels: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Return each label's position in `classes`, or refuse those that name none of them."""
    codes = match_labels(cells := as_cells(labels).ravel(), classes)
    if (codes < 0).any():
        raise ValueError(
            f"{name} holds {name_some(pd.unique(cells[codes < 0]))}, which are not among the "
            f"classes {name_some(classes)}. Correct the spelling, or leave those out."
        )
    return codes


def _meaning(label: Any) -> Any:
    meaning: Any = meaning_of(label)
    return BOOLEAN_NUMBERS.get(meaning, meaning)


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
            f"or write {CANNOT_DECIDE} where nobody can decide. If the reader has changed them, "
            "read the sheet with dtype=str."
        )
    return answers


def _read_sheet(sheet: Any, classes: np.ndarray, given: np.ndarray) -> np.ndarray:
    names = {str(name).strip().casefold(): name for name in sheet.columns}
    names |= {name: name for name in names if name in sheet.columns}  # an exact name wins
    lacking = [name for name in ("position", "verified_label") if name not in names]
    if lacking:
        raise ValueError(
            f"The sheet lacks the columns {lacking}; it has {list(sheet.columns)}. Keep those of "
            "to_recheck, and check the separator that it was read with."
        )
    positions, cells = (as_cells(sheet[names[name]]) for name in ("position", "verified_label"))
    is_used = ~(np.vectorize(is_blank, [bool])(positions) & np.vectorize(is_blank, [bool])(cells))
    rows, cells = _read_positions(positions[is_used], len(given)), cells[is_used]
    shown: list[tuple[Any, Any]] = []
    if "suggested_label" in names:
        shown += [(cell, None) for cell in as_cells(sheet[names["suggested_label"]])[is_used]]
    if "given_label" in names:
        labels = as_cells(sheet[names["given_label"]])[is_used]
        _refuse_foreign_sheet(labels, given, rows)
        shown += zip(labels, given[rows].tolist(), strict=True)
    check_lost_answers(cells, classes, shown)
    codes = _complete_answers(match_labels(cells, classes), cells, classes, rows)
    is_answered = codes != UNKNOWN
    warn_if_unfilled(is_answered)
    n_skipped = (np.trim_zeros(is_answered, "b") == 0).sum()
    warn_of_unconfirmed(codes, _positions_in(classes, given[rows]), n_skipped)
    answers = np.full(len(given), UNKNOWN)
    rows, codes, cells = rows[is_answered], codes[is_answered], cells[is_answered]
    answers[rows] = codes
    clashes = np.isin(rows, rows[answers[rows] != codes])
    if clashes.any():
        raise ValueError(
            f"The sheet has different answers for one row: {name_some(cells[clashes])} at the "
            f"positions {name_some(rows[clashes])}. Keep one for each."
        )
    return answers


def _read_positions(cells: np.ndarray, n_rows: int) -> np.ndarray:
    numbers: list[Any] = [meaning_of(cell) for cell in cells]
    bad = np.array([isinstance(n, str) or n % 1 != 0 or not 0 <= n < n_rows for n in numbers], bool)
    if bad.any():
        raise ValueError(
            f"The sheet has the positions {name_some(cells[bad])}, but this audit's run from 0 to "
            f"{n_rows - 1}. Leave that column as it was, and update the audit that made the sheet."
        )
    return np.array([int(number) for number in numbers], np.intp)


def _refuse_foreign_sheet(cells: np.ndarray, given: np.ndarray, rows: np.ndarray) -> None:
    pairs = zip(cells, given[rows].tolist(), strict=True)
    bad = np.array([not is_blank(a) and _meaning(a) != _meaning(b) for a, b in pairs], bool)
    if bad.any():
        raise ValueError(
            f"The sheet gives the labels {name_some(cells[bad])} at the positions "
            f"{name_some(rows[bad])}, where this audit has {name_some(given[rows[bad]])}. Update "
            "the audit that made the sheet, and write answers only in verified_label."
        )
