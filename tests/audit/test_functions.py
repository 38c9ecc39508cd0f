"""audit_probabilities and audit_annotations."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, flip, scored_rows
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

from sklearn_bitempered import audit_annotations, audit_labels, audit_probabilities

NAMES = np.array(["cat", "dog", "eel"])
X, TRUTH = blobs(600, separation=1)


def peak_bytes(function, *arguments):
    tracemalloc.start()
    result, peak = function(*arguments), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_columns_follow_classes_then_names_then_sorted_labels():
    proba, codes, truth = scored_rows()
    labels, order = NAMES[codes], [2, 0, 1]
    expected = audit_probabilities(proba, labels)
    assert f1_score(codes != truth, expected.is_suspect) > 0.85
    for audit in (
        audit_probabilities(proba[:, order], labels, classes=NAMES[order]),
        audit_probabilities(pd.DataFrame(proba[:, order], columns=NAMES[order]), labels),
        audit_probabilities(pd.DataFrame(proba), labels),
    ):
        assert_allclose(audit.true_proba, expected.true_proba, atol=1e-6)


def test_bad_probabilities_are_named():
    proba, codes, _ = scored_rows()
    for arguments, classes, message in (
        ((np.log(proba), codes), None, "logits"),
        ((proba[:, :2], codes), None, "3 classes"),
        ((proba, codes), [0, 1, 5], r"labels \[2\]"),
        ((proba[:9], codes), None, "inconsistent|rows"),
    ):
        with pytest.raises(ValueError, match=message):
            audit_probabilities(*arguments, classes=classes)


def test_a_class_that_is_no_rows_label():
    proba, _, truth = scored_rows(rate=0.01)
    audit = audit_probabilities(proba, NAMES[truth.clip(max=1)], classes=NAMES)
    assert_array_equal(audit.classes, NAMES)
    assert audit.is_suspect[truth == 2].mean() > 0.8


def test_many_classes_take_little_memory_and_change_no_input():
    proba, codes, truth = scored_rows(6000, 500)
    proba.flags.writeable = False
    audit, peak = peak_bytes(audit_probabilities, proba, codes)
    assert peak < 3.5 * proba.nbytes
    assert f1_score(codes != truth, audit.is_suspect) > 0.7


def test_correcting_the_top_suspects_leaves_a_good_ranking():
    proba, codes, truth = scored_rows(3000)
    codes = np.where(audit_probabilities(proba, codes).error_proba > 0.8, truth, codes)
    audit, is_wrong = audit_probabilities(proba, codes), codes != truth
    plain = average_precision_score(is_wrong, -proba[np.arange(len(codes)), codes])
    assert average_precision_score(is_wrong, audit.error_proba) > plain - 0.03


def test_one_row_of_a_stray_class_does_not_hide_the_noise():
    X, truth = blobs(450, separation=3)
    labels = np.r_[3, flip(truth, 0.1)[1:]]
    audit = audit_labels(X, labels, estimator=LogisticRegression(C=0.003), random_state=0)
    assert audit.apparent_noise_rate == pytest.approx(np.mean(labels != truth), abs=0.02)


def crowd():
    votes = {
        f"rate {rate}": NAMES[flip(TRUTH, rate, seed)] for seed, rate in enumerate([0.1, 0.4, 0.5])
    }
    return pd.DataFrame(votes).mask(np.arange(600)[:, None] % 4 == np.arange(3))


def audit_crowd(annotations, X=X, **options):
    return audit_annotations(
        X, annotations, estimator=LogisticRegression(), random_state=0, **options
    )


def test_annotators_are_rated_and_the_likely_label_beats_the_vote():
    audit = audit_crowd(crowd())
    assert audit.annotators.n_labels.to_dict() == dict.fromkeys(crowd(), 450)
    assert_allclose(audit.annotators.accuracy, [0.9, 0.6, 0.5], atol=0.06)
    vote, likely = (np.mean(NAMES[TRUTH] == y) for y in (audit.given_label, audit.likely_label))
    assert likely > vote + 0.1
    assert "rate 0.5" in repr(audit)
    later = answered(audit, NAMES[TRUTH], 100)
    assert later.noise_interval[0] < 1 - vote < later.noise_interval[1]
    assert list(later.annotators.index) == list(crowd())


@pytest.mark.parametrize("form", ["blank", "objects", "numbers", "nullable", "polars"])
def test_any_form_of_annotations(form):
    table = crowd().astype(object).where(crowd().notna(), None)
    numbers = table.map({"cat": 0, "dog": 1, "eel": 2}.get).astype(float)
    annotations = {
        "blank": lambda: table.fillna(""),
        "objects": table.to_numpy,
        "numbers": numbers.to_numpy,
        "nullable": lambda: numbers.astype("Int64"),
        "polars": lambda: pytest.importorskip("polars").DataFrame(table.to_dict("list")),
    }[form]()
    assert_allclose(audit_crowd(annotations).true_proba, audit_crowd(crowd()).true_proba)


def test_odd_annotators_do_no_harm():
    odd = crowd().assign(idle="cat", contrary=NAMES[(TRUTH + 1) % 3], once=None, absent=None)
    odd.loc[0, "once"] = "fox"  # a class that wins no vote
    audit = audit_crowd(odd)
    assert_array_equal(audit.classes, [*NAMES, "fox"])
    plain = np.mean(audit_crowd(crowd()).likely_label == NAMES[TRUTH])
    assert np.mean(audit.likely_label == NAMES[TRUTH]) >= plain
    accuracy = audit.annotators.accuracy
    assert accuracy.contrary < 0.1 < 0.25 < accuracy.idle < 0.4
    assert np.isnan(accuracy.absent)


def test_a_single_annotator_is_a_plain_audit():
    labels = flip(TRUTH, 0.2)
    expected = audit_labels(X, labels, estimator=LogisticRegression(), random_state=0)
    assert_allclose(audit_crowd(labels[:, None]).error_proba, expected.error_proba)
    assert expected.annotators is None


def test_annotations_in_another_order_are_refused():
    with pytest.raises(ValueError, match=r"annotations\.loc\[X\.index\]"):
        audit_crowd(crowd()[::-1], pd.DataFrame(X))


def test_memory_follows_the_votes():
    (X, truth), rng = blobs(3000, 10, separation=3), np.random.default_rng(0)
    annotations = np.full((3000, 500), np.nan)
    for seed in range(3):
        annotations[np.arange(3000), rng.integers(500, size=3000)] = flip(truth, 0.3, seed)
    audit, peak = peak_bytes(audit_crowd, annotations, X)
    assert peak < 4 * annotations.nbytes  # rows by annotators by classes would be 10
    assert np.mean(audit.likely_label == truth) > 0.97
