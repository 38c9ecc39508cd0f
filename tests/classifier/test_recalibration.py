"""The rescaling of an underconfident linear fit with alpha="auto"."""

from unittest.mock import patch

import numpy as np
import pytest
from datasets import blobs, flip, objective
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize, scale

from sklearn_bitempered import BiTemperedClassifier, tempered_softmax
from sklearn_bitempered._classifier import recalibration


def minimum_of(model, *data):
    """Return the same fit with no rescaling."""
    with patch("sklearn_bitempered._classifier.fit.find_scaling", return_value=None):
        return clone(model).fit(*data)


def documents(tags, n_words, n_telling):
    """Return the counts of twenty words a row. Each tag adds three, from `n_telling` of its own."""
    rng = np.random.default_rng(0)
    counts = rng.multinomial(20, np.full(n_words, 1 / n_words), len(tags))
    for tag, rows in enumerate(tags.T.astype(bool)):
        own = slice(n_telling * tag, n_telling * (tag + 1))
        counts[rows, own] += rng.multinomial(3, np.full(n_telling, 1 / n_telling), rows.sum())
    return counts


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    X = scale(X)
    return X[::2], y[::2], X[1::2], y[1::2]


@pytest.mark.parametrize("solver", ["lbfgs", "adam", "sgd"])
@pytest.mark.parametrize("form", [np.float64, np.float32, sparse.csr_array])
def test_separable_classes_get_the_log_loss_of_logistic_regression(digits, solver, form):
    X, y, new, truth = digits
    model = BiTemperedClassifier(solver=solver, random_state=0).fit(form(X), y)
    peer = LogisticRegression().fit(X, y)
    ours, theirs = (log_loss(truth, each.predict_proba(new)) for each in (model, peer))
    assert ours < 1.2 * theirs
    assert_allclose(model.predict_proba(new), tempered_softmax(model.decision_function(new), 1.3))


@pytest.mark.parametrize("parameters", [{}, {"fit_intercept": False}, {"t1": 0.2, "t2": 1}])
def test_balanced_classes_keep_their_boundaries(digits, parameters):
    X, y, new, truth = digits
    model = BiTemperedClassifier(**parameters).fit(X, y)
    plain = minimum_of(model, X, y)
    assert_array_equal(model.predict(new), plain.predict(new))
    ours, before = (log_loss(truth, each.predict_proba(new)) for each in (model, plain))
    assert ours < 0.8 * before


@pytest.mark.parametrize("shares", [[0.95, 0.05], [0.88, 0.12], [0.55, 0.4, 0.05]])
def test_a_rare_class_of_texts_gets_its_share(shares):
    y = np.tile(np.repeat(range(len(shares)), np.rint(100 * np.array(shares)).astype(int)), 50)
    X = sparse.csr_array(normalize(documents(np.eye(len(shares))[y][:, 1:], 3000, 30)))
    model = BiTemperedClassifier().fit(X[:2000], y[:2000])
    plain = minimum_of(model, X[:2000], y[:2000])
    share = shares[-1]
    assert model.predict_proba(X[2000:])[:, -1].mean() == pytest.approx(share, rel=0.2)
    assert plain.predict_proba(X[2000:])[:, -1].mean() != pytest.approx(share, rel=0.2)


@pytest.mark.parametrize("n_words", [900, 1300, 3000])
def test_rare_tags_are_predicted(n_words):
    Y = np.random.default_rng(1).random((2000, 8)) < np.linspace(0.03, 0.2, 8)
    X = scale(documents(Y, n_words, 4) > 0)
    models = BiTemperedClassifier(), OneVsRestClassifier(LogisticRegression())
    ours, theirs = (
        f1_score(Y[700:], each.fit(X[:700], Y[:700]).predict(X[700:]), average="micro")
        for each in models
    )
    assert ours > theirs - 0.01
    plain = minimum_of(models[0], X[:700], Y[:700])
    assert ours > f1_score(Y[700:], plain.predict(X[700:]), average="micro") + 0.05


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_wrong_labels_leave_the_fit_at_its_minimum(n_classes, rate):
    X, y = blobs(1000, n_classes, 20, separation=0.6)
    y = flip(y, rate)
    model = BiTemperedClassifier().fit(X, y)
    explicit = BiTemperedClassifier(alpha=model.alpha_).fit(X, y)
    assert objective(model, X, y) == pytest.approx(objective(explicit, X, y), rel=1e-4)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 200), (100, 2000), (600, 1200)])
def test_useless_columns_that_fit_every_row_do_not_make_it_sure(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows + 500, n_columns)), rng.integers(2, size=n_rows + 500)
    model = BiTemperedClassifier().fit(X[:n_rows], y[:n_rows])
    plain = minimum_of(model, X[:n_rows], y[:n_rows])
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=0.02)


