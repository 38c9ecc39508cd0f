"""An answer follows its row's ID. With no IDs the table must be the same. All else is refused."""

import pickle
from functools import cache
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, filled, flip, scored_rows, tagged
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from sklearn_bitempered import (
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_probabilities,
    audit_tags,
)
from sklearn_bitempered.exceptions import LabelWarning

QUICK = {"estimator": LogisticRegression(), "cv": 3, "random_state": 0}
X, TRUTH = blobs(900, separation=1.0)
GIVEN = flip(TRUTH, 0.2)
TABLE = pd.DataFrame(X, columns=list("abcde"))
NAMED = TABLE.set_axis([f"p{row}" for row in range(900)])
SHUFFLED = np.random.default_rng(0).permutation(900)


@cache
def first_audit():
    return audit_labels(NAMED, GIVEN, **QUICK)


@cache
def rechecked_audit():
    return answered(first_audit(), TRUTH, 90, 90)


def audit_rows(table, rows, labels=GIVEN, **more):
    """Audit some rows as a new export would hold them, with its own row numbers."""
    part = table.iloc[rows]
    part = part.reset_index(drop=True) if table is TABLE else part
    return audit_labels(part, labels[rows], **QUICK, **more)


def random_rows(audit):
    return set(audit._record.drawn)


@pytest.mark.filterwarnings("error::sklearn_bitempered.exceptions.LabelWarning")
@pytest.mark.parametrize(
    "table", [NAMED, TABLE.rename_axis("id"), TABLE.set_axis(pd.date_range("2020", periods=900))]
)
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


