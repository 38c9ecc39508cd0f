"""Decide what an audit may claim: a verdict on each row, and a rate for them all."""

from dataclasses import replace

import numpy as np

from ..noise.intervals import MIN_SAMPLE
from .record import Record


def with_claims(record: Record) -> Record:
    """Return the record with `has_verdict` and `has_rate` decided."""
    n_answers = np.count_nonzero(record.answers >= 0)
    is_complete = not (record.is_in_doubt & (record.answers < 0)).any()
    has_verdict = bool(record.has_signal or n_answers >= MIN_SAMPLE or is_complete)
    # A rate needs enough random rows, or all rows, to be answered, and not mostly with a "?".
    n_decided = np.count_nonzero(record.answers[record.drawn] >= 0)
    has_rate = bool(record.sample.is_enough and n_decided >= min(len(record.drawn), MIN_SAMPLE) / 2)
    return replace(record, has_verdict=has_verdict, has_rate=has_rate)
