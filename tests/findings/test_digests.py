"""A row's digest: what it must ignore, and what it must tell apart."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from datasets import customers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csc_array

from sklearn_bitempered._findings.digests import digest_rows

TABLE = customers(200)[0].assign(
    visits=np.where(np.arange(200) % 7, np.arange(200), np.nan),
    note=np.where(np.arange(200) % 5, "größer", None),
    postcode=[f"{n:05}" for n in range(200)],
    is_new=np.arange(200) % 2 == 0,
)


def test_digests_never_change():
    """Sheets that are out and stored audits hold them."""
    table = pd.DataFrame({"n": [1, 2**60], "x": [0.1, None], "text": ["é", ""]})
    table["day"] = pd.to_datetime(["2024-02-29", None])
    assert digest_rows(table).tolist() == [2468087020968844873, 12682136550675316736]


@pytest.mark.parametrize(
    "resave",
    [
        lambda table: pd.read_csv(StringIO(table.to_csv(index=False))),
        lambda table: table[table.columns[::-1]],
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(object),
        lambda table: table.astype({"plan": "category", "amount": np.float32, "is_new": int}),
        lambda table: table.assign(visits=table.visits * 1.1 / 1.1),
        lambda table: table.fillna({"note": ""}),
        lambda table: pytest.importorskip("polars").DataFrame(
            table.astype(object).where(table.notna(), None).to_dict("list")
        ),
    ],
)
def test_saving_a_table_changes_no_digest(resave):
    assert_array_equal(digest_rows(resave(TABLE)), digest_rows(TABLE))


@pytest.mark.parametrize("convert", [csc_array, pd.DataFrame, np.ndarray.tolist, np.float32])
def test_a_matrix_has_the_same_digests_in_any_container(convert):
    X = np.random.default_rng(0).normal(size=(50, 4)).clip(0)
    assert_array_equal(digest_rows(convert(X)), digest_rows(X))


CELLS = st.sampled_from([0, 1, -1, 0.5, 2**53, 1e300, np.nan])
WORDS = st.sampled_from(["a", "A", "a ", "1", "\udc80", None])


@given(st.lists(st.tuples(CELLS, CELLS, WORDS, WORDS), min_size=1, max_size=30))
def test_rows_share_a_digest_if_and_only_if_they_are_equal(rows):
    table = pd.DataFrame(rows, dtype=object).astype({0: float, 1: float})
    assert_array_equal(pd.Index(digest_rows(table)).duplicated(), table.duplicated())


@given(st.lists(st.tuples(CELLS, WORDS), min_size=1, max_size=8))
def test_a_digest_does_not_depend_on_the_other_rows(rows):
    table = pd.DataFrame(rows, dtype=object)
    assert digest_rows(table[:1])[0] == digest_rows(table)[0]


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
    first, second, third = digest_rows(X)
    assert first == third != second
