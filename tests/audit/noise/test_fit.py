import numpy as np
import pytest
from datasets import draw, observe
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import audit_labels
from sklearn_bitempered._audit.noise.annotators import Voters
from sklearn_bitempered._audit.noise.fit import fit_noise_model
from sklearn_bitempered._audit.noise.likelihood import Likelihood, Parameters
from sklearn_bitempered._audit.noise.observations import Observations
from sklearn_bitempered._audit.votes import Votes


@pytest.mark.parametrize(
    "transition",
    [np.eye(3), 0.55 * np.eye(3) + 0.15, [[0.7, 0.3, 0], [0, 1, 0], [0, 0.1, 0.9]]],
    ids=["clean", "uniform", "one way"],
)
def test_a_known_transition_is_recovered(transition):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(20_000, 3))
    true_proba = softmax(2 * scores + [0.5, 0, 0], axis=1)
    labels = draw(true_proba @ transition, rng)
    observed = observe([softmax(scores, axis=1)], labels)
    model = fit_noise_model(observed, [True])
    assert_allclose(np.exp(model.vote_log_proba).T, transition, atol=0.02)
    assert_allclose(model.sharpness, 2, rtol=0.1)
    joint = true_proba * np.transpose(transition)[labels]
    by_bayes = joint / joint.sum(axis=1, keepdims=True)
    assert np.abs(model.posterior(observed.proba, observed.votes) - by_bayes).mean() < 0.015


@pytest.mark.parametrize(
    ("k", "n_annotators", "n_rules"), [(2, 1, 0), (3, 3, 0), (40, 2, 0), (3, 4, 2), (40, 3, 2)]
)
def test_the_gradient_matches_finite_differences(k, n_annotators, n_rules):
    rng, n_rows = np.random.default_rng(0), 30
    is_cast = rng.random((n_rows, n_annotators)) < np.r_[1, [0.6] * (n_annotators - 1)]
    rows, annotators = np.nonzero(is_cast)
    votes = Votes(rows, annotators, rng.integers(k, size=len(rows)))
    voters = Voters(np.arange(n_annotators)[::-1] < n_rules, rng.uniform(0.3, 1, n_annotators))
    verified = np.where(np.arange(n_rows) < 5, rng.integers(k, size=n_rows), -1)
    proba = list(rng.dirichlet(np.ones(k), (2, n_rows)))
    likelihood = Likelihood(Observations(proba, votes, rng.random(n_rows), verified, voters))
    ends = np.cumsum([len(part) for part in likelihood.zeros()])

    def evaluate(values):
        return likelihood(Parameters(*np.split(values, ends[:-1])))

    point = rng.normal(size=ends[-1]) / 3
    point[ends[1]] = 2  # the accuracy
    expected = approx_fprime(point, lambda values: evaluate(values)[0], 1e-6)
    assert_allclose(np.concatenate(evaluate(point)[1]), expected, atol=1e-4)


def test_noise_is_not_taken_for_a_flat_classifier():
    rng = np.random.default_rng(0)
    chances = 0.75 * softmax(1.5 * rng.normal(size=(20_000, 5)), axis=1) + 0.05
    labels = draw(chances, rng)
    proba = softmax(np.log(chances) + 0.15 * rng.normal(size=chances.shape), axis=1)
    model = fit_noise_model(observe([proba], labels), [True])
    # A fifth of the labels are wrong. So blurred a classifier shows only some, but a fit from a low
    # rate finds 2%.
    assert np.exp(model.vote_log_proba).diagonal().mean() < 0.95


def test_ordered_classes_that_overlap_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 1))
    y = np.digitize(X[:, 0] + 0.3 * rng.standard_t(3, 6000), np.linspace(-1.3, 1.3, 7))
    audit = audit_labels(X, y, estimator=LogisticRegression(), random_state=0)
    assert 0.4 < LogisticRegression().fit(X, y).score(X, y) < 0.65
    assert audit.is_suspect.mean() < 0.05
