"""Which rows of the sheets are random, and what the intervals make of them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from datasets import answered, filled, scored_rows
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_bitempered import audit_probabilities

PROBA, GIVEN, TRUTH = scored_rows()
RATE = np.mean(GIVEN != TRUTH)


@cache
def first_audit():
    return audit_probabilities(PROBA, GIVEN, random_state=0)


@cache
def random_order():
    return first_audit().to_recheck(len(GIVEN), random_share=1).position.to_numpy()


def own_sample(seed, size=200):
    rows = np.random.default_rng(seed).choice(len(TRUTH), size, replace=False)
    return np.where(np.isin(np.arange(len(TRUTH)), rows), TRUTH, None)


@given(st.floats(0, 1), st.integers(0, 300))
def test_a_sheet_has_its_share_of_random_rows(share, n_rows):
    rows = set(first_audit().to_recheck(n_rows, random_share=share).position)
    n_random = int(share * n_rows)
    assert len(rows) == n_rows
    assert set(random_order()[:n_random]) <= rows
    suspects = first_audit().to_recheck(max(0, n_rows - n_random - 1), random_share=0).position
    assert set(suspects) <= rows


def test_a_poll_ignores_the_ranking():
    other = audit_probabilities(PROBA**3 / (PROBA**3).sum(1, keepdims=True), GIVEN, random_state=0)
    assert_array_equal(other.to_recheck(100, random_share=1).position, random_order()[:100])
    assert (GIVEN != TRUTH)[first_audit().to_recheck(100, random_share=0).position].mean() > 0.9


def test_a_workbook_takes_the_share(tmp_path):
    pytest.importorskip("xlsxwriter")
    pytest.importorskip("openpyxl")
    first_audit().write_workbook(tmp_path / "poll.xlsx", 30, random_share=1)
    assert_array_equal(pd.read_excel(tmp_path / "poll.xlsx").position, random_order()[:30])


@pytest.mark.parametrize("share", [-0.1, 33, "all", None, np.nan])
def test_a_bad_share_is_refused(share):
    with pytest.raises(ValueError, match="0 <= random_share <= 1"):
        first_audit().to_recheck(10, random_share=share)


@pytest.mark.parametrize("shares", [(1, 1), (0, 1), (1, 0), (0.5, 0.1)])
def test_sheets_of_any_shares_can_follow_each_other(shares):
    held = []
    for seed in range(30):
        audit = audit_probabilities(PROBA, GIVEN, random_state=seed)
        for share in shares:
            audit = answered(audit, TRUTH, 100, random_share=share)
        held.append(audit.noise_interval[0] <= RATE <= audit.noise_interval[1])
    assert np.mean(held) >= 0.8


def test_a_random_row_that_is_a_suspect_anyway_adds_no_uncertainty():
    poll = answered(first_audit(), TRUTH, 200, random_share=1)
    suspects = answered(first_audit(), TRUTH, 400, random_share=0)
    one_way = answered(poll, TRUTH, 350, random_share=0)
    other_way = answered(suspects, TRUTH, 150, random_share=1)
    for audit in one_way, other_way:
        assert np.ptp(audit.noise_interval) < 0.7 * np.ptp(poll.noise_interval)
        assert not (audit._record.sample.population & (first_audit().error_proba > 0.7)).any()
    again = audit_probabilities(PROBA, GIVEN, verified=one_way)
    assert_allclose(again.noise_interval, one_way.noise_interval, atol=0.005)


def test_errors_that_the_user_knew_of_do_not_move_the_interval_off_the_truth():
    reported = np.where((GIVEN != TRUTH) & (np.arange(len(TRUTH)) % 2 == 0), TRUTH, None)
    held = []
    for seed in range(20):
        audit = answered(audit_probabilities(PROBA, GIVEN, random_state=seed), TRUTH, 150)
        with pytest.warns(UserWarning, match="Nearly every answer corrects"):
            low, high = audit.update(np.where(audit.is_verified, None, reported)).noise_interval
        held.append(low <= RATE <= high)
    assert np.mean(held) >= 0.8


@pytest.mark.parametrize("n_before", [0, 150])
def test_the_users_own_sample_serves_as_a_poll_does(n_before):
    before = answered(first_audit(), TRUTH, n_before)
    ends = [before.update(own_sample(s), is_random=True).noise_interval for s in range(30)]
    low, high = np.transpose(ends)
    poll = answered(before, TRUTH, 180, random_share=1)
    assert np.mean((low <= RATE) & (high >= RATE)) >= 0.8
    assert np.mean(high - low) == pytest.approx(np.ptp(poll.noise_interval), rel=0.25)


def test_the_users_own_sample_is_kept_and_goes_on_with_sheets():
    answers = own_sample(0)
    audit = first_audit().update(answers, is_random=True)
    assert np.isnan(first_audit().update(answers).noise_interval).all()
    sheet = first_audit().to_frame().assign(verified_label=lambda frame: answers[frame.position])
    assert first_audit().update(sheet, is_random=True).noise_interval == audit.noise_interval
    for later in (
        first_audit().update(answers).update(answers, is_random=True),
        audit_probabilities(PROBA, GIVEN, verified=audit),
        audit_probabilities(PROBA, GIVEN, verified=answers).update(answers, is_random=True),
    ):
        assert_allclose(later.noise_interval, audit.noise_interval, atol=0.01)
    assert len(answered(audit, TRUTH, 100, random_share=1)._record.drawn) >= 300


def test_rows_that_are_no_random_sample_are_refused():
    with pytest.raises(ValueError, match="doubted them far more"):
        first_audit().update(filled(first_audit(), 90, TRUTH), is_random=True)
    with pytest.raises(ValueError, match="too many have the label 2"):
        first_audit().update(np.where(GIVEN == 2, own_sample(0), None), is_random=True)
    with pytest.raises(ValueError, match="leave is_random out"):
        first_audit().update(answered(first_audit(), TRUTH, 30), is_random=True)
    with pytest.raises(ValueError, match="is_random must be"):
        first_audit().update(own_sample(0), is_random="no")


@pytest.mark.filterwarnings("error")
def test_suspects_that_all_prove_wrong_are_not_taken_for_a_habit_of_skipping():
    sheet = first_audit().to_recheck(250, random_share=0)
    assert (1 - sheet.error_proba).sum() > 10
    first_audit().update(sheet.assign(verified_label=(sheet.given_label + 1) % 3))
