"""Read dates, times of day and durations, in seconds and by the local clock.

A column has one format. pandas parses each cell strictly by that, or as ISO 8601.
"""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._utils.data.blocks import SMALL_SAMPLE, sample_rows
from .._utils.validation.index import zone_name
from .cells import LONG_CELL, STRAY_SHARE, AmbiguousColumnError, Reading, Text, pseudonym, read_text

# A format is sought for cells that have a whole year, three fields, or a month's name and a year.
MAY_BE_DATE = re.compile(
    r"(?<!\d)(1[89]|2\d)\d\d(?!\d|-?Q)|\w[-/. ]\w+,?[-/. ]\d\d|^\d*[A-Za-z]{3}-?\d\d$|\d{8}T\d"
)
# A reader would take a cell of these shapes for a date or a duration, so it is read or refused.
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY, WHOLE_YEAR = r"(0?[1-9]|[12]\d|3[01])(st|nd|rd|th|\.)?", r"(1[89]|2[01])\d\d"
CLOCK = re.compile(
    rf"(?i)(t|,? ?(at |- )?)(?<![\d:])\d\d?((:\d\d){{1,2}}([.,:]\d+)? ?([ap]\.?m\.?)?| ?[ap]m)"
    rf"( ?(?!{MONTH})[a-z]{{1,5}}\b)?( ?[-+]\d[\d:]*(?=$| ?[(\[]))?( ?\(.*\)|\[.*\]| ?\w*/\D+$)?"
)
DATE = re.compile(
    rf"(?i)([^\W\d]+,? )?({WHOLE_YEAR}\D\d\d?\D\d\d?\D?|{DAY}[-/. ]{DAY}[-/. ]{WHOLE_YEAR}"
    rf"|\d\d?([-/]{DAY}[-/]|\.\d\d\.)\d\d|{DAY}[-/ ]?(of )?{MONTH},?[-/ ]?\d\d(\d\d)?"
    rf"|{MONTH}[-/ ]({DAY},?[-/ ]\d\d(\d\d)?|{WHOLE_YEAR})"
    rf"|{DAY} (de )?[^\W\d]{{3,}}\.? (de )?{WHOLE_YEAR})"
)
DURATION = re.compile(
    r"(?i)-?((\d+(\.\d+)? ?[a-z]+,? ?)*(\+?\d+:[0-5]\d:[0-5]\d(\.\d+)?)?|0|p[\d.]+[wdt][\w.]*)"
)
DURATION_LIKE = re.compile(r"(?i)-?\d+ days?\b.{0,20}|-?\d+(:\d\d[\d:.]*( ?[a-z.]{1,4})?| ?[ap]m)")
# Formats that pandas does not guess. The first is Excel's for a month.
OTHER_FORMATS = (
    "%b-%y", *(f"{month}{mark}%Y" for month in ("%b", "%B") for mark in " -/"), "%m/%Y",
    "%Y年%m月%d日", "%a %b %d %H:%M:%S %z %Y",
)  # fmt: skip
TWELVE_HOURS = ("%I:%M:%S%p", "%I:%M%p", "%I%p")
# An encoder of release 0.4.0 also read these in any format: a whole year first, or beside a month.
STORED_DATE = re.compile(
    rf"(?i)(?!.*(gmt|utc)[-+])(\d{{4}}[-/.]|\d\d?[-/]\d{{4}}$|.*{MONTH}.*\d{{4}})"
)
ZONE_ABBREVIATION = re.compile(r" [A-Z]{1,2}[DES]T\b")
OFFSET = re.compile(r"(?<=:\d\d)((?:\.\d+)?(?: [AP]M)? ?(?:GMT|UTC)?)[-+]\d\d(?::?\d\d)?")
ZONED = re.compile(r":\d\d[\d.]*( [AP]M)? ?([-+]\d|Z|UTC|GMT)")
FAR_YEAR = re.compile(r"(?<![\d+])(?!1[7-9]|2[01])\d{4}(?!\d)")
NO_FORMAT = {"format": None, "century": None}
YEAR, CENTURY, FOUR_CENTURIES = (np.timedelta64(days, "D") for days in (366, 36_525, 146_097))
TWO_FIELDS = re.compile(r"^(-?)(\d+:\d\d)$")
HOURS_FIRST, MINUTES_FIRST = r"\1\2:00", r"\g<1>0:\2"


class Times(NamedTuple):
    """Each has the shape (n_rows,). A time without a zone is the same in both clocks."""

    utc: np.ndarray
    local: np.ndarray
    is_zoned: np.ndarray


