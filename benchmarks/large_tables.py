"""One line on tables of up to 60,000 training rows, beside LightGBM and CatBoost."""

from __future__ import annotations

import time
import warnings

import numpy as np
import pandas as pd
from common import argument_parser, print_table
from joblib import Parallel, delayed
from raw_tables import LARGE_LIGHTGBM, fit_catboost, for_trees, lightgbm_on_folds
from sklearn.metrics import average_precision_score
from tasks import SEED, Task, load_large_tasks

from sklearn_bitempered import NoiseCalibratedClassifier

CATBOOST = {"iterations": 600, "learning_rate": 0.15, "early_stopping_rounds": 30}


def score(task: Task) -> dict[str, float]:
    """Each worker has one thread, and times are those of the processor."""
    warnings.simplefilter("ignore")
    (X, X_test), y = for_trees(task, keeps_levels=True), task.given
    NoiseCalibratedClassifier().fit(task.X[:300], y[:300])  # compiles the kernels
    start = time.process_time()
    ours = NoiseCalibratedClassifier(random_state=SEED).fit(task.X, y)
    by_ours, middle = ours.predict_proba(task.X_test), time.process_time()
    out_of_fold, by_lightgbm = lightgbm_on_folds(X, y, X_test, y.max() + 1, **LARGE_LIGHTGBM)
    scores = {"Time / LightGBM's": (middle - start) / (time.process_time() - middle)}
    by_catboost = fit_catboost(X, y, len(y) // 8, thread_count=1, **CATBOOST)(X_test)
    for name, proba in ("ours", by_ours), ("LightGBM", by_lightgbm), ("CatBoost", by_catboost):
        scores[f"Accuracy, {name}"] = 100 * np.mean(proba.argmax(axis=1) == task.y_test)
    doubts = {"ours": ours.audit_.error_proba, "LightGBM": -out_of_fold[np.arange(len(y)), y]}
    for name, doubt in doubts.items() if (y != task.truth).any() else ():
        scores[f"Ranking, {name}"] = 100 * average_precision_score(y != task.truth, doubt)
    return scores


if __name__ == "__main__":
    tasks = list(load_large_tasks(argument_parser(__doc__, needs_data=True).parse_args().data_dir))
    rows = Parallel(n_jobs=-1)(delayed(score)(task) for task in tasks)
    table = pd.DataFrame(rows, [f"{task.name}, {task.noise}" for task in tasks])
    table.loc["mean"] = table.mean()
    print_table(["Table", *table.columns], table.itertuples(), digits=1)
