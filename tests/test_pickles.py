"""What a released version stored must open whole. Add a file for a release; never remake one."""

import pickle
import re
from importlib.metadata import version
from io import BytesIO
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import (
    BiTemperedClassifier,
    LabelAuditDisplay,
    NoiseCalibratedClassifier,
    TableEncoder,
    TemperatureSearchDisplay,
    audit_labels,
)
from sklearn_bitempered._utils.stored import FORMAT

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FOLDER = Path(__file__).parent / "pickles"
RELEASES = "0.3.0", "0.4.0", "0.5.0"  # those that stored each kind of audit, and encoders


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


@pytest.mark.parametrize("name", ["adam stream", "mlp stream", "linear"])
def test_each_other_kind_of_stream_goes_on(name):
    stored = pickle.loads((FOLDER / "0.5.0.pkl").read_bytes())
    model = stored["models"][name].partial_fit(stored["X"], stored["y"])
    assert_allclose(model.predict_proba(stored["X"]), stored["others after a batch"][name], 0, 1e-8)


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


@pytest.mark.parametrize("name", ["calibrated", "default calibrated"])
def test_an_old_model_keeps_its_audit_until_it_is_fitted_again(name):
    model = load("0.1.0-tuning")["models"][name]
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert_array_equal(again.audit_.error_proba, model.audit_.error_proba)
    assert not hasattr(pickle.loads(pickle.dumps(again.fit(*blobs(60)))), "audit_")


def test_an_old_dask_model_predicts_and_refits():
    pytest.importorskip("dask.array")
    stored = load("0.1.0-dask")
    model, X = stored["model"], stored["X"]
    assert_allclose(model.predict_proba(X).compute(), stored["proba"], atol=1e-10)
    assert_allclose(clone(model).fit(X, stored["y"]).predict_proba(X), stored["proba"], atol=1e-3)


KINDS_OF_AUDIT = "raw table", "tags", "rules", "trusted"
AUDITS = [
    *(("0.2.0-audits.pickle", name) for name in ("between rounds", "annotators")),
    *product([f"{release}-audits.pickle" for release in RELEASES], KINDS_OF_AUDIT),
]


def load_audit(file, name, unpickler=pickle.Unpickler):
    return unpickler(BytesIO((FOLDER / file).read_bytes())).load()[name]


class AsWritten(pickle.Unpickler):
    """Reads an audit's fields with none of the package's code."""

    def find_class(self, module, name):
        return SimpleNamespace if name == "LabelAudit" else super().find_class(module, name)


def answer(audit, rows, labels):
    sheet = audit.to_frame().set_index("position", drop=False).loc[rows].reset_index(drop=True)
    return audit.update(sheet.assign(verified_label=labels))


def facts_in(line):
    """Return the figures, IDs and quoted labels in a line of a summary, whatever its wording."""
    return re.findall(r"\w*\d+(?:[.,]\d+)*%?|'\w+'", line)


@pytest.mark.parametrize(("file", "name"), AUDITS)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_an_audit_keeps_its_findings_answers_and_interval(file, name, is_saved_again):
    stored, written = load_audit(file, name), load_audit(file, name, AsWritten)["audit"]
    audit = pickle.loads(pickle.dumps(stored["audit"])) if is_saved_again else stored["audit"]
    for field, value in vars(written).items():
        if not field.startswith("_"):
            assert_array_equal(getattr(audit, field), value)
    answers = (written._ledger if file < "0.4" else written._record)["answers"]
    assert_array_equal(audit.is_verified, answers >= 0)
    assert_array_equal(audit.verified_label[answers >= 0], audit.classes[answers[answers >= 0]])
    lines = stored["summary"].splitlines()
    if np.isnan(audit.noise_interval[0]) and file < "0.5":  # that rate is now called a guess
        assert f"rate: {audit.noise_rate:.1%} (a rough guess" in repr(audit)
        lines = [line for line in lines[:-1] if not line.startswith("Estimated noise rate")]
    if audit.segment:
        assert f"segment: {audit.segment}" in repr(audit)
    now = list(map(facts_in, repr(audit).splitlines()))
    if audit.annotators is not None and file < "0.5":  # their table has gained a last column
        now += [facts[:-1] for facts in now]
    assert all(facts_in(line) in now for line in lines if not line.startswith("Careless segment"))
    if not audit.is_verified.any() and file < "0.5":
        assert audit.apparent_noise_rate == written.noise_rate
    assert 0 < audit.apparent_noise_rate < 0.5


