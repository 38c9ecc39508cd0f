"""Small data sets, and the objective worked out from public attributes alone."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from sklearn_bitempered import bi_tempered_binary_logistic_loss, bi_tempered_logistic_loss
from sklearn_bitempered._audit.noise.annotators import Voters
from sklearn_bitempered._audit.noise.observations import Observations
from sklearn_bitempered._audit.votes import Votes


def blobs(n_rows=300, n_classes=3, n_features=5, separation=1.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    centres = separation * rng.normal(size=(n_classes, n_features))
    return centres[y] + rng.normal(size=(n_rows, n_features)), y


def flip(y, rate, seed=0):
    rng, n_classes = np.random.default_rng([seed, 99]), y.max() + 1
    return np.where(
        rng.random(len(y)) < rate, (y + rng.integers(1, n_classes, len(y))) % n_classes, y
    )


def draw(chances, rng):
    """Draw a class from each row of probabilities."""
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)).sum(axis=1)


def objective(model, X, y):
    k, t1, t2 = len(model.classes_), model.t1_, model.t2_
    loss = bi_tempered_binary_logistic_loss if k == 2 else bi_tempered_logistic_loss
    losses = loss(model.decision_function(X), y, t1, t2, label_smoothing=model.label_smoothing)
    weights = [*model.coefs_[:-1], model.coefs_[-1] / k ** (t2 - 1)]
    penalty = model.alpha_ / 2 * sum((w**2).sum() for w in weights)
    return k ** (1 - t1) * losses.mean() + penalty / len(y)


def customers(n_rows=600, seed=0):
    """Return a raw table, and true labels that its amounts and plans decide."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"c{row:05}" for row in range(n_rows)],
            "amount": rng.lognormal(4, 1, n_rows),
            "plan": rng.choice(["basic", "plus", "max"], n_rows),
            "branch": rng.choice(["north", "south", "east", "west"], n_rows),
            "joined": np.datetime64("2020-01-01") + rng.integers(1000, size=n_rows),
        }
    )
    risk = np.log(table.amount) - 4.3 + (table.plan == "basic")
    return table.assign(joined=table.joined.astype(str)), np.where(risk > 0, "left", "stayed")


def swap(labels, is_hit):
    return np.where(is_hit, np.where(labels == "left", "stayed", "left"), labels)


def scored_rows(n_rows=1500, n_classes=3, rate=0.2, seed=0):
    """Return what a good model says of some rows, their given labels and their true ones."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_rows)
    scores = 2.5 * (np.eye(n_classes)[truth] * 2.5 + rng.normal(size=(n_rows, n_classes)))
    proba = softmax(scores / (1 + 5 * rate), axis=1)  # noise flattens a model
    return proba, flip(truth, rate, seed), truth


def filled(audit, n_rows, truth, **options):
    """Return the next sheet of rechecks, with the true labels as its answers."""
    sheet = audit.to_recheck(n_rows, **options)
    return sheet.assign(verified_label=truth[sheet.position])


def answered(audit, truth, *sheet_sizes, **options):
    for size in sheet_sizes:
        audit = audit.update(filled(audit, size, truth, **options))
    return audit


def reviews(n_rows=600, n_classes=2, seed=0):
    """Return a table of one column of text, in which a few of many words tell the true class."""
    rng = np.random.default_rng(seed)
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (900, 5))
    words, y = np.array(list(map("".join, letters))), rng.integers(n_classes, size=n_rows)
    telling = words[y[:, None] * 10 + rng.integers(10, size=(n_rows, 3))]
    texts = np.hstack([telling, rng.choice(words[10 * n_classes :], (n_rows, 6))])
    return pd.DataFrame({"text": [" ".join(rng.permutation(row)) for row in texts]}), y


def tagged(n_rows=600, n_tags=4, seed=0):
    """Return rows, and tags that planes decide, with the first the commonest."""
    rng = np.random.default_rng(seed)
    X, planes = rng.normal(size=(n_rows, 6)), rng.normal(size=(6, n_tags))
    scores = X @ (planes / np.linalg.norm(planes, axis=0))
    return X, (scores > np.linspace(0, 1, n_tags)).astype(int)


def unclear_rows(n_rows=2000, seed=0):
    """Return rows, labels of which a quarter are wrong near the boundary, and the true classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, 1 * (X[:, 0] + rng.normal(size=n_rows) > 0), 1 * (X[:, 0] > 0)


def observe(proba, labels):
    """Return what the noise is fitted to, for one label a row and no answers."""
    weights, unknown = np.ones(len(labels)), np.full(len(labels), -1)
    return Observations(proba, Votes.one_a_row(labels), weights, unknown, Voters.plain(1))
