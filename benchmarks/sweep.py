"""The default linear model beside `LogisticRegression()`, on generated problems of random shape.

Another `--seed` gives other problems. Both models run on one thread. Use an idle machine.
"""

from __future__ import annotations

import argparse
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import flip_labels, print_table, seconds
from scipy.sparse import csr_array
from scipy.stats import gmean, loguniform
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from sklearn_bitempered import BiTemperedClassifier

N_TEST_ROWS = 2000
WORDS_PER_TEXT = 30
# Keeps the largest of the peer's fits to a few seconds.
MAX_CELLS_TIMES_CLASSES = 5e7


class Shape(NamedTuple):
    kind: str
    n_rows: int
    n_columns: int
    n_classes: int
    noise: float


def table(y: np.ndarray, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Return independent columns, of which at most ten tell the classes apart."""
    centres = np.zeros((y.max() + 1, n_columns))
    centres[:, :10] = rng.normal(size=centres[:, :10].shape)
    return scale(rng.normal(centres[y]))


def embeddings(y: np.ndarray, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Return float32 columns whose covariance has eigenvalues that fall as one over their rank."""
    factors = table(y, min(n_columns, 200), rng)
    loadings = rng.normal(size=(factors.shape[1], n_columns))
    loadings /= np.sqrt(1 + rng.permutation(len(loadings)))[:, None]
    return scale(rng.normal(factors @ loadings, 0.3)).astype(np.float32)


def texts(y: np.ndarray, n_columns: int, rng: np.random.Generator) -> Any:
    """Return the tf-idf of words that follow Zipf's law. A fifth are ranked by the class."""
    ranks = (n_columns ** rng.random((len(y), WORDS_PER_TEXT))).astype(int) - 1
    offsets = rng.integers(n_columns, size=y.max() + 1)[y, None]
    words = (ranks + offsets * (rng.random(ranks.shape) < 0.2)) % n_columns
    places = np.repeat(np.arange(len(y)), WORDS_PER_TEXT), words.ravel()
    counts = csr_array((np.ones(words.size), places), (len(y), n_columns))
    return TfidfTransformer().fit_transform(counts).tocsr()


# How each kind is generated, and its fewest and most columns.
KINDS = {
    "tables": (table, 4, 200),
    "embeddings": (embeddings, 64, 2000),
    "texts": (texts, 1000, 50_000),
}


def draw_shape(kind: str, rng: np.random.Generator) -> Shape:
    """Draw the sizes evenly on a log scale. Half of the problems have two classes."""
    while True:
        n_rows, n_columns, n_classes = (
            int(loguniform.rvs(*ends, random_state=rng))
            for ends in ((100, 100_000), KINDS[kind][1:], (3, 100))
        )
        n_classes = n_classes if rng.random() < 0.5 else 2
        n_cells = (
            n_rows * WORDS_PER_TEXT + 20 * n_columns if kind == "texts" else n_rows * n_columns
        )
        if n_rows >= 5 * n_classes and n_cells * max(n_classes, 5) < MAX_CELLS_TIMES_CLASSES:
            return Shape(kind, n_rows, n_columns, n_classes, rng.choice([0, 0.2]))


def measure(shape: Shape, rng: np.random.Generator) -> dict[str, float]:
    """Return the speed-ups, and our gain in points of accuracy on true test labels."""
    truth = np.arange(shape.n_rows + N_TEST_ROWS) % shape.n_classes
    X = KINDS[shape.kind][0](truth, shape.n_columns, rng)
    training = X[: shape.n_rows], flip_labels(truth[: shape.n_rows], shape.noise)
    X_test, y_test = X[shape.n_rows :], truth[shape.n_rows :]
    ours, peer = (
        {
            "fit": seconds(partial(model.fit(*training).fit, *training), budget=0.5),
            "row": seconds(partial(model.predict_proba, X_test[:1])),
            "accuracy": 100 * model.score(X_test, y_test),
        }
        for model in (BiTemperedClassifier(), LogisticRegression(max_iter=1000))
    )
    speed_ups = {name: peer[name] / ours[name] for name in ("fit", "row")}
    return speed_ups | {"gain": ours["accuracy"] - peer["accuracy"], "peer_seconds": peer["fit"]}


def summarise(name: str, part: pd.DataFrame) -> tuple[object, ...]:
    gains = (part.gain[part.noise == noise].mean() for noise in (0, 0.2))
    return (
        name,
        len(part),
        gmean(part.fit),
        part.fit.min(),
        gmean(part.row),
        *gains,
        part.gain.min(),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--problems-per-kind", type=int, default=40)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(arguments.seed)
    shapes = [draw_shape(kind, rng) for kind in KINDS for _ in range(arguments.problems_per_kind)]
    with threadpool_limits(1):
        results = pd.DataFrame(shape._asdict() | measure(shape, rng) for shape in shapes)
    parts = {
        "all": results,
        **{kind: results[results.kind == kind] for kind in KINDS},
        "two classes": results[results.n_classes == 2],
        "more classes": results[results.n_classes > 2],
        "the peer takes over 20 ms": results[results.peer_seconds > 0.02],
    }
    header = "Problems", "Count", "Fit", "Its worst", "One row", "Clean", "Noisy", "Worst gain"
    print_table(header, (summarise(*item) for item in parts.items()))
    worst = pd.concat([results.nsmallest(3, "fit"), results.nsmallest(3, "gain")])
    print_table(list(worst.columns), worst.itertuples(index=False))
