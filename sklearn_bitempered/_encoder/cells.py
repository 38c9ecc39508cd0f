"""Read a column as its distinct texts, so that each is parsed once, and pseudonymise rare ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from hashlib import blake2b
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.data.blocks import SMALL_SAMPLE, sample_rows
from .._utils.tables import as_text

# In characters. No number or date is longer, and a longer level is matched by its hash.
LONG_CELL_LENGTH = 100
# Strays are cells that cannot be read, such as "#DIV/0!" among numbers. They count as missing.
# A column keeps its kind if its strays are within either of these shares.
STRAY_ROW_SHARE = 0.02  # of its filled rows
STRAY_CELL_SHARE = 0.1  # of its distinct cells
# A level or a word in fewer rows may be personal data, so it is stored by its pseudonym.
MIN_FREQUENT_ROWS = 5
# The usual spellings of a missing value. Our own list keeps a stored encoder's output the same
# on any version of pandas.
MISSING_SPELLINGS = frozenset([
    "?", "...", "na", "n/a", "#na", "#n/a", "#n/a n/a", "<na>", "nan", "-nan", "none", "null",
    "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan",
])  # fmt: skip


class AmbiguousColumnError(ValueError):
    """A column holds dates, durations or numbers, but no one format reads it without doubt."""


class Text(NamedTuple):
    """A column as text: row i holds `cells[codes[i]]`."""

    cells: np.ndarray  # (n_distinct,): stripped, with "" for a null; they may repeat
    codes: np.ndarray  # (n_rows,): each row's position in `cells`

    @property
    def counts(self) -> np.ndarray:
        """The number of rows of each cell."""
        return np.bincount(self.codes, minlength=len(self.cells))

    @property
    def filled(self) -> np.ndarray:
        """The cells that are not blank."""
        return self.cells[self.cells != ""]

    def share(self, is_marked: np.ndarray) -> float:
        """Return the share of the filled rows whose cells are marked."""
        counts = self.counts * (self.cells != "")
        return float(counts @ is_marked / max(1, counts.sum()))

    def is_mostly_read(self, is_unread: np.ndarray) -> bool:
        """Return whether the marked cells are few enough to be strays."""
        n_unread = np.count_nonzero(self.cells[is_unread])
        is_few = n_unread <= STRAY_CELL_SHARE * np.count_nonzero(self.cells)
        return bool(is_few) or self.share(is_unread) <= STRAY_ROW_SHARE

    def without(self, spellings: Container[str] = MISSING_SPELLINGS) -> "Text":
        """Put "" for each cell that is one of the `spellings` in any letter case."""
        is_listed = [
            len(cell) < LONG_CELL_LENGTH and cell.lower() in spellings for cell in self.cells
        ]
        return Text(np.where(is_listed, "", self.cells), self.codes)


def read_text(column: Any, *, is_literal: bool = False) -> Text:
    """Read a pandas Series or a 1-D array. With `is_literal`, any cell is spelt by `str`."""
    if column.dtype == object or "[pyarrow]" in str(column.dtype):
        # Avoid factorize: it fails on lists, merges True with 1, and before pandas 3 merges all
        # texts that have a surrogate escape.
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
    return Text(cells, codes % len(cells))  # factorize gives a null -1, which picks the last cell


def sample_of(values: np.ndarray, size: int = SMALL_SAMPLE) -> np.ndarray:
    """Return at most `size` rows of an array. The same array always gives the same rows."""
    return values[sample_rows(len(values), size)]


def parse_number(cell: str) -> float:
    """Return NaN for text that is no plain number."""
    try:
        return np.nan if "_" in cell else float(cell)  # float() would read "1_2" as 12.
    except ValueError:
        return np.nan


def pseudonym(text: str) -> str:
    """Name a rare level or word, which may be an e-mail address or a card number, by a digest.

    Stored encoders hold these, so they must never change.
    """
    return "#" + blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def is_pseudonym(name: str) -> bool:
    return bool(re.fullmatch("#[0-9a-f]{16}", name))


def make_finder(positions: Mapping[str, int]) -> Callable[[str], int | None]:
    """Return a function that finds a term's position under its own name or its pseudonym."""

    def find(term: str) -> int | None:
        position = positions.get(term)
        return positions.get(pseudonym(term)) if position is None else position

    return find
