"""The arguments of an audit, checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from ..._utils.data.dataset import Dataset, check_dataset, check_tagged_dataset
from ..._utils.data.rows import classes_to_fit
from ..._utils.validation.frames import as_pandas, is_dask_frame
from ..._utils.validation.index import Index, plain_index, refuse_other_orders
from ..._utils.validation.label_matching import UNKNOWN, as_cells
from ..._utils.validation.labels import MAKE_TAG_MATRIX, check_groups, check_labels
from ..._utils.validation.routing import Metadata, weights_unless_plain
from ..._utils.validation.tags import is_tag_matrix, tag_names, warn_if_one_hot
from ..._utils.validation.weights import check_some_weight
from ..label_audit import record_if_audit
from ..noise.annotators import mark_idle_votes
from ..noise.rules import without_overruled
from ..noise.segments import Segment
from ..review.keys import hash_cells
from ..review.matching import GIVE_IDS
from ..review.new_classes import with_columns
from ..review.record import Record
from ..review.updating import add_answers
from ..validation.annotations import read_annotations
from ..validation.answers import check_known_labels
from ..validation.labels import check_audited_labels
from ..validation.tag_layout import TagLayout
from ..votes import Votes
from .encoded_table import EncodedTable
from .stored_digests import stored_digests

# An audit of this many cells of tags takes 2 to 3 GB at its peak.
MAX_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class AuditInput:
    """What an audit needs while it runs. Only the record outlives it."""

    data: Dataset  # the user's X and weights, with the record's labels
    record: Record  # with no evidence yet
    metadata: Metadata  # for the splitter and the user's estimator
    label_proba: np.ndarray | None = None  # (n_rows, n_classes): the labeller's own confidence
    seed: int = 0
    # What the pipeline finds out about the table
    table: EncodedTable | None = None
    segment: Segment | None = None  # the noisy one, on an output of the encoder
    originals: Any = None  # (n_rows,): the position of each row's first copy
    first_copies: np.ndarray | None = None  # the same, among the copies of one label and answer

    @property
    def groups(self) -> np.ndarray | None:
        return np.ravel(self.metadata["groups"]) if "groups" in self.metadata else None

    @cached_property
    def votes(self) -> Votes:
        """The votes that count, or else the labels, with a noisy segment as a second voter."""
        if self.record.votes:
            return without_overruled(self.record.votes, len(self.data.classes))
        return Votes.one_a_row(self.data.codes, self.record.in_segment)

    @property
    def corrected(self) -> Dataset:
        """The rows to train on, with each verified label in place of the given one."""
        answers = self.record.answers
        return _with_labels(self.data, np.where(answers < 0, self.record.labels, answers))

    @property
    def is_first_copy(self) -> np.ndarray:
        return self.merge_copies(np.ones(len(self.data.codes))) > 0

    def merge_copies(self, weights: np.ndarray) -> np.ndarray:
        """Move each row's weight to its first copy. A copy is no further evidence."""
        if self.first_copies is None:
            return weights
        return np.bincount(self.first_copies, weights, len(weights))

    def with_record(self, **fields: Any) -> AuditInput:
        return replace(self, record=replace(self.record, **fields))

    def with_segment(self, segment: Segment, description: str) -> AuditInput:
        assert self.table
        rows = segment.holds(self.table.X[:, [segment.column]].toarray()[:, 0])
        return replace(self, segment=segment).with_record(segment=description, in_segment=rows)

    def trusting(self, trusted_classes: Any) -> AuditInput:
        if trusted_classes is None:
            return self
        is_one = isinstance(trusted_classes, str | bytes) or not np.iterable(trusted_classes)
        cells = as_cells([trusted_classes] if is_one else list(trusted_classes))
        trusted = np.unique(check_known_labels(cells, self.data.classes, "trusted_classes"))
        if len(trusted) == len(self.data.classes):
            raise ValueError(
                "trusted_classes names every class, which leaves nothing to audit. Name only those "
                "whose labels are certain."
            )
        return self.with_record(trusted=trusted)

    def answering(self, verified: Any, seed: int, *, has_cells: bool = True) -> AuditInput:
        """Give the rows their hashes and their random order, and then any answers."""
        X = self.data.X if has_cells else None
        cells, columns = (has_cells and hash_cells(X)) or (None, None)
        record = replace(self.record, cells=cells, columns=columns)
        verified = record_if_audit(verified)
        _refuse_other_table_than_stored(X, verified)
        record = add_answers(replace(record, draws=record.random_order(seed)), verified, X=X)
        data, label_proba = self.data, self.label_proba
        if not record.tags:  # the answers may have added classes
            if label_proba is not None:
                label_proba = with_columns(label_proba, data.classes, record.classes)
            data = replace(data, classes=record.classes.copy())
        if record.votes:  # a row with no vote is trained on only if it has an answer
            is_filled_in = ~record.has_vote & (record.answers >= 0)
            data = replace(data, weights=data.weights * (record.has_vote | is_filled_in))
            record = replace(record, labels=np.where(is_filled_in, record.answers, record.labels))
        data = _with_labels(data, record.labels)
        return replace(self, data=data, record=record, label_proba=label_proba, seed=seed)


