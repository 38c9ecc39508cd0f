"""The arguments of an audit, checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import indexable

from .._data.dataset import Dataset, check_dataset
from .._data.votes import Votes, read_annotations
from .._validation.answers import as_cells, check_known_labels, read_answers
from .._validation.features import as_pandas, is_dask_frame
from .._validation.index import Index, plain_index, refuse_other_order
from .._validation.labels import check_groups, check_labels
from .._validation.routing import Metadata, weights_unless_plain
from .._validation.weights import check_some_weight


@dataclass(frozen=True, eq=False)
class AuditInput:
    data: Dataset  # the user's X and weights, with the given labels
    given_label: np.ndarray  # (n_rows,), as the user wrote them
    votes: Votes
    answers: np.ndarray  # (n_rows,): the verified class, UNKNOWN or UNDECIDED
    metadata: Metadata  # for the splitter and the user's estimator
    index: Index
    trusted: np.ndarray  # a mask of shape (n_classes,): the labels that are never wrong
    annotator_names: list[Any] | None = None  # None unless the labels came as annotations
    originals: np.ndarray | None = None  # (n_rows,): the position of each row's first copy
    label_proba: np.ndarray | None = None  # (n_rows, n_classes): the labeller's own confidence
    is_tested: np.ndarray | bool = True  # (n_rows,): whether some fold can judge the row

    @cached_property
    def has_vote(self) -> np.ndarray:
        """A mask of shape (n_rows,). Other rows have any label, and no weight unless verified."""
        return np.bincount(self.votes.rows, minlength=len(self.answers)) > 0

    @property
    def has_several_votes(self) -> bool:
        return len(self.votes.rows) > self.has_vote.sum()

    @property
    def audited_weights(self) -> np.ndarray:
        """The weights of shape (n_rows,), with 0 for a row that has no vote or is in no test."""
        return self.data.weights * (self.has_vote & self.is_tested)

    @property
    def is_trusted(self) -> np.ndarray:
        return self.trusted[self.data.codes] & self.has_vote

    def trusting(self, trusted_classes: Any) -> AuditInput:
        if trusted_classes is None:
            return self
        is_one = isinstance(trusted_classes, str | bytes) or not np.iterable(trusted_classes)
        cells = as_cells([trusted_classes] if is_one else list(trusted_classes))
        trusted = np.zeros_like(self.trusted)
        trusted[check_known_labels(cells, self.data.classes, "trusted_classes")] = True
        if trusted.all():
            raise ValueError(
                "trusted_classes names every class, which leaves nothing to audit. Name only those "
                "whose labels are certain."
            )
        return replace(self, trusted=trusted)

    @property
    def groups(self) -> np.ndarray | None:
        return np.ravel(self.metadata["groups"]) if "groups" in self.metadata else None

    @property
    def corrected(self) -> Dataset:
        """The rows to train on, with each verified label in place of the given one."""
        return replace(self.data, codes=np.where(self.answers < 0, self.data.codes, self.answers))

    @cached_property
    def stand_ins(self) -> np.ndarray:
        """For each row, the first of its copies that has the same label and answer; (n_rows,)."""
        rows = np.arange(len(self.answers))
        if self.originals is None or np.array_equal(self.originals, rows):
            return rows
        keys = np.column_stack([self.originals, self.data.codes, self.answers])
        _, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return firsts[kinds.ravel()]

    def relabelled(self, true_proba: np.ndarray) -> AuditInput:
        """Label each row with its likeliest class, with `true_proba` as the confidence."""
        data = replace(self.data, codes=true_proba.argmax(axis=1))
        votes = Votes.one_a_row(data.codes)
        return replace(self, data=data, votes=votes, label_proba=true_proba)

    def merge_copies(self, weights: np.ndarray) -> np.ndarray:
        """Move each row's weight to its stand-in. A copy is no further evidence."""
        return np.bincount(self.stand_ins, weights, len(weights))


def refuse_dask(X: Any) -> None:
    if is_dask_frame(X):
        raise ValueError(
            "An audit needs its table in memory, but X is a Dask frame. Call compute() on the "
            "frame that holds both the columns and the labels, so that their rows stay paired."
        )


def check_labelled(
    X: Any,
    y: Any,
    verified: Any,
    metadata: Metadata,
    classes: np.ndarray | None = None,
    label_proba: Any = None,
) -> AuditInput:
    """Check rows with one label each. Unless given, the classes are those of the labels."""
    refuse_dask(X)
    index, y = plain_index(X, y), check_labels(y)
    if index[0]:
        refuse_other_order(label_proba, index, "label_proba")
    if not len(y):
        raise ValueError("y is empty. Pass a table with rows, and a label for each.")
    data = check_dataset(indexable(X)[0], y, metadata.get("sample_weight"), classes, label_proba)
    data, label_proba = replace(data, label_proba=None), data.label_proba
    check_some_weight(data.weights.sum())
    data = replace(data, codes=np.searchsorted(data.classes, y).clip(max=len(data.classes) - 1))
    groups = check_groups(metadata.get("groups"), y)
    metadata = metadata | {"sample_weight": weights_unless_plain(data.weights), "groups": groups}
    metadata = {name: value for name, value in metadata.items() if value is not None}
    answers = read_answers(verified, data.classes, y, index)
    votes, trusted = Votes.one_a_row(data.codes), np.zeros(len(data.classes), bool)
    return AuditInput(
        data, y.copy(), votes, answers, metadata, index, trusted, label_proba=label_proba
    )


def check_annotated(
    X: Any,
    annotations: Any,
    verified: Any,
    metadata: Metadata,
    y: Any = None,
    label_proba: Any = None,
) -> AuditInput:
    """Check rows with any number of labels, of which the commonest counts as the given one."""
    annotations = as_pandas(annotations)
    if (index := plain_index(X, annotations))[0]:
        refuse_other_order(annotations, index, "annotations")
        refuse_other_order(y, index, "y")
    votes, classes, names, n_rows = read_annotations(annotations, y)
    codes = np.full(n_rows, votes.labels[0])
    codes[np.unique(votes.rows)] = votes.plurality()
    given = check_labelled(X, classes[codes], verified, metadata, classes, label_proba)
    given = replace(given, votes=votes, index=index, annotator_names=names)
    weights = given.data.weights * (given.has_vote | (given.answers >= 0))
    check_some_weight(weights @ given.has_vote)
    codes = np.where(given.has_vote, codes, given.corrected.codes)
    return replace(given, data=replace(given.data, codes=codes, weights=weights))
