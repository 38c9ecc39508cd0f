"""What docs/shipping.md promises."""

import joblib
import numpy as np
import pytest
from datasets import customers, swap
from numpy.testing import assert_array_equal

from sklearn_bitempered import NoiseCalibratedClassifier

TABLE, TRUTH = customers(200)


@pytest.fixture(scope="module")
def model():
    labels = swap(TRUTH, np.arange(200) % 10 == 0)
    return NoiseCalibratedClassifier(cv=2, random_state=0).fit(TABLE, labels)


def test_a_model_predicts_without_its_audit(model, tmp_path):
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib")
    del loaded.audit_
    assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))
    assert_array_equal(*(each.audit(TABLE, TRUTH).error_proba for each in (loaded, model)))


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
    assert loaded.audit_.update(TRUTH).noise_rate == pytest.approx(0.1)
    assert_array_equal(*(each.audit(TABLE, TRUTH).error_proba for each in (loaded, model)))
