"""Say which of a row's cells or words are evidence for its suggested class."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._encoder import as_vector, terms_by_name
from ..._utils.tables import as_text
from ..._utils.validation.label_matching import is_blank

# A longer cell is cut short in a reason. The sheet has it whole.
MAX_QUOTED_LENGTH = 40


class Reasons(NamedTuple):
    """Each row's strongest features (columns, or words in them). An audit stores it as a dict."""

    rival: np.ndarray  # (n_rows,): the likeliest class but the given one, before any update
    # (n_rows, 2, n_reasons): the features that support the given class and the rival, the
    # strongest first, and -1 where there are no more
    features: np.ndarray
    columns: list[str]  # each feature's column
    words: list[str]  # each feature's word or its pseudonym, or "" for a whole cell


def describe(
    reasons: Reasons,
    rows: np.ndarray,
    given: np.ndarray,
    suggested: np.ndarray,
    cells: pd.DataFrame,
) -> list[str]:
    """Return a phrase for each of the `rows`, such as "supplier = Acme; note: 'hotel', 'taxi'".

    `given` and `suggested` are their classes' positions, and `cells` has a row for each.
    Columns and words that `cells` lacks may have been withheld, so they are left out. A row whose
    suggestion has since moved to a third class gets no reason.
    """
    features = reasons.features[rows, (suggested != given).astype(np.intp)]
    features[(suggested != given) & (suggested != reasons.rival[rows])] = -1
    phrases = []
    for place, own in enumerate(features):
        words = defaultdict(list)
        for feature in own[own >= 0]:
            words[reasons.columns[feature]].append(reasons.words[feature])
        shown = [name for name in words if name in cells]
        parts = (_phrase(name, words[name], cells[name].iloc[place]) for name in shown)
        phrases.append("; ".join(filter(None, parts)))
    return phrases


def _phrase(column: str, words: list[str], cell: Any) -> str:
    text = as_text(cell)
    if any(words):
        terms = terms_by_name(text)
        found = [repr(_as_written(terms[word], text)) for word in words if word in terms]
        return f"{column}: {', '.join(found)}" if found else ""
    if is_blank(cell):
        return f"{column} is empty"
    if len(text) > MAX_QUOTED_LENGTH and len(as_vector(cell)):  # its numbers tell a reader nothing
        return column
    if isinstance(cell, float | np.floating):
        text = f"{cell:.7g}" if cell % 1 else text.removesuffix(".0")
    return f"{column} = {text[:MAX_QUOTED_LENGTH]}{'…' * (len(text) > MAX_QUOTED_LENGTH)}"


def _as_written(word: str, text: str) -> str:
    """Return `word` as `text` spells it. The encoder folds case, and respaces a pair of words."""
    found = re.search(r"\s*".join(map(re.escape, word.split())), text, re.IGNORECASE)
    return found[0] if found else word
