"""Look for a noisy segment of the table, with at most five fits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._encoder import describe_rows
from ..._utils.data.blocks import sample_rows
from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import make_folds
from ..noise.segments import MIN_SEGMENT_ROWS, Segment, fails_when_sure, find_noisiest_segment
from ..noise.shortlist import MAX_FULL_CLASSES
from .classifiers import forest, linear_model
from .cross_fit import TrainingSet, cross_fit, own_settings
from .encoded_table import EncodedTable, dense_if_faster

# With more columns the search would be slow.
MAX_SEARCHED_COLUMNS = 400
N_FOLDS = 4
# The forest needs this many trees to leave each row out of enough of them.
N_TREES = 50
# More rows would show a smaller segment, but their search would take longer than any base model.
MAX_SEARCHED_ROWS = 10_000


class NoisySegment(NamedTuple):
    rows: np.ndarray  # a mask of shape (n_rows,)
    description: str
    bounds: Segment  # on an output of the encoder

    @classmethod
    def in_table(cls, table: EncodedTable, bounds: Segment, description: str) -> NoisySegment:
        return cls(bounds.holds(table.X[:, [bounds.column]].toarray()[:, 0]), description, bounds)


def find_segment(
    table: EncodedTable, corrected: Dataset, labels: np.ndarray, groups: Any, seed: int
) -> NoisySegment | None:
    """Return a range or a level of one column in which many labels are random, or None.

    A linear model points it out. A forest must fail there too, since a segment that follows a rule
    of its own also defeats a linear model.
    """
    rows, groups = _independent_rows(table, groups)
    readable = table.readable
    readable = readable[
        (table.outputs.role[readable] == "score") | (table.counts[readable] >= MIN_SEGMENT_ROWS)
    ]
    classes = corrected.classes
    labels = labels[rows]
    is_narrow = 0 < len(readable) <= MAX_SEARCHED_COLUMNS and len(classes) <= MAX_FULL_CLASSES
    if len(rows) < 2 * MIN_SEGMENT_ROWS or not is_narrow or table.is_wide:
        return None
    X = table.X[rows]
    columns = X[:, readable].toarray()
    X = dense_if_faster(X)
    data = Dataset(X, corrected.codes[rows], np.ones(len(rows)), classes)
    with own_settings():
        folds = make_folds(N_FOLDS, data, groups, {}, seed)
        proba, _ = cross_fit(linear_model(), TrainingSet(data, {}), folds)
        if (found := find_noisiest_segment(columns, proba, labels)) is None:
            return None
        # The linear model's probabilities take the place of the words and the rare levels.
        trees = forest(len(readable), len(classes), seed)
        trees.set_params(n_estimators=N_TREES, bootstrap=True, max_samples=0.5, oob_score=True)
        trees.fit(np.hstack([columns, proba]), data.codes)
    proba = np.zeros_like(proba)
    proba[:, trees.classes_] = trees.oob_decision_function_
    if not fails_when_sure(found.holds(columns[:, found.column]), proba, labels):
        return None
    output = readable[found.column]
    bounds = [(found.low, True), (found.high, False)]
    phrases = [describe_rows(table.encoder, output, *b) for b in bounds if np.isfinite(b[0])]
    return NoisySegment.in_table(table, found._replace(column=output), ", and ".join(phrases))


def _independent_rows(
    table: EncodedTable, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the positions of the rows to search, and any groups that folds must keep whole.

    Many groups may be copies, which would make chance look like a segment, so each counts once. A
    few are more likely branches or periods.
    """
    rows = table.counted[sample_rows(len(table.counted), MAX_SEARCHED_ROWS)]
    if groups is None:
        return rows, None
    firsts = np.unique(groups[rows], return_index=True)[1]
    if len(firsts) >= MIN_SEGMENT_ROWS:
        return rows[firsts], None
    return rows, groups[rows] if len(firsts) >= N_FOLDS else None
