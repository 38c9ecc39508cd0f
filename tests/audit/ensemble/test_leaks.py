import warnings

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip, reviews
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.dummy import DummyClassifier

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels
from sklearn_bitempered.exceptions import ColumnWarning

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::sklearn_bitempered.exceptions.NoVerdictWarning"
)

N = 600
ROWS, RANDOM = np.arange(N), np.random.default_rng(5).random(N)
DAYS = pd.Series(pd.date_range("2020", periods=N))


def sorted_file(n_classes):
    X, truth = blobs(N, n_classes, separation=1)
    y = flip(truth, 0.15)
    return pd.DataFrame(X[np.argsort(y)]).add_prefix("f"), np.sort(y)


def audit(X, y, **kwargs):
    return audit_labels(X, y, estimator=DummyClassifier(), random_state=0, **kwargs)


LEAKS = {
    "row number": lambda y: ROWS,
    "time of export": lambda y: DAYS,
    "code": lambda y: y,
    "score": lambda y: y + RANDOM,
    "finer category": lambda y: pd.Series(y * 100 + RANDOM * 20).map("reason {:.0f}".format),
    "word in a note": lambda y: reviews(N)[0].text + pd.Series(y).map(" outcome{}".format),
    "date of one class": lambda y: pd.Series(DAYS.to_numpy()[RANDOM.argsort()]).where(y == 1),
    "half of one class": lambda y: np.where((y == 1) & (ROWS % 2 == 0), RANDOM, np.nan),
    "text of one class": lambda y: pd.Series(RANDOM).map("id{}".format).where(y == 1),
    "gap in one class": lambda y: np.where(y == 0, np.nan, RANDOM),
}


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_gives_the_label_away_is_named(leak, n_classes):
    X, y = sorted_file(n_classes)
    with pytest.warns(ColumnWarning, match="'leak'") as caught:
        audit(X.assign(leak=LEAKS[leak](y)), y)
    assert sum(issubclass(w.category, ColumnWarning) for w in caught) == 1


def test_a_column_that_only_a_sixth_of_one_class_has_is_named():
    X, y = sorted_file(2)
    with pytest.warns(ColumnWarning, match="'leak' is filled only for the class 1"):
        audit(X.assign(leak=np.where((y == 1) & (ROWS % 6 == 0), RANDOM, np.nan)), y)


def test_the_default_models_and_a_wide_table_warn_too():
    _, y = sorted_file(2)
    with pytest.warns(ColumnWarning, match="'x1001'"):
        audit_labels(np.c_[np.random.default_rng(0).normal(size=(N, 1001)), y + RANDOM], y)


def test_a_row_number_beside_an_embedding_is_left_out():
    X, y = sorted_file(2)
    embedding = X.to_numpy() @ np.random.default_rng(0).normal(size=(5, 1024))
    alone = audit_labels(embedding, y, cv=2, random_state=0)
    with pytest.warns(ColumnWarning, match="'x1024'.*row numbers"):
        beside = audit_labels(np.c_[embedding, ROWS], y, cv=2, random_state=0)
    assert beside.apparent_noise_rate == pytest.approx(alone.apparent_noise_rate, abs=0.02)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_strong_columns_of_a_clean_sorted_table_are_not_named(load):
    X, y = load(return_X_y=True)
    assert len(audit(X[np.argsort(y)], np.sort(y)).error_proba) == len(y)


def test_ids_ties_and_gaps_that_say_nothing_are_not_named():
    X, y = sorted_file(3)
    X = X.assign(
        id=np.random.default_rng(0).permutation(N),
        name=[f"c{row}" for row in ROWS],
        flag=RANDOM < 0.5,
        rarely=np.where(RANDOM < 0.1, RANDOM, np.nan),
    )
    assert len(audit(X, y).error_proba) == N


def test_a_column_that_sorts_a_few_rows_by_chance_is_not_named():
    X, y = np.random.default_rng(0).normal(size=(12, 50)), np.arange(12) % 2
    X[X > 1] = np.nan
    assert len(audit(X, y).error_proba) == 12


