"""Each rule of the noise model, on the kind of data that needs it."""

import numpy as np
import pytest
from datasets import blobs, draw, flip, observe, scored_rows
from scipy.special import expit, softmax
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_probabilities,
)
from sklearn_bitempered._audit.noise import fit
from sklearn_bitempered._audit.noise.annotators import Voters
from sklearn_bitempered._audit.noise.observations import Observations
from sklearn_bitempered._audit.votes import Votes

QUICK = {"estimator": LogisticRegression(), "random_state": 0}


def brier_score(audit, truth):
    errors = audit.true_proba - np.eye(len(audit.classes))[truth]
    return (errors[~np.isnan(audit.error_proba)] ** 2).sum(axis=1).mean()


def one_way_noise(n_rows):
    """Return a line's probabilities, those of a model that learnt the noise too, and the labels."""
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(n_rows, 2))
    of_labels = softmax(3 * scores, axis=1) @ [[0.7, 0.3], [0, 1]]
    return softmax(scores, axis=1), of_labels, draw(of_labels, rng)


def test_two_classes_that_look_alike_are_not_taken_for_noise():
    rng, y = np.random.default_rng(0), np.arange(800) % 4
    X = rng.normal(size=(800, 4))
    X[:, 0] = rng.standard_t(2, 800)
    X += np.diag([0, 1.5, 6, 6])[y][:, [1, 2, 3, 0]]
    assert audit_labels(X, y, **QUICK).is_suspect.mean() < 0.02


def test_classes_that_overlap_throughout_get_uniform_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 1))
    y = np.digitize(X[:, 0] + 0.9 * rng.standard_t(3, 4000), [-0.5, 0.5])
    assert audit_labels(X, y, **QUICK).is_suspect.mean() < 0.1


def test_a_small_asymmetry_needs_strong_evidence():
    precisions = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        scores = 4 * rng.normal(size=1500)
        # One class has true exceptions that the features miss. The errors are all on unclear rows.
        truth = rng.random(1500) < 0.94 * expit(scores)
        is_wrong = (abs(scores) < 2) & (rng.random(1500) < 0.2)
        audit = audit_probabilities(expit(np.outer(scores, [-0.7, 0.7])), truth ^ is_wrong)
        precisions.append(average_precision_score(is_wrong, audit.error_proba))
    assert np.mean(precisions) > 0.22


@pytest.mark.parametrize(("n_rows", "n_classes", "separation"), [(400, 4, 3), (1500, 10, 2)])
def test_errors_that_go_one_way_are_believed(n_rows, n_classes, separation):
    X, truth = blobs(n_rows, n_classes, separation=separation)
    labels = (truth + (np.random.default_rng(9).random(n_rows) < 0.3)) % n_classes
    assert (
        abs(audit_labels(X, labels, **QUICK).apparent_noise_rate - np.mean(labels != truth)) < 0.12
    )


def test_the_prior_keeps_missed_cases_of_a_small_class_in_view():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1500, 3))
    truth = 3 * X[:, 0] - 2 + rng.logistic(size=1500) > 0
    labels = truth & (rng.random(1500) > 0.3)
    assert audit_labels(X, labels, **QUICK).apparent_noise_rate > np.mean(labels != truth) / 2


def test_a_weak_signal_in_clean_labels_is_not_sharpened():
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1000, 3))
        chance = expit(0.25 * X[:, 0])
        model = NoiseCalibratedClassifier(**QUICK).fit(X, rng.random(1000) < chance)
        errors.append(np.abs(model.predict_proba(X)[:, 1] - chance).mean())
    assert np.mean(errors) < 0.16


def test_a_model_that_learnt_the_noise_does_not_measure_it():
    line, flexible, labels = one_way_noise(4000)
    line = softmax(np.log(line) + np.random.default_rng(1).normal(0, 0.5, line.shape), axis=1)
    observed = observe([line, flexible], labels)
    model = fit.fit_noise_model(observed, [True, False])
    assert np.exp(model.vote_log_proba[1, 0]) == pytest.approx(0.3, abs=0.03)


def test_beside_a_segment_only_answers_show_uneven_noise():
    line, _, labels = one_way_noise(4000)
    observed = observe([line], labels)
    chances = np.exp(fit.fit_noise_model(observed, [True], has_segment=True).vote_log_proba)
    assert chances[1, 0] == pytest.approx(chances[0, 1])


def test_a_large_table_is_fitted_on_a_sample_with_all_its_answers(monkeypatch):
    line, _, labels = one_way_noise(200_000)
    observed = observe([line], labels)
    observed.verified[:20] = labels[:20]
    seen, likelihood = [], fit.Likelihood
    monkeypatch.setattr(fit, "Likelihood", lambda rows: seen.append(rows) or likelihood(rows))
    model = fit.fit_noise_model(observed, [True])
    assert np.exp(model.vote_log_proba[1, 0]) == pytest.approx(0.3, abs=0.01)
    assert len(seen[0].weights) < 60_000 and (seen[0].verified >= 0).sum() == 20


