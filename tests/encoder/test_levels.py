"""Which spellings are one level, and which stay apart."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from one_column import IS_ON, encode, names

from sklearn_bitempered._utils.validation.spellings import merge_spellings
from sklearn_bitempered.exceptions import ColumnWarning

pytestmark = pytest.mark.filterwarnings("error")

BRANCHES = IS_ON.map({True: "north", False: "south"})


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["AABB", "AaBb", "aabb", "unknown"],
        ["b", "B", "c"],
        ["None", None, "mild"],
        ["NA", "", "ZA"],
        ["250.1", "250.10", "V45"],
        ["01", "1", "x"],
    ],
)
def test_levels_that_differ_stay_apart(levels, sparse_output):
    out = encode(levels * 9, sent=levels, sparse_output=sparse_output)
    assert_array_equal(out @ out.T, np.eye(len(levels)))


def test_so_do_codes_that_are_all_numbers():
    codes = ["250.1", "250.10", "401.9"]
    assert len(np.unique(encode(codes * 9), axis=0)) == 3


@pytest.mark.parametrize(
    "texts",
    [
        ["New York", "new  york", " NEW YORK", "Oslo"],
        ["no", "No", "yes"],
        ["a", "A", "b"],
        ["Tt", "TT", "other"],
        ["caf\xe9", "cafe\u0301", "tea"],
    ],
)
def test_labels_and_levels_share_one_rule(texts):
    with warnings.catch_warnings(action="ignore"):
        labels = merge_spellings(np.array(texts, object), "y")
    out = encode(texts * 9, sent=texts)
    assert_array_equal(out @ out.T, labels[:, None] == labels)


def test_a_new_spelling_finds_the_commonest_level_like_it():
    cells = ["NY"] * 9 + ["Ny"] * 8 + ["TX"] * 9
    assert_array_equal(encode(cells, sent=["ny", "Ny", "tx"]), encode(cells, ["NY", "Ny", "TX"]))


def test_none_is_the_gap_where_there_is_no_other():
    """read_csv may turn it into NaN, for a later batch only."""
    assert_array_equal(encode(["None", "mild"] * 9, sent=[None, "none"]), [[1, 0], [1, 0]])


@pytest.mark.parametrize("sparse_output", [False, True])
def test_a_categorical_of_numbers_is_a_category(sparse_output):
    shops = pd.Categorical(np.arange(300) % 3 * 10)
    assert names(shops, sparse_output) == ["a=0", "a=10", "a=20"]
    assert_array_equal(encode(shops, [10.0, 20.0], sparse_output), np.eye(3)[1:])


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize(
    ("fitted", "sent"), [(IS_ON.map({True: "Yes", False: "No"}), IS_ON), (BRANCHES, 1 * IS_ON)]
)
def test_levels_of_another_type_are_named(fitted, sent, n_rows):
    with pytest.warns(ColumnWarning, match="Column 'a' held levels"):
        encode(fitted, sent[:n_rows])


def test_so_are_levels_under_other_names():
    with pytest.warns(ColumnWarning, match="Column 'a' held levels"):
        encode(BRANCHES, BRANCHES.str[0])


@pytest.mark.parametrize("sent", [[None, "", "?"], ["east"], ["north", "east", "west"]])
def test_gaps_and_a_new_level_are_no_fault(sent):
    assert not encode(BRANCHES, sent)[-1].any()
