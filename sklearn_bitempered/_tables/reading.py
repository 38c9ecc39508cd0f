"""Read a column's cells as text, or as float64 values."""

from collections import defaultdict
from collections.abc import Container
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

# Differences of values this large still fit in float64.
LARGEST = 1e300
# In characters. No number or date is longer, and a longer category is matched by its hash.
LONG_CELL = 100
# The usual spellings of a gap (a missing value). Our own list keeps a stored encoder's output the
# same on any version of pandas.
GAPS = frozenset([
    "?", "...", "na", "n/a", "#na", "#n/a", "#n/a n/a", "<na>", "nan", "-nan", "none", "null",
    "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan",
])  # fmt: skip

# A column's distinct cells as stripped text, with "" for a gap, and each row's index in them.
Text = tuple[np.ndarray, np.ndarray]


def _read_cells(column: Any) -> Text:
    column = pd.Series(column, dtype=column.dtype)
    if column.dtype == object or "[pyarrow]" in str(column.dtype):
        # Cells may be unhashable, and True would hash as 1. And before pandas 3, factorize
        # takes all texts with a surrogate escape for one.
        texts = map(str, column.astype(object).where(column.notna(), "").tolist())
        distinct: Any = defaultdict(count().__next__)
        codes = np.fromiter(map(distinct.__getitem__, texts), np.intp, len(column))
    else:
        codes, distinct = pd.factorize(column)
    cells = np.array([*(str(cell).strip() for cell in distinct), ""], dtype=object)
    return cells, codes % len(cells)


def read_text(column: Any, gaps: Container[str] = GAPS) -> Text:
    """Read a column as text, with "" for each cell that is one of the `gaps` in any letter case."""
    cells, codes = _read_cells(column)
    cells[[cell.lower() in gaps for cell in cells]] = ""
    return cells, codes


def read_values(column: Any, kind: str = "number", date_format: str | None = None) -> np.ndarray:
    """Return float64 values, with NaN where there is none. Times are in seconds, and in UTC."""
    if kind != "number":
        return _read_seconds(column, kind, date_format)
    if isinstance(column, np.ndarray):
        return without_infinities(column)
    if column.dtype.kind in "biuf":  # the Series' own method is slow on one row of integers
        return without_infinities(column.array.to_numpy(dtype=np.float64, na_value=np.nan))
    cells, codes = _read_cells(column)
    booleans = {"true": "1", "false": "0"}
    values = [parse_number(booleans.get(cell.lower(), cell)) for cell in cells]
    return without_infinities(np.array(values))[codes]


def without_infinities(values: np.ndarray) -> np.ndarray:
    """Return a float64 copy in which infinities are gaps."""
    values = values.astype(np.float64)
    values[np.isinf(values)] = np.nan
    return np.clip(values, -LARGEST, LARGEST, out=values)


def parse_number(cell: str) -> float:
    """Return NaN for text that is no number."""
    try:
        return np.nan if "_" in cell else float(cell)  # Python alone reads "1_2" as 12.
    except ValueError:
        return np.nan


def _read_seconds(column: Any, kind: str, date_format: str | None) -> np.ndarray:
    if column.dtype.kind == ("M" if kind == "date" else "m"):
        return _seconds(pd.to_datetime(column, utc=True) if kind == "date" else column)
    cells, codes = _read_cells(column)
    if kind == "duration":
        return parse_durations(cells)[codes]
    seconds = parse_dates(cells, date_format or "ISO8601")
    if (is_unread := np.isnan(seconds) & (cells != "")).any():
        seconds[is_unread] = parse_dates(cells[is_unread], "ISO8601")
    return seconds[codes]


def parse_dates(cells: np.ndarray, date_format: str) -> np.ndarray:
    """Return each text's seconds since 1970, or NaN."""
    text = _for_pandas(cells, (cells == "now") | (cells == "today"))  # it would read the clock
    return _seconds(pd.to_datetime(text, format=date_format, errors="coerce", utc=True))


def parse_durations(cells: np.ndarray) -> np.ndarray:
    """Return each text's seconds, or NaN. A bare number has no unit, unless it is 0."""
    is_bare = np.abs([parse_number(cell) for cell in cells]) > 0
    return _seconds(pd.to_timedelta(_for_pandas(cells, is_bare), errors="coerce"))


def _for_pandas(cells: np.ndarray, is_blanked: np.ndarray) -> Any:
    """Return a Series of objects, without surrogate escapes, on which pandas' parsers fail."""
    texts = [cell.encode(errors="replace").decode() for cell in np.where(is_blanked, "", cells)]
    return pd.Series(texts, dtype=object)


def _seconds(times: Any) -> np.ndarray:
    if times.dtype.kind == "m":
        return times.astype("timedelta64[us]").to_numpy() / np.timedelta64(1, "s")
    instants = times.dt.tz_convert(None).astype("datetime64[us]").to_numpy()
    return (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")
