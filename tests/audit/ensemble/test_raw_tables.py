"""The default model on tables as people have them."""

import io
import pickletools
from pickle import dumps

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, customers, flip, reviews, scored_rows, swap
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    NoiseCalibratedClassifier,
    TableEncoder,
    audit_labels,
)
from sklearn_bitempered._audit.noise.model import NoiseModel
from sklearn_bitempered._audit.votes import Votes
from sklearn_bitempered._utils import progress
from sklearn_bitempered.exceptions import ColumnWarning

TABLE, TRUTH = customers()
GIVEN = swap(TRUTH, np.random.default_rng(1).random(len(TRUTH)) < 0.15)
NEW_TABLE, NEW_TRUTH = customers(seed=2)


def fit(table, labels=GIVEN, **options):
    return NoiseCalibratedClassifier(cv=3, random_state=0).fit(table, labels, **options)


def quick_estimator():
    return make_pipeline(TableEncoder(), BiTemperedClassifier(alpha="auto"))


@pytest.fixture(scope="module")
def model():
    return fit(TABLE)


def test_it_finds_the_wrong_labels_and_beats_boosting(model):
    assert f1_score(GIVEN != TRUTH, model.audit_.is_suspect) > 0.85
    peer = make_pipeline(TableEncoder(), HistGradientBoostingClassifier()).fit(TABLE, GIVEN)
    assert model.score(NEW_TABLE, NEW_TRUTH) > max(0.95, peer.score(NEW_TABLE, NEW_TRUTH))
    assert "segment" not in repr(model.audit_)
    assert model.feature_names_in_.tolist() == list(TABLE)


@pytest.mark.parametrize("form", ["text", "nullable", "categorical", "polars", "rows"])
def test_other_forms_of_the_table_give_the_same_model(model, form):
    convert = {
        "text": lambda table: pd.read_csv(io.StringIO(table.to_csv(index=False)), dtype=str),
        "nullable": lambda table: table.convert_dtypes(),
        "categorical": lambda table: table.astype({"plan": "category"}),
        "polars": lambda table: pytest.importorskip("polars").DataFrame(table.to_dict("list")),
        "rows": lambda table: table.to_numpy().tolist(),
    }[form]
    found = fit(convert(TABLE)).predict_proba(convert(NEW_TABLE))
    assert_allclose(found, model.predict_proba(NEW_TABLE), atol=1e-3)


def test_new_rows_may_hold_anything_and_stand_alone(model):
    odd = NEW_TABLE[:3].assign(amount=[np.nan, 1e30, 5], plan=["gold", None, "max"], joined="?")
    alone = [model.predict_proba(odd[row : row + 1])[0] for row in range(3)]
    assert_allclose(model.predict_proba(odd), alone, atol=1e-5)
    with pytest.raises(ValueError, match="plan"):
        model.predict(NEW_TABLE.drop(columns="plan"))


def test_sparse_and_dense_numbers_get_the_same_members():
    X, y = blobs(120)
    dense, stored = (fit(form(X), flip(y, 0.1)) for form in (np.asarray, sparse.csr_array))
    assert len(dense.estimators_) == len(stored.estimators_) == 3
    assert_allclose(dense.predict_proba(X), stored.predict_proba(X), atol=1e-5)


def test_a_column_that_repeats_the_label_is_named():
    with pytest.warns(ColumnWarning, match="'status' repeats the label"):
        fit(TABLE[:100].assign(status=np.char.upper(GIVEN[:100])), GIVEN[:100])


@pytest.mark.parametrize("estimator", [BiTemperedClassifier(), BiTemperedClassifierCV()])
def test_the_plain_estimators_point_to_the_encoder(estimator):
    with pytest.raises(ValueError, match="TableEncoder"):
        estimator.fit(TABLE, GIVEN)


@pytest.mark.parametrize("estimator", [None, quick_estimator()], ids=["default", "own"])
def test_a_careless_branch_is_named_and_does_no_harm(estimator):
    table, truth = customers(1500)
    is_wrong = (table.branch == "east") & (np.random.default_rng(1).random(1500) < 0.4)
    model = NoiseCalibratedClassifier(estimator, cv=3, random_state=0)
    audit = model.fit(table, swap(truth, is_wrong)).audit_
    assert "Noisy segment: branch" in repr(audit)
    assert "carelessly, or only be hard to predict" in repr(audit)
    assert "east" in repr(audit)
    assert f1_score(is_wrong, audit.is_suspect) > 0.8
    assert model.score(NEW_TABLE, NEW_TRUTH) > 0.95
    mended = audit_labels(table, truth, estimator=estimator, cv=3, verified=audit.update(truth))
    assert "Noisy segment" not in repr(mended)


def test_verified_labels_teach_what_the_given_ones_hide():
    given = np.where(TABLE.plan == "basic", "stayed", TRUTH)
    verified = np.where(np.arange(len(TRUTH)) % 6 == 0, TRUTH, None)
    before, after = (fit(TABLE, given, verified=answers) for answers in (None, verified))
    assert after.score(NEW_TABLE, NEW_TRUTH) > before.score(NEW_TABLE, NEW_TRUTH) + 0.1
    assert after.audit_.error_proba.mean() == pytest.approx(np.mean(given != TRUTH), abs=0.05)
    assert after.audit_.verified_label.tolist() == verified.tolist()


def test_an_audit_is_stored_as_plain_arrays(model):
    texts = {value for _, value, _ in pickletools.genops(dumps(model.audit_)) if type(value) is str}
    assert not {text.partition(".")[0] for text in texts} & {"pandas", "skrub", "sklearn", "scipy"}
    assert not texts & set(TABLE.id)


