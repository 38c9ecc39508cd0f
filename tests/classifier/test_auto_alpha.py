"""alpha="auto", which is the default."""

import warnings

import numpy as np
import pytest
from datasets import blobs, flip, objective, reviews
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize

from sklearn_bitempered import BiTemperedClassifier


def auto(**parameters):
    return BiTemperedClassifier(random_state=0, **parameters)


def test_alpha_follows_the_prior_that_made_the_weights():
    rng, found = np.random.default_rng(0), []
    X = rng.normal(size=(3000, 100))
    for precision in 30, 300:
        y = rng.random(len(X)) < expit(X @ rng.normal(0, precision**-0.5, 100))
        found.append(auto().fit(X, y).alpha_ / precision)
    assert_allclose(found, np.cbrt(1 / 3), rtol=0.4)  # the factor for two even classes


def test_it_beats_an_alpha_of_one_and_logistic_regression_under_noise(noisy_digits):
    X, noisy, _, X_test, y_test = noisy_digits
    others = BiTemperedClassifier(alpha=1), LogisticRegression(max_iter=1000)
    best = max(model.fit(X, noisy).score(X_test, y_test) for model in others)
    assert auto().fit(X, noisy).score(X_test, y_test) > best + 0.02
    assert others[0].alpha_ == 1


@pytest.mark.parametrize("hidden", [(), (20,)])
@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "adam"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_solver_and_form(hidden, solver, form):
    X, y = blobs()
    model = auto(hidden_layer_sizes=hidden, solver=solver).fit(form(X), flip(y, 0.2))
    assert model.alpha == "auto"
    assert 1 < model.alpha_ < 100
    assert model.score(X, y) > 0.9


def test_the_fit_is_the_one_at_that_alpha():
    X, y = blobs(500, 4, 20, separation=0.5)
    model = auto().fit(X, y)
    fixed = BiTemperedClassifier(alpha=model.alpha_, tol=1e-8).fit(X, y)
    assert objective(model, X, y) == pytest.approx(objective(fixed, X, y), rel=1e-4)


def test_weights_count_as_repeated_rows():
    X, y = blobs()
    counts = np.random.default_rng(0).integers(4, size=len(y))
    repeated = auto().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert auto().fit(X, y, counts).alpha_ == pytest.approx(repeated.alpha_)


def test_a_stream_by_adam_takes_it_from_its_first_rows():
    X, y = blobs(6000, separation=1)
    noisy, model = flip(y, 0.2), auto(solver="adam")
    for rows in np.split(np.arange(6000), 4):
        model.partial_fit(X[rows], noisy[rows], classes=[0, 1, 2])
    assert model.alpha_ == pytest.approx(auto().partial_fit(X[:1500], y[:1500], [0, 1, 2]).alpha_)
    assert model.score(X, y) > auto().fit(X, noisy).score(X, y) - 0.03


def test_a_small_first_batch_does_not_hold_a_stream_back():
    table, y = reviews(3000, 6)
    X, scores = TfidfVectorizer().fit_transform(table.text), []
    for model in auto(), auto(alpha=1):
        for rows in np.split(np.arange(600), 30):
            model.partial_fit(X[rows], y[rows], classes=range(6))
        scores.append(log_loss(y[600:], model.predict_proba(X[600:])))
    assert scores[0] < 1.1 * scores[1]


@pytest.mark.parametrize("scale", [0, 1, 50], ids=["constant", "plain", "separable"])
@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.UnpredictedClassWarning")
def test_it_stays_finite(scale):
    X, y = blobs(60, separation=scale)
    assert 0 < auto().fit(X * bool(scale), y).alpha_ < np.inf


@pytest.mark.parametrize(("n_rows", "n_columns", "k"), [(2000, 20, 100), (120, 3000, 3)])
def test_many_classes_or_columns_keep_up_with_logistic_regression(n_rows, n_columns, k):
    X, y = blobs(2 * n_rows, k, n_columns, separation=9 / n_columns**0.5)
    training, test = (X[:n_rows], flip(y[:n_rows], 0.2)), (X[n_rows:], y[n_rows:])
    peer = LogisticRegression(solver="newton-cg", tol=1e-8).fit(*training)
    assert auto().fit(*training).score(*test) > peer.score(*test) - 0.04


