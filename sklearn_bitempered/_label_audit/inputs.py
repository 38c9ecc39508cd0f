"""The arguments of an audit, checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import indexable

from .._data.dataset import Dataset, check_dataset
from .._data.votes import Votes, read_annotations
from .._validation.answers import read_answers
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
    annotator_names: list[Any] | None = None  # None unless the labels came as annotations

    @property
    def groups(self) -> np.ndarray | None:
        return np.ravel(self.metadata["groups"]) if "groups" in self.metadata else None

    @property
    def corrected(self) -> Dataset:
        """The rows to train on, with each verified label in place of the given one."""
        return replace(self.data, codes=np.where(self.answers < 0, self.data.codes, self.answers))


def check_labelled(
    X: Any, y: Any, verified: Any, metadata: Metadata, classes: np.ndarray | None = None
) -> AuditInput:
    """Check rows with one label each. Unless given, the classes are those of the labels."""
    index, y = plain_index(X, y), check_labels(y)
    if not len(y):
        raise ValueError("y is empty. Pass a table with rows, and a label for each.")
    data = check_dataset(indexable(X)[0], y, metadata.get("sample_weight"), classes)
    check_some_weight(data.weights.sum())
    data = replace(data, codes=np.searchsorted(data.classes, y).clip(max=len(data.classes) - 1))
    check_groups(metadata.get("groups"), y)
    metadata = metadata | {"sample_weight": weights_unless_plain(data.weights)}
    metadata = {name: value for name, value in metadata.items() if value is not None}
    if not hasattr(verified, "columns"):
        refuse_other_order(verified, index[0], "verified")
    answers = read_answers(verified, data.classes, y)
    return AuditInput(data, y.copy(), Votes.one_a_row(data.codes), answers, metadata, index)


def check_annotated(
    X: Any, annotations: Any, verified: Any, metadata: Metadata, seed: int
) -> AuditInput:
    """Check rows with several labels each, of which the commonest counts as the given one."""
    refuse_other_order(annotations, plain_index(X)[0], "annotations")
    votes, classes, names = read_annotations(annotations)
    y = classes[votes.plurality(np.random.default_rng([seed, 3]))]
    given = check_labelled(X, y, verified, metadata, classes)
    return replace(given, votes=votes, index=plain_index(X, annotations), annotator_names=names)
