"""Votes beside weak features or none: the result is Dawid and Skene's, and not behind the vote."""

import numpy as np
import pandas as pd
import pytest
from datasets import answered, blobs, flip
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from sklearn_bitempered import NoiseCalibratedClassifier, audit_annotations
from sklearn_bitempered.exceptions import NoVerdictWarning

QUICK = {"estimator": LogisticRegression(), "random_state": 0}


def crowd(seed, n_classes):
    """Return 600 rows' true classes, and five votes for each from 40 workers of unequal skill."""
    rng = np.random.default_rng(seed)
    truth, votes = rng.integers(n_classes, size=600), np.full((600, 40), np.nan)
    error_rates = rng.uniform(0.05, 0.35, 40)
    for page in np.split(np.arange(600), 30):
        for worker in rng.choice(40, 5, replace=False):
            shifts = rng.integers(1, n_classes, 20) * (rng.random(20) < error_rates[worker])
            votes[page, worker] = (truth[page] + shifts) % n_classes
    return truth, votes


def dawid_skene(votes, n_classes):
    one_hot = 1.0 * (votes[:, :, None] == np.arange(n_classes))
    posterior = one_hot.sum(axis=1) / one_hot.sum(axis=(1, 2))[:, None]
    for _ in range(30):
        confusion = np.einsum("rt,rwl->wtl", posterior, one_hot) + 0.5
        confusion /= confusion.sum(axis=2, keepdims=True)
        joint = posterior.mean(axis=0) * np.exp(
            np.einsum("rwl,wtl->rt", one_hot, np.log(confusion))
        )
        posterior = joint / joint.sum(axis=1, keepdims=True)
    return posterior.argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("signal", [None, 0, 0.3, 0.7])
def test_weak_features_take_nothing_away(n_classes, signal):
    accuracies = []
    for seed in range(15):
        truth, votes = crowd(seed, n_classes)
        if signal is None:
            audit = audit_annotations(None, votes)
        else:
            X = np.random.default_rng(seed).normal(size=(600, 4)) + signal * np.eye(4)[truth]
            audit = audit_annotations(X, votes, **QUICK)
        assert max(audit.error_proba.mean(), audit.is_suspect.mean()) < 0.2
        labels = audit.likely_label, audit.given_label, dawid_skene(votes, n_classes)
        accuracies.append(np.mean(np.equal(labels, truth), axis=1))
    ours, vote, peer = np.transpose(accuracies)
    assert (ours > np.maximum(vote, peer) - 0.015).all()
    assert ours.mean() > max(vote.mean() - 0.005, peer.mean())  # the peer is up to 0.004 behind


def test_an_audit_with_no_features_takes_rechecks_and_ids():
    truth, votes = crowd(0, 3)
    votes = pd.DataFrame(votes).rename_axis("id")
    audit = answered(audit_annotations(None, votes, random_state=0), truth, 90)
    later = audit_annotations(None, votes[::-1], verified=audit)
    assert later.verified_label[::-1].tolist() == audit.verified_label.tolist()
    assert np.isfinite(later.noise_rate)
    with pytest.raises(ValueError, match="X is None"):
        audit_annotations(None, votes, **QUICK)
    with pytest.raises(ValueError, match="X is None"):
        NoiseCalibratedClassifier().fit(None, annotations=votes)


def test_with_no_verdict_nobody_is_rated():
    with pytest.warns(NoVerdictWarning):
        audit = audit_annotations(None, blobs()[1][:, None])
    assert audit.annotators[["accuracy", "balanced_accuracy"]].isna().all(axis=None)


@pytest.mark.parametrize(("expert", "idle"), [(1, 1), (1, 0.7), (0.5, 1)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_voter_who_never_varies_is_no_evidence(n_classes, expert, idle):
    X, truth = blobs(900, n_classes, separation=2)
    votes = pd.DataFrame({"expert": flip(truth, 0.05), "idle": 0, "asleep": 0})
    votes = votes.where(np.random.default_rng(1).random((900, 3)) < [expert, idle, idle])
    audit, alone = (audit_annotations(X, each, **QUICK) for each in (votes, votes[["expert"]]))
    assert_allclose(audit.true_proba, alone.true_proba, atol=1e-3)
    assert_allclose(audit.annotators.balanced_accuracy, [0.95, *[1 / n_classes] * 2], atol=0.03)


def test_a_rule_beside_a_person_is_evidence():
    X, truth = blobs(900, 2, separation=0.3)
    person = pd.DataFrame({"person": flip(truth, 0.3)})
    votes = person.assign(rule=np.where(truth == 1, 1, np.nan))
    with_rule, alone = (audit_annotations(X, each, **QUICK) for each in (votes, person))
    assert np.mean(with_rule.likely_label == truth) > np.mean(alone.likely_label == truth) + 0.05


def test_the_summary_ranks_by_balanced_accuracy():
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(3000) < 0.1)
    votes = {name: flip(truth, 0.13, seed) for seed, name in enumerate("abc")}
    votes = pd.DataFrame(votes | {"lazy": 1 * (rng.random(3000) < 0.01)})
    audit = audit_annotations(rng.normal(size=(3000, 5)) + truth[:, None], votes, **QUICK)
    expected = [balanced_accuracy_score(truth, column) for _, column in votes.items()]
    assert_allclose(audit.annotators.balanced_accuracy, expected, atol=0.04)
    assert repr(audit).index("  lazy ") < repr(audit).index("  a ")


@pytest.mark.parametrize("cells", [[[0], [1]], [[0, 1], [1]], [{0}, None], [(0,), 1]])
def test_lists_as_votes_are_refused(cells):
    with pytest.raises(ValueError, match=r"lists in its cells.*audit_tags"):
        audit_annotations(None, pd.DataFrame({"a": pd.Series(cells * 20), "b": [0, 1] * 20}))
