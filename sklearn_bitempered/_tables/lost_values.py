"""Warn of a column whose values the encoder loses, in `fit` or at prediction."""

import re
import warnings
from collections import Counter
from typing import Any

import numpy as np

from .._data.blocks import SMALL_SAMPLE, sample_rows
from .._utils.warning_classes import ColumnWarning, warn
from .pseudonyms import is_pseudonym
from .reading import LONG_CELL, Text, parse_dates, parse_number, read_text

# A warning needs this many distinct amounts or dates (fewer work well as categories), and this
# share of the distinct cells (a smaller one suggests a column of mixed codes).
MIN_LOST_VALUES, LOST_SHARE = 20, 0.9
# One number, with any separators, and whatever stands before and after it.
ONE_NUMBER = re.compile(r"(\D*)(\d+(?:,\d\d)*(?:[.,'\u2019\s]\d{3})*(?:[.,]\d+)?)(\D*)")
# A wrapping is the text around a number. Amounts have few (a sign, two units); addresses many.
MAX_WRAPPINGS = 4
# In letters. A longer word before a number is no currency but a name, as in "Order 12".
MAX_CURRENCY = 3
# At prediction, up to this share of unreadable cells become missing values with no warning.
STRAY_SHARE = 0.02


def warn_if_lost(name: str, text: Text) -> None:
    """Warn of a column that is read as text, although nearly every cell is an amount or a date.

    As levels or words, such values lose their order, and the rare ones are lost altogether.
    """
    cells, codes = text
    cells, n_filled = cells[cells != ""], int((cells != "")[codes].sum())
    sample = cells[sample_rows(len(cells), SMALL_SAMPLE)]
    enough = max(MIN_LOST_VALUES, LOST_SHARE * len(sample))
    short = [cell for cell in sample if len(cell) <= LONG_CELL and re.search(r"\d", cell)]
    if len(short) < enough:
        return
    if _count_amounts(short, repeats=len(cells) < n_filled) >= enough:
        example = next(cell for cell in cells if np.isnan(parse_number(cell)))
        warn(
            ColumnWarning(
                f"Column {name!r} looks numeric, but is read as categories because of cells such "
                f"as {example!r}. If it holds amounts, give read_csv its `thousands`, `decimal` or "
                "`na_values`; or remove the units and write negatives with a leading '-', using "
                f"str.replace, and then call pandas.to_numeric(X[{name!r}])."
            )
        )
    elif len(dates := _dates_among(short)) >= enough:
        warn(
            ColumnWarning(
                f"Column {name!r} looks like dates or times, such as {dates[0]!r}, but is read as "
                "categories because no one format is found for all its cells. Convert it with "
                f"pandas.to_datetime(X[{name!r}], format='mixed'), and add dayfirst=True if the "
                "day comes first. Of a time with no date, keep the result's dt.hour."
            )
        )


def _count_amounts(cells: list[str], *, repeats: bool) -> int:
    """Count the cells that are one number in one of the commonest wrappings, and are no code."""
    parts = [match.groups() for match in map(ONE_NUMBER.fullmatch, cells) if match]
    wrappings = Counter((a, b) for a, number, b in parts if not _is_code(a, number, b, repeats))
    return sum(count for _, count in wrappings.most_common(MAX_WRAPPINGS))


def _is_code(before: str, number: str, after: str, repeats: bool) -> bool:
    """Return whether a number names something, as in "C-1042", and does not measure it."""
    letters = sum(map(str.isalpha, before))
    is_attached = before.endswith("#") or (letters > 0 and not before[-1].isspace())
    is_lettered = letters > 0 or any(map(str.isalpha, after))
    is_name = is_attached or letters > MAX_CURRENCY or (is_lettered and not repeats)
    return number.isdigit() and is_name


def _dates_among(cells: list[str]) -> list[str]:
    """Return the cells that parse as dates within 136 years of 1970; "T10" parses as year 1."""
    with warnings.catch_warnings(action="ignore"):
        seconds = parse_dates(np.array(cells, dtype=object), "mixed")
    return [cell for cell, second in zip(cells, seconds, strict=True) if abs(second) < 2**32]


def warn_if_unread(name: str, column: Any, values: np.ndarray, kind: str) -> None:
    """Warn if more than a few cells became gaps. `values` are the cells as read, of (n_rows,)."""
    is_own_type = column.dtype.kind in {"date": "M", "duration": "m"}.get(kind, "biuf")
    if is_own_type or not np.isnan(values).any():
        return
    cells, codes = read_text(column)
    is_value = np.array([bool(cell) and not np.isinf(parse_number(cell)) for cell in cells])[codes]
    unread = codes[is_value & np.isnan(values)]
    if len(unread) > STRAY_SHARE * is_value.sum():
        call = {"number": "to_numeric", "date": "to_datetime", "duration": "to_timedelta"}
        warn(
            ColumnWarning(
                f"Column {name!r} held {kind}s in fit, but cells such as "
                f"{cells[unread[0]][:LONG_CELL]!r} cannot be read so, and count as gaps. Write "
                f"them as in fit, or convert the column, as with pandas.{call[kind]}."
            )
        )


def warn_if_unknown(name: str, cells: np.ndarray, fitted: dict[str, Any]) -> None:
    """Warn if a category's distinct `cells`, none of which is a level, are written another way.

    A new level alone is normal. It warns of numbers or booleans in place of words, or the reverse,
    and of several new values in a column whose few levels covered all its rows in fit.
    """
    cells = cells[cells != ""]
    levels = [each for each in fitted["levels"][:SMALL_SAMPLE] if each and not is_pseudonym(each)]
    if not len(cells) or not levels or fitted["prose"] or fitted["vocabularies"]:
        return
    is_other_type = set(map(_is_word, cells)).isdisjoint(map(_is_word, levels))
    if is_other_type or (fitted["is_closed"] and len(cells) > 1):
        warn(
            ColumnWarning(
                f"Column {name!r} held levels such as {levels[0]!r} in fit, but now has none of "
                f"them, so cells such as {cells[0][:LONG_CELL]!r} tell a model nothing. If they "
                "mean the same, write them as in fit, as with pandas.Series.map."
            )
        )


def _is_word(cell: str) -> bool:
    return bool(np.isnan(parse_number(cell))) and cell.lower() not in ("true", "false")
