import warnings

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from sklearn_bitempered import BiTemperedClassifier

callback = pytest.importorskip("sklearn.callback")

X, Y = blobs(300, separation=0.8)
Y = flip(Y, 0.1)


class Recorder:
    """Notes each hook, and stops the fit after `n_steps`."""

    def __init__(self, n_steps=np.inf):
        self.n_steps, self.events, self.proba = n_steps, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        self.proba.append(fitted_estimator.predict_proba(X))
        return len(self.proba) >= self.n_steps


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hidden", [(), (8,)])
@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "adam"])
def test_a_monitor_scores_every_step_and_changes_nothing(hidden, solver):
    table, weights = pd.DataFrame(X).add_prefix("x"), 1.0 + Y
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, solver=solver, random_state=0)
    expected = clone(model).fit(table, Y, weights).predict_proba(table)
    monitor = callback.ScoringMonitor(scoring="accuracy")
    model.set_callbacks(monitor).fit(table, Y, weights)
    assert_allclose(model.predict_proba(table), expected)
    whole, *steps = monitor.get_logs().data
    assert len(steps) == model.n_iter_
    assert whole["accuracy"] == steps[-1]["accuracy"] == model.score(table, Y, weights)


WIDE = np.random.default_rng(0).normal(size=(300, 1200))
EMPTY = sparse.hstack([sparse.csr_array((300, 2000)), sparse.csr_array(X)], "csr")


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.UnpredictedClassWarning")
@pytest.mark.parametrize("rows", [X, WIDE, EMPTY], ids=["plain", "span", "empty columns"])
@pytest.mark.parametrize("weights", [None, Y > 0], ids=["all classes", "weightless class"])
@pytest.mark.parametrize("hidden", [(), (8,)])
def test_a_callback_stops_the_fit_at_the_model_that_it_saw(rows, weights, hidden):
    recorder = Recorder(n_steps=2)
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, tol=1e-9, random_state=0)
    model.set_callbacks(recorder).fit(rows, Y, weights)
    steps = ["begin iteration", "end iteration"] * 2
    assert recorder.events == ["setup", "begin fit", *steps, "end fit", "teardown"]
    assert model.n_iter_ == 2
    assert_allclose(recorder.proba[1], model.predict_proba(rows))


def test_partial_fit_is_one_task():
    recorder = Recorder()
    model = BiTemperedClassifier().set_callbacks(recorder).partial_fit(X, Y, classes=range(3))
    assert recorder.events == ["setup", "begin partial_fit", "end partial_fit", "teardown"]
    assert_allclose(recorder.proba[0], model.predict_proba(X))


def test_a_refused_fit_ends_its_callbacks_and_leaves_the_model_whole():
    recorder = Recorder()
    model = BiTemperedClassifier().fit(X, Y).set_callbacks(recorder)
    before = dict(vars(model))
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X[:, :2], 0 * Y)
    assert recorder.events[-1] == "teardown"
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


def test_a_grid_search_hands_its_callbacks_down():
    recorder = Recorder()
    recorder.max_propagation_depth = None
    recorder.on_fit_task_end = lambda estimator, context: None
    search = GridSearchCV(BiTemperedClassifier(max_iter=50), {"t1": [0.5, 1]}, cv=2)
    search.set_callbacks(recorder).fit(X, Y)
    assert recorder.events.count("begin fit") >= 5
    assert "begin iteration" in recorder.events


def test_a_warning_names_the_users_line():
    with warnings.catch_warnings(
        record=True, action="always", category=ConvergenceWarning
    ) as caught:
        BiTemperedClassifier(max_iter=1, tol=1e-9).fit(X, Y)
    assert [each.filename for each in caught] == [__file__]
