"""Models and audits of several tags a row, beside scikit-learn and cleanlab."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class
from common import argument_parser, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from sklearn_bitempered import BiTemperedClassifier, audit_tags

# A tag on fewer rows cannot be scored.
MIN_ROWS = 30


def load(path: Path) -> Iterator[tuple[str, Any, np.ndarray, np.ndarray]]:
    """Yield the name of the noise, the features, the given tags and the true ones."""
    if path.suffix == ".npz":
        with np.load(path) as file:
            X, truth = scale(file["X"].astype(float)), file["Y"].astype(int)
    else:
        table = pd.read_csv(path, dtype=str)
        X = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(table.text)
        columns = table.tags.str.get_dummies()
        truth = columns.to_numpy()
        if "tags_noisy" in table:
            yield "one rater", X, table.tags_noisy.str.get_dummies()[columns.columns].values, truth
            return
    truth = truth[:, truth.sum(axis=0) >= MIN_ROWS]
    chance = np.random.default_rng(1).random(truth.shape)
    yield "clean", X, truth, truth
    yield "missed", X, np.where(chance < 0.3, 0, truth), truth
    yield "stray", X, np.where(chance * truth.shape[1] < 0.3, 1, truth), truth


def tune_peer(X: Any, Y: np.ndarray) -> tuple[Any, np.ndarray]:
    """Return one-vs-rest at its best C, and its out-of-fold probabilities."""
    folds, trials = KFold(shuffle=True, random_state=0), []
    for C in np.logspace(-2, 1, 4):
        model = OneVsRestClassifier(LogisticRegression(C=C))
        trials.append((model, cross_val_predict(model, X, Y, cv=folds, method="predict_proba")))
    return min(trials, key=lambda trial: log_loss(Y.ravel(), trial[1].ravel()))


def measure(X: Any, given: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    train, test = train_test_split(np.arange(len(given)), test_size=0.3, random_state=0)
    X_train, Y = X[train], given[train]
    peer, proba = tune_peer(X_train, Y)
    models = {
        "Tuned one-vs-rest": peer,
        "Our linear model": BiTemperedClassifier(),
        "MLPClassifier": MLPClassifier(random_state=0),
        "Our MLP": BiTemperedClassifier(hidden_layer_sizes=100, random_state=0),
    }
    figures = {
        name: average_precision_score(truth[test], model.fit(X_train, Y).predict_proba(X[test]))
        for name, model in models.items()
    }
    audit, is_wrong = audit_tags(X_train, Y, random_state=0), (truth[train] != Y).ravel()
    if is_wrong.any():
        quality = get_label_quality_scores_per_class([list(np.flatnonzero(y)) for y in Y], proba)
        figures["cleanlab's ranking"] = average_precision_score(is_wrong, -quality.ravel())
        figures["Our ranking"] = average_precision_score(is_wrong, audit.error_proba)
    return figures | {"True rate": is_wrong.mean(), "Apparent rate": audit.apparent_noise_rate}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = argument_parser(__doc__, needs_data=True).parse_args().data_dir / "tags"
    rows = [
        pd.Series(measure(*task), name=noise)
        for path in sorted(folder.iterdir())
        for noise, *task in load(path)
    ]
    means = 100 * pd.DataFrame(rows).groupby(level=0).mean().T
    print_table(("", *means.columns), means.itertuples(), digits=1)
