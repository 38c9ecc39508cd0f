import numpy as np
import pandas as pd
import pytest
from datasets import draw, flip
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.metrics import average_precision_score

from sklearn_bitempered import audit_labels
from sklearn_bitempered._audit.noise.segments import fails_when_sure, find_noisiest_segment


def scored(n_classes, seed=0):
    """Return three columns, a sure model's probabilities, and labels drawn from those."""
    rng = np.random.default_rng(seed)
    proba = softmax(4 * rng.normal(size=(2400, n_classes)), axis=1)
    return rng.random((2400, 3)), proba, draw(proba, rng)


@settings(max_examples=20)
@given(st.integers(2, 6), st.floats(0, 0.6), st.floats(0.15, 0.4), st.integers(0, 99))
def test_a_range_of_random_labels_is_found(n_classes, low, width, seed):
    columns, proba, labels = scored(n_classes, seed)
    inside = (columns[:, 1] > low) & (columns[:, 1] <= low + width)
    found = find_noisiest_segment(columns, proba, np.where(inside, flip(labels, 0.4), labels))
    assert found.column == 1
    assert np.mean(found.holds(columns[:, 1]) == inside) > 0.9


@pytest.mark.parametrize(("wrong_at_the_top", "high"), [(9, np.inf), (4, 22)])
def test_a_second_end_needs_more_than_a_chance_dip(wrong_at_the_top, high):
    n_wrong = np.r_[[5] * 16, [18] * 7, wrong_at_the_top]  # of the 50 rows at each value
    labels = (np.arange(50) < n_wrong[:, None]).ravel().astype(int)
    column, proba = np.repeat(np.arange(24.0), 50), np.tile([0.9, 0.1], (1200, 1))
    assert find_noisiest_segment(column[:, None], proba, labels) == (0, 15, high)


@settings(max_examples=20)
@given(st.integers(2, 6), st.sampled_from([0, 0.1, 0.3]), st.integers(0, 99))
def test_noise_that_is_even_has_no_segment(n_classes, rate, seed):
    columns, proba, labels = scored(n_classes, seed)
    assert find_noisiest_segment(columns, proba, flip(labels, rate, seed)) is None


def test_the_noisy_bulk_beside_a_clean_branch_is_no_segment():
    columns, proba, labels = scored(3)
    is_clean = columns[:, :1] < 0.15
    labels = np.where(is_clean[:, 0], labels, flip(labels, 0.3))
    assert find_noisiest_segment(is_clean * 1.0, proba, labels) is None


def test_a_column_that_marks_a_much_confused_class_is_no_segment():
    _, proba, labels = scored(3)
    rng, is_first = np.random.default_rng(1), proba.argmax(axis=1) == 0
    labels = np.where(is_first & (rng.random(2400) < 0.35), 1, labels)
    assert not fails_when_sure(is_first & (rng.random(2400) < 0.8), proba, labels)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.NoVerdictWarning")
@pytest.mark.parametrize("is_careless", [False, True])
def test_a_branch_with_a_rule_of_its_own_is_not_careless(is_careless):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("abc"))
    X["branch"] = rng.choice(["north", "south", "east", "west"], 3000)
    in_east = rng.random(3000) < 0.5 if is_careless else X.b * X.c > 0
    labels = np.where(X.branch == "east", in_east, X.a > 0)
    audit = audit_labels(X, labels, estimator=DummyClassifier(), random_state=0)
    assert audit.segment == ("branch = 'east'" if is_careless else None)


def test_the_models_learn_from_the_rows_outside_a_segment():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    is_wrong = (X[:, 2] > 0.4) & (rng.random(1500) < 0.4)
    truth = 2 * X[:, 0] + X[:, 1] + 0.5 * rng.logistic(size=1500) > 2.2
    audit = audit_labels(X, truth ^ is_wrong, cv=3, random_state=0)
    assert average_precision_score(is_wrong, audit.error_proba) > 0.93
