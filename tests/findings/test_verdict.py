"""An audit gives a noise rate only where the features or the answers support one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, filled, flip, tagged, unclear_rows
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_tags,
)

pytestmark = pytest.mark.filterwarnings("error::sklearn_bitempered.exceptions.NoVerdictWarning")

QUICK = {"estimator": LogisticRegression(), "random_state": 0}
X, GIVEN, TRUTH = unclear_rows()
RATE = np.mean(GIVEN != TRUTH)
FIRST = audit_labels(X, GIVEN, **QUICK)


def has_rate(audit):
    figures = audit.noise_rate, audit.errors_left, audit.estimate_accuracy(audit.given_label)[0]
    is_given = np.isfinite([*figures, *audit.estimate_shares().share])
    assert is_given.all() or not is_given.any()
    return is_given.all()


def test_errors_that_look_right_leave_the_rate_unknown_and_the_findings_whole():
    assert not has_rate(FIRST)
    assert FIRST.estimate_report(GIVEN).isna().all(axis=None)
    assert FIRST.apparent_noise_rate == pytest.approx(FIRST.error_proba.mean())
    assert FIRST.apparent_noise_rate < RATE / 2

    labels = flip(GIVEN, 0.08)
    model = NoiseCalibratedClassifier(**QUICK).fit(X, labels)
    for audit in model.audit_, model.audit(X + 0.01, labels):
        assert not has_rate(audit)
        assert_array_equal(audit.is_suspect, audit.error_proba > 0.25)
        assert_array_equal(audit.likely_label != labels, audit.error_proba > 0.5)
        assert (audit.likely_label != labels).any()
        assert np.isfinite(audit.transition_matrix).all()


@pytest.mark.parametrize("rate", [0, 0.05, 0.3])
def test_random_errors_in_clear_classes_have_a_rate(rate):
    rows, truth = blobs(1500, separation=3)
    labels = flip(truth, rate)
    audit = audit_labels(rows, labels, **QUICK)
    assert has_rate(audit)
    assert audit.noise_rate == pytest.approx(np.mean(labels != truth), abs=0.02)
    assert audit.noise_rate == pytest.approx(audit.apparent_noise_rate)


def test_weak_features_do_not_make_clean_labels_look_noisy():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(5000, 5))
        audit = audit_labels(rows, 0.3 * rows[:, 0] + rng.logistic(size=5000) > 0, **QUICK)
        assert audit.apparent_noise_rate > 0.15
        assert not has_rate(audit)


def test_a_rare_class_that_no_model_predicts_is_not_hardly_anything_wrong():
    labels = X[:, 0] + np.random.default_rng(1).normal(0, 1.5, len(X)) > 3.6
    assert labels.mean() < 0.03
    assert not has_rate(audit_labels(X, labels, **QUICK))


@pytest.mark.filterwarnings("ignore:Nearly every answer corrects")
def test_top_suspects_alone_make_no_rate_by_any_route():
    audit = answered(FIRST, TRUTH, 100, 100, 100, random_share=0)
    top = np.where(FIRST.error_proba > np.quantile(FIRST.error_proba, 0.85), TRUTH, None)
    routes = audit, audit.verified_label, filled(FIRST, 300, TRUTH, random_share=0), top
    assert not has_rate(audit)
    for verified in routes:
        again = audit_labels(X, GIVEN, verified=verified, **QUICK)
        assert not has_rate(again)
        assert not has_rate(FIRST.update(verified))
        assert again.apparent_noise_rate < RATE / 2


def test_the_sixty_rows_of_a_sheet_give_a_rate_and_an_interval():
    for n_rows in 150, 2000:
        audit = audit_labels(X[:n_rows], GIVEN[:n_rows], **QUICK)
        assert np.isfinite(answered(audit, TRUTH, 60).noise_interval).all()
    assert not has_rate(answered(FIRST, TRUTH, 30))
    assert not has_rate(FIRST.update(FIRST.to_recheck(60).assign(verified_label="?")))


def test_a_rate_once_given_stays():
    audit = answered(FIRST, TRUTH, 150)
    assert audit.apparent_noise_rate == FIRST.apparent_noise_rate
    reloaded = pickle.loads(pickle.dumps(audit))
    assert has_rate(answered(reloaded, TRUTH, 100, random_share=0))
    for verified in audit, audit.verified_label:
        again = audit_labels(X, GIVEN, verified=verified, **QUICK)
        assert again.noise_rate == pytest.approx(RATE, abs=0.08)

    rows, truth = blobs(900, separation=3)
    audit = answered(audit_labels(rows, flip(truth, 0.2), **QUICK), truth, 50, random_share=0)
    assert has_rate(audit)
    assert has_rate(audit_labels(rows, audit.given_label, verified=audit.verified_label, **QUICK))


def test_answers_on_every_row_give_the_exact_rate():
    for audit in answered(FIRST, TRUTH, 1500, 500, random_share=0), FIRST.update(TRUTH):
        assert [audit.noise_rate, *audit.noise_interval] == pytest.approx([RATE] * 3)


def test_a_batch_has_a_rate_if_the_training_rows_or_its_own_support_one():
    new, labels, truth = unclear_rows(seed=1)
    unclear = NoiseCalibratedClassifier(**QUICK).fit(X, GIVEN)
    assert not any(has_rate(unclear.audit(new[:n], labels[:n])) for n in (1, 10, 100, 2000))
    assert has_rate(answered(unclear.audit(new, labels), truth, 60))

    clear = NoiseCalibratedClassifier(**QUICK).fit(X, flip(TRUTH, 0.1))
    assert all(has_rate(clear.audit(new[:n], flip(truth, 0.1, 1)[:n])) for n in (1, 10, 2000))


def test_a_batch_with_errors_of_another_kind_has_no_rate():
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(8000, 4))
    scores = rows[:, 0] + 0.7 * rng.normal(size=8000)
    model = NoiseCalibratedClassifier(**QUICK).fit(rows[:3000], flip(1 * (scores[:3000] > 0), 0.3))
    unclear = 1 * (scores + 0.8 * rng.normal(size=8000) > 0)
    batch = model.audit(rows[3000:], unclear[3000:])
    assert has_rate(model.audit_)
    assert batch.apparent_noise_rate < np.mean(unclear != (scores > 0)) - 0.05
    assert not has_rate(batch)


def test_voters_who_share_their_errors_have_no_rate():
    shared = pd.DataFrame({name: flip(GIVEN, 0.05, name) for name in range(3)})
    assert not has_rate(audit_annotations(X, shared, **QUICK))
    apart = pd.DataFrame({name: flip(TRUTH, 0.25, name) for name in range(3)})
    audit = audit_annotations(X, apart, **QUICK)
    assert audit.noise_rate == pytest.approx(np.mean(audit.given_label != TRUTH), abs=0.03)


def test_tags_have_a_rate_only_if_the_errors_contradict_the_features():
    rows, truth = tagged(1000)
    missed = truth * (np.random.default_rng(1).random(truth.shape) > 0.3)
    audit = audit_tags(rows, missed, **QUICK)
    assert audit.noise_rate == pytest.approx(np.mean(missed != truth), abs=0.03)
    blurred = rows + np.random.default_rng(2).normal(size=rows.shape)
    assert not has_rate(audit_tags(blurred, truth, **QUICK))


def test_answers_on_one_label_make_no_rate():
    is_answered = np.arange(len(X)) < 200
    assert has_rate(FIRST.update(np.where(is_answered, TRUTH, None)))
    assert not has_rate(FIRST.update(np.where(is_answered & (GIVEN == 1), TRUTH, None)))
