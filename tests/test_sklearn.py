"""The estimators keep scikit-learn's contract, and work inside its tools."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
)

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
