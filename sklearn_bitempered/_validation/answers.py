"""Read the answers of whoever rechecked rows, as they come back from a CSV or a spreadsheet."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from .labels import is_missing, meaning_of, name_some

UNKNOWN, UNDECIDED = -1, -2
CANNOT_DECIDE = "?"
# Spreadsheets and CSV readers turn booleans into numbers and back.
BOOLEAN_NUMBERS = {"true": 1, "false": 0}
NO_CLASS = -3
# Labels that read_csv and read_excel turn into blanks.
READ_AS_BLANK = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "None", "NULL", "null")


def read_answers(verified: Any, classes: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Return each row's true class, UNKNOWN or UNDECIDED, from a vector or a filled-in sheet."""
    if verified is None:
        return np.full(len(given), UNKNOWN)
    if hasattr(verified, "columns"):
        return _read_sheet(verified, classes, given)
    cells = as_cells(verified)
    if cells.shape != given.shape:
        raise ValueError(
            f"verified must have an entry for each of the {len(given):,} rows, with None or NaN "
            f"where there is no answer; got shape {cells.shape}. Or pass the sheet of to_recheck."
        )
    return _encode_answers(cells, classes, np.arange(len(cells)))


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


def _meaning(label: Any) -> Any:
    meaning: Any = meaning_of(label)
    return BOOLEAN_NUMBERS.get(meaning, meaning)


def _encode_answers(cells: np.ndarray, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    answers = match_labels(cells, classes)
    unmatched = np.flatnonzero(answers == NO_CLASS)
    answers[[i for i in unmatched if meaning_of(cells[i]) == CANNOT_DECIDE]] = UNDECIDED
    bad = answers == NO_CLASS
    if bad.any():
        raise ValueError(
            f"The answers {name_some(cells[bad])} at the positions {name_some(rows[bad])} do not "
            f"each name one of the classes {name_some(classes)}. Correct them, leave them blank, "
            f"or write {CANNOT_DECIDE} where nobody can decide."
        )
    return answers


def _read_sheet(sheet: Any, classes: np.ndarray, given: np.ndarray) -> np.ndarray:
    names = {str(name).strip().casefold(): name for name in sheet.columns}
    lacking = [name for name in ("position", "verified_label") if name not in names]
    if lacking:
        raise ValueError(
            f"The sheet lacks the columns {lacking}; it has {list(sheet.columns)}. Keep those of "
            "to_recheck, and check the separator that it was read with."
        )
    positions, cells = (as_cells(sheet[names[name]]) for name in ("position", "verified_label"))
    is_used = ~(np.vectorize(is_blank, [bool])(positions) & np.vectorize(is_blank, [bool])(cells))
    rows, cells = _read_positions(positions[is_used], len(given)), cells[is_used]
    if "given_label" in names:
        labels = as_cells(sheet[names["given_label"]])[is_used]
        _refuse_foreign_sheet(labels, given, rows)
        _refuse_lost_answers(labels, cells, given[rows])
    codes, answers = _encode_answers(cells, classes, rows), np.full(len(given), UNKNOWN)
    rows, codes, cells = (part[codes != UNKNOWN] for part in (rows, codes, cells))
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


def _refuse_lost_answers(labels: np.ndarray, cells: np.ndarray, given: np.ndarray) -> None:
    pairs = zip(labels, given.tolist(), strict=True)
    lost = sorted({label for cell, label in pairs if is_blank(cell) and label in READ_AS_BLANK})
    if lost and any(map(is_blank, cells)):
        raise ValueError(
            f"The labels {lost} were read as blanks, so such answers are lost. Read the sheet with "
            "keep_default_na=False."
        )
