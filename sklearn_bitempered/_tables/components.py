"""Encode prose for dense output, as the main components of the tf-idf of its words."""

import re
import unicodedata
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from .prose import PROSE_SCALE, count_tokens
from .pseudonyms import finder, stored_name

# The sample and the vocabulary bound the time and the size of the model.
PROSE_COMPONENTS, PROSE_ROWS, PROSE_WORDS = 30, 10_000, 10_000


def fit_components(texts: np.ndarray, min_rows: int) -> dict[str, Any] | None:
    """Return the fitted tf-idf and SVD as a plain dict, or None if the texts share too few words.

    It has each word's index in "columns", the "idf", and "axes" of shape (n_words, n_components).
    """
    # Only words that some texts share and others lack count, so "Order 10432" has none.
    counter = CountVectorizer(
        analyzer=_words, min_df=min_rows, max_df=0.99, max_features=PROSE_WORDS
    )
    distinct = sorted(set(texts))
    try:
        n_texts = np.bincount(counter.fit_transform(distinct).indices)
    except ValueError:
        return None
    words = counter.get_feature_names_out().tolist()
    if len(words) < 2:
        return None
    vectorizer = TfidfVectorizer(analyzer=_words, vocabulary=words)
    tfidf = vectorizer.fit_transform(texts).astype(np.float32)
    n_components = min(PROSE_COMPONENTS, len(distinct) - 1)
    if len(words) > n_components:
        svd = TruncatedSVD(n_components, random_state=0).set_output(transform="default")
        axes = svd.fit(tfidf).components_.T
    else:
        axes = np.eye(len(words), dtype=np.float32)
    spread = float(np.sqrt((tfidf @ axes).var(axis=0).sum())) or 1.0
    columns = {stored_name(word, n_texts[column]): column for column, word in enumerate(words)}
    axes = axes * (PROSE_SCALE / spread)
    return {"columns": columns, "idf": vectorizer.idf_, "axes": axes, "joins_accents": True}


def encode_components(cells: np.ndarray, fitted: dict[str, Any]) -> np.ndarray:
    """Return each cell's components, of shape (n_cells, n_components)."""
    split = partial(_words, joins_accents=fitted["joins_accents"])
    tfidf = count_tokens(cells, split, finder(fitted["columns"]))
    tfidf.data *= fitted["idf"][tfidf.indices]
    lengths = np.sqrt((tfidf**2).sum(axis=1))
    return tfidf @ fitted["axes"][: tfidf.shape[1]] / np.where(lengths, lengths, 1)[:, None]


def count_components(fitted: dict[str, Any] | None) -> int:
    return 0 if fitted is None else fitted["axes"].shape[1]


def _words(text: str, joins_accents: bool = True) -> list[str]:
    """Split a text into words. Encoders from format 2 end a word at an accent stored apart."""
    text = unicodedata.normalize("NFC", text) if joins_accents else text
    return re.findall(r"\w\w+", text.lower())
