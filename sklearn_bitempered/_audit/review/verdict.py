"""Decide what an audit may claim: a verdict on each row, and a rate for them all."""

from typing import Any

import numpy as np

from ..noise.intervals import MIN_SAMPLE
from .record import Record


def has_verdict(audit: Any) -> bool:
    """Return whether a LabelAudit tells wrong labels from right ones."""
    return not np.isnan(audit.transition_matrix[0, 0])


def supports_verdict(record: Record) -> bool:
    n_answers = np.count_nonzero(record.answers >= 0)
    return bool(record.has_verdict or n_answers >= MIN_SAMPLE or _is_complete(record))


def supports_rate(record: Record) -> bool:
    """Return whether enough random rows, or all rows, are answered, and not mostly with a "?"."""
    n_decided = np.count_nonzero(record.answers[record.drawn] >= 0)
    return bool(record.sample.is_enough and n_decided >= min(len(record.drawn), MIN_SAMPLE) / 2)


def _is_complete(record: Record) -> bool:
    return not (record.is_in_doubt & (record.answers < 0)).any()
