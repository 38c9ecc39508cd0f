"""Detect whether a text column holds numbers, dates or durations. Only `fit` does this."""

import warnings

import numpy as np
from pandas.tseries.api import guess_datetime_format

from .._data.blocks import sample_rows
from .reading import LONG_CELL, parse_dates, parse_durations, parse_number

# One cell may not show the format: "May" is a full and a short name, and pandas can miss "PM".
CELLS_FOR_FORMAT = 30


def detect_kind(cells: np.ndarray) -> tuple[str, str | None]:
    """Return "number", "date", "duration" or "category", and the format of the dates.

    `cells` are a column's distinct texts, with "" for a gap. A kind must suit every one of them.
    """
    cells = cells[cells != ""]
    if not len(cells) or max(map(len, cells)) > LONG_CELL:
        return "category", None
    if not any(np.isnan(parse_number(cell)) for cell in cells):
        return "number", None
    with warnings.catch_warnings(action="ignore"):  # pandas warns of the formats that fail
        if date_format := _find_date_format(cells):
            return "date", date_format
        # Require ":" or "day", or a code such as "2D" would be a duration too.
        is_timed = all(":" in cell or "day" in cell for cell in cells)
        if is_timed and not np.isnan(parse_durations(cells)).any():
            return "duration", None
    return "category", None


def _find_date_format(cells: np.ndarray) -> str | None:
    """Return the first of pandas' guesses that reads all the cells, month first if it can be."""
    sample = cells[sample_rows(len(cells), CELLS_FOR_FORMAT)]
    printable = [cell for cell in sample if cell.isprintable()]
    month_first, day_first = (
        [guess_datetime_format(cell, dayfirst) for cell in printable] for dayfirst in (False, True)
    )
    for date_format in filter(None, dict.fromkeys([*month_first, "ISO8601", *day_first])):
        if not any(np.isnan(parse_dates(part, date_format)).any() for part in (sample, cells)):
            return date_format
    return None
