"""Encode free text as the tf-idf of its terms. Dense output has its main SVD components."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from .cells import MIN_FREQUENT_ROWS, Text, make_finder, pseudonym, sample_of
from .fitted import Vocabulary
from .levels import MAX_LEVELS

# A column is free text if this share of its rows hold phrases that are not frequent levels.
MIN_PHRASE_SHARE = 0.1
# The norm of a cell's tf-idf vector. At 1, like a numeric column, the penalty would suppress it.
TEXT_SCALE = 2.0
# In characters. A longer cell is refused, and a longer word is skipped.
MAX_CELL_LENGTH, MAX_WORD_LENGTH = 1_000_000, 40
# This many characters at the start of a cell decide whether it is a phrase.
PHRASE_TEST_LENGTH = 1000
# A vocabulary comes from a sample of about this many characters, and keeps the commonest terms.
VOCABULARY_SAMPLE_CHARACTERS, MAX_TERMS = 10**7, 30_000
# Dense output uses only the commonest single words, and reduces them to a few components.
MAX_DENSE_WORDS, N_TEXT_COMPONENTS = 10_000, 30
# The most cells that those components are fitted on.
MAX_DENSE_TEXTS = 10_000
# Character n-grams, stored as the kind "pieces", match typos and inflections. A column too large
# for the sample gets none, as it has enough words.
NGRAM_LENGTHS = (3, 4)
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each letter counts as one.
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# A word or a single sign, in lower-case ASCII text.
ASCII_WORD = re.compile(r"[a-z0-9]+|\S")

Splitter = Callable[[str], list[str]]
ColumnOf = Callable[[str], int | None]


@cache
def _word_pattern() -> re.Pattern[str]:
    r"""Match a word or a sign. `\w` alone would cut words at the vowel marks of Indic scripts."""
    marks = "".join(c for c in map(chr, range(0x2000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"(?:[^\W_{UNSPACED_SCRIPTS}]+[{marks}]*)+|\S[{marks}]*")


def _normalise(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def list_words(cell: str) -> list[str]:
    pattern = ASCII_WORD if cell.isascii() else _word_pattern()  # the same, but faster
    return [word for word in pattern.findall(_normalise(cell)) if len(word) <= MAX_WORD_LENGTH]


def list_terms(cell: str) -> list[str]:
    """Return a cell's words and pairs of words, as a vocabulary spells them."""
    words = list_words(cell)
    return words + list(map(" ".join, pairwise(words)))


def terms_by_name(cell: str) -> dict[str, str]:
    """Return a cell's terms, each under both names that a vocabulary may have stored it by."""
    return {name: term for term in list_terms(cell) for name in (term, pseudonym(term))}


def _list_ngrams(chunk: str) -> list[str]:
    padded = f" {chunk} "
    return [padded[i : i + n] for n in NGRAM_LENGTHS for i in range(len(padded) - n + 1)]


# For dense encoders that these releases stored. They use raw counts, and not their logarithms.
LEGACY_SPLITTERS: dict[str, Splitter] = {
    "0.2.0": lambda cell: re.findall(r"\w\w+", cell.lower()),
    "0.3.0": lambda cell: re.findall(r"\w\w+", unicodedata.normalize("NFC", cell).lower()),
}
SPLITTERS = LEGACY_SPLITTERS | {
    "words": list_terms,
    "single words": list_words,
    "pieces": lambda cell: _normalise(cell).split(),
}


def _is_phrase(cell: str) -> bool:
    """Tell several words or listed items from one word or code, such as "C-1042"."""
    words = list_words(cell[:PHRASE_TEST_LENGTH])
    n_words = sum(word.isalpha() or not word[-1].isascii() for word in words)
    return n_words > 1 or bool(re.search(r"\w\W*[\s,;|/+]\W*\w", cell[:PHRASE_TEST_LENGTH]))


def refuse_long_cells(name: str, cells: np.ndarray) -> None:
    if (longest := max(map(len, cells))) > MAX_CELL_LENGTH:
        raise ValueError(
            f"Column {name!r} has a cell of {longest:,} characters, and the limit is "
            f"{MAX_CELL_LENGTH:,}. Shorten or split such texts, or drop the column."
        )


def fit_words(text: Text, is_rare: np.ndarray, *, is_sparse: bool) -> list[Vocabulary]:
    """Return a column's vocabularies. `is_rare` marks the cells that are no frequent level."""
    rare, cells = text.cells[is_rare], text.filled
    phrases = [_is_phrase(cell) for cell in sample_of(rare)]
    enough = min(MIN_PHRASE_SHARE * (text.counts @ (text.cells != "")), MAX_LEVELS)
    if not phrases or np.mean(phrases) * len(rare) <= enough:
        return []
    # The more often the cells repeat, as titles do, the less their words add to the levels.
    length = float(TEXT_SCALE * np.sqrt(len(rare) / (text.counts @ is_rare)))
    n_affordable = len(cells) * VOCABULARY_SAMPLE_CHARACTERS // sum(map(len, cells))
    n_sampled = max(2 * MAX_LEVELS, n_affordable)
    if not is_sparse:
        return _fit_components(sample_of(cells, min(n_sampled, MAX_DENSE_TEXTS)))
    texts = sample_of(cells, n_sampled)
    found = _fit_vocabulary(texts, "words", 2, MAX_TERMS)[0]
    if found and len(texts) == len(cells):
        found += _fit_vocabulary(texts, "pieces", 3, MAX_TERMS)[0]
    return [vocabulary | {"length": length / len(found) ** 0.5} for vocabulary in found]


