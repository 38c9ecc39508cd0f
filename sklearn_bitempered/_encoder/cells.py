"""Read a column as its distinct texts, so that each is parsed only once, and name the rare ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from hashlib import blake2b
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.tables import as_text

# In characters. No number or date is longer, and a longer level is matched by its hash.
LONG_CELL = 100
# A column keeps its kind if at most the first share of its rows, or the second of its distinct
# cells, are unreadable, as "#DIV/0!" and "unknown" are. Those count as missing.
STRAY_SHARE, OTHER_SHARE = 0.02, 0.1
# A level or a word is frequent, and keeps its name, if it has this many rows.
MIN_ROWS = 5
# The usual spellings of a missing value. Our own list keeps a stored encoder's output the same
# on any version of pandas.
MISSING_SPELLINGS = frozenset([
    "?", "...", "na", "n/a", "#na", "#n/a", "#n/a n/a", "<na>", "nan", "-nan", "none", "null",
    "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan",
])  # fmt: skip

# How a column is read: its "name", "position" and "kind", and the fields of that kind. One that
# "is_literal" was stored up to 0.3.0, and reads only the spellings that those releases read.
Reading = dict[str, Any]


class AmbiguousColumnError(ValueError):
    """A column holds dates, durations or numbers, but no one format reads it without doubt."""


class Text(NamedTuple):
    cells: np.ndarray  # (n_distinct,): stripped, with "" for a null; they may repeat
    codes: np.ndarray  # (n_rows,): each row's position in `cells`

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.cells))

    def share(self, is_marked: np.ndarray) -> float:
        """Return the share of the filled rows whose cells are marked."""
        counts = self.counts * (self.cells != "")
        return float(counts @ is_marked / max(1, counts.sum()))

    def is_mostly_read(self, is_unread: np.ndarray) -> bool:
        n_unread = np.count_nonzero(self.cells[is_unread])
        is_few = n_unread <= OTHER_SHARE * np.count_nonzero(self.cells)
        return bool(is_few) or self.share(is_unread) <= STRAY_SHARE

    def without(self, spellings: Container[str] = MISSING_SPELLINGS) -> "Text":
        """Put "" for each cell that is one of the `spellings` in any letter case."""
        is_listed = [len(cell) < LONG_CELL and cell.lower() in spellings for cell in self.cells]
        return Text(np.where(is_listed, "", self.cells), self.codes)


def read_text(column: Any, *, is_literal: bool = False) -> Text:
    """Read a pandas Series or a vector."""
    if column.dtype == object or "[pyarrow]" in str(column.dtype):
        # Cells may be unhashable, and True would hash as 1. And before pandas 3, factorize
        # takes all texts with a surrogate escape for one.
        objects = np.asarray(column.astype(object))
        texts = np.where(pd.isna(objects), "", objects).tolist()
        if set(map(type, texts)) != {str}:
            texts = map(str if is_literal else as_text, texts)
        distinct: Any = defaultdict(count().__next__)
        codes = np.fromiter(map(distinct.__getitem__, texts), np.intp, len(column))
    else:
        codes, distinct = pd.factorize(
            column if isinstance(column.dtype, np.dtype) else column.array
        )
        distinct = np.asarray(distinct.astype(object))
    cells = np.array([*(str(cell).strip() for cell in distinct), ""], dtype=object)
    return Text(cells, codes % len(cells))


def parse_number(cell: str) -> float:
    """Return NaN for text that is no plain number."""
    try:
        return np.nan if "_" in cell else float(cell)  # Python alone reads "1_2" as 12.
    except ValueError:
        return np.nan


def pseudonym(text: str) -> str:
    """Name a rare level or word, which may be an e-mail address or a card number, by a digest.

    Stored encoders hold these, so they must never change.
    """
    return "#" + blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def is_pseudonym(name: str) -> bool:
    return bool(re.fullmatch("#[0-9a-f]{16}", name))


def stored_name(term: str, n_rows: int) -> str:
    return term if n_rows >= MIN_ROWS else pseudonym(term)


def finder(positions: Mapping[str, int]) -> Callable[[str], int | None]:
    """Return a function that finds a term's position under its own name or its pseudonym."""

    def find(term: str) -> int | None:
        position = positions.get(term)
        return positions.get(pseudonym(term)) if position is None else position

    return find
