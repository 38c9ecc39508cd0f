"""Find in `fit` whether a column holds numbers, dates, durations or vectors, and read it so."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from .._utils.data.blocks import SMALL_SAMPLE, sample_rows
from .._utils.tables import (
    NUMBER_KINDS,
    NUMBER_OBJECTS,
)
from .._utils.validation.label_matching import BOOLEANS
from .._utils.warning_classes import ColumnWarning, warn
from . import amounts, dates
from .cells import (
    LONG_CELL,
    MIN_ROWS,
    MISSING_SPELLINGS,
    OTHER_SHARE,
    STRAY_SHARE,
    AmbiguousColumnError,
    Reading,
    Text,
    pseudonym,
    read_text,
)
from .numbers import without_infinities
from .vectors import as_vector, find_size, mark_missing_vectors, read_vectors

# A few cells tell most kinds. One may not: "May" is both a month's full and its short name.
FEW_CELLS = 20
PLAIN_NOTATION = {"decimal": ".", "currency": "", "unit": ""}
PLAIN_NUMBER: Reading = dict(kind="number", format=PLAIN_NOTATION, is_literal=False, strays=[])
FRACTIONS = float, np.floating, Decimal
OWN_DTYPES = {"number": NUMBER_KINDS, "date": "M", "duration": "m"}


def find_kind(column: Any, source: Reading, *, may_refuse: bool) -> tuple[Reading, Text | None]:
    """Return how to read a Series, and its text if that has levels or words to give.

    A column may have both, as numbers among which "<5" and "refused" recur. Without `may_refuse`,
    a column that is ambiguous is a category.
    """
    source = source | {"is_literal": False, "strays": []}
    for kind in "date", "duration":
        if column.dtype.kind == OWN_DTYPES[kind]:
            return source | dates.NO_FORMAT | {"kind": kind}, None
    is_categorical = str(column.dtype).startswith(("category", "dictionary<"))  # Arrow's
    if not is_categorical and pd.api.types.infer_dtype(column.dropna()) in NUMBER_OBJECTS:
        return source | PLAIN_NUMBER, None
    sample = column.iloc[sample_rows(len(column), SMALL_SAMPLE)].dropna().to_numpy(object)
    has_vectors = any(len(as_vector(cell)) for cell in sample[:FEW_CELLS])
    if has_vectors and (size := find_size(source["name"], sample)):
        return source | {"kind": "vector", "size": size}, None
    written = read_text(column)
    text = _with_exact_numbers(column, written).without()
    try:
        for candidate in _candidates(text, source["name"], may_be_number=not is_categorical):
            values = _parse(text, reading := source | candidate)
            is_unread = np.isnan(values) & (text.cells != "")
            if text.is_mostly_read(is_unread):
                has_levels = is_unread.sum() > FEW_CELLS or _merges_levels(text, values)
                strays = {"strays": _list_strays(text, is_unread)}
                return reading | strays, written if has_levels else None
            if candidate["kind"] == "number":
                _warn_of_mixed_units(source["name"], text.cells[text.cells != ""])
    except AmbiguousColumnError:
        if may_refuse and not is_categorical:
            raise
    return source | {"kind": "category"}, written


def _candidates(text: Text, name: str, *, may_be_number: bool) -> Iterator[Reading]:
    """Yield the readings that suit most of a few cells. Refuse times that none of them reads."""
    cells = text.cells[text.cells != ""]
    few = cells[sample_rows(len(cells), FEW_CELLS)]

    def suits(test: Any) -> bool:
        return 2 * sum(len(cell) <= LONG_CELL and bool(test(cell)) for cell in few) > len(few)

    if is_duration := suits(dates.DURATION_LIKE.fullmatch):
        yield {"kind": "duration", "format": dates.find_fields(cells)}
    is_number = may_be_number and suits(lambda c: amounts.split_amount(c) or c.lower() in BOOLEANS)
    if is_number and not amounts.are_codes(text):
        notation = amounts.find_notation(name, cells[sample_rows(len(cells), SMALL_SAMPLE)])
        yield {"kind": "number", "format": notation}
    may_be_date = suits(dates.MAY_BE_DATE.search) and not suits(str.isdigit)
    if may_be_date and (date_format := dates.find_format(cells, few)):
        yield {"kind": "date"} | date_format
    if is_duration or suits(dates.is_date_like):
        raise dates.refusal(name, "duration" if is_duration else "date", few[:3])


def _with_exact_numbers(column: Any, text: Text) -> Text:
    """Spell the cells that are fractions already so that no notation takes 12.345 for 12345."""
    cells = np.asarray(column, object)
    if pd.api.types.infer_dtype(cells) == "string":
        return text
    spelt = [f"{c:.17e}" if isinstance(c, FRACTIONS) and "." in str(c) else c for c in cells]
    return read_text(np.fromiter(spelt, object, len(cells)))


def _parse(text: Text, reading: Reading) -> np.ndarray:
    if reading["kind"] == "number":
        return amounts.parse_amounts(text.cells, reading["format"])
    if reading["kind"] == "duration":
        return dates.parse_durations(text.cells, reading["format"])
    return dates.as_seconds(dates.parse_dates(text, reading))


def _list_strays(text: Text, is_unread: np.ndarray) -> list[str]:
    """Return the pseudonyms of the commonest unread cells, which later need no warning."""
    cells, counts = text.cells[is_unread], text.counts[is_unread]
    n_kept = max(FEW_CELLS, np.count_nonzero(counts >= MIN_ROWS))
    return list(map(pseudonym, cells[np.argsort(-counts, kind="stable")[:n_kept]]))


def _merges_levels(text: Text, values: np.ndarray) -> bool:
    """Return whether two frequent cells get one value, as "250.1" and "250.10" do, or none."""
    frequent = np.flatnonzero(text.counts >= MIN_ROWS)
    by_cell = dict(zip(text.cells[frequent], values[frequent], strict=True))
    return len(np.unique(list(by_cell.values()))) < len(by_cell)


def _warn_of_mixed_units(name: str, cells: np.ndarray) -> None:
    """Warn of many amounts in two or three units. Addresses and seats have more such endings."""
    few = cells[sample_rows(len(cells), 5 * FEW_CELLS)]
    found = [(each[2:], cell) for cell in few if (each := amounts.split_amount(cell))]
    examples = dict(found)
    units = Counter(unit for unit, _ in found).most_common(3)
    if len(units) > 1 and sum(n for _, n in units) >= max(FEW_CELLS, (1 - OTHER_SHARE) * len(few)):
        warn(
            ColumnWarning(
                f"Column {name!r} mixes units, as in {[examples[unit] for unit, _ in units]}, so "
                "it is read as a category. If it holds amounts, write them all in one unit."
            )
        )


def read_values(column: Any, reading: Reading) -> np.ndarray:
    """Return a column of numbers, dates or durations as float64, with NaN for a missing value."""
    if reading["kind"] == "date":
        return dates.local_seconds(dates.read_times(column, reading), reading)
    if column.dtype.kind not in OWN_DTYPES[reading["kind"]]:
        text = read_text(column)
        text = _with_exact_numbers(column, text) if reading["kind"] == "number" else text
        return without_infinities(_parse(text, reading))[text.codes]
    if reading["kind"] == "duration":
        return dates.as_seconds(column)
    if not isinstance(column, np.ndarray):  # the Series' own method is slow on one row
        column = column.array.to_numpy(dtype=np.float64, na_value=np.nan)
    if reading["format"] and reading["format"]["unit"] in amounts.MULTIPLES and np.nansum(column):
        raise ValueError(
            f"Column {reading['name']!r} had the unit {reading['format']['unit']!r} in fit, but "
            "now has bare numbers, whose scale is unclear. Write them as in fit, or fit on numbers."
        )
    return without_infinities(column)


def warn_if_unread(column: Any, values: np.ndarray, reading: Reading) -> None:
    """Warn if more than a few new cells are unreadable. `values` are the column as it was read."""
    if column.dtype.kind in OWN_DTYPES[reading["kind"]] or not np.isnan(values).any():
        return
    cells, codes = read_text(column).without(MISSING_SPELLINGS | {"inf", "-inf"})
    is_filled = (cells != "")[codes]
    unread = cells[codes[is_filled & np.isnan(values)]]
    unread = [cell for cell in unread if pseudonym(cell) not in reading["strays"]]
    if len(unread) > STRAY_SHARE * is_filled.sum():
        warn(
            ColumnWarning(
                f"Column {reading['name']!r} held {reading['kind']}s in fit, but cells such as "
                f"{unread[0][:LONG_CELL]!r} cannot be read so, and count as missing. If they "
                "are not, write them as in fit."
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