CHANGES = "sort", "cut", "extend", "repeat", "renumber", "drop IDs", "edit", "add column", "correct"


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**16),
    changes=st.lists(st.sampled_from(CHANGES), max_size=3, unique=True),
    index=st.sampled_from(["none", "numbers", "texts"]),
    route=st.sampled_from(["audit", "sheet", "update"]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_answer_lands_on_its_own_row_or_is_refused(seed, changes, index, route):
    """The cells are flags and blanks, so most rows have twins. `rows` says who is who."""
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(rng.choice([0, 1, np.nan], (240, 3)), columns=list("abc"))
    truth = rng.integers(2, size=240)
    labels = flip(truth, 0.2, seed)
    ids = {"none": cells.index, "numbers": cells.index.rename("id"), "texts": cells.index.map(str)}
    cells.index = ids[index]
    options = {"estimator": DummyClassifier(), "cv": 2, "random_state": 0}
    first = audit_labels(cells[:200], labels[:200], **options)
    sheet = filled(first, 60, truth)
    earlier = first.update(sheet)
    expected = np.r_[earlier.verified_label, [None] * 40]

    rows = np.arange(240 if "extend" in changes else 200)
    rows = rng.permutation(rows) if "sort" in changes else rows
    rows = rows[5:] if "cut" in changes else rows
    rows = np.r_[rows, rows[0]] if "repeat" in changes else rows
    table = cells.iloc[rows].copy()
    if index == "none" or "drop IDs" in changes:
        table = table.reset_index(drop=True)
    elif "renumber" in changes:
        table.index = pd.RangeIndex(len(rows)).astype(cells.index.dtype).rename(cells.index.name)
    if "edit" in changes:
        table.iloc[::7, 0] = 2
    if "add column" in changes:
        table["d"] = rng.random(len(rows))
    if "correct" in changes:
        labels = np.where(pd.notna(expected), truth, labels)

    try:
        if route == "update":
            later = audit_labels(table, labels[rows], **options).update(earlier)
        else:
            later = audit_labels(
                table, labels[rows], verified=sheet if route == "sheet" else earlier, **options
            )
    except ValueError as error:
        assert "ID" in str(error)
        allowed = (
            {"correct"} if index == "none" else set(CHANGES) - {"repeat", "renumber", "drop IDs"}
        )
        assert not set(changes) <= allowed
    else:
        is_first = ~pd.Index(rows).duplicated()  # under a new ID, a repeat is a new row
        assert later.verified_label.tolist() == np.where(is_first, expected[rows], None).tolist()


def test_the_random_order_does_not_depend_on_the_order_of_the_rows():
    drawn = audit_rows(NAMED, SHUFFLED)._record.draws
    assert_array_equal(drawn, first_audit()._record.draws[SHUFFLED])
    reseeded = audit_labels(NAMED, GIVEN, **QUICK | {"random_state": 1})._record.draws
    assert abs(np.corrcoef(reseeded, first_audit()._record.draws)[0, 1]) < 0.1


@pytest.mark.parametrize("route", ["audit", "sheet"])
def test_answers_whose_rows_are_gone_are_named(route):
    first = audit_rows(NAMED, np.arange(900))
    sheet = filled(first, 30, TRUTH)
    gone = sheet.position.iloc[4]
    verified = sheet if route == "sheet" else first.update(sheet)
    with pytest.warns(LabelWarning, match=rf"1 of the .* left out.*\D{gone}\D"):
        later = audit_rows(NAMED, np.delete(np.arange(900), gone), verified=verified)
    assert later.is_verified.sum() == 29


@pytest.mark.parametrize("route", ["audit", "sheet"])
@pytest.mark.parametrize(
    "changed",
    [TABLE + 1, TABLE[::-1], TABLE[1:], TABLE.assign(f=1), TABLE.replace(X[5, 0], 0)],
    ids=["other cells", "sorted", "cut", "a new column", "one cell"],
)
def test_with_no_ids_any_other_table_is_refused(changed, route):
    first = audit_labels(TABLE, GIVEN, **QUICK)
    sheet = filled(first, 30, TRUTH)
    verified = sheet if route == "sheet" else first.update(sheet)
    with pytest.raises(ValueError, match="earlier table again with an ID as its index"):
        audit_labels(changed, GIVEN[changed.index], verified=verified, **QUICK)


@pytest.mark.parametrize("table", [TABLE, NAMED.rename({"p0": "p1"})], ids=["none", "repeated"])
def test_a_table_that_lost_its_ids_is_refused_but_takes_a_series(table):
    with pytest.raises(ValueError, match="repeats one or has none"):
        audit_labels(table, GIVEN, verified=rechecked_audit(), **QUICK)
    answers = pd.Series(rechecked_audit().verified_label, table.index)
    later = audit_labels(table, GIVEN, verified=answers, **QUICK)
    assert_array_equal(later.verified_label, rechecked_audit().verified_label)


@pytest.mark.parametrize("route", ["audit", "sheet", "update"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.assign(f=1),
        lambda table: table.drop(columns="b"),
        lambda table: table[table.columns[::-1]].astype(np.float32),
        lambda table: table.assign(a=table.a.where(np.arange(900) % 4 == 0, 0)),
    ],
    ids=["a new column", "a dropped column", "saved otherwise", "most rows edited"],
)
def test_an_id_keeps_its_answer_and_the_rate_when_the_table_is_edited(edit, route):
    sheet = filled(first_audit(), 90, TRUTH)
    earlier = first_audit().update(sheet)
    if route == "update":
        later = audit_rows(edit(NAMED), SHUFFLED).update(earlier)
    else:
        later = audit_rows(edit(NAMED), SHUFFLED, verified=sheet if route == "sheet" else earlier)
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])
    assert set(SHUFFLED[list(random_rows(later))]) == random_rows(earlier)


@pytest.mark.parametrize("route", ["audit", "sheet"])
@pytest.mark.parametrize("removed", [0, 450, 800])
def test_an_index_that_was_numbered_anew_is_refused(removed, route):
    """The table is sorted by label, so the labels hardly show it."""
    order = np.argsort(GIVEN, kind="stable")
    table, labels = pd.DataFrame(X[order]).rename_axis("row"), GIVEN[order]
    first = audit_labels(table, labels, **QUICK)
    sheet = filled(first, 120, TRUTH[order])
    table = table.drop(removed).reset_index(drop=True).rename_axis("row")
    with pytest.raises(ValueError, match="numbered anew"):
        audit_labels(
            table,
            np.delete(labels, removed),
            verified=sheet if route == "sheet" else first.update(sheet),
            **QUICK,
        )


def test_ids_are_compared_exactly():
    table = TABLE.set_axis([f"{row:03}" for row in range(900)])
    earlier = answered(audit_labels(table, GIVEN, **QUICK), TRUTH, 30)
    with pytest.raises(ValueError, match="None of the rows"):
        audit_labels(TABLE.rename_axis("id"), GIVEN, verified=earlier, **QUICK)


def test_a_label_that_was_typed_over_on_a_sheet_is_refused():
    sheet = filled(first_audit(), 30, TRUTH)
    with pytest.raises(ValueError, match="write answers only in verified_label"):
        first_audit().update(sheet.assign(given_label=sheet.verified_label))


