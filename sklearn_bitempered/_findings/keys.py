"""Keys, by which a row is found again after its table was sorted, cut, extended or corrected.

A row's digest is that of its ID, or else of its cells. Its key adds a variant, which is made of its
label and its number among the rows that share both.
"""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array

from .._validation.index import Index, pandas_level
from .._validation.labels import meaning_of
from .._validation.tags import TagLayout
from .digests import digest_cells, digest_rows

# It starts with a letter, or read_excel might take it for a number.
KEY_TEXT = re.compile(r"r([0-9a-f]{16})([0-9a-f]{16})")


def row_digests(X: Any, index: Index, tags: TagLayout | None = None) -> dict[str, Any]:
    """Return a record's `digests` and `cell_digests`. With `tags`, each cell gets one."""
    of_ids = _digest_ids(tags.row_index if tags else index)
    of_cells = None if X is None else _combine(digest_rows(X))
    found = [each for each in (of_ids, of_cells) if each is not None]
    if tags:
        # A new tag shifts the numbers of unnamed ones, so those match only in a matrix as wide.
        width = np.array([len(tags.names) * (set(tags.names) == set(range(len(tags.names))))])
        found = [_combine(each[:, None], digest_cells(tags.names), width).ravel() for each in found]
    return dict(zip_longest(("digests", "cell_digests"), found))


def _digest_ids(index: Index) -> np.ndarray | None:
    """Return None unless the index names its rows. Bare integers may be read_csv's row numbers."""
    levels = [each if isinstance(each, np.ndarray) else pandas_level(each) for each in index[0]]
    unnamed = (level for level, name in zip(levels, index[1], strict=True) if name is None)
    if not levels or any(pd.api.types.infer_dtype(level) == "integer" for level in unnamed):
        return None
    digests = _combine(*map(digest_cells, levels))
    return None if _is_shared(digests).any() else digests


def _combine(*parts: np.ndarray) -> np.ndarray:
    total = np.ones(1, np.uint64)
    for part in parts:
        mixed = total + part.astype(np.uint64)
        total = hash_array(mixed.ravel()).reshape(mixed.shape)
    return total


class Keys(NamedTuple):
    """Two arrays of uint64, of shape (n_rows,)."""

    digests: np.ndarray
    variants: np.ndarray

    @classmethod
    def of(cls, digests: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> Keys:
        """`labels` are positions in `classes`, or -1. Pass all the rows that share a digest."""
        meanings = map(meaning_of, classes.tolist())
        texts = [each if isinstance(each, str) else str(float(each)) for each in meanings]
        variants = digest_cells(np.array([*texts, None], object))[labels]
        shared = np.flatnonzero(_is_shared(digests))
        kinds = digests[shared] + variants[shared]
        variants[shared] += pd.Series(kinds).groupby(kinds).cumcount().to_numpy(np.uint64)
        return cls(digests, variants)

    @classmethod
    def parse(cls, cells: np.ndarray) -> tuple[Keys, np.ndarray]:
        """Return the keys among the cells, and a mask of those cells."""
        found = [KEY_TEXT.fullmatch(str(cell).strip().lower()) for cell in cells]
        parts = np.array([[int(n, 16) for n in key.groups()] for key in found if key], np.uint64)
        return cls(*parts.reshape(-1, 2).T), np.array(list(map(bool, found)), bool)

    def texts(self, rows: np.ndarray) -> list[str]:
        return [f"r{self.digests[row]:016x}{self.variants[row]:016x}" for row in rows]

    def draws(self, seed: int) -> np.ndarray:
        """Return a random number from 0 to 1 for each row, whatever the other rows are."""
        # A row that its digest tells apart keeps its number when its label is corrected.
        variants = np.where(_is_shared(self.digests), self.variants, 0)
        return _combine(np.array([seed]), self.digests, variants) / 2.0**64

    def find(self, wanted: Keys) -> np.ndarray:
        """Return the position of each wanted key, or -1. A digest that one row has is enough."""
        codes = wanted.digests + wanted.variants
        rows = pd.Index(self.digests + self.variants).get_indexer(codes)
        single = np.flatnonzero(~_is_shared(self.digests))
        by_digest = np.r_[single, -1][pd.Index(self.digests[single]).get_indexer(wanted.digests)]
        # Two rows that were told apart must not both become the one that is left.
        n_keys = pd.Series(codes).groupby(wanted.digests).transform("nunique").to_numpy()
        return np.where((rows < 0) & (n_keys == 1), by_digest, rows)


def _is_shared(digests: np.ndarray) -> np.ndarray:
    return pd.Index(digests).duplicated(keep=False)