def _refuse_other_table_than_stored(X: Any, earlier: Any) -> None:
    """An audit of release 0.4.0 with no IDs knows its table only by that release's digests."""
    if X is None or not isinstance(earlier, Record) or earlier.stored_digests is None:
        return
    is_by_position = earlier.ids is None and not earlier.tags
    if is_by_position and not np.array_equal(stored_digests(X), earlier.stored_digests):
        raise ValueError(f"This is not the table of the earlier audit. {GIVE_IDS}")


def check_labelled(
    X: Any, y: Any, metadata: Metadata, classes: np.ndarray | None = None, label_proba: Any = None
) -> AuditInput:
    """Check rows with one label each. Unless given, the classes are those of the labels."""
    _refuse_dask(X)
    refuse_other_orders(X=X, y=y, label_proba=label_proba, **metadata)
    index = plain_index(X, y)
    weights = metadata.get("sample_weight")
    y = check_audited_labels(y, weights) if classes is None else check_labels(y)
    if not len(y):
        raise ValueError("y is empty. Pass a table with rows, and a label for each.")
    data = check_dataset(indexable(X)[0], y, weights, classes, label_proba)
    check_some_weight(data.weights.sum())
    if classes is None and label_proba is None:  # a class of no weight takes no part in an audit
        data = data.with_classes(classes_to_fit(data.class_totals > 0))
    codes = np.searchsorted(data.classes, y).clip(max=len(data.classes) - 1)
    groups = check_groups(metadata.get("groups"), y)
    metadata = metadata | {"sample_weight": weights_unless_plain(data.weights), "groups": groups}
    metadata = {name: value for name, value in metadata.items() if value is not None}
    record = _start_record(data.classes, y.copy(), codes, data.weights.copy(), index)
    labelled = replace(data, codes=codes, label_proba=None)
    return AuditInput(labelled, record, metadata, data.label_proba)


def check_annotated(
    X: Any, annotations: Any, metadata: Metadata, y: Any = None, label_proba: Any = None
) -> AuditInput:
    """Check rows with any number of labels, of which the commonest counts as the given one."""
    annotations = as_pandas(annotations)
    refuse_other_orders(X=X, annotations=annotations, y=y, label_proba=label_proba, **metadata)
    index = plain_index(X, annotations)
    votes, classes, names, n_rows = read_annotations(annotations, y)
    is_idle = mark_idle_votes(votes, len(classes))
    votes, idle_votes = votes.subset(~is_idle), votes.subset(is_idle)
    codes = np.full(n_rows, votes.labels[0])
    codes[np.unique(votes.rows)] = votes.plurality()
    X = np.empty((n_rows, 0)) if X is None else X
    given = check_labelled(X, classes[codes], metadata, classes, label_proba)
    given = given.with_record(
        votes=votes, idle_votes=idle_votes, index=index, annotator_names=names
    )
    weights = given.data.weights * given.record.has_vote
    check_some_weight(weights.sum())
    return given.with_record(weights=weights, table_weights=given.record.weights)


def check_tagged(X: Any, Y: Any, groups: Any) -> AuditInput:
    """Check rows with any number of tags. The record has a row for each cell of `Y`."""
    _refuse_dask(X)
    if not is_tag_matrix(Y := as_pandas(Y)):
        raise ValueError(
            "Y must be a matrix of 0 and 1, with a column for each of two or more tags. "
            f"{MAKE_TAG_MATRIX} For one label a row, use audit_labels."
        )
    n_rows, n_tags = np.shape(Y)
    if n_rows < 2 or n_rows * n_tags > MAX_CELLS:
        raise ValueError(
            f"Y has {n_rows:,} rows of {n_tags:,} tags, but an audit takes at least 2 rows and at "
            f"most {MAX_CELLS:,} cells. Beyond that, audit some of the rows or tags at a time."
        )
    refuse_other_orders(X=X, Y=Y, groups=groups)
    data = check_tagged_dataset(indexable(X)[0], Y, None, "Y")
    warn_if_one_hot(data.targets)
    names = pd.Index(tag_names(Y) or range(n_tags), tupleize_cols=False)
    layout = TagLayout(n_rows, np.array(names), plain_index(X, Y))
    cells = data.targets.ravel().astype(int)
    record = _start_record(np.arange(2), cells, cells, np.ones(len(cells)), layout.cell_index())
    metadata = {} if groups is None else {"groups": check_groups(groups, data.codes)}
    return AuditInput(data, replace(record, tags=layout), metadata)


def _start_record(
    classes: np.ndarray, given: np.ndarray, labels: np.ndarray, weights: np.ndarray, index: Index
) -> Record:
    answers = np.full(len(labels), UNKNOWN)
    return Record(classes.copy(), given, labels, labels, weights, index, answers, np.empty(0))


def _with_labels(data: Dataset, labels: np.ndarray) -> Dataset:
    if data.tags is None:
        return replace(data, codes=labels)
    return replace(data, tags=labels.reshape(data.tags.shape) > 0)


def _refuse_dask(X: Any) -> None:
    if is_dask_frame(X):
        raise ValueError(
            "An audit needs its table in memory, but X is a Dask frame. Call compute() on the "
            "frame that holds both the columns and the labels, so that their rows stay paired."
        )
