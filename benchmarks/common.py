"""What the benchmark scripts share: data, label noise, timing and tables."""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_openml
from threadpoolctl import threadpool_limits


def argument_parser(
    description: str | None, *, needs_data: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data-dir", type=Path, required=needs_data, help="see benchmarks/README.md"
    )
    return parser


def flip_labels(y: np.ndarray, rate: float, seed: int = 0) -> np.ndarray:
    """Move a share `rate` of the labels to another class, chosen uniformly."""
    rng, n_classes = np.random.default_rng([seed, 1]), y.max() + 1
    others = (y + rng.integers(1, n_classes, len(y))) % n_classes
    return np.where(rng.random(len(y)) < rate, others, y)


def clouds(n_rows: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Gaussian classes that lie about as far apart in any number of columns."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    return rng.normal(rng.normal(0, 9 / n_columns**0.5, (n_classes, n_columns))[y]), y


def load_images(name: str, data_dir: Path | None) -> tuple[np.ndarray, ...]:
    """Return X_train, y_train, X_test and y_test of "mnist" or "cifar100_embeddings"."""
    if data_dir is not None:
        data = np.load(data_dir / "images" / f"{name}.npz")
        X_train, y_train, X_test, y_test = (
            data[k] for k in ("X_train", "y_train", "X_test", "y_test")
        )
    elif name == "mnist":
        X, y = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
        X_train, y_train, X_test, y_test = X[:60_000], y[:60_000], X[60_000:], y[60_000:]
    else:
        raise SystemExit(f"{name} needs --data-dir; see benchmarks/README.md.")
    scale = np.float32(255 if name == "mnist" else X_train.std())
    X_train, X_test = X_train.astype(np.float32) / scale, X_test.astype(np.float32) / scale
    return X_train, y_train.astype(int), X_test, y_test.astype(int)


def seconds(run: Callable[[], object], budget: float = 3.0) -> float:
    """Return the best of up to seven runs, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < budget:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def peer_seconds(run: Callable[[], object]) -> float:
    """Time a peer on one thread and on all, and return the better."""
    with threadpool_limits(1):
        single = seconds(run)
    return min(single, seconds(run))


def peak_bytes(run: Callable[[], object]) -> int:
    """NumPy reports its arrays to tracemalloc, and the kernels allocate at most a batch."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 2) -> None:
    """Print Markdown, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        cells = (f"{v:.{digits}f}" if isinstance(v, float | np.floating) else str(v) for v in row)
        print("| " + " | ".join(cells) + " |", flush=True)
