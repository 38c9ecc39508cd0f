import pickle
from functools import cache

import numpy as np
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from sklearn_bitempered import BiTemperedClassifier

KINDS = [(), (16,)]


@pytest.mark.parametrize("hidden", KINDS)
@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_partial_fit_survives_pickling_and_missing_classes(hidden, solver):
    X, y = blobs(600)
    straight = BiTemperedClassifier(hidden_layer_sizes=hidden, solver=solver, random_state=0)
    interrupted = clone(straight)
    for rows in [np.arange(600), np.flatnonzero(y == 1)[:20], np.array([5])] * 8:
        straight.partial_fit(X[rows], y[rows], classes=[2, 0, 1])
        interrupted = pickle.loads(pickle.dumps(interrupted))
        interrupted.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_array_equal(straight.predict_proba(X), interrupted.predict_proba(X))
    assert straight.score(X, y) > BiTemperedClassifier().fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("hidden", KINDS)
@pytest.mark.parametrize("after_fit", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_partial_fit_learns_raw_columns_a_row_at_a_time(hidden, after_fit, fit_intercept):
    X, y = blobs(separation=3)
    X *= 1000
    model = BiTemperedClassifier(
        hidden_layer_sizes=hidden, fit_intercept=fit_intercept, random_state=0
    )
    if after_fit:
        model.fit(X, y)
    for row in range(len(y)):
        model.partial_fit(X[[row]], y[[row]], classes=[0, 1, 2])
    assert model.score(X, y) > 0.95


def test_absurd_rows_in_a_stream_do_not_move_a_bounded_model():
    X, y = blobs()
    model = BiTemperedClassifier(random_state=0).fit(X, y)
    before = model.predict_proba(X)
    assert_allclose(
        model.partial_fit(X[:50] * 1e200, y[50:100]).predict_proba(X), before, atol=0.05
    )


def test_partial_fit_goes_on_from_fit_and_is_absent_for_lbfgs():
    X, y = blobs()
    model = BiTemperedClassifier(random_state=0).fit(X, y)
    before = model.predict_proba(X)
    assert_allclose(model.partial_fit(X[:50], y[:50]).predict_proba(X), before, atol=0.05)
    assert_allclose(
        model.partial_fit(sparse.csr_array(X[:9]), y[:9]).predict_proba(X), before, atol=0.1
    )
    assert not hasattr(BiTemperedClassifier(solver="lbfgs"), "partial_fit")


def start_at_zero(X):
    X[:, 4] = 1000 * np.random.default_rng(0).normal(size=len(X))
    X[:300, 4] = 0


def start_at_zero_and_stay_rare(X):
    X[:, 4] = 0
    X[305::11, 4] = 5000


def grow(X):
    X[1000:, 0] *= 1000


def shrink(X):
    X[:1000] *= 1000


def jump(X):
    X[1000:, 1] += 500


def hold_sentinels(X):
    X[3::97, 0] = 999_999


@cache
def score_of_stream(change, batch, form, hidden):
    X, y = blobs(3000 if batch < 10 else 20_000, 4, separation=2)
    if change:
        change(X)
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, random_state=0)
    for rows in np.split(np.arange(len(y)), len(y) // batch):
        model.partial_fit(form(X[rows]), y[rows], classes=range(4))
    return model.score(X[-1000:], y[-1000:])


@pytest.mark.parametrize("hidden", KINDS)
@pytest.mark.parametrize(
    ("batch", "form"), [(4, np.array), (200, np.array), (200, sparse.csr_array)]
)
@pytest.mark.parametrize(
    "change", [start_at_zero, start_at_zero_and_stay_rare, grow, shrink, jump, hold_sentinels]
)
def test_the_steps_follow_the_columns(change, batch, form, hidden):
    steady = score_of_stream(None, batch, form, hidden)
    assert score_of_stream(change, batch, form, hidden) > steady - 0.04


@pytest.mark.parametrize("hidden", KINDS)
@pytest.mark.parametrize("batch", [40, 200])
@pytest.mark.parametrize(("value", "n_rows"), [(-999, 60), (1e6, 200), (0, 200)])
def test_a_passing_fault_does_not_rescale_a_column(value, n_rows, batch, hidden):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    X = np.c_[50 + 5 * (rng.normal(size=6000) + 3 * y), rng.normal(size=6000)]
    faulty = X.copy()
    faulty[5400 : 5400 + n_rows, 0] = value
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, random_state=0)
    for rows in np.split(np.arange(6000), 6000 // batch):
        model.partial_fit(faulty[rows], y[rows], classes=[0, 1])
    assert model.score(X, y) > 0.91  # the best is 0.933


@pytest.mark.parametrize("n_rows", [400, 1900])
def test_single_rows_do_not_spoil_a_fitted_mlp(n_rows):
    X, y = blobs(4000, n_features=20, separation=0.4)
    model = BiTemperedClassifier(hidden_layer_sizes=64, random_state=0).fit(X[:n_rows], y[:n_rows])
    before = model.score(X[2000:], y[2000:])
    for row in range(1900, 1930):
        model.partial_fit(X[[row]], flip(y, 0.1)[[row]])
    assert model.score(X[2000:], y[2000:]) > before - 0.01


def test_a_window_stored_in_format_4_goes_on():
    X, y = blobs(400)
    model = BiTemperedClassifier(solver="adam", random_state=0)
    model.partial_fit(X[:200], y[:200], classes=range(3)).partial_fit(X[200:230], y[200:230])
    state = pickle.loads(pickle.dumps(model.__getstate__())) | {"_format": 4}
    window = state["_stream"]["window"]
    window["counts"] = np.array([window.pop("n_far"), np.full(5, 30)])
    opened = BiTemperedClassifier()
    opened.__setstate__(state)
    assert_array_equal(*(each.partial_fit(X[230:], y[230:]).coef_ for each in (opened, model)))
