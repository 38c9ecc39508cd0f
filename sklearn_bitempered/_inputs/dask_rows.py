"""Training rows that live in the chunks of a Dask collection."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy.sparse import issparse

from .._utils.threads import thread_map
from .features import check_features
from .labels import check_classes, check_labels, encode_labels
from .rows import BlockFunction, Rows, Terms, add_up
from .weights import check_class_weight, check_sample_weight, check_some_weight

# Partial sums are combined this many at a time on the workers, so that one reaches the client.
FAN_IN = 8


def as_array(values: Any, ndim: int) -> Any:
    """Return a Dask array that is chunked by rows alone."""
    if hasattr(values, "to_dask_array"):
        values = (
            _numeric_frame(values).values
            if values.ndim == 2 == ndim
            else values.map_partitions(np.asarray, meta=np.empty(0, object))
        )
    elif not isinstance(values, da.Array):
        values = da.from_array(values if issparse(values) else np.asarray(values), chunks=-1)
    if values.ndim != ndim:
        raise ValueError(
            f"Expected {'a matrix X' if ndim == 2 else 'a vector'}; got shape {values.shape}."
        )
    return values.rechunk({1: -1}) if ndim == 2 and values.numblocks[1] > 1 else values


def _numeric_frame(frame: Any) -> Any:
    return frame.astype(np.float32 if (frame.dtypes == np.float32).all() else np.float64)


def aligned_chunks(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Return delayed chunks of the three that hold the same rows."""
    arrays = [X, *(as_array(v, 1) for v in (y, sample_weight) if v is not None)]
    is_known = [not np.isnan(array.shape[0]) for array in arrays]
    if any(is_known) or len({array.numblocks[0] for array in arrays}) > 1:
        arrays = [
            a if known else a.copy().compute_chunk_sizes()
            for a, known in zip(arrays, is_known, strict=True)
        ]
        if len({array.shape[0] for array in arrays}) > 1:
            raise ValueError(
                f"X, y and any weights need as many rows; got {[a.shape[0] for a in arrays]}."
            )
        arrays[1:] = [array.rechunk((arrays[0].chunks[0],)) for array in arrays[1:]]
    parts = [list(array.to_delayed().ravel()) for array in arrays]
    if sample_weight is None:
        parts.append([None] * len(parts[0]))
    return list(zip(*parts, strict=True))


class DaskRows:
    """A RowSource. Dask recomputes a lost chunk from its graph, so a fit outlives a worker."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> None:
        if y is None:
            check_labels(y)
        checked = dask.persist(
            *(dask.delayed(_check)(*c) for c in aligned_chunks(X, y, sample_weight))
        )
        summaries = dask.compute(*map(dask.delayed(_summarise), checked))
        kept = [i for i, summary in enumerate(summaries) if summary[0]]
        check_some_weight(len(kept))
        counts, is_sparse, labels, totals = zip(*(summaries[i] for i in kept), strict=True)
        classes, positions = np.unique(check_labels(np.concatenate(labels)), return_inverse=True)
        self.classes = check_classes(classes)
        class_totals = np.bincount(positions, np.concatenate(totals))
        factors = check_class_weight(class_weight, classes, class_totals)
        self.n_rows, self.n_features, self.is_sparse = sum(counts), X.shape[1], any(is_sparse)
        self.n_classes, self.dtype = len(classes), X.dtype
        self.total_weight = float(factors @ class_totals)
        check_some_weight(self.total_weight)
        self._chunks = dask.persist(
            *(dask.delayed(_encode)(checked[i], classes, factors) for i in kept)
        )

    def parallel(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def total(self, function: BlockFunction, row_cost: int = 0, result_size: int = 0) -> Terms:
        shared = dask.delayed(function, traverse=False)  # one copy of the parameters for all chunks
        sums = [
            dask.delayed(_total)(chunk, shared, row_cost, result_size) for chunk in self._chunks
        ]
        while len(sums) > 1:
            sums = [dask.delayed(_add)(*sums[i : i + FAN_IN]) for i in range(0, len(sums), FAN_IN)]
        return deepcopy(sums[0].compute())


def _check(X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    if X.shape[0] != len(y):
        raise ValueError(
            f"A chunk has {X.shape[0]} rows of X but {len(y)} labels. Chunk the two alike, or call "
            "compute_chunk_sizes() on both."
        )
    weights = check_sample_weight(sample_weight, len(y))
    if not len(y):
        return X, y, weights
    return check_features(None, X), check_labels(y), weights


def _summarise(
    chunk: tuple[Any, np.ndarray, np.ndarray],
) -> tuple[int, bool, np.ndarray, np.ndarray]:
    X, y, weights = chunk
    labels, positions = np.unique(y[weights > 0], return_inverse=True)
    return len(positions), issparse(X), labels, np.bincount(positions, weights[weights > 0])


def _encode(
    chunk: tuple[Any, np.ndarray, np.ndarray], classes: np.ndarray, factors: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray, int]:
    X, y, weights = chunk
    if not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    labels = encode_labels(y, classes)
    return X, labels, weights * factors[labels], len(classes)


def _total(
    chunk: tuple[Any, np.ndarray, np.ndarray, int], function: BlockFunction, *costs: int
) -> Terms:
    with thread_map():  # Dask runs a task on each core already, so BLAS gets one thread
        return Rows(*chunk).total(function, *costs)


def _add(*sums: Terms) -> Terms:
    return add_up([deepcopy(sums[0]), *sums[1:]])  # a task must leave its input whole for a retry