def parse_times(cells: Any, date_format: str) -> np.ndarray:
    """Return each text's time in UTC, or NaT."""
    # pandas would read the clock for these two words, and fails on surrogate escapes.
    texts = ["" if c in ("now", "today") else c.encode(errors="replace").decode() for c in cells]
    times = _to_datetime(texts, date_format)
    # pandas 2 has no year such as 9999, so read one on the same calendar, 400 years at a time away.
    far = [
        (j, year) for j in np.flatnonzero(np.isnat(times)) if (year := FAR_YEAR.search(texts[j]))
    ]
    if far:
        near = [
            FAR_YEAR.sub(str(1800 + (int(year[0]) - 1800) % 400), texts[j], 1) for j, year in far
        ]
        shifts = FOUR_CENTURIES * np.array([(int(year[0]) - 1800) // 400 for _, year in far])
        times[[j for j, _ in far]] = _to_datetime(near, date_format) + shifts
    return times


def _to_datetime(texts: list[str], date_format: str) -> np.ndarray:
    times = pd.to_datetime(np.array(texts, object), format=date_format, errors="coerce", utc=True)
    return times.as_unit("us").tz_convert(None).to_numpy(copy=True)


def is_date_like(cell: str) -> bool:
    return len(cell) <= LONG_CELL and bool(DATE.fullmatch(CLOCK.sub("", cell).strip(", ")))


def refusal(name: str, kind: str, examples: np.ndarray) -> AmbiguousColumnError:
    return AmbiguousColumnError(
        f"Column {name!r} has {kind}s such as {examples.tolist()}, and no one format reads all its "
        f"cells, in fit and later, without doubt. Convert them with pandas.to_"
        f"{'datetime and their format' if kind == 'date' else 'timedelta'}. If they are codes, "
        "call astype('category')."
    )


def as_seconds(times: Any) -> np.ndarray:
    """Return durations, or times since 1970, as float64 with NaN for a missing value."""
    times = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return np.asarray(times.astype("timedelta64[us]")) / np.timedelta64(1, "s")


def _guess_formats(cells: np.ndarray) -> list[str]:
    """Return pandas' guesses for a few texts. It needs a whole year, and a plain month and hour."""
    formats = ["ISO8601", *OTHER_FORMATS]
    for cell in filter(str.isprintable, cells):
        cell = re.sub(r"(?i)\d+(:[\d:]+ ?)[ap]m", r"10\1AM", cell)
        cell = re.sub(r"(?!UTC|GMT)\b[A-Za-z]{3,}", lambda month: month[0].title(), cell)
        spellings, year = [cell], "%Y"
        if not re.search(r"(?<![-+\d])\d{4}|\w-\d{4}", cell.partition(":")[0]):
            spellings = [re.sub(r"(?<![:\d])(\d\d)(?=$|,? \d+:)", r"20\1", cell)]
            year = "%y"
            spellings.append("20" + cell)
        with warnings.catch_warnings():  # the filter is narrow, as other threads share it
            warnings.filterwarnings("ignore", "Parsing dates in|.*(tzname|recognized timezone)")
            found = [guess_datetime_format(s, first) for s in spellings for first in (False, True)]
        formats += [f.replace("%Y", year) for f in found if f and not re.match("%Y.?%[dbB]", f)]
    return list(dict.fromkeys(formats))


def find_format(cells: np.ndarray, few: np.ndarray) -> dict[str, Any] | None:
    """Return the "format" that reads most of the distinct `cells`, and their "century".

    There is none if no cell tells two formats apart. The one that does may be outside a sample.
    """
    formats = _guess_formats(few)
    sample = cells[sample_rows(len(cells), SMALL_SAMPLE)]
    formats = [each for each in formats if not np.isnat(parse_times(few, each)).all()]
    return _choose_format(sample, formats) or _choose_format(cells, formats)


def _choose_format(cells: np.ndarray, formats: list[str]) -> dict[str, Any] | None:
    read = {each: parse_times(cells, each) for each in formats}
    n_read = {each: np.count_nonzero(~np.isnat(read[each])) for each in formats}
    if not (most := max(n_read.values(), default=0)):
        return None
    tied = [each for each in formats if n_read[each] == most]
    centuries = [_find_century(read[each]) if "%y" in each else None for each in tied]
    first, *rivals = map(_in_century, map(read.get, tied), centuries)
    for rival in rivals if len(cells) > 1 else ():
        # 19/08/23 could be of 2019, but a column that is read so spreads over decades.
        is_as_likely = np.ptp(rival[~np.isnat(rival)]) < np.ptp(first[~np.isnat(first)]) + YEAR
        if is_as_likely and not np.array_equal(rival, first, equal_nan=True):
            return None
    return {"format": tied[0], "century": centuries[0]}


def _find_century(times: np.ndarray) -> int:
    """Return the day on which the range of two-digit years starts, in the widest gap among them."""
    known = np.sort(times[~np.isnat(times)])
    gaps = np.diff(known, append=known[0] + CENTURY)
    start = _in_century(known[gaps.argmax()] + gaps.max() // 2, np.datetime64("1900"))
    return int(start.astype("datetime64[D]").astype(int))


def _in_century(times: Any, start: Any) -> np.ndarray:
    if start is None:
        return times
    return (times - np.datetime64(start, "D")) % CENTURY + np.datetime64(start, "D")


def parse_dates(text: Text, reading: Reading) -> np.ndarray:
    """Return each distinct cell's time in UTC, or NaT."""
    cells = text.cells
    times = _in_century(parse_times(cells, reading["format"] or "ISO8601"), reading["century"])
    if reading["format"] and (is_open := np.isnat(times) & (cells != "")).any():
        times[is_open] = parse_times(cells[is_open], "ISO8601")
    if reading.get("reads_any_format"):
        others = [j for j in np.flatnonzero(np.isnat(times)) if STORED_DATE.match(cells[j])]
        times[others] = parse_times([ZONE_ABBREVIATION.sub("", c) for c in cells[others]], "mixed")
    # An encoder that was fitted on pandas 2 learnt such a year as a missing value.
    for j in np.flatnonzero((times < np.datetime64("1678")) | (times > np.datetime64("2262"))):
        if pseudonym(cells[j]) in reading["strays"] or (
            reading["is_literal"] and reading["has_gaps"]
        ):
            times[j] = np.datetime64("NaT")
    is_other = np.isnat(times) & (not reading["is_literal"])
    is_other[is_other] = list(map(is_date_like, cells[is_other]))
    others = cells[is_other]
    is_many = text.share(is_other) > STRAY_SHARE and text.share(is_other | ~np.isnat(times)) > 0.5
    # One impossible date, such as 31/02/2022, is only a placeholder.
    if is_many and (len(others) > 1 or _choose_format(others, _guess_formats(others))):
        raise refusal(reading["name"], "date", others[:3])
    return times


def _read_written(text: Text, reading: Reading) -> Times:
    cells, codes = text
    utc = local = parse_dates(text, reading)
    is_zoned = np.fromiter(map(ZONED.search, cells), bool, len(cells))
    if any(map(OFFSET.search, cells[is_zoned])):
        as_utc = np.array([OFFSET.sub(r"\1+00:00", cell) for cell in cells], object)
        local = parse_dates(Text(as_utc, codes), reading)
    return Times(utc[codes], local[codes], (is_zoned & ~np.isnat(utc))[codes])


def read_times(column: Any, reading: Reading) -> Times:
    if column.dtype.kind != "M":
        return _read_written(read_text(column).without(), reading)
    times = pd.DatetimeIndex(column).as_unit("us")
    is_zoned = np.full(len(times), times.tz is not None)
    return Times(times.asi8.view("datetime64[us]"), times.tz_localize(None).to_numpy(), is_zoned)


def find_zone(column: Any, times: Times) -> dict[str, Any]:
    """Return the column's "zone" if that has a name, and its "offsets" from UTC in seconds."""
    offsets = _offsets(times.local - times.utc)
    zone = "UTC" if times.is_zoned.any() and offsets == {0} else None
    if column.dtype.kind == "M" and times.is_zoned.any():
        zone = zone_name(pd.DatetimeIndex(column[:1]).tz)
    return {"zone": zone, "offsets": sorted(offsets)}


def _offsets(shifts: np.ndarray) -> set[float]:
    return set(pd.unique(as_seconds(shifts[~np.isnat(shifts)])).tolist())


def local_seconds(times: Times, reading: Reading) -> np.ndarray:
    """Return zoned times by the clock of the zone of `fit`, and all others by their own."""
    local = times.local
    is_moved = times.is_zoned & bool(reading["zone"])
    if is_moved.any():
        moved = pd.DatetimeIndex(times.utc, tz="UTC").tz_convert(reading["zone"]).tz_localize(None)
        local = np.where(is_moved, moved.to_numpy(), local)
    now = _offsets((local - times.utc)[~is_moved])
    seen = set(reading["offsets"])
    if now and {0} in (now, seen) and now.isdisjoint(seen):
        then = reading["zone"] or ("a local time zone" if any(seen) else "no time zone")
        raise ValueError(
            f"Column {reading['name']!r} had {then} in fit, but these times have "
            f"{'a zone' if any(now) else 'none, or UTC'}, so their hours could be shifted. Give "
            "them as in fit, with the column's dt.tz_localize or dt.tz_convert."
        )
    return as_seconds(local)


def find_fields(cells: np.ndarray) -> str:
    """Return how to complete "14:35". It has hours and minutes, unless a cell is like "45:10"."""
    firsts = (abs(int(cell.partition(":")[0])) for cell in cells if TWO_FIELDS.match(cell))
    return MINUTES_FIRST if max(firsts, default=0) > 24 else HOURS_FIRST


def parse_durations(cells: np.ndarray, fields: str | None) -> np.ndarray:
    """Return each text's seconds, or NaN. Without `fields`, times of day are not read."""
    texts = [TWO_FIELDS.sub(fields, cell) for cell in cells] if fields else cells
    # pandas alone would read "3-5 days" as minus 35, and a bare number as nanoseconds.
    texts = [text if len(text) <= LONG_CELL and DURATION.fullmatch(text) else "" for text in texts]
    seconds = as_seconds(pd.to_timedelta(np.array(texts, object), errors="coerce"))
    for clock in TWELVE_HOURS if fields else ():
        if len(left := np.flatnonzero(np.isnan(seconds) & (cells != ""))):
            times = parse_times([cell.replace(" ", "") for cell in cells[left]], clock)
            seconds[left] = as_seconds(times - np.datetime64("1900"))
    return seconds
