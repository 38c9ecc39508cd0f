"""Find in `fit` whether a column holds numbers, dates, durations or vectors, and read it so."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.data.blocks import SMALL_SAMPLE, sample_rows
from .._utils.tables import NUMBER_KINDS, NUMBER_OBJECTS
from .._utils.validation.label_matching import BOOLEANS
from .._utils.warning_classes import ColumnWarning, warn
from . import amounts, dates
from .cells import (
    LONG_CELL_LENGTH,
    MIN_FREQUENT_ROWS,
    MISSING_SPELLINGS,
    STRAY_CELL_SHARE,
    STRAY_ROW_SHARE,
    AmbiguousColumnError,
    Text,
    pseudonym,
    read_text,
    sample_of,
)
from .fitted import DateReading, Notation, NumberReading, Parsed, Reading, ScalarReading, Source
from .numbers import without_infinities
from .vectors import as_vector, find_size, mark_missing_vectors, read_vectors

# A kind is guessed from this many cells. One is too few: "May" is both a full and a short name.
N_PROBE_CELLS = 20
PLAIN_NOTATION = Notation(decimal=".", currency="", unit="")
# `PLAIN_NUMBER | source` fills in a column's name and position.
PLAIN_NUMBER = NumberReading(
    name="", position=0, kind="number", format=PLAIN_NOTATION, is_literal=False, strays=[]
)
FLOAT_TYPES = float, np.floating, Decimal
# For each kind, the values of `dtype.kind` that need no parsing.
NATIVE_DTYPES = {"number": NUMBER_KINDS, "date": "M", "duration": "m"}


class Found(NamedTuple):
    """How to read a column, and what was read while finding that out."""

    reading: Reading
    values: np.ndarray | None = None  # (n_rows,): as from `read_values`, if they were parsed
    # The text, if it has levels or words to give. A number or a date may have levels too, as when
    # "<5" and "refused" recur among numbers.
    text: Text | None = None


def find_kind(column: Any, source: Source, *, may_refuse: bool) -> Found:
    """Find how to read a Series. Without `may_refuse`, an ambiguous column is a category."""
    parsed: Parsed = {**source, "is_literal": False, "strays": []}
    if column.dtype.kind == NATIVE_DTYPES["date"]:
        date: DateReading = {**parsed, "kind": "date", "format": None, "century": None}
        return Found(date, dates.fit_zone(dates.read_times(column), date))
    if column.dtype.kind == NATIVE_DTYPES["duration"]:
        return Found({**parsed, "kind": "duration", "format": None})
    is_categorical = str(column.dtype).startswith(("category", "dictionary<"))  # Arrow's
    if not is_categorical and pd.api.types.infer_dtype(column.dropna()) in NUMBER_OBJECTS:
        return Found(PLAIN_NUMBER | source)
    sample = column.iloc[sample_rows(len(column), SMALL_SAMPLE)].dropna().to_numpy(object)
    has_vectors = any(len(as_vector(cell)) for cell in sample[:N_PROBE_CELLS])
    if has_vectors and (size := find_size(source["name"], sample)):
        return Found({**parsed, "kind": "vector", "size": size})
    written = read_text(column)
    text = _with_exact_numbers(column, written).without()
    try:
        for reading in _candidates(text, parsed, may_be_number=not is_categorical):
            values = _parse(text, reading, is_fit=True)
            is_unread = np.isnan(values) & (text.cells != "")
            if text.is_mostly_read(is_unread):
                has_levels = is_unread.sum() > N_PROBE_CELLS or _merges_levels(text, values)
                reading["strays"] = _list_strays(text, is_unread)
                values = without_infinities(values)[text.codes]
                return Found(reading, values, written if has_levels else None)
            if reading["kind"] == "number":
                _warn_of_mixed_units(source["name"], text.filled)
    except AmbiguousColumnError:
        if may_refuse and not is_categorical:
            raise
    return Found({**source, "kind": "category"}, text=written)


def _candidates(text: Text, parsed: Parsed, *, may_be_number: bool) -> Iterator[ScalarReading]:
    """Yield the readings that suit most of a few cells, in the order in which to try them.

    If the caller takes none, and the cells look like dates or durations, refuse the column.
    """
    cells = text.filled
    few = sample_of(cells, N_PROBE_CELLS)

    def suits(test: Any) -> bool:
        n_suited = sum(bool(test(cell)) for cell in few if len(cell) <= LONG_CELL_LENGTH)
        return n_suited > len(few) / 2

    if is_duration := suits(dates.DURATION_LIKE.fullmatch):
        yield {**parsed, "kind": "duration", "format": dates.find_duration_format(cells)}
    is_number = may_be_number and suits(lambda c: amounts.split_amount(c) or c.lower() in BOOLEANS)
    if is_number and not amounts.are_codes(text):
        notation = amounts.find_notation(parsed["name"], sample_of(cells))
        yield {**parsed, "kind": "number", "format": notation}
    may_be_date = suits(dates.MAY_BE_DATE.search) and not suits(str.isdigit)
    if may_be_date and (date_format := dates.find_format(cells, few)):
        yield {**parsed, "kind": "date", **date_format}
    if is_duration or suits(dates.is_date_like):
        raise dates.ambiguity_error(parsed["name"], "duration" if is_duration else "date", few[:3])


def _with_exact_numbers(column: Any, text: Text) -> Text:
    """Spell floats with an exponent, or a column with decimal commas would read 12.345 as 12345."""
    cells = np.asarray(column, object)
    if pd.api.types.infer_dtype(cells) == "string":
        return text
    spelt = [f"{c:.17e}" if isinstance(c, FLOAT_TYPES) and "." in str(c) else c for c in cells]
    return read_text(np.fromiter(spelt, object, len(cells)))


def _parse(text: Text, reading: ScalarReading, *, is_fit: bool = False) -> np.ndarray:
    """Return each distinct cell's value, or NaN. In `fit`, a date's reading gains its zone."""
    if reading["kind"] == "number":
        return amounts.parse_amounts(text.cells, reading["format"])
    if reading["kind"] == "duration":
        return dates.parse_durations(text.cells, reading["format"])
    times = dates.parse_text_times(text, reading)
    return dates.fit_zone(times, reading) if is_fit else dates.local_seconds(times, reading)


def _list_strays(text: Text, is_unread: np.ndarray) -> list[str]:
    """Return the pseudonyms of the commonest unread cells, which later need no warning."""
    cells, counts = text.cells[is_unread], text.counts[is_unread]
    n_kept = max(N_PROBE_CELLS, np.count_nonzero(counts >= MIN_FREQUENT_ROWS))
    return list(map(pseudonym, cells[np.argsort(-counts, kind="stable")[:n_kept]]))


def _merges_levels(text: Text, values: np.ndarray) -> bool:
    """Return whether two frequent cells get one value, as "250.1" and "250.10" do, or none."""
    frequent = np.flatnonzero(text.counts >= MIN_FREQUENT_ROWS)
    by_cell = dict(zip(text.cells[frequent], values[frequent], strict=True))
    return len(np.unique(list(by_cell.values()))) < len(by_cell)


def _warn_of_mixed_units(name: str, cells: np.ndarray) -> None:
    """Warn if nearly all cells are amounts in two or three units.

    More endings than that suggest addresses or seats, such as "12B".
    """
    few = sample_of(cells, 5 * N_PROBE_CELLS)
    found = [((a.currency, a.unit), cell) for cell in few if (a := amounts.split_amount(cell))]
    examples = dict(found)
    units = Counter(unit for unit, _ in found).most_common(3)
    enough = max(N_PROBE_CELLS, (1 - STRAY_CELL_SHARE) * len(few))
    if len(units) > 1 and sum(n for _, n in units) >= enough:
        warn(
            ColumnWarning(
                f"Column {name!r} mixes units, as in {[examples[unit] for unit, _ in units]}, so "
                "it is read as a category. If it holds amounts, write them all in one unit."
            )
        )


def read_values(column: Any, reading: ScalarReading) -> np.ndarray:
    """Return a column of numbers, dates or durations as float64, with NaN for a missing value."""
    if column.dtype.kind not in NATIVE_DTYPES[reading["kind"]]:
        text = read_text(column)
        text = _with_exact_numbers(column, text) if reading["kind"] == "number" else text.without()
        return without_infinities(_parse(text, reading))[text.codes]
    if reading["kind"] == "date":
        return dates.local_seconds(dates.read_times(column), reading)
    if reading["kind"] == "duration":
        return dates.as_seconds(column)
    if not isinstance(column, np.ndarray):  # the Series' own method is slow on one row
        column = column.array.to_numpy(dtype=np.float64, na_value=np.nan)
    unit = reading["format"]["unit"] if reading["format"] else ""
    if unit in amounts.MULTIPLIER_UNITS and np.nansum(column):
        raise ValueError(
            f"Column {reading['name']!r} had the unit {unit!r} in fit, but "
            "now has bare numbers, whose scale is unclear. Write them as in fit, or fit on numbers."
        )
    return without_infinities(column)


def warn_if_unread(column: Any, values: np.ndarray, reading: ScalarReading) -> None:
    """Warn if more than a few new cells are unreadable. `values` are the column as it was read."""
    if column.dtype.kind in NATIVE_DTYPES[reading["kind"]] or not np.isnan(values).any():
        return
    cells, codes = read_text(column).without(MISSING_SPELLINGS | {"inf", "-inf"})
    is_filled = (cells != "")[codes]
    unread = Counter(cells[codes[is_filled & np.isnan(values)]])
    new = [cell for cell in unread if pseudonym(cell) not in reading["strays"]]
    if sum(unread[cell] for cell in new) > STRAY_ROW_SHARE * is_filled.sum():
        warn(
            ColumnWarning(
                f"Column {reading['name']!r} held {reading['kind']}s in fit, but cells such as "
                f"{new[0][:LONG_CELL_LENGTH]!r} cannot be read so, and count as missing. "
                "If they are not, write them as in fit."
            )
        )


def mark_missing(cells: Any, reading: Reading) -> np.ndarray:
    """Return a mask of the cells that are blank, or cannot be read as in fit."""
    if reading["kind"] == "vector":
        return mark_missing_vectors(read_vectors(cells, reading))
    if reading["kind"] != "category":
        return np.isnan(read_values(cells, reading))
    texts, codes = read_text(cells).without()
    return np.asarray(texts == "")[codes]
