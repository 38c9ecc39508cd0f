"""Encode a table by its fitted columns, as a dense or a sparse matrix."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from .._utils.tables import NUMBER_KINDS, get_column, name_at, take
from .cells import MISSING_SPELLINGS, read_text
from .columns import check_size, read_matrix, select
from .fitted import CategoryColumn, Column, ScalarColumn, Wide
from .kinds import PLAIN_NUMBER, read_values, warn_if_unread
from .levels import find_levels, warn_if_unknown
from .numbers import encode_number
from .outputs import count_outputs
from .vectors import mark_missing_vectors, read_vectors
from .wide import score_matrix
from .words import encode_words, refuse_long_cells

# Sparse output is built in batches of at most about this many values and rows, to bound memory.
SPARSE_BATCH_VALUES, SPARSE_BATCH_ROWS = 2**22, 50_000

Names = list[str] | None  # of a frame's columns


class Entries(NamedTuple):
    """A block's nonzero cells. A SciPy array in its place would slow the encoding of one row."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def encode_table(
    table: Any, names: Names, columns: list[Column], wide: Wide | None, *, is_sparse: bool
) -> Any:
    """Return float32 of shape (n_rows, n_outputs). With nothing to encode, one column of zeros."""
    if sparse.issparse(table) and wide and not columns:
        return score_matrix(select(table, wide["positions"]), wide, keep_zeros=True)
    n_rows = table.shape[0]
    n_stored = check_size(n_rows, columns, wide, is_sparse)
    width = max(1, sum(map(count_outputs, columns)) + (len(wide["positions"]) if wide else 0))
    if not is_sparse:
        out = np.zeros((n_rows, width), np.float32)
        for start, block in _blocks(table, names, columns, wide):
            if isinstance(block, Entries):
                out[block.rows, start + block.columns] = block.values
            else:
                out[:, start : start + block.shape[1]] = block
        return out
    size = min(SPARSE_BATCH_ROWS, SPARSE_BATCH_VALUES // (n_stored + 1) + 1)
    if n_rows <= size:
        return _as_sparse(_blocks(table, names, columns, wide), (n_rows, width))
    batches = (take(table, slice(start, start + size)) for start in range(0, n_rows, size))
    parts = [encode_table(batch, names, columns, wide, is_sparse=True) for batch in batches]
    return sparse.vstack(parts, "csr")


def _as_sparse(blocks: Iterator[tuple[int, Any]], shape: tuple[int, int]) -> Any:
    found = [Entries._make(np.empty((3, 0), np.int32))]
    for start, block in blocks:
        if not isinstance(block, Entries):
            block = Entries._make((*block.nonzero(), block[block != 0]))
        found.append(Entries(block.rows, start + block.columns, block.values))
    rows, outputs, values = zip(*found, strict=True)
    places = np.concatenate(rows, dtype=np.int32), np.concatenate(outputs, dtype=np.int32)
    return sparse.csr_array((np.concatenate(values, dtype=np.float32), places), shape)


def _blocks(
    table: Any, names: Names, columns: list[Column], wide: Wide | None
) -> Iterator[tuple[int, Any]]:
    """Yield each block of the output, an array or `Entries`, with its first column."""
    table = table.tocsc() if sparse.issparse(table) else table
    start = 0
    if wide:
        yield start, _encode_wide(table, names, wide)
        start += len(wide["positions"])
    # Listing a frame's columns is three times as fast as indexing each of them.
    listed = [cells for _, cells in table.items()] if hasattr(table, "iloc") and not wide else []
    for (position, _), group in groupby(columns, itemgetter("position", "kind")):
        parts = list(group)  # only a date has several
        fitted = parts[0]
        cells = listed[position] if listed else get_column(table, position)
        if fitted["kind"] == "category":
            yield from _text_blocks(cells, fitted, start)
        elif fitted["kind"] == "vector":
            matrix = read_vectors(cells, fitted)
            yield start, score_matrix(matrix, fitted, keep_zeros=False)
            if fitted["has_gaps"]:
                yield start + matrix.shape[1], mark_missing_vectors(matrix)[:, None]
        else:
            values = read_values(cells, fitted)
            warn_if_unread(cells, values, fitted)
            scores = [encode_number(values, part) for part in cast("list[ScalarColumn]", parts)]
            yield start, scores[0] if len(scores) == 1 else np.hstack(scores)
        start += sum(map(count_outputs, parts))


def _encode_wide(table: Any, names: Names, wide: Wide) -> np.ndarray:
    reading = PLAIN_NUMBER | {"format": None} if wide.get("is_literal") else PLAIN_NUMBER
    matrix = read_matrix(table, wide["positions"], reading)
    dtypes = list(getattr(table, "dtypes", []))
    for place, j in enumerate(wide["positions"].tolist() if dtypes else []):
        if dtypes[j].kind not in NUMBER_KINDS:
            named = reading | {"name": name_at(names, j)}
            warn_if_unread(get_column(table, j), matrix[:, place], named)
    scores = score_matrix(matrix, wide, keep_zeros=True)
    return scores.toarray() if sparse.issparse(scores) else scores


def _text_blocks(column: Any, fitted: CategoryColumn, start: int) -> Iterator[tuple[int, Any]]:
    """Yield the blocks of a column of text: its levels, and then its words."""
    text = read_text(column, is_literal=fitted["is_literal"])
    cells, codes = text.without({each for each in MISSING_SPELLINGS if each not in fitted["codes"]})
    if not fitted["is_literal"]:
        refuse_long_cells(fitted["name"], cells)
    known = find_levels(cells, fitted)
    if (known[cells != ""] < 0).all():
        warn_if_unknown(cells[cells != ""], fitted)
    levels = known[codes]
    rows = np.flatnonzero(levels >= 0)
    yield start, Entries(rows, levels[rows], np.ones(len(rows), np.float32))
    start += len(fitted["levels"])
    for vocabulary in fitted["vocabularies"]:
        block = encode_words(cells, vocabulary)[codes]
        if sparse.issparse(block):
            rows = np.repeat(np.arange(len(codes), dtype=np.int32), np.diff(block.indptr))
            yield start, Entries(rows, block.indices, block.data)
        else:
            yield start, block
        start += block.shape[1]
