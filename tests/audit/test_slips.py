"""Answers, predictions, groups and indexes as people really pass them."""

import io
import pickle
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, filled, flip, scored_rows, unclear_rows
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
    audit_labels,
    audit_probabilities,
)
from sklearn_bitempered.exceptions import LabelWarning, NoVerdictWarning

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::sklearn_bitempered.exceptions.NoVerdictWarning"
)

PROBA, GIVEN, TRUTH = scored_rows(rate=0.08)


@cache
def first_audit():
    return audit_probabilities(PROBA, GIVEN, random_state=0)


@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.6, 0.3, 0.1]])
@pytest.mark.parametrize("n_answers", [0, 10, 60])
@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_useless_features_give_the_base_rate(estimator, n_answers, shares):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(4000, 4)), rng.choice(len(shares), 4000, p=shares)
    verified = np.where(np.arange(800) < n_answers, y[:800], None)
    model = NoiseCalibratedClassifier(estimator, random_state=0)
    proba = model.fit(X[:800], y[:800], verified=verified).predict_proba(X[800:])
    assert log_loss(y[800:], proba) < -np.log(shares) @ shares + 0.03


def test_with_no_verdict_an_estimator_is_not_corrected():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 4)), rng.random(500) < 0.3
    with pytest.warns(NoVerdictWarning):
        model = NoiseCalibratedClassifier(LogisticRegression(), random_state=0).fit(X, y)
    plain = LogisticRegression().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), plain, atol=1e-3)


def test_answers_correct_an_estimator_where_the_features_give_no_verdict():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(800, 4)), rng.random(800) < 0.6
    given, verified = truth & (rng.random(800) < 0.5), np.where(np.arange(800) < 100, truth, None)
    model = NoiseCalibratedClassifier(LogisticRegression(), random_state=0)
    proba = model.fit(X, given, verified=verified).predict_proba(X)
    assert proba[:, 1].mean() == pytest.approx(0.6, abs=0.07)


def only_corrections(sheet):
    return sheet.assign(verified_label=np.where(GIVEN != TRUTH, TRUTH, np.nan)[sheet.position])


def test_blanks_are_not_confirmations():
    sheet = only_corrections(first_audit().to_recheck(240))
    vector = np.full(len(GIVEN), np.nan)
    vector[sheet.position] = sheet.verified_label
    for answers in sheet, sheet.dropna(), vector:
        with pytest.warns(LabelWarning, match="blank is no confirmation.*fillna"):
            first_audit().update(answers)
    with pytest.warns(LabelWarning, match="blank is no confirmation"):
        audit_probabilities(PROBA, GIVEN, verified=vector)
    sheet["verified_label"] = sheet["verified_label"].fillna(sheet["given_label"])
    assert first_audit().update(sheet).noise_rate == pytest.approx(
        np.mean(GIVEN != TRUTH), abs=0.02
    )


@pytest.mark.parametrize("blank", [None, np.nan, "", " "])
def test_a_sheet_with_its_answers_in_another_column(blank):
    sheet = filled(first_audit(), 30, TRUTH)
    sheet = sheet.assign(checked=sheet.verified_label, verified_label=blank)
    with pytest.warns(LabelWarning, match="no answer in verified_label"):
        assert not first_audit().update(sheet).is_verified.any()
    with pytest.warns(LabelWarning, match="no answer in verified_label"):
        audit_probabilities(PROBA, GIVEN, verified=sheet)
    # When every row is answered, the next sheet has no rows, and that is no slip.
    assert first_audit().update(sheet[:0]).error_proba == pytest.approx(first_audit().error_proba)


@pytest.mark.parametrize("n_earlier", [0, 90])
@pytest.mark.parametrize("through", ["update", "verified"])
def test_corrections_alone_are_kept_but_make_no_other_row_a_suspect(n_earlier, through):
    X, given, truth = unclear_rows()
    audit = partial(audit_labels, X, given, estimator=LogisticRegression(), random_state=0)
    before = answered(audit(), truth, *[n_earlier] * bool(n_earlier))
    sheet = filled(before, 300, truth)
    is_wrong = sheet.verified_label != sheet.given_label
    with warnings.catch_warnings(action="ignore", category=LabelWarning):
        after = before.update(sheet[is_wrong])
        after = after if through == "update" else audit(verified=after)
    assert after.is_verified.sum() == n_earlier + is_wrong.sum()
    assert after.error_proba.mean() < np.mean(given != truth) + 0.06
    whole = after.update(sheet)
    assert whole.noise_rate == pytest.approx(np.mean(given != truth), abs=0.04)


def test_honest_answers_get_no_such_warning():
    sheet, top = first_audit().to_recheck(90), first_audit().to_frame()[:20]
    for part in sheet[:2], sheet[:10], sheet.sample(30, random_state=0):
        answers = np.where(sheet.position.isin(part.position), TRUTH[sheet.position], None)
        assert first_audit().update(sheet.assign(verified_label=answers)).is_verified.any()
    assert (
        first_audit().update(top.assign(verified_label=TRUTH[top.position])).is_verified.sum() == 20
    )


@pytest.mark.parametrize("classes", [[0, 1], [False, True], [0, 1, 2], ["cat", "dog"]])
def test_a_mask_is_refused_and_the_whole_truth_is_taken(classes):
    proba, given, truth = scored_rows(n_classes=len(classes), rate=0.3)
    classes, mask = np.array(classes), np.arange(len(given)) % 10 == 0
    audit = audit_probabilities(proba, classes[given], random_state=0)
    masks = [mask, audit.is_suspect, mask.tolist(), np.ones_like(mask)]
    for verified in masks + [mask.astype(int)] * (classes.dtype.kind != "U"):
        with pytest.raises(ValueError, match=r"mask, pass numpy\.where"):
            audit.update(verified)
    assert audit.update(classes[truth]).noise_rate == pytest.approx(np.mean(given != truth))


