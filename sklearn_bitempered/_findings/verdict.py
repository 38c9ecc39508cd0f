"""Decide what an audit may claim: a verdict on each row, and a rate for them all."""

from typing import Any

import numpy as np
import pandas as pd

from .._noise.intervals import MIN_SAMPLE
from .record import Record

# Answers are spread if each quarter of a ranking has so many.
ANSWERS_A_QUARTER = 3


def has_verdict(audit: Any) -> bool:
    """Return whether a LabelAudit tells wrong labels from right ones."""
    return not np.isnan(audit.transition_matrix[0, 0])


def supports_verdict(record: Record) -> bool:
    n_answers = np.count_nonzero(record.answers >= 0)
    return bool(record.has_verdict or n_answers >= MIN_SAMPLE or _is_complete(record))


def supports_rate(record: Record, doubt: np.ndarray) -> bool:
    """Return whether the features or enough answers beyond the top suspects speak for all rows.

    A vector does not say which of its answers were random. So answers also count if they are
    spread over the labels, and over each label's ranking by the first audit and by the present
    `doubt`, of shape (n_rows,).
    """
    if record.has_rate or _is_complete(record):
        return True
    is_telling = record.telling_answers >= 0
    if record.sample.is_enough and is_telling[record.drawn].sum() >= MIN_SAMPLE / 2:
        return True
    is_telling[record.known_anyway] = False
    if is_telling.sum() < MIN_SAMPLE:
        return False
    rows = np.flatnonzero(record.is_in_doubt)
    doubts = pd.DataFrame({"first": record.first_doubt(rows), "now": doubt[rows]})
    ranks = doubts.groupby(record.labels[rows]).rank(method="first", pct=True)
    ranks["label"] = (record.labels[rows] + ranks["first"]).rank(pct=True)
    counts = [np.histogram(ranks[name][is_telling[rows]], 4, (0, 1))[0] for name in ranks]
    return bool(np.min(counts) >= ANSWERS_A_QUARTER)


def _is_complete(record: Record) -> bool:
    return not (record.is_in_doubt & (record.answers < 0)).any()
