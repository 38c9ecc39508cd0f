"""Fit a whole table, each column by its kind, within a limit on memory."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.data.blocks import SMALL_SAMPLE, sample_rows
from .._utils.tables import NUMBER_KINDS, get_column, name_at, take
from . import levels, numbers, words
from .cells import Text, sample_of
from .fitted import (
    CategoryColumn,
    Column,
    NumberReading,
    Reading,
    Source,
    Wide,
)
from .kinds import PLAIN_NOTATION, PLAIN_NUMBER, Found, find_kind, read_values
from .numbers import fit_number
from .outputs import count_outputs
from .vectors import mark_missing_vectors, read_vectors
from .wide import fit_dense, fit_sparse

# A table with more numeric columns, such as word counts or genes, is wide, and gets only scores.
MAX_NARROW_COLUMNS = 1000
# Half of a laptop's memory. It is fixed, so that a table is accepted on all machines or none.
MAX_OUTPUT_BYTES = 8 * 2**30


def fit_table(
    table: Any, names: list[str] | None, *, is_sparse: bool, keep_empty: bool, may_refuse: bool
) -> tuple[list[Column], Wide | None]:
    """Return the fitted columns that give output, and the scaling of a wide table's numbers."""
    n_rows, n_columns = table.shape
    if sparse.issparse(table) and n_columns > MAX_NARROW_COLUMNS:
        is_whole = keep_empty or not table.nnz
        positions = np.arange(n_columns) if is_whole else np.sort(pd.unique(table.tocsr().indices))
        scaling = fit_sparse(select(table, positions), keep_scaled=is_sparse)
        return [], {**scaling, "positions": positions}
    max_width = n_columns * (levels.MAX_LEVELS + words.N_TEXT_COMPONENTS)
    if n_rows > SMALL_SAMPLE and 4 * n_rows * max_width > MAX_OUTPUT_BYTES:
        # A sample shows the width of the output, so that a refusal comes at once.
        sample = take(table, rows=sample_rows(n_rows, SMALL_SAMPLE))
        check_size(n_rows, *_fit_columns(sample, names, is_sparse, may_refuse=False), is_sparse)
    fitted = _fit_columns(table, names, is_sparse, may_refuse=may_refuse)
    check_size(n_rows, *fitted, is_sparse)
    return fitted


