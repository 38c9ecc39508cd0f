"""An audit gives a noise rate only from a random sample, or from answers on all rows."""

import pickle
from functools import cache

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


@cache
def first_audit():
    return audit_labels(X, GIVEN, **QUICK)


def has_rate(audit):
    figures = audit.noise_rate, audit.errors_left, audit.estimate_accuracy(audit.given_label)[0]
    is_given = np.isfinite([*figures, *audit.estimate_shares().share])
    assert is_given.all() or not is_given.any()
    return is_given.all()


def test_errors_that_look_right_leave_the_rate_unknown_and_the_findings_whole():
    assert not has_rate(first_audit())
    assert first_audit().estimate_report(GIVEN).isna().all(axis=None)
    assert first_audit().apparent_noise_rate == pytest.approx(first_audit().error_proba.mean())
    assert first_audit().apparent_noise_rate < RATE / 2

    labels = flip(GIVEN, 0.08)
    model = NoiseCalibratedClassifier(**QUICK).fit(X, labels)
    for audit in model.audit_, model.audit(X + 0.01, labels):
        assert not has_rate(audit)
        assert_array_equal(audit.is_suspect, audit.error_proba > 0.25)
        assert_array_equal(audit.likely_label != labels, audit.error_proba > 0.5)
        assert (audit.likely_label != labels).any()
        assert np.isfinite(audit.transition_matrix).all()


@pytest.mark.parametrize("rate", [0, 0.05, 0.3])
def test_even_random_errors_in_clear_classes_have_only_an_apparent_rate(rate):
    rows, truth = blobs(1500, separation=3)
    labels = flip(truth, rate)
    audit = audit_labels(rows, labels, **QUICK)
    assert not has_rate(audit)
    assert audit.apparent_noise_rate == pytest.approx(np.mean(labels != truth), abs=0.02)


def test_the_twentieth_random_row_brings_the_rate():
    assert not has_rate(answered(first_audit(), TRUTH, 19, random_share=1))
    assert has_rate(answered(first_audit(), TRUTH, 19, 1, random_share=1))


@pytest.mark.filterwarnings("ignore:Nearly every answer corrects")
def test_top_suspects_alone_make_no_rate_by_any_route():
    audit = answered(first_audit(), TRUTH, 100, 100, 100, random_share=0)
    top = np.where(
        first_audit().error_proba > np.quantile(first_audit().error_proba, 0.85), TRUTH, None
    )
    routes = audit, audit.verified_label, filled(first_audit(), 300, TRUTH, random_share=0), top
    assert not has_rate(audit)
    for verified in routes:
        again = audit_labels(X, GIVEN, verified=verified, **QUICK)
        assert not has_rate(again)
        assert not has_rate(first_audit().update(verified))
        assert again.apparent_noise_rate < RATE / 2


def test_the_sixty_rows_of_a_sheet_give_a_rate_and_an_interval():
    for n_rows in 150, 2000:
        audit = audit_labels(X[:n_rows], GIVEN[:n_rows], **QUICK)
        assert np.isfinite(answered(audit, TRUTH, 60).noise_interval).all()
    assert not has_rate(answered(first_audit(), TRUTH, 30))
    assert not has_rate(
        first_audit().update(first_audit().to_recheck(60).assign(verified_label="?"))
    )


def test_a_rate_once_given_stays():
    audit = answered(first_audit(), TRUTH, 150)
    assert audit.apparent_noise_rate == first_audit().apparent_noise_rate
    reloaded = pickle.loads(pickle.dumps(audit))
    assert has_rate(answered(reloaded, TRUTH, 100, random_share=0))
    assert audit_labels(X, GIVEN, verified=audit, **QUICK).noise_rate == pytest.approx(
        RATE, abs=0.08
    )


def test_answers_on_every_row_give_the_exact_rate():
    for audit in (
        answered(first_audit(), TRUTH, 1500, 500, random_share=0),
        first_audit().update(TRUTH),
    ):
        assert [audit.noise_rate, *audit.noise_interval] == pytest.approx([RATE] * 3)


def test_batches_votes_and_tags_need_a_random_sample_too():
    model = NoiseCalibratedClassifier(**QUICK).fit(X, flip(TRUTH, 0.1))
    votes = pd.DataFrame({name: flip(TRUTH, 0.25, name) for name in range(3)})
    rows, tags = tagged(1000)
    missed = tags * (np.random.default_rng(1).random(tags.shape) > 0.3)
    for audit, truth in [
        (model.audit(X + 0.01, flip(TRUTH, 0.1, 1)), TRUTH),
        (audit_annotations(X, votes, **QUICK), TRUTH),
        (audit_tags(rows, missed, **QUICK), tags.ravel()),
    ]:
        rate = np.mean(audit.given_label != truth)
        assert not has_rate(audit)
        assert audit.apparent_noise_rate == pytest.approx(rate, abs=0.03)
        assert answered(audit, truth, 150).noise_rate == pytest.approx(rate, abs=0.03)


def test_a_vector_gives_a_rate_only_if_it_is_said_to_be_random():
    answers = np.where(np.arange(len(X)) < 200, TRUTH, None)
    assert not has_rate(first_audit().update(answers))
    assert not has_rate(audit_labels(X, GIVEN, verified=answers, **QUICK))
    assert has_rate(first_audit().update(answers, is_random=True))
