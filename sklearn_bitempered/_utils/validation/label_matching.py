"""Match cells with classes, although a CSV file or a spreadsheet has changed their spelling."""

import math
import re
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from .labels import is_missing, meaning_of

UNKNOWN = -1
NO_CLASS = -3
# Spreadsheets and CSV readers turn booleans into numbers and back.
BOOLEANS = {"true": 1, "false": 0}
# Excel, and a float, keep this many digits of a number.
EXACT_DIGITS = 15


def as_cells(values: Any) -> np.ndarray:
    """Return Python objects, with nothing cast and nothing masked."""
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    for method in ("to_pylist", "to_list"):  # through NumPy, integers with nulls would be floats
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

    @cache
    def match(cell: Any) -> int:
        if is_missing(cell):
            return UNKNOWN
        if _is_rounded(cell):
            codes = [code for label, code in exact.items() if may_mean(cell, label)]
        else:
            cell = cell if cell in exact else _unescape(cell)
            codes = [exact[cell]] if cell in exact else meanings.get(_meaning(cell), [])
        return codes[0] if len(codes) == 1 else UNKNOWN if is_blank(cell) else NO_CLASS

    return np.fromiter(map(match, cells), np.intp)


def _meaning(label: Any) -> Any:
    meaning: Any = meaning_of(_unescape(label))
    return BOOLEANS.get(meaning, meaning)


def may_mean(cell: Any, label: Any) -> bool:
    meaning = _meaning(label)
    if _is_rounded(cell) and not isinstance(meaning, str):
        return math.isclose(cell, meaning, rel_tol=10.0**-EXACT_DIGITS)
    return _meaning(cell) == meaning


def _is_rounded(cell: Any) -> bool:
    """Return whether it is a float too large to hold every digit, as of a long code."""
    return isinstance(cell, float) and abs(cell) >= 2**53


def _unescape(cell: Any) -> Any:
    """A workbook spells a carriage return as _x000D_, and read_excel leaves it so."""
    if not isinstance(cell, str):
        return cell
    return re.sub("_x(00[01][0-9A-Fa-f])_", lambda found: chr(int(found[1], 16)), cell)
