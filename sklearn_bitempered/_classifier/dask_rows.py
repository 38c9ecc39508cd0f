"""Training rows that live in the chunks of a Dask collection."""

import math
import re
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from functools import partial
from operator import call
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from scipy.sparse import issparse, vstack

from .._utils.data.rows import (
    Block,
    BlockEdit,
    BlockFunction,
    Rows,
    Terms,
    add_up,
    apply_edits,
    classes_to_fit,
    positions_among,
    sum_of_weights,
)
from .._utils.threads import thread_map
from .._utils.validation.features import check_features
from .._utils.validation.labels import check_classes, check_labels, encode_labels
from .._utils.validation.weights import check_class_weight, check_sample_weight, check_some_weight

# Partial sums are combined this many at a time on the workers, so that one reaches the client.
FAN_IN = 8
UNORDERED_SHUFFLE = re.compile("diskshuffle|shuffle-barrier")

Labelled = tuple[Any, np.ndarray, np.ndarray]  # a chunk's X, labels and weights
Chunk = tuple[Any, np.ndarray, np.ndarray, int]  # the arguments of `Rows`


def as_array(values: Any, ndim: int) -> Any:
    """Return a Dask array that is chunked by rows alone."""
    if hasattr(values, "to_dask_array"):
        values = _frame_as_array(values, ndim)
    elif not isinstance(values, da.Array):
        is_labels = isinstance(values, list | tuple) and ndim == 1
        values = np.array(values, dtype=object) if is_labels else values
        values = da.from_array(values if issparse(values) else np.asarray(values), chunks=-1)
    if values.ndim != ndim:
        wanted = "a matrix X" if ndim == 2 else "a vector"
        for_tags = " Tags need BiTemperedClassifier in memory, which GridSearchCV can tune."
        raise ValueError(f"Expected {wanted}; got shape {values.shape}." + for_tags * (ndim == 1))
    return values.rechunk({1: -1}) if ndim == 2 and values.numblocks[1] > 1 else values


def _frame_as_array(frame: Any, ndim: int) -> Any:
    """Return a Dask array. Optimising the graph would shuffle X and y of one frame separately."""
    dtype = None
    if frame.ndim == 2 == ndim:
        dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
        frame = frame.astype(dtype)
    shape = np.nan, *([len(frame.columns)] if frame.ndim == 2 else [])
    parts = map(dask.delayed(np.asarray), frame.to_delayed(optimize_graph=False))
    return da.concatenate([da.from_delayed(part, shape, dtype or object) for part in parts])


