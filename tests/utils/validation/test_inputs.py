"""Input as users bring it gives the same model, or a clear refusal that changes nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from sklearn_bitempered import BiTemperedClassifier

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_bitempered.exceptions.UnpredictedClassWarning"
)


@pytest.fixture(params=[(), (8,)], ids=["linear", "mlp"])
def model(request):
    return BiTemperedClassifier(hidden_layer_sizes=request.param, random_state=0)


@pytest.mark.parametrize(
    "relabel",
    [
        lambda y: np.array(["no", "yes"])[y],
        lambda y: np.array(["no", "yes"])[y].tolist(),
        lambda y: y.astype(bool),
        lambda y: 2 * y - 1,
        lambda y: 10**12 * y + 3,
        lambda y: y.astype(float),
        lambda y: y.astype(object),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pd.Series(y == 1, dtype="boolean"),
        lambda y: pd.Series(np.array(["a", "b"])[y], dtype="string"),
        lambda y: pd.Series(pd.Categorical(np.array(["a", "b"])[y], ["unused", "b", "a"])),
    ],
)
def test_labels_of_any_kind(model, relabel):
    X, y = blobs(n_classes=2)
    expected = clone(model.set_params(early_stopping=True)).fit(X, y)
    model.fit(X, relabel(y))
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert model.predict(X).tolist() == list(relabel(expected.predict(X)))


def test_any_dense_layout(model, tmp_path):
    X, y = blobs()
    X = np.round(X)
    np.save(tmp_path / "X.npy", X)
    expected = clone(model).fit(X, y).predict_proba(X)
    mapped, strided = np.load(tmp_path / "X.npy", mmap_mode="r"), np.repeat(X, 2, axis=1)[:, ::2]
    forms = X.astype(np.int8), X.astype(">f8"), np.asfortranarray(X), mapped, strided, X.tolist()
    for form in (*forms, pd.DataFrame(X), X.astype(object)):
        assert_allclose(model.fit(form, y).predict_proba(form), expected, atol=1e-9)
        assert_array_equal(form, X)
    proba = model.fit(X.astype(np.float32), y).predict_proba(X.astype(np.float32))
    assert proba.dtype == np.float32
    assert_allclose(proba, expected, atol=1e-4)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "wide indices"])
def test_any_sparse_format(model, form, monkeypatch):
    X, y = blobs()
    X[X < 0] = 0
    expected = clone(model).fit(X, y).predict_proba(X)
    matrix = sparse.csr_matrix(X)
    if form == "wide indices":
        matrix.indices, matrix.indptr = matrix.indices.astype(int), matrix.indptr.astype(int)
    else:
        matrix = matrix.asformat(form)
    densify = sparse.csr_matrix.toarray

    def only_if_square(self, *args, **kwargs):
        assert self.shape == (5, 5)
        return densify(self, *args, **kwargs)

    monkeypatch.setattr(sparse.csr_matrix, "toarray", only_if_square)
    assert_allclose(model.fit(matrix, y).predict_proba(matrix), expected, atol=1e-7)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@settings(max_examples=10)
@given(counts=arrays(int, 40, elements=st.integers(0, 3), fill=st.nothing()))
def test_weights_repeat_and_remove_rows(class_weight, counts):
    X, y = blobs(40)
    counts[np.unique(y, return_index=True)[1]] = 1
    model = BiTemperedClassifier(class_weight=class_weight)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.fit(X, y, counts).coef_, repeated.coef_, atol=1e-7)


def test_zero_weights_remove_rows(model):
    X, y = blobs(600, 4)
    weights = ((y != 2) & (np.arange(600) % 5 > 0)).astype(float)
    kept, original = weights > 0, weights.copy()
    expected = clone(model.set_params(class_weight={0: 2})).fit(X[kept], y[kept])
    model.fit(np.where(kept[:, None], X, 1e300), y, weights)
    assert_allclose(
        model.predict_proba(X), np.insert(expected.predict_proba(X), 2, 0, axis=1), atol=1e-12
    )
    assert_array_equal(weights, original)


def test_rare_classes(model):
    X, y = blobs(2000, 2, separation=3)
    keep = (y == 0) | (np.arange(2000) < 40)
    model.fit(np.vstack([X[keep], [[50] * 5]]), np.r_[y[keep], 2])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(X[y == 1], y[y == 1]) > 0.9


@pytest.mark.parametrize(("t2", "alpha"), [(1.3, "auto"), (10, 1)])
def test_a_thousand_classes(t2, alpha):
    X, y = blobs(2000, 1000, 12, separation=5)
    model = BiTemperedClassifier(t2=t2, alpha=alpha, tol=0.05).fit(X.astype(np.float32), y)
    assert_allclose(model.predict_proba(X.astype(np.float32)).sum(axis=1), 1, atol=1e-4)
    assert model.score(X, y) > (0.9 if t2 < 2 else 0.01)


X, Y = blobs(60)


def replaced(values, new):
    return [new, *list(values)[1:]]


BAD_CALLS = [
    ({"X": replaced(X, [np.nan] * 5)}, {}, "NaN"),
    ({"X": replaced(X, [None] * 5)}, {}, "NaN"),
    ({"X": replaced(X, [np.inf] * 5)}, {}, "infinity"),
    ({"X": X * 1e200, "y": Y[::-1]}, {"t1": 1, "t2": 1}, "[Ss]cale"),
    ({"X": np.ma.masked_less(X, 0)}, {}, "masked"),
    ({"X": X[:, :2], "y": Y[1:]}, {}, "inconsistent|features"),
    ({"y": replaced(Y, np.nan)}, {}, "missing label"),
    ({"y": replaced(Y, None)}, {}, "missing label"),
    ({"y": replaced(Y.astype(str), np.nan)}, {}, "missing label"),
    ({"y": pd.Series(replaced(Y.astype(str), None), dtype="string")}, {}, "missing label"),
    ({"y": pd.Categorical(replaced(Y, None))}, {}, "missing label"),
    ({"y": replaced(Y, "a")}, {}, "all strings"),
    ({"y": Y + 0.5}, {}, "continuous"),
    ({"sample_weight": replaced(Y, -1)}, {}, "negative"),
    ({"sample_weight": replaced(Y, np.nan)}, {}, "NaN"),
    ({"sample_weight": [1, 2]}, {}, "one value for each row"),
    ({}, {"class_weight": {0: -1}}, "negative"),
    ({}, {"class_weight": {"cat": 2}}, "not among the classes"),
    ({}, {"t1": 2}, "t1"),
    ({}, {"t1": 0.9, "t2": 0.5}, "t1 <= t2"),
    ({}, {"alpha": -1}, "alpha"),
    ({}, {"activation": "gelu"}, "'relu'"),
    ({}, {"hidden_layer_sizes": (0,)}, "hidden_layer_sizes"),
    ({}, {"max_iter": 2.5}, "max_iter"),
    ({}, {"batch_size": 0}, "batch_size"),
]


def assert_refused(model, method, arguments, message):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(**{"X": X, "y": Y} | arguments)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("arguments", "parameters", "message"), BAD_CALLS)
def test_bad_input_changes_nothing(method, arguments, parameters, message):
    model = BiTemperedClassifier().fit(X, Y).set_params(**parameters)
    assert_refused(model, method, arguments, message)


def test_columns_whose_squares_overflow_are_refused():
    assert_refused(BiTemperedClassifier().fit(X, Y), "fit", {"X": X * 1e200}, "Scale")


def test_refusals_about_classes():
    model = BiTemperedClassifier()
    assert_refused(model, "partial_fit", {}, "needs classes")
    assert_refused(model, "partial_fit", {"classes": [0, 1]}, r"new classes \[2\]")
    assert_refused(model.fit(X, Y), "fit", {"X": X[:, :2], "y": 0 * Y}, "1 class")
    assert_refused(model, "fit", {"sample_weight": 0 * Y}, "zero")
    assert_refused(model, "partial_fit", {"classes": [0, 1, 2, 3]}, "differ")
    for y in (Y + 1, Y.astype(str)):
        assert_refused(model, "partial_fit", {"y": y}, "new classes")
        assert_refused(model.set_params(warm_start=True), "fit", {"y": y}, "new classes")


def test_overflow_in_prediction_is_refused():
    model = BiTemperedClassifier(alpha=1e-3).fit(X / 100, Y)
    with pytest.raises(ValueError, match="overflow"):
        model.predict_proba(np.full((1, 5), 1e308))
