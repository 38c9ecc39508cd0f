"""Name and describe the output columns, and put a threshold on one into the user's own units."""

import calendar
import datetime
import math
from typing import NamedTuple

import numpy as np

from .._utils.tables import name_at
from .fitted import Column, ScalarColumn, Vocabulary, Wide
from .numbers import MIN_EMBEDDING_SIZE, SECONDS_A_DAY, in_embedding, value_at


class Outputs(NamedTuple):
    """What the output columns mean. Each field has the shape (n_outputs,).

    The roles are "score" and "step" for a number, "missing" for its flag, "vector" for an entry of
    a vector, "category" for a level, "word" for a term of free text, and "text" for a component of
    such terms.
    """

    source: np.ndarray  # the name of the input column
    role: np.ndarray
    term: np.ndarray  # the word or pair of words that it counts, or ""
    scale: np.ndarray  # the input's spread in its own units: NaN for text, and 0 in a wide table
    marks_missing: np.ndarray  # whether it is 1 where the input is missing
    is_serial: np.ndarray  # whether the input looks like a row number
    is_date: np.ndarray

    @property
    def is_embedded(self) -> np.ndarray:
        """A mask of the outputs that form an embedding: long vectors, or many numbers alike."""
        if (is_vector := self.role == "vector").sum() >= MIN_EMBEDDING_SIZE:
            return np.asarray(is_vector)
        return in_embedding(self.scale, self.role == "score")


class Output(NamedTuple):
    position: int  # of the input column
    role: str
    suffix: str  # what its name adds to the input column's
    column: Column | None = None  # a wide table's numbers and the constant output have none

    @property
    def term(self) -> str:
        return self.suffix[1:] if self.suffix.startswith(":") else ""


def tabulate_outputs(outputs: list[Output], names: list[str] | None) -> Outputs:
    columns = [each.column or {"scale": 0.0} for each in outputs]
    return Outputs(
        source=np.array([name_at(names, each.position) for each in outputs], object),
        role=np.array([each.role for each in outputs]),
        term=np.array([each.term for each in outputs], object),
        scale=np.array([each.get("scale", np.nan) for each in columns], np.float64),
        marks_missing=np.array([each.suffix == "_missing" for each in outputs]),
        is_serial=np.array([each.get("is_serial", False) for each in columns], bool),
        is_date=np.array([each.get("kind") == "date" for each in columns]),
    )


def list_outputs(columns: list[Column], wide: Wide | None) -> list[Output]:
    """Return the outputs in their order. A wide table's come first."""
    outputs = [Output(j, "score", "") for j in wide["positions"].tolist()] if wide else []
    for column in columns:
        outputs += [Output(column["position"], *named, column) for named in _name_outputs(column)]
    return outputs or [Output(0, "score", "_constant")]


def _name_outputs(column: Column) -> list[tuple[str, str]]:
    """Return the role and the suffix of each output of a fitted column."""
    if column["kind"] == "category":
        named = [("category", f"={level}" if level else "_missing") for level in column["levels"]]
        for vocabulary in column["vocabularies"]:
            if "axes" in vocabulary:
                named += [("text", f"_text{i + 1}") for i in range(_vocabulary_width(vocabulary))]
            else:
                mark = ":" if vocabulary["kind"] == "words" else "~"
                named += [("word", mark + term) for term in vocabulary["columns"]]
        return named
    flag = [("missing", "_missing")] if column["has_gaps"] else []
    if column["kind"] == "vector":
        return [("vector", f"_{i}") for i in range(column["size"])] + flag
    part = f"_{column['part']}" if column["part"] else ""
    score = [("score", part)] if column["scale"] else []
    return score + [("step", f"{part}_step{i}") for i in range(1, len(column["edges"]))] + flag


def count_outputs(column: Column) -> int:
    """Return the length of `_name_outputs`, without naming thousands of levels and words."""
    if column["kind"] == "category":
        return len(column["levels"]) + sum(map(_vocabulary_width, column["vocabularies"]))
    if column["kind"] == "vector":
        return column["size"] + column["has_gaps"]
    return bool(column["scale"]) + max(0, len(column["edges"]) - 1) + column["has_gaps"]


def _vocabulary_width(vocabulary: Vocabulary) -> int:
    return vocabulary["axes"].shape[1] if "axes" in vocabulary else len(vocabulary["idf"])


def describe_split(output: Output, threshold: float, above: bool) -> str:
    """Describe the rows on one side of a threshold on a score, a level or a flag."""
    column = output.column
    assert column
    name = column["name"]
    if output.suffix.startswith("="):
        return f"{name} {'=' if above else '!='} {output.suffix[1:]!r}"
    if column["kind"] == "category" or column["kind"] == "vector" or output.role != "score":
        return f"{name} is {'' if above else 'not '}missing"
    subject = f"{column['part']} of {name}" if column["part"] else name
    value = _format_value(value_at(threshold, column), column)
    holds_missing = column["has_gaps"] and above == (threshold < 0)  # a missing value scores 0
    return f"{subject} {'>' if above else '<='} {value}{' or missing' if holds_missing else ''}"


def _format_value(value: float, column: ScalarColumn) -> str:
    """Write a value in the column's own units."""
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
    # Round to about a thousandth of the column's spread.
    decimals = 0 if column["grain"] else max(0, 3 - math.floor(math.log10(column["scale"])))
    text = f"{value:z,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