def test_many_voters_who_share_mistakes_are_not_believed_too_much():
    X, truth = blobs(1000, separation=0.5)
    looks_like = LogisticRegression().fit(X, truth).predict(X)
    seen = np.where(np.random.default_rng(3).random(1000) < 0.3, looks_like, truth)
    audit = audit_annotations(
        X, np.column_stack([flip(seen, 0.3, s) for s in range(1, 8)]), **QUICK
    )
    assert audit.true_proba.max(axis=1).mean() < np.mean(audit.likely_label == truth) + 0.04


def test_a_model_that_reads_the_rules_keywords_is_not_believed_too_much():
    rng, named = np.random.default_rng(0), np.arange(12) % 3
    truth = rng.integers(3, size=1500)
    words = rng.random((1500, 12)) < np.where(truth[:, None] == named, 0.15, 0.06)
    audit = audit_annotations(words * 1.0, np.where(words, named, np.nan), **QUICK)
    assert brier_score(audit, truth) < 0.79


def test_each_voters_own_confusion_is_learnt():
    X, truth = blobs(900, separation=0.5)
    votes = [flip(np.where(truth == j, (j + 1) % 3, truth), 0.2, j + 1) for j in range(3)]
    audit = audit_annotations(X, np.column_stack(votes), **QUICK)
    assert np.mean(audit.likely_label == truth) > 0.85


def test_many_votes_a_row_keep_the_classes_sizes_near_the_classifiers():
    rng = np.random.default_rng(0)
    # Each row is ambiguous in a way of its own, which a free fit explains by uneven classes.
    shares = rng.dirichlet(np.full(6, 0.3), 150)
    labels = np.column_stack([draw(shares, rng) for _ in range(10)])
    votes = Votes(*np.indices(labels.shape).reshape(2, -1), labels.ravel())
    even, unknown = np.full((150, 6), 1 / 6), np.full(150, -1)
    observed = Observations([even], votes, np.ones(150), unknown, Voters.plain(10))
    assert np.ptp(fit.fit_noise_model(observed, [True]).bias) < 0.15


def test_votes_on_grades_need_no_good_classifier():
    rng = np.random.default_rng(2)
    truth, X = rng.choice(5, 600, p=[0.1, 0.15, 0.15, 0.3, 0.3]), rng.normal(size=(600, 20))
    X[:, 0] += 0.3 * truth
    seen = truth[:, None] + 0.5 * rng.normal(size=(600, 4)) + 0.3 * rng.normal(size=(600, 1))
    audit = audit_annotations(X, seen.round().clip(0, 4), **QUICK)
    assert np.mean(audit.likely_label == truth) > 0.75


def test_exact_copies_of_a_voter_count_once():
    X, truth = blobs(1000, separation=0.7)
    votes = [flip(truth, 0.4)] * 3 + [flip(truth, 0.2, seed) for seed in (4, 5)]
    audit = audit_annotations(X, np.column_stack(votes), **QUICK)
    assert np.mean(audit.likely_label == truth) > 0.9


def test_a_few_rows_show_the_noise_that_flattened_a_calibrated_model():
    errors = []
    for seed in range(10):
        proba, labels, truth = scored_rows(100, 2, 0.3, seed)
        audit = audit_probabilities(0.6 * softmax(4 * np.log(proba), axis=1) + 0.2, labels)
        errors.append(audit.apparent_noise_rate - np.mean(labels != truth))
    assert abs(np.nanmean(errors)) < 0.015


def test_one_stray_label_does_not_hide_the_noise():
    X, truth = blobs(450, separation=2.5)
    labels = np.r_[3, flip(truth, 0.1)[1:]]
    trees = GradientBoostingClassifier(n_estimators=10, max_depth=2, learning_rate=0.3)
    audit = audit_labels(X, labels, estimator=trees.set_params(random_state=0), random_state=0)
    assert f1_score(labels != truth, audit.is_suspect) > 0.8


def test_uniform_noise_is_seldom_fitted_as_uneven_by_chance():
    n_uneven = 0
    for seed in range(20):
        proba, labels, _ = scored_rows(300, 2, 0.2, seed)
        observed = observe([proba], labels)
        chances = fit.fit_noise_model(observed, [True]).vote_log_proba
        n_uneven += not np.isclose(chances[0, 1], chances[1, 0])
    assert n_uneven <= 2


def test_the_sharpness_stays_bounded_where_the_scores_decide_the_class():
    scores = np.random.default_rng(0).normal(size=(20_000, 2)) / 5
    labels = flip(scores.argmax(axis=1), 0.1)
    observed = observe([softmax(scores, axis=1)], labels)
    assert 50 < fit.fit_noise_model(observed, [True]).sharpness[0] < 150
