"""Name the output columns, and put a threshold on one into the user's own units."""

import calendar
import datetime
import math
from typing import Any

import numpy as np

from .numbers import SECONDS_A_DAY, value_at


def list_outputs(column: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the role of each output of a fitted column, and what its name adds to the source's."""
    if column["kind"] == "category":
        outputs = [("category", f"={level}" if level else "_missing") for level in column["levels"]]
        for vocabulary in column["vocabularies"]:
            if "axes" in vocabulary:
                return outputs + [("text", f"_text{i + 1}") for i in range(_width(vocabulary))]
            sign = ":" if vocabulary["kind"] == "words" else "~"
            outputs += [("word", sign + term) for term in vocabulary["columns"]]
        return outputs
    flag = [("missing", "_missing")] if column["has_gaps"] else []
    if column["kind"] == "vector":
        return [("vector", f"_{i}") for i in range(column["size"])] + flag
    part = f"_{column['part']}" if column["part"] else ""
    score = [("score", part)] if column["scale"] else []
    steps = [("step", f"{part}_step{i}") for i in range(1, len(column["edges"]))]
    return score + steps + flag


def count_outputs(column: dict[str, Any]) -> int:
    """Return the length of `list_outputs`, without naming thousands of levels and words."""
    if column["kind"] == "category":
        return len(column["levels"]) + sum(map(_width, column["vocabularies"]))
    if column["kind"] == "vector":
        return column["size"] + column["has_gaps"]
    return bool(column["scale"]) + max(0, len(column["edges"]) - 1) + column["has_gaps"]


def _width(vocabulary: dict[str, Any]) -> int:
    return vocabulary["axes"].shape[1] if "axes" in vocabulary else len(vocabulary["idf"])


def describe_split(column: dict[str, Any], index: int, threshold: float, above: bool) -> str:
    """Describe the rows on one side of a threshold on a fitted column's output at `index`."""
    name = column["name"]
    role, _ = list_outputs(column)[index]
    if role == "category" and column["levels"][index]:
        return f"{name} {'=' if above else '!='} {column['levels'][index]!r}"
    if role != "score":
        return f"{name} is {'' if above else 'not '}missing"
    subject = f"{column['part']} of {name}" if column["part"] else name
    phrase = f"{subject} {'>' if above else '<='} {_format(value_at(threshold, column), column)}"
    holds_missing = column["has_gaps"] and above == (threshold < 0)  # its score is 0
    return f"{phrase} or missing" if holds_missing else phrase


def _format(value: float, column: dict[str, Any]) -> str:
    if column["grain"]:
        value = math.floor(value)
    if column["part"] == "weekday" and 0 <= value < 7:
        return calendar.day_name[int(value)]
    if column["part"] == "month" and 1 <= value <= 12:
        return calendar.month_name[int(value)]
    if column["kind"] == "date" and not column["part"]:
        moment = str(np.datetime64(math.floor(value), "s")).split("T")
        return moment[0] if column["grain"] == SECONDS_A_DAY else " ".join(moment)
    if column["kind"] == "duration":
        return "-" * (value < 0) + str(datetime.timedelta(seconds=round(abs(value), 3)))
    return format_number(value, 1000 if column["grain"] else column["scale"])


def format_number(value: float, scale: float) -> str:
    """Round to about a thousandth of the column's spread."""
    decimals = max(0, 3 - math.floor(math.log10(scale)))
    text = f"{value:z,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
