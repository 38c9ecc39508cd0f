"""Encode an audit's table once, for its base models and for the checks on its columns."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import _safe_indexing
from sklearn.utils.extmath import randomized_svd

from ..._encoder import Outputs, TableEncoder, describe_outputs, fit_encoder
from ..._utils.data.blocks import LARGE_SAMPLE, sample_rows
from ..._utils.data.dataset import Dataset
from ..._utils.tables import as_table
from ..._utils.warning_classes import without_advice
from .cross_fit import is_pairwise

# An audit keeps this many numbers about each row, from which rechecks learn where the errors lie.
N_COVARIATES = 32
# With this share of its cells filled, a matrix is faster and hardly larger as a dense one.
DENSE_SHARE = 0.1


class EncodedTable(NamedTuple):
    encoder: TableEncoder
    X: Any  # CSR, of shape (n_rows, n_outputs)
    outputs: Outputs
    counts: np.ndarray  # (n_outputs,): the number of counted rows in which it is not 0
    counted: np.ndarray  # the positions of the rows whose weight is above 0
    is_used: np.ndarray  # (n_outputs,): whether the default models read it

    @property
    def is_wide(self) -> bool:
        return self.encoder.wide_ is not None

    @property
    def sample(self) -> np.ndarray:
        return self.counted[sample_rows(len(self.counted), LARGE_SAMPLE)]

    def counting(self, weights: np.ndarray) -> EncodedTable:
        """Count only the rows whose weight is above 0, which are among those counted so far."""
        if np.count_nonzero(weights) == len(self.counted):
            return self
        return self._replace(counts=_count_filled(self.X, weights), counted=np.flatnonzero(weights))

    def by_source(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Group the sorted positions of some outputs by their input column."""
        groups = groupby(outputs.tolist(), lambda output: str(self.outputs.source[output]))
        return {source: np.array(list(positions)) for source, positions in groups}


def encode(data: Dataset, *, may_refuse: bool = True) -> EncodedTable:
    """Fit a sparse TableEncoder to the counted rows, and encode all rows with it."""
    if is_one_text_a_row(data.X):
        raise ValueError(
            "The default estimator needs a table, but X has one text a row. Pass it as the column "
            "of a DataFrame, or pass as estimator a Pipeline that encodes it."
        )
    encoder = TableEncoder(sparse_output=True).set_output(transform="default")
    X = data.X if data.weights.all() else _safe_indexing(data.X, data.counted)
    fit_encoder(encoder, X, keep_empty=False, may_refuse=may_refuse)
    return encode_with(encoder, data)


def encode_with(encoder: TableEncoder, data: Dataset) -> EncodedTable:
    X = csr_array(encoder.transform(data.X))
    counts = _count_filled(X, data.weights)
    is_used = np.ones(len(counts), bool)
    return EncodedTable(encoder, X, describe_outputs(encoder), counts, data.counted, is_used)


def _count_filled(X: Any, weights: np.ndarray) -> np.ndarray:
    return (weights > 0).astype(np.int32) @ csr_array((X.data != 0, X.indices, X.indptr), X.shape)


def encode_for(estimator: Any, data: Dataset) -> EncodedTable | None:
    """Encode X if it is a table. The default models need one, but an `estimator` may not."""
    if estimator is None:
        return encode(data)
    if is_pairwise(estimator) or not _is_table(data.X):
        return None
    with without_advice():  # the estimator reads the columns in its own way
        return encode(data, may_refuse=False)


def _is_table(X: Any) -> bool:
    try:
        as_table(_safe_indexing(X, [0]))
    except (TypeError, ValueError):  # such as a list of texts, or images
        return False
    return hasattr(X, "shape") or len(set(map(len, X))) == 1 or isinstance(X[0], Mapping)


def is_mostly_zeros(X: Any) -> bool:
    return issparse(X) and X.nnz < DENSE_SHARE * X.shape[0] * X.shape[1]


def dense_if_faster(X: Any) -> Any:
    return X.toarray() if issparse(X) and not is_mostly_zeros(X) else X


def is_one_text_a_row(X: Any) -> bool:
    is_table = issparse(X) or hasattr(X, "columns")
    return not is_table and isinstance(next(iter(np.asarray(X[:1], object))), str)


def summarise_rows(table: EncodedTable | None, n_rows: int) -> np.ndarray:
    """Return the columns, or their main directions: (n_rows, n_covariates), of total variance 1."""
    if not table:
        return np.empty((n_rows, 0))
    is_kept = table.outputs.role != "step"
    X = table.X if is_kept.all() else table.X[:, is_kept]
    if X.shape[1] > N_COVARIATES:  # the first direction may be the mean, as X is not centred
        X = X @ randomized_svd(X[table.sample], N_COVARIATES, n_iter=2, random_state=0)[2].T
    X = X.toarray() if issparse(X) else X
    centred = X - X[table.counted].mean(axis=0)
    return centred / (np.sqrt(centred[table.counted].var(axis=0).sum()) or 1)
