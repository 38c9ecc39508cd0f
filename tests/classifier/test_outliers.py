"""A bounded loss ignores the rows that have an outlier."""

import numpy as np
import pytest
from datasets import blobs, flip
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import BiTemperedClassifier, BiTemperedClassifierCV


def spoilt(n_classes, cells, seed=0):
    """Clean rows, the rows with the outliers, noisy labels, and which rows are untouched."""
    X, y = blobs(1000, n_classes, seed=seed)
    corrupted, rows = X.copy(), np.random.default_rng(seed).permutation(1000)[: len(cells)]
    for row, (column, value) in zip(rows, cells, strict=True):
        corrupted[row, column] = value
    return X, corrupted, flip(y, 0.1), ~np.isin(np.arange(1000), rows)


outlier_cells = st.lists(
    st.tuples(st.integers(0, 4), st.sampled_from([999, -9999, 999_999, 1e9, -1e15])),
    min_size=1,
    max_size=20,
)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"solver": "sgd"}, {"hidden_layer_sizes": 16, "early_stopping": False, "alpha": 10}],
)
@pytest.mark.filterwarnings("error")
@settings(max_examples=12)
@given(
    cells=outlier_cells,
    n_classes=st.sampled_from([2, 4]),
    form=st.sampled_from([np.array, sparse.csr_array, np.float32]),
    seed=st.integers(0, 9),
)
def test_a_fit_is_close_to_the_fit_without_those_rows(parameters, cells, n_classes, form, seed):
    X, corrupted, y, is_inlier = spoilt(n_classes, cells, seed)
    model = BiTemperedClassifier(random_state=0, **parameters)
    expected = clone(model).fit(X[is_inlier], y[is_inlier]).predict_proba(X)
    tolerance = 0.04 if parameters else 0.02  # minibatch solvers clip such rows, and keep them
    assert np.abs(model.fit(form(corrupted), y).predict_proba(X) - expected).mean() < tolerance


def test_a_sentinel_below_a_column_far_from_zero():
    X, corrupted, y, is_inlier = spoilt(2, [(column, -2000) for column in range(5)] * 4)
    expected = BiTemperedClassifier().fit(X[is_inlier], y[is_inlier]).predict_proba(X)
    found = BiTemperedClassifier().fit(corrupted + 2000, y).predict_proba(X + 2000)
    assert np.abs(found - expected).mean() < 0.02


def test_the_search_ignores_them_too():
    X, corrupted, y, _ = spoilt(2, [(column, 999_999) for column in range(5)] * 2)
    search = BiTemperedClassifierCV(random_state=0)
    assert search.fit(corrupted, y).score(X, y) > search.fit(X, y).score(X, y) - 0.01


@pytest.mark.parametrize("hidden", [(), (16,)])
def test_huge_values_that_mark_a_class_are_still_learnt(hidden):
    X, y = blobs(1000, 2)
    X[:30, 0], y[:30] = 1e4, 2
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, random_state=0).fit(X, y)
    assert model.score(X[:30], y[:30]) == 1


def test_the_logistic_loss_is_still_logistic_regression():
    X, corrupted, y, _ = spoilt(2, [(0, 999), (1, -999)])
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10).fit(corrupted, y)
    ours = BiTemperedClassifier(t1=1, t2=1, alpha=1, tol=1e-8).fit(corrupted, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
