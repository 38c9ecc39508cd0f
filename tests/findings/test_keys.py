"""Every answer stays with its row while the table changes."""

import pickle
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, filled, flip, scored_rows, tagged
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_probabilities,
    audit_tags,
)
from sklearn_bitempered._findings.keys import Keys, row_digests
from sklearn_bitempered.exceptions import LabelWarning

QUICK = {"estimator": LogisticRegression(), "cv": 3, "random_state": 0}
X, TRUTH = blobs(900, separation=1.0)
GIVEN = flip(TRUTH, 0.2)
TABLE = pd.DataFrame(X, columns=list("abcde"))
NAMED = TABLE.set_axis([f"p{row}" for row in range(900)])
SHUFFLED = np.random.default_rng(0).permutation(900)
FIRST = audit_labels(TABLE, GIVEN, **QUICK)
RECHECKED = answered(FIRST, TRUTH, 90, 90)


def audit_rows(table, rows, labels=GIVEN, **more):
    """Audit some rows as a new export would hold them, with its own row numbers."""
    part = table.iloc[rows]
    part = part.reset_index(drop=True) if table is TABLE else part
    return audit_labels(part, labels[rows], **QUICK, **more)


def in_another_order(audit, seed):
    """Shuffle the rows that are still open in the random order."""
    draws, is_open = audit._record.draws.copy(), ~audit.is_verified
    draws[is_open] = np.random.default_rng(seed).permutation(draws[is_open])
    return replace(audit, _record=replace(audit._record, draws=draws))


def random_rows(audit):
    return set(audit._record.drawn)


@pytest.mark.filterwarnings("error::sklearn_bitempered.exceptions.LabelWarning")
@pytest.mark.parametrize("table", [TABLE, NAMED, TABLE.rename_axis("id")])
@pytest.mark.parametrize("route", ["audit", "stored audit", "sheet", "csv", "update"])
def test_answers_follow_their_rows_through_a_sorted_and_extended_table(table, route):
    first = audit_rows(table, np.arange(700))
    sheet = filled(first, 60, TRUTH)
    earlier = first.update(sheet)
    verified = {
        "sheet": sheet,
        "csv": pd.read_csv(StringIO(sheet.to_csv())),
        "stored audit": pickle.loads(pickle.dumps(earlier)),
    }.get(route, earlier)
    if route == "update":
        later = audit_rows(table, SHUFFLED).update(verified)
    else:
        later = audit_rows(table, SHUFFLED, verified=verified)
    expected = np.r_[earlier.verified_label, [None] * 200]
    assert_array_equal(later.verified_label, expected[SHUFFLED])


@settings(max_examples=15)
@given(st.integers(0, 2**16), st.integers(200, 900))
@pytest.mark.filterwarnings("ignore:.*answers are left out")
def test_no_answer_lands_on_another_row(seed, n_rows):
    rows = np.random.default_rng(seed).permutation(900)[:n_rows]
    later = audit_rows(TABLE, rows, verified=RECHECKED)
    assert_array_equal(later.verified_label, RECHECKED.verified_label[rows])
    assert set(rows[list(random_rows(later))]) >= random_rows(RECHECKED) & set(rows)


def test_the_random_order_does_not_depend_on_the_order_of_the_rows():
    drawn = audit_rows(TABLE, SHUFFLED)._record.draws
    assert_array_equal(drawn, FIRST._record.draws[SHUFFLED])
    reseeded = audit_labels(TABLE, GIVEN, **QUICK | {"random_state": 1})._record.draws
    assert abs(np.corrcoef(reseeded, FIRST._record.draws)[0, 1]) < 0.1


@pytest.mark.parametrize("route", ["audit", "sheet"])
def test_answers_whose_rows_are_gone_are_named(route):
    first = audit_rows(NAMED, np.arange(900))
    sheet = filled(first, 30, TRUTH)
    gone = sheet.position.iloc[4]
    verified = sheet if route == "sheet" else first.update(sheet)
    with pytest.warns(LabelWarning, match=rf"1 of the .* left out.*\D{gone}\D"):
        later = audit_rows(NAMED, np.delete(np.arange(900), gone), verified=verified)
    assert later.is_verified.sum() == 29