def test_a_sheet_without_keys_goes_by_position():
    sheet = filled(first_audit(), 60, TRUTH)
    by_position = first_audit().update(sheet.drop(columns="row_key"))
    assert_array_equal(by_position.error_proba, first_audit().update(sheet).error_proba)


def test_a_line_that_lost_its_key_goes_by_position_only_if_no_row_has_moved():
    sheet = filled(first_audit(), 30, TRUTH)
    sheet.loc[sheet.index[3], "row_key"] = None
    assert first_audit().update(sheet).is_verified.sum() == 30
    with pytest.raises(
        ValueError, match=rf"no row_key at the positions \[{sheet.position.iloc[3]}\]"
    ):
        audit_rows(NAMED, SHUFFLED, verified=sheet)


def test_a_table_can_gain_its_ids():
    first = audit_labels(TABLE, GIVEN, **QUICK)
    sheet = filled(first, 90, TRUTH)
    earlier = first.update(sheet)
    assert_array_equal(first_audit().update(sheet).verified_label, earlier.verified_label)
    later = audit_rows(
        NAMED, SHUFFLED, verified=audit_labels(NAMED, GIVEN, verified=earlier, **QUICK)
    )
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])
    assert_allclose(later.noise_interval, earlier.noise_interval, atol=0.02)


def test_a_fit_keeps_the_interval():
    model = NoiseCalibratedClassifier(**QUICK).fit(NAMED, GIVEN, verified=rechecked_audit())
    assert random_rows(model.audit_) == random_rows(rechecked_audit())
    assert_allclose(model.audit_.noise_interval, rechecked_audit().noise_interval, atol=0.02)


@pytest.mark.filterwarnings("ignore:.*answers are left out")
def test_each_fold_of_a_cross_validation_finds_its_own_answers():
    model = NoiseCalibratedClassifier(**QUICK)
    params = {"verified": rechecked_audit()}
    found = cross_validate(
        model, NAMED, GIVEN, params=params, cv=2, return_estimator=True, return_indices=True
    )
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        assert_array_equal(fitted.audit_.verified_label, rechecked_audit().verified_label[rows])


@pytest.mark.parametrize("route", ["audit", "twice", "sheet"])
def test_labels_that_were_corrected_at_their_source(route):
    sheet = filled(first_audit(), 120, TRUTH)
    earlier = first_audit().update(sheet)
    corrected = np.where(earlier.is_verified, TRUTH, GIVEN)
    later = audit_rows(NAMED, SHUFFLED, corrected, verified=sheet if route == "sheet" else earlier)
    if route == "twice":
        later = audit_labels(NAMED, corrected, verified=later, **QUICK)
    n_left = np.sum(corrected != TRUTH)
    assert later.errors_left == pytest.approx(n_left, rel=0.3)
    assert later.noise_rate == pytest.approx(later.errors_left / 900)
    assert not later.is_suspect[later.is_verified].any()
    assert f"{np.sum(corrected != GIVEN)} have since been corrected" in repr(later)


def changed_tables(earlier):
    """Yield the rows and the labels of tables for which an earlier sample of 800 rows is none."""
    is_verified = np.r_[earlier.is_verified, [False] * 100]
    old = np.arange(800)
    yield "extended", np.arange(900), GIVEN
    yield "cut", old[100:], GIVEN
    yield "errors removed", old[earlier.error_proba < 1], GIVEN
    yield "more corrected", old, np.where(is_verified | (TRUTH < 2), TRUTH, GIVEN)
    yield "all corrected", old, TRUTH
    yield "labelled anew", old, flip(TRUTH, 0.05, seed=1)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.LabelWarning")
@pytest.mark.parametrize("route", ["audit", "sheet"])
def test_in_a_changed_table_the_answers_stay_and_the_rate_starts_anew(route):
    held, errors = [], []
    for seed in range(6):
        options = QUICK | {"random_state": seed}
        first = audit_labels(NAMED[:800], GIVEN[:800], **options)
        sheet = filled(first, 180, TRUTH)
        earlier = first.update(sheet)
        for _, rows, labels in changed_tables(earlier):
            verified = sheet if route == "sheet" else earlier
            later = audit_labels(NAMED.iloc[rows], labels[rows], verified=verified, **options)
            assert_array_equal(
                later.verified_label, np.r_[earlier.verified_label, [None] * 100][rows]
            )
            assert np.isnan([later.noise_rate, later.errors_left, *later.noise_interval]).all()
            assert "the rate must be measured again" in repr(later)
            later = answered(later, TRUTH[rows], 100, random_share=1)
            rate = np.mean((labels != TRUTH)[rows])
            held.append(later.noise_interval[0] <= rate <= later.noise_interval[1])
            errors.append(abs(later.noise_rate - rate))
    assert np.mean(held) >= 0.85
    assert np.mean(errors) < 0.015 and max(errors) < 0.05


