"""Read dates, times of day and durations, in seconds and by the local clock. pandas parses them."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._data.blocks import SMALL_SAMPLE, sample_rows
from .._validation.index import zone_name
from .cells import STRAY_SHARE, Reading, Text, parse_number, read_text

# It has a whole year, three fields, or a month's name and a year.
DATE_LIKE = re.compile(
    r"(?<!\d)(1[89]|2\d)\d\d(?!\d|-?Q)|\w[-/. ]\w+,?[-/. ]\d\d|^\d*[A-Za-z]{3}-?\d\d$"
)
# Formats that pandas neither guesses nor reads by itself. The first is Excel's for a month.
OTHER_FORMATS = ("%b-%y", "%Y年%m月%d日")
# pandas refuses an abbreviation such as EST, and the time beside it is local anyway.
ZONE_ABBREVIATION = re.compile(r" [A-Z]{1,2}[DES]T\b")
# A date that needs no format: it has a whole year, and does not start as 01/02/2024 does.
SELF_EVIDENT = re.compile(r"(?!\D*\d\d?[-/. ]\d\d?[-/. ]\d).*\d{4}")
OFFSET = re.compile(r"(?<=:\d\d)((?:\.\d+)?(?: [AP]M)? ?)[-+]\d\d(?::?\d\d)?")
ZONED = re.compile(r":\d\d[\d.]*( [AP]M)? ?([-+]\d|Z|UTC|GMT)")
NO_FORMAT = {"format": None, "century": None}
YEAR, CENTURY = np.timedelta64(366, "D"), np.timedelta64(36_525, "D")
# A code such as "2D" would be a duration to pandas.
DURATION_LIKE = re.compile(r"(?i)-?\d+ days?|-?\d+:\d\d(?![-/])|\d\d? ?[ap]m$")
TWO_FIELDS = re.compile(r"^(-?)(\d+:\d\d)$")
TWELVE_HOURS = re.compile(r"(?i)[\d:]+ ?[ap]m")
HOURS_FIRST, MINUTES_FIRST = r"\1\2:00", r"\g<1>0:\2"


class Times(NamedTuple):
    """Each has the shape (n_rows,). A time without a zone is the same in both clocks."""

    utc: np.ndarray
    local: np.ndarray
    is_zoned: np.ndarray


def parse_times(cells: Any, date_format: str) -> np.ndarray:
    """Return each text's time in UTC, or NaT."""
    # pandas would read the clock for these two words.
    texts = ["" if cell in ("now", "today") else _encodable(cell) for cell in cells]
    texts = [ZONE_ABBREVIATION.sub("", t) for t in texts] if date_format == "mixed" else texts
    times = pd.to_datetime(np.array(texts, object), format=date_format, errors="coerce", utc=True)
    return times.as_unit("us").tz_convert(None).to_numpy(copy=True)


def _encodable(cell: str) -> str:
    return cell.encode(errors="replace").decode()  # pandas fails on surrogate escapes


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
        with warnings.catch_warnings(action="ignore"):  # of a day that does not come first
            found = [guess_datetime_format(s, first) for s in spellings for first in (False, True)]
        formats += [f.replace("%Y", year) for f in found if f and not re.match("%Y.?%[dbB]", f)]
    return list(dict.fromkeys(formats))


def are_dates(few: np.ndarray) -> bool:
    is_unread = [np.isnat(parse_times(few, each)) for each in ("mixed", *OTHER_FORMATS)]
    return bool(np.all(is_unread, axis=0).mean() < 0.5)


def find_format(cells: np.ndarray, few: np.ndarray) -> dict[str, Any]:
    """Return the "format" that reads most of the distinct `cells`, and their "century".

    There is none if no cell tells two formats apart. The one that does may be outside a sample.
    """
    formats = _guess_formats(few)
    sample = cells[sample_rows(len(cells), SMALL_SAMPLE)]
    return _choose_format(sample, formats) or _choose_format(cells, formats) or NO_FORMAT


def _choose_format(cells: np.ndarray, formats: list[str]) -> dict[str, Any] | None:
    read = {each: parse_times(cells, each) for each in formats}
    n_read = {each: np.count_nonzero(~np.isnat(read[each])) for each in formats}
    tied = [each for each in formats if n_read[each] == max(1, *n_read.values())]
    if not tied:
        return None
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
    others = [j for j in np.flatnonzero(np.isnat(times)) if DATE_LIKE.search(cells[j])]
    if not others or reading["is_literal"]:
        return times
    times[others] = parse_times(cells[others], "mixed")
    guessed = [j for j in others if not (np.isnat(times[j]) or SELF_EVIDENT.match(cells[j]))]
    is_guessed = np.isin(np.arange(len(cells)), guessed)
    # Version numbers are often dates by chance, but not so many of them.
    if text.share(is_guessed) > STRAY_SHARE and text.is_mostly_read(np.isnat(times)):
        usual = f", where the others are {reading['format']!r}" if reading["format"] else ""
        raise ValueError(
            f"Column {reading['name']!r} has dates such as {cells[guessed[0]]!r}{usual}. Their "
            "day, month and year could be mixed up, so convert them with pandas.to_datetime, and "
            "give it their format, or format='mixed' and the right dayfirst. If they are codes, "
            "call astype('category')."
        )
    times[guessed] = np.datetime64("NaT")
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
    # A bare number has no unit, unless it is 0.
    texts = ["" if abs(parse_number(cell)) > 0 else _encodable(cell) for cell in cells]
    texts = [TWO_FIELDS.sub(fields, text) for text in texts] if fields else texts
    seconds = as_seconds(pd.to_timedelta(np.array(texts, object), errors="coerce"))
    if fields and (clocks := [j for j, text in enumerate(texts) if TWELVE_HOURS.fullmatch(text)]):
        seconds[clocks] = as_seconds(parse_times("1970-01-01 " + cells[clocks], "mixed"))
    return seconds