def _fit_vocabulary(
    texts: np.ndarray, kind: str, min_texts: int, max_terms: int
) -> tuple[list[Vocabulary], Any]:
    """Return a list of one vocabulary, or of none if no term is kept, and the texts' counts.

    A term is kept if at least `min_texts` texts have it, but not all.
    """
    seen: dict[str, int] = defaultdict(count().__next__)
    counts = _count_terms(texts, kind, seen.__getitem__)
    n_texts = np.bincount(counts.indices).tolist()
    terms = list(seen)
    shared = [j for j, n in enumerate(n_texts) if min_texts <= n < len(texts)]
    kept = sorted(sorted(shared, key=terms.__getitem__), key=n_texts.__getitem__, reverse=True)
    kept = kept[:max_terms]
    names = (terms[j] if n_texts[j] >= MIN_FREQUENT_ROWS else pseudonym(terms[j]) for j in kept)
    columns = {name: column for column, name in enumerate(names)}
    idf = 1 + np.log((1 + len(texts)) / (1 + np.array(n_texts)[kept]))
    vocabulary: Vocabulary = {"kind": kind, "columns": columns, "idf": idf, "length": 1.0}
    return [vocabulary] if kept else [], counts[:, kept]


def _fit_components(texts: np.ndarray) -> list[Vocabulary]:
    """Return a list of at most one vocabulary, with the "axes" for dense output."""
    found, counts = _fit_vocabulary(texts, "single words", 2, MAX_DENSE_WORDS)
    if not found:
        return []
    tfidf = _to_tfidf(counts, found[0])
    if tfidf.shape[1] > N_TEXT_COMPONENTS:
        svd = TruncatedSVD(min(N_TEXT_COMPONENTS, len(texts) - 1), random_state=0)
        axes = svd.set_output(transform="default").fit(tfidf).components_.T
    else:
        axes = np.eye(tfidf.shape[1], dtype=np.float32)
    spread = float(np.sqrt((tfidf @ axes).var(axis=0).sum())) or 1.0
    return [found[0] | {"axes": np.ascontiguousarray(axes * (TEXT_SCALE / spread))}]


def encode_words(cells: np.ndarray, vocabulary: Vocabulary) -> Any:
    """Return a row for each cell: its tf-idf as CSR, or with "axes" an array of its components."""
    texts = (cell[: vocabulary.get("max_characters")] for cell in cells)
    column_of = make_finder(vocabulary["columns"])
    counts = _count_terms(texts, vocabulary["kind"], column_of, len(vocabulary["idf"]))
    tfidf = _to_tfidf(counts, vocabulary)
    return tfidf @ vocabulary["axes"] if "axes" in vocabulary else tfidf


def _to_tfidf(counts: Any, vocabulary: Vocabulary) -> Any:
    """Turn the counts into tf-idf, in place."""
    values = counts.data if vocabulary["kind"] in LEGACY_SPLITTERS else 1 + np.log(counts.data)
    values = values * vocabulary["idf"][counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    counts.data[:] = values * vocabulary["length"] / np.sqrt(np.bincount(rows, values**2))[rows]
    return counts


def _count_terms(texts: Iterable[str], kind: str, column_of: ColumnOf, width: int = 1) -> Any:
    """Return each text's counts as a CSR array. A term whose column is None is skipped."""
    if kind != "pieces":
        return _count(texts, SPLITTERS[kind], column_of, width)
    chunks: dict[str, int] = defaultdict(count().__next__)  # so that each is cut up only once
    by_chunk = _count(texts, SPLITTERS[kind], chunks.__getitem__, 1)
    return by_chunk @ _count(chunks or [""], _list_ngrams, column_of, width)


def _count(texts: Iterable[str], split: Splitter, column_of: ColumnOf, width: int) -> Any:
    """CountVectorizer gives the same counts, but takes 1.7 times as long."""
    columns: list[int] = []
    ends = [0]
    for text in texts:
        columns += [column for column in map(column_of, split(text)) if column is not None]
        ends.append(len(columns))
    indices = np.array(columns, np.int32)
    arrays = np.ones(len(indices), np.float32), indices, np.array(ends, np.int32)
    counts = sparse.csr_array(arrays, (len(ends) - 1, max(width, indices.max(initial=0) + 1)))
    counts.sum_duplicates()
    return counts
