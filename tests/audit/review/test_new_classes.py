"""A class that no row is labelled with, and that first turns up in the answers."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, filled, flip, tagged
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_probabilities,
    audit_tags,
)

QUICK = {"estimator": LogisticRegression(), "random_state": 0}
X, CODES = blobs(900, separation=2)
NAMES = np.array(["cat", "dog", "bird"])  # the new one sorts first
TRUTH, GIVEN = NAMES[CODES], NAMES[flip(CODES % 2, 0.05)]


@cache
def first_audit():
    return audit_labels(X, GIVEN, **QUICK)


@cache
def filled_sheet():
    return filled(first_audit(), 150, TRUTH, random_share=1)


@cache
def updated_audit():
    return first_audit().update(filled_sheet(), new_classes=["bird"])


def test_it_must_be_named():
    with pytest.raises(ValueError, match=r"'bird'.*new_classes"):
        first_audit().update(filled_sheet())


def test_it_gets_its_share_and_its_rows():
    assert updated_audit().classes.tolist() == ["bird", "cat", "dog"]
    share, low, high = updated_audit().estimate_shares().loc["bird"]
    assert low < 1 / 3 < high and share == pytest.approx(1 / 3, abs=0.04)
    assert np.mean(updated_audit().likely_label == TRUTH) > 0.9
    assert_array_equal(updated_audit().given_label, GIVEN)
    assert_allclose(updated_audit().transition_matrix.sum(axis=1), 1)
    assert "'bird'" in repr(updated_audit())


def test_later_rounds_and_audits_keep_it():
    audit = answered(pickle.loads(pickle.dumps(updated_audit())), TRUTH, 30)
    assert audit.update(filled_sheet(), new_classes=["Bird ", "cat"]).noise_rate == audit.noise_rate
    proba = LogisticRegression().fit(X, GIVEN).predict_proba(X)
    for later in (
        first_audit().update(audit),
        audit_labels(X, GIVEN, verified=audit, label_proba=proba, **QUICK),
        audit_probabilities(proba, GIVEN, verified=audit),
    ):
        assert_array_equal(later.verified_label, audit.verified_label)
        assert later.estimate_shares().share["bird"] == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_model_learns_it(estimator):
    model = NoiseCalibratedClassifier(estimator, random_state=0).fit(
        X, GIVEN, verified=updated_audit()
    )
    assert model.score(X, TRUTH) > 0.9
    assert model.audit(X + 0.01, GIVEN).likely_label.tolist().count("bird") > 200


def test_beside_votes_and_trusted_classes():
    votes = pd.DataFrame({"first": GIVEN, "second": NAMES[flip(CODES % 2, 0.2, 1)]})
    for first in (
        audit_annotations(X, votes, **QUICK),
        audit_labels(X, GIVEN, trusted_classes="dog", **QUICK),
    ):
        audit = first.update(filled(first, 150, TRUTH), new_classes="bird")
        assert_array_equal(audit.given_label, first.given_label)
        assert np.mean((audit.likely_label == "bird")[CODES == 2]) > 0.7


def test_a_model_that_lacks_it_cannot_judge_its_rows():
    model = NoiseCalibratedClassifier(**QUICK).fit(X + 0.01, GIVEN)
    with pytest.raises(ValueError, match=r"\['bird'\], which this model does not know"):
        model.audit(X, GIVEN, verified=updated_audit())


@pytest.mark.parametrize(("new", "message"), [(["?"], "no class"), ([7], "all strings")])
def test_what_is_no_class_is_refused(new, message):
    with pytest.raises(ValueError, match=message):
        first_audit().update(filled_sheet(), new_classes=new)
    with pytest.raises(ValueError, match="only the classes 0 and 1"):
        audit_tags(*tagged(100), **QUICK).update([None] * 400, new_classes=new)
