"""Encode the values of a column of text that repeat, as one-hot levels."""

import unicodedata
from collections import Counter
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Any

import numpy as np

from .._utils.validation.label_matching import BOOLEANS
from .._utils.validation.spellings import plain_forms, tidy
from .._utils.warning_classes import ColumnWarning, warn
from .cells import (
    LONG_CELL,
    MIN_ROWS,
    MISSING_SPELLINGS,
    Reading,
    Text,
    finder,
    is_pseudonym,
    parse_number,
    pseudonym,
)

# Dense output has room for the states of a country or the weeks of a year.
MAX_LEVELS, MAX_SPARSE_LEVELS = 64, 50_000
# With over MAX_LEVELS values some repeat by chance, so a level also needs this share of the rows.
MIN_SHARE = 0.002
# Beside missing values that are spelt another way, these are answers: no symptom, or Namibia.
ANSWERS = frozenset(["none", "na"])


def without_missing(text: Text) -> Text:
    others = text.without(MISSING_SPELLINGS - ANSWERS)
    return others if others.counts @ (others.cells == "") else text.without()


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


def fit_levels(text: Text, *, is_sparse: bool) -> tuple[dict[str, Any], np.ndarray]:
    """Return the fields of a fitted category, and a mask of the cells of no frequent level.

    "levels" has each level's commonest spelling, with "" for missing. "codes" maps a `level_key` to
    its commonest level's position, and "exact" the spellings of the other levels of that key. A
    pseudonym stands for a level of a few rows. "is_closed" says that no level is rare.
    """
    forms = plain_forms(text.cells)
    cell_counts = text.counts
    n_rows = len(text.codes)
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for place in np.argsort(-cell_counts, kind="stable").tolist():
        counts[forms[place]] += int(cell_counts[place])
        spellings.setdefault(forms[place], text.cells[place])
    repeated = sorted((f for f in counts if 1 < counts[f] < n_rows), key=lambda f: (-counts[f], f))
    min_rows = min(MIN_ROWS, 2 + n_rows // 50)  # a tiny table's levels cannot have more
    enough = max(min_rows, MIN_SHARE * n_rows * (len(counts) > MAX_LEVELS))
    frequent = [form for form in repeated[:MAX_LEVELS] if counts[form] >= enough]
    kept = repeated[:MAX_SPARSE_LEVELS] if is_sparse else frequent
    positions = {form: position for position, form in enumerate(sorted(kept, key=str.casefold))}
    levels = [""] * len(kept)
    codes = {}
    exact = {}
    keys = set()
    for form in kept:
        is_hidden = form and counts[form] < min_rows
        hide = pseudonym if is_hidden else str
        levels[positions[form]] = hide(form) if is_hidden else spellings[form][:LONG_CELL]
        if (key := level_key(form)) in keys:
            exact[hide(tidy(spellings[form]))] = positions[form]
        else:
            keys.add(key)
            codes[hide(key)] = positions[form]
    known = {"", *frequent}
    is_rare = np.array([form not in known for form in forms])
    return {
        "levels": levels,
        "codes": codes,
        "exact": exact,
        "is_closed": not is_rare.any(),
    }, is_rare


def find_levels(cells: np.ndarray, fitted: Reading) -> np.ndarray:
    """Return each cell's position among the levels, or -1."""
    by_key, by_spelling = finder(fitted["codes"]), finder(fitted["exact"])
    one_form = partial(unicodedata.normalize, "NFKC") if fitted["is_literal"] else tidy

    def find(cell: str) -> int:
        level = by_spelling(tidy(cell)) if fitted["exact"] else None
        level = by_key(level_key(cell)) if level is None else level
        # An encoder stored by 0.2.0 may have a level for each Unicode form, so this comes last.
        if level is None and (form := one_form(cell)) != cell:
            level = by_key(level_key(form))
        return -1 if level is None else level

    return np.array(list(map(find, cells))) if fitted["levels"] else np.full(len(cells), -1)


def warn_if_unknown(cells: np.ndarray, fitted: Reading) -> None:
    """Warn if a category's distinct `cells`, none of which is a level, are written another way.

    A new level alone is normal. It warns of numbers or booleans in place of words, or the reverse,
    and of several new values in a column whose few levels covered all its rows in fit.
    """
    named = (each for each in fitted["levels"] if each and not is_pseudonym(each))
    if not len(cells) or fitted["vocabularies"] or not (levels := list(islice(named, MAX_LEVELS))):
        return
    is_other_type = set(map(_is_word, cells)).isdisjoint(map(_is_word, levels))
    if is_other_type or (fitted["is_closed"] and len(cells) > 1):
        warn(
            ColumnWarning(
                f"Column {fitted['name']!r} held levels such as {levels[0]!r} in fit, but now has "
                f"none of them, so cells such as {cells[0][:LONG_CELL]!r} tell a model nothing. If "
                "they mean the same, write them as in fit, as with pandas.Series.map."
            )
        )


def _is_word(cell: str) -> bool:
    return bool(np.isnan(parse_number(cell))) and cell.lower() not in BOOLEANS


def pick_frequent(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the positions of the levels that suit a dense model, by their numbers of rows."""
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return commonest[counts[commonest] >= max(min(MIN_ROWS, n_rows / 10), MIN_SHARE * n_rows)]
