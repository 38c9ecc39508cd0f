"""What a fitted encoder stores: `columns_` is a list of `Column`, and `wide_` is a `Wide` or None.

A column is fitted in two steps. Its `Reading` says what kind it is, and how its cells are parsed.
Its `Column` adds what was measured on the parsed values. The "kind" tells the types apart.

All are plain dicts, so that a stored encoder names no private class. Stored files hold these keys,
so a change to one needs a step in migrations.py. A "pseudonym" is a text's digest: see cells.py.
"""

from typing import Literal, NotRequired, TypedDict

import numpy as np

# How a column is read


class Source(TypedDict):
    name: str  # of the input column
    position: int  # among the input's columns


class Parsed(Source):
    """What the kinds have in common whose cells are parsed into numbers."""

    is_literal: bool  # stored by a release up to 0.3.0, and read by its simpler rules
    strays: list[str]  # pseudonyms of cells that were unreadable in fit, and need no warning later


class Notation(TypedDict):
    decimal: str  # the decimal mark: "." or ","
    currency: str  # such as "$" or "eur", or ""
    unit: str  # such as "km" or "%", or ""


class NumberReading(Parsed):
    kind: Literal["number"]
    format: Notation | None  # None, with "is_literal", reads only plain numbers and booleans


class DurationReading(Parsed):
    kind: Literal["duration"]
    format: str | None  # a template that adds the third field to "14:35". None if fit saw no text.


class DateFormat(TypedDict):
    format: str | None  # as for strptime, or "ISO8601". None if fit saw no text.
    century: int | None  # for two-digit years, the first day of their 100 years, counted from 1970


class DateReading(Parsed, DateFormat):
    kind: Literal["date"]
    # `fit` adds these two once the format has parsed the column.
    zone: NotRequired[str | None]  # the name of the time zone, if it has one
    offsets: NotRequired[list[float]]  # the distinct offsets from UTC in seconds; 0 if naive
    reads_any_format: NotRequired[bool]  # stored by release 0.4.0, which read other formats too


class VectorReading(Parsed):
    kind: Literal["vector"]
    size: int  # the number of entries in a cell


class CategoryReading(Source):
    kind: Literal["category"]  # also for free text


ScalarReading = NumberReading | DurationReading | DateReading  # one number for each cell
Reading = ScalarReading | VectorReading | CategoryReading


# What is measured


class NumberStatistics(TypedDict):
    part: str | None  # of a date: "month", "weekday" or "hour". None for the value itself.
    centre: float  # the mean of the inliers
    scale: float  # their standard deviation. A constant has 0, and gets no score.
    edges: np.ndarray  # (n_steps + 1,) or empty: each step rises from one edge to the next
    has_gaps: bool  # whether it gets a flag for missing values
    grain: int  # 86,400 (a day) or 1 if all values are multiples of that, and otherwise 0
    is_serial: NotRequired[bool]  # whether the values look like row numbers, which get no steps


class Scaling(TypedDict):
    """How to score many numbers as one matrix."""

    means: np.ndarray  # (n_columns,): the mean of each column's inliers
    factors: np.ndarray  # (n_columns,): 1 / their standard deviation, or 0 for a constant
    bound: float  # the limit that the scores approach. It may be infinite.


class Levels(TypedDict):
    levels: list[str]  # for each output: the commonest spelling, a pseudonym, or "" for missing
    codes: dict[str, int]  # from a `level_key` or its pseudonym to a position in "levels"
    exact: dict[str, int]  # the same by spelling, for a level whose key a commoner one has taken
    is_closed: bool  # whether every filled cell in fit was a frequent level


class Vocabulary(TypedDict):
    kind: str  # how a cell is split into terms: a key of `words.SPLITTERS`
    columns: dict[str, int]  # from a term or its pseudonym to its index
    idf: np.ndarray  # (n_terms,): the inverse document frequencies
    length: float  # the Euclidean norm of a cell's tf-idf
    axes: NotRequired[np.ndarray]  # (n_terms, n_components): the projection for dense output
    max_characters: NotRequired[int]  # releases up to 0.3.0 read only the start of a cell


# The fitted columns


class NumberColumn(NumberReading, NumberStatistics):
    """A number gives one of these."""


class DurationColumn(DurationReading, NumberStatistics):
    """So does a duration, in seconds."""


class DateColumn(DateReading, NumberStatistics):
    """A date gives up to four of these in a row, one for each part."""


class VectorColumn(VectorReading, Scaling):
    has_gaps: bool  # whether it gets a flag for missing vectors


class CategoryColumn(CategoryReading, Levels):
    is_literal: bool  # as in `Parsed`
    vocabularies: list[Vocabulary]  # empty unless it is free text


ScalarColumn = NumberColumn | DurationColumn | DateColumn
Column = ScalarColumn | VectorColumn | CategoryColumn


class Wide(Scaling):
    """The numeric columns of a wide table, which get no `Column` each."""

    positions: np.ndarray  # (n_columns,): among the input's columns
    is_literal: NotRequired[bool]  # as in `Parsed`
