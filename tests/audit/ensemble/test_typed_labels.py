"""Labels and votes as people type them, and arguments that are out of order or no labels."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from sklearn_bitempered import (
    BiTemperedClassifier,
    NoiseCalibratedClassifier,
    audit_annotations,
    audit_labels,
    audit_probabilities,
    audit_tags,
)
from sklearn_bitempered.exceptions import LabelWarning

QUICK = {"estimator": LogisticRegression(), "random_state": 0}
X, TRUTH = blobs(300, separation=1.2)
CODES = flip(TRUTH, 0.15)
NAMES = np.array(["bird", "café", "dog"], object)
IS_ODD = np.arange(300) % 4 == 0
VOTES = pd.DataFrame({name: NAMES[flip(TRUTH, 0.2, seed)] for seed, name in enumerate("abc")})
RESPELT = [str.title, " {} ".format, "{}\xa0".format, lambda text: text.replace("é", "e\u0301")]


def typed(labels, respell=str.upper):
    return np.where(IS_ODD, list(map(respell, labels)), labels)


@pytest.mark.parametrize("respell", RESPELT)
def test_spellings_of_a_label_are_one_class(respell):
    with pytest.warns(LabelWarning, match="commonest"):
        audit = audit_labels(X, typed(NAMES[CODES], respell), **QUICK)
    assert audit.classes.tolist() == NAMES.tolist()
    assert_array_equal(audit.error_proba, audit_labels(X, NAMES[CODES], **QUICK).error_proba)


def test_spellings_of_a_vote_are_one_class():
    with pytest.warns(LabelWarning, match="commonest"):
        audit = audit_annotations(X, VOTES.assign(c=VOTES.c.str.upper()), **QUICK)
    assert_array_equal(audit.true_proba, audit_annotations(X, VOTES, **QUICK).true_proba)


@pytest.mark.filterwarnings("ignore")
def test_case_counts_in_short_codes_and_spaces_do_not():
    labels = typed(np.array(["AA", "Aa", "aa"])[CODES], "{} ".format)
    assert audit_labels(X, labels, **QUICK).classes.tolist() == ["AA", "Aa", "aa"]


@pytest.mark.filterwarnings("ignore")
def test_a_score_and_a_batch_merge_spellings_and_the_plain_classifier_does_not():
    model = NoiseCalibratedClassifier(**QUICK).fit(X, typed(NAMES[CODES]))
    new = X + 0.01
    assert model.score(new, typed(NAMES[TRUTH])) == model.score(new, NAMES[TRUTH]) > 0.8
    assert_array_equal(model.audit(new, typed(NAMES[TRUTH])).given_label, NAMES[TRUTH])
    assert len(BiTemperedClassifier().fit(X, typed(NAMES[CODES])).classes_) == 6


@pytest.mark.filterwarnings("ignore")
def test_a_models_columns_for_two_spellings_are_added():
    labels = typed(NAMES[CODES])
    proba = cross_val_predict(LogisticRegression(), X, labels, method="predict_proba")
    merged = audit_probabilities(proba[:, :3] + proba[:, 3:], NAMES[CODES], random_state=0)
    audit = audit_probabilities(proba, labels, random_state=0)
    assert_allclose(audit.true_proba, merged.true_proba, atol=1e-6)


@pytest.mark.parametrize("blank", ["", " ", "?", "nan"])
def test_a_blank_is_no_label_and_no_vote(blank):
    labels = np.where(IS_ODD, blank, NAMES[CODES])
    with pytest.raises(ValueError, match=r"no label at the positions \[0, 4.*audit_annotations"):
        audit_labels(X, labels, **QUICK)
    assert len(audit_labels(X, labels, sample_weight=1.0 * ~IS_ODD, **QUICK).classes) == 3
    given, gaps = (VOTES.assign(a=VOTES.a.mask(IS_ODD, each)) for each in (blank, None))
    assert_array_equal(*(audit_annotations(X, v, **QUICK).true_proba for v in (given, gaps)))


@pytest.mark.parametrize("mark", [-1, -99])
def test_a_negative_number_that_people_use_for_no_vote_is_refused(mark):
    votes = np.column_stack([flip(TRUTH, 0.2, seed) for seed in range(4)])
    votes[np.random.default_rng(0).random(votes.shape) < 0.3] = mark
    with pytest.raises(ValueError, match=f"{mark}, which seems to mean no vote"):
        audit_annotations(X, votes, **QUICK)


@pytest.mark.parametrize("word", ["ABSTAIN", "N/A", "-"])
def test_a_word_for_no_vote_is_refused_unless_voters_agree_on_it(word):
    is_unsure = np.random.default_rng(0).random(VOTES.shape) < 0.3
    with pytest.raises(ValueError, match="seems to mean no vote"):
        audit_annotations(X, VOTES.mask(is_unsure, word), **QUICK)
    assert word in audit_annotations(X, VOTES.replace("dog", word), **QUICK).classes


def test_no_vote_is_named_also_on_shared_hard_rows_and_beside_a_class_of_minus_one():
    with pytest.raises(ValueError, match="holds -1, which"):
        audit_annotations(X, np.where(IS_ODD, -1, CODES)[:, None].repeat(3, axis=1), **QUICK)
    signs = np.array([-1, 1, 1])
    fires = (TRUTH[:, None] == np.arange(3)) & ~IS_ODD[:, None]
    with pytest.raises(ValueError, match="holds 0, which"):
        audit_annotations(X, signs * fires, **QUICK)
    rules = np.where(fires, [-1, 0, 1], np.nan)[:, [0, 1, 2, 1, 2]]
    assert audit_annotations(X, rules, **QUICK).classes.tolist() == [-1, 0, 1]


def test_a_question_mark_in_a_file_of_numbers():
    votes = pd.DataFrame({"a": CODES, "b": pd.Series(TRUTH, dtype="Int64").mask(IS_ODD)})
    read = pd.read_csv(StringIO(votes.to_csv(index=False, na_rep="?")))
    assert_array_equal(*(audit_annotations(X, v, **QUICK).true_proba for v in (read, votes)))


@pytest.mark.parametrize(
    "column", [np.arange(300), [f"t{row // 2}" for row in range(300)], ["may", "june"] * 150]
)
def test_a_column_that_holds_no_votes_is_named(column):
    with pytest.raises(ValueError, match="'task'"):
        audit_annotations(X, VOTES.assign(task=column), **QUICK)


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(5000),
        np.random.default_rng(0).lognormal(6, 1, 5000).round(),
        np.arange(60_000) % 10_001,
    ],
)
def test_ids_and_prices_are_no_labels(labels):
    with pytest.raises(ValueError, match=r"classes in .* labels, but an audit"):
        audit_labels(np.zeros((len(labels), 1)), labels)


TABLE = pd.DataFrame(X)
ARGUMENTS = {
    "y": pd.Series(CODES),
    "sample_weight": pd.Series(1 + IS_ODD),
    "groups": pd.Series(np.arange(300) // 3),
}


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize("index", [np.arange(300), [f"r{row}" for row in range(300)]])
@pytest.mark.parametrize("call", [audit_labels, NoiseCalibratedClassifier().fit])
def test_an_argument_in_another_order_is_refused(name, index, call):
    arguments = {key: value.set_axis(index) for key, value in ARGUMENTS.items()}
    arguments[name] = arguments[name].sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=rf"{name}\.loc\[X\.index\]"):
        call(TABLE.set_axis(index), **arguments)


def test_every_other_entry_refuses_another_order():
    model = NoiseCalibratedClassifier(**QUICK).fit(TABLE + 0.01, CODES)
    y, proba = pd.Series(CODES)[::-1], pd.DataFrame(model.predict_proba(TABLE))
    for call in (
        lambda: model.audit(TABLE, y),
        lambda: model.score(TABLE, y),
        lambda: audit_probabilities(proba, y),
        lambda: audit_annotations(TABLE, VOTES, groups=y),
        lambda: audit_tags(TABLE, TABLE > 0, groups=y),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()
    assert_array_equal(model.audit(TABLE, y.loc[TABLE.index]).given_label, CODES)
