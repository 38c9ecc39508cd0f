"""Read dates, times of day and durations, in seconds and by the local clock.

A column has one format. pandas parses each cell strictly by that, or as ISO 8601.
"""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._utils.validation.index import zone_name
from .cells import (
    LONG_CELL_LENGTH,
    STRAY_ROW_SHARE,
    AmbiguousColumnError,
    Text,
    pseudonym,
    sample_of,
)
from .fitted import DateFormat, DateReading

# A loose test of whether to seek a format. It finds a four-digit year ("May 2023"), three fields
# ("19/08/23"), a month's name and a year ("Aug-23"), or compact ISO 8601 ("20230819T1435").
MAY_BE_DATE = re.compile(
    r"(?<!\d)(1[89]|2\d)\d\d(?!\d|-?Q)|\w[-/. ]\w+,?[-/. ]\d\d|^\d*[A-Za-z]{3}-?\d\d$|\d{8}T\d"
)
MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"  # "Aug." or "August"
DAY_OF_MONTH = r"(0?[1-9]|[12]\d|3[01])(st|nd|rd|th|\.)?"  # "19", "19th" or "19."
WHOLE_YEAR = r"(1[89]|2[01])\d\d"  # from 1800 to 2199
# The time of day in a date, with any zone: "T14:35:00+02:00" or " at 2:35 PM EST".
CLOCK = re.compile(
    r"(?i)(t|,? ?(at |- )?)"  # what joins it to the date
    r"(?<![\d:])\d\d?((:\d\d){1,2}([.,:]\d+)? ?([ap]\.?m\.?)?| ?[ap]m)"  # "14:35:00.5" or "2 pm"
    rf"( ?(?!{MONTH_NAME})[a-z]{{1,5}}\b)?"  # "EST"
    r"( ?[-+]\d[\d:]*(?=$| ?[(\[]))?"  # "+02:00"
    r"( ?\(.*\)|\[.*\]| ?\w*/\D+$)?"  # "(CEST)" or "Europe/Paris"
)
# What a person would take for a date. A column of these is parsed or refused, never a category.
DATE = re.compile(
    r"(?i)([^\W\d]+,? )?"  # a weekday: "Sat, "
    rf"({WHOLE_YEAR}\D\d\d?\D\d\d?\D?"  # "2023-08-19"
    rf"|{DAY_OF_MONTH}[-/. ]{DAY_OF_MONTH}[-/. ]{WHOLE_YEAR}"  # "19/08/2023" or "08/19/2023"
    rf"|\d\d?([-/]{DAY_OF_MONTH}[-/]|\.\d\d\.)\d\d"  # "19/08/23" or "19.08.23"
    rf"|{DAY_OF_MONTH}[-/ ]?(of )?{MONTH_NAME},?[-/ ]?\d\d(\d\d)?"  # "19-Aug-23"
    rf"|{MONTH_NAME}[-/ ]({DAY_OF_MONTH},?[-/ ]\d\d(\d\d)?|{WHOLE_YEAR})"  # "Aug 19, 2023"
    rf"|{DAY_OF_MONTH} (de )?[^\W\d]{{3,}}\.? (de )?{WHOLE_YEAR})"  # "19 de agosto de 2023"
)
# The durations that pandas parses correctly: "3 days 04:05:06", "1h 30min", "0" or "P3DT4H".
DURATION = re.compile(
    r"(?i)-?((\d+(\.\d+)? ?[a-z]+,? ?)*(\+?\d+:[0-5]\d:[0-5]\d(\.\d+)?)?|0|p[\d.]+[wdt][\w.]*)"
)
# What a person would take for a duration or a time of day: "3 days", "14:35" or "2 PM". A column of
# these is parsed or refused too.
DURATION_LIKE = re.compile(r"(?i)-?\d+ days?\b.{0,20}|-?\d+(:\d\d[\d:.]*( ?[a-z.]{1,4})?| ?[ap]m)")
# Formats that pandas does not guess. The first is Excel's for a month.
EXTRA_DATE_FORMATS = (
    "%b-%y", *(f"{month}{mark}%Y" for month in ("%b", "%B") for mark in " -/"), "%m/%Y",
    "%Y年%m月%d日", "%a %b %d %H:%M:%S %z %Y",
)  # fmt: skip
TWELVE_HOUR_FORMATS = ("%I:%M:%S%p", "%I:%M%p", "%I%p")
# What an encoder stored by release 0.4.0 reads in any format: "2023/08/19", "08/2023" or
# "19 August 2023". Not with "GMT+2", whose sign pandas would reverse.
LEGACY_DATE = re.compile(
    rf"(?i)(?!.*(gmt|utc)[-+])(\d{{4}}[-/.]|\d\d?[-/]\d{{4}}$|.*{MONTH_NAME}.*\d{{4}})"
)
# A zone's short name, such as " EST" or " CEST".
ZONE_ABBREVIATION = re.compile(r" [A-Z]{1,2}[DES]T\b")
# The offset after a time, as in "14:35+02:00". The group has what lies between, such as " PM GMT".
UTC_OFFSET = re.compile(r"(?<=:\d\d)((?:\.\d+)?(?: [AP]M)? ?(?:GMT|UTC)?)[-+]\d\d(?::?\d\d)?")
# The end of a time that has a zone: "14:35+02:00", "14:35Z" or "2:35 PM UTC".
ZONED = re.compile(r":\d\d[\d.]*( [AP]M)? ?([-+]\d|Z|UTC|GMT)")
# A year before 1700 or after 2199, as in "9999-12-31".
FAR_YEAR = re.compile(r"(?<![\d+])(?!1[7-9]|2[01])\d{4}(?!\d)")
ONE_YEAR, CENTURY, FOUR_CENTURIES = (np.timedelta64(days, "D") for days in (366, 36_525, 146_097))
# A time with two fields, such as "14:35".
TWO_FIELDS = re.compile(r"^(-?)(\d+:\d\d)$")
# Templates that complete it to "14:35:00" or to "0:14:35".
HOURS_FIRST, MINUTES_FIRST = r"\1\2:00", r"\g<1>0:\2"


