"""The audit takes any classifier, and says what is wrong with anything else."""

from unittest import mock

import numpy as np
import pytest
from datasets import blobs, customers, flip, swap
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import (
    BiTemperedClassifier,
    NoiseCalibratedClassifier,
    TableEncoder,
    audit_labels,
)
from sklearn_bitempered._audit.ensemble import pipeline

X, Y = blobs(separation=3)
LABELS = np.r_[["dog"], np.array(["cat", "eel", "fox"])[flip(Y, 0.1)][1:]]


class FromZero(LogisticRegression):
    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(set(y)))):
            raise ValueError("Invalid classes")
        return super().fit(X, y)


class Logits(LogisticRegression):
    def predict_proba(self, X):
        return self.decision_function(X)


def fitted(estimator):
    return NoiseCalibratedClassifier(estimator, random_state=0).fit(X, LABELS)


def test_an_estimator_that_takes_only_labels_from_zero():
    model, expected = fitted(FromZero()), fitted(LogisticRegression())
    assert_allclose(model.audit_.error_proba, expected.audit_.error_proba)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_class_weights_keep_the_users_labels():
    weighted = LogisticRegression(class_weight={"cat": 9})
    assert_allclose(fitted(weighted).estimators_[0].coef_, weighted.fit(X, LABELS).coef_)
    with pytest.raises(ValueError, match="class"):
        fitted(LogisticRegression(class_weight={0: 9}))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Logits(), "must give probabilities.*logits"),
        (LinearRegression(), "predict_proba"),
        (GaussianMixture(3), "classes_"),
        ("forest", "lacks fit and get_params"),
        (LogisticRegression, "brackets"),
    ],
)
def test_what_is_no_classifier_is_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(X, Y, estimator=estimator)


def test_answers_that_empty_a_class_leave_the_others_their_columns():
    right = np.array(["cat", "eel", "fox"], object)[Y]
    given, verified = right.copy(), np.full(len(Y), None)
    given[:4], verified[:4] = "dog", right[:4]
    model = NoiseCalibratedClassifier(FromZero(), random_state=0).fit(X, given, verified=verified)
    assert model.score(X, right) > 0.98


class Recorder(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.weights_ = sample_weight
        return super().fit(X, y, sample_weight)


VERIFIED = np.where(np.arange(len(Y)) < 30, Y, np.nan)


def test_verified_rows_weigh_more_in_a_users_estimator():
    model = NoiseCalibratedClassifier(Recorder(), random_state=0)
    assert model.fit(X, Y).estimators_[0].weights_ is None
    weights = model.fit(X, Y, np.full(len(Y), 3), verified=VERIFIED).estimators_[0].weights_
    assert_allclose(weights[:30], 2 * weights[-1])
    assert weights.mean() == pytest.approx(3)


@pytest.mark.parametrize("is_routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [5]}, cv=2),
        make_pipeline(StandardScaler(), LogisticRegression()),
        None,
    ],
)
def test_our_own_weights_never_cause_an_error(estimator, is_routing):
    model = NoiseCalibratedClassifier(estimator, cv=2, random_state=0)
    with config_context(enable_metadata_routing=is_routing):
        assert model.fit(X, flip(Y, 0.1), verified=VERIFIED).score(X, Y) > 0.95


def test_a_fault_in_a_weighted_fit_is_raised():
    class Fragile(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            if sample_weight is not None:
                raise MemoryError
            return super().fit(X, y)

    with pytest.raises(MemoryError):
        NoiseCalibratedClassifier(Fragile()).fit(X, Y, verified=VERIFIED)


def test_at_most_five_fits_of_ours_run_beside_a_users_estimator(monkeypatch):
    table, truth = customers(1500)
    is_wrong = (table.branch == "east") & (np.random.default_rng(1).random(1500) < 0.4)
    fits = []
    for kind in BiTemperedClassifier, ExtraTreesClassifier:
        monkeypatch.setattr(
            kind, "fit", lambda *a, fit=kind.fit, **k: fits.append(1) or fit(*a, **k)
        )
    model = NoiseCalibratedClassifier(make_pipeline(TableEncoder(), Recorder()), cv=10)
    weights = model.fit(table, swap(truth, is_wrong)).estimators_[0][-1].weights_
    assert len(fits) == 5
    assert weights[table.branch == "east"].max() < 0.1 * weights[table.branch != "east"].min()


@pytest.mark.parametrize("n_folds", [2, 3, 8])
def test_every_default_member_scores_every_row(n_folds):
    X, y = blobs(240)
    with mock.patch.object(pipeline, "fit_noise", wraps=pipeline.fit_noise) as spy:
        audit_labels(X, flip(y, 0.1), cv=n_folds, random_state=0)
    fits = spy.call_args.args[-1]
    assert len(fits) == 3
    for fit in fits:
        assert_allclose(fit.proba.sum(axis=1), 1, atol=1e-5)
