"""Training data, checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from ..validation.labels import check_classes, check_labels, encode_labels, name_some
from ..validation.probabilities import check_label_proba
from ..validation.tags import check_tags, is_tag_matrix
from ..validation.weights import check_class_weight, check_sample_weight, check_some_weight
from .fingerprints import row_fingerprints
from .rows import Rows, positions_among, sum_by_class


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked X, labels and weights. `codes` index `classes`. Rows of weight 0 count as absent."""

    X: Any
    codes: np.ndarray
    weights: np.ndarray
    classes: np.ndarray
    label_proba: np.ndarray | None = None  # (n_rows, n_classes): replaces `codes` in the loss
    # A mask of shape (n_rows, n_tags). `classes` then number the tags, and `codes` are the strata.
    tags: np.ndarray | None = None
    holdout: Dataset | None = None  # the user's own rows for early stopping, of the same classes
    # (n_rows,): each row's first copy, which it follows into a fold or a holdout. See copies.py.
    originals: np.ndarray | None = None

    @property
    def counted(self) -> np.ndarray:
        return np.flatnonzero(self.weights)

    @property
    def targets(self) -> np.ndarray:
        return next(each for each in (self.tags, self.label_proba, self.codes) if each is not None)

    @property
    def class_totals(self) -> np.ndarray:
        """The weight of each class or tag, of shape (n_classes,)."""
        return sum_by_class(self.targets, self.weights, len(self.classes))

    def with_columns(self, columns: np.ndarray) -> Dataset:
        holdout = self.holdout and self.holdout.with_columns(columns)
        return replace(self, X=self.X[:, columns], holdout=holdout)

    def with_classes(self, is_kept: np.ndarray) -> Dataset:
        """Keep the classes of a mask of shape (n_classes,). Rows of the others get no weight."""
        codes = positions_among(is_kept)[self.codes]
        holdout = self.holdout and self.holdout.with_classes(is_kept)
        data = replace(self, codes=codes, classes=self.classes[is_kept], holdout=holdout)
        if self.label_proba is None:
            return replace(data, weights=self.weights * is_kept[self.codes])
        return replace(data, label_proba=self.label_proba[:, is_kept])

    def take(self, rows: np.ndarray) -> Dataset:
        """Copy some rows. The classes stay, so that a fold that lacks one still has its column."""
        others = (None if each is None else each[rows] for each in (self.label_proba, self.tags))
        return Dataset(self.X[rows], self.codes[rows], self.weights[rows], self.classes, *others)

    def weighted_by(self, class_weight: Any) -> Dataset:
        """Apply `class_weight`. With soft labels, each class's share of a row gets its weight."""
        # With tags a row has no one class, so the loss weights each cell instead.
        if class_weight is None or self.tags is not None:
            return self
        factors = check_class_weight(class_weight, self.classes, self.class_totals)
        return _scale_classes(self, factors)

    def rows(self, subset: np.ndarray | None = None) -> Rows:
        """View the rows `subset`, or else all that count, with no copy of X.

        Marked copies that have the same label become one row, with the sum of their weights.
        """
        weights = self.weights
        if self.originals is not None:
            subset, weights = self._merge_copies(self.counted if subset is None else subset)
        if subset is None and not self.weights.all():
            subset = self.counted
        n_classes = len(self.classes) if self.tags is None else 2
        return Rows(self.X, self.targets, weights, n_classes, subset)

    def _merge_copies(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that stand for all of `rows`, and weights of shape (n_rows,)."""
        assert self.originals is not None
        targets = self.targets[rows].reshape(len(rows), -1)
        keys = np.c_[self.originals[rows], row_fingerprints(targets, np.ones(targets.shape[1]))]
        _, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        weights = np.bincount(rows[firsts][kinds.ravel()], self.weights[rows], len(self.weights))
        return np.sort(rows[firsts]), weights

    def deal(self, n_folds: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return stratified training and test rows. A class may have fewer rows than folds."""
        rows = self._shuffled_by_class(rng)
        return [self._split(rows[start::n_folds]) for start in range(min(n_folds, len(rows)))]

    def hold_out(self, fraction: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return training and holdout rows, class by class. Every class keeps a training row."""
        rows = self._shuffled_by_class(rng)
        held = []
        for class_rows in np.split(rows, np.cumsum(np.bincount(self.codes[rows]))[:-1]):
            n_held = min(int(fraction * len(class_rows) + rng.random()), len(class_rows) - 1)
            held.append(class_rows[:n_held])
        return self._split(np.concatenate(held))

    def _split(self, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the other rows, and the `held` ones with their copies, both sorted."""
        is_held = np.zeros(len(self.codes), bool)
        is_held[held] = True
        if self.originals is not None:
            is_held = is_held[self.originals]
        return self.counted[~is_held[self.counted]], np.flatnonzero(is_held)

    def _shuffled_by_class(self, rng: np.random.Generator) -> np.ndarray:
        rows = self.counted
        if self.originals is not None:
            rows = rows[self.originals[rows] == rows]
        shuffled = rng.permutation(rows)
        return shuffled[np.argsort(self.codes[shuffled], kind="stable")]


def _scale_classes(data: Dataset, factors: np.ndarray) -> Dataset:
    holdout = data.holdout and _scale_classes(data.holdout, factors)
    if data.label_proba is None:
        return replace(data, weights=data.weights * factors[data.codes], holdout=holdout)
    sums = data.label_proba @ factors
    proba = data.label_proba * factors / np.where(sums, sums, 1)[:, None]
    return replace(data, weights=data.weights * sums, label_proba=proba, holdout=holdout)


def check_dataset(
    X: Any, y: Any, sample_weight: Any, classes: np.ndarray | None = None, label_proba: Any = None
) -> Dataset:
    """Check the labels and weights of `X`.

    Unless given, the classes are those of the columns of `label_proba`, or else all the labels.
    """
    labels = check_labels(y)
    check_consistent_length(X, labels)
    weights = check_sample_weight(sample_weight, len(labels))
    codes = np.zeros(len(labels), np.intp)
    is_counted = weights > 0
    if label_proba is not None:
        label_proba, columns = check_label_proba(label_proba, y, labels, classes)
        classes = check_classes(columns) if classes is None else classes
    if classes is None:
        check_some_weight(weights.sum())
        classes, codes = np.unique(labels, return_inverse=True)
        check_classes(classes, int(is_counted.sum()), np.bincount(codes, weights) > 0)
    else:
        codes[is_counted] = encode_labels(labels[is_counted], classes)
    return Dataset(X, codes, weights, classes, label_proba)


def check_tagged_dataset(X: Any, y: Any, sample_weight: Any, name: str = "y") -> Dataset:
    """Check a matrix of tags. Splits go by each row's rarest tag, so that all parts get some."""
    tags = check_tags(y, name)
    check_consistent_length(X, tags)
    weights = check_sample_weight(sample_weight, len(tags))
    rarest_first = np.argsort(weights @ tags, kind="stable")
    codes = np.where(tags.any(axis=1), tags[:, rarest_first].argmax(axis=1), tags.shape[1])
    return Dataset(X, codes, weights, np.arange(tags.shape[1]), tags=tags)


def check_holdout(X: Any, y: Any, training: Dataset) -> Dataset:
    """Check rows for early stopping, whose labels or tags must be of the kind in `training`."""
    if training.tags is None:
        labels = check_labels(y, "y_val")
        if unknown := sorted(set(labels.tolist()) - set(training.classes.tolist())):
            raise ValueError(
                f"y_val has the labels {unknown[:8]}, which are not among the classes "
                f"{name_some(training.classes)}. Spell them as in y, or leave those rows out."
            )
        return check_dataset(X, labels, None, training.classes)
    if not is_tag_matrix(y) or np.shape(y)[1] != len(training.classes):
        raise ValueError(
            f"y_val must be a matrix with a column for each of the {len(training.classes)} tags."
        )
    return check_tagged_dataset(X, y, None, "y_val")
