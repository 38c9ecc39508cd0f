"""audit_tags, and the loop of rechecks over its cells."""

import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip, tagged
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier

from sklearn_bitempered import audit_tags
from sklearn_bitempered.exceptions import ColumnWarning, NoVerdictWarning

VALUES, TRUTH = tagged()
INDEX = pd.Index([f"r{i}" for i in range(600)], name="ticket")
X = pd.DataFrame(VALUES, INDEX, list("uvwxyz"))
DRAW = np.random.default_rng(1).random(TRUTH.shape)
Y = pd.DataFrame(np.where(TRUTH, DRAW > 0.2, DRAW < 0.03).astype(int), INDEX, list("abcd"))
IS_WRONG = (Y != TRUTH).to_numpy().ravel()
QUICK = {"estimator": LogisticRegression(), "random_state": 0}


@pytest.fixture(scope="module")
def audit():
    return audit_tags(X, Y, random_state=0)


def test_cells_lie_row_by_row_under_the_tables_index(audit):
    assert_array_equal(audit.given_label.reshape(Y.shape), Y)
    assert audit.to_frame().sort_values("position").index.equals(Y.stack().index)
    assert audit.to_frame().index.names == ["ticket", "tag"] and list(audit.classes) == [0, 1]


def test_it_finds_missed_and_stray_tags(audit):
    for label in 0, 1:
        cells = audit.given_label == label
        assert average_precision_score(IS_WRONG[cells], audit.error_proba[cells]) > 0.75
    assert audit.apparent_noise_rate == pytest.approx(IS_WRONG.mean(), abs=0.025)
    assert np.mean(audit.likely_label != TRUTH.ravel()) < IS_WRONG.mean() / 2


def test_the_loop_through_a_workbook(audit, tmp_path):
    pytest.importorskip("xlsxwriter"), pytest.importorskip("openpyxl")
    audit.write_workbook(tmp_path / "sheet.xlsx", 150, X)
    sheet = pd.read_excel(tmp_path / "sheet.xlsx")
    rows, tags = np.divmod(sheet.position, 4)
    assert list(sheet.tag) == list(Y.columns[tags]) and list(sheet.ticket) == list(INDEX[rows])
    assert_allclose(sheet.u, X.u.iloc[rows])
    updated = audit.update(sheet.assign(verified_label=TRUTH[rows, tags]))
    low, high = updated.noise_interval
    assert updated.is_verified.sum() == 150 and low < IS_WRONG.mean() < high
    assert "150 cells" in repr(updated) and "likely_label.reshape" in repr(updated)
    assert repr(pickle.loads(pickle.dumps(updated))) == repr(updated)


def test_the_reason_names_the_column_that_decides_the_tag():
    tags = pd.DataFrame({"first": X.u > 0, "second": X.z > 0}) & (DRAW[:, :2] > 0.2)
    sheet = audit_tags(X, tags, random_state=0).to_recheck(60, X).query("error_proba > 0.8")
    expected = sheet.reset_index().tag.map({"first": "u", "second": "z"})
    assert len(sheet) > 30 and list(sheet.reason.str[0]) == list(expected)


def test_answers_and_predictions_may_be_matrices(audit):
    answers = pd.DataFrame(np.where(DRAW[::-1] < 0.1, TRUTH, np.nan), INDEX, Y.columns)
    expected = audit.update(answers.to_numpy().ravel())
    for form in answers, answers[list("dcba")], answers.to_numpy(), answers.to_numpy().tolist():
        assert_array_equal(audit.update(form).error_proba, expected.error_proba)
    for form in answers, expected.verified_label:
        again = audit_tags(X, Y, verified=form, **QUICK)
        assert_array_equal(again.verified_label, expected.verified_label)
    sampled = audit.update(answers, is_random=True)
    assert sampled.estimate_accuracy(csr_array(TRUTH))[0] > sampled.estimate_accuracy(Y)[0]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (Y[:5], "shape"),
        (Y[::-1], "another order"),
        (Y.rename(columns={"a": "e"}), "Name them as in"),
        (csr_array(Y), "sparse"),
        (Y.stack()[::-1], "another order"),
        (Y.unstack(), "row by row"),
    ],
)
def test_answers_that_could_be_misread_are_refused(audit, answers, message):
    with pytest.raises(ValueError, match=message):
        audit.update(answers)


@pytest.mark.parametrize(
    "estimator",
    [
        OneVsRestClassifier(LogisticRegression()),
        LogisticRegression(),
        RandomForestClassifier(20, min_samples_leaf=5, random_state=0),
        KNeighborsClassifier(25),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
    ],
)
def test_any_estimator_beside_a_tag_that_is_never_given(estimator):
    tags = csr_array(np.c_[Y, np.zeros(600)])
    error = audit_tags(VALUES, tags, estimator=estimator, random_state=0).error_proba.reshape(-1, 5)
    assert average_precision_score(IS_WRONG, error[:, :4].ravel()) > 0.6
    assert error[:, 4].max() < 0.05


