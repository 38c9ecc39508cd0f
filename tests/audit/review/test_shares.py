"""The true classes' shares, over all rows and within groups."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, flip, scored_rows, tagged
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import audit_annotations, audit_probabilities, audit_tags
from sklearn_bitempered.exceptions import LabelWarning

NAMES = np.array(["cat", "dog", "eel"])
PROBA, _, CODES = scored_rows()
RNG = np.random.default_rng(7)
WARD = pd.Series(RNG.choice(["east", "north", "west"], 1500, p=[0.6, 0.3, 0.1]), name="ward")
TRUTH = NAMES[CODES]
# The labeller takes many eels for cats, and most of all in the west.
GIVEN = np.where((CODES == 2) & (RNG.random(1500) < 0.25 + 0.3 * (WARD == "west")), "cat", TRUTH)


@cache
def first_audit():
    return audit_probabilities(PROBA, pd.Series(GIVEN), random_state=0)


@cache
def sampled_audit():
    return answered(first_audit(), TRUTH, 300, random_share=1)


def test_shares_are_exact_once_every_row_is_verified():
    weights = RNG.integers(3, size=1500)
    audit = audit_probabilities(PROBA, GIVEN, sample_weight=weights, verified=TRUTH)
    exact = pd.crosstab(WARD, TRUTH, weights, aggfunc="sum", normalize="index").stack()
    shares = audit.estimate_shares(by=WARD)
    assert shares.index.tolist() == exact.index.tolist()
    assert shares.index.names == ["ward", "class"]
    for column in "share", "share_low", "share_high":
        assert_allclose(shares[column], exact)
    assert_allclose(audit.estimate_shares().share, np.bincount(CODES, weights) / weights.sum())


@pytest.mark.parametrize("random_share", [1 / 3, 1])
def test_intervals_hold_in_large_groups_and_in_small_ones(random_share):
    exact = pd.crosstab(WARD, TRUTH, normalize="index").stack().to_numpy()
    held, errors = [], []
    for seed in range(30):
        audit = audit_probabilities(PROBA, GIVEN, random_state=seed)
        shares = answered(audit, TRUTH, 240, random_share=random_share).estimate_shares(WARD)
        assert_allclose(shares.share.groupby("ward").sum(), 1)
        assert shares.share.between(shares.share_low, shares.share_high).all()
        held.append((shares.share_low <= exact) & (exact <= shares.share_high))
        errors.append(abs(shares.share - exact))
    plain = pd.crosstab(WARD, GIVEN, normalize="index").stack().to_numpy()
    assert np.mean(held, axis=0).reshape(3, 3).mean(axis=1).min() >= 0.85
    assert np.mean(errors) < abs(plain - exact).mean() / 3


def test_a_poll_is_narrower_than_counting_its_answers():
    shares = sampled_audit().estimate_shares()
    counted = 2 * 1.645 * np.sqrt(shares.share * (1 - shares.share) / 300 * (1 - 300 / 1500))
    assert shares.index.tolist() == NAMES.tolist()
    assert (shares.share_high - shares.share_low < 0.7 * counted).all()


def test_a_group_with_no_random_row_may_have_any_share():
    is_apart = ~sampled_audit().is_verified & (np.arange(1500) < 50)
    shares = sampled_audit().estimate_shares(by=is_apart).loc[True]
    assert (shares.share_low == 0).all()
    assert (shares.share_high == 1).all()


def test_groups_as_users_hold_them():
    expected = sampled_audit().estimate_shares(by=WARD)
    for by in WARD.tolist(), WARD.to_numpy(), WARD.astype("category"), WARD.to_frame():
        assert_allclose(sampled_audit().estimate_shares(by=by), expected)
    with pytest.warns(LabelWarning, match="East "):
        typed = sampled_audit().estimate_shares(
            by=WARD.mask((WARD == "east") & (WARD.index < 99), "East ")
        )
    assert_frame_equal(typed, expected)
    for blank in None, " ":
        shares = sampled_audit().estimate_shares(by=WARD.mask(WARD == "west", blank))
        assert_allclose(shares, expected)
        assert pd.isna(shares.index[-1][0])
    sizes = pd.cut(WARD.index, [-1, 9, 999, 9999, 99999], labels=["s", "m", "l", "xl"])
    both = sampled_audit().estimate_shares(by=pd.DataFrame({"size": sizes, "ward": WARD}))
    assert both.index.unique("size").tolist() == ["s", "m", "l"]
    assert both.index.names == ["size", "ward", "class"]


def test_groups_in_a_polars_table():
    polars = pytest.importorskip("polars")
    table = polars.DataFrame({"ward": WARD.tolist()})
    for by in table, table["ward"]:
        assert_frame_equal(
            sampled_audit().estimate_shares(by=by), sampled_audit().estimate_shares(by=WARD)
        )


def test_bad_groups_are_named():
    with pytest.raises(ValueError, match="pass the column itself"):
        sampled_audit().estimate_shares(by="ward")
    with pytest.raises(ValueError, match="each of the 1,500 rows"):
        sampled_audit().estimate_shares(by=WARD[:10])
    with pytest.raises(ValueError, match="another order"):
        sampled_audit().estimate_shares(by=WARD.sort_values())


def test_each_tag_has_its_share():
    X, truth = tagged(900)
    truth = pd.DataFrame(truth, columns=list("wxyz"))
    given = truth * (np.random.default_rng(0).random(truth.shape) > 0.3)
    first = audit_tags(X, given, estimator=LogisticRegression(), random_state=0)
    audit = answered(first, truth.to_numpy().ravel(), 600, random_share=1)
    shares = audit.estimate_shares()
    assert shares.index.tolist() == list("wxyz")
    assert_allclose(shares.share, truth.mean(), atol=0.03)
    assert (given.mean() < shares.share_low).all()
    side = X[:, 0] > 0
    assert_allclose(
        audit.estimate_shares(side).share, truth.groupby(side).mean().stack(), atol=0.05
    )


def test_a_group_that_was_labelled_worse_is_corrected_by_its_own_random_rows():
    given = np.where((WARD == "north") & (CODES == 2) & (np.arange(1500) % 3 > 0), "cat", TRUTH)
    exact, estimates = np.mean(CODES[WARD == "north"] == 2), []
    for seed in range(10):
        audit = audit_probabilities(PROBA, given, random_state=seed)
        shares = answered(audit, TRUTH, 300, random_share=1).estimate_shares(WARD)
        estimates.append(shares.share["north", "eel"])
    assert np.mean(estimates) == pytest.approx(exact, abs=0.025)


def test_groups_from_another_export_are_not_paired_by_position():
    ward = WARD.add_prefix("p")
    audit = audit_probabilities(PROBA, pd.Series(GIVEN, ward.index))
    with pytest.raises(ValueError, match="another order"):
        audit.estimate_shares(by=ward.sort_values().rename({"p0": "new"}))


def test_an_index_or_a_column_named_class_serves_as_groups():
    by = pd.MultiIndex.from_arrays([WARD, GIVEN], names=["ward", "class"])
    columns = sampled_audit().estimate_shares(by).reset_index().columns
    assert columns[:3].tolist() == ["ward", "class (by)", "class"]


def partly_labelled():
    """The labelled tenth has few rows of class 0, so it does not speak for the others."""
    X, truth = blobs(3000, separation=1)
    is_labelled = np.random.default_rng(0).random(3000) < np.where(truth, 0.14, 0.02)
    votes = pd.DataFrame({"model": np.where(is_labelled, flip(truth, 0.1), np.nan)})
    return X, votes, truth


def test_a_random_sample_of_a_partly_labelled_table_speaks_for_all_its_rows():
    X, votes, truth = partly_labelled()
    options = {"estimator": LogisticRegression(), "random_state": 0}
    first = audit_annotations(X, votes, **options)
    held, widths = [], []
    for seed in range(20):
        answers = pd.Series(truth).sample(150, random_state=seed).reindex(range(3000))
        audit = first.update(answers, is_random=True)
        shares = audit.estimate_shares()
        held += [*((shares.share_low <= 1 / 3) & (shares.share_high >= 1 / 3))]
        widths += [*(shares.share_high - shares.share_low)]
    assert np.mean(held) >= 0.85
    assert np.mean(widths) < 2 * 1.645 * np.sqrt(2 / 9 / 150)  # that of counting by hand
    again = audit_annotations(X, votes, verified=audit, **options).estimate_shares()
    assert np.allclose(again, shares, atol=0.03)
    by_label = audit.estimate_shares(by=votes.model.isna().rename("is_blank"))
    assert by_label.share[True, 0] == pytest.approx(
        np.mean(truth[votes.model.isna()] == 0), abs=0.07
    )


def test_a_sample_of_only_the_unlabelled_rows_is_refused():
    X, votes, truth = partly_labelled()
    audit = audit_annotations(X, votes, estimator=LogisticRegression(), random_state=0)
    answers = pd.Series(truth)[votes.model.isna()][:300].reindex(range(3000))
    with pytest.raises(ValueError, match="no simple random sample"):
        audit.update(answers, is_random=True)
