"""What a released version stored must open whole. Add a file for a release; never remake one."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("pickles/*.pkl")), ids=lambda p: p.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_models_predict_as_they_did(stored):
    assert len(stored["models"]) >= 6
    for name, model in stored["models"].items():
        assert_allclose(model.predict_proba(stored["X"]), stored["proba"][name], atol=1e-10)


def test_a_stream_goes_on_as_it_would_have(stored):
    model = stored["models"]["stream"].partial_fit(stored["X"], stored["y"])
    assert_allclose(model.predict_proba(stored["X"]), stored["proba after a batch"], atol=1e-8)


def test_an_audit_keeps_its_index_and_ranking(stored):
    frame = stored["audit"].to_frame()
    assert frame.index.tolist() == stored["ranking"]
    assert np.all(np.diff(frame.error_proba) <= 0)
