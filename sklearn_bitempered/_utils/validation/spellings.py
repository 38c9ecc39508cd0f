"""Merge texts that were typed in several ways, such as "cat" and "Cat "."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..warning_classes import LabelWarning, warn

# Case tells codes apart, such as "b" and "B", if none of the texts is longer than this.
MAX_CODE_LENGTH = 2
# Doubled letters make no word but a code, such as the genotype "AaBb" or the rating "Aaa".
DOUBLED_LETTERS = re.compile(r"(?i)(?:([a-z])\1{1,3}){1,4}")


def merge_spellings(cells: np.ndarray, name: str) -> np.ndarray:
    """Return the cells, each in its commonest spelling, and warn if any changed.

    They have the shape (n_cells,), and are all text or else are left as they are.
    """
    if pd.api.types.infer_dtype(cells, skipna=False) != "string":
        return cells
    texts, places, counts = _count(cells)
    forms = plain_forms(texts)
    commonest: dict[str, str] = {}
    for place in np.argsort(-counts, kind="stable"):
        commonest.setdefault(forms[place], texts[place])
    usual = [commonest[form] for form in forms]
    merged = [f"{text!a} as {to!a}" for text, to in zip(texts, usual, strict=True) if text != to]
    if not merged:
        return cells
    warn(
        LabelWarning(
            f"Some values of {name} are other spellings of one value, and count as the commonest: "
            f"{', '.join(merged[:8])}. To keep them apart, give them names that differ by more "
            "than case or spaces."
        )
    )
    return np.array(usual, cells.dtype)[places]


def _count(cells: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the sorted texts, each cell's place among them, and their counts."""
    listed = cells.tolist()
    numbers = {text: place for place, text in enumerate(sorted(set(listed)))}
    places = np.fromiter(map(numbers.__getitem__, listed), np.intp, len(listed))
    return list(numbers), places, np.bincount(places)


def tidy(text: str) -> str:
    """Give one form to texts that look the same, such as "é" as one character or two."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def plain_forms(texts: Iterable[str]) -> list[str]:
    """Return forms that are equal where a column's labels or levels are spellings of one value."""
    forms = list(map(tidy, texts))
    # A column of whole numbers is saved as 1.0 once it has a blank.
    if all(re.fullmatch(r"(-?\d+(\.0)?)?", form) for form in forms):
        return [form.removesuffix(".0") for form in forms]
    if max(map(len, forms)) <= MAX_CODE_LENGTH:
        return forms
    return [form if DOUBLED_LETTERS.fullmatch(form) else form.casefold() for form in forms]
