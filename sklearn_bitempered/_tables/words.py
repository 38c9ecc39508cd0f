"""Encode a column of text: values that repeat as one-hot levels, and prose by its words."""

import unicodedata
from collections import Counter
from hashlib import blake2b
from typing import Any

import numpy as np

from .._data.blocks import SMALL_SAMPLE, sample_rows
from .components import PROSE_ROWS, fit_components
from .prose import PROSE_SCALE, fit_prose, is_phrase
from .pseudonyms import MIN_ROWS, finder, pseudonym
from .reading import LONG_CELL, Text, parse_number

# Dense output has room for the states of a country or the weeks of a year.
MAX_LEVELS, MAX_SPARSE_LEVELS = 64, 50_000
# With over MAX_LEVELS values some repeat by chance, so a level also needs this share of the rows.
MIN_SHARE = 0.002
# A column is also encoded as prose if this share of its cells are phrases and no frequent level.
MIN_PROSE_SHARE = 0.1


def one_form(cell: str) -> str:
    """Give one Unicode form to letters that look the same, such as "é" as one character or two."""
    return unicodedata.normalize("NFKC", cell)


def level_key(cell: str) -> str:
    """Return a short key that is the same for "North" and "north", or for "01", "1" and "1.0"."""
    if len(cell) > LONG_CELL:
        return blake2b(ascii(cell.casefold()).encode(), digest_size=16).hexdigest()
    number = parse_number(cell)
    # A float would merge long IDs, and those that look like a vast exponent, such as "12e-0462".
    is_id = (
        number >= 2**53 if cell.isdigit() else abs(number) in (0, np.inf) and "e" in cell.lower()
    )
    return cell.casefold() if is_id or np.isnan(number) else repr(number + 0)


def fit_words(text: Text, *, is_sparse: bool) -> dict[str, Any]:
    """Return the fields of a fitted category.

    "levels" has each level's commonest spelling, with "" for missing, and "codes" maps `level_key`
    to their positions. In both, a pseudonym stands for a level of a few rows. "is_closed" says that
    the frequent levels cover all rows. Prose is fitted as SVD components in "prose", or for sparse
    output as "vocabularies".
    """
    cells, codes = text
    keys = [level_key(one_form(cell)) for cell in cells]
    cell_counts = np.bincount(codes, minlength=len(cells))
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for index in np.argsort(-cell_counts, kind="stable"):
        counts[keys[index]] += int(cell_counts[index])
        spellings.setdefault(keys[index], cells[index])

    def commonest(min_rows: float, n_levels: int) -> set[str]:
        repeated = sorted(key for key, count in counts.items() if min_rows <= count < len(codes))
        return set(sorted(repeated, key=lambda key: -counts[key])[:n_levels])

    min_rows = min(MIN_ROWS, 2 + len(codes) // 50)  # a tiny table's levels cannot have more
    share = MIN_SHARE if len(counts) > MAX_LEVELS else 0
    frequent = commonest(max(min_rows, share * len(codes)), MAX_LEVELS)
    is_rare = np.array([bool(key) and key not in frequent for key in keys])
    kept = sorted(commonest(2, MAX_SPARSE_LEVELS) if is_sparse else frequent)
    hidden = {key: pseudonym(key) for key in kept if key and counts[key] < min_rows}
    fitted: dict[str, Any] = {
        "levels": [hidden.get(k, spellings[k])[: LONG_CELL if is_sparse else None] for k in kept],
        "codes": {hidden.get(key, key): position for position, key in enumerate(kept)},
        "is_closed": not cell_counts[is_rare].any(),
        "prose": None,
        "vocabularies": [],
    }
    enough = MIN_PROSE_SHARE * (len(codes) - counts[""])
    if is_sparse:
        rare = cells[is_rare]
        phrases = [is_phrase(cell) for cell in rare[sample_rows(len(rare), SMALL_SAMPLE)]]
        if phrases and np.mean(phrases) * len(rare) > min(enough, MAX_LEVELS):
            # The more often the cells repeat, as titles do, the less their words add to the levels.
            length = PROSE_SCALE * np.sqrt(len(rare) / cell_counts[is_rare].sum())
            fitted["vocabularies"] = fit_prose(cells[cells != ""], float(length))
    elif cell_counts[is_rare & [" " in cell for cell in cells]].sum() > enough:
        filled = codes[(cells != "")[codes]]
        fitted["prose"] = fit_components(
            cells[filled[sample_rows(len(filled), PROSE_ROWS)]], min_rows
        )
    return fitted


def find_levels(cells: np.ndarray, fitted: dict[str, Any]) -> np.ndarray:
    """Return each cell's position among the levels, or -1."""
    find = finder(fitted["codes"])
    levels = [find(level_key(cell)) for cell in cells]
    # Normalise only unmatched cells: an encoder stored by 0.2.0 may have a level per Unicode form.
    for place, cell in enumerate(cells):
        if levels[place] is None and not cell.isascii():
            levels[place] = find(level_key(one_form(cell)))
    return np.array([-1 if level is None else level for level in levels])