@pytest.mark.parametrize(("n_rows", "n_columns", "k"), [(600, 10, 60), (60, 2000, 3)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_their_shortcuts_reach_logistic_regressions_optimum(n_rows, n_columns, k, fit_intercept):
    X, y = blobs(n_rows, k, n_columns, separation=3 / n_columns**0.5)
    X, y = np.vstack([X, X[:5]]) + 0.5, np.r_[y, y[:5]]  # repeated rows leave the span singular
    ours = BiTemperedClassifier(t1=1, t2=1, alpha=10, tol=1e-8, fit_intercept=fit_intercept)
    peer = LogisticRegression(C=0.1, solver="newton-cg", tol=1e-10, fit_intercept=fit_intercept)
    assert_allclose(ours.fit(X, y).predict_proba(X), peer.fit(X, y).predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("hidden", [(), (20,)])
@pytest.mark.parametrize("noise", [0, 0.04])
@pytest.mark.parametrize("share", [0.02, 0.2])
def test_a_class_of_huge_amounts_is_not_dropped_as_outliers(share, noise, hidden):
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(2000, 4)), rng.random(2000) < share
    X[:, 0] = np.where(truth, rng.uniform(1e4, 1e5, 2000), rng.lognormal(3, 0.5, 2000))
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, alpha="auto", random_state=0)
    predicted = model.fit(X, truth ^ (rng.random(2000) < noise)).predict(X)
    assert predicted[truth].mean() > 0.9 > 0.01 > predicted[~truth].mean()


@pytest.mark.parametrize("other_scale", [1, 1000])
@pytest.mark.parametrize("rule", [lambda a, b: a * b > 0, lambda a, b: a**2 + b**2 > 1.4])
def test_an_mlp_is_not_judged_by_the_failure_of_a_line(rule, other_scale):
    X = np.random.default_rng(0).normal(size=(3000, 3)) * [1, 1, other_scale]
    y = rule(X[:, 0], X[:, 1])
    one, auto = (
        BiTemperedClassifier(hidden_layer_sizes=50, alpha=alpha, random_state=0)
        .fit(X[:1000], y[:1000])
        .score(X[1000:], y[1000:])
        for alpha in (1, "auto")
    )
    assert auto > one - 0.02


@pytest.mark.parametrize("hidden", [(), (20,)])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_small_weights_count_as_their_proportions(method, hidden):
    X, y = blobs(600)
    y, weights = flip(y, 0.2), np.random.default_rng(0).uniform(0.2, 1, 600)
    extra, proba = {"classes": [0, 1, 2]} if method == "partial_fit" else {}, []
    for scaled in weights / weights.mean(), weights / weights.sum():
        model = BiTemperedClassifier(hidden_layer_sizes=hidden, alpha="auto", random_state=0)
        proba.append(getattr(model, method)(X, y, sample_weight=scaled, **extra).predict_proba(X))
    np.testing.assert_allclose(*proba, atol=1e-3)


def test_the_sample_grows_with_the_columns(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12_000, 1200), np.float32)
    y = rng.random(len(X)) < expit(X @ rng.normal(0, 1 / 12, 1200))
    sampled = auto().fit(X, y).alpha_
    monkeypatch.setattr("sklearn_bitempered._classifier.auto_alpha.ALPHA_SAMPLE_ROWS", len(X))
    assert sampled == pytest.approx(auto().fit(X, y).alpha_, rel=0.2)


def test_far_more_columns_than_rows_do_not_drive_alpha_up():
    X, y = blobs(900, 3, 20_000, separation=9 / 20_000**0.5)
    assert auto().fit(X[:300], flip(y[:300], 0.2)).score(X[300:], y[300:]) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_columns", [20, 150])
