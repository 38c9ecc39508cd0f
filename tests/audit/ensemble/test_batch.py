"""NoiseCalibratedClassifier.audit, on rows that came after the fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, customers, flip, swap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import gen_batches

from sklearn_bitempered import NoiseCalibratedClassifier
from sklearn_bitempered.exceptions import NoVerdictWarning

TABLE, TRUTH = customers(2000)
OLD, NEW = TABLE[:1000], TABLE[1000:]


def spoil(truth, rate, seed=1):
    return swap(truth, np.random.default_rng(seed).random(len(truth)) < rate)


@pytest.fixture(scope="module")
def model():
    return NoiseCalibratedClassifier(random_state=0).fit(OLD, spoil(TRUTH[:1000], 0.15, seed=2))


@pytest.mark.parametrize("rate", [0.02, 0.15, 0.35])
def test_a_batch_shows_its_own_rate_and_its_errors(model, rate):
    labels, before = spoil(TRUTH[1000:], rate), pickle.dumps(model)
    audit, is_wrong = model.audit(NEW, labels), labels != TRUTH[1000:]
    assert audit.apparent_noise_rate == pytest.approx(is_wrong.mean(), abs=0.04)
    assert roc_auc_score(is_wrong, audit.error_proba) > 0.95
    assert sorted(audit.to_frame().index) == NEW.index.tolist()
    assert pickle.dumps(model) == before


def test_one_row_and_one_label(model):
    row = NEW[NEW.amount > 300][:1]
    wrong, right = (model.audit(row, [label]) for label in ("stayed", "left"))
    assert wrong.suggested_label.tolist() == right.suggested_label.tolist() == ["left"]
    assert wrong.error_proba[0] > 0.9 > 0.1 > right.error_proba[0]
    assert "amount" in wrong.to_recheck(5, row).reason.item()
    assert "1 row" in repr(wrong)
    labels = spoil(TRUTH[1000:], 0.15)
    rows = labels == "left"
    expected = np.mean(TRUTH[1000:][rows] != "left")
    assert model.audit(NEW[rows], labels[rows]).apparent_noise_rate == pytest.approx(
        expected, abs=0.04
    )


def test_the_loop_works_on_a_batch(model):
    labels, truth = spoil(TRUTH[1000:], 0.15), TRUTH[1000:]
    audit = model.audit(NEW, labels)
    sheet = audit.to_recheck(150, NEW)
    audit = audit.update(sheet.assign(verified_label=truth[sheet.position]))
    assert audit.noise_interval[0] < np.mean(labels != truth) < audit.noise_interval[1]
    again = model.audit(NEW, labels, verified=audit.verified_label)
    assert_array_equal(again.is_verified, audit.is_verified)


def test_the_order_of_the_rows_changes_nothing(model):
    labels, order = spoil(TRUTH[1000:], 0.15), np.random.default_rng(0).permutation(1000)
    shuffled = model.audit(NEW.iloc[order], labels[order])
    assert_allclose(shuffled.error_proba, model.audit(NEW, labels).error_proba[order], atol=1e-4)


def test_bad_batches_are_named(model):
    with pytest.raises(ValueError, match="paused"):
        model.audit(NEW[:2], ["left", "paused"])
    with pytest.raises(ValueError, match="amount"):
        model.audit(NEW[:2].drop(columns="amount"), ["left", "left"])
    with pytest.raises(ValueError, match=r"2.*3|3.*2"):
        model.audit(NEW[:2], ["left"] * 3)
    with pytest.raises(NotFittedError):
        NoiseCalibratedClassifier().audit(NEW, TRUTH[1000:])


def test_a_careless_segment_stays_careless():
    is_hit = (TABLE.branch == "east") & (np.random.default_rng(0).random(2000) < 0.5)
    labels = swap(TRUTH, is_hit)
    model = NoiseCalibratedClassifier(random_state=0).fit(OLD, labels[:1000])
    audit, is_east = model.audit(NEW, labels[1000:]), (NEW.branch == "east").to_numpy()
    assert model.audit_.segment == audit.segment == "branch = 'east'"
    assert audit.error_proba[is_east].mean() == pytest.approx(0.5, abs=0.1)
    assert audit.error_proba[~is_east].mean() < 0.03
    assert "segment" not in repr(model.audit(NEW[is_east], labels[1000:][is_east]))


@pytest.mark.parametrize("has_votes", [False, True])
def test_a_users_estimator_and_a_fit_on_votes(has_votes):
    X, truth = blobs(1600, separation=2.5)
    labels, votes = flip(truth, 0.2), pd.DataFrame({s: flip(truth, 0.3, s) for s in range(3)})
    given = {"annotations": votes[:1000]} if has_votes else {"y": labels[:1000]}
    model = NoiseCalibratedClassifier(LogisticRegression(), random_state=0).fit(X[:1000], **given)
    audit = model.audit(X[1000:], labels[1000:])
    assert audit.apparent_noise_rate == pytest.approx(np.mean((labels != truth)[1000:]), abs=0.04)
    assert set(audit.to_recheck(10, X[1000:]).reason) == {""}


def test_a_model_with_no_verdict_gives_none_on_a_batch():
    X, y = blobs(400, separation=0)
    with pytest.warns(NoVerdictWarning):
        model = NoiseCalibratedClassifier(LogisticRegression()).fit(X[:300], y[:300])
    with pytest.warns(NoVerdictWarning):
        assert not model.audit(X[300:], y[300:]).is_suspect.any()


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("n_answers", [300, 1000])
def test_rechecks_of_the_training_rows_do_not_make_new_labels_look_clean(estimator, n_answers):
    X, truth = blobs(1400, separation=0.8)  # where classes overlap, the prior noise decides
    errors = []
    for seed in range(3):  # one draw's error has a standard deviation of about 0.03
        labels = flip(truth, 0.25, seed)
        model = NoiseCalibratedClassifier(estimator, random_state=0).fit(X[:1000], labels[:1000])
        answers = answered(model.audit_, truth, n_answers)
        model.fit(X[:1000], labels[:1000], verified=answers.verified_label)
        batches = gen_batches(400, 10)
        rates = [model.audit(X[1000:][r], labels[1000:][r]).apparent_noise_rate for r in batches]
        errors.append(np.mean(rates) - np.mean((labels != truth)[1000:]))
    assert np.mean(errors) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("rate", [0, 0.05, 0.3])
@pytest.mark.parametrize("source", ["gold", "rules"])
def test_a_model_of_clean_labels_finds_a_batchs_errors_and_no_others(source, rate):
    X, truth = blobs(1600, separation=4)
    rules = pd.DataFrame({k: np.where(truth[:800] == k, k, np.nan) for k in range(3)})
    given = {"y": truth[:800]} if source == "gold" else {"annotations": rules}
    model, labels = NoiseCalibratedClassifier(random_state=0), flip(truth[800:], rate)
    audit = model.fit(X[:800], **given).audit(X[800:], labels)
    assert audit.apparent_noise_rate == pytest.approx(np.mean(labels != truth[800:]), abs=0.01)
    assert np.mean(audit.is_suspect == (labels != truth[800:])) > 0.99


@pytest.mark.parametrize(
    "batch",
    [OLD, OLD[500:580], TABLE[700:1300], OLD[::-1].reset_index(), OLD.astype({"joined": "M8[s]"})],
    ids=["all", "a few", "half", "reordered", "retyped"],
)
def test_training_rows_are_refused(model, batch):
    with pytest.raises(ValueError, match=r"fitted on.*audit_"):
        pickle.loads(pickle.dumps(model)).audit(batch, ["left"] * len(batch))


def test_the_rows_of_a_doubled_export_are_known():
    model = NoiseCalibratedClassifier(cv=2, random_state=0)
    model.fit(pd.concat([OLD[:300]] * 2), np.tile(TRUTH[:300], 2))
    with pytest.raises(ValueError, match="audit_"):
        model.audit(OLD[:300], TRUTH[:300])


def test_only_rows_that_a_users_estimator_was_fitted_on_are_refused():
    X, y = blobs(900)
    model = NoiseCalibratedClassifier(LogisticRegression(), random_state=0)
    model.fit(X, y, sample_weight=1.0 * (np.arange(900) < 400))
    with pytest.raises(ValueError, match="audit_"):
        model.audit(X[:400], y[:400])
    assert len(model.audit(X[390:], y[390:]).error_proba) == 510


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_levels", [2, 6, 12])
def test_new_rows_that_equal_old_ones_by_nature_are_taken(n_levels):
    cells = np.random.default_rng(0).integers(n_levels, size=(3000, 3))
    X, y = pd.DataFrame(cells).map("level{}".format), flip(cells[:, 0] % 2, 0.1)
    model = NoiseCalibratedClassifier(cv=2, random_state=0).fit(X[:600], y[:600])
    assert model.audit(X[600:], y[600:]).apparent_noise_rate == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    ("column", "blank"),
    [("amount", np.nan), ("amount", "unknown"), ("plan", ""), ("plan", None), ("joined", "n/a")],
)
@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.ColumnWarning")
def test_a_column_that_was_full_and_is_now_empty_is_named(model, column, blank):
    def emptied(n_rows):
        return NEW.assign(
            **{column: NEW[column].astype(object).mask(np.arange(1000) < n_rows, blank)}
        )

    for n_rows in 1000, 500:
        with pytest.raises(ValueError, match=f"'{column}'.*full in fit"):
            model.audit(emptied(n_rows), TRUTH[1000:])
    assert len(model.audit(emptied(30), TRUTH[1000:]).error_proba) == 1000
    assert len(model.audit(emptied(1000)[:5], TRUTH[1000:1005]).error_proba) == 5


def test_gaps_are_taken_where_fit_saw_some_or_no_model_looks():
    old = OLD.assign(amount=OLD.amount.mask(OLD.index % 5 == 0))
    model = NoiseCalibratedClassifier(cv=2, random_state=0).fit(old, TRUTH[:1000])
    assert len(model.audit(NEW.assign(amount=np.nan, id=None), TRUTH[1000:]).error_proba) == 1000


def test_an_emptied_column_of_an_array_for_a_users_estimator():
    X, y = blobs(600)
    model = NoiseCalibratedClassifier(make_pipeline(SimpleImputer(), LogisticRegression()))
    X[300:, 2] = np.nan
    with pytest.raises(ValueError, match="x2"):
        model.fit(X[:300], y[:300]).audit(X[300:], y[300:])
