"""Time and memory of the default blend and of audit_probabilities. Use an idle machine."""

from __future__ import annotations

import resource
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import argument_parser, flip_labels, peak_bytes, print_table, seconds
from raw_tables import fit_catboost, for_trees
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegressionCV
from tasks import load_raw_tasks

from sklearn_bitempered import NoiseCalibratedClassifier, audit_probabilities

Table = Iterator[tuple[object, ...]]


def generate(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    X, y = make_classification(n_rows, 12, n_informative=8, random_state=0)
    table = pd.DataFrame(X[:, :8]).add_prefix("number")
    for j in range(8, 12):
        table[f"level{j}"] = np.array(list("abcdef"))[X[:, j].round().astype(int) % 6]
    return table, flip_labels(y, 0.2)


def fit_seconds(X: object, y: np.ndarray) -> float:
    return seconds(partial(NoiseCalibratedClassifier(random_state=0).fit, X, y))


def against_peers(data_dir: Path | None) -> Table:
    fit_seconds(*generate(200))  # so that compiling is not counted
    for task in load_raw_tasks(data_dir) if data_dir else ():
        if task.noise == "uniform 20%":
            ours = fit_seconds(task.X, task.given)
            peer = seconds(partial(fit_catboost, for_trees(task)[0], task.given))
            yield task.name, "CatBoost", ours, peer / ours
    X, y = make_classification(200, 20_000, n_informative=200, random_state=0)
    ours, peer = fit_seconds(X, y), seconds(partial(LogisticRegressionCV().fit, X, y))
    yield "200 x 20,000", "LogisticRegressionCV", ours, peer / ours


def cost(n_rows: int) -> tuple[float, int]:
    """Return the seconds, and the growth of this process's peak memory."""
    fit_seconds(*generate(200))
    data, before = generate(n_rows), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return fit_seconds(*data), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before


def growth() -> Table:
    sizes = 3000, 30_000, 300_000
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_processes:
        costs = np.array(list(fresh_processes.map(cost, sizes)))
    for n_rows, now, before in zip(sizes[1:], costs[1:], costs, strict=False):
        yield f"{n_rows:,}", now[0], *(now / before)


def many_classes() -> Table:
    rng, y = np.random.default_rng(0), np.arange(20_000) % 1000
    proba = softmax(rng.normal(7 * np.eye(1000)[y]), axis=1)
    run = partial(audit_probabilities, proba, flip_labels(y, 0.2))
    yield "20,000 x 1,000", seconds(run), peak_bytes(run) / proba.nbytes


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the wide table gets no verdict
    folder = argument_parser(__doc__).parse_args().data_dir
    print_table(("Rows", "Seconds", "Time / a tenth of the rows", "Memory / the same"), growth(), 1)
    print_table(("Table", "Peer", "Seconds", "Speed-up"), against_peers(folder), 1)
    print_table(("Probabilities", "Seconds", "Peak memory / their size"), many_classes(), 1)
