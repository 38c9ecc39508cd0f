import numpy as np
import pytest
from datasets import blobs, flip
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import audit_labels

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.NoVerdictWarning")


def apparent_rate(X, y, **options):
    audit = audit_labels(X, y, estimator=LogisticRegression(), random_state=0, **options)
    return audit.apparent_noise_rate


def test_useless_features_on_grouped_rows_seldom_get_a_verdict():
    rng, groups, n_verdicts = np.random.default_rng(0), np.arange(40).repeat(6), 0
    for _ in range(40):
        X, y = rng.normal(size=(40, 4)), rng.permutation(40) % 2
        n_verdicts += not np.isnan(apparent_rate(X[groups], y[groups], groups=groups))
    assert n_verdicts <= 2


def test_very_uneven_weights_keep_an_easy_tables_verdict():
    X, y = blobs(separation=3)
    weights = np.random.default_rng(0).lognormal(sigma=3, size=len(y))
    assert apparent_rate(X, flip(y, 0.1), sample_weight=weights) < 0.3


def test_two_groups_that_differ_a_little_keep_their_verdict():
    (X, y), groups = blobs(600, separation=1), np.arange(600) % 2
    labels = np.where(groups, flip(y, 0.15), flip(y, 0.25))
    assert 0.1 < apparent_rate(X, labels, groups=groups, cv=2) < 0.3


def test_few_rows_with_heavy_noise_mostly_get_a_verdict():
    tables = (blobs(300, 2, 30, separation=1, seed=seed) for seed in range(12))
    rates = [apparent_rate(X, flip(y, 0.38, seed)) for seed, (X, y) in enumerate(tables)]
    assert np.isfinite(rates).sum() >= 8
