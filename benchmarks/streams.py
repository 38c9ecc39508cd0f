"""One pass of a linear `partial_fit`, beside `SGDClassifier`'s and beside `fit` on all the rows.

The data is generated, and a fifth of the labels are wrong. All runs are on one thread.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from common import flip_labels, print_table
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import scale
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from sklearn_bitempered import BiTemperedClassifier

N_ROWS, N_TEST_ROWS = 30_000, 5000
# The peer takes milliseconds for a call, so a stream of single rows is cut short.
MAX_CALLS = 1000


def table(n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(
        N_ROWS + N_TEST_ROWS, n_columns, n_informative=n_columns // 2, n_classes=n_classes,
        n_clusters_per_class=1, class_sep=1.5, flip_y=0, random_state=0,
    )  # fmt: skip
    return scale(X), y


def hashed_texts(n_classes: int) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=N_ROWS + N_TEST_ROWS)
    frequencies = rng.lognormal(0, 0.7, (n_classes, 20_000)) / np.arange(1, 20_001)
    words = np.empty((len(y), 30), int)
    for topic, row in enumerate(frequencies):
        words[y == topic] = rng.choice(len(row), (np.sum(y == topic), 30), p=row / row.sum())
    return HashingVectorizer().transform(" ".join(f"w{w}" for w in text) for text in words), y


def compare(name: str, X: Any, y: np.ndarray) -> Iterator[tuple[Any, ...]]:
    noisy, classes, test = flip_labels(y, 0.2), np.unique(y), (X[N_ROWS:], y[N_ROWS:])
    BiTemperedClassifier().partial_fit(X[:50], y[:50], classes)  # compiles the kernels
    for size in 1, 100, 10_000:
        n_rows = min(N_ROWS, MAX_CALLS * size)
        batches = [(X[rows], noisy[rows]) for rows in gen_batches(n_rows, size)]
        ours, peer = BiTemperedClassifier(), SGDClassifier("log_loss", random_state=0)
        seconds = []
        for model in ours, peer:
            start = time.process_time()
            for batch in batches:
                model.partial_fit(*batch, classes=classes)
            seconds.append(time.process_time() - start)
        fitted = BiTemperedClassifier().fit(X[:n_rows], noisy[:n_rows])
        scores = (100 * model.score(*test) for model in (ours, peer, fitted))
        yield name, f"{size:,}", seconds[1] / seconds[0], *scores


if __name__ == "__main__":
    problems = {
        "50 columns, 2 classes": table(50, 2),
        "200 columns, 10 classes": table(200, 10),
        "hashed texts, 4 classes": hashed_texts(4),
    }
    with threadpool_limits(1):
        rows = (row for name, data in problems.items() for row in compare(name, *data))
        print_table(["Data", "Batch", "Speed-up", "Ours", "SGDClassifier", "Our fit"], rows, 1)
