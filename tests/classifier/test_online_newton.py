"""A linear model's default stream."""

import pickle
import tracemalloc

import numpy as np
import pytest
from datasets import blobs, flip, reviews
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.metrics import recall_score
from sklearn.preprocessing import scale
from sklearn.utils import gen_batches

from sklearn_bitempered import BiTemperedClassifier
from sklearn_bitempered._classifier.newton_stream import INTERCEPT_ALPHA


def streamed(X, y, batch, **params):
    model = BiTemperedClassifier(**params)
    for rows in gen_batches(len(y), batch):
        model.partial_fit(X[rows], y[rows], classes=np.unique(y))
    return model


@given(seed=st.integers(0, 1000), n_classes=st.sampled_from([2, 4]), is_soft=st.booleans())
def test_the_steps_are_those_of_the_formula(seed, n_classes, is_soft):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (15, 9)) * (np.arange(9) % 3 == rng.integers(3, size=(15, 1)))
    y = rng.integers(n_classes, size=15)
    targets = 0.8 * np.eye(n_classes)[y] + 0.2 / n_classes if is_soft else np.eye(n_classes)[y]
    model = BiTemperedClassifier(t1=1, t2=1, alpha=2)
    weights = np.zeros((10, n_classes if n_classes > 2 else 1))
    precision = np.r_[np.full(9, 2.0), INTERCEPT_ALPHA][:, None] + weights
    for x, label, target in zip(X, y, targets, strict=True):
        proba = target[None] if is_soft else None
        model.partial_fit(sparse.csr_array([x]), [label], range(n_classes), label_proba=proba)
        z = np.r_[x, 1][:, None]
        scores = (z * weights).sum(axis=0)
        g = softmax(scores) - target if n_classes > 2 else expit(scores) - target[1]
        damping = 1 / (1 + abs(g) / 2 * (z**2 / precision).sum(axis=0))
        weights -= g * z / precision * damping
        precision += abs(g) / 2 * z**2 * damping
    assert_allclose(np.c_[model.coef_, model.intercept_], weights.T, atol=1e-9)


@pytest.mark.parametrize("batch", [1, 20, 2000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_pass_over_texts_is_about_as_good_as_fit(batch, dtype):
    table, y = reviews(3000, 4)
    X, noisy = TfidfVectorizer(dtype=dtype).fit_transform(table.text), flip(y[:2000], 0.2)
    model, fitted = streamed(X[:2000], noisy, batch), BiTemperedClassifier().fit(X[:2000], noisy)
    assert model.coef_.dtype == dtype
    assert model.score(X[2000:], y[2000:]) > fitted.score(X[2000:], y[2000:]) - 0.02


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("batch", [1, 4, 100])
def test_units_and_offsets_hardly_matter(batch, seed):
    X, y = blobs(600, 4, separation=2, seed=seed)
    raw = X * [1000, 50, 1, 1, 1] + [0, 0, 2000, -40, 0]
    assert streamed(raw, y, batch).score(raw, y) > streamed(X, y, batch).score(X, y) - 0.03


def test_a_change_of_units_is_followed_a_row_at_a_time():
    X, y = blobs(2500, 4, separation=2)
    changed = X * np.where(np.arange(2500) < 1000, 1000, 1)[:, None]
    steady = streamed(X, y, 1).score(X, y)
    assert streamed(changed, y, 1).score(X, y) > steady - 0.04


@pytest.mark.parametrize("batch", [1, 100])
def test_an_early_sentinel_does_not_restart_the_stream(batch):
    X, y = blobs(400, 4, separation=2)
    faulty = X.copy()
    faulty[30, :2] = 999_999
    assert streamed(faulty, y, batch).score(X, y) > streamed(X, y, batch).score(X, y) - 0.02


def test_a_row_of_sentinels_does_not_set_alpha_for_good():
    X, y = blobs(1000, 4, separation=2)
    X[30] = 999_999
    assert streamed(X, y, 100).predict_proba(X).max(axis=1).mean() > 0.8


@pytest.mark.parametrize(("filled", "before", "after"), [(0.3, 1000, 1), (1, 10, 0.1)])
def test_one_column_that_shrinks_is_learnt_anew(filled, before, after):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 5))
    X[:, 0] *= rng.random(8000) < filled
    y = 4 * X[:, 0] + X[:, 1] > 0
    X[:, 0] *= np.where(np.arange(8000) < 1000, before, after)
    steady = streamed(X[1000:], y[1000:], 100).score(X[1000:], y[1000:])
    assert streamed(X, y, 100).score(X[1000:], y[1000:]) > steady - 0.03


