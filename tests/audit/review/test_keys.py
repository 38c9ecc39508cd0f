"""The hash of a row's cells: what it must ignore, and what it must tell apart."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from datasets import customers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csc_array
from sklearn.dummy import DummyClassifier

from sklearn_bitempered import audit_labels
from sklearn_bitempered._audit.ensemble import stored_digests
from sklearn_bitempered._audit.review.keys import hash_cells
from sklearn_bitempered.exceptions import NoVerdictWarning


def hash_rows(X):
    return hash_cells(X)[0]


TABLE = customers(200)[0].assign(
    visits=np.where(np.arange(200) % 7, np.arange(200), np.nan),
    note=np.where(np.arange(200) % 5, "größer", None),
    postcode=[f"{n:05}" for n in range(200)],
    is_new=np.arange(200) % 2 == 0,
)


def test_the_digests_that_release_four_stored_never_change():
    table = pd.DataFrame({"n": [1, 2**60], "x": [0.1, None], "text": ["é", ""]})
    table["day"] = pd.to_datetime(["2024-02-29", None])
    assert stored_digests._of_rows(table).tolist() == [2468087020968844873, 12682136550675316736]


@pytest.mark.parametrize(
    "resave",
    [
        lambda table: pd.read_csv(StringIO(table.to_csv(index=False)), dtype={"postcode": str}),
        lambda table: table[table.columns[::-1]],
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"plan": "category", "amount": np.float32, "is_new": int}),
        lambda table: table.assign(visits=table.visits * 1.1 / 1.1),
        lambda table: pytest.importorskip("polars").DataFrame(
            table.astype(object).where(table.notna(), None).to_dict("list")
        ),
    ],
)
def test_saving_a_table_changes_no_hash(resave):
    assert_array_equal(hash_rows(resave(TABLE)), hash_rows(TABLE))


@pytest.mark.parametrize("convert", [csc_array, pd.DataFrame, np.ndarray.tolist, np.float32])
def test_a_matrix_has_the_same_hashes_in_any_container(convert):
    X = np.random.default_rng(0).normal(size=(50, 4)).clip(0)
    assert_array_equal(hash_rows(convert(X)), hash_rows(X))


CELLS = st.sampled_from([0, 1, -1, 0.5, 2**53, 1e300, np.nan])
WORDS = st.sampled_from(["a", "A", "a ", "1", "\udc80", None])


@given(st.lists(st.tuples(CELLS, CELLS, WORDS, WORDS), min_size=1, max_size=30))
def test_rows_share_a_hash_if_and_only_if_they_are_equal(rows):
    table = pd.DataFrame(rows, dtype=object).astype({0: float, 1: float})
    assert_array_equal(pd.Index(hash_rows(table)).duplicated(), table.duplicated())


def test_keys_never_change():
    """Sheets that are out hold them."""
    table = pd.DataFrame({"x": [0.1, np.nan, 0, 2], "text": ["é", None, "", "a"]}, list("abcd"))
    with pytest.warns(NoVerdictWarning):
        sheet = audit_labels(table, [0, 1, 0, 1], estimator=DummyClassifier(), cv=2).to_recheck(4)
    assert sheet.row_key["a"] == "k2b35117daea8285b9ec943650c49986c9aeae013"


def test_a_blank_and_a_zero_do_not_swap():
    rows = np.array([[0, np.nan], [np.nan, 0], [np.nan, np.nan], [0, 0], [0, 1], [1, 0]])
    assert len(set(hash_rows(rows))) == len(rows)


@pytest.mark.parametrize(
    "X",
    [
        ["a text", "another", "a text"],
        [{"a": 1}, {"a": 2}, {"a": 1}],
        [[1, 2], [1], [1, 2]],
        np.array([np.zeros((40, 40)), np.pad([[1.0]], (20, 19)), np.zeros((40, 40))]),
    ],
)
def test_rows_that_are_no_table(X):
    first, second, third = hash_rows(X)
    assert first == third != second
