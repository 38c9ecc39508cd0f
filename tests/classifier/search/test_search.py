import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
    audit_labels,
)
from sklearn_bitempered._classifier import fit
from sklearn_bitempered._utils.data.dataset import check_dataset
from sklearn_bitempered._utils.data.folds import make_folds
from sklearn_bitempered.exceptions import UnpredictedClassWarning, UnweightedScoreWarning

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_bitempered.exceptions.UnpredictedClassWarning"
)


def small_search(**parameters):
    grid = {"temperatures": [(1, 1), (0.5, 1.5)], "alphas": [0.5, 30], "cv": 3, "random_state": 0}
    return BiTemperedClassifierCV(**grid | parameters)


@pytest.fixture(params=[(), (8,)], ids=["linear", "mlp"])
def search(request):
    return small_search(hidden_layer_sizes=request.param)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_agrees_with_grid_search(scoring):
    X, y = blobs(separation=0.7)
    shared = {"cv": KFold(3), "scoring": scoring}
    ours = small_search(tol=1e-8, **shared).fit(X, y)
    grid = [{key: [value] for key, value in p.items()} for p in ours.cv_results_["params"]]
    theirs = GridSearchCV(BiTemperedClassifier(tol=1e-8), grid, **shared).fit(X, y)
    for column, values in pd.DataFrame(ours.cv_results_).drop(columns="params").items():
        assert_allclose(values, np.array(theirs.cv_results_[column], float), atol=1e-6)
    assert {"t1": ours.t1_, "t2": ours.t2_, "alpha": ours.alpha_} == theirs.best_params_
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert_allclose(ours.coef_, theirs.best_estimator_.coef_)


def test_tuning_beats_the_defaults(noisy_digits):
    X, _, truth, X_test, y_test = noisy_digits
    gains = []
    for seed in range(4):  # on one draw of the noise, the two may tie
        noisy = flip(truth, 0.3, seed)
        search = BiTemperedClassifierCV(cv=3, random_state=0).fit(X, noisy)
        assert {"t1": 1, "t2": 1, "alpha": 1} in search.cv_results_["params"]
        assert search.t1_ < 1
        default = BiTemperedClassifier().fit(X, noisy)
        gains.append(search.score(X_test, y_test) - default.score(X_test, y_test))
    assert np.mean(gains) > 0