def test_the_whole_truth_about_a_rare_class_is_taken():
    truth = (np.arange(2000) % 40 == 0).astype(int)
    given = flip(truth, 0.25)
    audit = audit_probabilities(np.eye(2)[truth] * 0.5 + 0.25, given, verified=truth)
    assert audit.noise_rate == pytest.approx(np.mean(given != truth))


@pytest.mark.parametrize("name", ["given_label", "suggested_label"])
def test_a_ranked_column_is_refused(name):
    column = first_audit().to_frame()[name]
    refit = lambda verified: audit_probabilities(PROBA, GIVEN, verified=verified)  # noqa: E731
    for call in first_audit().update, first_audit().estimate_accuracy, refit:
        for form in column, column.to_numpy(), column.reset_index(drop=True):
            with pytest.raises(ValueError, match="another order"):
                call(form)
    assert answered(first_audit(), TRUTH, 60).estimate_accuracy(column.sort_index())[0] > 0.85


@pytest.mark.parametrize("name", ["None", "NA", "#N/A"])
def test_an_answer_that_was_read_as_a_blank(name):
    classes = np.array(["mild", "severe", name])
    audit = audit_probabilities(PROBA, classes[GIVEN], classes=classes, random_state=0)
    sheet = filled(audit, 60, classes[TRUTH])

    def read(frame, **options):
        return pd.read_csv(io.StringIO(frame.to_csv()), **options)

    for frame in sheet, sheet[sheet.given_label != name]:
        with pytest.raises(ValueError, match="keep_default_na"):
            audit.update(read(frame))
    with pytest.warns(LabelWarning, match="keep_default_na"):
        audit.update(read(sheet[["position", "verified_label"]]))
    assert audit.update(read(sheet, keep_default_na=False)).is_verified.sum() == 60


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_third_of_the_rows_are_random_across_short_sheets(size):
    audit = first_audit()
    for _ in range(60 // size):
        assert np.isnan(audit.noise_interval[0]) or audit.is_verified.sum() > 45
        audit = answered(audit, TRUTH, size)
    assert np.isfinite(audit.noise_interval).all()


def test_empty_rows_are_named():
    X, y = blobs(60)
    table = pd.DataFrame(X).assign(label=np.array(list("abc"))[y]).set_axis(range(100, 160))
    table.loc[[103, 140]] = None
    named = r"positions \[3, 40\] \(index \[103, 140\]\)"
    for call in audit_labels, BiTemperedClassifier().fit:
        with pytest.raises(ValueError, match=named):
            call(table.drop(columns="label"), table.label)
    for extra in {"groups": table.label}, {"sample_weight": table[0].abs()}:
        with pytest.raises(ValueError, match=named):
            audit_labels(X, y, **extra)


def test_two_unicode_forms_of_a_label_are_shown_apart():
    X, y = blobs(60)
    with pytest.warns(LabelWarning, match=r"cafe\\u0301.*caf\\xe9"):
        BiTemperedClassifier().fit(X, np.array(["caf\xe9", "cafe\u0301", "tea"])[y])


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_of_mixed_types(cv):
    X, y = blobs(150)
    plain = (np.arange(150) // 3).astype(str)
    mixed = pd.Series([[int, float, str][row % 3](group) for row, group in enumerate(plain)])
    options = {"estimator": LogisticRegression(), "cv": cv, "random_state": 0}
    one, other = (audit_labels(X, y, groups=groups, **options) for groups in (plain, mixed))
    np.testing.assert_array_equal(one.error_proba, other.error_proba)
    assert BiTemperedClassifierCV(cv=cv, alphas=[1]).fit(X, y, groups=mixed).score(X, y) > 0.8


ZONED = pd.date_range("2024-03-30", periods=len(GIVEN), freq="h", tz="Europe/Paris", name="when")
INDEXES = {
    "zoned": ZONED,
    "offset": ZONED.tz_convert("+05:30"),
    "periods": pd.period_range("2020", periods=len(GIVEN), freq="W"),
    "months": pd.period_range("1900", periods=len(GIVEN), freq="M"),
    "intervals": pd.interval_range(0, periods=len(GIVEN), closed="left"),
    "zoned intervals": pd.IntervalIndex.from_arrays(ZONED, ZONED + pd.Timedelta("1h")),
    "bins": pd.CategoricalIndex(pd.cut(np.arange(len(GIVEN)), 5)),
    "levels": pd.MultiIndex.from_arrays([ZONED, np.arange(len(GIVEN)) % 2]),
    "surrogates": pd.Index([f"caf\udce9{row}" for row in range(len(GIVEN))], object),
}


@pytest.mark.parametrize("name", INDEXES)
def test_any_index_is_kept_as_plain_arrays(name):
    index = INDEXES[name]
    stored = pickle.dumps(audit_probabilities(pd.DataFrame(PROBA, index), GIVEN, random_state=0))
    assert b"pandas" not in stored
    audit = pickle.loads(stored)
    frame = audit.to_frame().sort_values("position")
    assert list(map(str, frame.index)) == list(map(str, index))
    assert frame.index.names == index.names
    assert repr(audit).encode()
    assert audit.update(pd.Series(TRUTH, index)).is_verified.all()


def test_skops_loads_a_zoned_index():
    skops = pytest.importorskip("skops.io")
    audit = audit_probabilities(pd.DataFrame(PROBA, ZONED), GIVEN, random_state=0)
    loaded = skops.loads(skops.dumps(audit), trusted=[type(audit)])
    pd.testing.assert_frame_equal(loaded.to_frame(), audit.to_frame())
