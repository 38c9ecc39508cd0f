import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    LabelAuditDisplay,
    TemperatureSearchDisplay,
    audit_labels,
)

matplotlib.use("agg")
X, Y = blobs()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_audit_display(monkeypatch):
    names = np.array(["$1_$", "b", "c"])[flip(Y, 0.2)]
    audit = audit_labels(X, names, estimator=LogisticRegression(), random_state=0)
    display = LabelAuditDisplay.from_audit(audit)
    display.figure_.canvas.draw()
    matrix, histogram = display.axes_
    assert_allclose(matrix.images[0].get_array(), audit.transition_matrix)
    assert [label.get_text() for label in matrix.get_xticklabels()] == ["$1_$", "b", "c"]
    assert sum(bar.get_height() for bar in histogram.containers[1]) == audit.is_suspect.sum()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        LabelAuditDisplay.from_audit(audit)


def test_audit_display_with_nothing_to_show():
    with pytest.warns(UserWarning, match="overlap"):
        audit = audit_labels(0 * X, Y, estimator=LogisticRegression())
    assert "overlap" in LabelAuditDisplay.from_audit(audit).axes_[1].get_title()


def test_search_display_from_our_search():
    search = BiTemperedClassifierCV(temperatures=[(1, 1), (0.5, 2)], alphas=[1, 100])
    with pytest.raises(ValueError, match="fit it first"):
        TemperatureSearchDisplay.from_estimator(search)
    display = TemperatureSearchDisplay.from_estimator(make_pipeline(search).fit(X, Y))
    best = search.cv_results_["mean_test_score"].reshape(2, 2).max(axis=1)
    assert_array_equal(display.scores, [[np.nan, best[1]], [best[0], np.nan]])
    spread = search.cv_results_["std_test_score"][search.cv_results_["mean_test_score"].argmax()]
    assert any(f"± {spread:.3f}" in text.get_text() for text in display.ax_.texts)
    assert np.ptp(display.ax_.images[0].get_clim()) > 3 * spread > np.ptp(best)


def test_search_display_from_a_grid_over_one_temperature():
    grid = {"bitemperedclassifier__t2": [2, 1]}
    search = GridSearchCV(make_pipeline(BiTemperedClassifier(t1=0.7)), grid).fit(X, Y)
    ax = plt.subplots()[1]
    display = TemperatureSearchDisplay.from_estimator(search, ax=ax)
    assert (display.ax_, display.t1.tolist(), display.t2.tolist()) == (ax, [0.7], [1, 2])
    assert_array_equal(display.scores[0], search.cv_results_["mean_test_score"][::-1])


@pytest.mark.parametrize("seed", range(4))
def test_search_display_marks_the_choice_and_its_gain(seed):
    X, y = blobs(200, 2, separation=0.6, seed=seed)
    search = BiTemperedClassifierCV(random_state=0).fit(X, flip(y, 0.2))
    display = TemperatureSearchDisplay.from_estimator(search)
    assert f"t1 = {search.t1_:g}, t2 = {search.t2_:g}" in display.ax_.get_title()
    (outline,) = display.ax_.patches
    column, row = outline.get_xy()[:4].mean(axis=0).astype(int)
    assert (display.t1[row], display.t2[column]) == (search.t1_, search.t2_)
    assert display.gain[0] == pytest.approx(display.scores[row, column] - display.scores[-1, 0])


def test_search_display_pairs_the_gain_by_fold():
    X, y = blobs(200, 2, separation=0.6)
    grid = {"t1": [1, 0.5, 0]}
    search = GridSearchCV(
        BiTemperedClassifier(t2=1), grid, scoring="neg_log_loss", refit=lambda _: 2
    )
    search.fit(X, flip(y, 0.2))
    scores = np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(5)])
    gains = scores[:, 2] - scores[:, 0]
    title = TemperatureSearchDisplay.from_estimator(search).ax_.get_title()
    assert "t1 = 0, t2 = 1" in title
    assert f"{gains.mean():+.4f}, standard error {sem(gains):.4f}" in title
    search.set_params(param_grid={"t1": [0.9, 0.5, 0]}).fit(X, y)
    assert TemperatureSearchDisplay.from_estimator(search).gain is None
