"""Tell which answered rows are a random sample of the others, and which are known anyway."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binom, mannwhitneyu

from .._data.blocks import LARGE_SAMPLE, sample_rows
from .._noise.intervals import MIN_SAMPLE
from .._validation.answers import UNKNOWN
from .record import Record

# What has so small a chance among random rows did not come about at random.
NOT_RANDOM = 1e-6


def note_suspects(record: Record, doubt: np.ndarray) -> Record:
    """Add to `known_anyway` each label's answered start of the ranking by `doubt`, (n_rows,).

    A random row in that start would have been rechecked as a suspect, so it stands for no other.
    The start ends at its last row that was not drawn, which leaves the rest of the sample random.
    """
    is_picked = record.sample.population & (record.answers != UNKNOWN)
    is_picked[record.drawn] = False
    if not is_picked.any():
        return record
    is_open = record.is_in_doubt & (record.answers == UNKNOWN)
    highest = np.full(len(record.classes), -np.inf)
    np.maximum.at(highest, record.labels[is_open], doubt[is_open])
    rows = np.flatnonzero(record.is_in_doubt & (doubt >= highest[record.labels]))
    rows = rows[np.argsort(-doubt[rows], kind="stable")]
    labels = record.labels[rows]
    is_in_start = ~pd.Series(is_open[rows]).groupby(labels).cummax().to_numpy()
    backwards = pd.Series((is_in_start & is_picked[rows])[::-1])
    is_in_start = backwards.groupby(labels[::-1]).cummax().to_numpy()[::-1]
    return replace(record, known_anyway=np.union1d(record.known_anyway, rows[is_in_start]))


def add_to_sample(record: Record, rows: np.ndarray) -> Record:
    """Move the answered `rows`, which the user drew at random, forward in the random order."""
    rows = np.setdiff1d(rows[record.is_in_doubt[rows]], record.aside)
    end = record.sample_end
    if not len(rows) or np.isinf(end):
        return record
    draws = record.draws.copy()
    if np.isnan(draws[rows]).all():  # the audit was made with these very answers
        draws[rows] = np.linspace(end, 1, len(rows), endpoint=False)
    is_drawable = record.is_in_doubt & np.isfinite(draws)
    is_own = np.isin(np.arange(len(draws)), rows)
    is_unranked = is_drawable.copy()
    is_unranked[record.known_anyway] = False
    _refuse_unless_random(record, is_unranked & is_own, is_unranked & ~is_own)
    # The rows swap their draws, so that rows which are added later still fall in evenly.
    later = np.flatnonzero(is_drawable & (draws >= end))
    draws[later[np.lexsort((draws[later], ~is_own[later]))]] = np.sort(draws[later])
    return replace(record, draws=draws)


def find_skipped(record: Record) -> np.ndarray:
    """Return the position of any open row that ends the sample before a run of answered ones."""
    rows = np.flatnonzero(record.is_in_doubt & (record.draws >= record.sample_end))
    is_open = record.answers[rows] == UNKNOWN
    if not is_open.any():
        return rows[:0]
    following = np.argsort(record.draws[rows])[:MIN_SAMPLE]
    chance = binom.cdf(is_open[following].sum(), len(following), is_open.mean())
    return rows[following[: int(chance < NOT_RANDOM)]]


def _refuse_unless_random(record: Record, is_own: np.ndarray, is_other: np.ndarray) -> None:
    own = np.flatnonzero(is_own)
    others = np.flatnonzero(is_other)
    if not len(own) or not len(others):
        return
    others = others[sample_rows(len(others), LARGE_SAMPLE)]
    k = len(record.classes)
    sizes = np.bincount(record.labels[is_own | is_other], minlength=k)
    counts = np.bincount(record.labels[own], minlength=k)
    chances = binom.sf(counts - 1, len(own), sizes / sizes.sum())
    if k * chances.min() < NOT_RANDOM:
        flaw = f"far too many have the label {record.classes.tolist()[chances.argmin()]!r}"
    elif mannwhitneyu(record.first_doubt(own), record.first_doubt(others))[1] < NOT_RANDOM:
        flaw = "the audit doubted them far more or far less than the others"
    else:
        return
    raise ValueError(
        f"is_random is True, but these rows are no simple random sample of the table: {flaw}. "
        "Leave is_random out for a sheet of to_recheck, whose random rows are known, and for rows "
        "that were picked or stratified."
    )