def test_groups_and_splitters():
    groups = np.arange(600) // 6
    for cv in 3, GroupKFold(3):
        assert audit_tags(X, Y, groups=groups, cv=cv, **QUICK).apparent_noise_rate > 0.04
    error = audit_tags(X, Y, cv=TimeSeriesSplit(5), **QUICK).error_proba.reshape(Y.shape)
    assert np.isnan(error[:100]).all() and np.isfinite(error[100:]).all()


def test_knowing_which_tags_are_common_is_no_signal():
    with pytest.warns(NoVerdictWarning):
        audit = audit_tags(VALUES[::-1], Y.to_numpy(), random_state=0)
    assert np.isnan(audit.apparent_noise_rate) and not audit.is_suspect.any()


def test_a_column_that_lists_the_tags_is_named():
    with pytest.warns(ColumnWarning, match="'listed'"):
        audit_tags(X.assign(listed=Y.dot(Y.columns + " ")), Y, random_state=0)


@pytest.mark.parametrize("tag", Y.columns)
def test_any_tag_left_in_the_table_is_named(tag):
    with pytest.warns(ColumnWarning, match=f"'{tag}'"):
        audit_tags(X.assign(**{tag: Y[tag]}), Y, **QUICK)


@pytest.mark.filterwarnings("error")
def test_copies_are_no_leak_and_get_the_same_verdict():
    error = audit_tags(pd.concat([X, X]), pd.concat([Y, Y]), **QUICK).error_proba
    assert_allclose(*error.reshape(2, -1))


def test_the_estimators_own_error_is_the_one_raised():
    with pytest.raises(ValueError, match="'C' parameter"):
        audit_tags(X, Y, estimator=MultiOutputClassifier(LogisticRegression(C=-1)))


@pytest.mark.parametrize("names", [[2, 0, 1, 3], pd.date_range("2020", periods=4), list("aabc")])
def test_tags_of_any_name(names):
    tags = Y.set_axis(names, axis=1)
    audit = audit_tags(X, tags, **QUICK).update(TRUTH.ravel())
    for predictions in tags, pd.DataFrame(Y.to_numpy()):
        assert audit.estimate_accuracy(predictions)[0] == pytest.approx(1 - audit.noise_rate)


def test_the_summary_counts_only_the_open_suspects(audit):
    assert "may be missed" in repr(audit) and "may be missed" not in repr(audit.update(TRUTH))


def test_the_tables_own_tag_keeps_apart_from_ours():
    table = X.rename_axis("tag").assign(tag="<b>")
    audit = audit_tags(X.rename_axis("tag"), Y.rename(columns={"a": "<b>"}), **QUICK)
    sheet = audit.to_recheck(5, table)
    assert sheet.index.names == ["tag (table)", "tag"] and "tag" not in sheet
    assert "&lt;b&gt;" in audit._repr_html_() and "<b>" not in audit._repr_html_()


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([["a"], ["a", "b"]] * 300, "MultiLabelBinarizer"),
        (pd.Series([["a", "b"], ["b", "c"]] * 300), "MultiLabelBinarizer"),
        (Y.a, "audit_labels"),
        (Y[::-1], "another order"),
        (csr_array((600, 10**7)), "5,000,000 cells"),
    ],
)
def test_bad_tags_are_refused(tags, message):
    with pytest.raises(ValueError, match=message):
        audit_tags(X, tags)


DERIVED = {
    "no other tag": lambda tags: ~tags.any(axis=1),
    "parent": lambda tags: tags[:, :2].any(axis=1),
    "several tags": lambda tags: tags.sum(axis=1) > 1,
    "opposites": lambda tags: ~tags[:, :3],
}


@pytest.mark.parametrize("derive", DERIVED)
def test_a_derived_tag_does_not_vouch_for_errors(derive):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 6))
    truth = X[:, :5] > 0.8
    given = truth & (rng.random(truth.shape) > 0.3)
    plain, beside = (
        audit_tags(X, Y, estimator=LogisticRegression(), random_state=0).error_proba
        for Y in (given, np.c_[given, DERIVED[derive](given)])
    )
    doubts = [each.reshape(800, -1)[:, :5][given != truth].mean() for each in (plain, beside)]
    assert doubts[1] > doubts[0] - 0.1 > 0.4


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.LabelWarning")
@pytest.mark.parametrize("n_tags", [3, 4], ids=["at most one", "exactly one"])
def test_a_swap_among_tags_that_exclude_each_other_is_found(n_tags):
    X, truth = blobs(800, 4, separation=3)
    given, true = (np.eye(4, dtype=int)[y, :n_tags] for y in (flip(truth, 0.15), truth))
    is_suspect = audit_tags(X, given, random_state=0).is_suspect
    assert np.mean(is_suspect == (given != true).ravel()) > 0.98