@pytest.mark.parametrize(("file", "name"), AUDITS)
def test_a_sheet_that_was_out_comes_back(file, name):
    stored = load_audit(file, name)
    audit, rows, truth = stored["audit"], stored["next sheet"], stored["truth"]
    # A later release may choose other suspects, but it draws the same random rows.
    assert set(audit.to_recheck(len(rows)).position[2::3]) <= set(rows)
    later = answer(audit, rows, truth[rows])
    expected = audit.verified_label
    expected[rows] = truth[rows]
    assert_array_equal(later.verified_label, expected)
    assert_array_equal(later.error_proba[rows], audit.given_label[rows] != truth[rows])
    (low, high), as_released = later.noise_interval, stored["interval after it"]
    assert np.isnan(low) == np.isnan(as_released[0])
    if not np.isnan(low):
        true_rate = np.mean((audit.given_label != truth)[~np.isnan(audit.error_proba)])
        assert low - 1e-12 <= true_rate <= high + 1e-12
        assert high - low <= np.ptp(as_released) + 0.01
        accuracy = later.estimate_accuracy(audit.given_label)
        assert_allclose(accuracy, [1 - later.noise_rate, 1 - high, 1 - low], atol=0.01)


@pytest.mark.parametrize(("file", "name"), AUDITS)
def test_an_update_learns_about_the_rows_that_were_not_rechecked(file, name):
    stored = load_audit(file, name)
    audit, rows = stored["audit"], stored["next sheet"]
    given = audit.given_label[rows]
    others = np.roll(audit.classes, 1)[np.searchsorted(audit.classes, given)]
    mostly_wrong = np.where(np.arange(len(rows)) % 3 == 0, given, others)
    doubted, confirmed = (answer(audit, rows, labels) for labels in (mostly_wrong, given))
    is_open = ~doubted.is_verified & (audit.error_proba > 0)
    before, up, down = (each.error_proba[is_open].mean() for each in (audit, doubted, confirmed))
    assert up > 1.3 * before
    assert down < 0.9 * before


def test_an_old_audit_gives_its_answers_and_its_random_rows_to_a_new_one():
    earlier = load_audit("0.3.0-audits.pickle", "raw table")["audit"]
    X, labels = earlier.true_proba, earlier.given_label
    later = audit_labels(X, labels, estimator=DummyClassifier(), verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label)
    assert_array_equal(later._record.sample.rows, earlier._record.sample.rows)
    assert len(later._record.sample.rows)
    with pytest.raises(ValueError, match="labels must agree"):
        audit_labels(X[::-1], labels[::-1], estimator=DummyClassifier(), verified=earlier)


def test_what_release_two_added():
    stored = pickle.loads((FOLDER / "0.2.0.pkl").read_bytes())
    rows = stored["next sheet"]
    assert answer(stored["audit"], rows, stored["truth"][rows]).is_verified.sum() == 60
    assert_allclose(stored["crowd"].annotators.accuracy, stored["accuracies"])
    encoded = stored["encoder"].transform(pd.DataFrame(stored["table"]))
    assert_allclose(encoded, stored["encoded"], atol=1e-6)
    crowd = load_audit("0.2.0-audits.pickle", "annotators")
    assert_allclose(crowd["audit"].annotators.accuracy, crowd["accuracies"])
    assert load_audit("0.2.0-audits.pickle", "between rounds")["audit"].segment == "branch = 'east'"


on_the_lowest_versions = pytest.mark.skipif(
    version("scikit-learn") != "1.7.0",
    reason="it holds objects of scikit-learn 1.7.0, which CI installs as the lowest",
)


@on_the_lowest_versions
@pytest.mark.parametrize("release", RELEASES)
def test_a_default_model_of_a_raw_table(release):
    stored = load(f"{release}-raw")
    model, table = stored["model"], pd.DataFrame(stored["table"])
    assert_allclose(model.predict_proba(table), stored["proba"], atol=1e-5)
    assert repr(model) == repr(clone(model))
    assert_allclose(model.audit(table, stored["labels"]).error_proba, stored["batch"], atol=1e-5)


@on_the_lowest_versions
def test_a_model_that_held_skrubs_encoder_needs_skrub_only_once():
    pytest.importorskip("skrub")
    stored = load("0.2.0-raw")
    saved_again = pickle.dumps(stored["model"])
    assert b"skrub" not in saved_again
    for model in stored["model"], pickle.loads(saved_again):
        proba = model.predict_proba(pd.DataFrame(stored["table"]))
        assert_allclose(proba, stored["proba"], atol=1e-5)
        assert repr(model) == repr(clone(model))