def test_a_column_that_names_a_source_is_cured_by_groups():
    X, y = sorted_file(2)
    patient = pd.Series(y * N + ROWS // 4).map("p{}".format)
    with pytest.warns(ColumnWarning, match="'patient'.*groups"):
        audit(X.assign(patient=patient), y)
    assert len(audit(X.assign(patient=patient), y, groups=patient).error_proba) == N


PLACES = {
    "from zero": lambda rows: rows,
    "falling by tens": lambda rows: 10.0**6 - 10 * rows,
    "as text": lambda rows: rows.astype(str),
    "with gaps and repeats": lambda rows: 3 * rows - 3 * (rows % 20 == 0) + (rows % 7 == 1),
    "a key with wide gaps": lambda rows: 100 * rows + (100 * RANDOM).astype(int),
    "an order of three rows": lambda rows: rows // 3,
    "seconds": lambda rows: 1.7e9 + 60 * (rows[0] + RANDOM.cumsum()),
    "as a time": lambda rows: np.datetime64("2020-01-01T00:00") + rows,
}


@pytest.mark.parametrize(
    ("place", "is_shuffled"), [*((place, False) for place in PLACES), ("from zero", True)]
)
def test_the_default_models_leave_out_a_row_number(place, is_shuffled):
    X, truth = blobs(2 * N, 2, separation=1.5)
    X, y = pd.DataFrame(X).add_prefix("f"), flip(truth[:N], 0.15)
    table, y = X.iloc[np.argsort(y)].assign(id=PLACES[place](ROWS)), np.sort(y)
    rows = RANDOM.argsort() if is_shuffled else ROWS
    with pytest.warns(ColumnWarning, match="'id'.*leave them out"):
        model, without = (
            NoiseCalibratedClassifier(cv=3, random_state=0).fit(each.iloc[rows], y[rows])
            for each in (table, table.drop(columns="id"))
        )
    assert model.audit_.apparent_noise_rate == pytest.approx(
        without.audit_.apparent_noise_rate, abs=0.02
    )
    early, late = (model.predict_proba(X[N:].assign(id=PLACES[place](ROWS + n))) for n in (0, N))
    assert_array_equal(early, late)
    assert np.mean(late.argmax(axis=1) == truth[N:]) > without.score(X[N:], truth[N:]) - 0.02


@pytest.mark.parametrize(
    ("values", "noise"), [(RANDOM.argsort(), 0), (ROWS, 0), (ROWS, 0.1), (np.sort(RANDOM) * N, 0)]
)
def test_a_column_that_truly_decides_the_class_is_used(values, noise):
    X = np.c_[values, np.random.default_rng(0).normal(size=(N, 2))]
    truth = 1 * (values > N / 2)
    with warnings.catch_warnings(action="ignore", category=ColumnWarning):
        model = NoiseCalibratedClassifier(cv=3, random_state=0).fit(X, flip(truth, noise))
    assert model.score(X, truth) > 0.95


@pytest.mark.parametrize("counts_up", [False, True])
def test_a_file_that_is_sorted_by_a_true_cause_keeps_it_beside_a_weak_column(counts_up):
    rng = np.random.default_rng(0)
    price = 1000 - N // 2 + ROWS if counts_up else np.sort(rng.choice(2000, N, replace=False))
    truth = 1 * (price > 1000)
    X = np.c_[price, rng.normal(0.6 * truth)]
    model = NoiseCalibratedClassifier(cv=3, random_state=0).fit(X, flip(truth, 0.1))
    assert model.score(X, truth) > 0.95


def test_a_column_that_is_left_out_on_suspicion_is_named():
    X, y = sorted_file(2)
    with pytest.warns(ColumnWarning, match="'exported'.*leave them out"):
        audit_labels(X.assign(exported=DAYS), y, cv=2)
