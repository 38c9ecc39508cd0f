"""Encode prose as the tf-idf of its words, pairs of words and pieces of words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._data.blocks import sample_rows
from .pseudonyms import finder, stored_name

# The norm of a cell's tf-idf vector. At 1, like a numeric column, the penalty would suppress it.
PROSE_SCALE = 2.0
# Only the start of a long cell is read, and a longer run of letters is no word.
MAX_CHARACTERS, MAX_WORD_LENGTH = 10_000, 40
# A vocabulary comes from a sample of at most so many characters, and keeps the commonest terms.
SAMPLE_CHARACTERS, MAX_TERMS = 10**7, 30_000
# Pieces are character n-grams, which match typos and inflections. A column too large for that
# sample gets none, as it has enough words.
PIECE_LENGTHS = (3, 4)
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each letter counts as one.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

# "kind" ("words" or "pieces"), "columns" (a term or its pseudonym, to its index), "idf" (by index)
# and "length" (a row's norm)
Vocabulary = dict[str, Any]
ColumnOf = Callable[[str], int | None]


def is_phrase(cell: str) -> bool:
    """Tell a cell of several words from a single word or a code, such as "C-1042"."""
    return sum(word.isalpha() or not word[-1].isascii() for word in _words(_normalise(cell))) > 1


def list_terms(cell: str) -> list[str]:
    """Return a cell's words and pairs of words, as a vocabulary spells them."""
    return _words_and_pairs(_normalise(cell))


def fit_prose(cells: np.ndarray, length: float) -> list[Vocabulary]:
    """Return the vocabularies of a column's distinct texts. `length` is an encoded cell's norm."""
    size = sum(min(len(cell), MAX_CHARACTERS) for cell in cells)
    texts = list(
        map(_normalise, cells[sample_rows(len(cells), len(cells) * SAMPLE_CHARACTERS // size)])
    )
    words = _fit_vocabulary(texts, "words", min_texts=2)
    has_pieces = words and len(texts) == len(cells)
    pieces = _fit_vocabulary(texts, "pieces", min_texts=3) if has_pieces else None
    found = [vocabulary for vocabulary in (words, pieces) if vocabulary]
    return [vocabulary | {"length": length / len(found) ** 0.5} for vocabulary in found]


def _fit_vocabulary(texts: list[str], kind: str, min_texts: int) -> Vocabulary | None:
    """Keep the terms that some texts share and others lack, or return None if there are none."""
    seen: dict[str, int] = defaultdict(count().__next__)
    counts = _count_terms(texts, kind, seen.__getitem__)
    n_texts, terms = np.bincount(counts.indices), list(seen)
    shared = np.flatnonzero((n_texts >= min_texts) & (n_texts < len(texts)))
    kept = sorted(shared, key=lambda j: (-n_texts[j], terms[j]))[:MAX_TERMS]
    columns = {stored_name(terms[j], n_texts[j]): column for column, j in enumerate(kept)}
    idf = 1 + np.log((1 + len(texts)) / (1 + n_texts[kept]))
    return {"kind": kind, "columns": columns, "idf": idf} if kept else None


def encode_prose(cells: np.ndarray, vocabulary: Vocabulary) -> Any:
    """Return tf-idf as CSR, with a row for each cell. Trailing empty columns may be left off."""
    tfidf = _count_terms(map(_normalise, cells), vocabulary["kind"], finder(vocabulary["columns"]))
    values = (1 + np.log(tfidf.data)) * vocabulary["idf"][tfidf.indices]
    rows = np.repeat(np.arange(len(cells)), np.diff(tfidf.indptr))
    tfidf.data[:] = values * vocabulary["length"] / np.sqrt(np.bincount(rows, values**2))[rows]
    return tfidf


def _count_terms(texts: Iterable[str], kind: str, column_of: ColumnOf) -> Any:
    """Return each text's counts as a CSR array. A term whose column is None is skipped."""
    if kind == "words":
        return count_tokens(texts, _words_and_pairs, column_of)
    chunks: dict[str, int] = defaultdict(count().__next__)  # so that each is cut up only once
    by_chunk = count_tokens(texts, str.split, chunks.__getitem__)
    return by_chunk @ count_tokens(chunks or [""], _pieces, column_of)


def count_tokens(
    texts: Iterable[str], split: Callable[[str], list[str]], column_of: ColumnOf
) -> Any:
    """Return CSR counts with a row for each text, up to the last column that any of them has."""
    columns: list[int] = []
    ends = [0]
    for text in texts:
        columns += [column for column in map(column_of, split(text)) if column is not None]
        ends.append(len(columns))
    arrays = np.ones(len(columns), np.float32), np.int32(columns), np.int32(ends)  # type: ignore[arg-type]
    counts = sparse.csr_array(arrays, (len(ends) - 1, max(columns, default=0) + 1))
    counts.sum_duplicates()
    return counts


def _normalise(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell[:MAX_CHARACTERS]).casefold()


@cache
def _word_pattern() -> re.Pattern[str]:
    r"""Match a word or a sign. `\w` alone would cut words at the vowel marks of Indic scripts."""
    marks = "".join(c for c in map(chr, range(0x2000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"(?:[^\W_{UNSPACED}]+[{marks}]*)+|\S[{marks}]*")


def _words(text: str) -> list[str]:
    return [word for word in _word_pattern().findall(text) if len(word) <= MAX_WORD_LENGTH]


def _words_and_pairs(text: str) -> list[str]:
    words = _words(text)
    return words + [f"{first} {second}" for first, second in pairwise(words)]


def _pieces(chunk: str) -> list[str]:
    """Return the character n-grams of one whitespace-separated token."""
    padded = f" {chunk} "
    return [padded[i : i + n] for n in PIECE_LENGTHS for i in range(len(padded) - n + 1)]
