"""Refuse a batch that a fitted model would misjudge: its training rows, or an emptied column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pandas.util import hash_array
from scipy.sparse import issparse
from scipy.special import bdtrc

from ..._encoder import Reading, mark_missing
from ..._utils.data.blocks import SMALL_SAMPLE, sample_rows
from ..._utils.tables import are_strings, as_table, column_names, get_column, name_at, take
from ..._utils.validation.labels import name_some
from ..review.record import Record
from ..validation.slips import REFUSAL_LEVEL
from .copies import fingerprints
from .encoded_table import EncodedTable

# A model keeps the lowest digests of its training rows. They are a random sample, and any row of a
# batch shows by its own digest whether it would be among them.
MAX_DIGESTS = 256
# Refuse a batch whose share of training rows is clearly this far above the expected one.
EXTRA_REPEATS = 0.1
# A model has not learnt what to make of missing values in a column with at most this share of them.
FULL_SHARE = 0.05
# A batch is refused if such a column lacks more than this share of its values, and at least
# MIN_MISSING of them.
MAX_MISSING_SHARE, MIN_MISSING = 0.25, 20

# The lowest digests, sorted, and the highest share of new rows that would equal a training row.
KnownRows = tuple[np.ndarray, float]


def sample_known_rows(digests: np.ndarray, *, has_copies: bool) -> KnownRows:
    """`digests` has one for each training row. With copies, an export may have doubled all."""
    distinct, counts = np.unique(digests, return_counts=True)
    # A new row is unseen about as often as a training row has no twin (Good and Turing).
    unseen = counts[counts == (counts.min() if has_copies else 1)].sum() / len(digests)
    return distinct[:MAX_DIGESTS].copy(), float(1 - unseen + 1 / np.sqrt(len(digests)))


def refuse_known_rows(digests: np.ndarray, known: np.ndarray, repeat_rate: float) -> None:
    probed = np.unique(digests[digests <= known[-1]])
    n_known = int(np.isin(probed, known).sum())
    if bdtrc(n_known - 1, len(probed), min(1, repeat_rate + EXTRA_REPEATS)) < REFUSAL_LEVEL:
        raise ValueError(
            f"About {n_known / len(probed):.0%} of these rows are ones that the model was fitted "
            "on. It has learnt their labels, so wrong ones would look right. Their audit is the "
            "model's audit_, or call audit_labels; pass only new rows here."
        )


def digest_input(record: Record, table: EncodedTable | None) -> np.ndarray:
    """Digest each row as the base models see it: encoded as `table`, or else as it came."""
    digests = hash_array(fingerprints(table)) if table else record.cells
    assert digests is not None
    return digests


def find_full_columns(X: Any, table: EncodedTable, *, is_default: bool) -> list[Reading]:
    """Return the columns of `X` that the base models may use, and that are nearly full."""
    if issparse(X):
        return []
    sample = take(as_table(X)[0], table.counted[sample_rows(len(table.counted), SMALL_SAMPLE)])
    used = set(table.outputs.source[table.is_used])
    full: list[Reading] = []
    fitted: Reading
    for position, fitted in {each["position"]: each for each in table.encoder.columns_}.items():
        if not is_default or fitted["kind"] == "category":  # an estimator reads cells its own way
            fitted = {"name": fitted["name"], "position": position, "kind": "category"}
        is_used = fitted["name"] in used
        if is_used and mark_missing(get_column(sample, position), fitted).mean() <= FULL_SHARE:
            full.append(fitted)
    return full


def refuse_emptied_columns(X: Any, columns: Sequence[Reading]) -> None:
    if not columns or issparse(X):
        return
    table, labels = as_table(X)
    sample = take(table, sample_rows(len(table), SMALL_SAMPLE))
    positions = {name: j for j, name in enumerate(column_names(labels or ()))}
    # As in the encoder, columns go by position where either table lacks names.
    had_names = any(column["name"] != name_at(None, column["position"]) for column in columns)
    is_named = had_names and are_strings(labels)
    emptied = []
    for column in columns:
        position = positions.get(column["name"], table.shape[1] if is_named else column["position"])
        if position < table.shape[1]:
            n_missing = mark_missing(get_column(sample, position), column).sum()
            if n_missing >= MIN_MISSING and n_missing > MAX_MISSING_SHARE * len(sample):
                emptied.append(column["name"])
    if emptied:
        raise ValueError(
            f"The columns {name_some(np.array(emptied))} were full in fit, but are empty or "
            "unreadable in many of these rows, whose right labels would then look wrong. Fill them "
            "as in fit, leave those rows out, or fit a model without these columns."
        )