def test_one_way_noise_is_left_to_the_noise_calibrated_classifier():
    X, y = blobs(4000, 2, separation=0.8)
    noisy = np.maximum(y, np.random.default_rng(1).random(len(y)) < 0.35)
    search = small_search().fit(X, noisy)
    assert search.predict_proba(X)[:, 1].mean() == pytest.approx(noisy.mean(), rel=0.05)
    rebuilt = BiTemperedClassifier(**search.best_params_).fit(X, noisy)
    assert_allclose(rebuilt.predict_proba(X), search.predict_proba(X))
    corrected = NoiseCalibratedClassifier(rebuilt, random_state=0).fit(X, noisy)
    assert corrected.score(X, y) > search.score(X, y) + 0.02


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_joblibs_backends_change_nothing(backend, n_jobs):
    X, y = blobs()

    def results():
        audit = audit_labels(X, flip(y, 0.1), n_jobs=n_jobs, random_state=0)
        return small_search(n_jobs=n_jobs).fit(X, y).predict_proba(X), audit.true_proba

    with parallel_config(backend="sequential"):
        expected = results()
    with parallel_config(backend=backend):
        assert_allclose(results(), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_overlap_beside_a_rare_class_is_not_taken_for_a_drift(seed):
    """The risk levels off, as where some causes are not among the columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3500, 6))
    y = rng.random(3500) < 0.9 / (1 + np.exp(2.2 - 1.4 * X[:, 0]))
    search = BiTemperedClassifierCV(temperatures=[(1, 1)], random_state=0).fit(X, y)
    assert search.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize(("size", "expected"), [("auto", 6), (1, 1), (4, 4), (99, 12)])
def test_mlp_averages_the_best_networks(size, expected):
    X, y = blobs()
    search = small_search().fit(X, y).set_params(hidden_layer_sizes=(8,), ensemble_size=size)
    first = search.fit(X, y).estimators_[0]
    assert len(search.estimators_) == expected
    assert (first.t1_, first.t2_, first.alpha) == (search.t1_, search.t2_, search.alpha_)
    mean = np.mean([model.predict_proba(X) for model in search.estimators_], axis=0)
    assert_allclose(search.predict_proba(X), mean)
    assert_allclose(search.predict_log_proba(X), np.log(mean), atol=1e-12)
    assert not any(hasattr(search, name) for name in ("coef_", "decision_function"))


@pytest.mark.filterwarnings("error")
def test_in_a_pipeline_with_names_strings_and_roc_auc(search):
    X, y = blobs(n_classes=2)
    X, y = pd.DataFrame(X, columns=list("abcde")), np.array(["no", "yes"])[flip(y, 0.1)]
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, search.set_params(scoring="roc_auc")).fit(X, y)
    proba = pickle.loads(pickle.dumps(pipeline)).predict_proba(X)
    assert search.best_score_ == pytest.approx(roc_auc_score(y, proba[:, 1]), abs=0.05)
    assert set(pipeline.predict(X)) == {"no", "yes"}


def test_workers_and_sparse_input_change_nothing(search, capsys):
    X, y = blobs()
    expected = search.fit(X, y).predict_proba(X)
    assert capsys.readouterr().out == ""
    assert_allclose(search.set_params(n_jobs=2, verbose=1).fit(X, y).predict_proba(X), expected)
    assert "t1=0.5, t2=1.5" in capsys.readouterr().out
    assert search.set_params(n_jobs=None).fit(sparse.csc_array(X), y).score(X, y) > 0.9


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_whole_and_weights_reach_the_scorer(search, cv):
    X, y = blobs(120)
    groups, seen = np.arange(120) // 10, []

    def scorer(model, X_test, y_test, sample_weight):
        seen.append(np.bincount(sample_weight.astype(int)))
        return model.score(X_test, y_test, sample_weight)

    search.set_params(cv=cv, scoring=scorer).fit(X, y, sample_weight=groups, groups=groups)
    assert len(seen) == 12
    assert all(counts[0] == 0 and set(counts) == {0, 10} for counts in seen)


@pytest.mark.parametrize("cv", [5, KFold(3), ShuffleSplit(2, random_state=0)])
def test_folds_that_lack_a_class(search, cv):
    X, y = blobs(90, 2, separation=3)
    X, y = np.vstack([[[20] * 5], X]), np.r_[-1, y]
    search.set_params(cv=cv).fit(X, y)
    assert_array_equal(search.classes_, [-1, 0, 1])
    assert np.mean(search.predict_proba(X)[1:].argmax(axis=1) == y[1:] + 1) > 0.95
    assert search.best_score_ > 0.9


def test_a_failed_candidate_warns_and_the_search_goes_on(search, monkeypatch):
    make_problem = fit.make_problem

    def fail_at_30(settings, *arguments):
        if settings.alpha == 30:
            raise ValueError("Training diverged")
        return make_problem(settings, *arguments)

    monkeypatch.setattr(fit, "make_problem", fail_at_30)
    with pytest.warns(FitFailedWarning, match="6 of 12 fits failed.*diverged"):
        search.fit(*blobs())
    assert search.alpha_ == 0.5
    with pytest.raises(ValueError, match="No candidate could be scored"):
        search.set_params(alphas=[30]).fit(*blobs(n_features=2))
    assert search.n_features_in_ == 5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"temperatures": (0.5, 2)}, "pairs"),
        ({"temperatures": [(2, 2)]}, "t1"),
        ({"alphas": []}, "alphas"),
        ({"ensemble_size": 0}, "ensemble_size"),
        ({"cv": 1}, "cv"),
        ({"class_weight": "auto"}, "NoiseCalibratedClassifier"),
        ({"activation": "gelu"}, "activation"),
        ({"scoring": ["accuracy", "f1"]}, "one scorer"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        small_search(**parameters).fit(*blobs())


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc"])
def test_a_proper_score_breaks_ties(scoring):
    X, y = blobs(200, 2, separation=5)
    search = BiTemperedClassifierCV(scoring=scoring, random_state=0).fit(X, y)
    assert search.predict_proba(X).max(axis=1).mean() > 0.97
    chosen = search.cv_results_["params"].index(search.best_params_)
    assert search.best_score_ == search.cv_results_["mean_test_score"][chosen]


def test_a_rare_class_does_not_leave_the_choice_to_chance():
    losses = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        y = rng.random(6000) < 0.04
        X = rng.normal(size=(6000, 5)) + 0.7 * y[:, None]
        models = BiTemperedClassifierCV(random_state=0), BiTemperedClassifier()
        fits = [model.fit(X[:1000], y[:1000]) for model in models]
        losses.append([log_loss(y[1000:], fit.predict_proba(X[1000:])) for fit in fits])
    searched, plain = np.mean(losses, axis=0)
    assert searched < 1.02 * plain


def test_log_loss_where_folds_lack_classes():
    X, y = blobs()
    y[:4] = 3, 3, 4, 4
    search = BiTemperedClassifierCV(alphas=[1], temperatures=[(1, 1)], scoring="neg_log_loss")
    order = np.r_[0, 2, 4:152, 1, 152:300, 3]
    splits = [(np.delete(order, slice(1, 60)), order[1:60])]
    search.set_params(cv=splits, tol=1e-8).fit(X, y)
    ((training, test),) = splits
    proba = (
        BiTemperedClassifier(t1=1, t2=1, alpha=1, tol=1e-8)
        .fit(X[training], y[training])
        .predict_proba(X[test])
    )
    assert search.best_score_ == pytest.approx(-log_loss(y[test], proba, labels=range(5)))


@pytest.mark.parametrize(
    "scoring", [lambda model, X, y: model.score(X, y), make_scorer(lambda y, p: np.mean(y == p))]
)
def test_a_scorer_without_weights_warns_once(scoring):
    X, y = blobs()
    with pytest.warns(UnweightedScoreWarning) as caught:
        assert small_search(scoring=scoring).fit(X, y, y + 1).best_score_ > 0.9
    assert len(caught) == 1


def test_a_search_gives_the_warnings_of_a_fit_once(search):
    X, y = blobs(600, 2)
    with pytest.warns(UserWarning) as caught:
        search.set_params(max_iter=2).fit(np.vstack([X, X[:3]]), np.r_[y, 7, 7, 7])
    assert [w.category for w in caught].count(ConvergenceWarning) == 1
    with pytest.warns(UnpredictedClassWarning) as caught:
        search.set_params(max_iter="auto").fit(np.vstack([X, X[:3]]), np.r_[y, 7, 7, 7])
    assert len(caught) == 1


@pytest.mark.parametrize("seed", range(3))
def test_grouped_folds_are_stratified(seed):
    groups = np.arange(500) // 10
    data = check_dataset(np.zeros((500, 1)), groups < 5, None)
    assert [data.codes[test].sum() for _, test in make_folds(5, data, groups, {}, seed)] == [10] * 5