def aligned_chunks(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Return delayed chunks of the three that hold the same rows."""
    arrays = [X, *(as_array(v, 1) for v in (y, sample_weight) if v is not None)]
    _refuse_separate_shuffles(arrays)
    is_known = [not np.isnan(array.shape[0]) for array in arrays]
    is_alike = len({array.numblocks[0] for array in arrays}) == 1
    if any(is_known) or not is_alike:
        arrays = [
            a if known else a.copy().compute_chunk_sizes()
            for a, known in zip(arrays, is_known, strict=True)
        ]
        if len({array.shape[0] for array in arrays}) > 1:
            raise ValueError(
                f"X, y and any weights need as many rows; got {[a.shape[0] for a in arrays]}."
            )
        arrays[1:] = [array.rechunk((arrays[0].chunks[0],)) for array in arrays[1:]]
    parts = [list(array.to_delayed(optimize_graph=False).ravel()) for array in arrays]
    if sample_weight is None:
        parts.append([None] * len(parts[0]))
    return list(zip(*parts, strict=True))


def _refuse_separate_shuffles(arrays: list[Any]) -> None:
    """Refuse arrays from separate unordered shuffles, which leave rows in their arrival order."""
    shuffles = {
        frozenset(name for name in map(_task_name, array.dask) if UNORDERED_SHUFFLE.match(name))
        for array in arrays
    } - {frozenset()}
    if len(shuffles) > 1 and not frozenset.intersection(*shuffles):
        raise ValueError(
            "X, y and any weights each come from a shuffle of their own, so their rows would not "
            "match. Pass columns of one Dask dataframe, or persist() it before making arrays of it."
        )


def _task_name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


class DaskRows:
    """A RowSource. Dask recomputes a lost chunk from its graph, so a fit outlives a worker.

    `classes` has every label, but the blocks number only those of `classes_to_fit(has_weight)`.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> None:
        if y is None:
            check_labels(y)
        checked = dask.persist(
            *(dask.delayed(_check)(*c) for c in aligned_chunks(X, y, sample_weight))
        )
        summaries = dask.compute(*map(dask.delayed(_summarise), checked))
        kept = [i for i, summary in enumerate(summaries) if summary[0]]
        check_some_weight(len(kept))
        filled = (summary for summary in summaries if len(summary[2]))
        counts, is_sparse, labels, totals = zip(*filled, strict=True)
        # As objects, or NumPy would make strings of one chunk's numbers.
        is_mixed = len({part.dtype.kind for part in labels}) > 1
        joined = np.concatenate([part.astype(object) if is_mixed else part for part in labels])
        classes, positions = np.unique(check_labels(joined), return_inverse=True)
        class_totals = np.bincount(positions, np.concatenate(totals))
        self.classes = check_classes(classes, sum(counts), class_totals > 0)
        factors = check_class_weight(class_weight, classes, class_totals)
        self.has_weight = factors * class_totals > 0
        is_fitted = classes_to_fit(self.has_weight)
        self.n_rows = sum(counts)
        self.n_features = X.shape[1]
        self.is_sparse = any(is_sparse)
        self.n_classes = int(is_fitted.sum())
        self.n_tags = 0
        self.has_soft_labels = False
        self.row_width = self.n_features
        self.dtype = X.dtype
        self.total_weight = float(factors @ class_totals)
        check_some_weight(self.total_weight)
        self._edits: tuple[BlockEdit, ...] = ()
        self._chunks = dask.persist(
            *(dask.delayed(_encode)(checked[i], classes, factors, is_fitted) for i in kept)
        )

    def parallel(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def total(
        self,
        function: BlockFunction,
        row_cost: int = 0,
        result_size: int = 0,
        copies_rows: bool = True,
    ) -> Terms:
        # One copy of the parameters serves all chunks.
        task = partial(_total, self._edits, function, (row_cost, result_size, copies_rows))
        shared = dask.delayed(task, traverse=False)
        sums = [dask.delayed(call)(shared, chunk) for chunk in self._chunks]
        while len(sums) > 1:
            sums = [dask.delayed(_add)(*sums[i : i + FAN_IN]) for i in range(0, len(sums), FAN_IN)]
        return deepcopy(sums[0].compute())

    def sample(self, n_rows: int) -> Block:
        draw = dask.delayed(partial(_sample, self._edits, n_rows / self.n_rows), traverse=False)
        X, labels, weights = zip(*dask.compute(*map(draw, self._chunks)), strict=True)
        stacked = vstack(X, "csr") if self.is_sparse else np.vstack(X)
        return Block(stacked, np.concatenate(labels), np.concatenate(weights))

    def edited(self, edit: BlockEdit) -> Self:
        view = copy(self)
        vars(view).update(_edits=(*self._edits, edit))
        view.total_weight = view.total(sum_of_weights)[0]
        return view


def _sample(edits: tuple[BlockEdit, ...], share: float, chunk: Chunk) -> Block:
    rows = Rows(*chunk)
    return apply_edits(rows.sample(math.ceil(share * rows.n_rows)), edits)


def _check(X: Any, y: Any, sample_weight: Any) -> Labelled:
    if X.shape[0] != len(y):
        raise ValueError(
            f"A chunk has {X.shape[0]} rows of X but {len(y)} labels. Chunk the two alike, or call "
            "compute_chunk_sizes() on both."
        )
    weights = check_sample_weight(sample_weight, len(y))
    if not len(y):
        return X, y, weights
    return check_features(None, X), check_labels(y), weights


def _summarise(chunk: Labelled) -> tuple[int, bool, np.ndarray, np.ndarray]:
    X, y, weights = chunk
    labels, positions = np.unique(y, return_inverse=True)
    return int(np.count_nonzero(weights)), issparse(X), labels, np.bincount(positions, weights)


def _encode(
    chunk: Labelled, classes: np.ndarray, factors: np.ndarray, is_fitted: np.ndarray
) -> Chunk:
    X, y, weights = chunk
    if not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    labels = encode_labels(y, classes)
    return X, positions_among(is_fitted)[labels], weights * factors[labels], int(is_fitted.sum())


def _total(
    edits: tuple[BlockEdit, ...], function: BlockFunction, costs: Any, chunk: Chunk
) -> Terms:
    with thread_map():  # Dask runs a task on each core already, so BLAS gets one thread
        return Rows(*chunk).total(lambda block: function(apply_edits(block, edits)), *costs)


def _add(*sums: Terms) -> Terms:
    return add_up([deepcopy(sums[0]), *sums[1:]])  # a task must leave its input whole for a retry
