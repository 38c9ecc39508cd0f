"""Training rows, seen as blocks over which anything can be summed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import issparse

from ..threads import thread_map
from .blocks import blocks, row_width, sample_rows, take_rows

# Rows that are only read need no temporary array, so this many of their bytes count as one value of
# a block. Smaller blocks would spend as long between calls as in a product.
IN_PLACE_BYTES = 16


class Block(NamedTuple):
    X: Any
    # (n_rows,) positions in the classes, (n_rows, n_classes) distributions, or a mask of shape
    # (n_rows, n_tags), in which each tag is a label of two classes
    labels: np.ndarray
    weights: np.ndarray


Terms = tuple[Any, ...]
BlockFunction = Callable[[Block], Terms]
BlockEdit = Callable[[Block], Block]


class RowSource(Protocol):
    """All that L-BFGS needs of its data, which may be in memory or on a cluster."""

    n_rows: int
    n_features: int
    n_classes: int
    n_tags: int  # 0 unless the labels are tags
    dtype: np.dtype
    total_weight: float
    is_sparse: bool
    row_width: int  # about how many values a row holds
    has_soft_labels: bool

    def parallel(self) -> AbstractContextManager[Any]:
        """Return a context within which `total` may use many cores."""

    def total(
        self,
        function: BlockFunction,
        row_cost: int = 0,
        result_size: int = 0,
        copies_rows: bool = True,
    ) -> Terms:
        """Sum the terms that `function` returns for each block.

        `row_cost` is the number of values that it computes for a row, and `result_size` the number
        that it returns. The first makes blocks smaller, and the second larger. They are also larger
        if `function` never `copies_rows` that are floats.
        """

    def sample(self, n_rows: int) -> Block:
        """Return about this many rows, spread evenly over all."""

    def edited(self, edit: BlockEdit) -> Self:
        """Return a view in which each block has passed through `edit`."""


def add_up(results: Iterable[Terms]) -> Terms:
    """Sum tuples term by term, into the first."""
    iterator = iter(results)
    totals = list(next(iterator))
    for terms in iterator:
        for position, term in enumerate(terms):
            totals[position] += term
    return tuple(totals)


def apply_edits(block: Block, edits: Iterable[BlockEdit]) -> Block:
    for edit in edits:
        block = edit(block)
    return block


def sum_of_weights(block: Block) -> Terms:
    return (float(block.weights.sum()),)


def weight_of_a_row(total_weight: float, n_rows: int) -> float:
    """Return the weight that counts as one row: 1, or the mean weight if that is below 1."""
    return min(1.0, total_weight / n_rows)


def class_totals(rows: RowSource) -> np.ndarray:
    """Return each class's weight, of shape (n_classes,), or each tag's."""
    return rows.total(partial(_class_weights, rows.n_classes), copies_rows=False)[0]


def _class_weights(n_classes: int, block: Block) -> Terms:
    return (sum_by_class(block.labels, block.weights, n_classes),)


def sum_by_class(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the weight of each class, (n_classes,), or tag, (n_tags,). See `Block` for labels."""
    return np.bincount(labels, weights, n_classes) if labels.ndim == 1 else weights @ labels


def classes_to_fit(has_weight: np.ndarray) -> np.ndarray:
    """Return a mask of the classes that have a weight. If only one has, add a second one."""
    is_fitted = has_weight.copy()
    is_fitted[np.argmin(has_weight)] |= has_weight.sum() < 2
    return is_fitted


def positions_among(is_kept: np.ndarray) -> np.ndarray:
    """Return each class's position among the kept ones. The others get any valid position."""
    return (np.cumsum(is_kept) - 1).clip(0)


def hard_labels(labels: np.ndarray) -> np.ndarray:
    """Replace distributions by their likeliest classes, and return other `labels` as they are."""
    return labels.argmax(axis=1) if labels.dtype.kind == "f" else labels


def is_labelled_with(labels: np.ndarray, classes: tuple[int, ...]) -> Any:
    """Return a mask of shape (n_rows,): whether the row has one of these classes or tags."""
    labels = hard_labels(labels)
    return np.isin(labels, classes) if labels.ndim == 1 else labels[:, list(classes)].any(axis=1)


