"""The boosted trees of the default models."""

import numpy as np
import pandas as pd
import pytest

from sklearn_bitempered import NoiseCalibratedClassifier
from sklearn_bitempered._audit.ensemble import classifiers


def paired_levels(n_rows):
    """The class depends on two categories together, and on neither alone."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(6, size=(2, n_rows))
    names = np.array(list("uvwxyz"))
    return pd.DataFrame({"a": names[a], "b": names[b], "x": rng.random(n_rows)}), (a + b) % 2


@pytest.mark.parametrize("is_weighted", [False, True])
def test_on_many_rows_a_category_is_one_column_that_loses_no_level(monkeypatch, is_weighted):
    monkeypatch.setattr(classifiers, "LARGE_ROWS", 2000)
    X, y = paired_levels(4000)
    weights = 1 + X.x[:3000] if is_weighted else None
    model = NoiseCalibratedClassifier(cv=2, random_state=0).fit(X[:3000], y[:3000], weights)
    trees = model.estimators_[-1]
    assert trees[-1].n_features_in_ == 3
    assert trees.score(X[3000:], y[3000:]) > 0.95


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.ColumnWarning")
def test_the_final_trees_need_no_holdout_and_go_further_where_there_is_more_to_learn():
    X, y = paired_levels(1000)
    fits = (NoiseCalibratedClassifier(cv=2, random_state=0).fit(X, c) for c in (y, X.x > 0.5))
    hard, easy = (model.estimators_[-1][-1] for model in fits)
    assert not hard.do_early_stopping_
    assert hard.n_iter_ > easy.n_iter_