def test_a_sorted_batch_is_shuffled():
    X, y = blobs(900)
    order = np.argsort(y)
    assert streamed(X[order], y[order], 900).score(X, y) > streamed(X, y, 900).score(X, y) - 0.02


def test_a_rare_class_is_learnt():
    rng = np.random.default_rng(1)
    y = rng.random(30_000) < 0.01
    X = rng.normal(size=(30_000, 6)) + 1.7 * y[:, None]
    model = streamed(X[:10_000], y[:10_000], 100)
    assert recall_score(y[10_000:], model.predict(X[10_000:])) > 0.6


@pytest.mark.parametrize("batch", [1, 20, 500])
def test_rare_levels_and_a_date_do_not_restart_the_stream(batch):
    rng = np.random.default_rng(0)
    levels = rng.random((3000, 40)) < 0.002
    X, y = blobs(3000, 2)
    X = np.c_[scale(np.c_[X, levels]), 20_000 + np.arange(3000) / 10]
    model, masses = BiTemperedClassifier(), []
    for rows in gen_batches(3000, batch):
        masses.append(model.partial_fit(X[rows], y[rows], [0, 1])._stream["curvature"][-1, 0])
    assert np.all(np.diff(masses) >= 0)  # a restart would clear it
    assert model.score(X, y) > streamed(X[:, :-1], y, batch).score(X[:, :-1], y) - 0.02


@pytest.mark.parametrize("alpha", ["auto", 1])
def test_a_few_texts_hardly_move_a_fitted_model(alpha):
    table, y = reviews(3000, 4)
    X, noisy = TfidfVectorizer().fit_transform(table.text), flip(y, 0.2)
    model = BiTemperedClassifier(alpha=alpha).fit(X[:2000], noisy[:2000])
    before = model.predict(X)
    for row in range(2000, 2020):
        model.partial_fit(X[[row]], noisy[[row]])
    assert np.mean(model.predict(X) == before) > 0.99


def test_a_batch_allocates_nothing_as_large_as_the_weights():
    table, y = reviews(300, 4)
    X = HashingVectorizer().transform(table.text)
    model = streamed(X[:200], y[:200], 100)
    tracemalloc.start()
    model.partial_fit(X[200:], y[200:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[1] / 2


@pytest.mark.parametrize("fault", ["label", "weight", "overflow", "width"])
def test_a_refused_batch_leaves_the_model_whole(fault):
    X, y = blobs()
    model = streamed(X, y, 100, t1=1, t2=1)
    before = pickle.dumps(model)
    batch = {
        "label": (X, y + 1),
        "weight": (X, y, None, -np.ones(300)),
        "overflow": (np.r_[X[1:], 1e200 * X[:1]], y),
        "width": (X[:, 1:], y),
    }[fault]
    with pytest.raises(ValueError, match=r"classes|negative|overflow|features"):
        model.partial_fit(*batch)
    assert pickle.dumps(model) == before


def test_read_only_weights_and_the_users_arrays_stay_as_they_are():
    X, y = blobs()
    rows, model = X.copy(), streamed(X, y, 100)
    weights = model.coefs_[0]
    weights.flags.writeable = False  # as from joblib.load(mmap_mode="r")
    before = weights.copy()
    model.partial_fit(rows, y)
    assert_array_equal(weights, before)
    assert_array_equal(rows, X)
    assert (model.coefs_[0] != before).any()


@pytest.mark.parametrize(
    "params", [{"alpha": 0}, {"fit_intercept": False}, {"l1_ratio": 0.5}, {"t1": 0, "t2": 2}]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X > 0])
def test_other_settings_and_inputs(params, form):
    X, y = blobs(1500, n_features=12, separation=2)
    X = form(X * (abs(X) > 2))
    model = streamed(X, y, 50, random_state=0, **params)
    assert model.score(X, y) > 0.9
    assert model.intercept_.any() == params.get("fit_intercept", True)


def test_the_solver_may_change_within_a_stream():
    X, y = blobs(600, separation=2)
    model = streamed(X, y, 100, random_state=0)
    before = model.score(X, y)
    for solver in "adam", "auto", "sgd":
        assert model.set_params(solver=solver).partial_fit(X, y).score(X, y) > before - 0.02
