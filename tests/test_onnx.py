"""The exported graph, run by onnxruntime, against the estimator's own predictions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_blobs, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
    TableEncoder,
    audit_labels,
)

skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
onnx = pytest.importorskip("onnx")
pytest.importorskip("sklearn_bitempered.onnx")


def blobs(n_classes=3):
    X, y = make_blobs(300, 4, centers=n_classes, cluster_std=4, random_state=0)
    return X.astype(np.float32), y


def run(model, X, **arguments):
    graph = skl2onnx.to_onnx(model, X[:1], **{"options": {"zipmap": False}} | arguments)
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} <= {"", "ai.onnx.ml"}
    is_table = isinstance(X, pd.DataFrame)
    inputs = {name: X[[name]].to_numpy() for name in X} if is_table else {"X": X}
    return runtime.InferenceSession(graph.SerializeToString()).run(None, inputs)


def assert_same(model, X, **arguments):
    labels, proba = run(model, X, **arguments)
    assert_allclose(proba, model.predict_proba(X), atol=1e-5)
    assert_array_equal(labels, model.predict(X))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    t2=st.floats(0.3, 10) | st.sampled_from([0.3, 1, 1 - 1e-9, 1 + 1e-6, 10]),
    n_classes=st.sampled_from([2, 3, 30, 500]),
)
def test_any_activations_at_any_temperature(t2, n_classes):
    rng, model = np.random.default_rng(0), BiTemperedClassifier(t1=0.2, max_iter=1, solver="sgd")
    model.partial_fit(np.eye(n_classes), np.arange(n_classes), np.arange(n_classes))
    model.t2_, model.coefs_ = t2, [np.eye(n_classes)[:, n_classes == 2 :]]
    spread = rng.normal(size=(300, n_classes)) * rng.choice([0.01, 0.3, 1, 3], (300, 1))
    X = -(10 ** (rng.uniform(-3, 3 + t2 * np.log10(n_classes), (300, 1)) + spread))
    X[:, 0] = 0
    assert_allclose(run(model, X)[1], model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_an_mlp_on_ordinary_and_huge_inputs(activation, n_classes):
    X, y = blobs(n_classes)
    model = BiTemperedClassifier(hidden_layer_sizes=(8, 5), activation=activation, random_state=0)
    assert_same(model.fit(X, y), np.r_[X, 1e3 * X[:20], 1e30 * X[:20]])


@pytest.mark.parametrize("sizes", [(), (8,)])
def test_a_search_exports_the_mean_of_its_models(sizes):
    X, y = blobs()
    search = BiTemperedClassifierCV(
        temperatures=[(0.5, 1.5), (0.2, 4)], hidden_layer_sizes=sizes, cv=3, random_state=0
    )
    assert_same(make_pipeline(StandardScaler(), search).fit(X, y), X)


def test_a_grid_search_exports_its_best_model():
    X, y = blobs()
    assert_same(GridSearchCV(BiTemperedClassifier(), {"t2": [1, 2]}).fit(X, y), X)


@pytest.mark.parametrize("n_tags", [2, 5])
@pytest.mark.parametrize("t2", [0.7, 1, 4])
def test_tags(n_tags, t2):
    X, Y = make_multilabel_classification(200, n_classes=n_tags, random_state=0)
    assert_same(BiTemperedClassifier(t2=t2).fit(X, Y), X)


@pytest.mark.parametrize(
    "classes", [["é", "b"], np.array(["x", "y"], object), [True, False], [2**40, -1], [1.0, 5.0]]
)
def test_labels_of_every_type(classes):
    X, y = blobs(2)
    model = BiTemperedClassifier().fit(X, np.asarray(classes)[y])
    assert_same(model, X)
    labels, records = run(model, X, options=None)
    assert_array_equal(labels, model.predict(X))
    assert_allclose([row[model.classes_[1]] for row in records], model.predict_proba(X)[:, 1], 1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
@pytest.mark.parametrize(
    "model",
    [
        BiTemperedClassifier(),
        make_pipeline(StandardScaler(), BiTemperedClassifierCV(alphas=[1], cv=2)),
        GridSearchCV(BiTemperedClassifier(), {"t2": [2]}, cv=2),
    ],
)
def test_other_types_of_row_load_with_the_default_options(model, dtype):
    X, y = blobs()
    X = X.astype(dtype)
    labels, records = run(model.fit(X, y), X, options=None)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(pd.DataFrame(records), model.predict_proba(X), atol=1e-5)


def test_float64_rows_give_float64_probabilities_without_zipmap():
    X, y = blobs()
    assert run(BiTemperedClassifier().fit(X, y), X.astype(np.float64))[1].dtype == np.float64


@pytest.mark.parametrize("opset", [14, 18])
def test_whole_numbers_and_older_opsets(opset):
    X, y = blobs()
    assert_same(BiTemperedClassifier().fit(X.astype(int), y), X.astype(int), target_opset=opset)


def test_a_plain_pipeline_learns_from_an_audit():
    X, truth = load_wine(return_X_y=True, as_frame=True)
    X = X.iloc[:, [0, 6, 9, 12]].assign(strong=np.where(X.alcohol > 13, "yes", "no"))
    y = truth.mask(np.arange(len(X)) % 5 == 0, (truth + 1) % 3)
    encode = make_column_transformer((StandardScaler(), list(X)[:4]), (OneHotEncoder(), ["strong"]))
    model, audit = make_pipeline(encode, BiTemperedClassifier()), audit_labels(X, y, random_state=0)
    X = X.astype(dict.fromkeys(list(X)[:4], np.float32) | {"strong": object})
    model.fit(X, audit.likely_label, bitemperedclassifier__label_proba=audit.true_proba)
    assert_same(model, X)
    assert model.score(X, truth) > 0.9


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(TableEncoder(), BiTemperedClassifier()),
        NoiseCalibratedClassifier(LogisticRegression()),
    ],
)
@pytest.mark.parametrize("options", [None, {"zipmap": False}])
def test_what_cannot_be_exported_names_the_way_round(model, options):
    X, y = blobs()
    with pytest.raises(NotImplementedError, match="true_proba"):
        skl2onnx.to_onnx(model.fit(X, y), X[:1], options=options)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        run(BiTemperedClassifier(), blobs()[0])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_ensemble", [False, True])
def test_a_calibrator_gets_what_it_was_fitted_to(n_classes, is_ensemble):
    X, y = blobs(n_classes)
    search = BiTemperedClassifierCV(hidden_layer_sizes=4, alphas=[1], cv=2, random_state=0)
    model = CalibratedClassifierCV(search if is_ensemble else BiTemperedClassifier(), cv=2)
    assert_allclose(run(model.fit(X, y), X)[1], model.predict_proba(X), atol=1e-4)
