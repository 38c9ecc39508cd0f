"""Encode the values of a column of text that repeat, as one-hot levels."""

import unicodedata
from collections import Counter
from functools import partial
from hashlib import blake2b
from itertools import islice

import numpy as np

from .._utils.validation.label_matching import BOOLEANS
from .._utils.validation.spellings import plain_forms, tidy
from .._utils.warning_classes import ColumnWarning, warn
from .cells import (
    LONG_CELL_LENGTH,
    MIN_FREQUENT_ROWS,
    MISSING_SPELLINGS,
    Text,
    is_pseudonym,
    make_finder,
    parse_number,
    pseudonym,
)
from .fitted import CategoryColumn, Levels

# Dense output has room for the states of a country or the weeks of a year.
MAX_LEVELS, MAX_SPARSE_LEVELS = 64, 50_000
# Among more than MAX_LEVELS values some repeat by chance, so a level needs this share of the rows.
MIN_LEVEL_SHARE = 0.002
# If a column marks its missing values another way, these are levels: "no symptom", or Namibia.
MISSING_OR_LEVEL = frozenset(["none", "na"])


def without_missing(text: Text) -> Text:
    """Blank the spellings of a missing value in a category."""
    others = text.without(MISSING_SPELLINGS - MISSING_OR_LEVEL)
    return others if others.counts @ (others.cells == "") else text.without()


def level_key(cell: str) -> str:
    """Return a short key that is the same for "North" and "north", or for "01", "1" and "1.0"."""
    if len(cell) > LONG_CELL_LENGTH:
        return blake2b(ascii(cell.casefold()).encode(), digest_size=16).hexdigest()
    number = parse_number(cell)
    # A float would merge long IDs, and those that look like a vast exponent, such as "12e-0462".
    is_id = (
        number >= 2**53 if cell.isdigit() else abs(number) in (0, np.inf) and "e" in cell.lower()
    )
    return cell.casefold() if is_id or np.isnan(number) else repr(number + 0)


def fit_levels(text: Text, *, is_sparse: bool) -> tuple[Levels, np.ndarray]:
    """Return the levels, and a mask of the filled cells that are no frequent level."""
    forms = plain_forms(text.cells)  # equal for the spellings of one level
    cell_counts = text.counts
    n_rows = len(text.codes)
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}  # the commonest of each form
    for place in np.argsort(-cell_counts, kind="stable").tolist():
        counts[forms[place]] += int(cell_counts[place])
        spellings.setdefault(forms[place], text.cells[place])
    repeated = sorted((f for f in counts if 1 < counts[f] < n_rows), key=lambda f: (-counts[f], f))
    min_rows = min(MIN_FREQUENT_ROWS, 2 + n_rows // 50)  # fewer in a table of under 150 rows
    enough = max(min_rows, MIN_LEVEL_SHARE * n_rows * (len(counts) > MAX_LEVELS))
    frequent = [form for form in repeated[:MAX_LEVELS] if counts[form] >= enough]
    kept = repeated[:MAX_SPARSE_LEVELS] if is_sparse else frequent
    positions = {form: position for position, form in enumerate(sorted(kept, key=str.casefold))}
    known = {"", *frequent}
    is_rare = np.array([form not in known for form in forms])
    fitted = Levels(levels=[""] * len(kept), codes={}, exact={}, is_closed=not is_rare.any())
    taken = set()
    for form in kept:  # the commonest first, so that it wins a key that several levels share
        position, spelling, key = positions[form], spellings[form], level_key(form)
        is_hidden = form != "" and counts[form] < min_rows  # it may be personal data
        fitted["levels"][position] = pseudonym(form) if is_hidden else spelling[:LONG_CELL_LENGTH]
        if key in taken:
            fitted["exact"][pseudonym(tidy(spelling)) if is_hidden else tidy(spelling)] = position
        else:
            fitted["codes"][pseudonym(key) if is_hidden else key] = position
            taken.add(key)
    return fitted, is_rare


def find_levels(cells: np.ndarray, fitted: CategoryColumn) -> np.ndarray:
    """Return each cell's position among the levels, or -1."""
    by_key, by_spelling = make_finder(fitted["codes"]), make_finder(fitted["exact"])
    one_form = partial(unicodedata.normalize, "NFKC") if fitted["is_literal"] else tidy

    def find(cell: str) -> int:
        level = by_spelling(tidy(cell)) if fitted["exact"] else None
        level = by_key(level_key(cell)) if level is None else level
        # Normalise last, as an encoder stored by 0.2.0 may have a level for each Unicode form.
        if level is None and (form := one_form(cell)) != cell:
            level = by_key(level_key(form))
        return -1 if level is None else level

    return np.array(list(map(find, cells))) if fitted["levels"] else np.full(len(cells), -1)


def warn_if_unknown(cells: np.ndarray, fitted: CategoryColumn) -> None:
    """Warn if a category's distinct `cells`, none of which is a level, are written another way.

    A new level is normal. So it warns only if words became numbers or booleans, or the reverse, or
    if there are several new values where a fixed set of levels covered all rows in fit.
    """
    named = (each for each in fitted["levels"] if each and not is_pseudonym(each))
    if not len(cells) or fitted["vocabularies"] or not (levels := list(islice(named, MAX_LEVELS))):
        return
    is_other_type = set(map(_is_word, cells)).isdisjoint(map(_is_word, levels))
    if is_other_type or (fitted["is_closed"] and len(cells) > 1):
        warn(
            ColumnWarning(
                f"Column {fitted['name']!r} held levels such as {levels[0]!r} in fit, but now has "
                f"none of them, so cells such as {cells[0][:LONG_CELL_LENGTH]!r} tell a model "
                "nothing. If they mean the same, write them as in fit, as with pandas.Series.map."
            )
        )


def _is_word(cell: str) -> bool:
    return bool(np.isnan(parse_number(cell))) and cell.lower() not in BOOLEANS


def pick_frequent(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the positions of the levels that have enough rows for a dense model."""
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    enough = max(min(MIN_FREQUENT_ROWS, n_rows / 10), MIN_LEVEL_SHARE * n_rows)
    return commonest[counts[commonest] >= enough]