class Times(NamedTuple):
    """The arrays have one shape. For a naive time, `utc` equals `local`."""

    utc: np.ndarray
    local: np.ndarray
    is_zoned: np.ndarray
    zone: str | None  # the name of the time zone that all share, if it has one


def parse_times(cells: Any, date_format: str) -> np.ndarray:
    """Return each text's time in UTC, or NaT."""
    # pandas would read "now" and "today" as the current time, and fails on surrogate escapes.
    texts = ["" if c in ("now", "today") else c.encode(errors="replace").decode() for c in cells]
    times = _to_datetime(texts, date_format)
    # pandas 2 cannot hold a year such as 9999. The calendar repeats every 400 years, so parse the
    # matching year from 1800 to 2199, and shift the result back.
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
    return len(cell) <= LONG_CELL_LENGTH and bool(DATE.fullmatch(CLOCK.sub("", cell).strip(", ")))


def ambiguity_error(name: str, kind: str, examples: np.ndarray) -> AmbiguousColumnError:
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
    """Return the formats worth trying on a few texts.

    pandas guesses well only from a four-digit year, a capitalised month and a morning hour, so each
    text is first rewritten to have those.
    """
    formats = ["ISO8601", *EXTRA_DATE_FORMATS]
    for cell in filter(str.isprintable, cells):
        # "19 AUG 2023 2:35 pm" becomes "19 Aug 2023 10:35 AM".
        cell = re.sub(r"(?i)\d+(:[\d:]+ ?)[ap]m", r"10\1AM", cell)
        cell = re.sub(r"(?!UTC|GMT)\b[A-Za-z]{3,}", lambda month: month[0].title(), cell)
        spellings, year = [cell], "%Y"
        if not re.search(r"(?<![-+\d])\d{4}|\w-\d{4}", cell.partition(":")[0]):
            # A two-digit year may be last or first: "19/08/23" is "19/08/2023" or "2019/08/23".
            spellings = [re.sub(r"(?<![:\d])(\d\d)(?=$|,? \d+:)", r"20\1", cell)]
            year = "%y"
            spellings.append("20" + cell)
        with warnings.catch_warnings():  # the filter is narrow, as other threads share it
            warnings.filterwarnings("ignore", "Parsing dates in|.*(tzname|recognized timezone)")
            found = [guess_datetime_format(s, first) for s in spellings for first in (False, True)]
        # Skip a guess that has the day or a month's name straight after a leading year.
        formats += [f.replace("%Y", year) for f in found if f and not re.match("%Y.?%[dbB]", f)]
    return list(dict.fromkeys(formats))


