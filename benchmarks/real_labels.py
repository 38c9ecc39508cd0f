"""Labels from people and language models, before and after rechecks. True labels answer those."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from common import argument_parser, print_table
from joblib import Parallel, delayed
from raw_tables import for_trees, lightgbm_on_folds
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from tasks import SEED, Task, load_labelled_tasks
from text_tables import FOLDS, make_tfidf, tune_logistic

from sklearn_bitempered import LabelAudit, NoiseCalibratedClassifier, audit_labels

SHEETS = [100, 100, 100]
N_RECHECKS = sum(SHEETS)
N_DRAWS = 10
NORMAL_QUANTILE = 1.645

# From a mask of the training rows and all rows' labels, to probabilities out of fold and on test.
Peer = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def make_peer(task: Task) -> Peer:
    """Return LightGBM for a table, and tf-idf with logistic regression for a text."""
    n_classes = max(task.given.max(), task.truth.max()) + 1
    if list(task.X) != ["text"]:
        X, X_test = for_trees(task)
        return lambda rows, y: lightgbm_on_folds(X[rows], y[rows], X_test, n_classes)
    tfidf = make_tfidf().fit(task.X.text.fillna(""))
    X, X_test = (tfidf.transform(table.text.fillna("")) for table in (task.X, task.X_test))

    def fit(rows: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = tune_logistic(X[rows], y[rows]).best_estimator_
        proba = cross_val_predict(model, X[rows], y[rows], cv=FOLDS, method="predict_proba")
        columns = np.eye(n_classes)[model.classes_]
        return proba @ columns, model.predict_proba(X_test) @ columns

    return fit


def recheck(audit: LabelAudit, truth: np.ndarray, random_share: float) -> LabelAudit:
    """A true class that no label has cannot be an answer, so it gets a question mark."""
    answers = np.where(np.isin(truth, audit.classes), truth.astype(object), "?")
    for size in SHEETS:
        sheet = audit.to_recheck(size, random_share=random_share)
        audit = audit.update(sheet.assign(verified_label=answers[sheet.position]))
    return audit


def score_models(task: Task) -> dict[str, float]:
    warnings.simplefilter("ignore")
    y, is_wrong = task.given, task.given != task.truth
    model = NoiseCalibratedClassifier(random_state=SEED).fit(task.X, y)
    first = model.audit_
    before = model.score(task.X_test, task.y_test)
    audit = recheck(first, task.truth, 1 / 3)
    model.fit(task.X, y, verified=audit)

    peer = make_peer(task)
    every_row = np.ones(len(y), bool)
    proba, plain = peer(every_row, y)
    doubt = -proba[np.arange(len(y)), y]
    classes, codes = np.unique(y, return_inverse=True)
    is_kept = ~find_label_issues(codes, proba[:, classes], n_jobs=1)
    is_top = doubt.argsort().argsort() >= len(y) - N_RECHECKS

    def accuracy(proba: np.ndarray) -> float:
        return np.mean(proba.argmax(axis=1) == task.y_test)

    return {
        "Wrong labels": is_wrong.mean(),
        "apparent_noise_rate": first.apparent_noise_rate,
        "noise_rate after": audit.noise_rate,
        "Peer": accuracy(plain),
        "cleanlab": accuracy(peer(is_kept, y)[1]),
        "Ours": before,
        "Peer, rechecked": accuracy(peer(every_row, np.where(is_top, task.truth, y))[1]),
        "Ours, rechecked": model.score(task.X_test, task.y_test),
        "Peer, all true": accuracy(peer(every_row, task.truth)[1]),
        "Ranking, peer": average_precision_score(is_wrong, doubt),
        "Ranking, ours": average_precision_score(is_wrong, first.error_proba),
    }


def score_estimates(task: Task) -> list[dict[str, float]]:
    """The peer's widths are exact: a plain mean for the rate, and PPI++ for a class's share."""
    warnings.simplefilter("ignore")
    is_wrong = task.given != task.truth
    commonest = np.bincount(task.truth).argmax()
    is_commonest = task.truth == commonest
    unexplained = 1 - np.corrcoef(is_commonest, task.given == commonest)[0, 1] ** 2
    variances = np.array([is_wrong.var(), is_commonest.var() * unexplained])
    errors = np.sqrt(variances * (1 / N_RECHECKS - 1 / len(is_wrong)))
    exact = np.array([is_wrong.mean(), is_commonest.mean()])
    rows = []
    for seed in range(N_DRAWS):
        first = audit_labels(task.X, task.given, random_state=seed)
        for random_share in 1 / 3, 1 / 2, 1:
            audit = recheck(first, task.truth, random_share)
            figures = [audit.noise_rate, *audit.noise_interval]
            guess, low, high = np.transpose([figures, audit.estimate_shares().loc[commonest]])
            row = {"random_share": random_share}
            row["Errors found"] = is_wrong[audit.is_verified].mean() / is_wrong.mean()
            for i, name in enumerate(["rate", "share"]):
                row[f"{name}: width"] = (high - low)[i] / (2 * NORMAL_QUANTILE * errors[i])
                row[f"{name}: squared error"] = ((guess - exact)[i] / errors[i]) ** 2
                row[f"{name}: held"] = low[i] <= exact[i] <= high[i]
            rows.append(row)
    return rows


if __name__ == "__main__":
    folder = argument_parser(__doc__, needs_data=True).parse_args().data_dir
    tasks = list(load_labelled_tasks(folder))
    scores = Parallel(n_jobs=-1)(map(delayed(score_models), tasks))
    table = 100 * pd.DataFrame(scores, [task.name for task in tasks])
    table.loc["Mean"] = table.mean()
    print_table(["", *table], table.itertuples(), digits=1)

    # On a small table, 300 rechecks are much of the whole.
    tasks = [t for t in tasks if len(t.truth) >= 4 * N_RECHECKS and set(t.truth) <= set(t.given)]
    parts = Parallel(n_jobs=-1)(map(delayed(score_estimates), tasks))
    table = pd.DataFrame([row for part in parts for row in part]).groupby("random_share").mean()
    squares = list(table.filter(like="squared"))
    table[squares] **= 0.5
    names = [name.replace("squared ", "") for name in table]
    print_table(["random_share", *names], table.itertuples())