def test_survey_weights_count_as_their_proportions(n_columns, form):
    X, y = blobs(400, 3, n_columns, separation=3 / n_columns**0.5)
    X, y = form(X), flip(y, 0.2)
    weights = np.random.default_rng(0).lognormal(0, 0.4, 400)
    small, large = (auto().fit(X, y, factor * weights) for factor in (3, 3000))
    assert large.alpha_ == pytest.approx(1000 * small.alpha_)
    assert_allclose(large.predict_proba(X), small.predict_proba(X), atol=0.02)
    assert small.alpha_ == pytest.approx(3 * auto().fit(X, y, weights).alpha_, rel=0.1)


@pytest.mark.parametrize("n_copies", [2, 50])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_copies_of_the_rows_are_no_more_evidence(n_copies, form):
    X, y = blobs(301, 3, 40, separation=0.4)
    y = flip(y, 0.2)
    once = auto().fit(form(X), y)
    copied = auto().fit(form(np.tile(X, (n_copies, 1))), np.tile(y, n_copies))
    assert copied.alpha_ == pytest.approx(n_copies * once.alpha_, rel=1e-3)
    assert_allclose(copied.predict_proba(X), once.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("n_rows", [3000, 40_000])
def test_counts_of_independent_labels_are_evidence(n_rows):
    """Equal rows whose labels differ as chance would have it were each observed."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(n_rows, 6))
    y = rng.random(n_rows) < expit(X @ np.linspace(-0.5, 0.5, 6))
    cells, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    added_up = auto().fit(cells[:, :-1], cells[:, -1], counts)
    assert added_up.alpha_ == pytest.approx(auto().fit(X, y).alpha_, rel=1e-3)
    distinct = auto().fit(X + 1e-6 * rng.normal(size=X.shape), y)
    assert distinct.alpha_ / 2 < added_up.alpha_ < 2 * distinct.alpha_


def test_one_very_common_row_does_not_raise_alpha():
    X, y = blobs(300, 2, 20, separation=0.4)
    X[:, 0] = 5
    padded = np.r_[X, np.zeros((3000, 20))], np.r_[y, np.zeros(3000, int)]
    assert auto().fit(*padded).alpha_ < auto().fit(X, y).alpha_


def test_correlated_columns_count_as_the_few_directions_that_they_span():
    """Spreading ten columns over 300, with no change in any distance, leaves the same problem."""
    X, y = blobs(600, 2, 10, separation=0.4)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(300, 10)))[0].T
    assert auto().fit(X @ rotation, y).alpha_ == pytest.approx(auto().fit(X, y).alpha_, rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_many_small_classes_of_short_texts_are_learnt(seed):
    rng = np.random.default_rng(seed)
    sizes = np.geomspace(20, 3, 40)
    y = np.r_[np.arange(40), rng.choice(40, 1300, p=sizes / sizes.sum())]
    topics = rng.lognormal(size=(40, 2000)) / np.arange(1, 2001)
    X = sparse.csr_array(normalize(rng.multinomial(25, normalize(topics, "l1")[y]) > 0))
    with warnings.catch_warnings(action="ignore"):
        ours, peer = (model.fit(X[:340], y[:340]) for model in (auto(), LogisticRegression()))
    assert ours.score(X[340:], y[340:]) > peer.score(X[340:], y[340:]) + 0.05


@pytest.mark.parametrize("seed", range(3))
def test_many_small_clean_classes_get_the_log_loss_of_logistic_regression(seed):
    X, y = blobs(2400, 80, 50, separation=0.7, seed=seed)
    is_seen = np.argsort(np.argsort(y, kind="stable")) % 30 < 5
    ours, peer = (
        log_loss(y[~is_seen], model.fit(X[is_seen], y[is_seen]).predict_proba(X[~is_seen]))
        for model in (auto(), LogisticRegression())
    )
    assert ours < 1.1 * peer


def test_a_huge_constant_column_does_not_make_the_rows_look_equal():
    X, y = blobs(200, 2, 50, separation=0.2)
    stamped = np.c_[X, np.full(200, 1.7e18)]
    expected = auto().fit(X, y).predict_proba(X)
    assert_allclose(auto().fit(stamped, y).predict_proba(stamped), expected, atol=1e-6)
