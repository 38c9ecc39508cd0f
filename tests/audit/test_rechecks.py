"""The loop of to_recheck and update."""

import io
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from datasets import customers, filled, scored_rows, swap
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, precision_recall_fscore_support
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    TableEncoder,
    audit_labels,
    audit_probabilities,
)

NAMES = np.array(["Cat", "Dog", "Eel"])
PROBA, CODES, TRUE_CODES = scored_rows()
GIVEN, TRUTH = NAMES[CODES], NAMES[TRUE_CODES]


@cache
def first_audit():
    return audit_probabilities(PROBA, pd.Series(GIVEN, np.arange(len(GIVEN)) % 7), random_state=0)


def through_csv(sheet, **options):
    return pd.read_csv(io.StringIO(sheet.to_csv()), **options)


def assert_same(audit, expected):
    assert audit.verified_label.tolist() == expected.verified_label.tolist()
    assert_allclose(audit.error_proba, expected.error_proba)
    assert_allclose(audit.noise_interval, expected.noise_interval)


def test_a_round_settles_its_rows_and_leaves_the_old_audit_alone():
    sheet = filled(first_audit(), 200, TRUTH)
    audit, is_wrong = pickle.loads(pickle.dumps(first_audit())).update(sheet), GIVEN != TRUTH
    assert first_audit().to_recheck(5).verified_label.isna().all()
    assert not first_audit().is_verified.any()
    assert np.isnan(first_audit().noise_interval).all()
    assert_array_equal(np.flatnonzero(audit.is_verified), np.sort(sheet.position))
    assert_array_equal(audit.error_proba[sheet.position], is_wrong[sheet.position])
    assert_array_equal(audit.likely_label[sheet.position], sheet.verified_label)
    assert_allclose(audit.true_proba.sum(axis=1), 1)
    assert audit.noise_interval[0] < is_wrong.mean() < audit.noise_interval[1]
    assert not set(audit.to_recheck(500).position) & set(sheet.position)


def test_the_errors_left_after_a_round_are_counted_within_a_tenth():
    misses = []
    for seed in range(10):
        audit = audit_probabilities(PROBA, GIVEN, random_state=seed)
        audit = audit.update(filled(audit, 200, TRUTH))
        misses.append(audit.errors_left / (GIVEN != TRUTH)[~audit.is_verified].sum() - 1)
    assert np.abs(misses).mean() < 0.1


def test_answers_show_errors_that_the_features_hide():
    table, truth = customers(1500)
    labels = swap(truth, (table.branch == "east") & (truth == "left"))
    estimator, is_wrong = make_pipeline(TableEncoder(), LogisticRegression()), labels != truth
    audit = first = audit_labels(table, labels, estimator=estimator, random_state=0)
    for _ in range(3):
        audit = audit.update(filled(audit, 50, truth))
    rest = ~audit.is_verified
    before, after = (
        average_precision_score(is_wrong[rest], each.error_proba[rest]) for each in (first, audit)
    )
    assert after > before + 0.2
    assert audit.noise_rate == pytest.approx(is_wrong.mean(), abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_a_refit_learns_from_the_errors_that_the_answers_only_point_to(seed):
    table, truth = customers(3500)
    rows, labels = table[:1500], swap(truth, (table.branch == "east") & (truth == "left"))[:1500]
    audit = audit_labels(rows, labels, random_state=seed)
    for _ in range(3):
        audit = audit.update(filled(audit, 40, truth))
    model, mended = NoiseCalibratedClassifier(random_state=0), audit.is_verified
    plain = model.fit(rows, np.where(mended, truth[:1500], labels)).score(
        table[1500:], truth[1500:]
    )
    model.fit(rows, labels, verified=audit.verified_label)
    assert model.score(table[1500:], truth[1500:]) > plain + 0.01


@pytest.mark.parametrize("rate", [0.01, 0.25])
def test_intervals_hold_the_truth(rate):
    proba, labels, truth = scored_rows(rate=rate)
    labels = np.where(np.arange(len(truth)) < 500 * rate, proba.argmax(axis=1), labels)
    predictions, held = proba.argmax(axis=1), []
    for seed in range(30):
        audit = audit_probabilities(proba, labels, random_state=seed)
        audit = audit.update(filled(audit, 200, truth))
        low, high = np.transpose([audit.noise_interval, audit.estimate_accuracy(predictions)[1:]])
        exact = np.mean(labels != truth), np.mean(predictions == truth)
        held.append((low <= exact) & (exact <= high) & (high - low < 0.2))
    assert np.mean(held, axis=0).min() >= 0.85


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.integers(1, 99), st.sampled_from([None, str]))
def test_order_extra_columns_and_half_sheets_change_nothing(seed, n_first, dtype):
    sheet = filled(first_audit(), 100, TRUTH)
    mixed = sheet.sample(frac=1, random_state=seed).assign(note="seen")
    half = mixed.assign(verified_label=mixed.verified_label.where(np.arange(100) < n_first))
    audit = first_audit().update(through_csv(half, dtype=dtype))
    assert audit.is_verified.sum() == n_first
    assert_same(
        audit.update(through_csv(mixed[n_first:], dtype=dtype)), first_audit().update(sheet)
    )


