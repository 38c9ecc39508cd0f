"""Small data sets, and the objective worked out from public attributes alone."""

import numpy as np

from sklearn_bitempered import bi_tempered_binary_logistic_loss, bi_tempered_logistic_loss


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


def objective(model, X, y):
    k, t1, t2 = len(model.classes_), model.t1_, model.t2_
    loss = bi_tempered_binary_logistic_loss if k == 2 else bi_tempered_logistic_loss
    losses = loss(model.decision_function(X), y, t1, t2, label_smoothing=model.label_smoothing)
    weights = [*model.coefs_[:-1], model.coefs_[-1] / k ** (t2 - 1)]
    penalty = model.alpha / 2 * sum((w**2).sum() for w in weights)
    return k ** (1 - t1) * losses.mean() + penalty / len(y)
