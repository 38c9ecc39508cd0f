"""Read durations and times of day, in seconds."""

import re

import numpy as np
import pandas as pd

from .cells import parse_number
from .dates import as_seconds, parse_times

# A code such as "2D" would be a duration to pandas.
DURATION_LIKE = re.compile(r"(?i)-?\d+ days?|-?\d+:\d\d(?![-/])|\d\d? ?[ap]m$")
TWO_FIELDS = re.compile(r"^(-?)(\d+:\d\d)$")
TWELVE_HOURS = re.compile(r"(?i)[\d:]+ ?[ap]m")
HOURS_FIRST, MINUTES_FIRST = r"\1\2:00", r"\g<1>0:\2"


def find_fields(cells: np.ndarray) -> str:
    """Return how to complete "14:35". It has hours and minutes, unless a cell is like "45:10"."""
    firsts = (abs(int(cell.partition(":")[0])) for cell in cells if TWO_FIELDS.match(cell))
    return MINUTES_FIRST if max(firsts, default=0) > 24 else HOURS_FIRST


def parse_durations(cells: np.ndarray, fields: str | None) -> np.ndarray:
    """Return each text's seconds, or NaN. Without `fields`, times of day are not read."""
    # A bare number has no unit, unless it is 0. pandas fails on surrogate escapes.
    texts = [c.encode(errors="replace").decode() * (not abs(parse_number(c)) > 0) for c in cells]
    texts = [TWO_FIELDS.sub(fields, text) for text in texts] if fields else texts
    seconds = as_seconds(pd.to_timedelta(np.array(texts, object), errors="coerce"))
    if fields and (clocks := [j for j, text in enumerate(texts) if TWELVE_HOURS.fullmatch(text)]):
        seconds[clocks] = as_seconds(parse_times("1970-01-01 " + cells[clocks], "mixed"))
    return seconds
