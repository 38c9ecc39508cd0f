"""The MLP by itself on raw tables, beside the linear model, LightGBM and CatBoost."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import argument_parser, print_table
from joblib import Parallel, delayed
from raw_tables import SMALL_CATBOOST, fit_catboost, for_trees, lightgbm_on_folds
from sklearn.pipeline import make_pipeline
from tasks import SEED, Task, load_raw_tasks

from sklearn_bitempered import BiTemperedClassifier, BiTemperedClassifierCV, TableEncoder

NOISES = "clean", "uniform 20%"
MLP = {"hidden_layer_sizes": 100, "random_state": SEED}


def score(task: Task) -> list[tuple[str, str, str, float, float]]:
    """Return each model's accuracy, and the processor time of its fit and prediction."""
    warnings.simplefilter("ignore")
    (X, X_test), y = for_trees(task), task.given

    def ours(model: Any) -> np.ndarray:
        return make_pipeline(TableEncoder(), model).fit(task.X, y).predict_proba(task.X_test)

    ours(BiTemperedClassifier(max_iter=1, **MLP))  # compiles the kernels
    runs: dict[str, Callable[[], np.ndarray]] = {
        "CatBoost": lambda: fit_catboost(X, y, len(y) // 7, **SMALL_CATBOOST)(X_test),
        "LightGBM": lambda: lightgbm_on_folds(X, y, X_test, y.max() + 1)[1],
        "linear": partial(ours, BiTemperedClassifier()),
        "one MLP": partial(ours, BiTemperedClassifier(**MLP)),
        "searched MLPs": partial(ours, BiTemperedClassifierCV(**MLP)),
    }
    rows = []
    for name, run in runs.items():
        start = time.process_time()
        accuracy = 100 * np.mean(run().argmax(axis=1) == task.y_test)
        rows.append((task.name, task.noise, name, accuracy, time.process_time() - start))
    return rows


if __name__ == "__main__":
    data_dir = argument_parser(__doc__, needs_data=True).parse_args().data_dir
    tasks = [task for task in load_raw_tasks(data_dir) if task.noise in NOISES]
    results = Parallel(n_jobs=-1)(delayed(score)(task) for task in tasks)
    columns = ["table", "noise", "model", "accuracy", "seconds"]
    table = pd.DataFrame([row for rows in results for row in rows], columns=columns)
    seconds = table.pivot_table("seconds", "model", ["table", "noise"], sort=False)
    for means in (
        table.pivot_table("accuracy", "model", "noise", sort=False),
        table.pivot_table("accuracy", "model", "table", sort=False),
        (seconds / seconds.loc["CatBoost"]).agg(["median", "max"], axis=1).add_suffix(" time"),
    ):
        print_table(["Model", *means.columns], means.itertuples())