@pytest.mark.parametrize("verified", [RECHECKED, filled(FIRST, 30, TRUTH)])
def test_answers_for_another_table_are_refused(verified):
    with pytest.raises(ValueError, match=r"None of the rows .* ID as its index"):
        audit_labels(TABLE + 1, GIVEN, verified=verified, **QUICK)


def test_an_id_keeps_its_answer_when_the_cells_are_edited():
    earlier = answered(audit_rows(NAMED, np.arange(900)), TRUTH, 60)
    later = audit_rows((NAMED + 1).assign(f=0), SHUFFLED, verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])


def test_keys_never_change():
    """Sheets that are out hold them."""
    digests = row_digests(None, ((np.array(["p1", "p2"], object),), (None,)))["digests"]
    keys = Keys.of(digests[[0, 1, 1]], np.array([0, 1, 1]), np.array(["cat", "dog"]))
    assert keys.texts([0, 1, 2]) == [
        "r4384761204795b5ff469a80535e5793f",
        "rea6efa7247d90428ee7d6c0b8108194e",
        "rea6efa7247d90428ee7d6c0b8108194f",
    ]


def test_a_sheet_without_keys_goes_by_position():
    sheet = filled(FIRST, 60, TRUTH)
    by_position = FIRST.update(sheet.drop(columns="row_key"))
    assert_array_equal(by_position.error_proba, FIRST.update(sheet).error_proba)


def test_a_line_that_lost_its_key_goes_by_position_only_if_no_row_has_moved():
    sheet = filled(FIRST, 30, TRUTH)
    sheet.loc[sheet.index[3], "row_key"] = None
    assert FIRST.update(sheet).is_verified.sum() == 30
    with pytest.raises(ValueError, match=rf"no row_key at the positions \[{sheet.index[3]}\]"):
        audit_rows(TABLE, SHUFFLED, verified=sheet)


def test_a_sheet_comes_back_to_a_table_that_has_since_got_ids():
    sheet = filled(FIRST, 30, TRUTH)
    later = audit_rows(NAMED, SHUFFLED).update(sheet)
    assert_array_equal(later.verified_label, FIRST.update(sheet).verified_label[SHUFFLED])


def test_copies_of_a_row_are_rechecked_and_drawn_one_by_one():
    rows = np.arange(900) % 90
    earlier = answered(audit_rows(TABLE, rows), TRUTH[rows], 150)
    assert len(set(rows[list(random_rows(earlier))])) > 30
    later = audit_rows(TABLE, rows[SHUFFLED], verified=earlier)
    counts = (
        np.bincount(each[audit.is_verified], minlength=90)
        for each, audit in ((rows, earlier), (rows[SHUFFLED], later))
    )
    assert_array_equal(*counts)


def test_a_fit_keeps_the_interval():
    model = NoiseCalibratedClassifier(**QUICK).fit(TABLE, GIVEN, verified=RECHECKED)
    assert random_rows(model.audit_) == random_rows(RECHECKED)
    assert_allclose(model.audit_.noise_interval, RECHECKED.noise_interval, atol=0.02)


def test_rows_that_were_added_widen_the_interval_until_a_sheet_reaches_them():
    earlier = answered(audit_rows(TABLE, np.arange(700)), TRUTH, 150)
    later = audit_rows(TABLE, np.arange(900), verified=earlier)
    low, high = later.noise_interval
    assert low < np.mean(GIVEN != TRUTH) < high
    assert high - low > 0.2
    assert np.ptp(answered(later, TRUTH, 60).noise_interval) < 0.15


@pytest.mark.filterwarnings("ignore:.*answers are left out")
def test_each_fold_of_a_cross_validation_finds_its_own_answers():
    model = NoiseCalibratedClassifier(**QUICK)
    params = {"verified": RECHECKED}
    found = cross_validate(
        model, TABLE, GIVEN, params=params, cv=2, return_estimator=True, return_indices=True
    )
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        assert_array_equal(fitted.audit_.verified_label, RECHECKED.verified_label[rows])


@pytest.mark.parametrize("route", ["audit", "twice", "sheet"])
def test_labels_that_were_corrected_at_their_source(route):
    sheet = filled(FIRST, 120, TRUTH)
    earlier = FIRST.update(sheet)
    corrected = np.where(earlier.is_verified, TRUTH, GIVEN)
    later = audit_rows(TABLE, SHUFFLED, corrected, verified=sheet if route == "sheet" else earlier)
    if route == "twice":
        later = audit_labels(TABLE, corrected, verified=later, **QUICK)
    n_left = np.sum(corrected != TRUTH)
    assert later.errors_left == pytest.approx(n_left, rel=0.3)
    assert later.noise_rate == pytest.approx(later.errors_left / 900)
    assert not later.is_suspect[later.is_verified].any()
    assert f"{np.sum(corrected != GIVEN)} have since been corrected" in repr(later)


