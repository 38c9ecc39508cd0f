"""Each thing that the answers teach, on the kind of data that needs it."""

import numpy as np
import pytest
from datasets import answered, blobs, flip, scored_rows
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_probabilities,
)

QUICK = {"estimator": LogisticRegression(), "random_state": 0}


def rechecked(X, labels, truth, *sheet_sizes):
    return answered(audit_labels(X, labels, **QUICK), truth, *sheet_sizes)


def ranking_of_the_rest(audit, truth):
    rest = ~audit.is_verified
    return average_precision_score((audit.given_label != truth)[rest], audit.error_proba[rest])


def test_which_class_a_wrong_label_stands_for():
    X, truth = blobs(1500, 5, separation=0.8)
    labels = (truth + (np.random.default_rng(1).random(1500) < 0.3)) % 5
    audit = rechecked(X, labels, truth, 100, 100, 100)
    rivals = np.where(np.eye(5)[labels], 0, audit.true_proba).argmax(axis=1)
    assert np.mean((rivals == truth)[~audit.is_verified & (labels != truth)]) > 0.9


def test_that_each_label_is_wrong_in_a_region_of_its_own():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    truth = X[:, 0] > 0
    labels = truth ^ np.where(truth, X[:, 1] > 0.8, X[:, 1] < -0.8)
    assert ranking_of_the_rest(rechecked(X, labels, truth, 60, 60, 60), truth) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_that_one_of_many_columns_matters_much(seed):
    """It takes a wider prior on the columns than the first, which would reach about 0.6."""
    X = np.random.default_rng(seed).normal(size=(2000, 30))
    truth = X[:, 0] > 0
    first = audit_labels(X, truth & (X[:, 1] <= 0.5), **QUICK | {"random_state": seed})
    learnt = ranking_of_the_rest(answered(first, truth, 50, 50, 50), truth)
    assert learnt > max(0.7, ranking_of_the_rest(first, truth) + 0.2)


def test_that_a_model_is_far_better_than_the_audits_own():
    X, truth = blobs(1500, 6, separation=0.5)
    assert rechecked(X, flip(truth, 0.5), truth, 300).estimate_accuracy(truth)[0] > 0.85


def test_that_one_voter_is_far_better_than_the_others():
    X, truth = blobs(900, separation=0.3)
    seen = flip(truth, 0.5)
    votes = np.column_stack([*(flip(seen, 0.1, s) for s in (1, 2, 3)), flip(truth, 0.05, 4)])
    audit = audit_annotations(X, votes, **QUICK).update(np.r_[truth[:15], [None] * 885])
    assert ((audit.true_proba - np.eye(3)[truth]) ** 2).sum(axis=1).mean() < 0.15


def test_a_verified_row_counts_double_in_training():
    class Recording(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            self.weights_ = sample_weight
            return super().fit(X, y, sample_weight)

    X, truth = blobs()
    verified = np.r_[truth[:10], [None] * 290]
    model = NoiseCalibratedClassifier(Recording()).fit(X, flip(truth, 0.1), verified=verified)
    weights = model.estimators_[0].weights_
    np.testing.assert_allclose(weights[:10], 2 * weights[10:].mean())


def test_that_the_rows_which_look_most_right_are_often_wrong():
    proba, labels, truth = scored_rows(3000, 2, 0.1)
    support = proba[np.arange(3000), labels]
    is_hidden = (support > np.quantile(support, 0.6)) & (np.arange(3000) % 5 < 2)
    audit = audit_probabilities(proba, labels, random_state=0)
    truth = np.where(is_hidden, 1 - labels, truth)
    assert ranking_of_the_rest(answered(audit, truth, 100, 100, 100), truth) > 0.4
