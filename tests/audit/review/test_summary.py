"""What an audit's summary says, and what it advises."""

import re

import numpy as np
import pandas as pd
import pytest
from datasets import answered, filled, scored_rows, unclear_rows
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import audit_labels, audit_probabilities

PROBA, GIVEN, TRUTH = scored_rows()


def test_the_errors_left_come_with_their_upper_end():
    first = audit_probabilities(PROBA, GIVEN, random_state=0)
    assert re.search(r"is unknown.*to_recheck", repr(first), re.DOTALL)
    audit = answered(first, TRUTH, 100)
    most = audit.noise_interval[1] * len(GIVEN) - np.sum((GIVEN != TRUTH) & audit.is_verified)
    assert f"about {audit.errors_left:.0f}, and up to {most:.0f}" in repr(audit)
    assert "Go on" in repr(audit)
    assert "so stop" in repr(answered(audit, TRUTH, *[100] * 7))


def test_errors_that_look_right_are_no_reason_to_stop():
    proba, labels, _ = scored_rows(4000, rate=0)
    truth = np.where(np.random.default_rng(5).random(4000) < 0.04, (labels + 1) % 3, labels)
    audit = audit_probabilities(proba, labels, random_state=0)
    assert audit.apparent_noise_rate < 0.01
    assert "true share of wrong labels is unknown" in repr(audit)
    for _ in range(5):
        audit = answered(audit, truth, 100)
        assert "so stop" not in repr(audit)
    most = re.search(r"finds little, but up to (\d+)", repr(audit))[1]
    assert int(most) > np.sum((labels != truth) & ~audit.is_verified)


def test_answers_that_came_as_verified_are_not_called_too_few():
    first = audit_probabilities(PROBA, GIVEN, random_state=0)
    answers = answered(first, TRUTH, 100, 100, 100).verified_label
    summary = repr(audit_probabilities(PROBA, GIVEN, verified=answers, random_state=0))
    assert "Rechecked: 300 rows" in summary
    assert "too few" not in summary


def test_users_text_stays_text():
    names = np.array(["<b>&", "<img src=x>", "<script>"])
    labels = pd.Series(names[GIVEN], [f"<i>{row}" for row in range(len(GIVEN))])
    page = audit_probabilities(PROBA, labels)._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<b>", "<img", "<script", "<i>"))


@pytest.mark.parametrize("seed", range(7))
@pytest.mark.parametrize("heavy_rows_are_clean", [True, False])
def test_the_errors_left_count_rows_whatever_their_weights(heavy_rows_are_clean, seed):
    is_clean = np.arange(len(GIVEN)) % 2 == 0
    labels, weights = np.where(is_clean, TRUTH, GIVEN), 1 + 9 * (is_clean == heavy_rows_are_clean)
    first = audit_probabilities(PROBA, labels, sample_weight=weights, random_state=seed)
    audit = answered(first, TRUTH, 100)
    most = int(re.search(r"of the weight.*and up to (\d+)", repr(audit), re.DOTALL)[1])
    n_left = np.sum((labels != TRUTH) & ~audit.is_verified)
    assert audit.errors_left + 10 < most
    assert n_left < most < n_left + 0.11 * len(GIVEN)  # the sheet has only 33 random rows


def test_a_summary_with_no_rate_cannot_be_read_as_clean():
    X, labels, _ = unclear_rows()
    audit = audit_labels(X, labels, estimator=LogisticRegression(), random_state=0)
    for page in repr(audit), audit._repr_html_():
        assert "Estimated noise rate" not in page
        assert f"about {2000 * audit.apparent_noise_rate:.0f} " in page
        assert re.search("is unknown.*usually far higher.*100 random rechecks", page, re.DOTALL)


def test_the_most_doubtful_rows_are_listed_even_if_none_is_a_suspect():
    proba = scored_rows(rate=0)[0]
    audit = audit_probabilities(proba, pd.Series(proba.argmax(axis=1)).add_prefix("row"))
    assert not audit.is_suspect.any()
    listed = re.findall(r"(row\d+) +(\d) +(\d)", repr(audit))
    assert [row for row, _, _ in listed] == audit.to_frame().index[:5].tolist()
    assert all(given != other for _, given, other in listed)
    assert "usually far higher" in repr(audit)


def test_the_summary_says_what_keeps_answers_from_counting():
    labels = pd.Series(GIVEN).add_prefix("row")
    first = audit_probabilities(PROBA[:1000], labels[:1000], random_state=0)
    sheet = filled(first, 200, TRUTH, random_share=1)
    assert f"row {sheet.index[30]} was skipped" in repr(first.update(sheet.drop(sheet.index[30])))
    polled = first.update(sheet)
    assert not re.search("skipped|anew|is_random", repr(polled))
    assert "the rate must be measured again" in repr(
        audit_probabilities(PROBA, labels, verified=polled)
    )
    assert "is_random=True" in repr(first.update(np.r_[TRUTH[:100], [None] * 900]))
