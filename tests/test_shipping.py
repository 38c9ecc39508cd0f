"""What docs/shipping.md promises."""

import copy
import pickle
from itertools import chain

import joblib
import numpy as np
import pytest
from datasets import blobs, customers, reviews, swap
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import NoiseCalibratedClassifier, TableEncoder

TABLE, TRUTH = customers(200)
BATCH = customers(200, seed=1)


@pytest.fixture(scope="module")
def model():
    labels = swap(TRUTH, np.arange(200) % 10 == 0)
    return NoiseCalibratedClassifier(cv=2, random_state=0).fit(TABLE, labels)


def test_a_stored_model_predicts_and_audits_without_its_audit(model, tmp_path):
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib")
    assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))
    assert_array_equal(*(each.audit(*BATCH).error_proba for each in (loaded, model)))
    assert not hasattr(loaded, "audit_")
    with pytest.raises(AttributeError, match=r"Store model\.audit_ by itself"):
        loaded.audit_  # noqa: B018
    assert hasattr(loaded.fit(*BATCH), "audit_")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_the_audit(model, duplicate):
    pickle.dumps(model)
    assert_array_equal(duplicate(model).audit_.error_proba, model.audit_.error_proba)


def test_a_fit_in_another_process_says_where_its_audit_went():
    model = NoiseCalibratedClassifier(LogisticRegression(), cv=2)
    found = cross_validate(model, *blobs(), cv=2, n_jobs=2, return_estimator=True)
    with pytest.raises(AttributeError, match="another process"):
        found["estimator"][0].audit_  # noqa: B018
    with pytest.raises(AttributeError, match="has no attribute 'audit_'"):
        model.audit_  # noqa: B018


@pytest.mark.parametrize("has_estimator", [False, True])
def test_a_stored_model_names_no_row_and_no_rare_value(has_estimator):
    table, truth = customers(400)
    owners = np.arange(400) // 4
    secrets = {
        "email": [f"owner{owner}@example.org" for owner in owners],
        "card": [f"4000-1234-{owner * 7919 + 10**7}" for owner in owners],
        "word": [f"zq{owner * 7919 + 10**7}" for owner in owners],
    }
    notes = reviews(400)[0].text + " " + secrets["word"]
    X = table.assign(email=secrets["email"], card=secrets["card"], note=notes)
    X = X.set_index("record-" + X.pop("id"))
    estimator = make_pipeline(TableEncoder(), LogisticRegression()) if has_estimator else None
    model = NoiseCalibratedClassifier(estimator, cv=2, random_state=0).fit(X, truth)
    stored = pickle.dumps(model)
    found = [text for text in chain(X.index, *secrets.values()) if text.encode() in stored]
    assert not found
    assert b"basic" in stored


def test_a_stored_model_does_not_grow_with_its_rows():
    model = NoiseCalibratedClassifier(LogisticRegression(), cv=2, random_state=0)
    small, large = (len(pickle.dumps(model.fit(*blobs(n)))) for n in (300, 6000))
    assert large < small + 100


def test_a_service_may_pass_a_list_of_dicts(model):
    rows = [dict(reversed(row.items())) for row in TABLE[:5].to_dict("records")]
    assert_array_equal(model.predict_proba(rows), model.predict_proba(TABLE[:5]))
    del rows[0]["amount"]  # as JSON leaves out a null
    with_gap = TABLE[:5].assign(amount=TABLE.amount.mask(TABLE.index == 0))
    assert_array_equal(model.predict_proba(rows), model.predict_proba(with_gap))
    with pytest.raises(ValueError, match="amount"):
        model.predict_proba(rows[:1])


def test_skops(model):
    skops = pytest.importorskip("skops.io")
    stored = skops.dumps(model)
    types = skops.get_untrusted_types(data=stored)
    loaded = skops.loads(stored, trusted=types)
    assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))
    assert_array_equal(*(each.audit(*BATCH).error_proba for each in (loaded, model)))
    assert not hasattr(loaded, "audit_")
    stored = skops.dumps(model.audit_)
    audit = skops.loads(stored, trusted=skops.get_untrusted_types(data=stored))
    assert audit.update(TRUTH).noise_rate == pytest.approx(0.1)
