"""Look for a noisy segment of the table, with at most five fits."""

from __future__ import annotations

import numpy as np

from ..._encoder import describe_rows
from ..._utils.data.blocks import sample_rows
from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import make_folds
from ..noise.segments import MIN_SEGMENT_ROWS, fails_when_sure, find_noisiest_segment
from ..noise.shortlist import MAX_FULL_CLASSES
from .classifiers import LARGE_ROWS, forest, linear_model
from .cross_fit import Job, cross_fit, own_settings
from .encoded_table import EncodedTable, dense_if_faster
from .inputs import AuditInput

# With more columns the search would be slow.
MAX_SEARCHED_COLUMNS = 400
N_FOLDS = 4


def mark_noisy_segment(given: AuditInput) -> AuditInput:
    """Note any range or level of one column in which many labels are random.

    A linear model points it out. A forest must fail there too, since a segment that follows a rule
    of its own also defeats a linear model.
    """
    table = given.table
    assert table
    rows, groups = _independent_rows(table, given.groups)
    # On these outputs a threshold can be put into words, and can set enough rows apart.
    roles = table.outputs.role
    is_level = np.isin(roles, ["category", "missing"]) & (table.counts >= MIN_SEGMENT_ROWS)
    readable = np.flatnonzero((roles == "score") | is_level)
    classes = given.data.classes
    labels = given.data.codes[rows]
    is_narrow = 0 < len(readable) <= MAX_SEARCHED_COLUMNS and len(classes) <= MAX_FULL_CLASSES
    if len(rows) < 2 * MIN_SEGMENT_ROWS or not is_narrow or table.is_wide:
        return given
    X = table.X[rows]
    columns = X[:, readable].toarray()
    data = Dataset(dense_if_faster(X), given.corrected.codes[rows], np.ones(len(rows)), classes)
    with own_settings():
        folds = make_folds(N_FOLDS, data, groups, {}, given.seed)
        proba = cross_fit(linear_model(), Job(data, {}, folds))[0]
        if (found := find_noisiest_segment(columns, proba, labels)) is None:
            return given
        # The linear model's probabilities take the place of the words and the rare levels.
        trees = forest(len(readable), len(classes), given.seed)
        trees.set_params(bootstrap=True, max_samples=0.5, oob_score=True)
        trees.fit(np.hstack([columns, proba]), data.codes)
    proba = np.zeros_like(proba)
    proba[:, trees.classes_] = trees.oob_decision_function_
    if not fails_when_sure(found.holds(columns[:, found.column]), proba, labels):
        return given
    output = readable[found.column]
    bounds = [(found.low, True), (found.high, False)]
    phrases = [describe_rows(table.encoder, output, *b) for b in bounds if np.isfinite(b[0])]
    return given.with_segment(found._replace(column=output), ", and ".join(phrases))


def _independent_rows(
    table: EncodedTable, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the positions of the rows to search, and any groups that folds must keep whole.

    Many groups may be copies, which would make chance look like a segment, so each counts once. A
    few are more likely branches or periods.
    """
    # More rows would show a smaller segment, but the search would take longer than any base model.
    rows = table.counted[sample_rows(len(table.counted), LARGE_ROWS)]
    if groups is None:
        return rows, None
    firsts = np.unique(groups[rows], return_index=True)[1]
    if len(firsts) >= MIN_SEGMENT_ROWS:
        return rows[firsts], None
    return rows, groups[rows] if len(firsts) >= N_FOLDS else None