def _fit_columns(
    table: Any, names: list[str] | None, is_sparse: bool, *, may_refuse: bool
) -> tuple[list[Column], Wide | None]:
    table = table.tocsc() if sparse.issparse(table) else table
    found = []
    dtypes = table.dtypes if hasattr(table, "iloc") else [table.dtype] * table.shape[1]
    for j, dtype in enumerate(dtypes):
        source = Source(name=name_at(names, j), position=j)
        if dtype.kind in NUMBER_KINDS:
            found.append(Found(PLAIN_NUMBER | source))
        else:
            found.append(find_kind(get_column(table, j), source, may_refuse=may_refuse))
    plain = [j for j, each in enumerate(found) if each.reading.get("format") == PLAIN_NOTATION]
    wide = _fit_wide(table, np.array(plain)) if len(plain) > MAX_NARROW_COLUMNS else None
    in_wide = set(wide["positions"].tolist()) if wide else set()
    found = [each for position, each in enumerate(found) if position not in in_wide]
    n_numbers = sum(each.reading["kind"] == "number" for each in found)
    n_steps = min(numbers.MAX_STEPS_PER_NUMBER, numbers.MAX_STEPS_PER_TABLE // max(1, n_numbers))
    columns = (column for each in found for column in _measure(table, each, n_steps, is_sparse))
    return [column for column in columns if count_outputs(column)], wide


def _fit_wide(table: Any, positions: np.ndarray) -> Wide:
    """Scale a wide table's numbers. If most form an embedding, leave the rest out to get steps."""
    matrix = read_matrix(table, positions)
    scaling = fit_dense(matrix)
    scales = 1 / np.where(scaling["factors"], scaling["factors"], np.inf)
    is_kept = numbers.in_embedding(scales, np.ones(len(scales), bool))
    if not is_kept.any() or np.mean(sample_of(matrix) == 0) > 0.5:
        return {**scaling, "positions": positions}  # no embedding: genes, or word counts
    means, factors = scaling["means"][is_kept], scaling["factors"][is_kept]
    return Wide(means=means, factors=factors, bound=scaling["bound"], positions=positions[is_kept])


def select(table: Any, positions: np.ndarray) -> Any:
    return table if len(positions) == table.shape[1] else take(table, columns=positions)


def read_matrix(table: Any, positions: np.ndarray, reading: NumberReading = PLAIN_NUMBER) -> Any:
    """Return some columns of numbers as an array or a sparse matrix."""
    table = select(table, positions)
    if not hasattr(table, "iloc"):
        return table
    if all(dtype.kind in NUMBER_KINDS for dtype in set(table.dtypes)):
        return table.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.array([read_values(column, reading) for _, column in table.items()]).T


def _measure(table: Any, found: Found, n_steps: int, is_sparse: bool) -> Iterator[Column]:
    """Yield the fitted columns that one input column gives."""
    reading, values, text = found
    if reading["kind"] == "vector":
        matrix = read_vectors(get_column(table, reading["position"]), reading)
        yield {**reading, **fit_dense(matrix), "has_gaps": bool(mark_missing_vectors(matrix).any())}
    elif reading["kind"] != "category":
        if values is None:
            values = read_values(_cells_to_measure(table, reading["position"]), reading)
        is_number, n_zeros = reading["kind"] == "number", table.shape[0] - len(values)
        for part in (None, *numbers.CALENDAR_PARTS) if reading["kind"] == "date" else [None]:
            fitted = fit_number(values, part, n_steps, may_be_id=is_number, n_more_zeros=n_zeros)
            yield cast("Column", {**reading, **fitted})
    if text:  # a category, or the recurring strays of another kind
        yield _fit_text(text, reading, is_sparse)


def _cells_to_measure(table: Any, position: int) -> Any:
    """Return a column. Of a sparse one's zeros, take just enough to keep the median."""
    if not sparse.issparse(table):
        return get_column(table, position)
    filled = table[:, [position]]
    filled.sum_duplicates()
    return np.r_[filled.data, np.zeros(min(table.shape[0] - filled.nnz, filled.nnz + 2))]


def _fit_text(text: Text, reading: Reading, is_sparse: bool) -> CategoryColumn:
    words.refuse_long_cells(reading["name"], text.cells)
    text = levels.without_missing(text)
    fitted, is_rare = levels.fit_levels(text, is_sparse=is_sparse)
    has_words = reading["kind"] == "category"  # not the stray cells of a number or a date
    return CategoryColumn(
        name=reading["name"],
        position=reading["position"],
        kind="category",
        is_literal=False,
        vocabularies=words.fit_words(text, is_rare, is_sparse=is_sparse) if has_words else [],
        **fitted,
    )


def check_size(n_rows: int, columns: list[Column], wide: Wide | None, is_sparse: bool) -> int:
    """Refuse an output that is too large, and return how many values a row takes.

    In sparse output a category or free text counts as one value.
    """
    width = sum(1 if is_sparse and c["kind"] == "category" else count_outputs(c) for c in columns)
    width += len(wide["positions"]) if wide else 0
    if 4 * n_rows * width > MAX_OUTPUT_BYTES:
        raise ValueError(
            f"Encoding {n_rows:,} rows as {width:,} columns would take "
            f"{4 * n_rows * width / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_OUTPUT_BYTES / 2**30:g} GiB. Drop columns, or fit on a sample and transform "
            f"at most {MAX_OUTPUT_BYTES // (4 * width):,} rows at a time."
        )
    return width
