"""Early stopping on the user's own rows."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip, tagged
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import BiTemperedClassifier, bi_tempered_logistic_loss

X, Y = blobs(400, separation=0.8)
TRAIN, VAL = (X[:300], flip(Y[:300], 0.3)), {"X_val": X[300:], "y_val": Y[300:]}


def mlp(**parameters):
    return BiTemperedClassifier(**{"hidden_layer_sizes": 16, "random_state": 0} | parameters)


@pytest.mark.parametrize("hidden", [(), (16,)])
@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "adam"])
def test_the_weights_are_those_of_the_lowest_loss(hidden, solver):
    model = mlp(hidden_layer_sizes=hidden, solver=solver, alpha=1).fit(*TRAIN, **VAL)
    assert len(model.validation_loss_curve_) == model.n_iter_
    scores = model.decision_function(VAL["X_val"])
    losses = [
        3**0.5 * bi_tempered_logistic_loss(factor * scores, VAL["y_val"], 0.5, 1.3).mean()
        for factor in np.geomspace(1, 20, 200)
    ]
    assert min(losses) == pytest.approx(min(model.validation_loss_curve_), abs=1.2e-3)


def test_clean_rows_stop_a_network_before_it_learns_the_noise():
    gains = []
    for seed in range(3):
        X, y = make_classification(
            4000, n_informative=8, n_classes=3, n_clusters_per_class=1, flip_y=0, random_state=seed
        )
        noisy = X[:1200], flip(y[:1200], 0.4)
        with_val = mlp(hidden_layer_sizes=64).fit(*noisy, X_val=X[1200:1500], y_val=y[1200:1500])
        plain = mlp(hidden_layer_sizes=64).fit(*noisy)
        gains.append(with_val.score(X[1500:], y[1500:]) - plain.score(X[1500:], y[1500:]))
    assert np.mean(gains) > 0


def test_there_is_a_curve_only_with_a_holdout():
    model = mlp()
    for stopping in "auto", True:
        model.set_params(early_stopping=stopping).fit(*TRAIN)
        assert len(model.validation_loss_curve_) == model.n_iter_
    assert (
        model.set_params(early_stopping=False, tol=0.1).fit(*TRAIN).validation_loss_curve_ is None
    )
    assert BiTemperedClassifier().fit(*TRAIN).validation_loss_curve_ is None


def test_sparse_rows_with_empty_columns_and_a_weightless_class():
    def wide(rows):
        return sparse.hstack([sparse.csr_array((len(rows), 2000)), sparse.csr_array(rows)], "csr")

    X, y = TRAIN
    is_kept = VAL["y_val"] > 0
    expected = mlp().fit(X[y > 0], y[y > 0], **{k: rows[is_kept] for k, rows in VAL.items()})
    model = mlp().fit(wide(X), y, y > 0, X_val=wide(VAL["X_val"]), y_val=VAL["y_val"])
    assert_allclose(model.validation_loss_curve_, expected.validation_loss_curve_, atol=1e-3)


def test_class_weights_apply_to_the_holdout():
    X, y = TRAIN
    model = mlp(class_weight={0: 3}, max_iter=3, tol=1, n_iter_no_change=2).fit(X, y, **VAL)
    counts = np.where(VAL["y_val"] == 0, 3, 1)
    repeated = {name: rows.repeat(counts, axis=0) for name, rows in VAL.items()}
    curve = model.validation_loss_curve_
    model.set_params(class_weight=None).fit(X, y, np.where(y == 0, 3, 1), **repeated)
    assert_allclose(curve, model.validation_loss_curve_)


def test_tags_go_by_their_names():
    X, tags = tagged()
    tags = pd.DataFrame(tags, columns=list("abcd"))
    curves = [
        mlp().fit(X[:400], tags[:400], X_val=X[400:], y_val=held).validation_loss_curve_
        for held in (tags[400:], tags[400:][list("dcba")])
    ]
    assert_allclose(*curves)
    with pytest.raises(ValueError, match="each of the 4 tags"):
        mlp().fit(X, tags, X_val=X, y_val=tags.a)


def test_a_pipeline_transforms_the_holdout():
    with config_context(enable_metadata_routing=True):
        steps = [
            ("scale", StandardScaler()),
            ("mlp", mlp().set_fit_request(X_val=True, y_val=True)),
        ]
        scaler, model = Pipeline(steps, transform_input=["X_val"]).fit(*TRAIN, **VAL)
    scaled = scaler.transform(VAL["X_val"])
    expected = mlp().fit(scaler.transform(TRAIN[0]), TRAIN[1], X_val=scaled, y_val=VAL["y_val"])
    assert_allclose(model.validation_loss_curve_, expected.validation_loss_curve_)


@pytest.mark.parametrize(
    ("arguments", "parameters", "message"),
    [
        ({"X_val": None}, {}, "both"),
        ({"y_val": None}, {}, "both"),
        ({"X_val": X[300:, :2]}, {}, "X_val.*2 features"),
        ({"X_val": X[301:]}, {}, "X_val.*inconsistent"),
        ({"X_val": np.nan * X[300:]}, {}, "X_val.*NaN"),
        ({"y_val": Y[300:] + 1}, {}, r"y_val has the labels \[3\]"),
        ({"y_val": Y[300:].astype(str)}, {}, "not among the classes"),
        ({"y_val": 0 * Y[300:]}, {"class_weight": {0: 0}}, "weight is 0"),
        ({}, {"early_stopping": False}, "early_stopping is False"),
    ],
)
def test_a_bad_holdout_is_refused(arguments, parameters, message):
    with pytest.raises(ValueError, match=message):
        mlp(**parameters).fit(*TRAIN, **VAL | arguments)
