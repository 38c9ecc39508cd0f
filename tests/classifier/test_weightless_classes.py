"""A class whose rows all weigh 0 stays in `classes_`, and gets next to no probability."""

import numpy as np
import pytest
from datasets import blobs, flip
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
    audit_labels,
    tempered_softmax,
)

X, Y = blobs(240, 4)
NAMES = np.array(["?", "cat", "dog", "emu"])
GRID = {"temperatures": [(0.5, 1.5)], "alphas": [1, 10], "cv": 3, "random_state": 0}
MODELS = {
    "linear": BiTemperedClassifier(),
    "sgd": BiTemperedClassifier(solver="sgd", random_state=0),
    "mlp": BiTemperedClassifier(hidden_layer_sizes=8, random_state=0),
    "search": BiTemperedClassifierCV(class_weight={"?": 3, "dog": 2}, **GRID),
    "auto search": BiTemperedClassifierCV(scoring="neg_log_loss", cv=3, random_state=0),
    "mlp search": BiTemperedClassifierCV(hidden_layer_sizes=8, **GRID),
    "calibrated": NoiseCalibratedClassifier(LogisticRegression(), random_state=0),
    "default calibrated": NoiseCalibratedClassifier(random_state=0),
}


@pytest.mark.filterwarnings("error", "ignore::sklearn_bitempered.exceptions.NoVerdictWarning")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kept", [[1, 2, 3], [1, 2], [2]], ids=str)
def test_every_classifier_keeps_the_class(name, kept):
    is_kept = np.isin(Y, kept)
    model = clone(MODELS[name]).fit(X, NAMES[Y], sample_weight=1.0 * is_kept)
    assert_array_equal(model.classes_, NAMES)
    for rows in X, 1e4 * X:
        proba = model.predict_proba(rows)
        assert_allclose(proba[:, kept].sum(axis=1), 1, atol=1e-3)
        assert_allclose(proba.sum(axis=1), 1)
    assert model.score(X[is_kept], NAMES[Y[is_kept]]) > 0.9
    if hasattr(model, "decision_function"):
        assert np.isfinite(model.decision_function(X)).all()


@settings(max_examples=25)
@given(
    has_weight=st.lists(st.booleans(), min_size=2, max_size=5).filter(any),
    t2=st.sampled_from([0.5, 1, 1.3, 4, 10]),
    dtype=st.sampled_from([np.float32, np.float64]),
    fit_intercept=st.booleans(),
    by_class=st.booleans(),
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_others_are_fitted_as_without_it(has_weight, t2, dtype, fit_intercept, by_class):
    has_weight = np.array(has_weight)
    X, y = blobs(100, len(has_weight))
    X, is_kept = X.astype(dtype), has_weight[y]
    model = BiTemperedClassifier(t2=t2, fit_intercept=fit_intercept, max_iter=100)
    expected = np.zeros((100, len(has_weight)))
    expected[:, has_weight] = 1
    if has_weight.sum() > 1:
        expected[:, has_weight] = model.fit(X[is_kept], y[is_kept]).predict_proba(X)
    model.set_params(class_weight=dict(enumerate(1 * has_weight)) if by_class else None)
    model.fit(X, y, None if by_class else is_kept)
    assert_allclose(model.predict_proba(X), expected, atol=2e-3 if t2 == 10 else 1e-5)
    if len(has_weight) > 2:
        from_scores = tempered_softmax(model.decision_function(X), t2)
        assert_allclose(from_scores, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("hidden", [(), (8,)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_training_goes_on_with_or_without_the_class(hidden, n_classes):
    X, y = blobs(240, n_classes, separation=3)

    def fitted():
        model = BiTemperedClassifier(hidden_layer_sizes=hidden, warm_start=True, random_state=0)
        return model.fit(X, y, y > 0)

    assert fitted().fit(X, y, y > 0).predict_proba(X)[:, 0].max() < 1e-9
    assert fitted().partial_fit(X[y > 0], y[y > 0]).predict_proba(X)[:, 0].max() < 1e-9
    assert fitted().fit(X, y).score(X, y) > 0.95
    streamed = fitted()
    for _ in range(100):
        streamed.partial_fit(X, y)
    assert streamed.score(X, y) > 0.95


def test_a_calibrated_model_audits_only_the_other_classes():
    labels = NAMES[flip(Y, 0.1)]
    model = clone(MODELS["calibrated"]).fit(X, labels, sample_weight=labels != "?")
    assert_array_equal(model.audit_.classes, NAMES[1:])
    batch = model.audit(X[Y > 0] + 0.01, NAMES[Y[Y > 0]])
    assert np.mean(batch.likely_label == NAMES[Y[Y > 0]]) > 0.95
    with pytest.raises(ValueError, match="at least 2 classes"):
        audit_labels(X, Y, sample_weight=Y == 1)