def test_removing_the_errors_found_does_not_make_a_table_look_clean():
    kept = np.flatnonzero(RECHECKED.error_proba < 1)
    n_left = np.sum((GIVEN != TRUTH)[kept])
    with pytest.warns(LabelWarning, match="left out"):
        later = audit_rows(TABLE, kept, verified=RECHECKED)
    assert later.errors_left == pytest.approx(RECHECKED.errors_left)
    assert later.errors_left == pytest.approx(n_left, rel=0.3)
    assert np.isnan(later.noise_interval).all()
    assert "needs new sheets" in repr(later)

    held = []
    for seed in range(20):
        with pytest.warns(LabelWarning, match="left out"):
            again = audit_rows(TABLE, kept, verified=in_another_order(RECHECKED, seed))
        low, high = answered(again, TRUTH[kept], 90).noise_interval
        held.append(low <= n_left / len(kept) <= high)
    assert np.mean(held) >= 0.85

    later = answered(later, TRUTH[kept], 90)
    next_week = audit_rows(TABLE, kept[::-1], verified=later)
    assert next_week.errors_left == pytest.approx(later.errors_left, rel=0.1)
    assert_allclose(next_week.noise_interval, later.noise_interval, atol=0.01)


def test_a_late_sheet_gives_an_interval_although_rows_were_added():
    earlier = audit_rows(TABLE, np.arange(800))
    sheet = filled(earlier, 120, TRUTH)
    later = audit_rows(TABLE, np.arange(900), verified=earlier).update(sheet)
    assert random_rows(later) >= random_rows(earlier.update(sheet))
    assert later.noise_interval[0] < np.mean(GIVEN != TRUTH) < later.noise_interval[1]


def test_row_numbers_beside_a_files_name_are_no_ids():
    index = pd.MultiIndex.from_product([["north", "south"], range(450)])
    earlier = answered(audit_labels(TABLE.set_axis(index), GIVEN, **QUICK), TRUTH, 60)
    table = TABLE.iloc[SHUFFLED].set_axis(index)
    later = audit_labels(table, GIVEN[SHUFFLED], verified=earlier, **QUICK)
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])


@pytest.mark.parametrize("route", ["audit", "sheet"])
@pytest.mark.parametrize(
    ("table", "labels"),
    [(TABLE.iloc[SHUFFLED].set_axis(NAMED.index), GIVEN[SHUFFLED]), (NAMED, (GIVEN + 1) % 3)],
)
def test_reused_ids_and_renumbered_classes_are_refused(table, labels, route):
    first = audit_labels(NAMED, GIVEN, **QUICK)
    sheet = filled(first, 120, TRUTH)
    verified = sheet if route == "sheet" else first.update(sheet)
    with pytest.raises(ValueError, match="another table's"):
        audit_labels(table, labels, verified=verified, **QUICK)


NUMBERED = TABLE.rename_axis("id")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (TABLE, NAMED),
        (NAMED, NAMED.rename({"p0": "p1"})),
        (NUMBERED.rename(str), NUMBERED + 1),
        (NUMBERED, (NUMBERED + 1).rename({FIRST.error_proba.argmin(): "A1"})),
    ],
)
def test_ids_that_come_go_or_change_their_type(before, after):
    earlier = answered(audit_labels(before, GIVEN, **QUICK), TRUTH, 60)
    later = audit_rows(after, SHUFFLED, verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])


def test_an_answer_that_names_a_lost_class_is_refused():
    with pytest.raises(ValueError, match=r"answers \[2\].*Spell the labels as they were"):
        audit_labels(TABLE, np.where(GIVEN == 2, 5, GIVEN), verified=RECHECKED, **QUICK)


