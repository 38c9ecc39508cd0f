"""The estimators keep scikit-learn's contract, and work inside its tools."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
)
from sklearn_bitempered.exceptions import ColumnScaleWarning

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.UnpredictedClassWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def excuse_weight_equivalence(reason):
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


def expected_failures(estimator):
    if isinstance(estimator, NoiseCalibratedClassifier):
        return excuse_weight_equivalence("a repeated row is more evidence than a weighted one")
    if hasattr(estimator, "cv") and estimator.hidden_layer_sizes:
        return excuse_weight_equivalence("the size of the folds decides the batches")
    return {}


@parametrize_with_checks(
    [
        BiTemperedClassifier(hidden_layer_sizes=hidden, solver=solver)
        for hidden in [(), (100,)]
        for solver in ["auto", "lbfgs", "sgd", "adam"]
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.NoVerdictWarning")
@parametrize_with_checks(
    [
        BiTemperedClassifierCV(temperatures=[(1, 1), (0.5, 2)], alphas=[1, 10], cv=3),
        BiTemperedClassifierCV(temperatures=[(0.5, 2)], alphas=[1], hidden_layer_sizes=20, cv=3),
        NoiseCalibratedClassifier(BiTemperedClassifier(), cv=3),
        NoiseCalibratedClassifier(),
    ],
    expected_failed_checks=expected_failures,
)
def test_checks_of_the_tuning_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize("routing", [False, True])
def test_inside_meta_estimators(routing):
    X, y = blobs()
    noisy, weights = flip(y, 0.1), np.linspace(0.5, 2, len(y))
    with config_context(enable_metadata_routing=routing):
        model, scaler = BiTemperedClassifier(), StandardScaler()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scaler.set_fit_request(sample_weight=False)
        key = "sample_weight" if routing else "bitemperedclassifier__sample_weight"
        pipeline = make_pipeline(scaler, model).fit(X, noisy, **{key: weights})
        direct = BiTemperedClassifier().fit(scaler.transform(X), noisy, weights)
        assert_allclose(pipeline[-1].coef_, direct.coef_)
        search = GridSearchCV(model, {"t1": [0.5, 1], "t2": [1, 2]}, n_jobs=2, error_score="raise")
        for meta in (
            search,
            CalibratedClassifierCV(model),
            BaggingClassifier(model, random_state=0),
        ):
            assert meta.fit(X, noisy, sample_weight=weights).score(X, y) > 0.9


META_ESTIMATORS = {
    "voting": lambda model: VotingClassifier([("a", model), ("b", model)], voting="soft"),
    "stacking": lambda model: StackingClassifier([("a", model)], cv=3),
    "bagging": lambda model: BaggingClassifier(model, 3, random_state=0),
    "calibration": lambda model: CalibratedClassifierCV(model, cv=3),
}


@pytest.mark.parametrize("wrap", META_ESTIMATORS.values(), ids=META_ESTIMATORS)
@pytest.mark.parametrize(
    "model",
    [
        BiTemperedClassifier(),
        BiTemperedClassifier(hidden_layer_sizes=8, random_state=0),
        BiTemperedClassifierCV(temperatures=[(0.5, 1.3)], alphas=[1, 10], cv=3, random_state=0),
        NoiseCalibratedClassifier(BiTemperedClassifier(), cv=3, random_state=0),
    ],
    ids=["linear", "mlp", "search", "calibrated"],
)
def test_beside_logistic_regression_with_a_label_of_weight_zero(wrap, model):
    X, y = blobs(450)
    truth = np.array(["bird", "cat", "dog"])[y]
    labels = np.where(np.arange(450) < 30, "?", truth)
    weights = np.linspace(0.5, 2, 450) * (labels != "?")
    ours, peer = (
        wrap(each).fit(X, labels, sample_weight=weights) for each in (model, LogisticRegression())
    )
    assert ours.classes_.tolist() == peer.classes_.tolist()
    assert ours.predict_proba(X)[:, 0].max() < 0.02
    assert ours.score(X, truth) > peer.score(X, truth) - 0.02


def test_bagging_where_some_samples_have_one_class():
    X = blobs()[0]
    y = X[:, 0] >= np.sort(X[:, 0])[-2]
    bagging = BaggingClassifier(BiTemperedClassifier(), 20, random_state=0).fit(X, y)
    assert any(not y[rows].any() for rows in bagging.estimators_samples_)
    assert bagging.predict_proba(X)[~y, 1].mean() < 0.05


@pytest.mark.parametrize("n_classes", [2, 3])
def test_assigned_coefficients_predict_and_start_a_fit(n_classes):
    X, y = blobs(n_classes=n_classes, separation=4)
    peer = LogisticRegression(tol=1e-10).fit(X, y)
    kept = peer.coef_.copy()
    fitted, unfitted = BiTemperedClassifier(t1=1, t2=1).fit(X, y), BiTemperedClassifier(t1=1, t2=1)
    search = BiTemperedClassifierCV(temperatures=[(1, 1)], alphas=[50]).fit(X, y)
    for model in fitted, unfitted, search:
        model.coef_, model.intercept_, model.classes_ = peer.coef_, peer.intercept_, peer.classes_
        assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-12)
    for model in fitted, unfitted:  # these weights are the minimum already
        assert model.set_params(warm_start=True, alpha=1).fit(X, y).n_iter_ == 1
        assert clone(model).fit(X, y).n_iter_ > 3
    assert_allclose(peer.coef_, kept, rtol=0)


def test_a_first_fit_starts_from_assigned_coefficients():
    X, y = blobs()
    weights = BiTemperedClassifier(alpha=1).fit(X, y).coef_
    for method, arguments in ("fit", {}), ("partial_fit", {"classes": range(3)}):
        model = BiTemperedClassifier(alpha=1, warm_start=True, max_iter=1, solver="sgd")
        model.coef_ = weights
        getattr(model, method)(X, y, **arguments)
        assert_allclose(model.coef_, weights, atol=0.2)


def test_bad_coefficients_are_refused():
    X, y = blobs()
    model = BiTemperedClassifier().fit(X, y)
    scores = model.decision_function(X)
    for name, values, message in [
        ("coef_", model.coef_.T, r"shape, \(3, 5\)"),
        ("coef_", np.nan * model.coef_, "NaN"),
        ("intercept_", [0, 0], r"shape, \(3,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            setattr(model, name, values)
    assert_allclose(model.decision_function(X), scores)
    with pytest.raises(NotFittedError, match="coef_ first"):
        BiTemperedClassifier().intercept_ = 0
    with pytest.raises(AttributeError, match="MLP"):
        BiTemperedClassifier(hidden_layer_sizes=3).coef_ = model.coef_


@pytest.mark.parametrize("n_features", [5, 1200], ids=["narrow", "in the span of the rows"])
@pytest.mark.parametrize(
    "model", [BiTemperedClassifier(), BiTemperedClassifierCV(alphas=[1], cv=2)]
)
def test_a_linear_fit_warns_of_columns_that_the_penalty_hides(model, n_features, recwarn):
    X, y = blobs(90, n_features=n_features)
    model.fit(X, y)
    assert not any(each.category is ColumnScaleWarning for each in recwarn)
    with pytest.warns(ColumnScaleWarning, match="StandardScaler"):
        model.fit(X * np.r_[1e-6, np.ones(n_features - 1)], y)


@pytest.mark.filterwarnings("error")
def test_a_constant_column_of_a_sparse_matrix_has_no_scale_to_warn_of():
    X, y = blobs(3000)
    BiTemperedClassifier().fit(csr_array(np.c_[X, np.full((3000, 3), [0.0236, 1, 7.1])]), y)


def test_inside_cleanlab():
    cleanlab = pytest.importorskip("cleanlab.classification")
    X, y = blobs()
    model = cleanlab.CleanLearning(BiTemperedClassifier(), find_label_issues_kwargs={"n_jobs": 1})
    assert model.fit(X, flip(y, 0.2)).score(X, y) > 0.9


def test_column_names_are_checked():
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abcde"))
    model = BiTemperedClassifier().fit(table, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[list("edcba")])
