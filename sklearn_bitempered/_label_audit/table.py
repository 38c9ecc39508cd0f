"""What an audit learns from the columns themselves."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing
from sklearn.utils.extmath import randomized_svd

from .._data.dataset import Dataset
from .._data.rows import spread_evenly
from .._encoder import TableEncoder, describe_outputs, describe_rows
from .._noise.segments import find_careless_segment
from .._utils.warning_classes import ColumnWarning, warn

# An audit keeps this many numbers a row, from which rechecks learn where the errors lie.
N_COVARIATES = 32
# Enough rows to find those directions, or a careless segment.
SAMPLE_ROWS = 30_000
# Fewer rows cannot show a segment, and more columns or classes make the search slow and blind.
MIN_SEGMENT_ROWS, MAX_SEGMENT_COLUMNS, MAX_SEGMENT_CLASSES = 300, 400, 30
# So many groups may be copies, which would make chance look like a segment, so each counts once.
# Fewer are more likely branches or periods.
MANY_GROUPS = 50
# A column repeats the label if it leaves less than this share of a blind guess's errors.
LEAK_ERRORS = 0.02


class Careless(NamedTuple):
    rows: np.ndarray  # a mask
    description: str


class EncodedTable:
    def __init__(self, data: Dataset, groups: Any) -> None:
        raw, self.counted = data.X, data.counted
        self.encoder = TableEncoder().set_output(transform="default")
        self.encoder.fit(raw if data.weights.all() else _safe_indexing(raw, self.counted))
        self.X, self.is_wide = self.encoder.transform(raw), self.encoder.wide_ is not None
        self.sources, self.roles = describe_outputs(self.encoder)
        self.sample = self.counted[
            spread_evenly(min(SAMPLE_ROWS, len(self.counted)), len(self.counted))
        ]
        self.independent = self.sample
        if groups is not None:
            firsts = np.unique(np.ravel(groups)[self.sample], return_index=True)[1]
            self.independent = self.sample[firsts] if len(firsts) >= MANY_GROUPS else self.sample
        self.readable = np.flatnonzero(np.isin(self.roles, ["score", "category", "missing"]))

    def covariates(self) -> np.ndarray:
        """Return the columns, or their main directions, with a total variance of 1."""
        X = self.X if self.is_wide else self.X[:, self.roles != "step"]
        if X.shape[1] > N_COVARIATES:
            sample = (
                X[self.sample] if self.is_wide else X[self.sample] - X[self.sample].mean(axis=0)
            )
            X = X @ randomized_svd(sample, N_COVARIATES, n_iter=2, random_state=0)[2].T
        centred = X - X[self.counted].mean(axis=0)
        return centred / (np.sqrt(centred[self.counted].var(axis=0).sum()) or 1)

    def may_have_segment(self, n_classes: int) -> bool:
        is_narrow = len(self.readable) <= MAX_SEGMENT_COLUMNS and n_classes <= MAX_SEGMENT_CLASSES
        return is_narrow and len(self.independent) >= MIN_SEGMENT_ROWS

    def careless_segment(self, linear_proba: np.ndarray, codes: np.ndarray) -> Careless | None:
        columns, rows = self.X[:, self.readable], self.independent
        segment = find_careless_segment(columns[rows], linear_proba[rows], codes[rows])
        if segment is None:
            return None
        column, bounds = self.readable[segment.column], ((segment.low, True), (segment.high, False))
        phrases = [
            describe_rows(self.encoder, column, *bound) for bound in bounds if np.isfinite(bound[0])
        ]
        return Careless(segment.holds(columns), ", and ".join(phrases))

    def warn_of_leaks(self, codes: np.ndarray) -> None:
        if self.is_wide:
            return
        codes, k = codes[self.sample], codes.max() + 1
        blind_errors = len(codes) - np.bincount(codes).max()
        for source in dict.fromkeys(self.sources[self.readable]):
            own = self.readable[self.sources[self.readable] == source]
            # A random projection gives each of the column's values a number of its own.
            mixed = self.X[np.ix_(self.sample, own)] @ np.random.default_rng(0).random(len(own))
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


def encode_for_default(data: Dataset, groups: Any) -> EncodedTable:
    if _is_one_text_a_row(data.X):
        raise ValueError(
            "The default estimator needs a table, but X has one text a row. Pass it as the column "
            "of a DataFrame, or pass as estimator a Pipeline that encodes it."
        )
    return EncodedTable(data, groups)


def encode_if_table(data: Dataset, groups: Any) -> EncodedTable | None:
    """A user's estimator may take anything, so a table is a help here, and not a need."""
    try:
        with warnings.catch_warnings(action="ignore", category=ColumnWarning):
            return EncodedTable(data, groups)
    except (TypeError, ValueError):
        return None


def _is_one_text_a_row(X: Any) -> bool:
    return (
        not issparse(X)
        and not hasattr(X, "columns")
        and isinstance(next(iter(np.asarray(X[:1], object))), str)
    )