@pytest.mark.parametrize("by_weight", [False, True])
@pytest.mark.filterwarnings("ignore:.*answers are left out")
def test_removing_the_errors_found_does_not_make_a_table_look_clean(by_weight):
    is_kept = rechecked_audit().error_proba < 1
    if by_weight:
        later = audit_labels(
            NAMED, GIVEN, sample_weight=is_kept, verified=rechecked_audit(), **QUICK
        )
    else:
        later = audit_rows(NAMED, np.flatnonzero(is_kept), verified=rechecked_audit())
    assert np.isnan(later.noise_rate)
    unaided = audit_rows(NAMED, np.flatnonzero(is_kept)).error_proba[
        ~rechecked_audit().is_verified[is_kept]
    ]
    assert np.nansum(later.error_proba[~later.is_verified]) > 0.9 * unaided.sum()


def test_one_changed_label_without_an_answer_ends_the_sample():
    labels = GIVEN.copy()
    labels[np.argmin(rechecked_audit().is_verified)] += 1
    assert np.isnan(audit_labels(NAMED, labels % 3, verified=rechecked_audit(), **QUICK).noise_rate)


def test_row_numbers_beside_a_files_name_are_no_ids():
    index = pd.MultiIndex.from_product([["north", "south"], range(450)])
    earlier = answered(audit_labels(TABLE.set_axis(index), GIVEN, **QUICK), TRUTH, 60)
    with pytest.raises(ValueError, match="With no IDs"):
        audit_labels(
            TABLE.iloc[SHUFFLED].set_axis(index), GIVEN[SHUFFLED], verified=earlier, **QUICK
        )


@pytest.mark.parametrize("route", ["audit", "sheet"])
@pytest.mark.parametrize(
    ("table", "labels"),
    [(TABLE.iloc[SHUFFLED].set_axis(NAMED.index), GIVEN[SHUFFLED]), (NAMED, (GIVEN + 1) % 3)],
)
def test_reused_ids_and_renumbered_classes_are_refused(table, labels, route):
    first = audit_labels(NAMED, GIVEN, **QUICK)
    sheet = filled(first, 120, TRUTH)
    verified = sheet if route == "sheet" else first.update(sheet)
    with pytest.raises(ValueError, match=r"numbered anew|another table's"):
        audit_labels(table, labels, verified=verified, **QUICK)


def test_an_answer_that_names_a_lost_class_is_refused():
    with pytest.raises(ValueError, match=r"answers \[2\].*Spell the labels as they were"):
        audit_labels(NAMED, np.where(GIVEN == 2, 5, GIVEN), verified=rechecked_audit(), **QUICK)


def test_ties_that_fall_otherwise_in_a_sorted_table_are_no_corrections():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(2)])
    earlier = answered(audit_annotations(NAMED, votes, **QUICK), TRUTH, 150)
    later = audit_annotations(NAMED.iloc[SHUFFLED], votes[SHUFFLED], verified=earlier, **QUICK)
    assert np.sum(later.given_label != earlier.given_label[SHUFFLED]) > 100
    assert set(SHUFFLED[list(random_rows(later))]) == random_rows(earlier)
    low, high = later.noise_interval
    assert low < np.mean(later.given_label != TRUTH[SHUFFLED]) < high


def test_a_sheet_of_tied_rows_comes_back_to_a_sorted_table():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(2)])
    first = audit_annotations(NAMED, votes, **QUICK)
    sheet = first.to_recheck(900)
    sheet = sheet[np.ptp(votes, axis=1)[sheet.position] > 0][:60]
    later = audit_annotations(NAMED.iloc[SHUFFLED], votes[SHUFFLED], **QUICK)
    later = later.update(sheet.assign(verified_label=sheet.given_label))
    assert set(SHUFFLED[later.is_verified]) == set(sheet.position)


def test_a_correction_that_makes_a_tie_is_no_confirmation():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(3)])
    earlier = answered(audit_annotations(NAMED, votes, **QUICK), TRUTH, 150)
    with_reviewer = np.column_stack([votes, earlier.verified_label])
    later = audit_annotations(NAMED, with_reviewer, verified=earlier, **QUICK)
    n_wrong = np.sum(earlier.is_verified & (earlier.given_label != TRUTH))
    assert f"of which {n_wrong} were wrong" in repr(later)


