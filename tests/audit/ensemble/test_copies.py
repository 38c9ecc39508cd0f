import numpy as np
import pandas as pd
import pytest
from datasets import blobs, customers, flip, reviews, swap
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels

TABLE, TRUTH = customers(400)
IS_WRONG = np.random.default_rng(1).random(400) < 0.15
LABELS = swap(TRUTH, IS_WRONG)
RNG = np.random.default_rng(0)
REPEATS = {
    "three times": np.repeat(np.arange(400), 3),
    "unevenly": RNG.permutation(np.repeat(np.arange(400), RNG.integers(1, 7, 400))),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_numbered", [False, True])
@pytest.mark.parametrize("repeats", REPEATS)
def test_an_export_that_repeats_its_rows_shows_its_noise(repeats, is_numbered):
    rows = REPEATS[repeats]
    X = TABLE.iloc[rows].assign(line=np.arange(len(rows)) * is_numbered)
    model = NoiseCalibratedClassifier(random_state=0).fit(X, LABELS[rows])
    assert model.audit_.apparent_noise_rate == pytest.approx(IS_WRONG[rows].mean(), abs=0.04)
    assert model.audit_.is_suspect[IS_WRONG[rows]].mean() > 0.8
    new, truth = customers(1000, seed=1)
    assert model.score(new.assign(line=0), truth) > 0.92


@pytest.mark.parametrize("cv", [5, KFold(4, shuffle=True, random_state=0)])
def test_copies_share_a_fold_for_any_estimator_and_splitter(cv):
    class Suspicious(KNeighborsClassifier):
        def predict_proba(self, X):
            assert self.kneighbors(X)[0].min() > 0
            return super().predict_proba(X)

    rows = REPEATS["unevenly"]
    X = np.c_[np.log(TABLE.amount), TABLE.plan == "basic", np.random.default_rng(2).random(400)]
    audit = audit_labels(X[rows], LABELS[rows], estimator=Suspicious(30), cv=cv, random_state=0)
    assert audit.apparent_noise_rate > 0.08


def test_copies_of_texts():
    (table, truth), rows = reviews(400), REPEATS["three times"]
    y, texts = flip(truth, 0.15), table.text.to_numpy()[rows].tolist()
    neighbours = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(30, weights="distance"))
    for X, estimator in (texts, neighbours), (table.iloc[rows], None):
        thrice = audit_labels(X, y[rows], estimator=estimator, random_state=0)
        once = audit_labels(X[::3], y, estimator=estimator, random_state=0)
        assert thrice.apparent_noise_rate == pytest.approx(once.apparent_noise_rate, abs=0.05)
        assert thrice.apparent_noise_rate > 0.05


def test_an_answer_on_one_copy_and_a_weight_of_zero():
    rows = REPEATS["three times"]
    verified, weights = np.where(np.arange(1200) % 30 == 1, TRUTH[rows], None), np.ones(1200)
    weights[::7] = 0
    audit = audit_labels(
        TABLE.iloc[rows], LABELS[rows], verified=verified, sample_weight=weights, random_state=0
    )
    assert np.isfinite(audit.error_proba[weights > 0]).all()
    assert audit.apparent_noise_rate == pytest.approx(IS_WRONG.mean(), abs=0.05)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.ColumnWarning")
@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize("sizes", [(3, 4), (5, 5, 4), (120,)])
def test_rows_that_are_alike_by_nature_still_teach_each_other(sizes, noise):
    rng = np.random.default_rng(0)
    cells = rng.integers(sizes, size=(2000, len(sizes)))
    truth = rng.integers(2, size=sizes)[tuple(cells.T)]  # no rule links one kind of row to another
    X = pd.DataFrame(cells).map("level{}".format).add_prefix("c")
    X["region"] = (cells[:, 0] // 10).astype(str).astype(object) + "th"  # follows from the first
    audit = audit_labels(X, flip(truth, noise), random_state=0)
    assert np.mean(audit.likely_label == truth) > 0.95
    assert audit.apparent_noise_rate == pytest.approx(noise, abs=0.04)


def test_twins_that_were_labelled_one_by_one_teach_each_other():
    rng = np.random.default_rng(0)
    kinds, classes = rng.integers(100, size=1500), rng.integers(2, size=100)
    X, truth = rng.normal(size=(100, 8))[kinds], classes[kinds]
    audit = audit_labels(X, flip(truth, 0.15), estimator=KNeighborsClassifier(9), random_state=0)
    assert np.mean(audit.likely_label == truth) > 0.95


def test_a_very_common_row_among_copies_is_learnt_from_its_like():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(300, 4)).repeat(2, axis=0), np.tile([3.0, 0, 0, 0], (200, 1))]
    truth = (X[:, 0] > 0) & (np.arange(800) < 600)  # the common row breaks the others' rule
    labels = truth | (np.arange(800) >= 780)
    audit = audit_labels(X, labels, estimator=KNeighborsClassifier(15), random_state=0)
    assert audit.error_proba[780:].min() > audit.error_proba[600:780].max()


@pytest.mark.parametrize(
    ("n_groups", "links", "min_folds"),
    [(60, 10, 5), (60, 59, 5), (5, 1, 4), (5, 4, 3), (2, 1, 2)],
    ids=["some linked", "all in a chain", "one pair of five", "five in a chain", "two"],
)
@pytest.mark.parametrize("splitter", [int, GroupKFold])
def test_copies_never_split_a_group(n_groups, links, min_folds, splitter):
    (X, y), size, seen = blobs(600), 600 // n_groups, []
    groups, sources = np.arange(600) // size, size * np.arange(links)
    X[sources + size + 1], y[sources + size + 1] = X[sources], y[sources]

    class Spy(KNeighborsClassifier):
        def fit(self, X, y):
            self.groups_ = set(groups[X.index])
            return super().fit(X, y)

        def predict_proba(self, X):
            assert not self.groups_ & set(groups[X.index])
            assert self.kneighbors(X)[0].min() > 0
            seen.append(set(groups[X.index]))
            return super().predict_proba(X)

    options = {"groups": groups, "cv": splitter(min(5, n_groups)), "random_state": 0}
    audit = audit_labels(pd.DataFrame(X), y, estimator=Spy(), **options)
    assert np.isfinite(audit.error_proba).all()
    assert len(seen) >= min_folds
    if 5 * links <= n_groups:
        assert any(set(range(links + 1)) <= tested for tested in seen)
