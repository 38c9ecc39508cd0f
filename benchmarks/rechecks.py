"""What rechecks buy on real mistakes. True labels play the rechecker."""

from __future__ import annotations

import numpy as np
import pandas as pd
from common import argument_parser, print_table
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from tasks import SEED, Task, load_real_tasks

import sklearn_bitempered as bt

N_DRAWS = 20


def peer_proba(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": np.logspace(-3, 1, 5)}, cv=3)
    return cross_val_predict(search.fit(X, y).best_estimator_, X, y, method="predict_proba")


def answer(audit: bt.LabelAudit, truth: np.ndarray, sheet_sizes: list[int]) -> bt.LabelAudit:
    for size in sheet_sizes:
        sheet = audit.to_recheck(size)
        audit = audit.update(sheet.assign(verified_label=truth[sheet.position]))
    return audit


def rechecks(task: Task) -> dict[str, float]:
    y, is_wrong, proba = task.given, task.given != task.truth, peer_proba(task.X, task.given)
    model = bt.NoiseCalibratedClassifier(random_state=SEED).fit(task.X, y)
    first, before = model.audit_, model.score(task.X_test, task.y_test)
    audit = answer(first, task.truth, [len(y) // 40] * 4)
    model.fit(task.X, y, verified=audit)
    rest, doubt = ~audit.is_verified, -proba[np.arange(len(y)), y]
    draws = (bt.audit_probabilities(proba, y, random_state=seed) for seed in range(N_DRAWS))
    low, high = np.transpose(
        [answer(draw, task.truth, [200, 200]).noise_interval for draw in draws]
    )
    return {
        "True noise rate": is_wrong.mean(),
        "Apparent rate": first.apparent_noise_rate,
        "noise_rate after the rechecks": audit.noise_rate,
        "Wrong among the rechecked": is_wrong[~rest].mean(),
        "Among as many of cleanlab's top": is_wrong[np.argsort(-doubt)[: (~rest).sum()]].mean(),
        "Average precision on the rest": average_precision_score(
            is_wrong[rest], audit.error_proba[rest]
        ),
        "cleanlab's": average_precision_score(is_wrong[rest], doubt[rest]),
        "Accuracy before": before,
        "Accuracy after a refit": model.score(task.X_test, task.y_test),
        "Intervals that hold the rate": np.mean(
            (low <= is_wrong.mean()) & (is_wrong.mean() <= high)
        ),
        "Their width": np.mean(high - low),
    }


if __name__ == "__main__":
    tasks = list(load_real_tasks(argument_parser(__doc__, needs_data=True).parse_args().data_dir))
    results = Parallel(n_jobs=-1)(map(delayed(rechecks), tasks))
    table = 100 * pd.DataFrame(results, [task.name for task in tasks]).T
    table["Mean"] = table.mean(axis=1)
    print_table(["", *table], table.itertuples(), digits=1)