@pytest.mark.parametrize("twins", [[0, 0, 0], [0, 1, 1]])
def test_a_late_sheet_after_one_of_three_equal_rows_was_corrected(twins):
    rows = np.r_[0, 0, 0, 3:900]
    labels = np.r_[twins, GIVEN[3:]]
    first = audit_labels(X[rows], labels, **QUICK)
    earlier = first.update([1] + [None] * 899)
    late = earlier.to_recheck(900).query("position == 1").assign(verified_label=2)
    later = audit_labels(X[rows], np.r_[1, labels[1:]], verified=earlier, **QUICK)
    assert later.update(late).verified_label[:3].tolist() == [1, 2, None]


def test_only_one_of_three_equal_errors_was_corrected():
    rows = np.r_[0, 0, 0, 3:900]
    earlier = audit_labels(
        X[rows], np.r_[0, 0, 0, GIVEN[3:]], verified=[1] * 3 + [None] * 897, **QUICK
    )
    later = audit_labels(X[rows], np.r_[1, 0, 0, GIVEN[3:]], verified=earlier, **QUICK)
    assert later.verified_label[:3].tolist() == [1, 1, 1]


def test_corrected_copies_keep_their_answers():
    rows = np.arange(900) % 300
    labels = flip(TRUTH[rows], 0.2)
    table = TABLE.iloc[rows].reset_index(drop=True)
    earlier = answered(audit_labels(table, labels, **QUICK), TRUTH[rows], 120)
    corrected = np.where(earlier.is_verified, TRUTH[rows], labels)
    later = audit_labels(table, corrected, verified=earlier, **QUICK)
    assert later.is_verified.sum() == 120
    assert not later.error_proba[later.is_verified].any()


def test_a_table_that_was_labelled_anew_is_judged_by_its_new_labels():
    labels = flip(TRUTH, 0.05, seed=1)
    later = audit_labels(TABLE, labels, verified=RECHECKED, **QUICK)
    assert later.noise_rate == pytest.approx(np.mean(labels != TRUTH), abs=0.025)


def test_ties_that_fall_otherwise_in_a_sorted_table_are_no_corrections():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(2)])
    earlier = answered(audit_annotations(TABLE, votes, **QUICK), TRUTH, 150)
    later = audit_annotations(TABLE.iloc[SHUFFLED], votes[SHUFFLED], verified=earlier, **QUICK)
    assert np.sum(later.given_label != earlier.given_label[SHUFFLED]) > 100
    assert set(SHUFFLED[list(random_rows(later))]) == random_rows(earlier)
    low, high = later.noise_interval
    assert low < np.mean(later.given_label != TRUTH[SHUFFLED]) < high


def test_a_sheet_of_tied_rows_comes_back_to_a_sorted_table():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(2)])
    first = audit_annotations(TABLE, votes, **QUICK)
    sheet = first.to_recheck(900)
    sheet = sheet[np.ptp(votes, axis=1)[sheet.position] > 0][:60]
    later = audit_annotations(TABLE.iloc[SHUFFLED], votes[SHUFFLED], **QUICK)
    later = later.update(sheet.assign(verified_label=sheet.given_label))
    assert set(SHUFFLED[later.is_verified]) == set(sheet.position)


def test_a_correction_that_makes_a_tie_is_no_confirmation():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(3)])
    earlier = answered(audit_annotations(TABLE, votes, **QUICK), TRUTH, 150)
    with_reviewer = np.column_stack([votes, earlier.verified_label])
    later = audit_annotations(TABLE, with_reviewer, verified=earlier, **QUICK)
    n_wrong = np.sum(earlier.is_verified & (earlier.given_label != TRUTH))
    assert f"of which {n_wrong} were wrong" in repr(later)


def test_an_update_learns_from_the_labels_that_corrected_rows_had():
    corrected = np.where(RECHECKED.is_verified, TRUTH, GIVEN)
    later = audit_labels(TABLE, corrected, **QUICK).update(RECHECKED)
    assert_array_equal(later.given_label, corrected)
    assert later.errors_left == pytest.approx(np.sum(corrected != TRUTH), rel=0.3)
    assert f"{np.sum(corrected != GIVEN)} have since been corrected" in repr(later)


