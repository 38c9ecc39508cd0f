"""What a released version stored must open whole. Add a file for a release; never remake one."""

import pickle
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FOLDER = Path(__file__).parent / "pickles"


@pytest.fixture(params=sorted(FOLDER.glob("*.pkl")), ids=lambda p: p.stem)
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


def load(name):
    return joblib.load(FOLDER / f"{name}.joblib")


@pytest.mark.parametrize(
    "name", ["linear", "search", "mlp search", "calibrated", "default calibrated"]
)
def test_old_estimators_print_clone_and_refit(name):
    stored = load("0.1.0-tuning")
    model, X, y = stored["models"][name], stored["X"], stored["y"]
    assert_allclose(model.predict_proba(X), stored["proba"][name], atol=1e-10)
    assert repr(model) == repr(clone(model))
    if "search" in name:
        assert model.best_params_ == {"t1": model.t1_, "t2": model.t2_, "alpha": model.alpha_}
    assert_allclose(clone(model).fit(X, y).predict_proba(X), model.fit(X, y).predict_proba(X))


def test_an_old_audit_prints():
    stored = load("0.1.0-tuning")
    assert f"{stored['audit'].noise_rate:.1%}" in repr(stored["audit"])
    assert sorted(stored["audit"].to_frame().index) == sorted(f"r{row}" for row in range(120))
    assert not stored["audit"].is_verified.any()
    assert "Label audit" in stored["audit"]._repr_html_()
    with pytest.raises(ValueError, match="Audit again"):
        stored["audit"].update([None] * 120)


def test_an_old_dask_model_predicts_and_refits():
    pytest.importorskip("dask.array")
    stored = load("0.1.0-dask")
    model, X = stored["model"], stored["X"]
    assert_allclose(model.predict_proba(X).compute(), stored["proba"], atol=1e-10)
    assert_allclose(clone(model).fit(X, stored["y"]).predict_proba(X), stored["proba"], atol=1e-3)


def answer_the_stored_sheet(stored):
    """A later release may choose other suspects, but it draws the same random rows."""
    audit, rows = stored["audit"], np.asarray(stored["next sheet"])
    sheet = audit.to_recheck(len(rows))
    assert set(sheet.position[2::3]) <= set(rows)
    sheet = audit.to_frame().set_index("position", drop=False).loc[rows].reset_index(drop=True)
    return audit.update(sheet.assign(verified_label=stored["truth"][rows]))


def assert_updated_as_stored(audit, stored):
    """The regression on the answers is not stored, and may have other terms than it had."""
    change = np.abs(audit.true_proba - stored["true_proba after it"])
    assert np.nanmean(change) < 0.01 and np.nanmax(change) < 0.1
    assert_allclose(audit.noise_interval, stored["interval after it"], atol=0.01)


def test_a_stored_audit_goes_on_with_its_rechecks():
    stored = pickle.loads((FOLDER / "0.2.0.pkl").read_bytes())
    assert answer_the_stored_sheet(stored).is_verified.sum() == 60
    assert_allclose(stored["crowd"].annotators.accuracy, stored["accuracies"])
    encoded = stored["encoder"].transform(pd.DataFrame(stored["table"]))
    assert_allclose(encoded, stored["encoded"], atol=1e-6)


@pytest.mark.skipif(
    (version("scikit-learn"), version("skrub")) != ("1.7.0", "0.7.2"),
    reason="it holds objects of these versions, which CI installs as the lowest",
)
@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_a_default_model_of_a_raw_table(release):
    stored = load(f"{release}-raw")
    model, table = stored["model"], pd.DataFrame(stored["table"])
    assert_allclose(model.predict_proba(table), stored["proba"], atol=1e-5)
    assert repr(model) == repr(clone(model))
    if release != "0.2.0":
        assert_allclose(
            model.audit(table, stored["labels"]).error_proba, stored["batch"], atol=0.01
        )


@pytest.mark.parametrize("name", ["between rounds", "annotators"])
def test_an_audit_stored_between_two_rounds_goes_on_as_it_would_have(name):
    stored = pickle.loads((FOLDER / "0.2.0-audits.pickle").read_bytes())[name]
    audit, later = stored["audit"], answer_the_stored_sheet(stored)
    assert repr(audit) == stored["summary"]
    assert audit.segment == (None if name == "annotators" else "branch = 'east'")
    assert_updated_as_stored(later, stored)
    accuracy = later.estimate_accuracy(audit.given_label)
    assert_allclose(accuracy, stored["accuracy after it"], atol=0.01)
    if name == "annotators":
        assert_allclose(audit.annotators.accuracy, stored["accuracies"])


@pytest.mark.parametrize("name", ["calibrated", "default calibrated"])
def test_an_old_model_must_be_fitted_again_to_audit_a_batch(name):
    stored = load("0.1.0-tuning")
    model, X, y = stored["models"][name], stored["X"], stored["y"]
    with pytest.raises(ValueError, match="fit it again"):
        model.audit(X, y)
    assert len(model.fit(X, y).audit(X[:5], y[:5]).error_proba) == 5


def test_an_old_audit_gives_a_sheet_with_no_reasons():
    audit = pickle.loads((FOLDER / "0.2.0-audits.pickle").read_bytes())["between rounds"]["audit"]
    sheet = audit.to_recheck(9, np.arange(900)[:, None])
    assert sheet.reason.tolist() == [""] * 9
    assert sheet.x0.tolist() == sheet.position.tolist()


def test_stored_encoders_and_a_stored_models_audit_of_a_batch():
    stored = pickle.loads((FOLDER / "0.3.0.pkl").read_bytes())
    table, encoders, encoded = pd.DataFrame(stored["table"]), stored["encoders"], stored["encoded"]
    assert_allclose(encoders["dense"].transform(table), encoded["dense"], atol=1e-6)
    assert_allclose(encoders["sparse"].transform(table).toarray(), encoded["sparse"], atol=1e-6)
    batch = stored["models"]["calibrated"].audit(stored["X"][:20], stored["y"][:20])
    assert_allclose(batch.error_proba, stored["batch"], atol=0.01)


@pytest.mark.parametrize("name", ["raw table", "tags", "rules", "trusted"])
def test_each_kind_of_stored_audit_gives_its_next_sheet_and_takes_the_answers(name):
    stored = pickle.loads((FOLDER / "0.3.0-audits.pickle").read_bytes())[name]
    audit = stored["audit"]
    sheet = audit.to_recheck(30, pd.DataFrame(stored["table"]))
    assert repr(audit) == stored["summary"]
    assert sheet.position.tolist() == stored["next sheet"].tolist()
    assert sheet.reason.tolist() == stored["reasons"]
    later = audit.update(sheet.assign(verified_label=stored["truth"][sheet.position]))
    assert_updated_as_stored(later, stored)