def test_progress_is_shown_only_on_verbose(capsys, monkeypatch):
    audit_labels(TABLE, GIVEN, estimator=quick_estimator())
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "BAR_DELAY", 0)
    audit_labels(TABLE[:100], GIVEN[:100], cv=2, verbose=1)
    shown = capsys.readouterr()
    assert "boosted trees" in shown.out
    assert "%|" in shown.err


def test_each_model_can_be_cloned_and_fitted_to_other_rows(model):
    for fitted in model.estimators_:
        alone = clone(fitted).fit(TABLE[100:], GIVEN[100:])
        assert alone.score(NEW_TABLE, NEW_TRUTH) > fitted.score(NEW_TABLE, NEW_TRUTH) - 0.05


def test_the_model_keeps_the_noise_that_judged_the_rows():
    proba, given, _ = scored_rows()
    model = NoiseCalibratedClassifier(LogisticRegression(), random_state=0).fit(
        np.log(proba), given
    )
    noise = NoiseModel(**model._noise)
    assert all(type(part) is np.ndarray for part in noise)
    assert_allclose(np.exp(noise.vote_log_proba), 0.7 * np.eye(3) + 0.1, atol=0.03)
    judged = noise.posterior(
        [model.estimators_[0].predict_proba(np.log(proba))], Votes.one_a_row(given)
    )
    assert np.abs(judged - model.audit_.true_proba).mean() < 0.01


def final_steps(model):
    return [type(pipeline[-1]).__name__ for pipeline in model.estimators_]


def test_text_of_many_classes():
    (table, truth), (new, new_truth) = reviews(1600, 40), reviews(400, 40, seed=1)
    given = flip(truth, 0.2)
    model = fit(table, given)
    assert final_steps(model) == ["BiTemperedClassifier", "ComplementNB"]
    assert model.score(new, new_truth) > 0.9
    assert f1_score(given != truth, model.audit_.is_suspect) > 0.8


@pytest.mark.parametrize("n_classes", [2, 4, 12])
def test_one_category_of_many_levels_decides_the_class(n_classes):
    rng = np.random.default_rng(0)
    levels = rng.integers(150, size=2500)
    table = pd.DataFrame({"shop": pd.Categorical(levels), "noise": rng.normal(size=2500)})
    truth = rng.integers(n_classes, size=150)[levels]
    model = fit(table[:2000], flip(truth[:2000], 0.1))
    assert model.score(table[2000:], truth[2000:]) > 0.98
    assert model.estimators_[-1].score(table[2000:], truth[2000:]) > 0.95  # the trees alone
    assert len(dumps(model.estimators_)) < 3e6


def test_trees_see_levels_that_matter_only_together():
    codes = np.random.default_rng(0).permutation(np.indices((4, 4, 40)).reshape(3, -1).T)[:, :2]
    table, truth = pd.DataFrame(codes, columns=["a", "b"]).map("pqrs".__getitem__), codes.sum(1) % 2
    assert fit(table, truth).estimators_[-1].score(table, truth) > 0.95


def test_a_few_repeated_texts_do_not_make_prose_a_category():
    table, truth = reviews()
    table.loc[:29, "text"], truth[:30] = table.text[0], truth[0]
    assert final_steps(fit(table, truth)) == ["BiTemperedClassifier", "ComplementNB"]


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "last"),
    [
        (40, 2, "BiTemperedClassifierCV"),
        (300, 3, "HistGradientBoostingClassifier"),
        (300, 10, "ExtraTreesClassifier"),
    ],
)
def test_the_trees_suit_the_rows_and_classes(n_rows, n_classes, last):
    assert final_steps(fit(*blobs(n_rows, n_classes)))[-1] == last


def test_text_beside_a_number_and_hundreds_of_embedding_columns():
    table, by_text = reviews(1500)
    rng = np.random.default_rng(1)
    embeddings = pd.DataFrame(rng.normal(size=(1500, 384)) / 20).add_prefix("e")
    table = pd.concat([table.assign(amount=rng.lognormal(size=1500)), embeddings], axis=1)
    truth = 2 * by_text + (table.amount > 1).to_numpy()
    assert fit(table[:1200], flip(truth[:1200], 0.1)).score(table[1200:], truth[1200:]) > 0.9


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_global_output_setting_changes_nothing(output):
    pytest.importorskip(output)
    table = TABLE[:200].assign(note=reviews(200)[0].text, shop=[f"s{i % 40}" for i in range(200)])
    expected = fit(table, GIVEN[:200]).predict_proba(table)
    with config_context(transform_output=output):
        assert_allclose(fit(table, GIVEN[:200]).predict_proba(table), expected)


def test_one_row_gets_what_it_gets_in_a_batch(model):
    assert_allclose(
        model.predict_proba(NEW_TABLE[:1]), model.predict_proba(NEW_TABLE)[:1], atol=1e-6
    )


def test_empty_sparse_columns_change_nothing_and_take_no_space():
    table, truth = reviews(200)
    words = HashingVectorizer(n_features=2**12, alternate_sign=False).transform(table.text)
    spread = sparse.csr_array((words.data, words.indices * 256, words.indptr), (200, 2**20))
    narrow, wide = (
        NoiseCalibratedClassifier(cv=2, random_state=0).fit(X, flip(truth, 0.1))
        for X in (words, spread)
    )
    assert np.array_equal(wide.predict_proba(spread), narrow.predict_proba(words))
    assert len(dumps(wide)) < 1.1 * len(dumps(narrow))
