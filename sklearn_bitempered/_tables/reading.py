"""Read a column's cells. skrub says what text holds; the values are parsed here, in float64."""

import contextlib
import re
import warnings
from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd

from .._utils.warning_classes import ColumnWarning, warn
from .frames import sample_rows

# Differences of values this large still fit in float64.
LARGEST = 1e300
# Fewer distinct numbers do well as levels, and a smaller share suggests codes such as "12B".
MIN_LOST_NUMBERS, LOST_SHARE = 20, 0.9
# Enough cells to tell that share within a point or two.
CHECKED_CELLS = 1000
# What people write around an amount: separators, signs such as $ and %, and a unit after a space.
TRIMMINGS = re.compile(r"[,%$£€¥]|\s[^\W\d]{1,4}$")

# No number or date is longer, and a longer level is kept only as a digest.
LONG_CELL = 100
# The spellings of a missing value that pandas and skrub know. A fixed list keeps the output of a
# stored encoder the same on any version of those.
GAPS = frozenset([
    "?", "...", "na", "n/a", "#na", "#n/a", "#n/a n/a", "<na>", "nan", "-nan", "none", "null",
    "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan",
])  # fmt: skip

# A column's distinct cells as stripped text, with "" for a gap, and each row's index in them.
Text = tuple[np.ndarray, np.ndarray]


def _read_cells(column: Any) -> Text:
    column = pd.Series(column)
    if column.dtype == object or "[pyarrow]" in str(column.dtype):
        # Cells may be unhashable, and True would hash as 1.
        column = column.astype(object).map(str, na_action="ignore")
    codes, distinct = pd.factorize(column)
    cells = np.array([*(str(cell).strip() for cell in distinct), ""], dtype=object)
    return cells, codes % len(cells)


def read_text(column: Any, gaps: Container[str] = GAPS) -> Text:
    """Read a column as text, with "" for each cell that is one of the `gaps` in any letter case."""
    cells, codes = _read_cells(column)
    cells[[cell.lower() in gaps for cell in cells]] = ""
    return cells, codes


def detect_kind(cells: np.ndarray) -> tuple[str, str | None]:
    """Return "number", "date", "duration" or "category", and the format of the dates."""
    from skrub import ToDatetime, ToFloat

    text = pd.Series(cells[cells != ""], name="cells", dtype=object)
    if text.empty or max(map(len, cells)) > LONG_CELL:
        return "category", None
    # Each reader raises a ValueError for text that is not its kind.
    with contextlib.suppress(ValueError), np.errstate(over="ignore"):
        ToFloat().fit_transform(text)
        return "number", None
    # "May" is both a full and a short name, so skrub would see two formats in one column.
    in_may = text.str.contains("may", case=False)
    dates = text if in_may.all() else text[~in_may]
    for date_format in (None, "ISO8601"):
        with contextlib.suppress(ValueError):
            return "date", ToDatetime(format=date_format).fit(dates).format_
    # Without the clock or the days, a code such as "2D" would be a duration too.
    if all(":" in cell or "day" in cell for cell in text) and _parse_durations(text).notna().all():
        return "duration", None
    return "category", None


def warn_of_lost_numbers(name: str, cells: np.ndarray) -> None:
    """Warn of a column read as categories that holds numbers, as nearly all of them are lost."""
    sample = [cell for cell in cells[sample_rows(len(cells), CHECKED_CELLS)] if cell]
    n_numbers = np.isfinite([parse_number(TRIMMINGS.sub("", cell)) for cell in sample]).sum()
    if n_numbers >= max(MIN_LOST_NUMBERS, LOST_SHARE * len(sample)):
        others = (c for c in cells if c and not (c.isascii() and np.isfinite(parse_number(c))))
        warn(
            ColumnWarning(
                f"Column {name!r} looks numeric, but is read as categories because of cells such "
                f"as {next(others, sample[0])!r}. If it holds amounts, give read_csv its "
                "`thousands`, `decimal` or `na_values`, or convert it with pandas.to_numeric."
            )
        )


def read_values(column: Any, kind: str = "number", date_format: str | None = None) -> np.ndarray:
    """Return float64 values, with NaN where there is none. Times are in seconds, and in UTC."""
    if kind != "number":
        return _read_seconds(column, kind, date_format)
    if isinstance(column, np.ndarray):
        return without_infinities(column)
    if column.dtype.kind in "biuf":
        return without_infinities(column.to_numpy(dtype=np.float64, na_value=np.nan))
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
    # pandas would read these two words off the clock.
    text = pd.Series(np.where((cells == "now") | (cells == "today"), "", cells), dtype=object)
    if kind == "duration":
        return _seconds(_parse_durations(text))[codes]
    seconds = _parse_dates(text, date_format or "ISO8601")
    if (is_unread := np.isnan(seconds) & (cells != "")).any():
        seconds[is_unread] = _parse_dates(text[is_unread], "ISO8601")
    return seconds[codes]


def _parse_dates(text: Any, date_format: str) -> np.ndarray:
    return _seconds(pd.to_datetime(text, format=date_format, errors="coerce", utc=True))


def _parse_durations(text: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about spellings of units that pandas retires
        return pd.to_timedelta(text, errors="coerce")


def _seconds(times: Any) -> np.ndarray:
    if times.dtype.kind == "m":
        return times.astype("timedelta64[us]").to_numpy() / np.timedelta64(1, "s")
    instants = times.dt.tz_convert(None).astype("datetime64[us]").to_numpy()
    return (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")