@pytest.mark.parametrize(
    ("classes", "typed"),
    [
        (["Cat", "Dog"], ["cat ", " DOG"]),
        ([1, 2], [1.0, "2"]),
        (["01", "02"], [1, 2.0]),
        ([False, True], ["FALSE", "true"]),
        ([False, True], [0.0, 1]),
    ],
)
def test_an_answer_means_the_one_class_that_it_can(classes, typed):
    proba, codes, truth = scored_rows(300, 2)
    audit = audit_probabilities(proba, np.array(classes)[codes], random_state=0)
    sheet = through_csv(filled(audit, 80, np.array(typed, object)[truth]))
    assert_same(audit.update(sheet), audit.update(filled(audit, 80, np.array(classes)[truth])))


def test_bad_sheets_are_named():
    sheet = filled(first_audit(), 10, TRUTH)
    row, other = sheet.position.iloc[0], NAMES[sheet.verified_label.iloc[0] != NAMES][0]
    for bad, message in (
        (sheet[:1].assign(verified_label="Cow"), rf"Cow.*{row}"),
        (pd.concat([sheet, sheet[:1].assign(verified_label=other)]), rf"different.*{row}"),
        (sheet.assign(position=sheet.position + 1), "audit that made the sheet"),
        (sheet.assign(position=-1), "positions"),
        (sheet.drop(columns="position"), "lacks the columns"),
        (TRUTH[:10], "each of the 1,500 rows"),
    ):
        with pytest.raises(ValueError, match=message):
            first_audit().update(bad)


def test_answers_in_the_order_of_the_ranking_are_refused():
    audit = audit_probabilities(PROBA, GIVEN)
    with pytest.raises(ValueError, match="another order"):
        audit.update(audit.to_frame().suggested_label)
    assert audit.update(pd.Series(TRUTH)).is_verified.all()


def test_a_class_that_read_csv_blanks_is_not_lost():
    names = np.array(["High", "Low", "None"])
    audit = audit_probabilities(PROBA, names[CODES])
    sheet = filled(audit, 50, names[TRUE_CODES])
    with pytest.raises(ValueError, match=r"'None'.*keep_default_na"):
        audit.update(through_csv(sheet))
    assert_same(audit.update(through_csv(sheet, keep_default_na=False)), audit.update(sheet))


def test_an_undecided_row_never_returns_and_widens_the_interval():
    sheet = filled(first_audit(), 200, TRUTH)
    unsure = sheet.assign(verified_label=sheet.verified_label.mask(np.arange(200) < 30, "?"))
    sure, audit = first_audit().update(sheet), first_audit().update(through_csv(unsure))
    assert audit.is_verified.sum() == 170
    assert not set(audit.to_recheck(2000).position) & set(sheet.position)
    assert np.diff(audit.noise_interval) > np.diff(sure.noise_interval) + 0.05
    assert_same(first_audit().update(audit.verified_label), audit)
    assert_same(audit.update(sheet), sure)


def test_a_later_answer_stands():
    sheet = filled(first_audit(), 50, TRUTH)
    assert_same(
        first_audit().update(sheet.assign(verified_label="Cat")).update(sheet),
        first_audit().update(sheet),
    )


