"""What alpha="auto" does for an MLP: it picks its columns, learns rare classes and sees copies."""

import numpy as np
import pytest
from datasets import flip
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import chi2
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.preprocessing import OneHotEncoder, scale

from sklearn_bitempered import BiTemperedClassifier, BiTemperedClassifierCV

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_bitempered.exceptions.UnpredictedClassWarning"
)


def mlp(**params):
    return BiTemperedClassifier(hidden_layer_sizes=48, random_state=0, **params)


def clusters(n_rows, n_useless=0):
    """Return noisy training rows and clean test rows, in which only the first 6 columns matter."""
    X, y = make_classification(
        n_rows + 2000, 6 + n_useless, n_informative=6, n_redundant=0, n_classes=3,
        class_sep=1.5, flip_y=0, shuffle=False, random_state=3,
    )  # fmt: skip
    order = np.random.default_rng(0).permutation(len(y))
    X, y = scale(X)[order], y[order]
    return X[:n_rows], flip(y[:n_rows], 0.2), X[n_rows:], y[n_rows:]


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_useless_columns_are_ignored(solver):
    X, y, new, truth = clusters(1500, n_useless=100)
    model, plain = mlp(solver=solver).fit(X, y), mlp(solver=solver, l1_ratio=0).fit(X, y)
    assert model.score(new, truth) > plain.score(new, truth) + 0.05
    norms = np.linalg.norm(model.coefs_[0], axis=1)
    assert np.median(norms[:6]) > 5 * np.median(norms[6:])


def test_nothing_is_lost_where_every_column_counts():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=5000)
    X = 0.15 * rng.choice([-1, 1], (4, 200))[y] + rng.normal(size=(5000, 200))
    picking, plain = (
        mlp(l1_ratio=ratio).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for ratio in ("auto", 0)
    )
    assert picking > plain - 0.01


def test_a_numeric_alpha_is_a_plain_l2_penalty():
    X, y, *_ = clusters(300)
    fits = [mlp(alpha=2, l1_ratio=ratio).fit(X, y).coefs_[0] for ratio in ("auto", 0)]
    assert_allclose(*fits)


def test_the_search_gets_the_same_network():
    X, y, new, truth = clusters(1500, n_useless=100)
    search = BiTemperedClassifierCV(
        temperatures=[(0.5, 1.3)], hidden_layer_sizes=48, cv=3, random_state=0
    ).fit(X, y)
    assert search.best_params_ == {"t1": 0.5, "t2": 1.3, "alpha": "auto"}
    assert search.alpha_ == search.estimators_[0].alpha_ > 0
    assert search.score(new, truth) > mlp(l1_ratio=0).fit(X, y).score(new, truth) + 0.05


def outer_shell(n_rows, share):
    """Return a class that lies far from the centre in every direction."""
    X = np.random.default_rng(1).normal(size=(n_rows + 10_000, 8))
    y = (X**2).sum(axis=1) > chi2(8).isf(share)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


@pytest.mark.parametrize(("n_rows", "share"), [(1000, 0.03), (4000, 0.01), (25_000, 0.01)])
def test_a_rare_class_that_no_line_separates_is_ranked(n_rows, share):
    X, y, new, truth = outer_shell(n_rows, share)
    assert roc_auc_score(truth, mlp().fit(X, y).decision_function(new)) > 0.8


def test_the_search_ranks_such_a_class_too():
    X, y, new, truth = outer_shell(4000, 0.01)
    search = BiTemperedClassifierCV(
        temperatures=[(0.5, 1.5)], hidden_layer_sizes=48, random_state=0
    )
    assert roc_auc_score(truth, search.fit(X, y).predict_proba(new)[:, 1]) > 0.8


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_a_clear_rare_class_is_predicted(solver):
    rng = np.random.default_rng(0)
    y = rng.random(24_000) < 0.01
    X = rng.normal(size=(24_000, 6)) + 2 * y[:, None]
    assert (
        recall_score(y[4000:], mlp(solver=solver).fit(X[:4000], y[:4000]).predict(X[4000:])) > 0.6
    )


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("n_rows", "n_copies"), [(400, 2), (400, 10), (1500, 2)])
def test_copies_do_not_defeat_early_stopping(n_rows, n_copies, form):
    X, y, new, truth = clusters(n_rows, n_useless=14)
    copied = mlp().fit(form(np.tile(X, (n_copies, 1))), np.tile(y, n_copies))
    assert copied.score(new, truth) > mlp().fit(X, y).score(new, truth) - 0.03


def test_copies_do_not_flatter_a_search():
    X, y, *_ = clusters(400, n_useless=14)
    search = BiTemperedClassifierCV(
        temperatures=[(1, 1)], alphas=[0.01], hidden_layer_sizes=48, random_state=0
    )
    assert search.fit(np.tile(X, (3, 1)), np.tile(y, 3)).best_score_ < 0.8  # a fifth are wrong


@pytest.mark.parametrize("standardise", [False, True])
@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize("sizes", [(3, 4), (8, 8), (2,) * 6, (100,)])
def test_a_lookup_table_is_learnt_from_rows_that_are_alike_by_nature(sizes, noise, standardise):
    rng = np.random.default_rng(0)
    cells = rng.integers(sizes, size=(3000, len(sizes)))
    truth = rng.integers(2, size=sizes)[tuple(cells.T)]
    X = OneHotEncoder(sparse_output=False).fit_transform(cells)
    X = scale(X) if standardise else X
    assert mlp().fit(X, flip(truth, noise)).score(X, truth) > 0.95
