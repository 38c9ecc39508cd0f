import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip, reviews
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.dummy import DummyClassifier

from sklearn_bitempered import audit_labels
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
        audit_labels(np.c_[np.random.default_rng(0).normal(size=(N, 1001)), ROWS], y)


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
