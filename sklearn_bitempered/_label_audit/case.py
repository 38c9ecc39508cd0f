"""The labels that an audit is asked about, checked."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils import indexable

from .._data.dataset import Dataset, check_dataset
from .._noise.observations import Votes
from .._validation.annotations import plurality, read_annotations
from .._validation.answers import read_answers
from .._validation.index import Index, plain_index, refuse_other_order
from .._validation.labels import check_groups, check_labels
from .._validation.routing import Metadata, weights_unless_plain
from .._validation.weights import check_some_weight


@dataclass(frozen=True, eq=False)
class Case:
    data: Dataset
    given_label: np.ndarray
    votes: Votes
    answers: np.ndarray
    metadata: Metadata
    index: Index
    agreement: np.ndarray | float = 1.0  # the given label's share of its row's votes
    context: dict[str, Any] = field(default_factory=dict)  # what the audit keeps for its summary

    @property
    def is_one_voice(self) -> bool:
        return not self.context

    def training_data(self) -> Dataset:
        return replace(self.data, codes=np.where(self.answers < 0, self.data.codes, self.answers))

    def trust(self, if_verified: float) -> np.ndarray:
        return np.where(self.answers < 0, self.agreement, if_verified)


def case_of_labels(
    X: Any, y: Any, verified: Any, metadata: Metadata, classes: np.ndarray | None = None
) -> Case:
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
    return Case(data, y.copy(), Votes.one_a_row(data.codes), answers, metadata, index)


def case_of_annotations(
    X: Any, annotations: Any, verified: Any, metadata: Metadata, seed: int
) -> Case:
    refuse_other_order(annotations, plain_index(X)[0], "annotations")
    found = read_annotations(annotations)
    codes, agreement = plurality(found, np.random.default_rng([seed, 3]))
    votes = Votes(found.rows, found.annotators, found.labels)
    return replace(
        case_of_labels(X, found.classes[codes], verified, metadata, found.classes),
        votes=votes,
        index=plain_index(X, annotations),
        agreement=agreement,
        context={"votes": tuple(votes), "annotator_names": found.names},
    )
