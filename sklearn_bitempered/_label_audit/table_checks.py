"""Encode an audit's table once, and see what the columns themselves show."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing
from sklearn.utils.extmath import randomized_svd

from .._data.dataset import Dataset
from .._data.rows import spread_evenly
from .._encoder import TableEncoder, describe_outputs
from .._utils.warning_classes import ColumnWarning, warn

# An audit keeps this many numbers a row, from which rechecks learn where the errors lie.
N_COVARIATES = 32
# Enough rows to find those directions, a leak or a careless segment.
SAMPLE_ROWS = 30_000
# A column repeats the label if it leaves less than this share of a blind guess's errors.
LEAK_ERRORS = 0.02


class EncodedTable(NamedTuple):
    encoder: TableEncoder
    X: Any  # (n_rows, n_outputs), dense or CSR
    sources: np.ndarray  # (n_outputs,): the name of the input column
    roles: np.ndarray  # (n_outputs,): see describe_outputs
    counted: np.ndarray  # the positions of the rows whose weight is above 0

    @property
    def is_wide(self) -> bool:
        return self.encoder.wide_ is not None

    @property
    def sample(self) -> np.ndarray:
        return self.counted[spread_evenly(min(SAMPLE_ROWS, len(self.counted)), len(self.counted))]

    @property
    def readable(self) -> np.ndarray:
        """The positions of the outputs on which a threshold can be put into words."""
        return np.flatnonzero(np.isin(self.roles, ["score", "category", "missing"]))


def encode(data: Dataset) -> EncodedTable:
    if _is_one_text_a_row(data.X):
        raise ValueError(
            "The default estimator needs a table, but X has one text a row. Pass it as the column "
            "of a DataFrame, or pass as estimator a Pipeline that encodes it."
        )
    encoder = TableEncoder().set_output(transform="default")
    encoder.fit(data.X if data.weights.all() else _safe_indexing(data.X, data.counted))
    X = encoder.transform(data.X)
    return EncodedTable(encoder, X, *describe_outputs(encoder), data.counted)


def encode_if_table(data: Dataset) -> EncodedTable | None:
    """Return None if X is no table: a user's estimator may take anything."""
    try:
        with warnings.catch_warnings(action="ignore", category=ColumnWarning):
            return encode(data)
    except (TypeError, ValueError):
        return None


def _is_one_text_a_row(X: Any) -> bool:
    return (
        not issparse(X)
        and not hasattr(X, "columns")
        and isinstance(next(iter(np.asarray(X[:1], object))), str)
    )


def summarise_rows(table: EncodedTable) -> np.ndarray:
    """Return the columns, or their main directions: (n_rows, n_covariates), of total variance 1."""
    X = table.X if table.is_wide else table.X[:, table.roles != "step"]
    if X.shape[1] > N_COVARIATES:
        sample = X[table.sample]
        sample = sample if table.is_wide else sample - sample.mean(axis=0)
        X = X @ randomized_svd(sample, N_COVARIATES, n_iter=2, random_state=0)[2].T
    centred = X - X[table.counted].mean(axis=0)
    return centred / (np.sqrt(centred[table.counted].var(axis=0).sum()) or 1)


def warn_of_leaks(table: EncodedTable, codes: np.ndarray) -> None:
    """Name each column whose few values give away the labels, `codes` of shape (n_rows,)."""
    if table.is_wide:
        return
    X, readable = table.X[table.sample], table.readable
    codes, k = codes[table.sample], codes.max() + 1
    blind_errors = len(codes) - np.bincount(codes).max()
    for source in dict.fromkeys(table.sources[readable]):
        own = readable[table.sources[readable] == source]
        # A random projection gives each of the column's values a number of its own.
        mixed = X[:, own] @ np.random.default_rng(0).random(len(own))
        values, levels = np.unique(mixed, return_inverse=True)
        if len(values) > min(2 * k, len(codes) // 5):
            continue
        counts = np.bincount(levels * k + codes, minlength=len(values) * k).reshape(-1, k)
        if len(codes) - counts.max(axis=1).sum() < LEAK_ERRORS * blind_errors:
            warn(
                ColumnWarning(
                    f"Column {str(source)!r} repeats the label, so the audit will find nothing "
                    "wrong, and a model will learn nothing else. Drop it from X."
                )
            )
