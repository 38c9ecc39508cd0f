"""The meta-estimators route metadata, and cut precomputed distances, as GridSearchCV does."""

import joblib
import numpy as np
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose
from sklearn import config_context, get_config
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer, pairwise_distances
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import BiTemperedClassifierCV, NoiseCalibratedClassifier

X, Y = blobs(120, separation=1)
GROUPS, WEIGHTS = np.arange(120) // 6, np.linspace(0.2, 4, 120)


def search(**parameters):
    return BiTemperedClassifierCV(temperatures=[(0.5, 2)], alphas=[3], random_state=0, **parameters)


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("cv", [3, GroupKFold(3), KFold(3)])
@pytest.mark.filterwarnings("ignore::UserWarning:sklearn.model_selection")
def test_groups_pass_through_a_pipeline(cv):
    expected = search(cv=cv).fit(StandardScaler().fit_transform(X), Y, groups=GROUPS).best_score_
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), search(cv=cv)).fit(X, Y, groups=GROUPS)
    assert pipeline[-1].best_score_ == expected


def test_groups_reach_an_inner_search(routing):
    inner = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(2))
    model = NoiseCalibratedClassifier(inner, cv=GroupKFold(3)).fit(X, Y, groups=GROUPS)
    expected = inner.fit(X, Y, groups=GROUPS).cv_results_["mean_test_score"]
    assert_allclose(model.estimators_[0].cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize("wish", [None, True, False, "other"])
def test_weights_reach_an_estimator_unless_it_declines(routing, wish):
    inner = LogisticRegression().set_fit_request(sample_weight=wish)
    extra = {"other": WEIGHTS[::-1]} if wish == "other" else {}
    model = NoiseCalibratedClassifier(inner).fit(X, Y, WEIGHTS, **extra)
    used = None if wish is False else extra.get("other", WEIGHTS)
    assert_allclose(model.estimators_[0].coef_, LogisticRegression().fit(X, Y, used).coef_)


def test_a_pipeline_may_decline_weights(routing):
    steps = (
        s.set_fit_request(sample_weight=False) for s in (StandardScaler(), LogisticRegression())
    )
    inner = make_pipeline(*steps)
    model = NoiseCalibratedClassifier(inner).fit(X, Y, WEIGHTS)
    assert_allclose(model.estimators_[0][-1].coef_, inner.fit(X, Y)[-1].coef_)


@pytest.mark.parametrize("wish", [None, True, False])
def test_weights_reach_a_scorer_unless_it_declines(routing, wish):
    def has_weights(y, predicted, sample_weight=None):
        return float(sample_weight is not None)

    scorer = make_scorer(has_weights).set_score_request(sample_weight=wish)
    assert search(scoring=scorer).fit(X, Y, WEIGHTS).best_score_ == (wish is not False)


@pytest.mark.parametrize("is_routing", [False, True])
def test_metadata_that_nothing_asks_for_is_refused(is_routing):
    with (
        config_context(enable_metadata_routing=is_routing),
        pytest.raises(TypeError, match="grups"),
    ):
        search(scoring=make_scorer(accuracy_score)).fit(X, Y, grups=GROUPS)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_keep_the_configuration(backend):
    model = search(scoring=lambda *_: get_config()["working_memory"], n_jobs=2)
    with config_context(working_memory=11), joblib.parallel_config(backend):
        assert model.fit(X, Y).best_score_ == 11


def test_precomputed_distances_equal_computed_ones():
    noisy, distances = flip(Y, 0.1), pairwise_distances(X)
    plain = NoiseCalibratedClassifier(KNeighborsClassifier(9), random_state=0).fit(X, noisy)
    model = NoiseCalibratedClassifier(KNeighborsClassifier(9, metric="precomputed"), random_state=0)
    assert_allclose(model.fit(distances, noisy).predict_proba(distances), plain.predict_proba(X))
    with pytest.raises(ValueError, match="square"):
        model.fit(X, noisy)