def test_an_update_learns_from_the_labels_that_corrected_rows_had():
    shares = []
    for seed in range(6):
        first = audit_labels(NAMED, GIVEN, **QUICK | {"random_state": seed})
        earlier = answered(first, TRUTH, 90, 90)
        corrected = np.where(earlier.is_verified, TRUTH, GIVEN)
        later = audit_labels(NAMED, corrected, **QUICK).update(earlier)
        assert_array_equal(later.given_label, corrected)
        assert f"{np.sum(corrected != GIVEN)} have since been corrected" in repr(later)
        shares.append(later.errors_left / np.sum(corrected != TRUTH))
    assert np.mean(shares) == pytest.approx(1, abs=0.3)


def test_a_late_sheet_counts_the_errors_left_in_a_corrected_table():
    shares = []
    for seed in range(4):
        options = QUICK | {"random_state": seed}
        sheet = filled(audit_labels(NAMED, GIVEN, **options), 180, TRUTH)
        corrected = GIVEN.copy()
        corrected[sheet.position] = TRUTH[sheet.position]
        later = audit_labels(NAMED, corrected, **options).update(sheet)
        shares.append(later.errors_left / np.sum(corrected != TRUTH))
    assert np.mean(shares) == pytest.approx(1, abs=0.3)


def test_corrected_votes_say_nothing_of_a_row_with_no_vote():
    votes = np.where(np.arange(900) < 100, np.nan, GIVEN)[:, None]
    sheet = filled(audit_annotations(NAMED, votes, **QUICK), 90, TRUTH)
    votes[sheet.position, 0] = TRUTH[sheet.position]
    later = audit_annotations(NAMED, votes, **QUICK)
    assert_allclose(later.update(sheet).true_proba[:100], later.true_proba[:100], atol=1e-6)


def test_votes_that_were_corrected():
    votes = np.column_stack([flip(TRUTH, 0.35, seed) for seed in range(3)])
    earlier = answered(audit_annotations(NAMED, votes, **QUICK), TRUTH, 150)
    votes[earlier.is_verified] = TRUTH[earlier.is_verified, None]
    later = audit_annotations(NAMED.iloc[SHUFFLED], votes[SHUFFLED], verified=earlier, **QUICK)
    assert_array_equal(later.is_verified, earlier.is_verified[SHUFFLED])
    n_left = np.sum(later.given_label != TRUTH[SHUFFLED])
    assert later.errors_left == pytest.approx(n_left, rel=0.3)
    n_corrected = np.sum(earlier.is_verified & (earlier.given_label != TRUTH))
    assert f"{n_corrected} have since been corrected" in repr(later)
    assert np.isfinite(later.noise_interval).all()


def test_tags_whose_rows_and_columns_were_sorted():
    rows, truth = tagged(400)
    tags = pd.DataFrame(truth * (np.random.default_rng(0).random(truth.shape) > 0.2)).rename_axis(
        "id"
    )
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
    with pytest.raises(ValueError, match="labels must agree"):
        audit_probabilities(proba[SHUFFLED], labels[SHUFFLED], verified=earlier)

    labels = pd.Series(labels, NAMED.index)
    earlier = answered(audit_probabilities(proba, labels), truth, 90)
    later = audit_probabilities(proba[SHUFFLED], labels.iloc[SHUFFLED], verified=earlier)
    assert_array_equal(later.verified_label, earlier.verified_label[SHUFFLED])


def test_a_class_that_is_new_shifts_no_answer():
    names = np.array(["b", "c", "d"])
    earlier = answered(audit_labels(NAMED, names[GIVEN], **QUICK), names[TRUTH], 60)
    labels = np.where(~earlier.is_verified & (X[:, 0] > 2), "a", names[GIVEN])
    later = audit_labels(NAMED, labels, verified=earlier, **QUICK)
    assert_array_equal(later.verified_label, earlier.verified_label)


def test_editing_an_audits_arrays_changes_nothing_that_follows():
    audit = audit_labels(NAMED, GIVEN, **QUICK)
    sheet = filled(audit, 60, TRUTH)
    for values in vars(audit).values():
        if isinstance(values, np.ndarray):
            values[:] = 0
    assert_array_equal(audit.update(sheet).true_proba, first_audit().update(sheet).true_proba)
