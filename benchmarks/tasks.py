"""Noisy-label tasks: each trains on labels of which some are wrong, and tests on correct ones."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import flip_labels
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import LabelEncoder, StandardScaler

SEED, MAX_TRAINING_ROWS, MAX_RAW_ROWS = 10, 2000, 3000
MAX_TEXT_ROWS, MAX_LARGE_ROWS = 5000, 60_000


class Task(NamedTuple):
    name: str
    noise: str
    X: Any
    given: np.ndarray
    truth: np.ndarray
    X_test: Any
    y_test: np.ndarray


def load_tables(data_dir: Path | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    if data_dir is None:
        loaders = {"cancer": load_breast_cancer, "digits": load_digits, "wine": load_wine}
        return {name: load(return_X_y=True) for name, load in loaders.items()}
    files = {path.stem: np.load(path) for path in sorted(data_dir.glob("tabular/*.npz"))}
    return {name: (file["X"].astype(float), file["y"].astype(int)) for name, file in files.items()}


def noisy_versions(X: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    n_classes, chance = y.max() + 1, np.random.default_rng(SEED).random(len(y))
    neighbour = np.minimum(y + 1, 1) if n_classes == 2 else (y + 1) % n_classes
    log_p = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1).fit(X, y).predict_log_proba(X)
    lead = log_p[np.arange(len(y)), y] - np.sort(log_p)[:, -2]
    is_easy = lead >= np.median(lead)
    return {
        "clean": y,
        "uniform 20%": flip_labels(y, 0.2, SEED),
        "uniform 40%": flip_labels(y, 0.4, SEED),
        "one-way 30%": np.where(chance < 0.3, neighbour, y),
        "far 10%": np.where(is_easy & (chance < 0.2), log_p.argmin(axis=1), y),
    }


def load_tasks(data_dir: Path | None) -> Iterator[Task]:
    for name, (X, y) in load_tables(data_dir).items():
        order = np.random.default_rng(SEED).permutation(len(y))
        training, test = np.split(order, [min(MAX_TRAINING_ROWS, int(0.7 * len(y)))])
        X = StandardScaler().fit(X[training]).transform(X)
        for noise, given in noisy_versions(X[training], y[training]).items():
            yield Task(name, noise, X[training], given, y[training], X[test], y[test])
    if data_dir is not None:
        yield from load_real_tasks(data_dir)


def load_real_tasks(data_dir: Path) -> Iterator[Task]:
    return map(_real_task, sorted(data_dir.glob("real_noise/*")))


def load_raw_tasks(data_dir: Path) -> Iterator[Task]:
    """Tables as `read_csv` gives them. Classes are numbered from the commonest."""
    for path in sorted(data_dir.glob("raw/*.csv.gz")):
        clean = _clean_task(path, MAX_RAW_ROWS)
        for noise, given in raw_noisy_versions(clean.X, clean.truth).items():
            yield clean._replace(noise=noise, given=given)
    for path in sorted(data_dir.glob("raw_real/*.csv.gz")):
        table, name = pd.read_csv(path), path.name.partition(".")[0]
        fits, code = table.split == "train", LabelEncoder().fit(table.y_true).transform
        X, given = table.drop(columns=["split", "y_true", "y_noisy"]), code(table.y_noisy[fits])
        truth = code(table.y_true)
        yield Task(name, "real", X[fits], given, truth[fits], X[~fits], truth[~fits])


def load_labelled_tasks(data_dir: Path) -> Iterator[Task]:
    """Raw tables and texts, as people or language models labelled them."""
    for path in sorted(data_dir.glob("real/*.csv.gz")):
        table = pd.read_csv(path, dtype={"y_true": str, "y_noisy": str, "text": str})
        training = table[table.split == "train"][:MAX_RAW_ROWS]
        test = table[table.split == "test"]
        code = LabelEncoder().fit(pd.concat([table.y_true, table.y_noisy])).transform
        given, truth, y_test = map(code, (training.y_noisy, training.y_true, test.y_true))
        X, X_test = (part.drop(columns=["split", "y_true", "y_noisy"]) for part in (training, test))
        yield Task(path.name.partition(".")[0], "real", X, given, truth, X_test, y_test)


def load_large_tasks(data_dir: Path) -> Iterator[Task]:
    for path in sorted(data_dir.glob("large/*.csv.gz")):
        yield (clean := _clean_task(path, MAX_LARGE_ROWS))
        yield clean._replace(noise="uniform 20%", given=flip_labels(clean.truth, 0.2, SEED))


def load_text_tasks(data_dir: Path) -> Iterator[Task]:
    """Tables whose one column is raw text."""
    for path in sorted([*data_dir.glob("real_noise/*.csv.gz"), *data_dir.glob("text/*.csv.gz")]):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        fits, tests = table[table.split == "train"][:MAX_TEXT_ROWS], table[table.split == "test"]
        code = LabelEncoder().fit(table.y_true).transform
        given, truth, y_test = map(code, (fits.y_noisy, fits.y_true, tests.y_true))
        name = path.name.partition(".")[0]
        yield Task(name, "real", fits[["text"]], given, truth, tests[["text"]], y_test)


def _clean_task(path: Path, max_rows: int) -> Task:
    table = pd.read_csv(path).sample(frac=1, random_state=SEED)
    labels, n = table.pop("label"), min(max_rows, int(0.7 * len(table)))
    y = labels.value_counts().index.get_indexer(labels)
    return Task(path.name.partition(".")[0], "clean", table[:n], y[:n], y[:n], table[n:], y[n:])


def raw_noisy_versions(table: pd.DataFrame, y: np.ndarray) -> dict[str, np.ndarray]:
    rng, numbers = np.random.default_rng(SEED), table.select_dtypes("number")
    column = numbers[rng.choice(numbers.nunique().nlargest(3).index)]
    return {
        "clean": y,
        "uniform 20%": flip_labels(y, 0.2, SEED),
        "missed 30%": y - ((y > 0) & (rng.random(len(y)) < 0.3)),
        "segment 40%": np.where(column > column.quantile(2 / 3), flip_labels(y, 0.4, SEED), y),
    }


def _real_task(path: Path) -> Task:
    if path.suffix == ".npz":
        file, encoder = np.load(path), StandardScaler()
        inputs = file["X_train"].astype(float), file["X_test"].astype(float)
        labels = file["y_noisy"], file["y_true"], file["y_test"]
    else:
        parts = dict(iter(pd.read_csv(path, dtype=str).groupby("split")))
        encoder = TfidfVectorizer(min_df=2, sublinear_tf=True)
        inputs = parts["train"].text, parts["test"].text
        labels = parts["train"].y_noisy, parts["train"].y_true, parts["test"].y_true
    X, X_test = map(encoder.fit(inputs[0]).transform, inputs)
    given, truth, y_test = map(LabelEncoder().fit(labels[1]).transform, labels)
    return Task(path.name.partition(".")[0], "real", X, given, truth, X_test, y_test)