class Rows:
    """The rows `subset` (None for all) of data in memory or in a memory map."""

    def __init__(
        self,
        X: Any,
        labels: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        subset: np.ndarray | None = None,
    ) -> None:
        self.X, self.subset, self.n_classes, self.dtype = X, subset, n_classes, X.dtype
        self.labels = labels if subset is None else labels[subset]
        self.weights = weights if subset is None else weights[subset]
        self.n_rows = len(self.labels)
        self.n_features = X.shape[1]
        self.n_tags = labels.shape[1] if labels.dtype == bool else 0
        self.has_soft_labels = labels.dtype.kind == "f"
        self.total_weight = float(self.weights.sum())
        self.is_sparse = issparse(X)
        self._is_contiguous = not self.is_sparse and X.flags.c_contiguous and X.flags.aligned
        self.row_width = row_width(X)
        is_float = X.dtype in (np.float32, np.float64)
        self._is_read_in_place = self._is_contiguous and is_float and subset is None
        self._map: Callable[..., Iterator[Any]] = map
        self._sparse_blocks: dict[int, list[Block]] = {}
        self._edits: tuple[BlockEdit, ...] = ()

    def take(self, rows: slice | np.ndarray) -> Block:
        index = rows if self.subset is None else self.subset[rows]
        # `take` is the faster gather, but would first copy an array in any other order.
        is_plain = self._is_contiguous and not isinstance(index, slice)
        X = self.X.take(index, axis=0) if is_plain else take_rows(self.X, index)
        return apply_edits(Block(X, self.labels[rows], self.weights[rows]), self._edits)

    def sample(self, n_rows: int) -> Block:
        if n_rows >= self.n_rows:
            return self.take(slice(None))
        return self.take(sample_rows(self.n_rows, n_rows))

    def edited(self, edit: BlockEdit) -> Self:
        view = copy(self)
        vars(view).update(_edits=(*self._edits, edit), _sparse_blocks={})
        view.total_weight = view.total(sum_of_weights)[0]
        return view

    @contextmanager
    def parallel(self) -> Iterator[None]:
        outer = self._map
        with thread_map() as self._map:
            try:
                yield
            finally:
                self._map = outer

    def total(
        self,
        function: BlockFunction,
        row_cost: int = 0,
        result_size: int = 0,
        copies_rows: bool = True,
    ) -> Terms:
        parts = self._parts(row_cost, result_size, copies_rows)
        if len(parts) == 1:
            return self._apply(function, parts[0])

        def sum_of(group: list[Any]) -> Terms:
            with np.errstate(all="ignore"):  # the sum may overflow too
                return add_up(self._apply(function, part) for part in group)

        # Grouping blocks cuts the thread pool's overhead. Short groups keep Ctrl-C responsive.
        size = min(16, -(-len(parts) // 8))
        return add_up(self._map(sum_of, [parts[i : i + size] for i in range(0, len(parts), size)]))

    def by_row(
        self, function: Callable[[Block], np.ndarray], row_cost: int = 0, copies_rows: bool = True
    ) -> np.ndarray:
        """Join what `function` returns for each block, which has a value or a row for each row."""
        parts = self._parts(row_cost, 0, copies_rows)
        return np.concatenate(list(self._map(partial(self._apply, function), parts)))

    def _parts(self, row_cost: int, result_size: int, copies_rows: bool) -> list[Any]:
        """Cut the rows into slices or, if they are sparse, into blocks."""
        width = self.row_width
        if not copies_rows and self._is_read_in_place and not self._edits:
            width = width * self.dtype.itemsize // IN_PLACE_BYTES
        parts = blocks(self.n_rows, max(1, width + row_cost), 4 * result_size)
        is_as_given = len(parts) == 1 and self.subset is None and not self._edits
        if is_as_given or not self.is_sparse:
            return parts
        # Slicing costs as much as a pass, so the last two partitions are kept.
        cut = self._sparse_blocks.pop(len(parts), None) or [self.take(part) for part in parts]
        self._sparse_blocks = dict([*self._sparse_blocks.items(), (len(parts), cut)][-2:])
        return cut

    def _apply(self, function: Callable[[Block], Any], part: Any) -> Any:
        with np.errstate(all="ignore"):  # callers test their results for overflow
            return function(part if isinstance(part, Block) else self.take(part))


def sample_if_large(rows: RowSource, size: int) -> Rows | None:
    """Return a sample of about `size` rows, or None unless that would save over half the work."""
    return Rows(*rows.sample(size), rows.n_classes) if rows.n_rows > 2 * size else None
