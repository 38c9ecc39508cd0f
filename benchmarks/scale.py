"""Memory, growth, and what a pass costs beside its bare matrix products, on generated data."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from common import flip_labels, peak_bytes, peer_seconds, print_table, seconds
from scipy.sparse import csr_array

from sklearn_bitempered import BiTemperedClassifier
from sklearn_bitempered._classifier.model import Network
from sklearn_bitempered._classifier.objective import NetworkLoss, Objective
from sklearn_bitempered._loss.scaled import ScaledLoss
from sklearn_bitempered._utils.data.rows import Rows

Table = Iterator[tuple[object, ...]]
MEGABYTE = 1e6


def generate(n_rows: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    weights = rng.standard_normal((n_columns, n_classes), np.float32)
    return X, flip_labels((X @ weights).argmax(axis=1), 0.2)


def fit_bytes(model: BiTemperedClassifier, X: Any, y: np.ndarray) -> int:
    model.fit(X[:1000], y[:1000])  # so that compiling is not counted
    return peak_bytes(lambda: model.fit(X, y).predict(X))


def memory() -> Table:
    X, y = generate(2_000_000, 100, 10)
    for name, parameters in ("linear", {}), ("MLP", {"hidden_layer_sizes": 100, "max_iter": 2}):
        peak = fit_bytes(BiTemperedClassifier(**parameters), X, y)
        yield f"2,000,000 x 100, {name}", round(X.nbytes / MEGABYTE), round(peak / MEGABYTE)
    rng, n_rows, n_each = np.random.default_rng(0), 100_000, 50
    columns = rng.integers(1_000_000, size=n_rows * n_each, dtype=np.int32)
    starts = np.arange(0, len(columns) + 1, n_each, dtype=np.int32)
    X = csr_array((np.ones(len(columns), np.float32), columns, starts), (n_rows, 1_000_000))
    peak = fit_bytes(BiTemperedClassifier(), X, (X @ rng.normal(size=X.shape[1])) > 0)
    size = X.data.nbytes + X.indices.nbytes
    yield "100,000 x 1,000,000 sparse, linear", round(size / MEGABYTE), round(peak / MEGABYTE)


def passes() -> Table:
    base = None
    for n_rows, n_columns, n_classes in (
        (100_000, 100, 10),
        (1_000_000, 100, 10),
        (100_000, 1000, 10),
        (100_000, 100, 100),
    ):
        X, y = generate(n_rows, n_columns, n_classes)
        network = Network((n_columns, n_classes), "identity", X.dtype)
        rows = Rows(X, y, np.ones(n_rows), n_classes)
        objective = Objective(
            NetworkLoss(network, ScaledLoss(n_classes, 0.5, 1.3)), rows, 1 / n_rows
        )
        parameters = np.random.default_rng(0).normal(0, n_columns**-0.5, network.n_parameters)
        with rows.parallel():
            ours = seconds(partial(objective, parameters))
        weights = network.layers(parameters.astype(X.dtype))[0][0]
        bare = peer_seconds(lambda X=X, weights=weights: (X @ weights).T @ X)
        base = base or ours
        yield f"{n_rows:,} x {n_columns:,}, {n_classes} classes", ours / base, ours / bare


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    warnings.simplefilter("ignore")  # the MLP is stopped after two epochs
    print_table(("Fit and predict", "X (MB)", "Peak beyond X (MB)"), memory())
    print_table(("One linear pass", "Time / the first row's", "Time / bare products"), passes(), 1)
