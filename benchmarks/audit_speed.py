"""Time and memory of the default blend and of audits. Use an idle machine."""

from __future__ import annotations

import pickle
import resource
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from common import argument_parser, flip_labels, peak_bytes, print_table, seconds
from raw_tables import LARGE_LIGHTGBM, fit_catboost, for_trees, lightgbm_on_folds
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegressionCV
from tasks import MAX_RAW_ROWS, Task, load_large_tasks, load_raw_tasks
from threadpoolctl import threadpool_limits

from sklearn_bitempered import NoiseCalibratedClassifier, audit_probabilities, audit_tags

Table = Iterator[tuple[object, ...]]


def generate(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    X, y = make_classification(n_rows, 20, n_informative=12, random_state=0)
    table = pd.DataFrame(X[:, :14]).add_prefix("number")
    for j in range(14, 20):
        table[f"level{j}"] = np.array(list("abcdef"), object)[X[:, j].round().astype(int) % 6]
    return table, flip_labels(y, 0.2)


def with_levels(n_levels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return 100,000 rows whose class follows one category."""
    levels = np.random.default_rng(0).integers(n_levels, size=100_000)
    return pd.DataFrame({"shop": [f"s{i}" for i in levels]}), flip_labels(levels % 2, 0.2)


def with_words(n_words: int, n_rows: int = 5000) -> tuple[pd.DataFrame, np.ndarray]:
    """Return texts of `n_words` each, whose class follows the first word."""
    rng = np.random.default_rng(0)
    words = np.array(list(map("".join, rng.choice(list("abcdefghijklmnop"), (50_000, 6)))))
    drawn = rng.zipf(1.2, (n_rows, n_words)) % len(words)
    texts = [" ".join(row) for row in words[drawn]]
    return pd.DataFrame({"text": texts}), flip_labels(drawn[:, 0] % 2, 0.2)


def with_long_cell(n_bytes: int) -> tuple[pd.DataFrame, np.ndarray]:
    table, y = with_words(20)
    table.loc[0, "text"] = with_words(n_bytes // 7, n_rows=10)[0].text[0]
    return table, y


def with_ids(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    x = np.random.default_rng(0).normal(size=n_rows)
    table = pd.DataFrame({"x": x, "id": [f"order {i:x}-{i * i % 977}" for i in range(n_rows)]})
    return table, flip_labels((x > 0).astype(int), 0.2)


def stored_megabytes(model: NoiseCalibratedClassifier) -> float:
    return len(pickle.dumps(model)) / 1e6


def fit_seconds(X: object, y: np.ndarray) -> float:
    return seconds(partial(NoiseCalibratedClassifier(random_state=0).fit, X, y))


def against_lightgbm(task: Task) -> tuple[float, float]:
    """Return our time over that of its five folds, on one thread, and what all cores gain us."""
    is_large = len(task.given) > MAX_RAW_ROWS
    typed = for_trees(task, keeps_levels=is_large)[0]
    data = typed, task.given, typed[:1], task.given.max() + 1
    with threadpool_limits(1):
        ours = fit_seconds(task.X, task.given)
        peer = seconds(partial(lightgbm_on_folds, *data, **(LARGE_LIGHTGBM if is_large else {})))
    return ours / peer, ours / fit_seconds(task.X, task.given)


def small_tables(data_dir: Path) -> Table:
    for task in load_raw_tasks(data_dir):
        if task.noise != "uniform 20%":
            continue
        ours = fit_seconds(task.X, task.given)
        typed = for_trees(task)[0]
        catboost = seconds(partial(fit_catboost, typed, task.given))
        model = NoiseCalibratedClassifier(random_state=0).fit(task.X, task.given)
        trees = lightgbm.LGBMClassifier(verbose=-1).fit(typed, task.given)
        one_row = seconds(partial(model.predict_proba, task.X[:1]))
        one_row /= seconds(partial(trees.predict_proba, typed[:1]))
        verified = np.where(np.arange(len(task.given)) < 300, task.truth, None)
        answered = seconds(partial(clone(model).fit, task.X, task.given, verified=verified))
        ratios = *against_lightgbm(task), answered / ours, ours / catboost, one_row
        yield task.name, ours, *ratios, stored_megabytes(model)


def large_tables(data_dir: Path) -> Table:
    for task in load_large_tasks(data_dir):
        if task.noise == "uniform 20%":
            yield task.name, *against_lightgbm(task)


def million_rows() -> Table:
    table, y = generate(1_000_000)
    ours = fit_seconds(table, y)
    typed = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    peer = partial(lightgbm_on_folds, typed, y, typed[:1], 2, n_jobs=-1, **LARGE_LIGHTGBM)
    yield "1,000,000 x 20", ours, ours / seconds(peer)


def wide_table() -> Table:
    X, y = make_classification(200, 20_000, n_informative=200, random_state=0)
    ours, peer = fit_seconds(X, y), seconds(partial(LogisticRegressionCV().fit, X, y))
    yield "200 x 20,000", ours, peer / ours


def peak_megabytes() -> float:
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def cost(make: Callable[[int], Any], size: int) -> tuple[float, ...]:
    """Return the seconds, this process's peak megabytes before and after, and the model's."""
    warnings.simplefilter("ignore")  # a fresh process does not inherit the filter
    fit_seconds(*generate(200))
    model, data = NoiseCalibratedClassifier(random_state=0), make(size)
    before, taken = peak_megabytes(), seconds(partial(model.fit, *data), 0.1)
    return taken, before, peak_megabytes(), stored_megabytes(model)


def growth() -> Table:
    cases = {
        "rows of 20 columns": (generate, 100_000, 1_000_000),
        "levels in 100,000 rows": (with_levels, 2000, 20_000),
        "words in each of 5,000 rows": (with_words, 30, 300),
        "bytes in one of 5,000 texts": (with_long_cell, 20_000, 200_000),
        "rows with a distinct string each": (with_ids, 100_000, 1_000_000),
    }
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_processes:
        for name, (make, *sizes) in cases.items():
            small, large = fresh_processes.map(partial(cost, make), sizes)
            memory_ratio = (large[2] - large[1]) / (small[2] - small[1])
            yield f"{sizes[1]:,} {name}", large[0], *large[2:], large[0] / small[0], memory_ratio


def cost_of_tags(n_rows: int) -> tuple[float, float]:
    """Return the seconds of an audit of 50 tags, and this process's peak megabytes."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 100))
    Y = rng.logistic(X @ rng.normal(0, 0.3, (100, 50))) > 4
    return seconds(partial(audit_tags, X, Y, random_state=0), 0.1), peak_megabytes()


def many_tags() -> Table:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_processes:
        small, large = fresh_processes.map(cost_of_tags, (10_000, 100_000))
    yield "100,000 x 50", *large, large[0] / small[0]


def many_classes() -> Table:
    rng, y = np.random.default_rng(0), np.arange(20_000) % 1000
    proba = softmax(rng.normal(7 * np.eye(1000)[y]), axis=1)
    run = partial(audit_probabilities, proba, flip_labels(y, 0.2))
    yield "20,000 x 1,000", seconds(run), peak_bytes(run) / proba.nbytes


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the wide table gets no verdict
    folder = argument_parser(__doc__).parse_args().data_dir
    tenth = "Time / a tenth of the size", "Added memory / the same"
    print_table(("Table", "Seconds", "Peak MB", "Model MB", *tenth), growth(), 1)
    print_table(("Tags", "Seconds", "Peak MB", tenth[0]), many_tags(), 1)
    fit_seconds(*generate(200))  # so that compiling is not counted
    print_table(("Table", "Seconds", "Time / LightGBM, on all cores"), million_rows(), 1)
    if folder:
        ratios = "Time / LightGBM, on one thread", "All cores' speed-up"
        more = "Time with 300 answers / without", "Time / CatBoost", "One row / LightGBM"
        print_table(("Table", "Seconds", *ratios, *more, "Model MB"), small_tables(folder))
        print_table(("Table", *ratios), large_tables(folder))
    print_table(("Table", "Seconds", "Speed-up over LogisticRegressionCV"), wide_table(), 1)
    print_table(("Probabilities", "Seconds", "Peak memory / their size"), many_classes(), 1)
