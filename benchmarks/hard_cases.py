"""Accuracy of linear models on generated tables with outliers or extreme shapes."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
from common import clouds, flip_labels, print_table
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import BiTemperedClassifier

N_TESTED = 2000
MODELS = {
    "LogisticRegression": LogisticRegression(max_iter=10_000),
    "run to its optimum": LogisticRegression(solver="newton-cg", tol=1e-9, max_iter=1000),
    "BiTemperedClassifier": BiTemperedClassifier(),
}


def cases() -> Iterator[tuple[object, ...]]:
    for name, n_rows, n_columns, k, sentinel in (
        ("5 cells of 9999", 2000, 2, 2, 9999),
        ("5 cells of 999999", 2000, 2, 2, 999_999),
        ("200 classes, 4,000 x 20", 4000, 20, 200, None),
        ("3 classes, 300 x 20,000", 300, 20_000, 3, None),
    ):
        X, y = clouds(n_rows + N_TESTED, n_columns, k)
        if sentinel:
            X[:5, np.argmax(X.std(axis=0))] = sentinel  # in the column that matters most
        training = X[:n_rows], flip_labels(y[:n_rows], 0.2)
        yield name, *(100 * m.fit(*training).score(X[n_rows:], y[n_rows:]) for m in MODELS.values())


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    warnings.simplefilter("ignore")  # of uneven scales, and of lost classes
    print_table(("Table", *MODELS), cases(), digits=1)