def test_votes_that_were_corrected():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(3)])
    earlier = answered(audit_annotations(TABLE, votes, **QUICK), TRUTH, 150)
    votes[earlier.is_verified] = TRUTH[earlier.is_verified, None]
    later = audit_annotations(TABLE.iloc[SHUFFLED], votes[SHUFFLED], verified=earlier, **QUICK)
    assert_array_equal(later.is_verified, earlier.is_verified[SHUFFLED])
    n_left = np.sum(later.given_label != TRUTH[SHUFFLED])
    assert later.errors_left == pytest.approx(n_left, rel=0.3)
    n_corrected = np.sum(earlier.is_verified & (earlier.given_label != TRUTH))
    assert f"{n_corrected} have since been corrected" in repr(later)
    assert np.isfinite(later.noise_interval).all()


def test_tags_whose_rows_and_columns_were_sorted():
    rows, truth = tagged(400)
    tags = pd.DataFrame(truth * (np.random.default_rng(0).random(truth.shape) > 0.2))
    earlier = answered(audit_tags(rows, tags, **QUICK), truth.ravel(), 90)
    later = audit_tags(rows[::-1], tags.iloc[::-1, ::-1], verified=earlier, **QUICK)
    assert_array_equal(later.verified_label, earlier.verified_label[::-1])
    assert not np.isnan(later.noise_interval).any()


def test_a_new_tag_moves_no_answer_to_another():
    rows, truth = tagged(400)
    tags = pd.DataFrame(truth, columns=list("abcd"))
    earlier = answered(audit_tags(rows, tags.iloc[:, 1:], **QUICK), truth[:, 1:].ravel(), 60)
    later = audit_tags(rows, tags, verified=earlier, **QUICK)
    assert_array_equal(later.verified_label.reshape(-1, 4)[:, 1:].ravel(), earlier.verified_label)
    unnamed = answered(audit_tags(rows, truth[:, 1:], **QUICK), truth[:, 1:].ravel(), 60)
    with pytest.raises(ValueError, match="Name the tags"):
        audit_tags(rows, truth, verified=unnamed, **QUICK)


def test_probabilities_go_by_position_unless_they_have_ids():
    proba, labels, truth = scored_rows(900)
    earlier = answered(audit_probabilities(proba, labels, random_state=0), truth, 90)
    assert "row_key" not in earlier.to_recheck(5)
    later = audit_probabilities(proba**2 / (proba**2).sum(1)[:, None], labels, verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label)
    with pytest.raises(ValueError, match="ID as its index"):
        audit_probabilities(proba[SHUFFLED], labels[SHUFFLED], verified=earlier)

    labels = pd.Series(labels, NAMED.index)
    earlier = answered(audit_probabilities(proba, labels), truth, 90)
    later = audit_probabilities(proba[SHUFFLED], labels.iloc[SHUFFLED], verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])


def test_a_class_that_is_new_shifts_no_answer():
    names = np.array(["b", "c", "d"])
    earlier = answered(audit_labels(TABLE, names[GIVEN], **QUICK), names[TRUTH], 60)
    labels = np.where(~earlier.is_verified & (X[:, 0] > 2), "a", names[GIVEN])
    later = audit_labels(TABLE, labels, verified=earlier, **QUICK)
    assert_array_equal(later.verified_label, earlier.verified_label)


def test_editing_an_audits_arrays_changes_nothing_that_follows():
    audit = audit_labels(TABLE, GIVEN, **QUICK)
    sheet = filled(audit, 60, TRUTH)
    for values in vars(audit).values():
        if isinstance(values, np.ndarray):
            values[:] = 0
    assert_array_equal(audit.update(sheet).true_proba, FIRST.update(sheet).true_proba)


@pytest.mark.parametrize("mended_classes", [(0, 1, 2), (0, 1)])
def test_correcting_labels_beyond_the_rechecked_rows_starts_the_interval_anew(mended_classes):
    held = []
    for seed in range(10):
        first = audit_labels(NAMED, GIVEN, **QUICK | {"random_state": seed})
        polled = answered(first, TRUTH, 200, random_share=1)
        mended = np.where(polled.is_verified | np.isin(TRUTH, mended_classes), TRUTH, GIVEN)
        later = audit_labels(NAMED, mended, verified=polled, **QUICK)
        assert_array_equal(later.verified_label, polled.verified_label)
        assert np.isnan(later.noise_interval).all()
        assert not later.noise_rate > np.mean(mended != TRUTH) + 0.03
        low, high = answered(later, TRUTH, 150, random_share=1).noise_interval
        held.append(low <= np.mean(mended != TRUTH) <= high)
    assert np.mean(held) >= 0.8