def find_format(cells: np.ndarray, few: np.ndarray) -> DateFormat | None:
    """Return the format that reads most of the distinct `cells`, or None if that is ambiguous.

    The candidates are guessed from `few`. A sample of the cells usually decides between them.
    """
    formats = _guess_formats(few)
    formats = [each for each in formats if not np.isnat(parse_times(few, each)).all()]
    return _choose_format(sample_of(cells), formats) or _choose_format(cells, formats)


def _choose_format(cells: np.ndarray, formats: list[str]) -> DateFormat | None:
    read = {each: parse_times(cells, each) for each in formats}
    n_read = {each: np.count_nonzero(~np.isnat(read[each])) for each in formats}
    if not (most := max(n_read.values(), default=0)):
        return None
    tied = [each for each in formats if n_read[each] == most]
    centuries = [_find_century(read[each]) if "%y" in each else None for each in tied]
    first, *rivals = map(_in_century, map(read.get, tied), centuries)
    for rival in rivals if len(cells) > 1 else ():
        # Taking the day in "19/08/23" for the year spreads a column over decades. A rival format
        # is ruled out if its dates span at least a year more.
        is_as_likely = np.ptp(rival[~np.isnat(rival)]) < np.ptp(first[~np.isnat(first)]) + ONE_YEAR
        if is_as_likely and not np.array_equal(rival, first, equal_nan=True):
            return None
    return {"format": tied[0], "century": centuries[0]}


