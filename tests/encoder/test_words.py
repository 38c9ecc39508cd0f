"""Dense and sparse output read the same words, from text and from lists."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from one_column import encode, fit, table
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered._encoder import words

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
in_both_outputs = pytest.mark.parametrize("sparse_output", [False, True])

Y = np.arange(600) % 2
CODES = [f"{letter}{i}" for letter in "EIJK" for i in range(10, 25)]
HAN = [chr(0x4E00 + 2 * i) + chr(0x4E01 + 2 * i) for i in range(60)]


def lists_of(items):
    """The first item marks class 1."""
    rng = np.random.default_rng(0)
    return [
        rng.permutation([*rng.choice(items[1:], 2 + i % 3), *items[:c]]) for i, c in enumerate(Y)
    ]


def held_out(cells, sparse_output):
    X = encode(cells[:400], sent=cells, sparse_output=sparse_output)
    return LogisticRegression(C=10).fit(X[:400], Y[:400]).score(X[400:], Y[400:])


@in_both_outputs
@pytest.mark.parametrize(
    ("items", "join"),
    [
        *((CODES, separator.join) for separator in (" ", ",", ";", "|", "/")),
        *((CODES, container) for container in (list, tuple, set, np.array)),
        (list(range(1000, 1060)), np.ndarray.tolist),
        (HAN, "".join),
    ],
)
def test_items_in_a_cell_are_words(items, join, sparse_output):
    assert held_out([join(each) for each in lists_of(items)], sparse_output) > 0.95


@in_both_outputs
def test_lists_read_the_same_as_arrays_and_from_a_csv_file(sparse_output):
    arrays = [each.astype(object) for each in lists_of(CODES)]
    lists = [each.tolist() for each in arrays]
    saved = pd.read_csv(io.StringIO(table(lists).to_csv())).a
    for sent in arrays, saved:
        assert_allclose(encode(lists, sent, sparse_output), encode(lists, None, sparse_output))


@in_both_outputs
def test_the_end_of_a_long_text_is_read(sparse_output):
    start = "the court has heard both sides " * 400
    cells = [start + " ".join(each) for each in lists_of(CODES)]
    assert held_out(cells, sparse_output) > 0.95


@in_both_outputs
def test_a_text_beyond_the_limit_is_refused(sparse_output):
    cells = [" ".join(each) for each in lists_of(CODES)]
    huge = ["x" * (words.MAX_CELL_LENGTH + 1)]
    for fitted, sent in (cells + huge, cells), (cells, huge):
        with pytest.raises(ValueError, match=r"Column 'a' has a cell of 1,000,001 .* Shorten"):
            encode(fitted, sent, sparse_output)


def test_dense_words_are_among_the_sparse_ones():
    cells = [", ".join(each) for each in lists_of(CODES + HAN)]
    dense, sparse = (fit(cells, s).columns_[0]["vocabularies"][0] for s in (False, True))
    assert set(dense["columns"]) < set(sparse["columns"])
    places = [sparse["columns"][word] for word in dense["columns"]]
    assert_allclose(dense["idf"], sparse["idf"][places])


@given(st.text(st.characters(max_codepoint=127)))
def test_the_faster_pattern_finds_the_same_words(text):
    assert [*words.list_words(text), "é"] == words.list_words(text + " é")
