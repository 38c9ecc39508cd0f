"""Labels from several people, rules or language models. Without --data-dir, only the times."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from common import argument_parser, clouds, print_table, seconds
from joblib import Parallel, delayed
from rechecks import answer, peer_proba
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale
from snorkel.labeling.model import LabelModel

import sklearn_bitempered as bt


def people(path: Path) -> dict[str, float]:
    file = np.load(path)
    X, table = scale(file["X_train"].astype(float)), pd.DataFrame(file["annotations"])
    table = table.where(table >= 0)
    audit = bt.audit_annotations(X, table, random_state=0)
    proba = peer_proba(X, audit.given_label.astype(int))
    peer = get_label_quality_multiannotator(table, proba, verbose=False)["label_quality"]
    labels = {
        "Vote": audit.given_label,
        "cleanlab": peer.consensus_label,
        "Ours": audit.likely_label,
    }
    return {name: np.mean(found == file["y_true"]) for name, found in labels.items()}


def snorkel_proba(votes: np.ndarray, n_classes: int) -> np.ndarray:
    """`votes` are positions in the classes, and -1 for none."""
    model = LabelModel(n_classes, verbose=False)
    model.fit(votes, n_epochs=300, seed=0, progress_bar=False)
    return model.predict_proba(votes)


def rules_and_models(path: Path) -> dict[str, float]:
    """Labels are scored on the rows with a vote. A peer's labels then train a model on tf-idf."""
    table = pd.read_csv(path, dtype=str)
    classes = pd.Index(sorted(set(table.y_true)))
    train, test = table[table.split == "train"], table[table.split == "test"]
    annotations, truth = train.filter(like="vote_"), train.y_true.to_numpy()
    votes = annotations.apply(classes.get_indexer).to_numpy()
    has_vote = (votes >= 0).any(axis=1)
    model = bt.NoiseCalibratedClassifier(random_state=0)
    audit = model.fit(train[["text"]], annotations=annotations).audit_
    peers = {
        "vote": audit.given_label,
        "Snorkel": classes.to_numpy()[snorkel_proba(votes, len(classes)).argmax(axis=1)],
    }
    figures = {
        f"Right labels, {name}": np.mean((labels == truth)[has_vote])
        for name, labels in (peers | {"ours": audit.likely_label}).items()
    }
    words = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5), min_df=3)
    X, X_test = words.fit_transform(train.text), words.transform(test.text)
    for name, labels in peers.items():
        peer = LogisticRegression(C=10, max_iter=300).fit(X[has_vote], labels[has_vote])
        figures[f"Test accuracy, {name}"] = peer.score(X_test, test.y_true)
    figures["Test accuracy, ours"] = model.score(test[["text"]], test.y_true)
    answers = np.where(np.isin(truth, audit.classes), truth, "?")
    later = answer(audit, answers, [300])
    before, after = (
        (a.likely_label == truth)[has_vote & ~later.is_verified] for a in (audit, later)
    )
    return figures | {"Gain on the other rows from 300 answers": after.mean() - before.mean()}


def many_rules() -> Iterator[tuple[object, ...]]:
    """Time 100,000 rows of 200 rules, less the fits of the model that reads the features."""
    for n_classes, coverage in (2, 0.01), (10, 0.01), (10, 0.1):
        (X, truth), rng = clouds(100_000, 10, n_classes), np.random.default_rng(1)
        named = np.arange(200) % n_classes
        rates = np.where(truth[:, None] == named, 0.7, 0.3 / (n_classes - 1)) * n_classes * coverage
        votes = np.where(rng.random(rates.shape) < rates, named, -1)
        annotations, model = np.where(votes < 0, np.nan, votes), LogisticRegression()
        start = time.perf_counter()
        audit = bt.audit_annotations(X, annotations, estimator=model, random_state=0)
        ours = time.perf_counter() - start
        ours -= seconds(partial(cross_val_predict, model, X, audit.given_label), 0.1)
        peer = seconds(partial(snorkel_proba, votes, n_classes), 0.1)
        yield n_classes, (votes >= 0).sum() / len(votes), ours, ours / peer


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = argument_parser(__doc__).parse_args().data_dir
    print_table(("Classes", "Votes a row", "Seconds", "Time / Snorkel's"), many_rules(), 1)
    for measure, pattern in (people, "crowd/*.npz"), (rules_and_models, "votes/*.csv.gz"):
        if paths := sorted(folder.glob(pattern)) if folder else []:
            results = Parallel(n_jobs=-1)(map(delayed(measure), paths))
            table = 100 * pd.DataFrame(results, [path.name.split(".")[0] for path in paths]).T
            table["Mean"] = table.mean(axis=1)
            print_table(["", *table], table.itertuples(), digits=1)