def _find_century(times: np.ndarray) -> int:
    """Return the first day of the 100 years in which two-digit years lie closest together."""
    known = np.sort(times[~np.isnat(times)])
    gaps = np.diff(known, append=known[0] + CENTURY)
    start = _in_century(known[gaps.argmax()] + gaps.max() // 2, np.datetime64("1900"))
    return int(start.astype("datetime64[D]").astype(int))


def _in_century(times: Any, start: Any) -> np.ndarray:
    """Move times by whole centuries into the 100 years from `start`, unless that is None."""
    if start is None:
        return times
    return (times - np.datetime64(start, "D")) % CENTURY + np.datetime64(start, "D")


def _parse_dates(text: Text, reading: DateReading) -> np.ndarray:
    """Return each distinct cell's time in UTC, or NaT. Refuse many dates in another format."""
    cells = text.cells
    times = _in_century(parse_times(cells, reading["format"] or "ISO8601"), reading["century"])
    if reading["format"] and (is_unread := np.isnat(times) & (cells != "")).any():
        times[is_unread] = parse_times(cells[is_unread], "ISO8601")
    if reading.get("reads_any_format"):
        others = [j for j in np.flatnonzero(np.isnat(times)) if LEGACY_DATE.match(cells[j])]
        times[others] = parse_times([ZONE_ABBREVIATION.sub("", c) for c in cells[others]], "mixed")
    # A year that pandas 2 cannot hold stays missing if a stored encoder learnt it as missing.
    for j in np.flatnonzero((times < np.datetime64("1678")) | (times > np.datetime64("2262"))):
        if pseudonym(cells[j]) in reading["strays"] or (
            reading["is_literal"] and reading.get("has_gaps")
        ):
            times[j] = np.datetime64("NaT")
    is_other = np.isnat(times) & (not reading["is_literal"])
    is_other[is_other] = list(map(is_date_like, cells[is_other]))
    others = cells[is_other]
    is_many = (
        text.share(is_other) > STRAY_ROW_SHARE and text.share(is_other | ~np.isnat(times)) > 0.5
    )
    # One impossible date, such as 31/02/2022, is a placeholder and not another format.
    if is_many and (len(others) > 1 or _choose_format(others, _guess_formats(others))):
        raise ambiguity_error(reading["name"], "date", others[:3])
    return times


def parse_text_times(text: Text, reading: DateReading) -> Times:
    """Return the time of each distinct cell."""
    utc = local = _parse_dates(text, reading)
    is_zoned = np.fromiter(map(ZONED.search, text.cells), bool, len(utc))
    if any(map(UTC_OFFSET.search, text.cells[is_zoned])):
        as_utc = np.array([UTC_OFFSET.sub(r"\1+00:00", cell) for cell in text.cells], object)
        local = _parse_dates(Text(as_utc, text.codes), reading)
    is_zoned &= ~np.isnat(utc)
    is_utc = is_zoned.any() and _offsets(local - utc) == {0}
    return Times(utc, local, is_zoned, "UTC" if is_utc else None)


def read_times(column: Any) -> Times:
    """Return the time of each row of a column whose dtype is a datetime."""
    times = pd.DatetimeIndex(column).as_unit("us")
    utc, local = times.asi8.view("datetime64[us]"), times.tz_localize(None).to_numpy()
    is_zoned = np.full(len(times), times.tz is not None)
    return Times(utc, local, is_zoned, zone_name(times.tz) if times.tz else None)


def fit_zone(times: Times, reading: DateReading) -> np.ndarray:
    """Store the times' "zone" and "offsets" in `reading`, and return their `local_seconds`."""
    reading["zone"], reading["offsets"] = times.zone, sorted(_offsets(times.local - times.utc))
    return as_seconds(times.local)


def _offsets(shifts: np.ndarray) -> set[float]:
    return set(pd.unique(as_seconds(shifts[~np.isnat(shifts)])).tolist())


def local_seconds(times: Times, reading: DateReading) -> np.ndarray:
    """Return local time in seconds since 1970. Zoned times are first moved to the zone of `fit`.

    Refuse naive times where `fit` had a zone other than UTC, and the reverse.
    """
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


def find_duration_format(cells: np.ndarray) -> str:
    """Take "14:35" for hours and minutes, unless a cell such as "45:10" rules that out."""
    firsts = (abs(int(cell.partition(":")[0])) for cell in cells if TWO_FIELDS.match(cell))
    return MINUTES_FIRST if max(firsts, default=0) > 24 else HOURS_FIRST


def parse_durations(cells: np.ndarray, template: str | None) -> np.ndarray:
    """Return each text's seconds, or NaN. Without `template`, times of day are not read."""
    texts = [TWO_FIELDS.sub(template, cell) for cell in cells] if template else cells
    # Unchecked, pandas would read "3-5 days" as minus 35, and a bare number as nanoseconds.
    texts = [
        text if len(text) <= LONG_CELL_LENGTH and DURATION.fullmatch(text) else "" for text in texts
    ]
    seconds = as_seconds(pd.to_timedelta(np.array(texts, object), errors="coerce"))
    for clock in TWELVE_HOUR_FORMATS if template else ():
        if len(left := np.flatnonzero(np.isnan(seconds) & (cells != ""))):
            times = parse_times([cell.replace(" ", "") for cell in cells[left]], clock)
            seconds[left] = as_seconds(times - np.datetime64("1900"))
    return seconds