def test_top_suspects_alone_give_chances_but_no_rate():
    verified = np.where(first_audit().error_proba > 0.9, TRUTH, None)
    again = audit_probabilities(PROBA, GIVEN, verified=verified, random_state=0)
    for audit in first_audit().update(verified), again:
        assert audit.is_verified.sum() > 100
        assert np.isnan([audit.noise_rate, audit.errors_left, *audit.noise_interval]).all()
        assert audit.error_proba.mean() == pytest.approx(np.mean(GIVEN != TRUTH), abs=0.01)


def test_every_row_verified_gives_exact_figures():
    audit, predictions = first_audit().update(TRUTH), NAMES[PROBA.argmax(axis=1)]
    assert_allclose([audit.noise_rate, *audit.noise_interval], np.mean(GIVEN != TRUTH))
    assert_allclose(audit.estimate_accuracy(predictions), np.mean(predictions == TRUTH))
    assert audit.errors_left == len(audit.to_recheck(10)) == 0
    assert "exact" in repr(audit)


def test_the_report_is_exact_once_every_row_is_verified():
    predictions = np.where(PROBA[:, 0] > 0.3, "Cat", "Dog")
    report = first_audit().update(TRUTH).estimate_report(predictions)
    exact = precision_recall_fscore_support(TRUTH, predictions, zero_division=np.nan)
    assert report.index.tolist() == NAMES.tolist()
    for end in "", "_low", "_high":
        assert_allclose(report[["precision" + end, "recall" + end]].T, exact[:2])


def test_the_report_is_nearer_the_truth_than_the_labels_are_and_its_intervals_hold():
    predictions, held, errors = NAMES[PROBA.argmax(axis=1)], [], []
    exact, plain = (precision_recall_fscore_support(y, predictions)[:2] for y in (TRUTH, GIVEN))
    assert first_audit().estimate_report(predictions).filter(like="_").isna().all(axis=None)
    for seed in range(15):
        audit = audit_probabilities(PROBA, GIVEN, random_state=seed)
        report = audit.update(filled(audit, 300, TRUTH)).estimate_report(predictions)
        guess, low, high = report.to_numpy().T.reshape(2, 3, 3).swapaxes(0, 1)
        held.append((low <= exact) & (exact <= high))
        errors.append(np.abs(guess - exact))
    assert np.mean(held) >= 0.85
    assert np.mean(errors) < np.abs(np.subtract(plain, exact)).mean() / 4


def test_the_first_sheet_probes_every_label():
    labels = np.where(TRUE_CODES == 0, CODES, TRUE_CODES)  # no row labelled Cat is wrong
    audit = audit_probabilities(PROBA, NAMES[labels], random_state=0)
    ranked = audit.to_frame()
    assert "Cat" not in set(ranked.given_label[:30])
    sheet = audit.to_recheck(30, random_share=0)
    assert set(ranked[ranked.given_label == "Cat"].position[:3]) <= set(sheet.position)


def test_bad_predictions_are_named():
    with pytest.raises(ValueError, match="one label for each"):
        first_audit().estimate_accuracy(PROBA)
    with pytest.raises(ValueError, match="not among the classes"):
        first_audit().estimate_accuracy(CODES)


@pytest.mark.parametrize("is_routing", [False, True])
def test_verified_is_cut_to_each_fold(is_routing):
    verified = first_audit().update(filled(first_audit(), 90, TRUTH)).verified_label
    with config_context(enable_metadata_routing=is_routing):
        folds = cross_validate(
            NoiseCalibratedClassifier(LogisticRegression()), PROBA, GIVEN,
            params={"verified": verified}, cv=3, return_estimator=True,
        )  # fmt: skip
    assert sum(model.audit_.is_verified.sum() for model in folds["estimator"]) == 2 * 90


def test_a_threshold_that_is_chosen_by_the_low_end_has_the_wanted_precision():
    proba, labels, truth = scored_rows(3000, n_classes=2)
    score = truth + np.random.default_rng(1).normal(0, 0.7, 3000)
    precisions = []
    for seed in range(20):
        audit = audit_probabilities(proba, labels, random_state=seed)
        audit = audit.update(filled(audit, 300, truth, random_share=1))
        reports = {at: audit.estimate_report(1 * (score >= at)) for at in np.linspace(0.4, 1.6, 7)}
        threshold = min(at for at, report in reports.items() if report.precision_low[1] >= 0.85)
        precisions.append(truth[score >= threshold].mean())
    assert np.mean(np.greater(precisions, 0.85)) >= 0.9
    assert np.median(precisions) < 0.92
