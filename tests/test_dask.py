import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from sklearn_bitempered import BiTemperedClassifier, audit_labels

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

from sklearn_bitempered.dask import DaskBiTemperedClassifier  # noqa: E402

X, Y = blobs(600)
Y = flip(Y, 0.2)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"alpha": 2},
        {"l1_ratio": 0.8},
        {"hidden_layer_sizes": 4, "activation": "tanh", "tol": 0.03},
    ],
)
def test_matches_memory_with_empty_and_one_class_chunks(parameters):
    order, chunks = np.argsort(Y), ((100, 0, 1, *[49] * 10, 9),)
    weights = np.random.default_rng(0).integers(3, size=600)
    parameters = parameters | {"class_weight": "balanced", "random_state": 0}
    lazy = da.from_array(X[order], (*chunks, 3)), da.from_array(Y[order], 250)
    ours = DaskBiTemperedClassifier(**parameters).fit(*lazy, da.from_array(weights[order], chunks))
    theirs = BiTemperedClassifier(solver="lbfgs", early_stopping=False, **parameters).fit(
        X, Y, weights
    )
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        result = getattr(pickle.loads(pickle.dumps(ours)), method)(lazy[0])
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), getattr(theirs, method)(X[order]), atol=1e-7)
    assert ours.score(*lazy) == pytest.approx(theirs.score(X, Y))


def test_dataframes_of_unknown_length_with_string_labels():
    table = pd.DataFrame(X, columns=list("abcde")).assign(
        label=np.where(Y, "yes", "no"), row=range(600)
    )
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame.row >= 200], table[200:]
    ours = DaskBiTemperedClassifier().fit(frame[list("abcde")], frame.label)
    theirs = BiTemperedClassifier().fit(table[list("abcde")], table.label)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_array_equal(
        ours.predict(frame[list("abcde")]).compute(), theirs.predict(table[list("abcde")])
    )
    assert ours.score(frame[list("abcde")], table.label) == theirs.score(
        table[list("abcde")], table.label
    )
    with pytest.raises(ValueError, match="in that order"):
        ours.predict(frame[list("edcba")])


def test_sparse_chunks():
    lazy = da.from_array(X, (200, 5)).map_blocks(sparse.csr_matrix)
    ours = DaskBiTemperedClassifier().fit(lazy, Y)
    assert_allclose(
        ours.predict_proba(lazy).compute(),
        BiTemperedClassifier().fit(X, Y).predict_proba(X),
        atol=1e-8,
    )


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [(np.where(X > 3, np.nan, X), Y, "NaN"), (X, 0 * Y, "1 class"), (X, Y[1:], "as many rows")],
)
def test_bad_input_is_named(rows, labels, message):
    model = DaskBiTemperedClassifier()
    with pytest.raises(ValueError, match=message):
        model.fit(da.from_array(rows, 200), da.from_array(labels, 200))
    assert not hasattr(model, "classes_")


def test_grid_search_on_the_dask_backend():
    search = GridSearchCV(BiTemperedClassifier(), {"t2": [1, 2]}, cv=2, n_jobs=2)
    with joblib.parallel_config(backend="sequential"):
        expected = search.fit(X, Y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        assert_allclose(search.fit(X, Y).cv_results_["mean_test_score"], expected)


def test_survives_the_loss_of_a_worker(client, monkeypatch):
    lost = []

    def kill_a_worker_at_the_second_step(line, **_):
        if line.startswith("Iteration 2:"):
            held = client.has_what()
            lost.append(max(held, key=lambda worker: len(held[worker])))
            (nanny,) = (w for w in client.cluster.workers.values() if w.worker_address == lost[0])
            client.sync(nanny.process.process.kill)

    monkeypatch.setattr("builtins.print", kill_a_worker_at_the_second_step)
    ours = DaskBiTemperedClassifier(verbose=1).fit(da.from_array(X, 100), da.from_array(Y, 100))
    assert lost[0] not in client.has_what()
    assert_allclose(ours.coef_, BiTemperedClassifier().fit(X, Y).coef_, atol=1e-8)


@pytest.mark.parametrize("labels", [list("abcde"), ["a", "b", "c", 0, 1], list(range(5))])
def test_columns_in_another_order_are_refused(labels):
    X, y = blobs()
    frame = dd.from_pandas(pd.DataFrame(X, columns=labels), npartitions=2)
    models = [DaskBiTemperedClassifier(max_iter=50).fit(frame, y)]
    if labels == list("abcde"):
        models.append(BiTemperedClassifier().fit(frame, y))
    for model in models:
        with pytest.raises(ValueError, match="order"):
            model.predict(frame[labels[::-1]])


def test_an_audit_asks_for_the_table_in_memory():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"compute\(\)"):
        audit_labels(dd.from_pandas(pd.DataFrame(X), npartitions=2), y)


def test_tags_are_refused_with_the_way_to_fit_them():
    with pytest.raises(ValueError, match="GridSearchCV"):
        DaskBiTemperedClassifier().fit(da.eye(4), da.ones((4, 2)))


@pytest.mark.parametrize("kept", [[1, 2], [1]])
def test_a_class_of_no_weight_stays_as_in_memory(kept):
    X, y = blobs()
    X, y = X[np.argsort(y)], np.sort(y)
    weights = 1.0 * np.isin(y, kept)
    model = DaskBiTemperedClassifier().fit(*(da.from_array(a, 50) for a in (X, y, weights)))
    assert model.classes_.tolist() == [0, 1, 2]
    expected = BiTemperedClassifier().fit(X, y, weights).predict_proba(X)
    assert_allclose(model.predict_proba(X).compute(), expected, atol=1e-4)


def test_assigned_coefficients_reach_the_predictions():
    X, y = blobs()
    model = DaskBiTemperedClassifier().fit(X, y)
    model.coef_, model.intercept_ = np.eye(3, 5), 0
    assert_allclose(model.decision_function(X).compute(), X[:, :3])
