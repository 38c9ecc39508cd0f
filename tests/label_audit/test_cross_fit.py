"""The audit takes any classifier, and says what is wrong with anything else."""

import numpy as np
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels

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