def test_a_weight_still_equals_repeated_rows(digits):
    X, y, new, _ = digits
    counts = np.random.default_rng(0).integers(4, size=len(y))
    weighted = BiTemperedClassifier(tol=1e-7).fit(X, y, counts)
    repeated = BiTemperedClassifier(tol=1e-7).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_proba(new), repeated.predict_proba(new), atol=1e-5)
    assert abs(weighted.coef_).sum() > 1.2 * abs(minimum_of(weighted, X, y, counts).coef_).sum()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_scores_left_out_are_those_of_real_refits(monkeypatch, form):
    seen, change_if_left_out = [], recalibration.change_if_left_out

    def spy(*arguments, **options):
        seen.append(change_if_left_out(*arguments, **options))
        return seen[-1]

    monkeypatch.setattr(recalibration, "change_if_left_out", spy)
    X, y = blobs(120, 2, 60, separation=0.3)
    alpha = BiTemperedClassifier(t1=1, t2=1, tol=1e-7).fit(form(X + 1), y).alpha_
    peer = LogisticRegression(C=1 / alpha, solver="newton-cholesky", tol=1e-10)
    others = (np.arange(120) != row for row in range(120))
    left_out = [peer.fit(X[rows], y[rows]).decision_function(X[~rows])[0] for rows in others]
    assert_allclose(seen[0][:, 0], left_out - peer.fit(X, y).decision_function(X), rtol=0.1)


@given(
    n_rows=st.integers(4, 40),
    n_classes=st.integers(2, 4),
    temperatures=st.sampled_from([(0.5, 1.3), (1, 1), (0, 0.3), (0.7, 0.7), (0.2, 4), (1, 10)]),
    size=st.sampled_from([0, 1e-6, 1, 1e6]),
    form=st.sampled_from([np.float32, np.float64, sparse.csr_array]),
    fit_intercept=st.booleans(),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_on_any_small_table_it_only_makes_the_weights_larger(
    n_rows, n_classes, temperatures, size, form, fit_intercept
):
    X, y = blobs(n_rows, n_classes, separation=4)
    X, (t1, t2) = form(size * X), temperatures
    model = BiTemperedClassifier(t1=t1, t2=t2, fit_intercept=fit_intercept).fit(X, y)
    plain = minimum_of(model, X, y).coef_
    slope = abs(model.coef_).sum() / abs(plain).sum() if plain.any() else 1
    assert slope >= 1
    assert_allclose(model.coef_, slope * plain, rtol=1e-3)
    assert np.isfinite(model.predict_proba(X)).all()
    assert fit_intercept or not model.intercept_.any()


def test_a_warm_start_undoes_it_first():
    y = np.arange(1000) % 20 == 0
    X = normalize(documents(y[:, None], 3000, 30))
    model = BiTemperedClassifier(warm_start=True, tol=1e-6).fit(X, y)
    first = model.decision_function(X)
    assert model.intercept_ < 1.5 * minimum_of(model, X, y).intercept_
    assert_allclose(model.fit(X, y).decision_function(X), first, atol=1e-3)
    assert model.n_iter_ <= 2


def test_a_sample_of_a_large_table_gives_the_same_scale(monkeypatch):
    X, y = blobs(20_000, 4, 300, separation=0.2)
    whole = BiTemperedClassifier().fit(X, y)
    monkeypatch.setattr(recalibration, "SAMPLE_VALUES", 1)
    sampled = BiTemperedClassifier().fit(X, y)
    assert_allclose(sampled.coef_, whole.coef_, rtol=0.25)
    assert abs(whole.coef_).sum() > 1.3 * abs(minimum_of(whole, X, y).coef_).sum()
    assert_array_equal(sampled.predict(X), whole.predict(X))


def test_the_shares_of_raters_are_rescaled_although_many_rows_are_mispredicted():
    rng = np.random.default_rng(0)
    topics = rng.integers(3, size=3000)
    X = normalize(documents(np.eye(3)[topics], 3000, 300))
    chances = 0.2 + 0.4 * np.eye(3)[topics]
    shares = rng.multinomial(8, chances) / 8
    data = sparse.csr_array(X[:1500]), shares[:1500].argmax(axis=1), None, shares[:1500]
    model = BiTemperedClassifier().fit(*data)
    ours, plain = (
        np.square(each.predict_proba(X[1500:]) - chances[1500:]).mean()
        for each in (model, minimum_of(model, *data))
    )
    assert ours < 0.97 * plain


@pytest.mark.parametrize("seed", range(3))
def test_many_tags_on_a_wide_table_of_rare_words_are_rescaled(seed):
    """The words come in phrases, so an approximate covariance overstates every row's leverage."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((1500, 16)) < 0.08).astype(int)
    keywords = np.repeat(Y, 3, axis=1) * (rng.random((1500, 48)) < 0.7)
    phrases = np.repeat(rng.random((1500, 500)) < 0.004, 3, axis=1)
    X = scale(np.hstack([keywords, phrases]))
    model = BiTemperedClassifier().fit(X[:500], Y[:500])
    ours, unscaled = (
        f1_score(Y[500:], each.predict(X[500:]), average="micro")
        for each in (model, minimum_of(model, X[:500], Y[:500]))
    )
    assert ours > unscaled + 0.1
