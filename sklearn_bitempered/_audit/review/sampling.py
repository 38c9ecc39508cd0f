"""Tell which answered rows are a random sample of the others, and which were targeted."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binom, mannwhitneyu

from ..._utils.data.blocks import LARGE_SAMPLE, sample_rows
from ..._utils.validation.label_matching import UNKNOWN
from ..noise.intervals import MIN_SAMPLE
from .record import Record

# The significance level at which rows are judged to be no random sample.
NOT_RANDOM = 1e-6


def note_targeted_rows(record: Record, doubt: np.ndarray) -> Record:
    """Add to `targeted_rows` the top suspects that have been answered. `doubt` is (n_rows,).

    Rank each label's rows by `doubt`, and take the run of answered rows at the top. A randomly
    drawn row in that run would have been rechecked anyway, so it stands for no other. The run is
    cut after its last row that was not drawn, which leaves the rest of the sample random.
    """
    is_picked = record.sample.population & (record.answers != UNKNOWN)
    is_picked[record.drawn] = False
    if not is_picked.any():
        return record
    is_open = record.is_open
    highest = np.full(len(record.classes), -np.inf)
    np.maximum.at(highest, record.labels[is_open], doubt[is_open])
    rows = np.flatnonzero(record.is_in_doubt & (doubt >= highest[record.labels]))
    rows = rows[np.argsort(-doubt[rows], kind="stable")]
    labels = record.labels[rows]
    is_in_start = ~pd.Series(is_open[rows]).groupby(labels).cummax().to_numpy()
    backwards = pd.Series((is_in_start & is_picked[rows])[::-1])
    is_in_start = backwards.groupby(labels[::-1]).cummax().to_numpy()[::-1]
    return replace(record, targeted_rows=np.union1d(record.targeted_rows, rows[is_in_start]))


def add_to_sample(record: Record, rows: np.ndarray) -> Record:
    """Move the answered `rows`, which the user drew at random, to the front of the random order."""
    is_own = np.isin(np.arange(len(record.labels)), rows)
    # A row that was answered before the order began stands for no other, unless the audit was made
    # with these very answers.
    is_drawable = np.isfinite(record.draws) | (is_own & np.isnan(record.draws[rows]).all())
    is_whole = bool((is_own & ~record.has_vote).any())
    is_drawable &= record.is_in_doubt | (is_whole & ~record.has_vote)
    is_unranked = is_drawable.copy()
    is_unranked[record.targeted_rows] = False
    _refuse_unless_random(record, is_unranked & is_own, is_unranked & ~is_own)
    whole = np.union1d(record.table_sample, np.flatnonzero(is_own & is_drawable & is_whole))
    draws = np.where(is_own & is_drawable, -1, record.draws)
    return replace(record, draws=draws, table_sample=whole)


def find_skipped(record: Record) -> np.ndarray:
    """Return the position of any open row that ends the sample before a run of answered ones."""
    rows = np.flatnonzero(record.is_in_doubt & (record.draws >= record.sample_end))
    is_open = record.answers[rows] == UNKNOWN
    if not is_open.any():
        return rows[:0]
    following = np.argsort(record.draws[rows])[:MIN_SAMPLE]
    p_value = binom.cdf(is_open[following].sum(), len(following), is_open.mean())
    return rows[following[: int(p_value < NOT_RANDOM)]]


def _refuse_unless_random(record: Record, is_own: np.ndarray, is_other: np.ndarray) -> None:
    if not is_own.any() or not is_other.any():
        return
    k = len(record.classes)
    labels = np.where(record.has_vote, record.labels, k)
    sizes = np.bincount(labels[is_own | is_other], minlength=k + 1)
    counts = np.bincount(labels[is_own], minlength=k + 1)
    p_values = binom.sf(counts - 1, counts.sum(), sizes / sizes.sum())
    own, others = (np.flatnonzero(each & record.has_vote) for each in (is_own, is_other))
    others = others[sample_rows(len(others), LARGE_SAMPLE)]
    doubts = record.first_error_proba(own), record.first_error_proba(others)
    if k * p_values.min() < NOT_RANDOM:
        label = [*record.classes.tolist(), None][p_values.argmin()]
        flaw = f"far too many have the label {label!r}"
    elif all(map(len, doubts)) and mannwhitneyu(*doubts)[1] < NOT_RANDOM:
        flaw = "the audit doubted them far more or far less than the others"
    else:
        return
    raise ValueError(
        f"is_random is True, but these rows are no simple random sample of the table: {flaw}. "
        "Leave is_random out for a sheet of to_recheck, whose random rows are known, and for rows "
        "that were picked or stratified."
    )
