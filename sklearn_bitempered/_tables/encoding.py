"""Encode a table by its fitted columns, as a dense or a sparse matrix."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .columns import Columns, Wide, check_size
from .components import encode_components
from .frames import NUMBER_KINDS, Names, get_column, name_at, take
from .lost_values import warn_if_unknown, warn_if_unread
from .numbers import calendar_part, encode_number
from .outputs import count_outputs
from .prose import encode_prose
from .reading import GAPS, read_text, read_values
from .wide import scale_dense, scale_sparse
from .words import find_levels

# Sparse output is built in parts of about so many values and rows, which bounds the temporaries.
PART_VALUES, PART_ROWS = 2**22, 50_000


class Entries(NamedTuple):
    """The cells of a block that are not zero. Building SciPy's arrays would slow a single row."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def encode_table(table: Any, names: Names, columns: Columns, wide: Wide, *, is_sparse: bool) -> Any:
    """Return float32 of shape (n_rows, n_outputs). With nothing to encode, one column of zeros."""
    if sparse.issparse(table) and wide and not columns:
        return scale_sparse(table, wide)
    n_rows, n_stored = table.shape[0], check_size(table.shape[0], columns, wide, is_sparse)
    width = max(1, sum(map(count_outputs, columns)) + (len(wide["positions"]) if wide else 0))
    if not is_sparse:
        out = np.zeros((n_rows, width), np.float32)
        for start, block in _blocks(table, names, columns, wide):
            if isinstance(block, Entries):
                out[block.rows, start + block.columns] = block.values
            else:
                out[:, start : start + block.shape[1]] = block
        return out
    size = min(PART_ROWS, PART_VALUES // (n_stored + 1) + 1)
    if n_rows <= size:
        return _encode_sparse(table, names, columns, wide, width)
    parts = (take(table, slice(start, start + size)) for start in range(0, n_rows, size))
    return sparse.vstack(
        [_encode_sparse(part, names, columns, wide, width) for part in parts], "csr"
    )


def _encode_sparse(table: Any, names: Names, columns: Columns, wide: Wide, width: int) -> Any:
    found = [Entries._make(np.empty((3, 0), np.int32))]
    for start, block in _blocks(table, names, columns, wide):
        if not isinstance(block, Entries):
            block = Entries._make((*block.nonzero(), block[block != 0]))
        found.append(Entries(block.rows, start + block.columns, block.values))
    rows, outputs, values = zip(*found, strict=True)
    places = np.concatenate(rows, dtype=np.int32), np.concatenate(outputs, dtype=np.int32)
    data = np.concatenate(values, dtype=np.float32)
    return sparse.csr_array((data, places), (table.shape[0], width))


def _blocks(table: Any, names: Names, columns: Columns, wide: Wide) -> Iterator[tuple[int, Any]]:
    """Yield each block of the output, an array or `Entries`, with its first column."""
    table, start = table.tocsc() if sparse.issparse(table) else table, 0
    if wide:
        yield start, scale_dense(table, wide)
        _warn_of_unread_wide(table, names, wide["positions"])
        start += len(wide["positions"])
    # A frame yields all its columns in a third of the time that indexing each would take.
    listed = [cells for _, cells in table.items()] if hasattr(table, "iloc") and not wide else []
    for position, group in groupby(columns, lambda column: column["position"]):
        parts = list(group)  # a date has several
        cells = listed[position] if listed else get_column(table, position)
        if parts[0]["kind"] == "category":
            yield from _text_blocks(name_at(names, position), cells, parts[0], start)
            start += count_outputs(parts[0])
            continue
        values = read_values(cells, parts[0]["kind"], parts[0]["format"])
        warn_if_unread(name_at(names, position), cells, values, parts[0]["kind"])
        for part in parts:
            yield start, encode_number(calendar_part(values, part["part"]), part)
            start += count_outputs(part)


def _warn_of_unread_wide(table: Any, names: Names, positions: np.ndarray) -> None:
    dtypes = list(getattr(table, "dtypes", []))
    for position in (j for j in positions if dtypes and dtypes[j].kind not in NUMBER_KINDS):
        cells = get_column(table, position)
        warn_if_unread(name_at(names, position), cells, read_values(cells), "number")


def _text_blocks(
    name: str, column: Any, fitted: dict[str, Any], start: int
) -> Iterator[tuple[int, Any]]:
    """Yield the blocks of a column of text: its levels, and then those of its prose."""
    # An encoder stored by 0.2.0 may have a level such as "None", which skrub did not call missing.
    cells, codes = read_text(column, {gap for gap in GAPS if gap not in fitted["codes"]})
    known = find_levels(cells, fitted)
    if (known[cells != ""] < 0).all():
        warn_if_unknown(name, cells, fitted)
    levels = known[codes]
    rows = np.flatnonzero(levels >= 0)
    yield start, Entries(rows, levels[rows], np.ones(len(rows), np.float32))
    start += len(fitted["levels"])
    if fitted["prose"] is not None:
        yield start, encode_components(cells, fitted["prose"])[codes]
    for vocabulary in fitted["vocabularies"]:
        tfidf = encode_prose(cells, vocabulary)[codes].tocoo()
        yield start, Entries(tfidf.row, tfidf.col, tfidf.data)
        start += len(vocabulary["idf"])
