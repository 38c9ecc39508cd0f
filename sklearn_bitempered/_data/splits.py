"""Split rows class by class."""

import numpy as np


def split_holdout(
    labels: np.ndarray, rows: np.ndarray, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows` into training and holdout, class by class. Every class keeps a training row."""
    by_class, train, holdout = _shuffled_by_class(labels, rows, rng), [], []
    for members in np.split(by_class, np.cumsum(np.bincount(labels[rows]))[:-1]):
        n_held = max(0, min(int(fraction * len(members) + rng.random()), len(members) - 1))
        holdout.append(members[:n_held])
        train.append(members[n_held:])
    return np.sort(np.concatenate(train)), np.sort(np.concatenate(holdout))


def deal(
    labels: np.ndarray, rows: np.ndarray, n_parts: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return stratified folds of `rows`. A class may have fewer rows than there are folds."""
    by_class = _shuffled_by_class(labels, rows, rng)
    return [np.sort(by_class[start::n_parts]) for start in range(min(n_parts, len(rows)))]


def _shuffled_by_class(
    labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    shuffled = rng.permutation(rows)
    return shuffled[np.argsort(labels[shuffled], kind="stable")]
