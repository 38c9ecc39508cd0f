"""Fit a whole table, each column by its kind, within a limit on memory."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.blocks import SMALL_SAMPLE, sample_rows
from . import numbers, words
from .components import PROSE_COMPONENTS
from .frames import get_column, name_at, take, typed_kinds
from .kinds import detect_kind
from .lost_values import warn_if_lost
from .outputs import count_outputs
from .reading import read_text, read_values
from .wide import fit_wide

# A table with more numeric columns is wide, as of words or genes: zeros and relative sizes matter.
MAX_NARROW_COLUMNS = 1000
# Half of a laptop's memory. It is fixed, so that a table is accepted on all machines or none.
MAX_OUTPUT_BYTES = 8 * 2**30

Columns = list[dict[str, Any]]
Wide = dict[str, np.ndarray] | None


def fit_table(
    table: Any, names: list[str] | None, *, is_sparse: bool, keep_empty: bool
) -> tuple[Columns, Wide]:
    """Return the fitted columns that give output, and the scaling of a wide table's numbers."""
    n_rows, n_columns = table.shape
    if sparse.issparse(table) and n_columns > MAX_NARROW_COLUMNS:
        is_whole = keep_empty or not table.nnz
        positions = np.arange(n_columns) if is_whole else np.sort(pd.unique(table.tocsr().indices))
        return [], fit_wide(table, positions, keep_scaled=is_sparse)
    widest = n_columns * (words.MAX_LEVELS + PROSE_COMPONENTS)
    if n_rows > SMALL_SAMPLE and 4 * n_rows * widest > MAX_OUTPUT_BYTES:
        # A sample shows the width of the output, so that a refusal comes at once.
        pilot = _fit_columns(take(table, rows=sample_rows(n_rows, SMALL_SAMPLE)), names, is_sparse)
        check_size(n_rows, *pilot, is_sparse)
    fitted = _fit_columns(table, names, is_sparse)
    check_size(n_rows, *fitted, is_sparse)
    return fitted


def _fit_columns(table: Any, names: list[str] | None, is_sparse: bool) -> tuple[Columns, Wide]:
    table = table.tocsc() if sparse.issparse(table) else table
    typed = typed_kinds(table, keep_categorical=is_sparse)
    untyped = (j for j in range(table.shape[1]) if typed.get(j, "category") == "category")
    texts = {j: read_text(get_column(table, j)) for j in untyped}
    kinds = {j: detect_kind(cells) for j, (cells, _) in texts.items() if j not in typed}
    kinds |= {j: (kind, None) for j, kind in typed.items()}
    numeric = sorted(j for j, (kind, _) in kinds.items() if kind == "number")
    wide = fit_wide(table, np.array(numeric)) if len(numeric) > MAX_NARROW_COLUMNS else None
    n_steps = min(numbers.MAX_STEPS, numbers.STEP_BUDGET // max(1, len(numeric)))
    columns = []
    for position, (kind, date_format) in sorted(kinds.items()):
        source = {"position": position, "kind": kind}
        if kind == "category":
            if position not in typed:
                warn_if_lost(name_at(names, position), texts[position])
            columns.append(source | words.fit_words(texts[position], is_sparse=is_sparse))
        elif kind != "number" or wide is None:
            values = read_values(get_column(table, position), kind, date_format)
            for part in (None, *numbers.CALENDAR_PARTS) if kind == "date" else (None,):
                part_values = numbers.calendar_part(values, part)
                fitted = numbers.fit_number(part_values, n_steps, may_be_id=kind == "number")
                fitted["has_gaps"] &= part is None  # One flag serves all parts of a date.
                columns.append(source | {"format": date_format, "part": part} | fitted)
    return [column for column in columns if count_outputs(column)], wide


def check_size(n_rows: int, columns: Columns, wide: Wide, is_sparse: bool) -> int:
    """Refuse an output that is too large, and return how many values a row takes.

    In sparse output a column of text counts as one.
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