@pytest.mark.parametrize("n_components", [3, 7])
def test_skrubs_encoder_becomes_arrays_that_give_the_same(n_components):
    skrub = pytest.importorskip("skrub")
    words = ["red", "green", "blue", "cafe", "caf\u00e9", "tea", "milk"]
    rng = np.random.default_rng(0)
    texts = pd.Series([" ".join(rng.choice([*words, "Cafe\u0301"], 5)) for _ in range(90)])
    table, encoder = texts.to_frame("text"), TableEncoder()
    state = vars(encoder.fit(table))
    theirs = skrub.StringEncoder(
        n_components, analyzer="word", ngram_range=(1, 1), vocabulary=words
    )
    state["columns_"][0] |= {"prose": theirs.fit(texts), "vocabularies": []}
    encoder.__setstate__(state)
    assert_allclose(encoder.transform(table), 2 * theirs.transform(texts), atol=1e-5)


@pytest.mark.parametrize("name", ["calibrated", "default calibrated"])
def test_an_old_model_must_be_fitted_again_to_audit_a_batch(name):
    stored = load("0.1.0-tuning")
    model, X, y = stored["models"][name], stored["X"], stored["y"]
    with pytest.raises(ValueError, match="fit it again"):
        model.audit(X, y)
    assert len(model.fit(X, y).audit(X[:5] + 0.1, y[:5]).error_proba) == 5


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
    assert_allclose(batch.error_proba, stored["batch"], atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.ColumnWarning")
@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("release", RELEASES)
def test_stored_encoders_read_cells_as_their_release_did(release, is_saved_again):
    """The rows have amounts, zones and lists, which the releases read differently."""
    stored = pickle.loads((FOLDER / f"{release}-encoders.pickle").read_bytes())
    stored = pickle.loads(pickle.dumps(stored)) if is_saved_again else stored
    rows = pd.DataFrame({k: pd.Series(cells, dtype=object) for k, cells in stored["rows"].items()})
    for name, encoder in stored["encoders"].items():
        assert_allclose(
            csr_array(encoder.transform(rows)).toarray(), stored["encoded"][name], 0, 1e-6
        )
        assert encoder.get_feature_names_out().tolist() == stored["names"][name]
    wide = stored["wide"]
    for X in wide["rows"], csr_array(wide["rows"]):
        assert_allclose(csr_array(wide["encoder"].transform(X)).toarray(), wide["encoded"], 1e-6)


@pytest.mark.parametrize("name", KINDS_OF_AUDIT)
@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_stored_audit_gives_its_next_sheet(release, name):
    stored = load_audit(f"{release}-audits.pickle", name)
    sheet = stored["audit"].to_recheck(30, pd.DataFrame(stored["table"]))
    assert sheet.position.tolist() == stored["next sheet"].tolist()
    assert sheet.reason.tolist() == stored["reasons"]


@pytest.mark.parametrize("name", KINDS_OF_AUDIT)
@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_sheet_with_the_keys_of_its_release_comes_back_to_its_audit(release, name):
    stored = load_audit(f"{release}-audits.pickle", name)
    audit, rows, truth = stored["audit"], stored["next sheet"], stored["truth"]
    sheet = pd.DataFrame(
        {"position": rows, "row_key": stored["row keys"], "verified_label": truth[rows]}
    )
    later = pickle.loads(pickle.dumps(audit)).update(sheet[::-1])
    assert_array_equal(later.verified_label[rows], truth[rows])
    assert_allclose(later.noise_interval, stored["interval after it"], atol=1e-6)


def test_a_stored_audit_with_no_ids_knows_its_table():
    stored = load_audit("0.4.0-audits.pickle", "trusted")
    earlier, truth, rows = stored["audit"], stored["truth"], stored["next sheet"]
    table, labels = pd.DataFrame(stored["table"]), earlier.given_label
    later = audit_labels(table, labels, estimator=BiTemperedClassifier(), verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label)
    with pytest.raises(ValueError, match="not the table"):  # although the labels agree
        audit_labels(table[::-1].reset_index(drop=True), labels, verified=earlier)
    sheet = pd.DataFrame(
        {"position": rows, "row_key": stored["row keys"], "verified_label": truth[rows]}
    )
    with pytest.raises(ValueError, match="drop the column row_key"):
        later.update(sheet)
    assert_array_equal(
        later.update(sheet.drop(columns="row_key")).verified_label[rows], truth[rows]
    )


def test_a_stored_audit_with_ids_gives_its_answers_and_its_sample_to_a_sorted_table():
    stored = load_audit("0.4.0-audits.pickle", "raw table")
    earlier = stored["audit"]
    table = pd.DataFrame(stored["table"]).set_axis(earlier.to_frame().sort_values("position").index)
    model = make_pipeline(TableEncoder(), BiTemperedClassifier())
    later = audit_labels(table[::-1], earlier.given_label[::-1], estimator=model, verified=earlier)
    assert_array_equal(later.verified_label[::-1], earlier.verified_label)
    assert_array_equal(len(table) - 1 - later._record.drawn[::-1], earlier._record.drawn)
    assert later.noise_interval[0] < earlier.noise_rate < later.noise_interval[1]


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_stored_model_knows_its_training_rows_and_audits_others(release):
    stored = pickle.loads((FOLDER / f"{release}.pkl").read_bytes())
    model, X, y = stored["models"]["calibrated"], stored["X"], stored["y"]
    assert_allclose(model.audit(X[:20] + 0.1, y[:20]).error_proba, stored["batch"], atol=1e-8)
    with pytest.raises(ValueError, match="fitted on"):
        model.audit(X, y)


def test_a_stored_model_keeps_the_default_alpha_of_its_release():
    model = pickle.loads((FOLDER / "0.1.0.pkl").read_bytes())["models"]["linear"]
    assert clone(model).alpha == model.alpha_ == 1


def test_every_stored_object_says_its_format(stored):
    for each in *stored["models"].values(), stored["audit"], TableEncoder():
        assert each.__getstate__()["_format"] == FORMAT
        assert "_format" not in vars(each) | vars(pickle.loads(pickle.dumps(each)))


def test_no_step_runs_on_the_present_format(monkeypatch):
    def step(state):
        state["was_migrated"] = True

    monkeypatch.setattr(BiTemperedClassifier, "_migrations", [(FORMAT, step)])
    model = BiTemperedClassifier()
    assert not hasattr(pickle.loads(pickle.dumps(model)), "was_migrated")
    model.__setstate__(model.__getstate__() | {"_format": FORMAT - 1})
    assert model.was_migrated


def test_a_later_format_is_refused():
    model = BiTemperedClassifier()
    with pytest.raises(ValueError, match=r"later release.*upgrade"):
        model.__setstate__(model.__getstate__() | {"_format": FORMAT + 1})


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0", "0.4.0"])
def test_a_stored_search_that_weighted_classes_by_itself_can_be_fitted(release):
    stored = pickle.loads((FOLDER / f"{release}.pkl").read_bytes())
    searches = [model for model in stored["models"].values() if hasattr(model, "cv_results_")]
    assert searches
    for search in searches:
        assert search.class_weight is search.estimators_[0].validation_loss_curve_ is None
        assert clone(search).fit(stored["X"], stored["y"]).estimators_[0].class_weight is None


def test_new_files_name_only_the_package(stored):
    X, y = stored["X"], stored["y"]
    displays = LabelAuditDisplay(stored["audit"]), TemperatureSearchDisplay([1], [1], [[0.5]])
    model = NoiseCalibratedClassifier(random_state=0).fit(X, y)
    written = pickle.dumps([stored, displays, model, model.audit_])
    assert set(re.findall(rb"sklearn_bitempered[\w.]*", written)) == {b"sklearn_bitempered"}


@pytest.mark.parametrize("release", RELEASES[1:])
def test_what_was_stored_with_skops_opens(release):
    skops, file = pytest.importorskip("skops.io"), FOLDER / f"{release}.skops"
    stored = skops.load(file, trusted=skops.get_untrusted_types(file=file))
    X = stored["X"]
    for model, proba in zip(stored["models"], stored["proba"], strict=True):
        assert_allclose(model.predict_proba(X), proba, atol=1e-10)
    assert_allclose(stored["encoder"].transform(X), stored["encoded"], atol=1e-6)
    true_rate = np.mean(stored["audit"].given_label != stored["truth"])
    assert 0 < stored["audit"].update(stored["truth"]).noise_rate == pytest.approx(true_rate)
    assert [type(each) for each in stored["displays"]] == [
        LabelAuditDisplay,
        TemperatureSearchDisplay,
    ]


@pytest.mark.parametrize("name", ["raw table", "trusted"])
def test_an_audit_of_release_five_gives_its_answers_and_its_sheet_to_a_new_one(name):
    """The first has IDs, and the second is known by its cells."""
    stored = load_audit("0.5.0-audits.pickle", name)
    earlier, truth, rows = stored["audit"], stored["truth"], stored["next sheet"]
    table = pd.DataFrame(stored["table"], earlier.to_frame().sort_values("position").index)
    model = make_pipeline(TableEncoder(), BiTemperedClassifier())
    later = audit_labels(table, earlier.given_label, estimator=model, verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label)
    sheet = pd.DataFrame(
        {"position": rows, "row_key": stored["row keys"], "verified_label": truth[rows]}
    )
    assert_array_equal(later.update(sheet).verified_label[rows], truth[rows])
