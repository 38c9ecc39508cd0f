"""Votes of rules and of voters who copy, rows with no vote, and a model trained on votes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, filled, flip
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import NoiseCalibratedClassifier, audit_annotations

QUICK = {"estimator": LogisticRegression(), "random_state": 0}


def rules(truth, classes, on_own, on_others, seed=0):
    """A column for each of `classes`, which fires at these rates."""
    rates = np.where(truth[:, None] == classes, on_own, on_others)
    return np.where(np.random.default_rng(seed).random(rates.shape) < rates, classes, np.nan)


def share_right(audit, truth, rows=slice(None)):
    return [np.mean((y == truth)[rows]) for y in (audit.given_label, audit.likely_label)]


@pytest.fixture(scope="module")
def ruled():
    X, truth = blobs(1200, separation=1.2)
    votes = rules(truth, np.arange(9) % 3, 0.3, 0.03)
    return X, truth, votes, audit_annotations(X, votes, **QUICK)


def test_rules_that_each_name_one_class(ruled):
    _, truth, votes, audit = ruled
    is_cast = ~np.isnan(votes)
    vote, likely = share_right(audit, truth, is_cast.any(axis=1))
    assert likely > vote + 0.05
    precision = (votes == truth[:, None]).sum(axis=0) / is_cast.sum(axis=0)
    assert_allclose(audit.annotators.accuracy, precision, atol=0.06)
    assert_allclose(audit.annotators.coverage, is_cast.mean(axis=0))


def test_many_rules_for_one_class_do_not_tip_the_rows():
    X, truth = blobs(1500, 2, separation=1)
    audit = audit_annotations(X, rules(truth, np.r_[[0] * 40, [1] * 3], 0.3, 0.1), **QUICK)
    vote, likely = share_right(audit, truth)
    assert vote < 0.6 < 0.9 < likely


def test_precise_rules_outweigh_loose_ones():
    X, truth = blobs(2000, 4, separation=1)
    is_precise = np.arange(120) < 24
    on_own, on_others = np.where(is_precise, 0.1, 0.04), np.where(is_precise, 0.001, 0.03)
    audit = audit_annotations(X, rules(truth, np.arange(120) % 4, on_own, on_others), **QUICK)
    vote, likely = share_right(audit, truth)
    assert likely > vote + 0.12
    assert (
        audit.annotators.accuracy[is_precise].min() > audit.annotators.accuracy[~is_precise].max()
    )


def test_rules_stay_near_the_vote_where_the_features_say_nothing():
    leads = []
    for seed in range(6):  # which way the ties fall moves one draw by about a point
        X, truth = blobs(1200, separation=0, seed=seed)
        votes = rules(truth, np.r_[0, 0, 0, 0, 1, 1, 2], 0.4, 0.03, seed)
        counts = (votes[:, :, None] == np.arange(3)).sum(axis=1)
        is_top = counts == counts.max(axis=1, keepdims=True)
        vote = is_top[np.arange(1200), truth] / is_top.sum(axis=1)  # a tie earns its share
        is_right = audit_annotations(X, votes, **QUICK).likely_label == truth
        leads.append(np.mean((is_right - vote)[~no_vote(votes)]))
    assert np.mean(leads) > -0.005
    assert min(leads) > -0.025


def test_a_narrow_rule_is_an_exception_to_a_broad_one():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 1500, p=[0.5, 0.2, 0.3])
    has_word = (truth < 2) & (rng.random(1500) < 0.95)  # "good", and within it "not good"
    fires = np.column_stack([has_word, has_word & (truth == 1), truth == 2])
    votes = np.where(fires, np.arange(3), np.nan)
    audit = audit_annotations(np.c_[fires, rng.normal(size=1500)], votes, **QUICK)
    vote, likely = share_right(audit, truth, fires.any(axis=1))
    assert vote < 0.92 < 0.99 < likely
    assert_array_equal(audit.annotators.n_labels, fires.sum(axis=0))


def test_a_rule_that_names_two_classes_of_six():
    X, truth = blobs(1500, 6, separation=2)
    columns = [flip(truth, 0.15, seed).astype(float) for seed in range(6)]
    for first, column in enumerate(columns):
        column[(column != first) & (column != (first + 1) % 6)] = np.nan
    vote, likely = share_right(audit_annotations(X, np.column_stack(columns), **QUICK), truth)
    assert likely > vote


@pytest.mark.parametrize("slips", [0, 0.05])
def test_copies_of_a_poor_annotator_do_not_outvote_good_ones(slips):
    X, truth = blobs(1000, separation=1.5)
    poor = flip(truth, 0.4)
    votes = [flip(poor, slips, seed) for seed in (1, 2, 3)] + [flip(truth, 0.1, s) for s in (4, 5)]
    audit = audit_annotations(X, np.column_stack(votes), **QUICK)
    assert np.mean(audit.likely_label == truth) > 0.92
    assert_allclose(audit.annotators.accuracy, np.mean(votes == truth, axis=1), atol=0.06)


def test_mistakes_that_all_voters_share_are_caught_by_the_features():
    X, truth = blobs(1000, separation=3.5)
    seen = flip(truth, 0.2)
    audit = audit_annotations(X, np.column_stack([flip(seen, 0.15, s) for s in (1, 2, 3)]), **QUICK)
    assert np.mean(audit.likely_label == truth) > 0.93
    assert np.mean((audit.likely_label == truth)[audit.true_proba.max(axis=1) > 0.9]) > 0.97


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.LabelWarning")
@pytest.mark.parametrize("through", ["update", "verified"])
def test_a_few_dozen_answers_overturn_a_wrong_majority(through):
    X, truth = blobs(900, separation=0.3)
    seen = flip(truth, 0.5)
    votes = np.column_stack([*(flip(seen, 0.1, s) for s in (1, 2, 3)), flip(truth, 0.05, 4)])
    audit, answers = audit_annotations(X, votes, **QUICK), np.r_[truth[:40], [None] * 860]
    assert np.mean(audit.likely_label == truth) < 0.6
    if through == "update":
        audit = audit.update(answers)
    else:
        audit = audit_annotations(X, votes, verified=answers, **QUICK)
    assert np.mean(audit.likely_label == truth) > 0.9
    assert audit.annotators.accuracy.idxmax() == 3


def test_answers_on_suspects_leave_the_other_rows_no_worse(ruled):
    _, truth, _, audit = ruled
    later = answered(audit, truth, 300)
    before, after = (share_right(a, truth, ~later.is_verified)[1] for a in (audit, later))
    assert after >= before - 0.002
    wrong = (audit.given_label != truth)[~np.isnan(audit.error_proba)]
    assert later.noise_interval[0] <= wrong.mean() < later.noise_interval[1]


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_rows_with_no_vote_get_a_label_and_are_not_audited(ruled, estimator):
    X, truth, votes, _ = ruled
    audit, silent = audit_annotations(X, votes, **QUICK | {"estimator": estimator}), no_vote(votes)
    assert np.mean((audit.likely_label == truth)[silent]) > 0.85
    assert_array_equal(audit.likely_label[silent], audit.given_label[silent])
    assert f"no vote: {silent.sum()}" in repr(audit)
    sheet = audit.to_recheck(len(X))
    assert sorted(sheet.position) == list(np.flatnonzero(~silent))
    for each in audit, audit.update(np.where(np.arange(len(X)) < 200, truth, None)):
        assert_array_equal(np.isnan(each.error_proba), silent)
        assert not each.is_suspect[silent].any()
        assert_allclose(each.true_proba.sum(axis=1), 1, rtol=1e-5)
    sampled = answered(audit, truth, 90)
    assert sampled.noise_rate == pytest.approx(np.nanmean(sampled.error_proba))


def no_vote(votes):
    return np.isnan(votes).all(axis=1)


def test_rows_with_no_vote_change_nothing_for_the_others(ruled):
    X, _, votes, audit = ruled
    alone = audit_annotations(X[~no_vote(votes)], votes[~no_vote(votes)], **QUICK)
    assert_allclose(audit.true_proba[~no_vote(votes)], alone.true_proba)


def test_an_answer_for_a_row_with_no_vote_is_kept(ruled):
    X, truth, votes, _ = ruled
    answers = np.where(no_vote(votes), (truth + 1) % 3, None)
    audit = audit_annotations(X, votes, verified=answers, **QUICK)
    assert_array_equal(audit.likely_label[no_vote(votes)], answers[no_vote(votes)])
    assert np.isnan(audit.error_proba[no_vote(votes)]).all()


@pytest.mark.parametrize("kind", [int, float, str])
def test_minus_one_for_no_vote_is_refused(ruled, kind):
    votes = np.nan_to_num(ruled[2], nan=-1).astype(int).astype(kind)
    with pytest.raises(ValueError, match=r"-1.*numpy\.where"):
        audit_annotations(ruled[0], votes, **QUICK)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("classes", "blank"), [([-1, 1], 0), ([-1, 0, 1], 1), ([-2, -1, 0], 0)])
def test_minus_one_as_a_class_is_taken(classes, blank):
    X, truth = blobs(200, len(classes), separation=3)
    votes = np.array(classes, float)[np.column_stack([flip(truth, 0.2, s) for s in (1, 2)])]
    votes[:blank, 0] = np.nan
    assert audit_annotations(X, votes, **QUICK).classes.tolist() == classes


@pytest.mark.parametrize(
    ("annotations", "y", "message"),
    [
        (np.full((20, 2), np.nan), None, "blank throughout"),
        (csr_array(np.eye(20)), None, "sparse"),
        (np.eye(20)[:, :2], [0, 1], "each of the 20 rows"),
        (np.eye(19)[:, :2], None, "inconsistent"),
        (None, None, "requires y"),
    ],
)
def test_bad_votes_are_refused(annotations, y, message):
    with pytest.raises(ValueError, match=message):
        NoiseCalibratedClassifier(**QUICK).fit(blobs(20)[0], y, annotations=annotations)


def test_a_model_trains_on_votes(ruled):
    X, truth, votes, audit = ruled
    model = NoiseCalibratedClassifier(**QUICK).fit(X, annotations=votes)
    assert_allclose(model.audit_.true_proba, audit.true_proba)
    best = LogisticRegression().fit(X, truth).predict_proba(X)
    assert abs(pickle.loads(pickle.dumps(model)).predict_proba(X) - best).mean() < 0.04


def test_y_beside_the_votes_is_one_more_annotator(ruled):
    X, truth, votes, _ = ruled
    y = np.where(np.arange(len(X)) % 2, truth, np.nan)
    pipeline = make_pipeline(StandardScaler(), NoiseCalibratedClassifier(**QUICK))
    audit = pipeline.fit(X, y, noisecalibratedclassifier__annotations=votes)[-1].audit_
    expected = audit_annotations(pipeline[0].transform(X), pd.DataFrame(votes).assign(y=y), **QUICK)
    assert_allclose(audit.true_proba, expected.true_proba)
    assert audit.annotators.accuracy.idxmax() == "y"


def test_votes_on_rows_of_weight_zero_do_not_count(ruled):
    X, _, votes, _ = ruled
    model, weights = NoiseCalibratedClassifier(**QUICK), np.arange(len(X)) < 900
    expected = model.fit(X[:900], annotations=votes[:900]).audit_.annotators.accuracy
    audit = model.fit(X, sample_weight=weights, annotations=votes).audit_
    assert np.isnan(audit.error_proba[900:]).all()
    assert_allclose(audit.annotators.accuracy, expected, atol=0.01)


def test_a_sheet_suits_an_audit_of_another_seed(ruled):
    X, truth, votes, audit = ruled
    sheet = filled(audit, 90, truth)
    again = audit_annotations(X, votes, verified=sheet, **QUICK | {"random_state": 1})
    assert again.is_verified.sum() == 90


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(arrays(float, (30, 4), elements=st.sampled_from([np.nan, 0, 1, 2])))
def test_any_votes_give_probabilities(votes):
    votes[:6, 0] = [0, 1] * 3
    X, before = blobs(30)[0], votes.copy()
    model = NoiseCalibratedClassifier(**QUICK).fit(X, annotations=votes)
    audit = model.audit_.update([0, 1] + [None] * 28)
    for proba in model.predict_proba(X), model.audit_.true_proba, audit.true_proba:
        assert_allclose(proba.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(np.isnan(audit.error_proba), no_vote(votes))
    assert_array_equal(votes, before)
