"""Keep from the default members what tells a row's place in a file that is sorted by label."""

import numpy as np

from .._data.votes import Votes
from .._encoder import marks_dates, marks_serial_numbers
from .._noise.signal import differ_by_label
from .._tables.numbers import encode_number, fit_number
from .._utils.warning_classes import ColumnWarning, warn
from .encoded_table import EncodedTable, summarise_rows
from .leaks import sorts_labels

# A key with random gaps tells a row's place within this multiple of the root of the rows' number.
RANDOM_GAPS = 0.6


def without_row_numbers(
    table: EncodedTable, codes: np.ndarray, originals: np.ndarray
) -> EncodedTable:
    """Mark such columns as unused. The labels' `codes` and the rows' `originals` are (n_rows,).

    A count, a key or a date may truly decide the class. So it is left out only if it sorts the
    labels, wrong ones and all, and if other columns predict them too.
    """
    n_rows = len(table.counted)
    rows = table.sample[originals[table.sample] == table.sample]  # copies lie beside their like
    is_serial = marks_serial_numbers(table.encoder)
    is_score = table.roles == "score"
    misses = np.full(len(is_score), np.inf)
    misses[is_score] = _miss_places(table, is_score)
    is_key = is_serial | marks_dates(table.encoder) | (misses < RANDOM_GAPS * n_rows**0.5)
    sources = table.by_source(np.flatnonzero(is_key & is_score))
    # A date's first output is the time itself, and its calendar parts follow.
    keys = {
        source: table.X[:, outputs[:1]].toarray()[rows, 0] for source, outputs in sources.items()
    }
    if not (unused := [source for source, key in keys.items() if sorts_labels(key, codes[rows])]):
        return table
    is_used = ~np.isin(table.sources, unused)
    X = table.X[rows].multiply(is_used).tocsr()
    others = summarise_rows(table._replace(X=X, counted=np.arange(len(rows))), len(rows))
    if not differ_by_label(others, Votes.one_a_row(codes[rows])):
        return table
    warn(
        ColumnWarning(
            f"The columns {unused} look like row numbers, keys or times of rows that were sorted "
            "by label, so the default models leave them out. If they truly decide the class, pass "
            "an estimator of your own."
        )
    )
    return table._replace(is_used=is_used)


def _miss_places(table: EncodedTable, is_score: np.ndarray) -> np.ndarray:
    """Return by how many rows a line on each score misses the rows' places; (n_scores,)."""
    places = np.searchsorted(table.counted, table.sample).astype(np.float64)
    expected = encode_number(places, fit_number(places, 0, may_be_id=False))[:, 0]
    X = table.X[table.sample][:, is_score].astype(np.float64)
    variances = X.multiply(X).mean(axis=0) - X.mean(axis=0) ** 2
    covariances = (expected - expected.mean(dtype=np.float64)) @ X / len(places)
    explained = covariances**2 / (variances.clip(1e-12) * expected.var(dtype=np.float64))
    return np.asarray(places.std() * np.sqrt((1 - explained).clip(0)))
