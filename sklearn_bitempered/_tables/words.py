"""Encode text: frequent values as categories, and prose by its words."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from .frames import sample_rows
from .reading import Text, parse_number

# Room for the states of a country or the weeks of a year.
MAX_LEVELS = 64
# Fewer rows tell a model nothing about a level or a word. A tiny table gets by with two.
MIN_ROWS = 5
# Where values outnumber MAX_LEVELS, chance alone repeats some, so a level needs this share too.
MIN_SHARE = 0.002
# Words are read where the levels leave out this share of the cells, and those hold spaces.
MIN_PROSE_SHARE = 0.1
# skrub's default. The sample and the vocabulary bound the time and the size of the model.
PROSE_COMPONENTS, PROSE_ROWS, PROSE_WORDS = 30, 10_000, 10_000
# skrub gives all components together the variance of one number, which a penalty would mute.
PROSE_SCALE = 2.0


def _keys(cells: Any) -> list[str]:
    """Give one spelling to "North" and "north", and to "01", "1" and "1.0"."""
    numbers = map(parse_number, cells)
    return [repr(n + 0) if n == n else c.casefold() for c, n in zip(cells, numbers, strict=True)]


def fit_words(text: Text) -> dict[str, Any]:
    """Return the levels, each in its most common spelling ("" is the gap), and a prose encoder."""
    cells, codes = text
    keys, cell_counts = _keys(cells), np.bincount(codes, minlength=len(cells))
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for index in np.argsort(-cell_counts, kind="stable"):
        counts[keys[index]] += int(cell_counts[index])
        spellings.setdefault(keys[index], cells[index])
    min_rows = min(MIN_ROWS, 2 + len(codes) // 50)
    needed = max(min_rows, MIN_SHARE * len(codes) if len(counts) > MAX_LEVELS else 0)
    frequent = sorted(key for key, count in counts.items() if needed <= count < len(codes))
    kept = set(sorted(frequent, key=lambda key: -counts[key])[:MAX_LEVELS])

    is_phrase = [" " in cell and key not in kept for cell, key in zip(cells, keys, strict=True)]
    prose = None
    if cell_counts[is_phrase].sum() > MIN_PROSE_SHARE * (len(codes) - counts[""]):
        filled = codes[(cells != "")[codes]]
        prose = _fit_prose(cells[filled[sample_rows(len(filled), PROSE_ROWS)]], min_rows)
    return {"levels": [spellings[key] for key in sorted(kept)], "prose": prose}


def _fit_prose(texts: np.ndarray, min_rows: int) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer
    from skrub import StringEncoder

    # Only words that some texts share and others lack count, so "Order 10432" has none.
    counter = CountVectorizer(min_df=min_rows, max_df=0.99, max_features=PROSE_WORDS)
    distinct = sorted(set(texts))
    try:
        words = counter.fit(distinct).get_feature_names_out().tolist()
    except ValueError:
        return None
    if len(words) < 2:
        return None
    encoder = StringEncoder(
        n_components=min(PROSE_COMPONENTS, len(words), len(distinct) - 1),
        analyzer="word",
        ngram_range=(1, 1),
        vocabulary=words,
        random_state=0,
    )
    return encoder.fit(pd.Series(texts, name="text", dtype="string"))


def encode_words(text: Text, fitted: dict[str, Any]) -> np.ndarray:
    """Return one column for each level, and then the components of the prose."""
    cells, codes = text
    positions = {key: position for position, key in enumerate(_keys(fitted["levels"]))}
    level = np.array([positions.get(key, -1) for key in _keys(cells)])
    outputs = level[:, None] == np.arange(len(positions))
    if fitted["prose"] is not None:
        components = fitted["prose"].transform(pd.Series(cells, name="text", dtype="string"))
        outputs = np.hstack([outputs, PROSE_SCALE * components.to_numpy(dtype=np.float32)])
    return outputs[codes]
