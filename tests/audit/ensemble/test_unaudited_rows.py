"""Rows that are trained on but never in doubt: of a trusted class, or tested by no fold."""

import numpy as np
import pytest
from datasets import answered, blobs, flip
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit, cross_val_predict

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels, audit_probabilities
from sklearn_bitempered.exceptions import NoVerdictWarning

X, CODES = blobs(1200, 2, separation=1.2)
TRUTH = np.array(["healthy", "ill"])[CODES]
GIVEN = np.where(np.random.default_rng(1).random(1200) < 0.3, "healthy", TRUTH)
IS_ILL, TRUSTED = GIVEN == "ill", {"trusted_classes": ["ill"], "random_state": 0}


@pytest.fixture(params=["labels", "probabilities", "batch"])
def audit(request):
    if request.param == "labels":
        return audit_labels(X, GIVEN, **TRUSTED)
    if request.param == "probabilities":
        proba = cross_val_predict(LogisticRegression(), X, GIVEN, method="predict_proba")
        return audit_probabilities(proba, GIVEN, **TRUSTED)
    model = NoiseCalibratedClassifier(LogisticRegression(), **TRUSTED)
    earlier = X[:600] + np.random.default_rng(2).normal(0, 0.1, (600, 5))
    return model.fit(earlier, GIVEN[:600]).audit(X, GIVEN)


def test_a_trusted_label_is_never_in_doubt(audit):
    later = answered(audit, TRUTH, 150)
    for each in audit, later:
        assert not each.error_proba[IS_ILL].any()
        assert set(each.likely_label[IS_ILL]) == {"ill"}
        assert set(each.to_recheck(2000).given_label) == {"healthy"}
        assert each.transition_matrix[0, 1] < 1e-9
        assert roc_auc_score((GIVEN != TRUTH)[~IS_ILL], each.error_proba[~IS_ILL]) > 0.9
    assert later.noise_interval[0] < np.mean(GIVEN != TRUTH) < later.noise_interval[1]


def test_an_answer_overrules_trust(audit):
    row = IS_ILL.argmax()
    later = audit.update(np.where(np.arange(1200) == row, "healthy", None))
    assert (later.error_proba[row], later.likely_label[row]) == (1, "healthy")


def test_a_class_that_does_not_exist_cannot_be_trusted():
    with pytest.raises(ValueError, match=r"trusted_classes.*sick"):
        audit_labels(X, GIVEN, trusted_classes=["sick"])


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(2, test_size=0.3, random_state=0)])
def test_rows_that_no_fold_tests_are_not_audited(estimator, cv):
    labels = flip(CODES, 0.2)
    model = NoiseCalibratedClassifier(estimator, cv=cv, random_state=0).fit(X, labels)
    audit, tested = model.audit_, np.unique([test for _, test in cv.split(X)])
    assert_array_equal(np.flatnonzero(~np.isnan(audit.error_proba)), tested)
    assert_array_equal(np.sort(audit.to_recheck(2000).position), tested)
    assert audit.apparent_noise_rate == pytest.approx(np.mean((labels != CODES)[tested]), abs=0.05)
    assert_array_equal(np.delete(audit.likely_label, tested), np.delete(labels, tested))


def test_rows_that_no_fold_tests_are_trained_on():
    model = NoiseCalibratedClassifier(LogisticRegression(), cv=TimeSeriesSplit(3)).fit(X, CODES)
    assert_array_equal(model.estimators_[0].coef_, LogisticRegression().fit(X, CODES).coef_)


def test_a_class_that_comes_late_is_not_suspected_by_models_that_never_saw_it():
    X, truth = blobs(1200, separation=2.5)
    rows = np.flatnonzero((truth < 2) | (np.arange(1200) >= 900))
    audit = audit_labels(X[rows], truth[rows], cv=TimeSeriesSplit(2), random_state=0)
    assert np.isnan(audit.error_proba[truth[rows] == 2]).all()
    assert audit.apparent_noise_rate < 0.02


def test_a_stray_class_is_audited_although_its_fold_never_saw_it():
    labels = np.where(np.arange(1200) == 7, "ill?", TRUTH)
    assert (
        audit_labels(X, labels, estimator=LogisticRegression(), random_state=0).error_proba[7] > 0
    )


def test_folds_that_each_hold_out_a_whole_class_give_no_verdict():
    with pytest.warns(NoVerdictWarning):
        audit = audit_labels(X, TRUTH, groups=CODES, cv=2, estimator=LogisticRegression())
    assert not audit.is_suspect.any()


@pytest.mark.parametrize(("n_classes", "trusted"), [(2, [1]), (3, [1]), (3, [1, 2])])
@pytest.mark.parametrize("found", [0.2, 1])
def test_a_trusted_class_of_which_most_cases_were_missed(n_classes, trusted, found):
    rng = np.random.default_rng(0)
    truth = rng.integers(n_classes, size=3000)
    X = rng.normal(size=(3000, 4)) + 3.5 * np.eye(4)[truth]
    y = np.where(np.isin(truth, trusted) & (rng.random(3000) > found), 0, truth)
    model = NoiseCalibratedClassifier(trusted_classes=trusted, random_state=0)
    assert model.fit(X[:1500], y[:1500]).score(X[1500:], truth[1500:]) > 0.9
    for audit, rows in (
        (model.audit_, np.s_[:1500]),
        (model.audit(X[1500:], y[1500:]), np.s_[1500:]),
    ):
        assert np.mean(audit.likely_label == truth[rows]) > 0.9
        expected = np.mean((y != truth)[rows])
        assert audit.apparent_noise_rate == pytest.approx(expected, rel=0.35, abs=0.01)
