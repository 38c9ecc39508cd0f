"""The model of missed and stray tags."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from sklearn_bitempered._audit.noise.tags import TagNoise, judge_tags


def simulate(missed, stray, n_rows=4000, n_tags=5, spread=4):
    """Return what a classifier makes of the given tags, those tags, and the true ones."""
    rng = np.random.default_rng(0)
    scores = spread * rng.normal(size=(n_rows, n_tags)) - 2
    chance = expit(scores)
    truth, draw = rng.random(chance.shape) < chance, rng.random(chance.shape)
    tags = np.where(truth, draw > missed, draw < stray)
    columns = zip(scores.T[:, :, None], tags.T, strict=True)
    proba = [LogisticRegression().fit(x, y).predict_proba(x)[:, 1] for x, y in columns]
    return np.transpose(proba), tags, truth


def test_the_gradient_matches_finite_differences():
    proba, tags, _ = simulate(0.2, 0.05, n_rows=50, n_tags=3)
    model = TagNoise([proba, proba**2], tags)
    at = np.random.default_rng(1).normal(size=model.n_parameters)
    expected = approx_fprime(at, lambda x: model.cost_and_gradient(x)[0])
    assert_allclose(model.cost_and_gradient(at)[1], expected, atol=1e-4)


@pytest.mark.parametrize(("missed", "stray"), [(0.3, 0), (0, 0.08), (0.15, 0.04)])
def test_it_finds_the_kind_and_the_amount_of_noise(missed, stray):
    proba, tags, truth = simulate(missed, stray)
    model = TagNoise([proba], tags)
    prior, *rates = model.fit()
    assert_allclose(np.mean(rates, axis=1), [missed, stray], atol=0.02)
    error, is_wrong = abs(tags - model.posterior(prior, *rates)[0]), tags != truth
    for kind in tags, ~tags:
        assert (error * kind).mean() == pytest.approx((is_wrong & kind).mean(), abs=0.003)
    # Only the given tags are doubted beyond that, and the last test here is about those.
    found = judge_tags([proba], tags) * ~tags
    assert found.mean() == pytest.approx((truth & ~tags).mean(), abs=0.003)


def test_each_tag_has_its_own_rate():
    proba, tags, _ = simulate(np.array([0.5, 0.1, 0.1, 0.1, 0.1]), 0)
    n_missed = (judge_tags([proba], tags) * ~tags).sum(axis=0)
    assert n_missed[0] > 2.5 * n_missed[1:].max()


def test_a_tag_that_comes_with_another_is_missed_where_that_one_stands_alone():
    rng = np.random.default_rng(0)
    proba, tags, truth = simulate(0.3, 0)
    truth[:, 1], proba[:, 1] = truth[:, 0], proba[:, 0]
    tags[:, 1] = truth[:, 1] & (rng.random(4000) > 0.3)
    is_true, lacks = judge_tags([proba], tags)[:, 1], ~tags[:, 1]
    scores = [average_precision_score(truth[lacks, 1], p[lacks]) for p in (is_true, proba[:, 1])]
    assert scores[0] > scores[1] + 0.02


def test_a_rare_tag_that_no_feature_predicts_is_not_taken_for_stray():
    proba, tags, _ = simulate(0.1, 0)
    proba[:, 0], tags[:, 0] = 0.02, np.arange(4000) % 50 == 0
    assert np.median(judge_tags([proba], tags)[tags[:, 0], 0]) > 0.75


def test_a_given_tag_is_never_beyond_doubt():
    proba, tags, _ = simulate(0, 0, spread=6)
    tags[row := np.abs(proba[:, 0] - 0.01).argmin(), 0] = True
    assert judge_tags([proba], tags)[row, 0] < 0.5


def test_given_tags_are_doubted_more_where_many_are_missed():
    def doubt(missed):
        proba, tags, _ = simulate(missed, 0)
        return 1 - judge_tags([proba], tags)[tags & (abs(proba - 0.2) < 0.1)].mean()

    assert doubt(0.4) > 3 * doubt(0)
